"""Generated scans for demonstrations, tests and benchmarks. They need no torch."""

from .dental import dental_phantom, noisy_dental_phantom
from .diffusion import (
    DiffusionPhantom,
    diffusion_phantom,
    gradient_table,
    noisy_diffusion_phantom,
)

__all__ = [
    "DiffusionPhantom",
    "dental_phantom",
    "diffusion_phantom",
    "gradient_table",
    "noisy_dental_phantom",
    "noisy_diffusion_phantom",
]
