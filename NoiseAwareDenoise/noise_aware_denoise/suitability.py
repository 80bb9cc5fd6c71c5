"""Which kind a scan is, or why the models are not for it. Files and Slicer's nodes both ask here.

Describe the scan in `HeaderInfo`, as far as it is known. `assess` gives the `Verdict` on it, and
`decide` weighs that against the user's own choice. `choose_kind` does both and raises a refusal.
"""

import math
import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .errors import DenoiseError
from .limits import KINDS, Kind

RADIOGRAPHY = {"DX", "PX", "CR", "IO", "RG"}
UNKNOWN_MODALITIES = {"", "OT", "SC"}
_MODALITY_NAMES = {
    "CT": "a CT scan",
    "PT": "a PET scan",
    "US": "an ultrasound image",
    "XC": "a photograph",
    "SEG": "a segmentation",
}
_ADC_WORDS = {"ADC", "EADC", "DADC", "EXP", "ATTNTD", "APPARENT"}
_MAP_WORDS = {"FA", "COLFA", "ANISO", "TENSOR"}
_OTHER_MAP_WORDS = {"MAP", "FIELDMAPHZ"}  # not in `is_derived_map`: Philips' phase is "PHASE MAP"
# B0 is also the main field, so "B0 map" names no b-value.
_DIFFUSION_NAME = re.compile(r"DIFF|DWI|DTI|TRACE|(?<![A-Z])B_?\d(?!.*MAP)", re.IGNORECASE)
_PHASE_NAME = re.compile(r"part-(phase|real|imag)|_(ph|phase|real|imaginary)$")
_PHASE_TYPES = {"P", "PHASE", "R", "REAL", "I", "IMAGINARY"}
_PANORAMIC_NAME = re.compile(r"PANORAM|ORTHOPAN|(?<![A-Z])OPG(?![A-Z])", re.IGNORECASE)
_SAMPLE_LINES = 256


@dataclass(frozen=True)
class HeaderInfo:
    """What a header or a node says about a scan.

    Attributes:
        shape: (rows, columns), (x, y, z) or (x, y, z, volume), without any colour axis.
        modality: DICOM's Modality.
        image_type: The values of DICOM's ImageType.
        name: The file's name without its ending, the node's name, or the series description.
        has_bvals: Whether it comes with b-values.
        spacing: The voxel size in mm, if the format is one for volumes.
        is_label: A label map or segmentation.
        is_colour: Its channels differ: see `is_colour`.
        is_complex: Its voxels are complex numbers.
        is_tensor: Its voxels are tensors or displacement vectors.
    """

    shape: tuple[int, ...]
    modality: str = ""
    image_type: tuple[str, ...] = ()
    name: str = ""
    has_bvals: bool = False
    spacing: tuple[float, ...] | None = None
    is_label: bool = False
    is_colour: bool = False
    is_complex: bool = False
    is_tensor: bool = False

    @property
    def is_flat(self) -> bool:
        return _is_flat(self.shape)


@dataclass(frozen=True)
class Verdict:
    """A scan's `kind`, or None with the `reason` as a sentence.

    `refused` tells a scan that the models are not for from one whose kind is merely unknown.
    Naming the kind overrules either, unless the verdict is `final`. A name alone refuses
    nothing, and gives at most a `warning`. `is_panoramic` says that a radiograph is known to be.
    """

    kind: Kind | None
    reason: str = ""
    refused: bool = False
    final: bool = False
    warning: str = ""
    is_panoramic: bool = False


@dataclass(frozen=True)
class Decision:
    """The `kind` to denoise a scan as and its `name`, unless there is an `obstacle`."""

    kind: Kind | None
    obstacle: str = ""
    warnings: tuple[str, ...] = ()
    name: str = ""


def assess(info: HeaderInfo, array: NDArray | None = None) -> Verdict:
    """Judge a scan by its header and, if given, its grey pixels in the order of `info.shape`."""
    sample = None if array is None or info.is_complex or not array.size else _sample(array)
    if what := _not_magnitude(info, sample):
        reason = f"This is {what}. Give the magnitude. The command line takes its phase as --phase."
        return Verdict(None, reason, refused=True, final=True)
    if what := _foreign_header(info) or _foreign_pixels(info, sample):
        reason = f"This {what}. The models are for dental panoramic radiographs and diffusion MRI."
        return Verdict(None, reason, refused=True)
    warning = _doubt_from_name(info)
    if info.has_bvals or info.modality == "MR" or math.prod(info.shape[3:]) > 1:
        return Verdict("dwi", warning=warning)
    if not info.is_flat:
        reason = "This is one 3-D volume with no b-values, so its kind is unknown."
        return Verdict(None, f"{reason} {warning}".strip(), warning=warning)
    # A radiograph's pixels are far under half a millimetre, or 1 where nobody measured them.
    coarse = info.spacing is not None and info.spacing[0] >= 0.5 and info.spacing[0] != 1
    if coarse and info.modality not in RADIOGRAPHY:
        reason = "This is one slice with coarse pixels, so its kind is unknown."
        return Verdict(None, f"{reason} {warning}".strip(), warning=warning)
    is_panoramic = info.modality == "PX" or bool(_PANORAMIC_NAME.search(info.name))
    return Verdict("panoramic", warning=warning, is_panoramic=is_panoramic)


def decide(
    verdict: Verdict,
    shape: tuple[int, ...],
    kind: str | None = None,
    assume: str | None = None,
    option: str = "",
) -> Decision:
    """Settle a scan's kind, for every interface.

    Args:
        verdict: From `assess`.
        shape: As in `HeaderInfo`, of all that is denoised together.
        kind: The user's choice, which overrules a refusal.
        assume: The kind of a scan that does not tell, which overrules nothing.
        option: What the user chooses the kind with, if it is not the command line's --kind.
    """
    if (wanted := kind or assume) and wanted not in KINDS:
        raise DenoiseError(f"There is no kind '{wanted}'. Choose {' or '.join(KINDS)}.")
    if verdict.final:
        return Decision(None, verdict.reason)
    detected = verdict.kind if verdict.kind == "dwi" or _is_flat(shape) else None
    named = kind or (None if verdict.refused else detected or assume)
    chosen = next((each for each in KINDS if each == named), None)
    if chosen is None:
        choices = option or ("--kind panoramic or " * _is_flat(shape) + "--kind dwi")
        remedy = "To denoise it all the same" if verdict.refused else "If you know what it is"
        return Decision(None, f"{verdict.reason} {remedy}, choose {choices}.")
    obstacle = ""
    if chosen == "panoramic" and not _is_flat(shape):
        obstacle = (
            f"A radiograph is one 2-D image, and this scan is {' x '.join(map(str, shape))}. "
            f"If it is diffusion MRI, choose {option or '--kind dwi'}."
        )
    overruled = f"{verdict.reason} It is denoised only because its kind was given."
    warning = overruled if verdict.refused else verdict.warning
    name = kind_name(chosen, verdict.is_panoramic)
    return Decision(chosen, obstacle, (warning,) if warning else (), name)


def choose_kind(
    info: HeaderInfo,
    array: NDArray | None = None,
    kind: str | None = None,
    assume: str | None = None,
) -> tuple[Kind, tuple[str, ...]]:
    """A file's kind, and the warnings about it. Raises what `decide` calls an obstacle."""
    decision = decide(assess(info, array), info.shape, kind, assume)
    if decision.obstacle or decision.kind is None:
        raise DenoiseError(decision.obstacle)
    return decision.kind, decision.warnings


def kind_name(kind: str, is_panoramic: bool = False) -> str:
    """What to call a scan of a kind. Any X-ray picture has the kind "panoramic"."""
    return "diffusion scan" if kind == "dwi" else "panoramic " * is_panoramic + "radiograph"


def is_colour(channels: NDArray) -> bool:
    """Whether a (..., channel) image is in colour. Grey with a few coloured marks is not."""
    if channels.shape[-1] < 3:
        return False
    pixels = channels.reshape(-1, channels.shape[-1])
    rgb = pixels[:: max(1, len(pixels) // 20_000) | 1, :3].astype(np.float32)
    return bool(np.mean(np.ptp(rgb, axis=1) > 0.06 * np.ptp(rgb)) > 0.1)


def comes_as_series(modality: str) -> bool:
    """Whether files of this DICOM modality are slices of one scan, and not each a picture."""
    return modality.upper() not in RADIOGRAPHY | UNKNOWN_MODALITIES


def is_derived_map(image_type: tuple[str, ...]) -> bool:
    """Whether a DICOM ImageType is that of a computed map, such as ADC or FA."""
    return bool(_words(" ".join(image_type)) & (_ADC_WORDS | _MAP_WORDS))


def is_phase(image_type: tuple[str, ...]) -> bool:
    """Whether an MR ImageType is that of a phase, real or imaginary image."""
    return bool(_PHASE_TYPES & {value.upper() for value in image_type[2:]})


def _is_flat(shape: tuple[int, ...]) -> bool:
    return math.prod(shape[2:]) == 1


def _words(text: str) -> set[str]:
    return set(re.findall(r"[A-Z]+", text.upper()))


def _sample(array: NDArray) -> NDArray:
    """Some whole lines of the first volume, along the last axis, so that neighbours stay so."""
    volume = np.squeeze(array[..., 0] if array.ndim == 4 else array)
    if volume.ndim == 3:
        volume = volume[:: max(1, len(volume) // 24), :: max(1, volume.shape[1] // 24)]
        return volume.reshape(-1, volume.shape[2])
    return np.atleast_2d(volume)[:: max(1, len(np.atleast_2d(volume)) // _SAMPLE_LINES)]


def _not_magnitude(info: HeaderInfo, sample: NDArray | None) -> str:
    if info.is_complex:
        return "a complex-valued image"
    if info.modality in RADIOGRAPHY or (info.is_flat and info.modality != "MR"):
        return ""
    if is_phase(info.image_type):
        return "the phase, real or imaginary part of a complex image"
    if sample is not None and np.mean(sample < 0) > 0.2:
        low, high = float(sample.min()), float(sample.max())
        if any(abs(high - turn) + abs(low + turn) < 0.02 * turn for turn in (math.pi, 4096)):
            return "a phase image"
    if sample is not None and _PHASE_NAME.search(info.name):
        # Phase that is stored without a sign fills its turn evenly. A magnitude is mostly dark.
        quartiles = np.percentile(sample, (25, 50, 75, 100))
        for turn in (2 * math.pi, 4096):
            if np.allclose(quartiles / turn, (0.25, 0.5, 0.75, 1), atol=(0.2, 0.15, 0.2, 0.01)):
                return "a phase image"
    return ""


def _foreign_header(info: HeaderInfo) -> str:
    modality, types = info.modality.upper(), _words(" ".join(info.image_type))
    if info.is_label:
        return "is a segmentation or label map"
    if modality not in RADIOGRAPHY | UNKNOWN_MODALITIES | {"MR"}:
        return f"is {_MODALITY_NAMES.get(modality, f'a scan of modality {modality}')}"
    if types & _ADC_WORDS:
        return "is an ADC map, which is computed from the scan that should be denoised"
    if info.is_tensor or types & (_MAP_WORDS | _OTHER_MAP_WORDS):
        return "is a tensor or another computed map"
    if info.is_colour:
        return "is a colour image, such as a photograph"
    if modality in RADIOGRAPHY and not info.is_flat:
        return "is an X-ray series of several frames"
    is_named_so = "T1" not in info.image_type and _DIFFUSION_NAME.search(info.name)
    if modality == "MR" and not (info.has_bvals or "DIFFUSION" in types or is_named_so):
        return "is an MR scan with no sign of diffusion weighting"
    return ""


def _doubt_from_name(info: HeaderInfo) -> str:
    """Protocols and people call diffusion series "DWI + ADC", "TENSOR" and "sub01_ph" too."""
    if info.modality in RADIOGRAPHY:
        return ""
    is_series = info.has_bvals and math.prod(info.shape[3:]) > 1
    words = set() if is_series else _words(info.name)
    if words & {"ADC", "EADC", "DADC"}:
        what = "an ADC map"
    elif info.is_flat and info.modality != "MR":
        return ""
    elif _PHASE_NAME.search(info.name):
        what = "the phase, real or imaginary part of a complex image"
    elif words & {"COLFA", "TENSOR", "BOLD"} and not info.has_bvals:
        what = "a computed map or functional MRI"
    else:
        return ""
    return f"Its name suggests {what}, which the models are not for."


def _foreign_pixels(info: HeaderInfo, sample: NDArray | None) -> str:
    if sample is None or info.has_bvals or not np.isfinite(sample).all():
        return ""
    if not info.is_flat and sample.min() <= -900 and np.mean(sample < -500) > 0.05:
        return "looks like a CT scan: it has air near -1000"
    if not info.is_flat and len(info.shape) == 3 and 1e-4 < np.percentile(sample, 99) < 0.006:
        return "looks like an ADC map: its values are those of diffusivity in mm^2/s"
    foreground = sample[:, 1:] != sample.min()
    if foreground.any() and np.array_equal(sample, np.round(sample)):
        level = np.mean((sample[:, 1:] == sample[:, :-1])[foreground])
        if level > 0.7 and len(np.unique(sample)) <= (40 if info.is_flat else 256):
            return "looks like a segmentation or mask: it has only a few flat regions"
    return ""
