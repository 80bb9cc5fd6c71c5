"""95% intervals."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats


@dataclass(frozen=True)
class Interval:
    """A mean, and the half-width of its interval: NaN where one value is all there is."""

    mean: float
    half_width: float

    @property
    def low(self) -> float:
        return self.mean - self.half_width

    @property
    def high(self) -> float:
        return self.mean + self.half_width

    def text(self, digits: int, sign: str = "") -> str:
        spread = "" if math.isnan(self.half_width) else f" ± {self.half_width:.{digits}f}"
        return f"{self.mean:{sign}.{digits}f}{spread}"


def mean_interval(values: ArrayLike) -> Interval:
    """Student's interval for the mean of independent values."""
    sample = np.asarray(values, float)
    if sample.size < 2:
        return Interval(float(sample.mean()), math.nan)
    return _student(sample.mean(), [(sample.var(ddof=1) / sample.size, sample.size - 1)])


def difference_over_seeds(first: NDArray, second: NDArray) -> Interval:
    """The difference between two methods, each scored as (training seed, image).

    The interval covers both the choice of images, which are paired, and the luck of training.
    """
    paired = first.mean(axis=0) - second.mean(axis=0)
    if min(len(first), len(second), len(paired)) < 2:
        return Interval(float(paired.mean()), math.nan)
    freedom = len(first) + len(second) - 2
    between_seeds = sum(len(runs) * runs.mean(axis=1).var() for runs in (first, second)) / freedom
    from_seeds = between_seeds * (1 / len(first) + 1 / len(second))
    from_images = paired.var(ddof=1) / len(paired)
    return _student(paired.mean(), [(from_seeds, freedom), (from_images, len(paired) - 1)])


def wilson(share: float, count: int) -> tuple[float, float]:
    """Wilson's interval for a share of `count` independent choices."""
    pull = stats.norm.ppf(0.975) ** 2 / count
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = ((share + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
    return max(low, 0.0), min(high, 1.0)


def _student(mean: float, parts: list[tuple[float, int]]) -> Interval:
    """Sum (variance, degrees of freedom) parts, with Satterthwaite's degrees of freedom."""
    variance = sum(part for part, _ in parts)
    if variance == 0:
        return Interval(float(mean), 0.0)
    freedom = variance**2 / sum(part**2 / degrees for part, degrees in parts)
    return Interval(float(mean), float(stats.t.ppf(0.975, freedom) * math.sqrt(variance)))
