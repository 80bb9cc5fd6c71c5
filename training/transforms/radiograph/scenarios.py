"""Which reference meets which noise.

Real radiographs have grain of their own, so light noise needs a binned or smoothed reference.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from training.transforms.base import Batch, RandBatchSource, Sampler

_PASSED_ON = ("sharpened", "processed", "transplanted", "findings", "emphasis", "grain_kept")


class Scenario(NamedTuple):
    """One kind of example.

    Attributes:
        share: Its share of the examples.
        binnings: The reference is binned by one of these factors.
        levels: The range of the grain's standard deviation, in grey levels.
        smoothing: The range of the width of the blur that takes the reference's own grain out.
        processed: The share of its simulated grain that has a processed spectrum.
        transplanted: The share of it that has real grain instead.
        sharpened: The share of its references that is sharpened.
        findings: How many findings it has, against the usual number.
        emphasis: How much its findings count in the loss.
        grain_kept: The share of the grain that the network should advise leaving.
        five_noises: Whether it gets the five noises. Its grain then only scales the findings.
    """

    share: float
    binnings: tuple[float, ...]
    levels: tuple[float, float]
    smoothing: tuple[float, float] = (0, 0)
    processed: float = 0.5
    transplanted: float = 0
    sharpened: float = 0.12
    findings: float = 1
    emphasis: float = 1
    grain_kept: float = 0
    five_noises: bool = False


class RandScenariod(RandBatchSource):
    """Draws a scenario for each example, and the values that later transforms read.

    Examples come in the order of `scenarios`, of which those with the five noises must be first.
    """

    spatial_dims = 2

    def __init__(self, scenarios: Sequence[Scenario], device: torch.device) -> None:
        super().__init__("level", device)
        self.scenarios = scenarios

    def generate(self, batch: Batch, random: Sampler) -> Batch:
        host = random.host
        counts = host.multinomial(random.size, [scenario.share for scenario in self.scenarios])
        # One binning a batch for each set of them, since each size of patch is cut apart.
        factors = {each.binnings: float(host.choice(each.binnings)) for each in self.scenarios}
        drawn = [self.scenarios[row] for row in np.repeat(range(len(counts)), counts)]
        values = {name: [getattr(each, name) for each in drawn] for name in _PASSED_ON}
        values["level"] = np.exp(host.uniform(*np.log([each.levels for each in drawn]).T)).tolist()
        values["smoothing"] = [host.uniform(*each.smoothing) for each in drawn]
        table = torch.tensor(list(values.values()), dtype=torch.float32)
        table = table.to(random.device, non_blocking=True)[..., None, None, None]
        return dict(zip(values, table, strict=True)) | {
            "binnings": [factors[each.binnings] for each in drawn],
            "five_noises_count": sum(each.five_noises for each in drawn),
        }
