"""A simulated panoramic machine, with an ordinary radiograph's grain."""

import io
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from skimage.transform import downscale_local_mean

from .references import around_teeth

CROP = (384, 768)


@dataclass(frozen=True)
class Machine:
    """How a machine's images differ from the reference's.

    Attributes:
        grain: The Gaussian widths of the noise down and across, in pixels; 0 is white.
        by_density: How many times stronger the noise is in white than in black.
        along_arch: How many times stronger it is at the midline than at the sides.
        sharpening: The amount of an unsharp mask, which acts on anatomy and noise alike.
        jpeg: The quality at which the image was stored, if it was compressed.
        pixel: The pixel's size relative to the source's. The references are binned to at least 2,
            which lowers their own noise, and then enlarged where a smaller size is asked for.
    """

    grain: tuple[float, float] = (0.6, 0.6)
    by_density: float = 1
    along_arch: float = 1
    sharpening: float = 0
    jpeg: int | None = None
    pixel: float = 2

    def expose(self, source: NDArray, sigma: float, seed: int) -> tuple[NDArray, NDArray]:
        """This machine's view of the teeth in grey levels 0..255: without noise, and with it."""
        binning = max(2, int(self.pixel))
        binned = downscale_local_mean(source, binning)[:-1, :-1]
        clean = around_teeth(binned, tuple(round(n * self.pixel / binning) for n in CROP))
        clean = ndimage.zoom(clean, binning / self.pixel, mode="reflect")
        white = np.random.default_rng(seed).standard_normal(clean.shape)
        noise = ndimage.gaussian_filter(white, self.grain)
        noise *= self.by_density ** (clean / 255)
        noise *= self.along_arch ** np.hanning(clean.shape[1])
        clean, noise = (
            image + self.sharpening * (image - ndimage.gaussian_filter(image, 2))
            for image in (clean, noise)
        )
        noisy = np.clip(np.rint(clean + sigma * noise / noise.std()), 0, 255).astype(np.uint8)
        if self.jpeg:
            stored = io.BytesIO()
            Image.fromarray(noisy).save(stored, "JPEG", quality=self.jpeg)
            noisy = np.asarray(Image.open(stored))
        return np.clip(clean, 0, 255), noisy
