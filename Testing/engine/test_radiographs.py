from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from scipy import ndimage

from noise_aware_denoise import denoise, estimate_noise
from noise_aware_denoise.models.catalogue import find_model
from noise_aware_denoise.models.loading import load_model
from noise_aware_denoise.noise.five_step import FiveStepNoise
from noise_aware_denoise.pipelines.grain_left import share_left


@pytest.fixture(scope="module")
def plain(radiograph):
    """Without the phantom's bone texture, a random field that wide grain looks just like."""
    return ndimage.median_filter(radiograph[0], 15)


def run(image, **options):
    return denoise(image, "panoramic", **options)


@pytest.mark.parametrize(("model", "least_gain"), [("panoramic", 15), ("naada", 12.5)])
def test_gain_under_the_papers_noise(radiograph, rms, model, least_gain):
    clean, _ = radiograph
    noisy = FiveStepNoise()(torch.tensor(clean), torch.Generator().manual_seed(0), 0.12).numpy()
    gain = 20 * np.log10(rms(noisy - clean) / rms(run(noisy, model=model).image - clean))
    assert gain > least_gain


def with_grain(clean, width):
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=clean.shape), width)
    return clean + 8 * grain / grain.std()


READS_LOW = pytest.mark.xfail(strict=True, reason="coarse grain reads a fifth low: see the card")


@pytest.mark.parametrize("width", [0, 0.6, pytest.param(1.5, marks=READS_LOW)])
def test_grain_of_any_width_is_measured(plain, width):
    assert np.median(run(with_grain(plain, width)).sigma) == pytest.approx(8, rel=0.15)


@pytest.mark.parametrize(
    ("width", "least_gain", "least_level"), [(0, 11, 7.5), (0.6, 8, 7), (1.5, 2.5, 6)]
)
def test_grain_of_any_width_is_removed(plain, rms, width, least_gain, least_level):
    noisy = with_grain(plain, width)
    result = run(noisy)
    assert 20 * np.log10(8 / rms(result.image - plain)) > least_gain
    assert least_level < np.median(result.sigma) < 8.5
    assert estimate_noise(noisy, "panoramic").percent == pytest.approx(result.noise_percent)


def test_the_noise_map_follows_the_noise(plain):
    clean = plain
    sigma = np.linspace(4, 12, clean.shape[1])
    found = run(clean + sigma * np.random.default_rng(0).normal(size=clean.shape)).sigma
    assert np.allclose(found.mean(0)[20:-20], sigma[20:-20], rtol=0.2)


@pytest.mark.parametrize(("slope", "offset"), [(16, 1000), (257, 0), (-1, 255), (-16, 4095)])
def test_depth_offset_and_polarity_change_nothing(radiograph, rms, slope, offset):
    _, noisy = radiograph
    stored = (slope * noisy.astype(int) + offset).astype(np.uint16)
    assert rms((run(stored).image - offset) / slope - run(noisy).image) < 0.05


def test_bone_texture_does_not_raise_the_level(radiograph, plain):
    textured = np.where(np.arange(plain.shape[1]) < 165, radiograph[0], plain)
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=plain.shape), 0.8)
    found = run(textured + 4 * grain / grain.std()).sigma
    assert np.percentile(found, 95) < 1.15 * np.percentile(found, 5) < 1.15 * 4


def test_a_mask_says_where_the_typical_level_is_read(plain):
    is_right = np.broadcast_to(np.arange(plain.shape[1]) >= 220, plain.shape)
    noisy = plain + np.where(is_right, 9, 3) * np.random.default_rng(0).normal(size=plain.shape)
    assert estimate_noise(noisy, "panoramic").sigma < 4
    assert estimate_noise(noisy, "panoramic", mask=is_right).sigma > 7


def test_a_higher_level_removes_more_and_the_true_one_is_best(radiograph, rms):
    clean, noisy = radiograph
    levels = [0, 0.5, 1.5, 3, 4.5, 6, 12, 18]
    results = [run(noisy, noise_level=level) for level in levels]
    assert not results[0].residual.any() and (results[5].sigma == 6).all()
    assert (np.diff([rms(result.residual) for result in results]) > 0).all()
    assert levels[np.argmin([rms(result.image - clean) for result in results])] == 6


def test_a_level_map_is_followed_place_by_place(radiograph, rms):
    _, noisy = radiograph
    level = np.broadcast_to(np.where(np.arange(noisy.shape[1]) < 165, 2.0, 6.0), noisy.shape)
    removed = run(noisy, noise_level=level).residual
    assert rms(removed[:, :140]) < 2.5 and rms(removed[:, 190:]) > 4.5


@pytest.mark.parametrize("factors", [(2, 2), (1, 3), (1.5, 1.5), (4, 4)])
def test_an_image_of_repeated_pixels_is_denoised_at_its_own_size(radiograph, factors):
    _, noisy = radiograph
    repeats = np.ix_(*(np.arange(1, n * k) // k for n, k in zip(noisy.shape, factors, strict=True)))
    repeats = tuple(index.astype(int) for index in repeats)
    small = noisy[repeats[0].min() :, repeats[1].min() :]
    expected = run(small).image[tuple(index - index.min() for index in repeats)]
    assert abs(run(noisy[repeats]).image - expected).mean() < 0.05


def test_a_hairline_drawn_on_repeated_pixels_survives(radiograph):
    healthy = radiograph[1].repeat(2, 0).repeat(2, 1).astype(float)
    for column in (300, 301):
        ill = healthy.copy()
        ill[120:220, column] -= 20
        assert (run(healthy).image - run(ill).image)[120:220, column].mean() > 0.85 * 20


@pytest.mark.parametrize(("height", "least_kept"), [(40, 0.7), (150, 0.9), (400, 0.97)])
def test_a_speck_of_one_pixel_survives_in_a_clean_image(radiograph, height, least_kept):
    random = np.random.default_rng(0)
    healthy = np.rint(radiograph[0][:128, :160] + random.normal(0, 1.5, (128, 160)))
    for place in map(tuple, random.integers(4, 124, (8, 2))):
        ill = healthy.copy()
        ill[place] += height
        assert abs(run(ill).residual[place]) < (1 - least_kept) * height


def test_a_hairline_and_a_spot_survive(radiograph):
    _, noisy = radiograph
    healthy = run(noisy).image
    for shape in (np.s_[60:110, 150:152], np.s_[150:157, 80:87]):
        ill = noisy.astype(float)
        ill[shape] -= 20
        assert 0.8 < (healthy - run(ill).image)[shape].mean() / 20 < 1.15


def test_letters_borders_and_metal_stay(radiograph):
    image = Image.fromarray(radiograph[1])
    pen = ImageDraw.Draw(image)
    pen.fontmode = "1"
    pen.text((40, 30), "R 66kV", fill=255, font_size=28)
    pen.ellipse((200, 120, 240, 150), fill=255)
    pen.rectangle((0, 0, 329, 14), fill=0)
    noisy = np.array(image)
    removed = abs(run(noisy).residual)
    assert not removed[:15].any() and not removed[128:142, 208:232].any()
    assert removed[noisy == 255].mean() < 0.5


@pytest.mark.parametrize("name", ["checkerboard", "spike", "ramp", "two values", "white noise"])
def test_odd_images_do_not_blow_up(name):
    rows, columns = np.indices((96, 96))
    random = np.random.default_rng(0)
    image = {
        "checkerboard": (rows + columns) % 2 * 255.0,
        "spike": random.normal(100, 1, (96, 96)) + 1e6 * ((rows == 50) & (columns == 50)),
        "ramp": rows * 2.0 + columns,
        "two values": 255.0 * (random.random((96, 96)) < 0.1),
        "white noise": random.uniform(-1, 1, (96, 96)),
    }[name]
    result = run(image).image
    slack = 1e-6 * np.ptp(image)
    assert image.min() - slack <= result.min() and result.max() <= image.max() + slack
    if name == "ramp":
        assert abs(result - image).max() < 1


def test_tiles_leave_no_seam(radiograph, rms):
    _, noisy = radiograph
    model = load_model(find_model("panoramic"))
    tiled = run(noisy, model=replace(model, spec=replace(model.spec, tile=160)))
    change = tiled.image - run(noisy).image
    assert 0 < max(rms(column) for column in change.T) < 0.6  # a tenth of the noise


def test_smooth_tissue_keeps_more_grain_than_textured_bone():
    texture = torch.randn(96, 200, generator=torch.Generator().manual_seed(0))
    result, sigma = texture * (torch.arange(200) >= 100), torch.ones(96, 200)
    share = share_left(result, sigma, sigma, kept=0.07)
    assert torch.allclose(share[:, :60], torch.tensor(1 / 3), atol=0.01)
    assert torch.allclose(share[:, 140:], torch.tensor(0.07))
    assert share_left(result, sigma, 2 * sigma, kept=0.07).max() < 0.2
    assert share_left(result, sigma, sigma, kept=0.005) == 0.005
