"""The Rician floor: by how much a magnitude's mean exceeds the signal beneath it.

Both directions are closed forms, within 2% of the Bessel-function mean once the signal
reaches sigma. A sigma of 0 means no floor.
"""

import math

import torch
from torch import Tensor

_TINY = 1e-12


def add_floor(signal: Tensor, sigma: Tensor | float) -> Tensor:
    """The mean magnitude of `signal` under Rician noise."""
    snr2 = signal.square() / (sigma**2 + _TINY)
    excess = 1 + (math.pi / 2 - 1) / (1 + snr2 * (0.45 + 0.04 * snr2))
    return (signal.square() + sigma**2 * excess).sqrt()


def remove_floor(mean: Tensor, sigma: Tensor) -> Tensor:
    """The signal whose mean magnitude is `mean`, which must be on a scale near sigma's.

    The exact inverse is infinitely steep at the floor, so its knee is rounded off. Where
    sigma is 0 there is no floor, and `mean` comes back as it is, negative or not.
    """
    variance = sigma.square()
    squared = torch.maximum(mean, 0.2 * sigma + 1e-4).square()
    excess = torch.addcdiv(squared, variance.square(), squared, value=-0.9).sub_(variance)
    rounded = torch.addcmul(0.09 * variance.square(), excess, excess).sqrt_()
    return torch.where(sigma > 0, (excess + rounded).mul_(0.5).add_(_TINY).sqrt_(), mean)
