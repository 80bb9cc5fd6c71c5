"""What MR scanners do to noise: correlate it, combine coils, average and mask."""

from typing import Any

import torch
from torch import Tensor

from noise_aware_denoise.filters import box_mean
from noise_aware_denoise.noise.floor import add_floor, remove_floor
from noise_aware_denoise.noise.rician import magnitude
from training.transforms.base import Batch, RandBatchTransform, Sampler

from .kspace import SPACE, filtered
from .noise_level import dilated


class RandScannerNoised(RandBatchTransform):
    """Turns a clean series into the images of a scanner, after `RandNoiseLeveld`.

    Most are magnitudes and a few real-valued. Reads any "window" of `RandKSpaceWindowd`. "sigma"
    becomes all the noise of the result. Adds the "target" that a denoiser should give, and the
    mask of what the scanner "kept" and did not zero.
    """

    spatial_dims = 3

    def transform(self, batch: Batch, key: Any, random: Sampler) -> Batch:
        clean, averages, coils = batch[key], batch["averages"], batch["coils"]
        thermal = batch["sigma"] * batch["air_gain"]
        noise = torch.complex(random.normal(clean.shape[1:]), random.normal(clean.shape[1:]))
        if "window" in batch:
            noise = filtered(noise, batch["window"])
        signal, level = clean / thermal, batch["sigma"] * averages.rsqrt()
        noisy, mean = acquire(signal, noise, coils, averages)

        # People keep the phase above all where the signal is weakest.
        is_weak = batch["brightness"] < 2.5 * level[:, -1:].mean(SPACE, keepdim=True)
        is_real_valued = random.uniform() < torch.where(is_weak, 0.5, 0.07)
        floor = batch["floor"] * ~is_real_valued
        noisy = torch.where(is_real_valued, signal + noise.real * averages.rsqrt(), noisy)
        is_exact = is_real_valued | ((floor == 1) & (averages == 1) & (coils == 1))
        target = torch.where(is_exact, signal, remove_floor(mean, floor * averages.rsqrt()))
        target = target * thermal + (batch.get("target", clean) - clean)

        fluctuation, relative = physiological_noise(random, clean, batch["brightness"], level)
        if "is_plain" in batch:
            fluctuation, relative = (each * ~batch["is_plain"] for each in (fluctuation, relative))
        pulsation = (level * relative).square() * box_mean(batch["tissue"].float(), 7)
        with_signal = pulsation + batch.get("unfiltered_sigma", 0) ** 2
        variance = level.square() + with_signal * batch.get("falloff", 1) ** 2
        reach = int(random.host.integers(6))
        kept = (dilated(batch["body"].float(), reach) > 0) | random.bernoulli(0.78)
        gain = _joined_runs(random, clean.shape[1]) * kept
        return {
            key: (noisy * thermal + fluctuation) * gain,
            "target": target * gain,
            "sigma": variance.sqrt() * _far_air_gain(batch["air_gain"], batch["body"]),
            "floor": floor,
            "kept": kept,
        }


def acquire(
    signal: Tensor, noise: Tensor, coils: Tensor, averages: Tensor
) -> tuple[Tensor, Tensor]:
    """Return a magnitude image and its mean, in units of one acquisition's sigma.

    Further coils add a nearly Gaussian chi term, and averaging shrinks the scatter about the mean.
    """
    many = coils > 1
    beside = torch.where(many, (2 * coils - 1.5).sqrt() + noise.imag * 0.5**0.5, noise.imag)
    mean = (add_floor(signal, 1.0).square() + 2 * (coils - 1)).sqrt()
    return torch.lerp(mean, magnitude(signal, noise.real, beside), averages.rsqrt()), mean


def physiological_noise(
    random: Sampler, clean: Tensor, brightness: Tensor, sigma: Tensor
) -> tuple[Tensor, Tensor]:
    """Pulsation changes each slice of each volume afresh, in proportion to its signal.

    Returns the change, which is patchy, smooth and at most a few per cent, and a map of its size
    relative to `sigma`.
    """
    rows, columns = (torch.fft.fftfreq(side, device=clean.device) for side in clean.shape[3:])
    width = random.log_uniform(0.5, 2)  # voxels
    window = torch.exp(-2 * (torch.pi * width) ** 2 * (rows[:, None] ** 2 + columns**2))
    window = window / window.square().mean(SPACE, keepdim=True).sqrt()
    field = filtered(random.normal(clean.shape[1:]), window).real
    # Broad changes are kept faint, since a plain patch in one volume is signal.
    size = (
        random.uniform(-0.25, 0.45).clamp(min=0) / width * sigma[:, -1:].mean(SPACE, keepdim=True)
    )
    size = size.minimum(0.06 * brightness) * torch.exp(
        0.4 * random.smooth_field((3, 6, 6), clean.shape[2:])
    )
    return field * size * (clean / brightness).clamp(max=1.5), size / sigma


def _far_air_gain(air_gain: Tensor, body: Tensor) -> Tensor:
    """A noise map is coarse, so it is to fall to quiet air's level only well clear of the body."""
    return air_gain ** (1 - box_mean(dilated(body.float(), 5), 7))


def _joined_runs(random: Sampler, volumes: int) -> Tensor:
    """A gain for each volume. Now and then a series is two runs, which were scaled differently."""
    is_later = torch.arange(volumes, device=random.device).view(-1, 1, 1, 1) >= volumes / 2
    ratio = random.log_uniform(0.65, 1.55) ** random.bernoulli(0.04 * (volumes > 6))
    return torch.where(is_later, ratio, 1 / ratio).sqrt()
