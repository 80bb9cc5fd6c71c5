"""Overlapping tiles in any number of dimensions, and their seamless blend."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import torch
from torch import Tensor

from .device import is_out_of_memory


@dataclass(frozen=True)
class Tile:
    """A window on the last axes of an image, and its blending weight along each."""

    window: tuple[slice, ...]
    ramps: tuple[Tensor, ...]

    def of(self, image: Tensor) -> Tensor:
        return image[(slice(None),) * (image.ndim - len(self.window)) + self.window]

    def weight(self, device: torch.device) -> Tensor:
        return reduce(lambda a, b: a[..., None] * b, (ramp.to(device) for ramp in self.ramps))


def plan_tiles(
    shape: Sequence[int],
    sides: Sequence[int],
    margin: int,
    multiple: int = 1,
    fixed: bool = False,
) -> list[Tile]:
    """Cover `shape` with tiles of one size, at most `sides`, whose weights sum to 1 everywhere.

    Tiles shrink to the least size that still covers, unless `fixed`. They start and end on
    multiples of `multiple` if the shape does.
    """
    axes = [
        _plan_axis(length, side, margin, multiple, fixed)
        for length, side in zip(shape, sides, strict=True)
    ]
    return [Tile(*zip(*parts, strict=True)) for parts in itertools.product(*axes)]


def _plan_axis(
    length: int, side: int, margin: int, multiple: int, fixed: bool
) -> list[tuple[slice, Tensor]]:
    if length <= side:
        return [(slice(0, length), torch.ones(length))]
    overlap = min(2 * margin, side // 2)
    units, widest, shared = (-(-size // multiple) for size in (length, side, overlap))
    count = math.ceil((units - shared) / max(widest - shared, 1))
    width = widest if fixed else math.ceil((units - shared) / count) + shared
    side = min(width * multiple, length)
    starts = [round(i * (units - width) / max(count - 1, 1)) * multiple for i in range(count)]
    starts = [min(start, length - side) for start in starts]

    from_edge = torch.minimum(torch.arange(side), torch.arange(side).flip(0)) + 0.5
    ramp = torch.sin((from_edge / max(overlap, 1)).clamp(max=1) * (math.pi / 2)) ** 4
    total = torch.zeros(length)
    for start in starts:
        total[start : start + side] += ramp
    return [(slice(start, start + side), ramp / total[start : start + side]) for start in starts]


def blend_tiles(
    canvas: Tensor,
    tiles: Sequence[Tile],
    predict: Callable[[Sequence[Tile]], Tensor],
    batch: int,
    progress: Callable[[float], None],
) -> Tensor:
    """Add the weighted predictions to `canvas`, halving the batch when memory runs out."""
    done = 0
    while done < len(tiles):
        some = tiles[done : done + batch]
        try:
            predictions = predict(some).to(canvas.device)
        except RuntimeError as error:
            if len(some) == 1 or not is_out_of_memory(error):
                raise
            batch = len(some) // 2
            continue
        for tile, prediction in zip(some, predictions, strict=True):
            tile.of(canvas).addcmul_(prediction, tile.weight(canvas.device))
        done += len(some)
        progress(done / len(tiles))
    return canvas


def stack_tiles(image: Tensor, tiles: Sequence[Tile]) -> Tensor:
    return torch.stack([tile.of(image) for tile in tiles])


def pad_to(image: Tensor, multiple: int, least: int = 1) -> Tensor:
    """Mirror the ends of the last two axes out to a multiple, however small the image is."""
    for axis in (-2, -1):
        length = image.shape[axis]
        wanted = -(-max(length, least) // multiple) * multiple
        if wanted > length:
            period = max(2 * length - 2, 1)
            place = torch.arange(length, wanted, device=image.device) % period
            mirrored = image.index_select(axis, torch.minimum(place, period - place))
            image = torch.cat([image, mirrored], axis)
    return image
