"""Running the methods on the trials."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from .methods import Method
from .metrics import psnr, ssim
from .trials import Trial

METRICS = {"PSNR": psnr, "SSIM": ssim}
DIGITS = {"PSNR": 2, "SSIM": 4}
FEWEST_PATIENTS = 3


@dataclass(frozen=True, eq=False)
class Scores:
    """One method's results.

    Attributes:
        values: For each metric, (seed, trial).
        megapixels_a_second: The median over the trials, which leaves out the first call's set-up.
        examples: The first seed's result for each trial that is to be shown.
    """

    method: Method
    trials: Sequence[Trial]
    values: dict[str, NDArray]
    megapixels_a_second: float
    examples: dict[Trial, NDArray]

    def by_unit(self, metric: str, level: float | None = None) -> NDArray:
        """(seed, unit) means. An image's noise levels, like a patient's images, count as one."""
        unit = sampling_unit(self.trials)
        units = np.array([getattr(trial, unit) for trial in self.trials])
        taken = np.array([level in (None, trial.level) for trial in self.trials])
        means = [self.values[metric][:, taken & (units == one)].mean(1) for one in np.unique(units)]
        return np.stack(means, axis=1)


def sampling_unit(trials: Sequence[Trial]) -> str:
    """What the intervals count: patients or, where there are too few for that, images."""
    return "patient" if len({trial.patient for trial in trials}) >= FEWEST_PATIENTS else "image"


def score(method: Method, trials: Sequence[Trial], shown: Sequence[Trial] = ()) -> Scores:
    values = {metric: np.empty((len(method.runs), len(trials))) for metric in METRICS}
    rates = []
    examples: dict[Trial, NDArray] = {}
    places = list(np.ndindex(len(method.runs), len(trials)))
    for seed, index in tqdm(places, method.name, leave=False, disable=None):
        trial, start = trials[index], time.perf_counter()
        image = method.runs[seed](trial)
        rates.append(image.size / 1e6 / max(time.perf_counter() - start, 1e-9))
        for metric, measure in METRICS.items():
            values[metric][seed, index] = measure(trial.clean, image, trial.peak)
        if trial in shown:
            examples.setdefault(trial, image)
    return Scores(method, trials, values, float(np.median(rates)), examples)
