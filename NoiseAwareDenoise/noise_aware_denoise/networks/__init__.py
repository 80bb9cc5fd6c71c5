"""One architecture a file: tensors in, tensors out."""

from importlib import import_module
from typing import Any

from torch import nn

ARCHITECTURES = {
    "naada": "Naada",
    "swin_restormer": "SwinRestormer",
    "panoramic": "PanoramicNetwork",
    "dwi": "DiffusionNetwork",
}


def build_network(architecture: str, settings: dict[str, Any]) -> nn.Module:
    """Build an untrained network. An unknown architecture is a KeyError."""
    class_name = ARCHITECTURES[architecture]
    return getattr(import_module(f"{__name__}.{architecture}"), class_name)(**settings)
