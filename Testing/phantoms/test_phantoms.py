import subprocess
import sys

import numpy as np
import pytest

from noise_aware_denoise import phantoms
from training.evaluation.tensors import tensor_measures

SMALL = (64, 72, 3)


def test_phantoms_need_no_torch():
    code = (
        "import sys; from noise_aware_denoise.phantoms import *; noisy_dental_phantom((32, 64));"
        "noisy_diffusion_phantom((8, 8, 2)); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("shape", [(1, 2), (9, 7), (130, 281)])
def test_radiograph_has_any_shape_and_stays_in_grey_levels(shape):
    for image in (phantoms.dental_phantom(shape), phantoms.noisy_dental_phantom(shape)):
        assert image.shape == shape and image.dtype == np.float32
        assert image.min() >= 0 and image.max() <= 255


def test_the_seed_alone_decides_a_phantom():
    for make in (
        lambda seed: phantoms.noisy_dental_phantom((60, 130), seed),
        lambda seed: phantoms.noisy_diffusion_phantom((16, 16, 2), seed=seed).signal,
    ):
        assert np.array_equal(make(1), make(1)) and not np.array_equal(make(1), make(2))


def test_the_marker_shows_a_flip():
    bottom = phantoms.dental_phantom((390, 840))[345:]
    assert bottom[:, :100].max() > 230 and bottom[:, -100:].max() < 130


def test_radiograph_noise_has_the_stated_strength():
    clean, noisy = phantoms.dental_phantom((260, 560)), phantoms.noisy_dental_phantom((260, 560))
    assert (noisy - clean)[abs(clean - 128) < 15].std() == pytest.approx(8, rel=0.05)


def test_tissues_have_their_diffusivity_and_anisotropy():
    scan = phantoms.diffusion_phantom((96, 112, 3), lesion_mm=12)
    expected = {"fluid": (0, 3), "grey": (0, 0.85), "white": (0.62, 0.75), "lesion": (0, 0.4)}
    for tissue, (anisotropy, diffusivity) in expected.items():
        pure = getattr(scan, tissue) > 0.999
        fa, md = tensor_measures(scan.signal[pure], scan.bvals, scan.bvecs)
        assert np.median(fa) == pytest.approx(anisotropy, abs=0.1), tissue
        assert 1000 * md.mean() == pytest.approx(diffusivity, rel=0.05), tissue


def test_a_volume_does_not_depend_on_the_rest_of_the_table():
    bvals, bvecs = phantoms.gradient_table((1000, 3000), 6, 2)
    order = [9, 0, 4]
    whole = phantoms.diffusion_phantom(SMALL, bvals, bvecs)
    part = phantoms.diffusion_phantom(SMALL, bvals[order], bvecs[order])
    np.testing.assert_allclose(part.signal, whole.signal[..., order], rtol=1e-5)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (1.8, 1.8, 5)])
def test_a_lesion_keeps_its_volume_at_any_spacing(spacing):
    scan = phantoms.diffusion_phantom((96, 112, 7), [0], None, spacing, lesion_mm=4, lesions=3)
    assert scan.lesion.sum() * np.prod(spacing) == pytest.approx(3 * np.pi / 6 * 4**3, rel=0.07)
    assert (scan.lesion.any(axis=(0, 1)).sum() == 1) == (spacing[2] > 4)


def test_averaging_lowers_the_noise_but_not_the_floor():
    scan = phantoms.diffusion_phantom(SMALL, [0, 1000])
    noisy = scan.with_noise(10, averages=(1, 9))
    air = noisy.signal[scan.signal[..., 0] == 0] / noisy.sigma
    assert air.mean(axis=0) == pytest.approx([np.sqrt(np.pi / 2)] * 2, rel=0.03)
    assert air[:, 0].std() / air[:, 1].std() == pytest.approx(3, rel=0.05)
