"""NAADA's preparation: a radiograph in 0..1, in tiles of one fixed size."""

import torch
from torch import Tensor
from torch.nn import functional

from ..request import Request
from ..runtime.runner import Runner, require_finite
from ..runtime.tiles import blend_tiles, pad_to, plan_tiles, stack_tiles
from . import Outcome, Progress

_NOISE_CELL = 32  # pixels over which the removed noise is averaged into a map


def to_unit_range(image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Map each (..., rows, columns) image to 0..1. Returns it, its least value and its range."""
    low = image.amin((-2, -1), keepdim=True)
    span = image.amax((-2, -1), keepdim=True) - low
    span = torch.where(span > 0, span, 1)
    return (image - low).div_(span), low, span


def run(runner: Runner, request: Request, progress: Progress) -> Outcome:
    spec, network = runner.model.spec, runner.network
    pixels = runner.hold(torch.from_numpy(request.pixels))
    unit, low, span = to_unit_range(pixels)
    unit = pad_to(unit[None], 1, least=spec.tile)
    # Attention is global over a tile, so its size is the trained one on every device.
    tiles = plan_tiles(unit.shape[1:], (spec.tile, spec.tile), spec.margin, fixed=True)
    blended = blend_tiles(
        torch.zeros_like(unit),
        tiles,
        lambda some: runner.call(network, stack_tiles(unit, some)),
        runner.batch_for(spec.tile**2),
        progress,
    )
    rows, columns = pixels.shape
    image = require_finite(blended[0, :rows, :columns]) * span + low

    # The network reports no noise level, so the map is the size of what it removed.
    removed = ((pixels - image) / span)[None, None]
    cells = [-(-length // _NOISE_CELL) for length in pixels.shape]
    cell = [min(length, _NOISE_CELL) for length in pixels.shape]
    coarse = functional.avg_pool2d(removed.square_(), cell, ceil_mode=max(cells) > 1).sqrt_() * span
    sigma = functional.interpolate(coarse, pixels.shape, mode="bilinear")[0, 0]
    return Outcome(image, sigma, float(coarse.median()))
