"""What each training scan gives as reference signal.

The real series are few, noisy and mostly single-shell. So each also serves cleaned, and as tensors
that give any shell and direction. A lone volume of another contrast lends its anatomy to tensors.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from noise_aware_denoise.diffusion.tensor import tensor_terms
from noise_aware_denoise.diffusion.tissue import tissue_mask
from noise_aware_denoise.noise.measurement import LEAST_VOLUMES, measure_noise, robust_sigma
from noise_aware_denoise.pipelines.series import Series, prepare_series
from training.data.scans import PreparedScan
from training.transforms.planes import mirrored

from .references import NOISE_LEFT, wiener_filtered
from .tensors import ISOTROPIC, fitted_tensors, tensors_for_image

_LEAST_SNR = 8  # a noisier shell serves only cleaned
_LEAST_BVALUE = 100  # s/mm^2 above the first shell; less shows perfusion and not diffusion
_FINE_GRID = 100  # rows; a finer grid is also used at coarser voxels
_COARSE_GRIDS = (96, 128, 192)  # rows, of a diffusion scan that shows the same anatomy


class Form(Enum):
    ACQUIRED = auto()
    CLEANED = auto()
    TENSOR = auto()


@dataclass(frozen=True)
class Anatomy:
    """(channel, slices, rows, columns) maps: the unweighted image first.

    Then come either one shell's volumes or the six of a tensor in um^2/ms.

    Attributes:
        noise: The sigma of the noise that the maps carry, in the unweighted image's units.
        share: How often it is drawn, relative to others.
    """

    maps: Tensor
    form: Form
    noise: float = 0.0
    share: float = 1.0

    def on(self, device: torch.device) -> "PlacedAnatomy":
        inside = tissue_mask(self.maps[:1])
        voxels, brightness = inside.nonzero().numpy(), float(self.maps[0][inside].median())
        centres = voxels[:: max(1, len(voxels) // 5000)].copy()
        maps = self.maps.to(device)
        return PlacedAnatomy(maps, self.form, self.noise, self.share, centres, brightness)


class PlacedAnatomy(NamedTuple):
    """An `Anatomy` on the training device, with what cutting patches needs to know on the host.

    Attributes:
        centres: Some voxels of tissue, (count, 3), for patches to lie about.
        brightness: The unweighted image's typical value in tissue.
    """

    maps: Tensor
    form: Form
    noise: float
    share: float
    centres: np.ndarray
    brightness: float

    def crop(self, shape: tuple[int, ...], rng: np.random.Generator) -> Tensor:
        """A patch of the maps about some tissue, flipped and turned at random."""
        order = [0, *(1 + rng.permutation(2))]
        # A stack deep enough to stand in for rows is sometimes resliced.
        if rng.random() < 0.25 and self.maps.shape[1] >= 0.6 * shape[1]:
            order = rng.permutation(3).tolist()
        maps = self.maps.permute(0, *(1 + int(axis) for axis in order))
        places = []
        for centre, length, side in zip(
            rng.choice(self.centres)[order], maps.shape[1:], shape, strict=True
        ):
            start = sorted((0, centre - side // 2, length - side))[1]
            steps = start + np.arange(side)[:: rng.choice([-1, 1])]
            places.append(mirrored(torch.from_numpy(steps), torch.tensor(length)))
        z, y, x = torch.cat(places).to(maps.device, non_blocking=True).split(shape)
        return maps[:, z[:, None, None], y[:, None], x]


def anatomies_of(scan: PreparedScan) -> list[Anatomy]:
    series = prepare_series(scan.request())
    series.volumes.clamp_(min=0)
    if len(series.kept) == 1:
        return list(_of_image(series.volumes))
    by_shell = [list(_of_shell(series, shell, scan)) for shell in series.shells[1:]]
    by_shell = [anatomies for anatomies in by_shell if anatomies]
    return [replace(one, share=one.share / len(by_shell)) for some in by_shell for one in some]


def _of_image(image: Tensor) -> Iterator[Anatomy]:
    sigma, rows = robust_sigma(image), image.shape[2]
    rng = np.random.default_rng(rows)
    for grid in _COARSE_GRIDS:
        scale = min(1, grid / rows)
        # Thick slices are left as they are, since there are few of them.
        scales = (scale if image.shape[1] * scale >= 12 else 1, scale, scale)
        binned = functional.interpolate(image[None], scale_factor=scales, mode="area")[0]
        noise = sigma * float(np.prod(scales)) ** 0.5
        for _ in range(2):
            yield Anatomy(tensors_for_image(binned, rng), Form.TENSOR, noise, share=0.3)


def _of_shell(series: Series, shell: list[int], scan: PreparedScan) -> Iterator[Anatomy]:
    first, terms = series.shells[0], None
    if scan.bvals is not None:
        bvals = scan.bvals[series.kept]
        weighting = bvals[shell, None] - bvals[first].mean()
        if weighting.min() < _LEAST_BVALUE:
            return
        terms = ISOTROPIC * weighting / 3000
        if scan.bvecs is not None and len(shell) >= 6:
            terms = tensor_terms(scan.bvecs[series.kept][shell]) * weighting / 1000

    volumes = series.volumes[shell]
    maps = torch.cat([series.volumes[first].mean(0, keepdim=True), volumes])
    sigma = max(robust_sigma(volumes), 1e-6)
    best = Anatomy(maps, Form.ACQUIRED, sigma)
    if volumes[:, tissue_mask(volumes)].median() > _LEAST_SNR * sigma:
        yield from _resampled(best)
    if len(shell) >= LEAST_VOLUMES:
        cleaned = wiener_filtered(maps, measure_noise(volumes, volumes.new_ones(())))
        best = Anatomy(cleaned, Form.CLEANED, NOISE_LEFT * sigma)
        yield from _resampled(best)
    if terms is not None:
        for each in _resampled(best):
            yield replace(each, maps=fitted_tensors(each.maps, terms, each.noise), form=Form.TENSOR)


def _resampled(anatomy: Anatomy) -> Iterator[Anatomy]:
    """The same at other voxel sizes."""
    yield anatomy
    maps, noise = anatomy.maps, anatomy.noise
    if maps.shape[1] > 1:
        thick = functional.avg_pool3d(maps, (2, 1, 1))
        yield replace(anatomy, maps=thick, noise=0.75 * noise, share=0.3)
    if maps.shape[2] > _FINE_GRID and maps.shape[1] > 2:
        binned = functional.interpolate(maps[None], scale_factor=2 / 3, mode="area")[0]
        yield replace(anatomy, maps=binned, noise=0.5 * noise, share=0.7)
