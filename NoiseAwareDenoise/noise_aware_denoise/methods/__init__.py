"""How a scan is prepared for a network, and its output turned back: one module a normalisation.

Each has `run(runner, request, progress) -> Outcome`. Those whose networks measure noise also
have `measure(runner, request) -> float`. Training imports the same preparation from here.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..request import Request
from ..result import FloatArray

Progress = Callable[[float], None]


@dataclass(frozen=True)
class Outcome:
    """A full-strength result in the request's shape and units. The engine may write to `image`."""

    image: Tensor
    sigma: Tensor
    typical_sigma: float
    volume_scales: FloatArray | None = None
    warnings: tuple[str, ...] = ()

    @classmethod
    def unchanged(cls, request: Request) -> "Outcome":
        pixels = request.pixels
        scales = np.zeros(pixels.shape[3], np.float32) if pixels.ndim == 4 else None
        return cls(torch.from_numpy(pixels).clone(), torch.zeros(pixels.shape[:3]), 0.0, scales)
