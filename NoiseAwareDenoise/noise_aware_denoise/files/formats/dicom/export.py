"""An array as Slicer holds it, put back onto the files that it was loaded from.

Importers turn axes, reorder volumes, unpack mosaics, rescale and invert, each in its own way, and
none says what it did. So the array is matched to the files by its pixels.
"""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from ....errors import DenoiseError
from ...faults import explained
from ...outputs import Output, check_outputs
from ...pixels import LUMA
from ...publishing import publish
from ...record import as_record
from ...scan import Scan
from . import radiograph, series
from .datasets import number, open_image, padding_range, stored_range
from .format import read_pixels
from .frames import tile_of

_SAMPLES = 20_000
_MISMATCH = (
    "The volume is not that of these DICOM files: it was cropped, resampled or loaded from others. "
    "Load the series again and denoise that."
)


@dataclass(frozen=True)
class Placement:
    """One way to lay an (i, j, k, n) array on the scan's grid, from slice `start` on."""

    order: tuple[int, ...]
    flips: tuple[int, ...]
    start: int

    def apply(self, array: NDArray) -> NDArray:
        return np.flip(array.transpose(*self.order, 3), self.flips)

    def undo(self, volume: NDArray, shape: tuple[int, ...]) -> NDArray:
        """The part of an (x, y, z) volume under an array of this shape, as (i, j, k)."""
        part = volume[:, :, self.start : self.start + shape[self.order[2]]]
        return np.flip(part, self.flips).transpose(*np.argsort(self.order))


def export(
    files: list[Path],
    array: NDArray,
    ijk_to_ras: NDArray,
    folder: Path,
    record: str,
    original: NDArray | None,
    force: bool,
) -> list[Path]:
    if not files:
        raise DenoiseError("The volume has no DICOM files. Load it from the DICOM database.")
    if array.ndim not in (3, 4) or (original is not None and original.shape != array.shape):
        raise DenoiseError(_MISMATCH)
    if not np.isfinite(array).all():
        raise DenoiseError("The volume holds NaN or infinite values, which DICOM cannot store.")
    output = Output(folder, is_folder=True)
    check_outputs([output], files, force)
    scan, source = _read_source(files)
    result = _as_volumes(array, scan)
    guide = result if original is None else _as_volumes(original, scan)
    match = _match(guide, source, scan, ijk_to_ras, original is not None)
    if match is None:
        raise DenoiseError(_MISMATCH)
    placement, volumes, (ours, theirs) = match
    gain, offset = _scale(ours, theirs, scan, original is not None)

    image, result = source.astype(np.float32), placement.apply(result)
    chosen, span = (
        np.zeros(source.shape[2:], bool),
        slice(placement.start, placement.start + result.shape[2]),
    )
    for index, volume in enumerate(volumes):
        image[:, :, span, volume] = result[..., index].astype(np.float64) * gain + offset
        chosen[span, volume] = True

    def write(staged: Path) -> None:
        if scan.is_picture:
            radiograph.write(staged / files[0].name, scan, image[..., 0, 0].T, as_record(record))
        else:
            in_folder = replace(scan, layout=replace(scan.layout, is_folder=True))
            series.write(staged, in_folder, image, as_record(record), chosen)

    publish([(output, write)], files, force)
    return [folder / file.name for file in output.existing()]


def find_padding(files: list[Path], array: NDArray, ijk_to_ras: NDArray) -> NDArray | None:
    if not files:
        return None
    with explained(files[0]):
        if padding_range(open_image(files[0], defer=True)) is None:
            return None
    scan, source = _read_source(files)
    guide = _as_volumes(array, scan)
    if scan.mask is None or guide.shape[2::-1] != array.shape[:3]:
        return None
    match = _match(guide, source, scan, ijk_to_ras, is_exact=False)
    mask = scan.mask.T[..., None] if scan.is_picture else scan.mask
    return None if match is None else match[0].undo(mask, guide.shape).T


def _read_source(files: list[Path]) -> tuple[Scan, NDArray]:
    """The files' scan, and its voxels as (x, y, z, volume)."""
    with explained(files[0]):  # the user chose to denoise it, so its kind is not questioned again
        scan = read_pixels(tuple(dict.fromkeys(files)), "dwi")
    voxels = scan.array.T if scan.is_picture else scan.array
    return scan, voxels.reshape(*voxels.shape[:2], -1, scan.volumes)


def _as_volumes(array: NDArray, scan: Scan) -> NDArray:
    """Slicer's (k, j, i[, n]) as (i, j, k, n), with colour made grey and mosaics unpacked."""
    if scan.is_picture and array.ndim == 4:
        array = array[..., :3] @ LUMA if array.shape[3] >= 3 else array[..., 0]
    array = array.reshape(*array.shape[:3], -1)
    first = None if scan.is_picture else [row[0] for row in scan.layout.grid]
    if first and any(item.place[2] for item in first):
        header = open_image(scan.sources[0], defer=True)
        if array.shape[1:3] == (header.Rows, header.Columns):
            mosaics = np.moveaxis(array, 0, 2).reshape(header.Rows, header.Columns, -1)
            array = np.stack([tile_of(mosaics, item.size, item.place[2]) for item in first])
    return array.transpose(2, 1, 0, 3)


def _placements(shape: tuple[int, ...], grid: tuple[int, ...], mapping: NDArray) -> list[Placement]:
    """All that fit, those that agree most with the geometry first, so that they win a tie."""
    ends = mapping[2] @ [[0, shape[0] - 1], [0, shape[1] - 1], [0, shape[2] - 1], [1, 1]]
    found = []
    for order in itertools.permutations(range(3)):
        x, y, z = (shape[axis] for axis in order)
        if (x, y) != grid[:2] or z > grid[2]:
            continue
        start = int(np.clip(np.rint(ends.min()), 0, grid[2] - z))
        for signs in itertools.product((1, -1), repeat=3):
            flips = tuple(axis for axis in range(3) if signs[axis] < 0)
            found.append((mapping[range(3), order] @ signs, Placement(order, flips, start)))
    return [placement for _, placement in sorted(found, key=lambda pair: -pair[0])]


def _match(
    guide: NDArray, source: NDArray, scan: Scan, ijk_to_ras: NDArray, is_exact: bool
) -> tuple[Placement, NDArray, tuple[NDArray, NDArray]] | None:
    """The best placement, the source's volume for each of the guide's, and paired samples."""
    mapping = np.linalg.pinv(scan.affine_or_default()) @ np.asarray(ijk_to_ras, np.float64)
    best, best_score = None, -1.0
    for placement in _placements(guide.shape, source.shape, mapping):
        placed = placement.apply(guide)
        picks = np.random.default_rng(0).integers(0, placed.shape[:3], (_SAMPLES, 3))
        x, y, z = picks.T
        ours = placed[x, y, z].astype(np.float64)
        theirs = source[x, y, z + placement.start].astype(np.float64)
        likeness = abs(_standardised(ours).T @ _standardised(theirs))
        likeness[np.ix_(np.ptp(ours, axis=0) == 0, np.ptp(theirs, axis=0) == 0)] = 1
        rows, volumes = linear_sum_assignment(likeness, maximize=True)
        scores = likeness[rows, volumes]
        fits = len(rows) == guide.shape[3] and scores.min() > (0.995 if is_exact else 0.6)
        if fits and scores.mean() > best_score + 1e-9:
            best, best_score = (placement, volumes, (ours, theirs[:, volumes])), scores.mean()
    return best


def _standardised(samples: NDArray) -> NDArray:
    centred = samples - samples.mean(axis=0)
    return centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-30)


def _scale(ours: NDArray, theirs: NDArray, scan: Scan, is_exact: bool) -> tuple[float, float]:
    """The gain and offset from Slicer's values to the scan's. Its sign undoes an inversion."""
    if is_exact and np.ptp(ours):
        gain, offset = np.polyfit(ours.ravel(), theirs.ravel(), 1)
        return float(gain), float(offset)
    # A fit to denoised values would undo a part of the denoising, so the header's are tried.
    header = open_image(scan.sources[0], defer=True)
    slope = number(header.get("RescaleSlope")) or 1.0
    intercept = number(header.get("RescaleIntercept"))
    scales = [(1.0, 0.0), (1 / slope, -intercept / slope), (slope, intercept)]
    scales += [(-gain, sum(stored_range(header)) - offset) for gain, offset in scales]
    return min(scales, key=lambda scale: np.mean((ours * scale[0] + scale[1] - theirs) ** 2))
