"""MRtrix's .mif and .mif.gz: a header of "key: value" lines, then voxels in any order of axes.

A scan's spatial axes are in their stored order, as mrconvert would write them to NIfTI, so a
sagittal series is denoised along the slices that were acquired.
"""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import DenoiseError
from ...limits import check_size
from ...suitability import HeaderInfo, choose_kind
from ..gradients import from_world, to_world
from ..record import PROGRAM, find_record
from ..scan import Scan, voxel_axes, voxel_size
from . import split_name
from .streams import compressing, decompressing, read_array, write_array

_MAGIC = "mrtrix image"
_STALE = ("datatype", "scaling", "file", PROGRAM)
_GEOMETRY = ("dim", "vox", "layout", "transform")
_TYPE = re.compile(r"(u?int|float)(\d+)(le|be)?")
_TYPE_CODES = {"int": "i", "uint": "u", "float": "f"}
# The BIDS fields that MRtrix also keeps in its header.
_TIMES = ("EchoTime", "RepetitionTime", "TotalReadoutTime")
_AXIS_FIELDS = ("PhaseEncodingDirection", "SliceEncodingDirection")


@dataclass(frozen=True)
class MifLayout:
    """The header's lines, and for each of its axes its place in storage and its direction."""

    fields: list[tuple[str, str]]
    ranks: tuple[int, ...]
    flips: tuple[int, ...]

    @property
    def order(self) -> list[int]:
        """The header's axis for each of the scan's."""
        return [*np.argsort(self.ranks[:3]).tolist(), *range(3, len(self.ranks))]

    @property
    def sizes(self) -> list[int]:
        return [*map(int, self.table("dim")[0]), 1, 1][: len(self.ranks)]

    @property
    def reversed(self) -> tuple[int, ...]:
        """The axes of volumes that are stored backwards. Spatial ones are left to the affine."""
        return tuple(axis for axis in self.flips if axis >= 3)

    def values(self, key: str) -> list[str]:
        return [value for name, value in self.fields if name == key]

    def table(self, key: str) -> NDArray[np.float64]:
        return np.array([row.split(",") for row in self.values(key)], np.float64)


def read(path: Path) -> Scan:
    with path.open("rb") as file:
        stream = decompressing(file)
        layout = _read_header(stream)
        sizes = layout.sizes
        if sum(size > 1 for size in sizes[3:]) > 1:
            raise DenoiseError("This image has more axes than a diffusion series. Split it up.")
        volumes = math.prod(sizes[3:])
        shape = (*(sizes[axis] for axis in layout.order[:3]), *([volumes] if volumes > 1 else []))
        check_size(shape, "dwi")
        affine, datatype = _affine(layout, sizes), layout.values("datatype")[0].lower()
        info = HeaderInfo(
            shape,
            name=split_name(path)[0],
            spacing=voxel_size(affine),
            is_complex=datatype.startswith("c"),
        )
        if info.is_complex:
            choose_kind(info)
        stream.seek(int(layout.values("file")[0].removeprefix(".")))
        stored = _read_voxels(stream, [sizes[axis] for axis in np.argsort(layout.ranks)], datatype)
    array = stored.transpose(layout.ranks).transpose(layout.order)
    array = np.flip(array, layout.reversed).reshape(shape)
    for intercept, slope in layout.table("scaling")[:1]:
        array = array.astype(np.float32) * np.float32(slope) + np.float32(intercept)
    scan = Scan(
        array,
        info,
        (path,),
        affine=affine,
        spacing=info.spacing,
        record=find_record("\n".join(layout.values(PROGRAM))),
        metadata=_metadata(layout),
        layout=layout,
    )
    return _with_table(scan, layout.table("dw_scheme"))


def check(path: Path, scan: Scan) -> list[Path]:
    if scan.is_picture:
        raise DenoiseError("MRtrix's format is for MRI. Name an output that ends in .png or .tif.")
    if path.suffix.lower() == ".mih":
        raise DenoiseError("A separate MRtrix header is not written. End the name in .mif.")
    return []


def write(path: Path, scan: Scan, image: NDArray, record: str) -> None:
    layout = _layout_for(scan, image.shape)
    image = np.flip(image.reshape([layout.sizes[axis] for axis in layout.order]), layout.reversed)
    stored = image.transpose(*np.argsort(layout.order)).transpose(*np.argsort(layout.ranks))
    # A "#" would start a comment.
    fields = [*layout.fields, ("datatype", "Float32LE"), (PROGRAM, record.replace("#", "_"))]
    lines = [_MAGIC, *(f"{key}: {value}" for key, value in fields), "file: . "]
    text = "\n".join(lines).encode("utf-8", "surrogateescape")
    offset = (len(text) + 32) // 16 * 16  # room for itself and END, and aligned for mapping
    with path.open("wb") as file, compressing(file, path.suffix.lower() == ".gz") as stream:
        stream.write((text + f"{offset}\nEND\n".encode()).ljust(offset, b"\0"))
        write_array(stream, stored, np.dtype("<f4"))


def _read_header(stream: Any) -> MifLayout:
    if stream.readline(64).strip() != _MAGIC.encode():
        raise ValueError("it has no MRtrix header")
    fields = []
    while (line := stream.readline()).strip() != b"END":
        if not line.endswith(b"\n"):
            raise EOFError("the file ends early")
        key, colon, value = line.decode("utf-8", "surrogateescape").partition(":")
        if key == "file" and not value.strip().startswith(". "):  # as in a .mih header
            raise DenoiseError("Its voxels are in another file. Make one .mif with mrconvert.")
        if colon and "#" not in key:
            is_parsed = key.strip() in (*_GEOMETRY, *_STALE, "dw_scheme")
            fields.append((key.strip(), (value.partition("#")[0] if is_parsed else value).strip()))
    strides = [stride.strip() for stride in dict(fields)["layout"].split(",")]
    places = [abs(int(stride)) for stride in strides]
    places += range(max(places) + 1, max(places) + 4 - len(places))  # for an image of two axes
    flips = tuple(axis for axis, stride in enumerate(strides) if stride.startswith("-"))
    return MifLayout(fields, tuple(np.argsort(np.argsort(places)).tolist()), flips)


def _read_voxels(stream: Any, shape: list[int], datatype: str) -> NDArray:
    if datatype == "bit":  # as MRtrix saves masks
        count = math.prod(shape)
        packed = read_array(stream, (-(-count // 8),), np.dtype(np.uint8))
        return np.unpackbits(packed, count=count).reshape(shape, order="F")
    if not (match := _TYPE.fullmatch(datatype)):
        raise ValueError(f"its datatype is {datatype}")
    order = ">" if match[3] == "be" else "<"
    dtype = np.dtype(f"{order}{_TYPE_CODES[match[1]]}{int(match[2]) // 8}")
    return read_array(stream, tuple(shape), dtype)


def _affine(layout: MifLayout, sizes: list[int]) -> NDArray[np.float64]:
    """The header's transform has unit axes, and MRtrix centres an image that has none."""
    steps = np.nan_to_num([*layout.table("vox")[0], 1, 1][:3], nan=1.0)
    affine = np.eye(4)
    affine[:3, 3] = -steps * (np.array(sizes[:3]) - 1) / 2
    if layout.values("transform"):
        affine[:3] = layout.table("transform")[:3]
    affine[:3, :3] *= steps
    for axis in set(layout.flips) & {0, 1, 2}:
        affine[:, 3] += affine[:, axis] * (sizes[axis] - 1)
        affine[:, axis] *= -1
    return affine[:, [*layout.order[:3], 3]]


def _with_table(scan: Scan, scheme: NDArray[np.float64]) -> Scan:
    """A row of the scheme is a direction in RAS, and a b-value."""
    # A map, such as dwidenoise's of the noise, inherits the whole scheme of its series.
    if not scheme.size or scan.volumes == 1 < len(scheme):
        return scan
    if len(scheme) != scan.volumes or scheme.shape[1] < 4:
        raise DenoiseError(
            f"Its dw_scheme has {len(scheme)} rows of {scheme.shape[1]} and the scan has "
            f"{scan.volumes} volumes. Give it a row of 4 for each, with mrconvert -grad."
        )
    scheme = np.nan_to_num(scheme)
    return replace(
        scan, bvals=scheme[:, 3], bvecs=from_world(scheme[:, :3], scan.affine_or_default())
    )


def _metadata(layout: MifLayout) -> dict[str, Any]:
    """The BIDS fields, with the header's axes renamed to the scan's."""
    fields = dict(layout.fields)
    metadata: dict[str, Any] = {}
    for key in (*_TIMES, "SliceTiming"):
        if re.fullmatch(r"\d[\d.]*(e-\d+)?(,\d[\d.]*(e-\d+)?)*", fields.get(key, "")):
            times = [float(time) for time in fields[key].split(",")]
            metadata[key] = times if len(times) > 1 else times[0]
    if "SliceTiming" in metadata:
        fields.setdefault("SliceEncodingDirection", "k")
    for key in _AXIS_FIELDS:
        if match := re.fullmatch(r"([ijk])(-?)", fields.get(key, "")):
            axis = "ijk".index(match[1])
            is_reversed = bool(match[2]) != (axis in layout.flips)
            metadata[key] = "ijk"[layout.order.index(axis)] + "-" * is_reversed
    return metadata


def _layout_for(scan: Scan, shape: tuple[int, ...]) -> MifLayout:
    """The source's strides and keys, or else new ones. A table from other files replaces its."""
    if isinstance(scan.layout, MifLayout) and not scan.is_map:
        dropped = (*_STALE, *(["dw_scheme"] if scan.sidecars else []))
        kept = [field for field in scan.layout.fields if field[0] not in dropped]
        return replace(scan.layout, fields=kept + (_scheme(scan) if scan.sidecars else []))
    affine = scan.affine_or_default()
    steps = [*np.linalg.norm(affine[:3, :3], axis=0), *[1] * len(shape[3:])]
    fields = [
        ("dim", _row(shape)),
        ("vox", _row(steps)),
        ("layout", ",".join(f"+{axis}" for axis in range(len(shape)))),
        *(("transform", _row(row)) for row in np.c_[voxel_axes(affine), affine[:3, 3]]),
        *_scheme(scan),
    ]
    for key in (*_TIMES, "SliceTiming", *_AXIS_FIELDS):
        text = ",".join(map(str, np.ravel(scan.metadata.get(key, []))))
        if re.fullmatch(r"[-+.,\deijk]+", text):  # a sidecar's text must not break out of its line
            fields.append((key, text))
    return MifLayout(fields, tuple(range(len(shape))), ())


def _scheme(scan: Scan) -> list[tuple[str, str]]:
    if scan.bvals is None:
        return []
    bvecs = np.zeros((scan.volumes, 3)) if scan.bvecs is None else scan.bvecs
    rows = np.c_[to_world(bvecs, scan.affine_or_default()), scan.bvals]
    return [("dw_scheme", _row(row)) for row in rows]


def _row(numbers: Any) -> str:
    return ",".join(f"{number + 0:.12g}" for number in numbers)
