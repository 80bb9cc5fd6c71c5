"""Real series as acquired, with some volumes withheld: their noise is not the others' noise."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from noise_aware_denoise.diffusion.components import (
    component_basis,
    mix,
    probe_mixtures,
    tissue_moments,
)
from noise_aware_denoise.diffusion.tissue import tissue
from noise_aware_denoise.filters import box_mean
from training.transforms.base import Batch, RandBatchSource, RandBatchTransform, Sampler

from .anatomy import Form, PlacedAnatomy
from .protocol import PROTOCOL, Protocol

_SPLITS = {(9, 3): 1, (12, 4): 1, (15, 5): 2}  # directions given and withheld, and how often


class RandWithheldPatchd(RandBatchSource):
    """Cuts patches of one unweighted volume and a shell, and that shell's "withheld" volumes.

    Both are in units of a rough "sigma". The series comes out smoothed, with its "detail" apart, so
    that the lesions of later transforms scale its signal and not its noise.

    Attributes:
        protocols: Those that some anatomy has the directions for. There may be none.
    """

    spatial_dims = 3

    def __init__(
        self,
        key: str,
        anatomies: Sequence[PlacedAnatomy],
        device: torch.device,
        size: tuple[int, int, int],
    ) -> None:
        super().__init__(key, device)
        self.size = size
        acquired = [a for a in anatomies if a.form is Form.ACQUIRED and a.maps.shape[1] > 1]
        pools = {split: [a for a in acquired if len(a.maps) > sum(split)] for split in _SPLITS}
        self.protocols = [
            (split, pool) for split, pool in pools.items() for _ in range(_SPLITS[split]) if pool
        ]

    def generate(self, batch: Batch, random: Sampler) -> Batch:
        rng = random.host
        (given, withheld), pool = self.protocols[rng.integers(len(self.protocols))]
        shares = np.array([anatomy.share for anatomy in pool])
        patches = []
        for index in rng.choice(len(pool), random.size, p=shares / shares.sum()):
            maps = pool[index].crop(self.size, rng)
            order = torch.tensor([0, *(1 + rng.permutation(len(maps) - 1)[: given + withheld])])
            patches.append(maps[order.to(self.device, non_blocking=True)] / pool[index].noise)
        series, targets = torch.stack(patches).split([1 + given, withheld], 1)
        smooth = box_mean(series, 3) * series.any(1, keepdim=True)
        return {
            PROTOCOL: Protocol(1, (given,)),
            self.keys[0]: smooth,
            "detail": series - smooth,
            "smooth": smooth,
            "withheld": targets,
            "sigma": torch.ones_like(series[:, :1]),
            "averages": torch.ones_like(series[..., :1, :1, :1]),
        }


class PrepareAcquiredd(RandBatchTransform):
    """Joins the parts of `RandWithheldPatchd` again, after the transforms that insert lesions.

    Adds what was "inserted", the inputs of the network and its estimator, and the loss's weights.

    Args:
        lesion_weight: As in `RandPrepareSeriesd`.
    """

    spatial_dims = 3

    def __init__(self, key: str, lesion_weight: float = 0.0) -> None:
        super().__init__(key)
        self.lesion_weight = lesion_weight

    def transform(self, batch: Batch, key: Any, random: Sampler) -> Batch:
        series = (batch[key] + batch["detail"]).clamp_(min=0)
        volumes = series.shape[1]
        moments = tissue_moments(series.flatten(2))
        basis, _ = component_basis(moments, [0])
        probes = probe_mixtures(moments, list(range(1, volumes)))
        inside = tissue(batch["smooth"].flatten(2)).view_as(series[:, :1])
        emphasis = self.lesion_weight * volumes**0.5 * batch["lesions"]
        emphasis = emphasis + 5 * batch["lone_patches"].amax(1, keepdim=True)
        return {
            key: series,
            "inserted": series - batch["smooth"] - batch["detail"],
            "basis": basis.to(series.device, non_blocking=True),
            "probes": mix(probes.to(series.device, non_blocking=True), series),
            "weight": inside.float(),
            "emphasis": emphasis * inside,
        }
