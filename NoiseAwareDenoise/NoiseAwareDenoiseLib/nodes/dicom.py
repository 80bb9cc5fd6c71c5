"""The DICOM files that a node was loaded from."""

from pathlib import Path
from typing import Any

import slicer

from .loading import LOADED_FROM
from .volumes import Node, frames

NO_DICOM = "The original was not loaded from DICOM, or its files have moved. Use File > Save Data."


def source_files(node: Node) -> list[str]:
    """All of a node's DICOM files; none if it has none, or if any is gone."""
    files = _recorded_files(node)
    return files if files and all(Path(file).is_file() for file in files) else []


def header(node: Node) -> Any:
    """The elements of a node's first DICOM file, to be read with `get`. Empty if there is none."""
    files = _recorded_files(node, first_only=True)
    if not files:
        return {}
    import pydicom

    try:
        return pydicom.dcmread(files[0], stop_before_pixels=True, force=True)
    except Exception:  # the file is gone or damaged, and the node is judged by its voxels alone
        return {}


def _recorded_files(node: Node, first_only: bool = False) -> list[str]:
    if loaded := node.GetAttribute(LOADED_FROM):
        return loaded.split("\n")
    listed = (each.GetAttribute("DICOM.instanceUIDs") or "" for each in (node, *frames(node)))
    uids = list(dict.fromkeys(" ".join(listed).split()))
    database = getattr(slicer, "dicomDatabase", None)
    if uids and database:
        files = [database.fileForInstance(uid) for uid in (uids[:1] if first_only else uids)]
        if all(files):
            return files
    # A file that was dropped on the window is in no database.
    storage = node.GetStorageNode()
    if not storage or not storage.GetFileName() or not _is_dicom(storage.GetFullNameFromFileName()):
        return []
    others = map(storage.GetFullNameFromNthFileName, range(storage.GetNumberOfFileNames()))
    return list(dict.fromkeys([storage.GetFullNameFromFileName(), *others]))


def _is_dicom(path: str) -> bool:
    from noise_aware_denoise.files.formats import format_by_content

    try:
        return format_by_content(Path(path)) == "dicom"
    except OSError:
        return False
