"""The default radiograph model's pipeline: one range and polarity, however it was stored."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..networks.panoramic import CELL, Grain
from ..request import Request
from ..runtime.device import CPU
from ..runtime.runner import Runner, require_finite
from ..runtime.tiles import Tile, blend_tiles, pad_to, plan_tiles, stack_tiles
from .enlargement import Enlargement
from .grain_left import share_left
from .interface import Prediction, Progress
from .radiograph import Radiograph, to_unit_range

_PLATEAU = 4  # a square of equal pixels this wide holds no noise
_SPECK = (5.5, 7.5)  # sigmas: a change is undone in part from the first, and wholly by the second
_FEW_IMPULSES = 2e-4  # of the pixels; impulse noise is trained at 15 times this or more
_LEVEL_IGNORED = (
    "The noise level was ignored: these weights were trained without one. Use the strength to "
    "remove less, or fine-tune them with training/train.py panoramic --from."
)


def prepare(request: Request, device: torch.device = CPU) -> Radiograph:
    """The network is trained on both polarities.

    Turning every image so that its histogram leans one way makes an image and its negative give
    the very same result.
    """
    pixels = torch.from_numpy(request.pixels).to(device)
    unit, origin, slope = to_unit_range(pixels)
    sample = unit[::4, ::4]
    if ((sample - sample.mean()) ** 3).mean() < 0:
        origin, slope = pixels.amax((0, 1), keepdim=True), -slope
        torch.sub(pixels, origin, out=unit).div_(slope)
    return Radiograph(request, pixels, unit, origin, slope)


def run(runner: Runner, scan: Radiograph, progress: Progress) -> Prediction:
    pixels, slope, enlargement = scan.pixels, scan.slope, Enlargement.of(scan.pixels)
    unit = enlargement.undo(scan.unit)
    noise_free, grain = _plateaus(unit), _measure(runner, unit)
    given = scan.request.sigma
    is_ignored = given is not None and runner.network.conditioning is None

    found, level = grain.sigma()[0], None
    if given is None or is_ignored:
        sigma = enlargement.redo(_cropped(found, unit) * slope.abs())
    else:
        sigma = torch.from_numpy(given).to(pixels.device).expand(pixels.shape).clone()
        level = (enlargement.undo(sigma) / slope.abs()).clamp_(max=1)
    result = _denoise(runner, unit, found, grain.descriptor, level, progress)
    found = _cropped(found, unit)
    in_use = found if level is None else level.maximum(found)
    left = share_left(result, found, in_use, float(grain.kept))
    removed = torch.sub(unit, result, out=result)
    _restore_specks(removed, unit, in_use)
    removed.addcmul_(removed, left, value=-1)
    removed = enlargement.redo(removed.masked_fill_(noise_free, 0))
    if level is not None:  # blending the tiles rounds, and a level of 0 must change nothing
        removed.masked_fill_(sigma == 0, 0)
    image = torch.addcmul(pixels, removed, slope, value=-1)
    image.clamp_(*pixels.aminmax())
    typical = _typical(enlargement.undo(sigma), noise_free, _mask(scan, enlargement))
    return Prediction(image, sigma, typical, warnings=(_LEVEL_IGNORED,) * is_ignored)


def estimate(runner: Runner, scan: Radiograph) -> float:
    enlargement = Enlargement.of(scan.pixels)
    unit = enlargement.undo(scan.unit)
    sigma = _cropped(_measure(runner, unit).sigma()[0], unit) * scan.slope.abs()
    return _typical(sigma, _plateaus(unit), _mask(scan, enlargement))


def _measure(runner: Runner, unit: Tensor) -> Grain:
    """The estimator has one value for each 64 pixels, so it takes the image whole."""
    padded = pad_to(unit[None, None], runner.network.size_multiple)
    grain = runner.call(runner.network.estimator, padded)
    return grain._replace(log_sigma=require_finite(grain.log_sigma).to(unit.device))


def _denoise(
    runner: Runner,
    unit: Tensor,
    found: Tensor,
    descriptor: Tensor,
    level: Tensor | None,
    progress: Progress,
) -> Tensor:
    network, spec = runner.network, runner.model.spec
    padded = pad_to(unit[None], network.tile_multiple)
    given = None if level is None else pad_to(level[None], network.tile_multiple)

    def predict(tiles: Sequence[Tile]) -> Tensor:
        noisy = stack_tiles(padded, tiles)
        if network.conditioning is None:  # version 1 measures each tile for itself
            return runner.call(network, noisy)
        told = None if given is None else stack_tiles(given, tiles)
        described = descriptor.expand(len(tiles), -1)
        return runner.call(network, noisy, told, stack_tiles(found, tiles), described)

    tiles = plan_tiles(padded.shape[1:], (spec.tile, spec.tile), spec.margin, network.tile_multiple)
    batch = runner.batch_for(tiles[0].of(padded).numel())
    result = blend_tiles(torch.zeros_like(padded), tiles, predict, batch, progress)
    return _cropped(require_finite(result), unit)


def _restore_specks(removed: Tensor, unit: Tensor, sigma: Tensor) -> None:
    """A change that grain cannot explain took a real speck, unless the image has impulse noise."""
    size = removed.abs().div_(sigma)
    far = (size > 3).nonzero(as_tuple=True)
    impulses = torch.count_nonzero((unit[far] <= 0) | (unit[far] >= 1))
    if impulses <= max(2, _FEW_IMPULSES * unit.numel()):
        removed[far] *= ((_SPECK[1] - size[far]) / (_SPECK[1] - _SPECK[0])).clamp(0, 1)


def _cropped(padded: Tensor, like: Tensor) -> Tensor:
    return padded[0, : like.shape[0], : like.shape[1]]


def _plateaus(pixels: Tensor) -> Tensor:
    """Where borders, lettering and saturated metal are: inside some square of equal pixels."""
    covered = torch.zeros_like(pixels, dtype=torch.bool)
    rows, columns = (length - _PLATEAU + 1 for length in pixels.shape)
    if min(rows, columns) < 1:
        return covered
    corner = pixels[:-1, :-1]
    flat = (corner == pixels[1:, :-1]) & (corner == pixels[:-1, 1:]) & (corner == pixels[1:, 1:])
    for _ in range(_PLATEAU - 2):
        flat = flat[1:] & flat[:-1]
        flat = flat[:, 1:] & flat[:, :-1]
    covered[:rows, :columns] = flat
    for _ in range(_PLATEAU - 1):
        covered[1:] |= covered[:-1].clone()
        covered[:, 1:] |= covered[:, :-1].clone()
    return covered


def _mask(scan: Radiograph, enlargement: Enlargement) -> Tensor | None:
    mask = scan.request.mask
    return None if mask is None else enlargement.undo(torch.from_numpy(mask).to(scan.unit.device))


def _typical(sigma: Tensor, noise_free: Tensor, mask: Tensor | None) -> float:
    """The median level where there is noise: inside the mask, if any is there."""
    if mask is not None and (inside := mask & ~noise_free).any():
        return float(sigma[inside].median())
    sample = sigma[::CELL, ::CELL][~noise_free[::CELL, ::CELL]]
    return float(sample.median() if len(sample) else sigma.min())
