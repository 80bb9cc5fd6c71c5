"""Series as scanners and preprocessing really leave them."""

import numpy as np
import pytest
from scipy import ndimage

from noise_aware_denoise import denoise, estimate_noise, phantoms
from noise_aware_denoise.pipelines.dwi import prepare
from noise_aware_denoise.request import check_request


@pytest.fixture(scope="module")
def clean():
    """Three unweighted volumes and twelve directions, with air around the head."""
    scan = phantoms.diffusion_phantom((44, 52, 4), *phantoms.gradient_table((1000,), 12))
    volumes = [0, 0, *range(13)]
    signal = np.pad(scan.signal[..., volumes], ((10, 10), (6, 6), (0, 0), (0, 0)))
    brain = np.pad(scan.brain, ((10, 10), (6, 6), (0, 0)))
    return signal * (1000 / signal[brain][:, 0].mean()), scan.bvals[volumes], brain


def rician(signal, sigma):
    real, imaginary = np.random.default_rng(0).normal(size=(2, *signal.shape)) * sigma
    return np.hypot(signal + real, imaginary)


@pytest.mark.parametrize("air", [0.1, 0.4])
def test_noise_is_measured_in_tissue_however_quiet_the_air(clean, rms, air):
    signal, bvals, brain = clean
    sigma = 40 * np.where(ndimage.binary_dilation(signal[..., 0] > 50), 1, air)
    result = denoise(rician(signal, sigma[..., None]), "dwi", bvals=bvals)
    assert np.median(result.sigma[brain]) == pytest.approx(40, rel=0.15)
    assert rms((result.image - signal)[brain]) < 20
    assert np.median(result.sigma[:4]) < 30


@pytest.fixture(scope="module")
def half_dark(clean):
    """The dark half's truth, input, result and noise map."""
    signal, bvals, brain = clean
    signal = signal * np.where(np.arange(64) < 32, 1, 0.1)[:, None, None, None]
    dark, noisy = brain & (np.arange(64) > 36)[:, None, None], rician(signal, 12)
    result = denoise(noisy, "dwi", bvals=bvals)
    return signal[dark], noisy[dark], result.image[dark], result.sigma[dark]


def test_dark_tissue_beside_bright_gets_its_noise_and_loses_its_floor(half_dark):
    signal, noisy, image, sigma = half_dark
    assert np.median(sigma) == pytest.approx(12, rel=0.15)
    assert abs((image - signal).mean()) < 0.5 * (noisy - signal).mean()


@pytest.mark.xfail(reason="its noise reads a tenth high, so too much floor goes: see the card")
def test_dark_tissue_beside_bright_keeps_its_signal(half_dark):
    signal, _, image, _ = half_dark
    assert image.mean() == pytest.approx(signal.mean(), rel=0.02)


def test_a_mask_says_where_the_noise_is_measured(clean):
    signal, bvals, brain = clean
    sigma = np.geomspace(15, 60, 64)[:, None, None] * np.ones(brain.shape)
    noisy = rician(signal, sigma[..., None])
    for mask in (brain & (sigma < 25), brain & (sigma > 35)):
        found = estimate_noise(noisy, "dwi", bvals=bvals, mask=mask).sigma
        assert found == pytest.approx(np.median(sigma[mask]), rel=0.15)


COMBINATIONS = {
    "copies": {1: {0: 1}, 2: {0: 1}},
    "mean": {0: {1: 0.5, 2: 0.5}},
    "scaled copy": {9: {4: 1.5}},
    "mean of the weighted": {14: dict.fromkeys(range(3, 14), 1 / 11)},
    "every volume twice": {volume + 6: {volume: 1} for volume in range(3, 9)},
}


@pytest.mark.parametrize("name", COMBINATIONS)
def test_dependent_volumes_spoil_nothing_and_are_denoised_too(clean, rms, name):
    signal, bvals, brain = clean
    matrix = np.eye(15)
    for volume, sources in COMBINATIONS[name].items():
        matrix[volume] = [sources.get(source, 0) for source in range(15)]
    noisy = np.rint(np.rint(rician(signal, 60)) @ matrix.T)
    result = denoise(noisy, "dwi", bvals=bvals)
    errors = [rms(error) for error in (result.image - signal @ matrix.T)[brain].T]
    assert np.median(result.sigma[brain]) == pytest.approx(60, rel=0.15)
    assert np.median(errors[3:]) < 27 and max(errors) < 50
    assert result.volume_scales.all() and not result.warnings


@pytest.mark.parametrize("sigma", [1.5, 5, 60])
def test_a_rounded_mean_is_dependent_and_true_repeats_are_not(clean, sigma):
    signal, bvals, _ = clean
    noisy = np.rint(rician(signal, sigma))
    assert prepare(check_request(noisy, "dwi", bvals=bvals)).dependent == []
    assert prepare(check_request(noisy[..., :3], "dwi")).dependent == []
    noisy[..., 0] = np.rint(noisy[..., 1:3].mean(3))
    assert prepare(check_request(noisy, "dwi", bvals=bvals)).dependent == [0]


def test_a_series_of_one_volume_repeated_is_that_volume_denoised(clean, rms):
    noisy = rician(clean[0][..., 5:6], 60)
    assert rms(denoise(noisy.repeat(4, 3), "dwi").image - denoise(noisy, "dwi").image) < 3


@pytest.mark.parametrize(("model", "volumes"), [("dwi", np.s_[:]), ("swin-restormer", np.s_[3:5])])
@pytest.mark.parametrize("z_scored", [False, True])
def test_negative_values_are_data_and_gain_no_floor(clean, rms, model, volumes, z_scored):
    signal, brain = clean[0][..., volumes], clean[2]
    noisy = signal + np.random.default_rng(0).normal(0, 45, signal.shape)
    mean, spread = (noisy.mean(), noisy.std()) if z_scored else (0, 1)
    result = denoise((noisy - mean) / spread, "dwi", model, bvals=clean[1][volumes])
    error = result.image * spread + mean - signal
    assert abs(error[signal < 1].mean()) < 4.5 and abs(error[brain].mean()) < 4.5
    assert rms(error[brain]) < {"dwi": 0.5, "swin-restormer": 0.8}[model] * 45


def test_a_background_zeroed_after_z_scoring_stays_zero(clean):
    signal, bvals, brain = clean
    noisy = rician(signal, 40)
    scored = (noisy - noisy[brain].mean()) / noisy[brain].std() * brain[..., None]
    result = denoise(scored, "dwi", bvals=bvals)
    assert not result.image[~brain].any() and abs(result.residual[brain].mean()) < 0.01
    assert np.median(result.sigma[brain]) * noisy[brain].std() == pytest.approx(40, rel=0.15)


@pytest.mark.parametrize("tissues", [3, 40])
def test_no_volume_of_a_noise_free_simulation_is_called_an_adc_map(tissues):
    rng = np.random.default_rng(0)
    directions = phantoms.gradient_table((1000,), 60)[1]
    fibres = np.linalg.qr(rng.normal(size=(tissues, 3, 3)))[0][:, 0]
    signals = np.exp(-0.3 * directions.any(1) - 1.2 * (fibres @ directions.T) ** 2)
    series = signals[np.arange(40) * tissues // 40][:, None, None] * np.ones((1, 20, 3, 1))
    result = denoise(series, "dwi")
    assert result.volume_scales[1:].all() and not any("ADC" in text for text in result.warnings)
    assert abs(result.residual).mean() < 0.01
