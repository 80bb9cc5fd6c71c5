"""Noise levels as users state them. Needs no torch."""

import math

import numpy as np
from numpy.typing import NDArray

from ..errors import DenoiseError
from ..limits import B0_THRESHOLD

_SAMPLE = 200_000  # enough values to place the 0.1th percentile


def intensity_span(
    array: NDArray, bvals: NDArray | None = None, b0_threshold: float = B0_THRESHOLD
) -> float:
    """What 100% means: the 0.1th to the 99.9th percentile, in a series of its weighted volumes."""
    spatial = array.shape[:3]
    wanted = _SAMPLE / math.prod(array.shape[3:])
    step = max(1, int((math.prod(spatial) / wanted) ** 0.5))
    sample = array[::step, ::step]
    if bvals is not None and array.ndim == 4 and (np.asarray(bvals) >= b0_threshold).any():
        sample = sample[..., np.asarray(bvals) >= b0_threshold]
    low, high = np.percentile(sample.astype(np.float32), [0.1, 99.9])
    return float(high - low) or float(array.max()) - float(array.min())


def parse_noise_level(text: str) -> tuple[float, bool] | None:
    """Read "auto" as None, and "5%" or "12.5" as (the number, whether it is a percentage)."""
    word = text.strip().lower()
    if word == "auto":
        return None
    try:
        value = float(word.removesuffix("%"))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise DenoiseError(
            f"The noise level '{text}' is not understood. Give auto, a percentage such as 2.5%, "
            "or a standard deviation in image units such as 12.5."
        )
    return value, word.endswith("%")
