"""A diffusion scan as the networks take it: (volume, slice, row, column), sorted into shells."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..diffusion.dependence import dependent_volumes
from ..diffusion.derived import adc_volumes
from ..diffusion.phase import real_signal
from ..diffusion.shells import shells_by_brightness, shells_by_bvalue
from ..diffusion.tissue import sample_voxels, tissue, tissue_mask
from ..noise.measurement import robust_sigma
from ..request import Request
from ..runtime.device import CPU
from ..runtime.memory import allocate, laid_out_like, to_cpu

_SIGNED_SHARE = 0.02  # interpolation leaves fewer negative values than this in a magnitude image


@dataclass(frozen=True)
class Series:
    """The acquired volumes of a request, on a scale near 1.

    Attributes:
        volumes: A working copy, (V, slices, rows, columns), divided by `scale`.
        offset: For a real-valued or z-scored series, what was then subtracted from each voxel to
            bring the air to 0. None for a magnitude series.
        kept: Which of the request's volumes these are.
        dependent: The request's volumes that are linear combinations of the kept ones,
        dependence: and their weights, (dependent, kept).
        axes: The request's axes that are the slices, rows and columns here.
        shells: Indices into `volumes`, from the least to the most weighted shell.
        has_unweighted: Whether the first shell is unweighted and others follow.
    """

    request: Request
    volumes: Tensor
    scale: float
    offset: Tensor | None
    kept: list[int]
    dependent: list[int]
    dependence: Tensor
    axes: tuple[int, ...]
    shells: list[list[int]]
    has_unweighted: bool
    warnings: tuple[str, ...]

    @property
    def is_signed(self) -> bool:
        """Whether negative values are data. Such a series has no Rician floor to remove."""
        return self.offset is not None

    def orient(self, spatial: NDArray) -> Tensor:
        """A scalar or an (x, y, z) map, as (slices, rows, columns)."""
        tensor = torch.from_numpy(spatial).to(self.volumes.device)
        return tensor.permute(self.axes) if tensor.ndim else tensor.expand(self.volumes.shape[1:])

    def restore(self, tensor: Tensor) -> Tensor:
        """(slices, rows, columns) as (x, y, z), with any volume axis last."""
        extra = tensor.ndim - 3
        return tensor.permute(*(extra + self.axes.index(axis) for axis in range(3)), *range(extra))


def remove_phase(request: Request) -> Request:
    """The request for a complex series' real-valued signal. Any other comes back as it is."""
    if request.phase is None or request.span == 0:
        return request
    across, *in_plane = slices_first(request.pixels.shape[:3], request.spacing)
    real = np.empty_like(request.pixels)
    arrays = (real, request.pixels, request.phase)
    views = (torch.from_numpy(array).permute(across, 3, *in_plane) for array in arrays)
    for target, magnitude, phase in zip(*views, strict=True):
        signal = real_signal((magnitude / request.span).contiguous(), phase.contiguous())
        target.copy_(signal.mul_(request.span))
    real[..., list(request.passthrough)] = request.pixels[..., list(request.passthrough)]
    return replace(request, pixels=real, phase=None, is_real_valued=True)


def prepare_series(request: Request, device: torch.device = CPU) -> Series:
    axes = slices_first(request.pixels.shape[:3], request.spacing)
    source = torch.from_numpy(request.pixels).to(device).permute(3, *axes)
    volumes = allocate(source.shape, device)
    for given, own in zip(source.unbind(1), volumes.unbind(1), strict=True):
        torch.div(given, request.span, out=own)  # a slice of all volumes is reordered in the cache
    kept = _usable_volumes(request, volumes)
    offset = _air_offset(volumes, kept, request.is_real_valued)
    if offset is not None:
        volumes -= offset
    sample = sample_voxels(volumes).cpu()
    sample = sample[:, tissue(sample[kept])]

    maps = [kept[index] for index in adc_volumes(sample[kept])]
    kept = [volume for volume in kept if volume not in maps]
    found, dependence = dependent_volumes(sample[kept], _rough_sigmas(volumes)[kept])
    dependent = [kept[index] for index in found]
    kept = [volume for volume in kept if volume not in dependent]
    shells, has_unweighted = _shells(sample, kept, request.bvals)

    for index, volume in enumerate(kept):  # in place, since a series may fill much of the memory
        if index != volume:
            volumes[index] = volumes[volume]
    return Series(
        request=request,
        volumes=volumes[: len(kept)],
        scale=request.span,
        offset=offset,
        kept=kept,
        dependent=dependent,
        dependence=dependence,
        axes=axes,
        shells=shells,
        has_unweighted=has_unweighted,
        warnings=tuple(
            f"Volume {volume} (counting from 0) is an ADC map, and was left as it is."
            for volume in maps
        ),
    )


def _usable_volumes(request: Request, volumes: Tensor) -> list[int]:
    """Those that are not blank, passed through, or given a noise level of 0."""
    usable = (volumes.amax((1, 2, 3)) > volumes.amin((1, 2, 3))).cpu().numpy()
    usable[list(request.passthrough)] = False
    if request.volume_scales is not None:
        usable &= request.volume_scales > 0
    return np.flatnonzero(usable).tolist()


def _air_offset(volumes: Tensor, kept: list[int], is_real_valued: bool) -> Tensor | None:
    """`Series.offset`. A background that was set to 0 stays there."""
    sample = sample_voxels(volumes)[kept]
    is_signed = is_real_valued or (sample < 0).sum() > _SIGNED_SHARE * sample.count_nonzero()
    if not (is_signed and sample.any()):
        return None
    darkest = sample[:, sample.any(0)].cpu().median(0).values.quantile(0.05, interpolation="lower")
    return min(float(darkest), 0.0) * volumes.any(0)


def _rough_sigmas(volumes: Tensor) -> Tensor:
    """Each volume's noise level by itself, from the slice that holds most tissue."""
    inside = tissue_mask(volumes)
    fullest = int(inside.sum((1, 2)).argmax())
    planes, inside = volumes[:, None, None, fullest].cpu(), inside[None, fullest].cpu()
    return torch.tensor([robust_sigma(plane, inside) for plane in planes])


def _shells(
    sample: Tensor, kept: list[int], bvals: NDArray[np.float64] | None
) -> tuple[list[list[int]], bool]:
    """`Series.shells` and `Series.has_unweighted`, from every volume's sample of tissue."""
    if not kept:
        return [], False
    if bvals is None:
        shells = shells_by_brightness(sample[kept].abs().mean(1).numpy())
    else:
        shells = shells_by_bvalue(bvals[kept], b0_threshold=0)  # the request has applied it
    return shells, len(shells) > 1 and bool(bvals is None or bvals[kept].min() == 0)


def slices_first(grid: tuple[int, ...], spacing: tuple[float, ...] | None) -> tuple[int, ...]:
    """The slice axis is a lone slice's, else the clearly thickest, else the clearly shortest."""
    axis = 2
    if min(grid) == 1:
        axis = 2 - grid[::-1].index(1)
    elif spacing is not None and len(spacing) == 3 and max(spacing) > 1.15 * sorted(spacing)[1]:
        axis = spacing.index(max(spacing))
    elif 1.25 * min(grid) < sorted(grid)[1] and sorted(grid)[1] == max(grid):
        axis = grid.index(min(grid))
    return (axis, *(other for other in (2, 1, 0) if other != axis))


def restore_series(series: Series, result: Tensor) -> Tensor:
    """Turn a denoised `series.volumes` into the request's shape, layout and units.

    Both are overwritten, since a series may fill much of the memory.
    """
    result = result.clamp_(min=0) if series.offset is None else result.add_(series.offset)
    image, pixels = series.restore(result), torch.from_numpy(series.request.pixels)
    if len(series.kept) == pixels.shape[3]:
        spare = laid_out_like(series.volumes, pixels)
        across = series.axes[0]  # a slice at a time, as in `prepare_series`
        for denoised, target in zip(image.unbind(across), spare.unbind(across), strict=True):
            torch.mul(denoised, series.scale, out=target)
        return to_cpu(spare)
    image, whole = to_cpu(image.mul_(series.scale)), pixels.clone()
    # A dependent volume loses what its sources lost, so whatever is its own stays in it.
    for plane, denoised in zip(whole, image, strict=True):
        removed = (plane[..., series.kept] - denoised) @ series.dependence.T
        combined = plane[..., series.dependent] - removed
        plane[..., series.dependent] = combined if series.is_signed else combined.clamp_(min=0)
        plane[..., series.kept] = denoised
    return whole


def volume_scales(series: Series, scales: Tensor) -> NDArray[np.float32]:
    """Each of the request's volumes' relative noise; 0 for those passed through."""
    every = torch.zeros(series.request.pixels.shape[3])
    every[series.kept] = scales.cpu()
    every[series.dependent] = (series.dependence * scales.cpu()).norm(dim=1)
    return every.numpy()


def keep_background(noisy: Tensor, result: Tensor) -> Tensor:
    """Zero `result` where the scanner zeroed `noisy`: in runs, as noise alone seldom does."""
    zero = noisy == 0
    pair = zero[..., 1:] & zero[..., :-1]
    background = zero.all(-4, keepdim=True).expand_as(zero).clone()
    background[..., 1:] |= pair
    background[..., :-1] |= pair
    return result.masked_fill_(background, 0)
