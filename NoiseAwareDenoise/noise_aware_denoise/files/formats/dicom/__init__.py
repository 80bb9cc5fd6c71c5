"""DICOM, through pydicom, which is imported only when a file needs it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from .. import format_by_name


@dataclass(frozen=True)
class Source:
    """The files of a scan. The writer goes back to them for everything but the new pixels.

    For a series, `grid[position][volume]` is the `frames.Slice` that says where each plane is.
    `parsed` holds a small series' data sets by file, which the first write uses up. `flips` are
    the axes along which the scan's array runs against the grid.
    """

    files: tuple[Path, ...]
    grid: Any = None
    parsed: dict[int, Any] = field(default_factory=dict)
    is_folder: bool = False
    flips: tuple[int, ...] = ()
    manufacturer: str = ""

    def goes_to_folder(self, path: Path) -> bool:
        return len(self.files) > 1 or (self.is_folder and format_by_name(path) != "dicom")


def save_as_dicom(
    source_files: Sequence[str | os.PathLike[str]],
    array: NDArray,
    ijk_to_ras: NDArray,
    folder: str | os.PathLike[str],
    record: str,
    original: NDArray | None = None,
    force: bool = False,
) -> list[Path]:
    """Write a volume that Slicer loaded from DICOM, and that was then denoised, as a new series.

    Args:
        source_files: The files of the one series that the volume was loaded from, in any order.
            They may hold more volumes or slices than `array`; files that it does not touch are
            not written.
        array: The denoised voxels as `slicer.util.arrayFromVolume` gives them: (k, j, i), or
            (k, j, i, n) with n volumes in any order or a radiograph's n colour channels.
            MONOCHROME1 may be inverted, mosaics unpacked, and the rescale applied, or not.
        ijk_to_ras: The node's 4 x 4 matrix.
        folder: A new or empty folder for the series.
        record: The model and settings, best made by `describe_run`.
        original: The same voxels before denoising. Give it if you can: volumes are matched to
            their files by their pixels, and with it the match is exact.
        force: Replace a series that an earlier call wrote to `folder`.

    Returns the files written. Raises `DenoiseError`, having written nothing, if the array is not
    that of the files.
    """
    from .export import export

    files = [Path(file) for file in source_files]
    return export(files, array, ijk_to_ras, Path(folder), record, original, force)


def padding_mask(
    source_files: Sequence[str | os.PathLike[str]], array: NDArray, ijk_to_ras: NDArray
) -> NDArray | None:
    """A (k, j, i) mask, False at the padding, for a volume that Slicer loaded from DICOM.

    The arguments are those of `save_as_dicom`. Returns None if the files have no padding, which
    the first header tells, or if the volume is no longer theirs.
    """
    from .export import find_padding

    return find_padding([Path(file) for file in source_files], array, ijk_to_ras)
