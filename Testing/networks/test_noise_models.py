import dataclasses
import math

import numpy as np
import pytest
import torch
from scipy import stats

from noise_aware_denoise.noise.five_step import PRESETS, FiveStepNoise
from noise_aware_denoise.noise.rician import RicianNoise

POISSON_ONLY = FiveStepNoise(photons=1e9, max_gaussian=0, speckle=0, impulses=0)


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def grey(level, shape=(400, 400)):
    return torch.full(shape, float(level))


@pytest.mark.parametrize("level", [20, 128])
def test_quantum_noise_follows_the_photon_count(level):
    photons = 300 * 10 ** (-level / 255)
    noisy = FiveStepNoise().quantum(grey(level), seeded())
    assert noisy.std() == pytest.approx(255 / math.log(10) / photons**0.5, rel=0.02)
    assert noisy.mean() == pytest.approx(level, abs=1)


@pytest.mark.parametrize(
    ("speckle", "gaussian", "variance"),
    [(0, 0, 100), (0, 0.1, 100 + 25.5**2), (0.2, 0, 100 + 0.2**2 * (100**2 + 100))],
)
def test_poisson_gaussian_and_speckle_variances_add_up(speckle, gaussian, variance):
    noisy = dataclasses.replace(POISSON_ONLY, speckle=speckle)(grey(100), seeded(), gaussian)
    assert noisy.mean() == pytest.approx(100, abs=0.3)
    assert noisy.var() == pytest.approx(variance, rel=0.02)


def test_impulses_come_last_and_are_half_black_and_half_white():
    noisy = FiveStepNoise()(grey(128), seeded(), gaussian=0)
    for value in (0, 255):
        assert (noisy == value).float().mean() == pytest.approx(0.025, abs=0.002)


def test_each_image_draws_its_own_gaussian_sigma():
    noise = dataclasses.replace(POISSON_ONLY, max_gaussian=0.15)
    noisy = noise(grey(128, (200, 1, 64, 64)), seeded())
    sigmas = (noisy.var((1, 2, 3)) - 128).clamp_min(0).sqrt() / 255
    assert stats.kstest(sigmas, stats.uniform(0, 0.15).cdf).pvalue > 0.01


def test_the_result_is_seeded_storable_and_leaves_its_input_alone():
    clean = torch.linspace(0, 255, 4096).view(64, 64)
    before, noisy = clean.clone(), FiveStepNoise()(clean, seeded())
    assert torch.equal(noisy, noisy.to(torch.uint8).float())
    assert torch.equal(noisy, FiveStepNoise()(clean, seeded()))
    assert not torch.equal(noisy, FiveStepNoise()(clean, seeded(1)))
    assert torch.equal(clean, before)


def test_as_printed_bright_teeth_vanish():
    means = {
        name: [noise(grey(level), seeded(), 0).mean() for level in (170, 220)]
        for name, noise in PRESETS.items()
    }
    assert means["printed"] == pytest.approx([124, 124], abs=1)
    assert means["calibrated"] == pytest.approx([170, 220], abs=7)


def test_the_calibrated_chain_gives_the_papers_input_psnr():
    clean = torch.linspace(30, 200, 48).expand(200, 1, 48, 48)
    errors = (FiveStepNoise()(clean, seeded()) - clean).square().mean((1, 2, 3))
    assert (10 * torch.log10(255**2 / errors)).mean() == pytest.approx(14.86, abs=0.5)


@pytest.mark.parametrize("signal", [0.0, 2.0, 10.0])
@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_rician_noise_has_the_rice_distribution(signal, library):
    clean = grey(signal, (20_000,))
    arguments = (
        (clean.numpy(), np.random.default_rng(0)) if library == "numpy" else (clean, seeded())
    )
    noisy = RicianNoise(2.0)(*arguments)
    assert stats.kstest(noisy, stats.rice(signal / 2, scale=2).cdf).pvalue > 0.01


def test_rician_sigma_may_be_a_map():
    noisy = RicianNoise(torch.tensor([[0.0], [3.0]]))(grey(100, (2, 20_000)), seeded())
    assert noisy.std(1).tolist() == pytest.approx([0, 3], abs=0.05)


@pytest.mark.parametrize(
    "build",
    [
        lambda: RicianNoise(-1.0),
        lambda: RicianNoise(math.nan),
        lambda: FiveStepNoise(photons=0),
        lambda: FiveStepNoise(impulses=2),
        lambda: FiveStepNoise(speckle=-0.1),
    ],
)
def test_impossible_parameters_are_refused(build):
    with pytest.raises(ValueError, match="must be"):
        build()
