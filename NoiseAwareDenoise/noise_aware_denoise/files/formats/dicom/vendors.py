"""The private elements in which MR vendors keep what the standard's classic images leave out."""

import re
import struct
from typing import Any, NamedTuple

from pydicom import Dataset
from pydicom.dataelem import RawDataElement
from pydicom.errors import BytesLengthException
from pydicom.tag import Tag
from pydicom.values import convert_value

from .datasets import numbers


class PrivateElement(NamedTuple):
    """`tag` is where the scanner puts it. Another program may move its creator's block."""

    manufacturer: str
    creator: str
    tag: int
    vr: str

    def value(self, dataset: Dataset) -> Any:
        if (tag := self._find(dataset)) is None:
            return None
        try:
            value = dataset[tag].value
            if isinstance(value, bytes) and self.vr != "OB":  # the file did not state its VR
                raw = RawDataElement(Tag(tag), self.vr, len(value), value, 0, True, True)
                return convert_value(self.vr, raw)
        except (BytesLengthException, ValueError):  # an anonymiser wrote over it
            return None
        return value

    def numbers(self, dataset: Dataset) -> tuple[float, ...]:
        return numbers(self.value(dataset))

    def _find(self, dataset: Dataset) -> int | None:
        tags = dataset.keys()  # pydicom's own look-up sorts the whole header for every miss
        group, element = self.tag & 0xFFFF0000, self.tag & 0xFF
        for block in range(0x10, 0x30):
            tag, owner = group | block << 8 | element, group | block
            if tag in tags and owner in tags and dataset[owner].value == self.creator:
                return tag
        # Anonymisers strip the creators, and leave the elements where they were.
        owner = group | self.tag >> 8 & 0xFF
        is_orphan = self.tag in tags and not (owner in tags and dataset[owner].value)
        is_theirs = is_orphan and self.manufacturer in str(dataset.get("Manufacturer")).upper()
        return self.tag if is_theirs else None


_SIEMENS = ("SIEMENS", "SIEMENS MR HEADER")
_GE_ACQUISITION, _GE_PARAMETERS = ("GE", "GEMS_ACQU_01"), ("GE", "GEMS_PARM_01")
_PHILIPS, _PHILIPS_MR = (
    ("PHILIPS", "Philips Imaging DD 001"),
    ("PHILIPS", "Philips MR Imaging DD 001"),
)
_UIH = ("UIH", "Image Private Header")

B_VALUES = (
    PrivateElement(*_SIEMENS, 0x0019100C, "IS"),
    PrivateElement(*_GE_PARAMETERS, 0x00431039, "IS"),
    PrivateElement(*_PHILIPS, 0x20011003, "FL"),
    PrivateElement(*_UIH, 0x00651009, "FD"),
)
DIRECTIONS = (
    PrivateElement(*_SIEMENS, 0x0019100E, "FD"),
    *(PrivateElement(*_GE_ACQUISITION, 0x001910BB + axis, "DS") for axis in range(3)),
    *(PrivateElement(*_PHILIPS_MR, 0x200510B0 + axis, "FL") for axis in range(3)),
    PrivateElement(*_UIH, 0x00651037, "FD"),
)
GE_COMPONENT = PrivateElement(*_GE_PARAMETERS, 0x0043102F, "SS")  # 0 is the magnitude
GE_DIFFUSION_TYPE = PrivateElement(*_GE_PARAMETERS, 0x00431030, "SS")
GE_BASELINE = 14
PHILIPS_DIRECTION_NAME = PrivateElement(*_PHILIPS, 0x20011004, "CS")  # "I" is isotropic
PHILIPS_VOLUME_INDEX = PrivateElement("PHILIPS", "Philips MR Imaging DD 006", 0x20051596, "IS")
PHILIPS_FRAME = PrivateElement("PHILIPS", "Philips MR Imaging DD 005", 0x2005140F, "SQ")
SIEMENS_TILE_COUNT = PrivateElement(*_SIEMENS, 0x0019100A, "US")
UIH_TILE_COUNT = PrivateElement(*_UIH, 0x00651050, "DS")
UIH_TILES = PrivateElement(*_UIH, 0x00651051, "SQ")
_PHILIPS_IS_DIFFUSION = PrivateElement(*_PHILIPS_MR, 0x20051014, "CS")
_CSA_IMAGE = PrivateElement("SIEMENS", "SIEMENS CSA HEADER", 0x00291010, "OB")
_CSA_SERIES = PrivateElement("SIEMENS", "SIEMENS CSA HEADER", 0x00291020, "OB")
_SIEMENS_DIRECTIONAL_MODES = (128, 256)  # "Free" and "MDDW"


def is_diffusion_sequence(dataset: Dataset) -> bool:
    """GE's and Philips' word for it, which is all that a series of baselines has."""
    is_ge = GE_DIFFUSION_TYPE.value(dataset) in (GE_BASELINE, 15, 16)  # or a trace, or a direction
    return is_ge or _PHILIPS_IS_DIFFUSION.value(dataset) == "Y"


def csa_numbers(dataset: Dataset, name: bytes) -> tuple[float, ...]:
    """One field of Siemens' CSA image header: a 64-byte name, five words, then items of text."""
    data = _CSA_IMAGE.value(dataset)
    if not isinstance(data, bytes) or (start := data.find(name + b"\0")) < 0:
        return ()
    texts, offset = [], start + 84
    for _ in range(min(3, *struct.unpack_from("<i", data, start + 76))):
        (length,) = struct.unpack_from("<i", data, offset + 4)
        texts.append(data[offset + 16 : offset + 16 + length].partition(b"\0")[0].strip())
        offset += 16 + length + -length % 4
    return numbers([text for text in texts if text])


def siemens_tile_count(dataset: Dataset) -> int:
    """How many slices a mosaic holds, or 0 if it is unknown."""
    counts = SIEMENS_TILE_COUNT.numbers(dataset) or csa_numbers(dataset, b"NumberOfImagesInMosaic")
    return int(counts[0]) if counts and counts[0] >= 1 else 0


def siemens_planned_volumes(dataset: Dataset) -> int:
    """The fewest volumes that the protocol in a CSA series header gives, or 0 if it is unknown."""
    data = _CSA_SERIES.value(dataset)
    lines = re.findall(rb"sDiffusion\.(\S+)\s*=\s*(0x[\da-f]+|[1-9]\d*)\s", data or b"")
    protocol = {name.decode("latin-1"): int(value, 0) for name, value in lines}
    if protocol.get("ulMode") not in _SIEMENS_DIRECTIONAL_MODES:
        return 0
    directions = protocol.get("lDiffDirections", 0)
    return sum(
        directions if f"alBValue[{index}]" in protocol else 1  # a b-value of 0 is not listed
        for index in range(min(protocol.get("lDiffWeightings", 0), 128))
    )
