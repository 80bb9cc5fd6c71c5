"""The files that a node was loaded from."""

from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import slicer

from noise_aware_denoise.files.formats import format_by_content

from .volumes import PREFIX, Node, frames

LOADED_FROM = PREFIX + "LoadedFrom"  # the files that this module read it from, one a line
_SOP_CLASS = "0008,0016"


def source_files(node: Node) -> list[str]:
    """All of a node's files, the main one first; none if it has none, or if any is gone."""
    files = recorded_files(node)
    return files if all(Path(file).is_file() for file in files) else []


def main_file(node: Node) -> Path | None:
    return next(map(Path, recorded_files(node, 1)), None)


def file_format(path: Path | None) -> str | None:
    try:
        return format_by_content(path) if path else None
    except OSError:
        return None


def dicom_header(path: Path | None) -> Any:
    """A DICOM file's elements, to be read with `get`. Empty for anything else."""
    if path is None or file_format(path) != "dicom":
        return {}
    try:
        return _read_header(path, path.stat().st_mtime_ns)
    except Exception:  # the file is damaged, and a node is then judged by its voxels alone
        return {}


def first_slices(path: Path | None) -> list[Any]:
    """The reader's view of an MR file's first slice, and of its second if it holds several."""
    header = dicom_header(path)
    if header.get("Modality") != "MR":
        return []
    from noise_aware_denoise.files.formats.dicom.frames import slices_of

    try:
        return list(islice(slices_of(header, 0), 2))
    except Exception:  # as for a damaged file
        return []


def recorded_files(node: Node, most: int | None = None) -> list[str]:
    """The first `most` of a node's files, whether or not they are still there."""
    if loaded := node.GetAttribute(LOADED_FROM):
        return loaded.split("\n")[:most]
    listed = (each.GetAttribute("DICOM.instanceUIDs") or "" for each in (node, *frames(node)))
    uids = list(dict.fromkeys(" ".join(listed).split()))[:most]
    if uids and (database := _database()):
        files = list(map(database.fileForInstance, uids))
        if all(files):
            return list(dict.fromkeys(files))
    # A file that was dropped on the window is in no database.
    storage = node.GetStorageNode()
    if not storage or not storage.GetFileName():
        return []
    others = map(storage.GetFullNameFromNthFileName, range(storage.GetNumberOfFileNames()))
    return list(dict.fromkeys([storage.GetFullNameFromFileName(), *others]))[:most]


def series_in_database(path: Path | None) -> list[str]:
    """The files of a DICOM file's whole series, if Slicer's database has the file.

    They are sorted as Load sorts them, since that orders the volumes if no header does.
    """
    database = _database()
    series = database and database.seriesForFile(str(path))
    if not series:
        return []
    # One series may have been exported twice, as classic and as enhanced MR.
    wanted = database.fileValue(str(path), _SOP_CLASS)
    files = database.filesForSeries(series)
    return sorted(file for file in files if database.fileValue(file, _SOP_CLASS) == wanted)


def _database() -> Any:
    database = getattr(slicer, "dicomDatabase", None)
    return database if database and database.isOpen else None


@lru_cache(maxsize=256)
def _read_header(path: Path, _modified: int) -> Any:
    import pydicom

    return pydicom.dcmread(str(path), stop_before_pixels=True, force=True)
