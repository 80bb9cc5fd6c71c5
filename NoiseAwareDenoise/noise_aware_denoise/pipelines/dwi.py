"""The default diffusion model's pipeline: the whole series, divided by its noise."""

import math
from collections.abc import Callable, Sequence

from torch import Tensor

from ..diffusion.components import component_basis, tissue_moments
from ..diffusion.tissue import sample_voxels
from ..runtime.memory import allocate
from ..runtime.runner import Runner, require_finite
from ..runtime.tiles import Tile, blend_tiles, pad_to, plan_tiles, stack_tiles
from .interface import Prediction, Progress
from .series import Series, keep_background, prepare_series, restore_series, volume_scales
from .series_noise import floor_sigmas, lift_clear_of_floor, series_noise

_TILE_VALUES = 2**25  # over all volumes; bounds the memory, and is the same on every device
_MOST_VOLUMES = 300  # at once; mixing costs their square in time, and more hardly help
_BYTES_A_VOXEL, _BYTES_A_VALUE = 1000, 100  # roughly what the network takes, on a GPU

prepare = prepare_series


def estimate(runner: Runner, series: Series) -> float:
    return series_noise(runner, series).typical * series.scale if series.kept else 0.0


def run(runner: Runner, series: Series, progress: Progress) -> Prediction:
    request = series.request
    if not series.kept:
        return Prediction.unchanged(request)
    noise = series_noise(runner, series)
    # Once a phase is removed the signal is known to start at 0, which helps where it is weak.
    if not request.is_real_valued:
        series = lift_clear_of_floor(series, noise)
    floor = floor_sigmas(series, noise)[None] * (not request.keep_floor)
    scales = noise.scales[:, None, None, None]
    volumes = series.volumes.div_(noise.divisor).div_(scales)
    inside = None if request.mask is None else series.orient(request.mask)
    unweighted = series.shells[0] if series.has_unweighted else []
    result, count = allocate(volumes.shape, volumes.device).zero_(), len(volumes)
    parts = math.ceil(count / _MOST_VOLUMES)
    for index in range(parts):
        some = range(index * count // parts, (index + 1) * count // parts)
        own = [volume - some.start for volume in unweighted if volume in some]
        part = slice(some.start, some.stop)

        def report(done: float, index: int = index) -> None:
            progress(0.05 + 0.95 * (index + done) / parts)

        report(0)
        predict = _predictor(runner, volumes[part], own, noise.correlation, floor[:, part])
        tiles = _tiles(runner, volumes[part], inside)
        tile_bytes = _voxels(runner, len(some)) * (_BYTES_A_VOXEL + _BYTES_A_VALUE * len(some))
        blend_tiles(result[part], tiles, predict, runner.batch_within_memory(tile_bytes), report)
    require_finite(result).mul_(noise.divisor).mul_(scales)
    # A zeroed background has no noise to measure.
    sigma = noise.sigma * volumes.any(0) if request.sigma is None else noise.sigma
    return Prediction(
        restore_series(series, result),
        series.restore(sigma * series.scale),
        noise.typical * series.scale,
        volume_scales(series, noise.scales),
        series.warnings,
    )


def _predictor(
    runner: Runner, volumes: Tensor, unweighted: list[int], correlation: Tensor, floor: Tensor
) -> Callable[[Sequence[Tile]], Tensor]:
    """Denoises tiles of these volumes, by the components of them all."""
    moments = tissue_moments(sample_voxels(volumes).cpu()[None])
    basis, variances = component_basis(moments, unweighted * (len(unweighted) < len(volumes)))
    conditions = (basis, variances, correlation, floor)

    def predict(tiles: Sequence[Tile]) -> Tensor:
        noisy = stack_tiles(volumes, tiles)
        padded = pad_to(noisy, runner.network.size_multiple)
        shared = (each.expand(len(tiles), *each.shape[1:]) for each in conditions)
        result = runner.call(runner.network, padded, *shared)
        result = result[..., : noisy.shape[-2], : noisy.shape[-1]].to(noisy.device)
        return keep_background(noisy, result)

    return predict


def _voxels(runner: Runner, volume_count: int) -> int:
    """The most that a tile holds."""
    return min(_TILE_VALUES // volume_count, runner.model.spec.tile**3)


def _tiles(runner: Runner, volumes: Tensor, inside: Tensor | None) -> list[Tile]:
    spec = runner.model.spec
    count, *grid = volumes.shape
    voxels = _voxels(runner, count)
    side = max(round(voxels ** (1 / 3)), 6 * spec.margin)
    # A thin slab has room for wider tiles, and a narrow one for deeper.
    across = max(side, int(math.sqrt(voxels / min(grid[0], side))))
    deep = max(side, voxels // (min(grid[1], across) * min(grid[2], across)))
    tiles = plan_tiles(grid, (deep, across, across), spec.margin)
    return [tile for tile in tiles if inside is None or tile.of(inside).any()]
