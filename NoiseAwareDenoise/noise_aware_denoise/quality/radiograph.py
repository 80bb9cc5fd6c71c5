"""A radiograph's quality figures, from blocks spread over it."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..filters import box_mean
from ..pipelines.interface import Prediction
from ..request import Request
from ..result import Quality
from .removed import edge_loss, removal_warnings, rms

_BLOCK = 32  # pixels
_BLOCKS_A_SIDE = 8
_LEAST_REMOVED = 0.15  # of the grain


def assess_radiograph(request: Request, prediction: Prediction) -> Quality | None:
    """None if the image, or its mask, has no block of noise to judge by."""
    window = _block_indices(request)
    if window is None:
        return None
    noisy, result, sigma = (
        image[window].cpu() / request.span
        for image in (torch.from_numpy(request.pixels), prediction.image, prediction.sigma)
    )
    grains = [blocks - box_mean(blocks, 7) for blocks in (noisy, result)]
    # Borders, lettering and metal are mostly one value, and hold no grain.
    usable = (noisy[..., 1:] != noisy[..., :-1]).float().mean((1, 2)) > 0.3
    if request.mask is not None:
        usable &= torch.from_numpy(request.mask)[window].float().mean((1, 2)) > 0.5
    if not usable.any():
        return None
    structure = functional.avg_pool2d(noisy, 4).std((1, 2))
    smooth = usable & (structure <= structure[usable].quantile(0.25))
    before, after, removed = (
        float(grain[smooth].square().mean((1, 2)).sqrt().quantile(0.5))
        for grain in (*grains, grains[0] - grains[1])
    )
    lost = edge_loss(noisy[None], result[None], usable, before)
    return Quality(
        removed_over_noise=rms((noisy - result)[usable]) / (rms(sigma[usable]) or 1.0),
        edge_loss=lost,
        grain_before=before * request.span,
        grain_after=after * request.span,
        warnings=removal_warnings(removed < _LEAST_REMOVED * before, lost),
    )


def _block_indices(request: Request) -> tuple[Tensor, Tensor] | None:
    """Rows and columns that gather (blocks, 32, 32) from the image, or the mask's bounding box."""
    indices = []
    for axis, length in enumerate(request.pixels.shape):
        mask = request.mask
        used = np.arange(length) if mask is None else np.flatnonzero(mask.any(1 - axis))
        if len(used) < _BLOCK:
            return None
        count = min(_BLOCKS_A_SIDE, len(used) // _BLOCK)
        centres = (torch.arange(count) + 0.5) / count * float(used[-1] + 1 - used[0])
        indices.append(int(used[0]) + (centres - _BLOCK / 2).long()[:, None] + torch.arange(_BLOCK))
    rows, columns = indices
    return (
        rows.repeat_interleave(len(columns), 0)[:, :, None],
        columns.repeat(len(rows), 1)[:, None, :],
    )
