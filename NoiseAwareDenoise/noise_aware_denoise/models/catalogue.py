"""The shipped models, and how a user's choice of model is looked up."""

import os
from dataclasses import dataclass
from pathlib import Path

from ..errors import DenoiseError
from ..limits import Kind
from .spec import read_spec

WEIGHTS = Path(__file__).parent / "weights"


@dataclass(frozen=True)
class Entry:
    name: str
    kind: Kind
    summary: str
    takes_noise_level: bool
    path: Path


def _shipped(name: str, kind: Kind, summary: str, takes_noise_level: bool = True) -> Entry:
    return Entry(name, kind, summary, takes_noise_level, WEIGHTS / f"{name}.safetensors")


# A kind's default comes first.
CATALOGUE = (
    _shipped("panoramic", "panoramic", "Any panoramic radiograph, from fine grain to heavy noise"),
    _shipped("naada", "panoramic", "The published NAADA network, for very heavy noise", False),
    _shipped("dwi", "dwi", "Any diffusion scan; uses other volumes and neighbouring slices"),
    _shipped("swin-restormer", "dwi", "The published Swin-Restormer network, slice by slice"),
)


def models_for(kind: str) -> list[Entry]:
    """The shipped models that fit a kind of scan, the default first."""
    return [entry for entry in CATALOGUE if entry.kind == kind]


def find_model(model: str | os.PathLike[str] | None, kind: str | None = None) -> Entry:
    """Look up a catalogue name or a weight file; None is the kind's default."""
    if model is None:
        return models_for(str(kind))[0]
    entry = next((entry for entry in CATALOGUE if entry.name == model), None)
    if entry is None:
        path = Path(model).expanduser()
        if not path.is_file():
            names = ", ".join(entry.name for entry in CATALOGUE)
            raise DenoiseError(
                f"There is no model or weight file named '{model}'. "
                f"Choose one of {names}, or give the path of a .safetensors file."
            )
        spec = read_spec(path)
        entry = Entry(path.name, spec.kind, "Your own weights", spec.takes_noise_level, path)
    if kind is not None and entry.kind != kind:
        names = " or ".join(entry.name for entry in models_for(kind))
        raise DenoiseError(
            f"The model {entry.name} is for {entry.kind} scans, and this is a {kind} scan. "
            f"Choose {names}."
        )
    return entry
