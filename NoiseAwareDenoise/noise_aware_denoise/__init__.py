"""Denoising of dental panoramic radiographs and diffusion MRI. Research use only."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import DenoiseError

if TYPE_CHECKING:
    from .engine import denoise, estimate_noise
    from .result import Result

__version__ = "1.0.0"
__all__ = ["DenoiseError", "Result", "__version__", "denoise", "estimate_noise"]

# Loaded on first use, so that `--help` and Slicer's start-up pay for neither numpy nor torch.
_HOMES = {"denoise": ".engine", "estimate_noise": ".engine", "Result": ".result"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
