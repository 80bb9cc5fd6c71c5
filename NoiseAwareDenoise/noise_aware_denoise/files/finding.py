"""The scans in a tree of folders, found from names and DICOM headers alone."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import DenoiseError
from . import bids
from .formats import format_by_content, format_by_name, split_name
from .outputs import resolved

_CLUTTER = {"__MACOSX", "@eaDir", "DICOMDIR"}


@dataclass(frozen=True)
class Found:
    """One scan, not yet read.

    Attributes:
        path: Its file or, for a DICOM series, the folder that holds it.
        name: Its place in a mirrored tree: a relative file, or a folder for a DICOM series.
        subject: As `Scan.subject`.
        files: The files of a DICOM series. Empty for a scan that is one file.
        skipped: Why it is not to be denoised, if it is not.
    """

    path: Path
    name: Path
    subject: str
    files: tuple[Path, ...] = ()
    skipped: str = ""

    @property
    def all_files(self) -> tuple[Path, ...]:
        return self.files or (self.path,)

    @property
    def title(self) -> str:
        """Its path, for messages, with the series if other scans share that folder."""
        shares_folder = self.files and self.name.name not in ("", self.path.name)
        return f"{self.path} ({self.name.name})" if shares_folder else str(self.path)


def find_scans(folder: str | os.PathLike[str]) -> list[Found]:
    """Every scan to denoise under a folder, sorted by name. Reading one may still refuse it."""
    return [found for found in survey(Path(folder)) if not found.skipped]


def survey(folder: Path, exclude: Path | None = None) -> list[Found]:
    """Every image under a folder, with those to skip, leaving out the folder `exclude`."""
    if not folder.is_dir():
        raise DenoiseError(f"{folder}: There is no such folder. Check the path.")
    root = bids.dataset_root(folder)
    found, dicom = [], []
    for path in _files(folder, {resolved(exclude)} if exclude else set(), root):
        name = Path(os.path.relpath(path, root or folder))
        if root is None and _is_dicom(path):
            dicom.append(path)
        elif split_name(path)[1] or os.path.isdir(path):
            skipped = bids.reason_to_skip(name) if root and not os.path.isdir(path) else ""
            found.append(Found(path, name, subject_by_name(path), skipped=skipped))
        elif not os.path.exists(path):
            found.append(Found(path, name, "", skipped="a link that leads nowhere, or in a loop"))
    if dicom:
        found = _with_dicom(found, dicom, folder)
    return sorted(found, key=lambda scan: scan.name.parts)


def only_scan(folder: Path) -> Found:
    """The one scan of a folder. Several are never merged."""
    scans = find_scans(folder)
    if len(scans) == 1 and not (scans[0].path.is_dir() and not scans[0].files):
        return scans[0]
    if not scans:
        raise DenoiseError(f"{folder}: There is no scan in this folder. Check the path.")
    names = ", ".join(str(scan.name) for scan in scans[:6]) + (", ..." if len(scans) > 6 else "")
    raise DenoiseError(
        f"{folder}: This folder holds {len(scans)} scans ({names}), which are never merged into "
        "one. Give a folder with one of them, or name a folder as the output to denoise each."
    )


def subject_by_name(path: Path) -> str:
    """BIDS's subject if the file's name has one, and otherwise the name itself."""
    match = re.match(r"sub-[A-Za-z0-9+]+", path.name)
    return match.group() if match else split_name(path)[0]


def walk_files(folder: Path) -> Iterator[Path]:
    """Every file under a folder that is not hidden."""
    return _files(folder, set(), None)


def _files(folder: Path, seen: set[Path], dataset: Path | None) -> Iterator[Path]:
    """Links are followed once. A folder that cannot be listed is given too, to be reported."""
    seen.add(resolved(folder))
    is_root = dataset is not None and folder.samefile(dataset)
    try:
        entries = sorted(folder.iterdir())
    except OSError:
        yield folder
        return
    for path in entries:
        if path.name.startswith(".") or path.name in _CLUTTER:
            continue
        if not os.path.isdir(path):
            yield path
        elif resolved(path) not in seen and (not is_root or path.name.startswith("sub-")):
            yield from _files(path, seen, dataset)


def _is_dicom(path: Path) -> bool:
    if format_by_name(path) not in (None, "dicom") or not os.path.isfile(path):
        return False
    try:
        return format_by_content(path) == "dicom"
    except OSError:
        return True  # so that the failure to read it is reported


def _with_dicom(others: list[Found], files: list[Path], folder: Path) -> list[Found]:
    """A series that has its folder to itself is named as that folder, and any other within it."""
    from .formats.dicom.grouping import group_files

    found, labels = list(others), {}
    for group in group_files(files):
        path = Path(os.path.commonpath(group.files))
        path = path.parent if group.is_series and len(group.files) == 1 else path
        subject = group.subject or subject_by_name(path)
        members = tuple(group.files) if group.is_series else ()
        found.append(Found(path, path.relative_to(folder), subject, members, group.skipped))
        labels[len(found) - 1] = group.label
    taken = [scan.name for scan in found if not scan.skipped]
    occupants = Counter(place for name in taken for place in (name, *name.parents))
    for index, label in labels.items():
        scan = found[index]
        if scan.files and occupants[scan.name] > 1:
            name, copy = scan.name / label, 1
            while occupants[name]:
                copy += 1
                name = scan.name / f"{label}-{copy}"
            occupants[name] += 1
            found[index] = replace(scan, name=name)
    return found
