"""The noise of a magnitude MR image. On numpy arrays it needs no torch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

if TYPE_CHECKING:
    import torch

Array = TypeVar("Array", np.ndarray, "torch.Tensor")


def magnitude(signal: Array, real_noise: Array, imaginary_noise: Array) -> Array:
    """The modulus of a real signal plus complex noise, which may be correlated."""
    return ((signal + real_noise) ** 2 + imaginary_noise**2) ** 0.5


@dataclass(frozen=True, eq=False)
class RicianNoise:
    """White Gaussian noise on both channels of a complex signal, seen through its modulus.

    Attributes:
        sigma: Each channel's standard deviation, in image units: a number, or an array that
            broadcasts against the signal.
    """

    sigma: Any

    def __post_init__(self) -> None:
        # A tensor is not checked, since reading it would stall its GPU.
        if isinstance(self.sigma, int | float) and not 0 <= self.sigma < np.inf:
            raise ValueError(f"sigma must be finite and >= 0, got {self.sigma}")

    def __call__(self, signal: Array, generator: np.random.Generator | torch.Generator) -> Array:
        """Add noise to an array, with numpy's generator, or to a tensor, with torch's."""
        shape = (2, *signal.shape)
        noise: Any
        if isinstance(generator, np.random.Generator):
            noise = generator.standard_normal(shape, np.float32)
        else:
            import torch

            noise = torch.randn(shape, generator=generator, device=generator.device)
        return magnitude(signal, self.sigma * noise[0], self.sigma * noise[1])
