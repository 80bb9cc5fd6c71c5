"""Swin-Restormer's pipeline: each slice on its own, scaled to 0..1, with its noise level."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..noise.floor import add_floor
from ..runtime.memory import allocate
from ..runtime.runner import Runner, require_finite
from ..runtime.tiles import Tile, blend_tiles, pad_to, plan_tiles
from . import dwi
from .interface import Prediction, Progress
from .series import Series, keep_background, prepare_series, restore_series, volume_scales
from .series_noise import lift_clear_of_floor, series_noise

prepare = prepare_series


def slice_scale(slices: Tensor) -> Tensor:
    """What each noisy (..., rows, columns) slice, and its sigma, are divided by."""
    return slices.amax((-2, -1), keepdim=True).clamp(min=1e-12)


def estimate(runner: Runner, series: Series) -> float:
    return dwi.estimate(runner.with_default_model(), series)


def run(runner: Runner, series: Series, progress: Progress) -> Prediction:
    request = series.request
    if not series.kept:
        return Prediction.unchanged(request)
    estimator = runner.with_default_model() if request.sigma is None else None
    noise = series_noise(estimator, series)
    series = lift_clear_of_floor(series, noise)
    volumes, spec = series.volumes, runner.model.spec
    peaks = slice_scale(volumes)

    def predict(tiles: Sequence[Tile]) -> Tensor:
        noisy = torch.cat([tile.of(volumes) for tile in tiles])
        peak = torch.cat([peaks[tile.window[:2]] for tile in tiles])
        sigma = torch.cat(
            [noise.scales[tile.window[0]] * noise.sigma[tile.window[1:]][None] for tile in tiles]
        )
        inputs = (pad_to(part / peak, runner.network.size_multiple) for part in (noisy, sigma))
        result = runner.call(runner.network, *inputs)[..., : noisy.shape[2], : noisy.shape[3]]
        result = result.to(noisy.device).clamp(min=0) * peak
        if request.keep_floor or series.is_signed:
            result = add_floor(result, sigma)
        return keep_background(noisy[:, None], result[:, None])

    # Channel attention is global over a tile, so its size is the same on every device.
    in_plane = plan_tiles(volumes.shape[2:], (spec.tile, spec.tile), spec.margin, fixed=True)
    one = torch.ones(1)
    tiles = [
        Tile((slice(v, v + 1), slice(z, z + 1), *tile.window), (one, one, *tile.ramps))
        for v, z in (peaks[..., 0, 0] > 1e-12).nonzero().tolist()
        for tile in in_plane
    ]
    batch = runner.batch_for(4 * in_plane[0].of(volumes[0, 0]).numel())
    canvas = allocate(volumes.shape, volumes.device).zero_()
    result = blend_tiles(canvas, tiles, predict, batch, progress)
    return Prediction(
        restore_series(series, require_finite(result)),
        series.restore(noise.sigma * series.scale),
        noise.typical * series.scale,
        volume_scales(series, noise.scales),
        series.warnings,
    )
