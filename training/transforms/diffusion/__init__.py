"""Transforms for diffusion series, shaped (N, V, slices, rows, columns) or without the N."""

from .artefacts import RandArtefactsd
from .kspace import RandKSpaceWindowd
from .lesions import RandLesionsd, RandLoneVolumePatchesd
from .noise_level import RandNoiseLeveld
from .patches import RandSeriesPatchd
from .preparation import RandPrepareSeriesd
from .protocol import Protocol, RandProtocold
from .scanner import RandScannerNoised
from .withholding import PrepareAcquiredd, RandWithheldPatchd

__all__ = [
    "PrepareAcquiredd",
    "Protocol",
    "RandArtefactsd",
    "RandKSpaceWindowd",
    "RandLesionsd",
    "RandLoneVolumePatchesd",
    "RandNoiseLeveld",
    "RandPrepareSeriesd",
    "RandProtocold",
    "RandScannerNoised",
    "RandSeriesPatchd",
    "RandWithheldPatchd",
]
