"""How noisy an acquisition is: its sigma map, its averaging and its coils."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from noise_aware_denoise.filters import box_mean
from training.transforms.base import Batch, RandBatchTransform, Sampler

from .kspace import SPACE
from .protocol import Protocol, protocol_of


class RandNoiseLeveld(RandBatchTransform):
    """Chooses the noise for a clean series, and leaves the series as it is.

    Reads any "body", "reference_sigma", "falloff", "is_synthetic" and "is_plain". Adds:

    - "sigma", (N, V, slices, rows, columns): the noise of one acquisition
    - "air_gain", (N, 1, slices, rows, columns): by how much the scanner quietens the air
    - "averages", (N, V, 1, 1, 1): how many magnitude images each volume is the mean of
    - "coils": how many coils a sum of squares combines
    - "floor", (N, V, 1, 1, 1): the share of the noise floor that is to be removed
    - "brightness", of tissue in the weighted volumes, and "tissue", a mask of it
    - "body", with its hollows closed
    """

    spatial_dims = 3

    def transform(self, batch: Batch, key: Any, random: Sampler) -> Batch:
        clean, protocol = batch[key], protocol_of(batch, key)
        own = batch.get("reference_sigma", clean.new_zeros(()))
        falloff = batch.get("falloff", torch.ones_like(clean[:, :1]))
        weighted = clean[:, protocol.unweighted :].mean(1, keepdim=True) / falloff
        bright = weighted.square().sum(SPACE, keepdim=True) / (
            weighted.sum(SPACE, keepdim=True) + 1e-6
        )
        bright = torch.maximum(bright, 6 * own).clamp(min=1e-3)
        inside = weighted > 0.4 * bright
        body = 1 - dilated(1 - dilated(batch.get("body", inside).float(), 3), 3)

        snr = torch.where(
            random.bernoulli(0.65), random.log_uniform(2.4, 12), random.log_uniform(1.3, 45)
        )
        snr = torch.where((own == 0) & random.bernoulli(0.4), random.log_uniform(10, 300), snr)
        if protocol.volumes == 1:  # it may be an unweighted image, which is far brighter
            snr = torch.where(random.bernoulli(0.25), random.log_uniform(8, 60), snr)
        snr = snr / falloff.amin(SPACE, keepdim=True) ** 0.75  # far tissue still shows
        averages = _averages(random, protocol)
        most = averages.amax(1, keepdim=True)
        # The reference's own noise must stay a small part of the whole: smallest in a short exam,
        # where no withheld volumes teach that such noise is to go.
        is_short = ~batch.get("is_synthetic", own == 0) & (protocol.volumes <= 7)
        least = own * torch.where(is_short, 1.8, 1.2) * most.sqrt()
        varies = ~batch.get("is_plain", random.bernoulli(0.25))
        sigma = torch.maximum(bright / snr * most**0.3, least) * _noise_map(random, body) ** varies
        # Averaging complex images lowers the floor along with the noise.
        in_complex = random.bernoulli(0.35)
        sigma = sigma / averages.sqrt() ** in_complex
        return {
            "brightness": bright,
            "tissue": inside,
            "body": body > 0,
            "sigma": sigma,
            "air_gain": _air_gain(random, body) ** varies,
            "averages": averages**~in_complex,
            "coils": random.log_uniform(2, 24).round() ** random.bernoulli(0.05),
            "floor": (averages / most).sqrt() * random.bernoulli(0.65),
        }


def dilated(volumes: Tensor, reach: int) -> Tensor:
    """The greatest value within `reach` voxels in each slice. This grows a float mask."""
    # With the slices as the last axis in memory, a CPU pools many of them at once.
    planes = volumes.flatten(0, 2)[None].contiguous(memory_format=torch.channels_last)
    return functional.max_pool2d(planes, 2 * reach + 1, 1, reach).contiguous().view(volumes.shape)


def _noise_map(random: Sampler, body: Tensor) -> Tensor:
    """How sigma varies from place to place. Its geometric mean in the body is 1."""
    shape = body.shape[2:]
    # Evening out the coils' shading amplifies the noise far from them, deep in the body.
    depth = box_mean(box_mean(body, 15), 15)
    log_map = random.uniform(-0.4, 1.4).clamp(min=0) * depth ** random.uniform(1, 3)
    log_map += random.uniform(0, 0.45) ** 2 * 2.5 * random.smooth_field((2, 3, 3), shape)
    log_map += random.uniform(-0.15, 0.15).clamp(min=0) * random.smooth_field((4, 7, 7), shape)
    # Parallel imaging's g-factor is high where the body folds onto itself.
    shift = int(random.host.integers(shape[1] // 4, shape[1] // 2 + 1))
    folded = box_mean(body.roll(shift, int(random.host.integers(3, 5))), 5)
    log_map += random.uniform(0, 0.4) * random.bernoulli(0.25) * folded
    weight = body + 1e-3
    log_map -= (log_map * weight).sum(SPACE, keepdim=True) / weight.sum(SPACE, keepdim=True)
    return torch.exp(log_map * random.bernoulli(0.9))


def _air_gain(random: Sampler, body: Tensor) -> Tensor:
    """Regularised and adaptive coil combination suppress the noise where they expect no body."""
    reach, softness = random.host.integers((1, 0), (6, 4)).tolist()
    near = box_mean(dilated(body, reach), 2 * min(softness, reach) + 1)
    return (random.log_uniform(0.06, 0.9) ** random.bernoulli(0.5)) ** (1 - near)


def _averages(random: Sampler, protocol: Protocol) -> Tensor:
    """Clinical exams average each shell more often than the one before."""
    is_clinical = random.bernoulli(0.4 if protocol.volumes in (2, 3, 4, 5) else 0.05)
    counts = (protocol.unweighted, *protocol.shells)
    rank = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts)) / len(protocol.shells)
    rank = rank.to(random.device, non_blocking=True).view(-1, 1, 1, 1)
    return (random.log_uniform(2, 14) ** (rank * is_clinical)).round()
