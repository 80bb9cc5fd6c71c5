"""Swin-Restormer's preparation: each slice on its own, scaled to 0..1, with its noise level."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..models.catalogue import find_model
from ..models.loading import load_model
from ..noise.floor import add_floor
from ..request import Request
from ..runtime.runner import Runner, require_finite
from ..runtime.tiles import Tile, blend_tiles, pad_to, plan_tiles
from . import Outcome, Progress
from .series import close_series, keep_background, open_series, volume_scales
from .series_noise import series_noise


def slice_scale(slices: Tensor) -> Tensor:
    """What each noisy (..., rows, columns) slice, and its sigma, are divided by."""
    return slices.amax((-2, -1), keepdim=True).clamp(min=1e-12)


def run(runner: Runner, request: Request, progress: Progress) -> Outcome:
    series = open_series(runner, request)
    if not series.kept:
        return Outcome.unchanged(request)
    estimator = None
    if request.sigma is None:  # this network must be told the noise, so the default measures it
        estimator = Runner(load_model(find_model(None, "dwi")), runner.device, runner.precision)
    noise = series_noise(estimator, series, request)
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
        if request.keep_floor:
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
    result = blend_tiles(torch.zeros_like(volumes), tiles, predict, batch, progress)
    return Outcome(
        close_series(series, request, require_finite(result)),
        series.restore(noise.sigma * series.scale),
        noise.typical * series.scale,
        volume_scales(series, request, noise.scales),
        series.warnings,
    )
