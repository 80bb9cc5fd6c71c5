import numpy as np
import pytest
import torch

from noise_aware_denoise.phantoms import diffusion_phantom, gradient_table
from training.architectures import load_trained
from training.data.scans import PreparedScan
from training.loop.run import seeded_batch
from training.tasks.dwi import DiffusionSettings, DiffusionTask


def task_of(directions):
    series = diffusion_phantom((40, 40, 6), *gradient_table((1000,), directions)).with_noise(40)
    scan = PreparedScan("phantom", series.signal, series.bvals, series.bvecs)
    settings = DiffusionSettings(slices=4, crop=32, withheld_share=1.0)
    return DiffusionTask(settings, [scan], torch.device("cpu"))


@pytest.fixture(scope="module")
def task():
    return task_of(20)


class Linear(torch.nn.Module):
    """Scales the series, or blurs it, in place of a denoiser."""

    def __init__(self, change):
        super().__init__()
        self.change, self.estimator = change, load_trained("dwi").network.estimator

    def forward(self, series, *_):
        return self.change(series)


def test_no_withheld_volume_is_among_the_given_ones(task):
    for seed in range(4):
        batch = seeded_batch(task, 2, seed)
        given = (batch["series"] - batch["inserted"]).flatten(2)
        distances = torch.cdist(given, batch["withheld"].flatten(2)) / given.shape[2] ** 0.5
        assert distances.min() > 0.7  # sigmas


def test_the_loss_rewards_denoising_and_neither_blur_nor_scale(task):
    batch = seeded_batch(task, 4, 0)
    networks = {
        "untouched": Linear(lambda series: series),
        "blurred": Linear(lambda series: (series.roll(1, 4) + series.roll(-1, 4)) / 2),
        "denoised": load_trained("dwi").network,
    }
    losses = {name: task.loss(network, batch) for name, network in networks.items()}
    assert losses["denoised"] < losses["untouched"] < losses["blurred"]
    assert task.score(networks["denoised"], batch) > 0.5
    plain = batch | {"inserted": 0 * batch["inserted"]}
    assert task.score(Linear(lambda series: 1.2 * series), plain) == pytest.approx(0, abs=0.02)


def test_strengthening_the_anisotropy_costs(task):
    def stronger(series):
        weighted = series[:, 1:]
        return torch.cat([series[:, :1], weighted.lerp(weighted.mean(1, keepdim=True), -0.1)], 1)

    batch = seeded_batch(task, 4, 0)
    batch |= {"series": batch["series"] - batch["inserted"], "inserted": 0 * batch["inserted"]}
    untouched = Linear(lambda series: series)
    assert task.loss(Linear(stronger), batch) > task.loss(untouched, batch) + 0.1


def test_erasing_an_inserted_lesion_costs(task):
    batch = seeded_batch(task, 4, 0)
    erased = batch | {"series": batch["series"] - batch["inserted"]}
    untouched = Linear(lambda series: series)
    assert np.count_nonzero(batch["inserted"] > 2)
    assert task.loss(untouched, erased) > task.loss(untouched, batch) + 0.1


def test_series_with_too_few_directions_get_simulated_noise_alone():
    assert "target" in seeded_batch(task_of(10), 1, 0)
