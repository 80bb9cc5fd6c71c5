"""What each frame of an MR file says about itself, whether classic, tiled or enhanced."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from ....errors import DenoiseError
from ...gradients import principal_directions
from . import vendors
from .datasets import frame_count, number, numbers, values

_B_MATRIX = [f"DiffusionBValue{axes}" for axes in ("XX", "XY", "XZ", "YY", "YZ", "ZZ")]
_TRACE_TYPES = {"TRACEW", "TRACE", "ISOTROPIC", "ISO"}


@dataclass(frozen=True)
class Weighting:
    """A frame's diffusion weighting. `direction` is empty or zero if it has none."""

    bval: float | None
    direction: tuple[float, ...]
    is_lps: bool  # otherwise the direction is in a vendor's own frame, which dcm2niix knows
    is_from_b_matrix: bool
    is_isotropic: bool  # a trace image, if it is weighted at all
    is_baseline: bool  # said to be so, whatever its b-value


@dataclass(frozen=True)
class Slice:
    """One slice of one volume. Positions and directions are in LPS millimetres."""

    place: tuple[int, int, int]  # the file, the frame in it, the mosaic tile
    instance: float
    acquired: float  # Philips numbers instances arbitrarily, and has this index for the volumes
    size: tuple[int, int]
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    spacing: tuple[float, ...]  # between rows, columns and slices
    scale: tuple[float, float]
    image_type: tuple[str, ...]
    weighting: Weighting

    @property
    def bval(self) -> float | None:
        return self.weighting.bval


def slices_of(dataset: Dataset, file: int) -> Iterator[Slice]:
    shared = (dataset.get("SharedFunctionalGroupsSequence") or [Dataset()])[0]
    frames = dataset.get("PerFrameFunctionalGroupsSequence") or [None]
    if len(frames) != frame_count(dataset):
        raise DenoiseError("Its frames have no positions. Export it as classic or enhanced MR.")
    for frame, groups in enumerate(frames):
        whole = _slice(dataset, groups, shared, (file, frame, 0))
        tiles = _uih_tiles(dataset, whole) or [whole]
        if len(whole.orientation) != 6 or any(len(tile.position) != 3 for tile in tiles):
            raise DenoiseError(
                "It has no position or orientation, so its slices cannot be stacked. "
                "Export the series again with its geometry."
            )
        yield from _siemens_tiles(dataset, whole) if "MOSAIC" in whole.image_type else tiles


def tile_of(frame: NDArray, size: tuple[int, int], tile: int) -> NDArray:
    """A view of one slice of a mosaic. A frame that is no mosaic is its own tile 0."""
    row, column = divmod(tile, frame.shape[1] // size[1])
    return frame[row * size[0] : (row + 1) * size[0], column * size[1] : (column + 1) * size[1]]


def _slice(dataset: Dataset, groups: Any, shared: Dataset, place: tuple[int, int, int]) -> Slice:
    def group(keyword: str) -> Any:
        if groups is None:
            return dataset
        return (groups.get(keyword) or shared.get(keyword) or [dataset])[0]

    measures, scale = group("PixelMeasuresSequence"), group("PixelValueTransformationSequence")
    types = group("MRImageFrameTypeSequence")
    between = number(measures.get("SpacingBetweenSlices")) or number(measures.get("SliceThickness"))
    pixel = numbers(measures.get("PixelSpacing"))
    image_type = values(types.get("FrameType") or dataset.get("ImageType"))
    is_ge_part = vendors.GE_COMPONENT.numbers(dataset) in ((1,), (2,), (3,))
    part = ("PHASE",) if is_ge_part else values(types.get("ComplexImageComponent"))
    philips = (groups is not None and vendors.PHILIPS_FRAME.value(groups)) or [dataset]
    return Slice(
        place=place,
        instance=number(dataset.get("InstanceNumber")),
        acquired=number(vendors.PHILIPS_VOLUME_INDEX.value(philips[0])),
        size=(dataset.Rows, dataset.Columns),
        position=numbers(group("PlanePositionSequence").get("ImagePositionPatient")),
        orientation=numbers(group("PlaneOrientationSequence").get("ImageOrientationPatient")),
        spacing=(*(pixel if len(pixel) == 2 and min(pixel) > 0 else (1.0, 1.0)), abs(between) or 1),
        scale=(number(scale.get("RescaleSlope")) or 1.0, number(scale.get("RescaleIntercept"))),
        image_type=(*image_type, *[""] * (2 - len(image_type)), *part),
        weighting=_weighting(dataset, group("MRDiffusionSequence"), image_type),
    )


def _weighting(dataset: Dataset, diffusion: Dataset, image_type: tuple[str, ...]) -> Weighting:
    vector = (diffusion.get("DiffusionGradientDirectionSequence") or [diffusion])[0]
    direction = numbers(vector.get("DiffusionGradientOrientation"))
    is_lps = len(direction) == 3 and diffusion is not dataset
    direction = direction or sum((each.numbers(dataset) for each in vendors.DIRECTIONS), ())
    bval, matrices = _bval(dataset, diffusion), diffusion.get("DiffusionBMatrixSequence")
    is_from_b_matrix = bool(matrices) and not any(direction)
    if is_from_b_matrix:
        matrix = np.array([[number(matrices[0].get(keyword)) for keyword in _B_MATRIX]])
        direction = tuple(principal_directions(matrix)[0].tolist())
        bval = float(matrix[0, [0, 3, 5]].sum()) if bval is None else bval
    is_isotropic = (
        diffusion.get("DiffusionDirectionality") == "ISOTROPIC"
        or vendors.PHILIPS_DIRECTION_NAME.value(dataset) == "I"
        or not _TRACE_TYPES.isdisjoint(image_type)
    )
    is_baseline = vendors.GE_DIFFUSION_TYPE.value(dataset) == vendors.GE_BASELINE
    is_lps = is_lps or is_from_b_matrix
    return Weighting(bval, direction, is_lps, is_from_b_matrix, is_isotropic, is_baseline)


def _bval(dataset: Dataset, diffusion: Dataset) -> float | None:
    found = numbers(diffusion.get("DiffusionBValue"))
    for element in vendors.B_VALUES:
        found = found or element.numbers(dataset)
    if found:
        return found[0] % 1e9  # GE adds a billion to some
    named = re.search(r"ep_b(\d+)(?![\d_])", str(dataset.get("SequenceName")))
    return float(named[1]) if named else None


def _uih_tiles(dataset: Dataset, grid: Slice) -> list[Slice]:
    """UIH's grid has only as many rows of tiles as it needs, and each tile's own position."""
    items = vendors.UIH_TILES.value(dataset)
    if not items:
        return []
    count = int(number(vendors.UIH_TILE_COUNT.value(dataset))) or len(items)
    columns = math.ceil(math.sqrt(count))
    size = (grid.size[0] // math.ceil(count / columns), grid.size[1] // columns)
    positions = [numbers(item.get("ImagePositionPatient")) for item in items]
    return [_tile(grid, index, size, positions[index]) for index in range(count)]


def _siemens_tiles(dataset: Dataset, mosaic: Slice) -> list[Slice]:
    """A mosaic's position is that of one huge slice with the same centre as its first tile."""
    count = vendors.siemens_tile_count(dataset)
    if not count:  # without it, the mosaic can still be denoised as one slice
        return [mosaic]
    side = math.ceil(math.sqrt(count))
    size = (mosaic.size[0] // side, mosaic.size[1] // side)
    across, down = np.reshape(mosaic.orientation, (2, 3))
    first = np.array(mosaic.position)
    first += down * mosaic.spacing[0] * (mosaic.size[0] - size[0]) / 2
    first += across * mosaic.spacing[1] * (mosaic.size[1] - size[1]) / 2
    normal = np.cross(across, down)
    stated = vendors.csa_numbers(dataset, b"SliceNormalVector")
    step = normal * mosaic.spacing[2] * (-1 if len(stated) == 3 and normal @ stated < 0 else 1)
    positions = (first + np.outer(range(count), step)).tolist()
    return [_tile(mosaic, index, size, tuple(place)) for index, place in enumerate(positions)]


def _tile(frame: Slice, index: int, size: tuple[int, int], position: tuple[float, ...]) -> Slice:
    return replace(frame, place=(*frame.place[:2], index), size=size, position=position)
