"""Generated inputs, on which nothing was tuned. Each is kept in a folder as arrays and as files."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from noise_aware_denoise.noise.rician import RicianNoise
from noise_aware_denoise.phantoms import diffusion_phantom, gradient_table, noisy_dental_phantom

SEED = 2718
SIGMAS = {"panoramic": 8.0, "dwi": 60.0}


def generate(stem: str, shape: list[int]) -> None:
    """Write STEM.npy and, for a series, its FSL table."""
    if len(shape) == 2:
        image = noisy_dental_phantom((shape[0], shape[1]), SEED, SIGMAS["panoramic"])
        np.save(f"{stem}.npy", image.astype(np.uint8))
        return
    bvals, bvecs = gradient_table(directions=shape[3] - 1)
    series = diffusion_phantom((shape[0], shape[1], shape[2]), bvals, bvecs, seed=SEED).signal

    def add_noise(x: int) -> None:
        series[x] = RicianNoise(SIGMAS["dwi"])(series[x], np.random.default_rng([SEED, x]))

    with ThreadPoolExecutor() as pool:
        list(pool.map(add_noise, range(len(series))))
    np.save(f"{stem}.npy", series)
    np.savetxt(f"{stem}.bval", bvals[None], "%g")
    np.savetxt(f"{stem}.bvec", bvecs.T, "%.6f")


def load(stem: str) -> tuple[np.ndarray, dict]:
    """The array, and the keywords of `denoise` that describe it."""
    array = np.load(f"{stem}.npy")
    if array.ndim == 2:
        return array, {"kind": "panoramic"}
    table = {"bvals": np.loadtxt(f"{stem}.bval"), "bvecs": np.loadtxt(f"{stem}.bvec").T}
    return array, {"kind": "dwi", **table}


def export(stem: str, ending: str) -> None:
    """Write the input as a scanner's software would: an 8-bit PNG, or a 16-bit NIfTI."""
    array, path = np.load(f"{stem}.npy"), Path(stem + ending)
    if array.ndim == 2:
        from PIL import Image

        Image.fromarray(array).save(path)
    else:
        import nibabel

        nibabel.Nifti1Image(np.rint(array).astype(np.int16), np.diag([-2, 2, 2, 1])).to_filename(
            path
        )
