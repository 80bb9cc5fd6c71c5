"""The last stage, which works on each volume alone."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...filters import box_mean, channels_first, channels_last, slice_neighbours
from ...noise.floor import remove_floor
from ..residual_unet import convolution, scale_init
from .group_filter import per_voxel

MOST_REMOVED = 6.0  # sigmas; no voxel moves further, whatever the input
_CPU_CHUNK = 2**18  # voxels worked on at once, to stay in the cache


class VolumeStage(nn.Module):
    """Gives back to each volume what was its own, subtracts the noise and removes the floor.

    What the earlier stages take from a volume for being unlike the others shows here as structure,
    such as a patch or a dropout, which noise of the given correlation would not form.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.head = convolution(2, 15, width)
        self.conditions = nn.Linear(3, width, bias=False)
        self.tail = scale_init(convolution(2, width, 8))

    def forward(self, series: Tensor, noise: Tensor, floor: Tensor, correlation: Tensor) -> Tensor:
        step = series.shape[1]
        if series.device.type == "cpu":
            step = max(1, _CPU_CHUNK // series[:, 0].numel())
        conditions = self.conditions(4 * correlation)[..., None, None]
        chunks = zip(series.split(step, 1), noise.split(step, 1), floor.split(step, 1), strict=True)
        return torch.cat([self._finish(*chunk, conditions) for chunk in chunks], 1)

    def _finish(self, volumes: Tensor, noise: Tensor, floor: Tensor, conditions: Tensor) -> Tensor:
        """Works on 2 x 2 blocks: (N, volumes, slices, 4, rows / 2, columns / 2)."""
        floor = per_voxel(floor)[..., None]
        volumes, noise = _blocks(volumes), _blocks(noise).clamp(-MOST_REMOVED, MOST_REMOVED)
        darkness = (volumes - noise.detach()).square_().mul_(0.25).add_(1).reciprocal_()
        maps = (noise, darkness, floor * darkness, _structure(noise.detach()))
        hidden = self.head(channels_last([part.flatten(0, 2) for part in maps]))
        # Added through a view, the conditions would cost training several copies of the features.
        hidden.add_(conditions.repeat_interleave(len(hidden) // len(volumes), 0)).relu_()
        output = channels_first(self.tail(hidden))
        returned, share = output.unflatten(0, noise.shape[:3]).chunk(2, 3)
        noise = torch.addcmul(-returned, noise, torch.sigmoid(-6 * share), value=2)
        result = remove_floor(volumes - noise.clamp(-MOST_REMOVED, MOST_REMOVED), floor)
        return functional.pixel_shuffle(result, 2)[:, :, :, 0]


def _blocks(planes: Tensor) -> Tensor:
    """`pixel_unshuffle` by 2, which this copy does in a third of the time."""
    phases = planes.unflatten(-1, (-1, 2)).unflatten(-3, (-1, 2)).movedim((-3, -1), (-4, -3))
    return phases.flatten(-4, -3)


def _structure(blocks: Tensor) -> Tensor:
    """By how much the noise's sum about each block exceeds 2 standard errors, in three windows."""
    block = blocks.sum(3) / 2
    plane = 3 * box_mean(block, 3)
    slab = (plane + sum(slice_neighbours(plane, 2))) / 3**0.5
    return torch.stack([block, plane, slab], 3).abs_().sub_(2).clamp_(0, 4).mul_(3)
