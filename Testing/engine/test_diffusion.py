from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage, stats

from noise_aware_denoise import denoise, estimate_noise, phantoms
from noise_aware_denoise.diffusion.adc import adc_map
from noise_aware_denoise.diffusion.components import component_basis, tissue_moments
from noise_aware_denoise.models.catalogue import find_model
from noise_aware_denoise.models.loading import load_model
from noise_aware_denoise.noise.floor import add_floor, remove_floor
from noise_aware_denoise.noise.rician import RicianNoise
from training.evaluation import phantom_exams as exams


def run(scan, **options):
    return denoise(scan.signal, "dwi", **{"bvals": scan.bvals, **options})


@pytest.fixture(scope="module")
def usual(series):
    return run(series[1])


@pytest.fixture
def distance(series, rms):
    """The RMS difference in the brain, in sigmas."""
    clean, noisy = series
    return lambda first, second: rms((first - second)[clean.brain]) / noisy.sigma


def test_the_floor_formulas_match_the_rice_distribution():
    signal = torch.tensor([1.0, 1.5, 2, 3, 5, 10])
    mean = torch.tensor(stats.rice.mean(signal.numpy())).float()
    assert torch.allclose(add_floor(signal, 1.0), mean, rtol=0.005)
    assert torch.allclose(remove_floor(mean, torch.tensor(1.0)), signal, rtol=0.025)
    assert torch.allclose(remove_floor(mean, torch.tensor(0.0)), mean)


@pytest.mark.parametrize(
    ("model", "volumes", "most"),
    [
        ("dwi", np.s_[:], 0.4),
        ("dwi", np.s_[:4], 0.6),
        ("dwi", np.s_[1:2], 0.6),
        ("swin-restormer", np.s_[1:3], 0.75),
    ],
)
def test_gain_and_estimate(series, distance, model, volumes, most):
    clean, noisy = series
    result = denoise(noisy.signal[..., volumes], "dwi", model, bvals=noisy.bvals[volumes])
    assert distance(result.image, clean.signal[..., volumes]) < most
    assert np.median(result.sigma[clean.brain]) == pytest.approx(noisy.sigma, rel=0.1)
    assert result.image.min() >= 0


def test_estimating_alone_agrees(series, usual):
    estimate = estimate_noise(series[1].signal, "dwi", bvals=series[1].bvals)
    assert estimate.percent == pytest.approx(usual.noise_percent)


def test_order_table_and_slice_axis_do_not_matter(series, usual, distance):
    _, noisy = series
    order = np.random.default_rng(0).permutation(len(noisy.bvals))
    shuffled = denoise(noisy.signal[..., order], "dwi", bvals=noisy.bvals[order])
    assert distance(shuffled.image, usual.image[..., order]) < 0.03
    assert distance(run(noisy, bvals=None).image, usual.image) < 0.03
    assert distance(run(noisy, bvals=np.maximum(noisy.bvals, 5)).image, usual.image) == 0
    turned = denoise(noisy.signal.transpose(2, 0, 1, 3), "dwi", spacing=(5, 3, 3))
    assert distance(turned.image.transpose(1, 2, 0, 3), usual.image) < 0.03


def test_a_zeroed_background_stays_zero_and_misleads_nothing(series, usual):
    clean, noisy = series
    result = run(replace(noisy, signal=noisy.signal * clean.brain[..., None]))
    assert not result.image[~clean.brain].any() and not result.sigma[~clean.brain].any()
    assert np.median((result.sigma / usual.sigma)[clean.brain]) == pytest.approx(1, abs=0.07)


def test_varying_correlated_noise_is_mapped(series, rms):
    clean, noisy = series
    noise = np.random.default_rng(0).normal(size=(2, *clean.signal.shape))
    noise = ndimage.gaussian_filter1d(noise, 0.55, axis=2)
    sigma = noisy.sigma * np.linspace(0.6, 1.4, 44)[:, None, None] * np.ones(clean.brain.shape)
    noise *= sigma[..., None] / noise.std()
    result = run(replace(noisy, signal=np.hypot(clean.signal + noise[0], noise[1])))
    assert rms(np.log(result.sigma / sigma)[clean.brain]) < 0.1


def test_the_floor_goes_unless_kept():
    clean = phantoms.diffusion_phantom((40, 44, 6), *phantoms.gradient_table((3000,), 20))
    noisy, grey = clean.with_noise(20), clean.grey > 0.9
    truth, floored = (scan.signal[grey][:, 1:].mean() for scan in (clean, noisy))
    assert floored > 1.08 * truth
    assert run(noisy).image[grey][:, 1:].mean() == pytest.approx(truth, rel=0.03)
    assert run(noisy, keep_floor=True).image[grey][:, 1:].mean() == pytest.approx(floored, rel=0.03)


def test_a_corrupted_volume_stays_to_itself(series, usual, distance):
    clean, noisy = series
    damaged = clean.signal[..., 7] * (1 + 0.8 * np.sin(1.3 * np.arange(52)))[:, None]
    signal = noisy.signal.copy()
    signal[..., 7] = RicianNoise(noisy.sigma)(damaged.astype("f4"), np.random.default_rng(0))
    result, others = run(replace(noisy, signal=signal)).image, np.arange(21) != 7
    before, after = (
        distance(x[..., others], clean.signal[..., others]) for x in (usual.image, result)
    )
    stripes = (damaged - clean.signal[..., 7])[clean.brain]
    leaked = stripes @ (result - usual.image)[clean.brain][:, others] / (stripes @ stripes)
    assert abs(leaked).max() < 0.01 and after < 1.15 * before
    assert distance(result[..., 7], damaged) < 1


def test_a_dropped_slice_is_neither_filled_in_nor_spread(series, usual):
    clean, noisy = series
    damaged = clean.signal[..., 7].copy()
    damaged[..., 4] *= 0.2
    signal = noisy.signal.copy()
    signal[..., 7] = RicianNoise(noisy.sigma)(damaged, np.random.default_rng(0))
    lost = (damaged - clean.signal[..., 7])[clean.brain]
    change = (run(replace(noisy, signal=signal)).image - usual.image)[clean.brain]
    shares = lost @ change / (lost @ lost)
    assert shares[7] == pytest.approx(1, abs=0.1) and abs(np.delete(shares, 7)).max() < 0.025


def test_each_example_of_a_batch_has_its_own_corrupted_volumes_apart():
    rng = torch.Generator().manual_seed(0)
    series = 10 + torch.randn(3, 13, 4000, generator=rng)
    series[1, [4, 9]] += 5 * torch.randn(2, 4000, generator=rng)
    series[2, 6] += 5 * torch.randn(4000, generator=rng)
    basis, variances = component_basis(tissue_moments(series), [0])
    assert torch.allclose(basis.mT @ basis, torch.eye(13), atol=1e-5)
    assert torch.equal(variances[:, 2:] > 0, basis[:, 2:].any(-1))
    assert basis[:, -5:].nonzero()[:, ::2].tolist() == [[1, 4], [1, 9], [2, 6]]


def test_a_trace_is_denoised_as_well_beside_its_unweighted_volume(series, distance):
    clean, noisy = series
    pair = denoise(noisy.signal[..., :2], "dwi", bvals=noisy.bvals[:2]).image[..., 1]
    alone = denoise(noisy.signal[..., 1], "dwi").image
    assert distance(pair, clean.signal[..., 1]) < 1.05 * distance(alone, clean.signal[..., 1])


def test_a_patch_bright_in_one_direction_stays_in_it(series, usual):
    _, noisy = series
    signal, patch = noisy.signal.copy(), np.s_[14:18, 20:24, 3:5]
    signal[..., 5][patch] += 5 * noisy.sigma
    change = (run(replace(noisy, signal=signal)).image - usual.image)[patch].mean((0, 1, 2))
    assert change[5] > 4.25 * noisy.sigma
    assert abs(np.delete(change, 5)).max() < 0.4 * noisy.sigma


def test_a_scan_with_little_noise_is_nearly_unchanged(series, rms):
    clean, _ = series
    noisy = clean.with_noise(400)
    assert rms(run(noisy).residual[clean.brain]) < 1.5 * noisy.sigma


@pytest.mark.parametrize("volumes", [2, 4, 21])
@pytest.mark.parametrize("with_table", [True, False])
def test_an_adc_map_passes_through(series, volumes, with_table):
    acquired, bvals = series[1].signal[..., :volumes], series[1].bvals[:volumes]
    adc = np.rint(adc_map(acquired, bvals))
    table = np.r_[bvals, 1000] if with_table else None
    result = denoise(np.concatenate([acquired, adc[..., None]], 3), "dwi", bvals=table)
    assert np.array_equal(result.image[..., -1], adc) and "ADC map" in result.warnings[0]
    assert result.volume_scales[-1] == 0 and result.volume_scales[:-1].all()


def test_named_and_blank_volumes_pass_through(series):
    signal = series[1].signal[..., :5].copy()
    signal[..., 2] = 0
    result = denoise(signal, "dwi", passthrough=[4])
    assert result.residual.any(axis=(0, 1, 2)).tolist() == [True, True, False, True, False]


def test_an_averaged_trace_gets_its_own_noise_level():
    exam = exams.stroke_exam((64, 72, 5), 0).with_noise(15, 0, (1, 9))
    assert run(exam).volume_scales == pytest.approx([3, 1], rel=0.15)
    given = run(exam, noise_level={0: 30, 1000: 10})
    assert given.volume_scales.tolist() == [3, 1] and np.allclose(given.sigma, 10)


def test_several_shells_give_unbiased_diffusivity():
    checks = list(exams.multi_shell(exams.denoiser(), (48, 56, 6), peer=False))
    assert checks[0].value < 0.12
    assert all(abs(check.value) < 2 for check in checks[1:])


@pytest.mark.parametrize("averages", exams.AVERAGES)
def test_a_stroke_exam_keeps_its_adc_and_gains_no_spot(averages):
    assert all(abs(check.value) < 3 for check in exams.regional_adc(exams.denoiser(), 20, averages))
    assert exams.bright_spots(exams.denoiser(), 20, averages).value == 0


@pytest.mark.parametrize("averages", exams.AVERAGES)
def test_a_4_mm_lesion_keeps_its_contrast_and_adc(averages):
    kept, bias = (check.value for check in exams.small_lesion(exams.denoiser(), averages))
    assert 0.9 < kept < 1.05 and abs(bias) < 5


def test_tiles_leave_no_seam(series, usual, distance):
    model = load_model(find_model("dwi"))
    tiled = run(series[1], model=replace(model, spec=replace(model.spec, tile=20)))
    assert 0 < distance(tiled.image, usual.image) < 0.1


@pytest.mark.parametrize("unweighted", [1, 14])
def test_a_long_series_is_denoised_in_parts(series, distance, monkeypatch, unweighted):
    """With 14, the first part has no weighted volume. The last never has an unweighted one."""
    clean, _ = series
    volumes = [0] * unweighted + list(range(1, 21))
    signal = clean.signal[..., volumes]
    noisy = RicianNoise(series[1].sigma)(signal, np.random.default_rng(0))
    monkeypatch.setattr("noise_aware_denoise.pipelines.dwi._MOST_VOLUMES", 12)
    fractions = []
    result = denoise(noisy, "dwi", bvals=clean.bvals[volumes], progress=fractions.append).image
    assert distance(result[..., unweighted:], signal[..., unweighted:]) < 0.5
    assert distance(result[..., :unweighted], signal[..., :unweighted]) < 0.9
    assert len(set(fractions)) > 4


@pytest.mark.parametrize("order", ["C", "F"])
def test_the_result_has_the_inputs_memory_layout(series, usual, order):
    signal = series[1].signal.copy(order)
    image = denoise(signal, "dwi", bvals=series[1].bvals).image
    assert image.strides == signal.strides and np.array_equal(image, usual.image)
