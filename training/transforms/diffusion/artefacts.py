"""Artefacts of diffusion series. They are signal, so they must survive denoising."""

from typing import Any

import torch

from training.transforms.base import Batch, RandBatchTransform, Sampler

from .kspace import SPACE


class RandArtefactsd(RandBatchTransform):
    """Adds coil shading, small movements, and now and then a corrupted volume.

    Examples that are not "is_synthetic" have movements of their own, and get no more. Also adds a
    mask of what is "corrupted", and a map of the "falloff": the share of the signal that is left
    far from a surface coil, which a few examples have.
    """

    spatial_dims = 3

    def transform(self, batch: Batch, key: Any, random: Sampler) -> Batch:
        clean = batch[key]
        volumes, slices = clean.shape[1:3]
        each, each_slice = (volumes, 1, 1, 1), (volumes, slices, 1, 1)
        restless = random.uniform(-0.5, 1).clamp(min=0) * batch.get("is_synthetic", True)
        slope = clean.roll(1, 3) - clean.roll(-1, 3)
        clean = clean + 0.06 * restless * random.normal(each) * slope
        clean = clean * (1 + 0.02 * restless * random.normal(each_slice))
        clean *= torch.exp(random.uniform(0, 0.3) * random.smooth_field((2, 3, 3), clean.shape[2:]))
        far = random.log_uniform(2, 20) * random.smooth_field((2, 2, 2), clean.shape[2:])
        far = torch.sigmoid(far - far.mean(SPACE, keepdim=True))
        falloff = random.log_uniform(0.08, 0.5) ** (far * random.bernoulli(0.1))
        clean *= falloff

        rows, columns = (torch.arange(side, device=clean.device) for side in clean.shape[3:])
        stripes = torch.sin(rows[:, None] * random.uniform(-3, 3) + columns * random.uniform(-3, 3))
        # A dropout takes whole slices, or the part of them that moved.
        part = torch.sigmoid(6 * random.smooth_field((slices, 3, 3), clean.shape[2:]))
        dropped = random.bernoulli(0.25, each_slice) * part ** random.bernoulli(0.35)
        striped = clean * (1 + random.uniform(0.3, 1) * stripes)
        damaged = torch.where(
            random.bernoulli(0.5),
            clean * (1 - random.uniform(0.3, 1) * dropped),
            torch.where(random.bernoulli(0.3), clean.roll(2, 4), striped),
        )
        hit = random.bernoulli(0.2 * (volumes > 3)) & random.bernoulli(1.3 / volumes, each)
        result = torch.where(hit, damaged, clean).clamp_(min=0)
        return {key: result, "corrupted": (result - clean).abs() > 0.2 * clean, "falloff": falloff}
