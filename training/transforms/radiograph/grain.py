"""The grain of radiography machines: simulated, or transplanted from real radiographs."""

import math
from typing import Any

import torch
from monai.config import KeysCollection
from torch import Tensor
from torch.nn import functional

from noise_aware_denoise.filters import box_mean
from noise_aware_denoise.noise.five_step import WHITE
from training.transforms.base import Batch, RandBatchTransform, Sampler
from training.transforms.planes import Planes

from .spectra import (
    blur_response,
    filtered,
    frequencies,
    high_pass,
    high_pass_response,
    unit_variance,
)
from .strokes import mosaic

_TILE = 40  # pixels
_WIDEST_GRAIN = 4.0  # pixels; what a blur this wide leaves of a smooth tile is anatomy
_MOST_EXPOSURES = 64


class RandDetectorGraind(RandBatchTransform):
    """Makes "grain" for an image, from white to several pixels wide, of the data's "level".

    It is white noise under a scintillator's blur or, in the data's "processed" share of the
    examples, has a spectrum that a machine's software has shaped.
    """

    spatial_dims = 2

    def transform(self, batch: Batch, key: Any, random: Sampler) -> Batch:
        image = batch[key]
        stretch = random.log_uniform(0.65, 1.5) ** random.bernoulli(0.35)
        usual, any_width = random.uniform(0.35, 0.9), random.uniform(0.3, 2.2)
        width = torch.where(random.bernoulli(0.65), usual, any_width)
        width = torch.where(random.bernoulli(0.14), 0.1, width)
        blurred = blur_response(width * stretch, width / stretch, image.shape)
        is_processed = random.uniform() < batch.get("processed", 0.5)
        power = torch.where(is_processed, _processed(random, image, stretch), blurred).square()
        # Electronic noise is added after the blur, so it stays white.
        white = random.log_uniform(0.01, 1) * random.bernoulli(0.2)
        power += white * power.mean((2, 3), keepdim=True)
        grain = filtered(random.normal(image.shape[1:]), power.sqrt())
        grain = torch.where(is_processed & random.bernoulli(0.5), _adapted(random, grain), grain)
        return {"grain": unit_variance(grain) * batch["level"]}


def _processed(random: Sampler, image: Tensor, stretch: Tensor) -> Tensor:
    """Amplitudes that are cut off, as by resampling, or that fall as a power of the frequency."""
    down, along = frequencies(image)
    norm = random.log_uniform(0.9, 3)  # from a diamond to nearly a square
    frequency = ((down.abs() * stretch) ** norm + (along / stretch) ** norm) ** (1 / norm)
    steepness = random.log_uniform(1, 3.5)
    cut_off = torch.exp(-((frequency / random.log_uniform(0.12, 0.4)) ** steepness))
    falling = (1 + (frequency / random.log_uniform(0.05, 0.3)) ** 2) ** -random.uniform(0.1, 0.7)
    is_cut_off = random.bernoulli(0.7)
    # Sharpening and contrast equalisation weaken the broadest grain against the rest.
    depth = torch.where(is_cut_off, random.uniform(-0.4, 2).clamp(0, 1), 1)
    broad = 1 - high_pass_response(torch.hypot(down, along), random.log_uniform(1.5, 5))
    # Each band of a multiscale enhancement has a gain of its own.
    gains = random.uniform(0, 0.35) * random.smooth_field((5, 5), (along.numel(),) * 2)
    rows = (down[:, 0].abs() * 2 * (along.numel() - 1)).round().long()
    return torch.where(is_cut_off, cut_off, falling) * (1 - depth * broad) * gains[:, :, rows].exp()


def _adapted(random: Sampler, grain: Tensor) -> Tensor:
    """Adaptive filters spare what stands out, so the grain is stronger in some places.

    They also draw it out into short streaks, but a network that learnt those would fade hairlines.
    """
    power = box_mean(box_mean(grain.square(), 5), 7)
    return grain * (power / power.mean((2, 3), keepdim=True) + 0.1) ** random.uniform(0, 0.3)


class RandTransplantedGraind(RandBatchTransform):
    """Replaces the "grain" of square patches by a mosaic of one real radiograph's, at its level.

    That brings along what is not simulated, such as line noise and direct hits on the sensor. It
    is done in the data's "transplanted" share of the examples, or in all.
    """

    spatial_dims = 2

    def __init__(self, keys: KeysCollection, radiographs: Planes) -> None:
        super().__init__(keys)
        count = len(radiographs.sizes)
        chosen = range(0, count, math.ceil(count / _MOST_EXPOSURES))
        self.tiles = torch.stack([_grain_tiles(radiographs, number) for number in chosen])

    def transform(self, batch: Batch, key: Any, random: Sampler) -> Batch:
        grain, side = batch[key], batch[key].shape[-1]
        count = math.ceil(side / _TILE) ** 2
        exposure, number = (
            torch.randint(high, (random.size, n), generator=random.generator, device=random.device)
            for high, n in zip(self.tiles.shape, (1, count), strict=False)
        )
        tiles, each = self.tiles[exposure, number], (count, 1, 1)
        for axis in (2, 3):
            tiles = torch.where(random.bernoulli(0.5, each), tiles, tiles.flip(axis))
        down, across = random.host.integers(_TILE, size=2).tolist()
        real = mosaic(tiles * random.normal(each).sign(), side, (down, across))

        frequency = torch.hypot(*frequencies(real))
        response = high_pass_response(frequency, random.uniform(2, _WIDEST_GRAIN))
        response = response / high_pass_response(frequency, _WIDEST_GRAIN)
        tilt = random.uniform(-0.5, 0.3) * random.bernoulli(0.3)
        real = unit_variance(filtered(real, response * (1 + (frequency / 0.2) ** 2) ** tilt))
        is_chosen = random.uniform() < batch.get("transplanted", 1)
        return {key: torch.where(is_chosen, real * grain.std((2, 3), keepdim=True), grain)}


def _grain_tiles(radiographs: Planes, number: int) -> Tensor:
    """The fine detail of the eighth of a radiograph's tiles that holds least anatomy."""
    device, margin = radiographs.pixels.device, 4
    side, sizes = _TILE + 2 * margin, radiographs.sizes
    count = max(16, min(1024, int(sizes.prod(1).float().mean()) // side**2))
    position = torch.rand(count, 2, generator=torch.Generator().manual_seed(number)).to(device)
    places = (position * (sizes[number] - side)).long()[..., None] + torch.arange(side).to(device)
    tiles = radiographs.cut(torch.full((count,), number, device=device), places).float()
    fine = high_pass(tiles, tiles.new_full((1, 1, 1, 1), _WIDEST_GRAIN))
    fine = fine[..., margin:-margin, margin:-margin]
    coarse = box_mean(functional.avg_pool2d(tiles, 4), 3)
    anatomy = (coarse - box_mean(coarse, 3))[..., 1:-1, 1:-1].std((1, 2, 3))
    level = fine.diff().std((1, 2, 3))
    # Air, metal and lettering show no grain, or something else.
    is_odd = (level < 0.6 * level.median()) | (level > 1.6 * level.median()) | (level == 0)
    smoothest = (anatomy / level).masked_fill(is_odd, math.inf).argsort()[: count // 8]
    return unit_variance(fine[smoothest])[:, 0]


class AddGraind(RandBatchTransform):
    """Adds the "grain", at a level that varies with density and along the arch.

    The examples that `RandFiveNoisesd` will treat get none.
    """

    spatial_dims = 2

    def transform(self, batch: Batch, key: Any, random: Sampler) -> Batch:
        image = batch[key]
        density = image.clamp(0, WHITE) / WHITE
        by_density = random.uniform(-0.8, 1.9) * random.bernoulli(0.7) * (density - 0.5)
        by_place = random.uniform(0, 0.5) * random.bernoulli(0.35)
        by_place = by_place * random.smooth_field((2, 3), image.shape[2:])
        level = torch.exp2(by_density + by_place)
        # A display curve flattens the grain towards black and white.
        for distance in (density, 1 - density):
            flattened = torch.tanh((distance + 0.02) / random.uniform(0.05, 0.35))
            level = level * torch.where(random.bernoulli(0.3), flattened, 1)
        level[: batch.get("five_noises_count", 0)] = 0
        return {key: image + batch["grain"] * level}
