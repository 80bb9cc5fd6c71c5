"""Other people's denoisers. BM3D and dwidenoise run only where the user has installed them."""

import shutil
import subprocess
import tempfile
from importlib.util import find_spec
from inspect import signature
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, special


def has_bm3d() -> bool:
    return find_spec("bm3d") is not None


def has_dwidenoise() -> bool:
    return shutil.which("dwidenoise") is not None


def bm3d(image: NDArray, sigma: float) -> NDArray:
    """BM3D on a 2-D image with white noise."""
    import bm3d as package

    # Its thresholds assume values of about 0..1.
    scale = float(image.max()) or 1.0
    return scale * package.bm3d(image / scale, sigma / scale)


def bm3d_without_impulses(image: NDArray) -> NDArray:
    """BM3D on an 8-bit image, after a median has replaced black and white pixels."""
    from skimage.restoration import estimate_sigma

    image = image.astype(np.float32)
    mended = np.where(image % 255 == 0, ndimage.median_filter(image, 5), image)
    return bm3d(mended, float(estimate_sigma(mended)))


def bm3d_for_grain(image: NDArray) -> NDArray:
    """BM3D on grey levels 0..255, given the spectrum of the grain in the flattest patches."""
    import bm3d as package

    from .grain import flat_patches, grain_in, power_spectrum

    if not hasattr(np, "trapz"):  # gone from NumPy 2.4, and BM3D needs it for a spectrum
        vars(np)["trapz"] = np.trapezoid
    unit = image / np.float32(255)
    return 255 * package.bm3d(unit, power_spectrum(grain_in(unit, flat_patches(unit)), unit.shape))


def rician_non_local_means(image: NDArray, sigma: float) -> NDArray:
    """DIPY's non-local means on a 2-D slice, with its correction for the Rician floor."""
    from dipy.denoise.nlmeans import nlmeans

    # DIPY 1.12 made a blockwise method the default, which is 3 dB worse on single slices.
    method = {"method": "classic"} if "method" in signature(nlmeans).parameters else {}
    # To mirror a stack of under 6 slices, DIPY reads outside it. The mask spares it the copies.
    volume = np.repeat(image[..., None].astype(float), 6, axis=2)
    mask = np.zeros_like(volume)
    mask[..., 0] = 1
    return nlmeans(volume, sigma=sigma, mask=mask, block_radius=5, rician=True, **method)[..., 0]


def dwidenoise(series: NDArray) -> tuple[NDArray, NDArray]:
    """MRtrix3's result for an (x, y, z, volume) series, and its (x, y, z) noise map."""
    import nibabel

    with tempfile.TemporaryDirectory() as folder:
        source, *outputs = (Path(folder, f"{name}.nii") for name in ("in", "out", "map"))
        nibabel.Nifti1Image(series, np.eye(4)).to_filename(source)
        subprocess.run(
            ["dwidenoise", source, outputs[0], "-noise", outputs[1], "-quiet"], check=True
        )
        image, sigma = (
            np.nan_to_num(
                nibabel.Nifti1Image.from_filename(path, mmap=False).get_fdata(dtype=np.float32)
            )
            for path in outputs
        )
    return image, sigma


def dwidenoise_without_floor(series: NDArray) -> NDArray:
    image, sigma = dwidenoise(series)
    return remove_floor(image, sigma[..., None])


def remove_floor(magnitude: NDArray, sigma: NDArray | float) -> NDArray:
    """The signal whose Rician mean is `magnitude`, so that a peer is not judged on that bias."""
    signal = np.r_[0, np.geomspace(0.05, 200, 600)]
    mean = np.sqrt(np.pi / 2) * special.hyp1f1(-0.5, 1, -(signal**2) / 2)
    floor = np.interp(magnitude / np.maximum(sigma, 1e-12), mean, mean - signal)
    return np.maximum(magnitude - sigma * floor, 0).astype(np.float32)
