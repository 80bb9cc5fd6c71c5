import itertools

import pytest
import torch

from noise_aware_denoise.phantoms import diffusion_phantom, gradient_table
from training.architectures import load_trained
from training.data.scans import PreparedScan
from training.loop.run import seeded_batch
from training.tasks.dwi import DiffusionSettings, DiffusionTask


class Answer(torch.nn.Module):
    """Gives a set result, in place of a denoiser."""

    def __init__(self, result):
        super().__init__()
        self.result, self.estimator = result, load_trained("dwi").network.estimator

    def forward(self, *_):
        return self.result


@pytest.fixture(scope="module")
def task():
    series = diffusion_phantom((40, 40, 6), *gradient_table((1000,), 12)).with_noise(40)
    scan = PreparedScan("phantom", series.signal, series.bvals, series.bvecs)
    settings = DiffusionSettings(slices=4, crop=32, withheld_share=0.0)
    return DiffusionTask(settings, [scan], torch.device("cpu"))


@pytest.mark.parametrize("trace", [3.0, 16.0], ids=["fluid", "infarct"])
def test_a_bias_in_one_tissues_adc_costs_more_than_scatter_of_its_size(task, trace):
    batches = (seeded_batch(task, 1, seed) for seed in itertools.count())
    batch = next(each for each in batches if each["series"].shape[1] == 2)
    target = torch.tensor([20.0, 9.0]).view(1, 2, 1, 1, 1).repeat(1, 1, 4, 32, 32)
    target[:, 1, :, 8:18, 8:18] = trace
    everywhere = torch.ones_like(batch["weight"])
    batch |= {"series": target, "target": target, "weight": everywhere, "emphasis": 0 * everywhere}
    batch["snr"] = torch.full_like(batch["snr"], 9)

    def loss(signs):
        result = target.clone()
        result[:, 1, :, 8:18, 8:18] *= 1 + 0.05 * signs
        return task.loss(Answer(result), batch)

    assert loss(1) > loss((-1) ** torch.arange(10)) + 1
