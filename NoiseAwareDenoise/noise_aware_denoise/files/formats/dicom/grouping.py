"""Which DICOM files belong together, from the first elements of their headers."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from pydicom import dcmread
from pydicom.filereader import read_partial
from pydicom.tag import Tag
from pydicom.uid import UID

from ....suitability import comes_as_series
from .datasets import number, subject_of

# Our own implementation class UID, under the root for UUIDs. It marks the files that we wrote.
IMPLEMENTATION_UID = "2.25.194502338471096420558317064201739286541"
_KEYWORDS = """SOPClassUID SOPInstanceUID Modality PatientName PatientID StudyInstanceUID
SeriesInstanceUID SeriesNumber Rows"""
_TAGS: list[int] = [Tag(keyword) for keyword in _KEYWORDS.split()]
_LAST_TAG = int(_TAGS[-1])
# Its UID, its number and whether it is enhanced: Canon and Philips export either way under one UID.
_Series = tuple[str, float, bool]


@dataclass(frozen=True)
class Group:
    """A series, or one file that stands alone. `label` names a series and not its patient."""

    files: list[Path]
    is_series: bool = False
    subject: str = ""
    label: str = ""
    skipped: str = ""


@dataclass(frozen=True)
class _Header:
    """The defaults are those of a file that cannot be parsed."""

    path: Path
    is_image: bool = True
    is_damaged: bool = True
    is_slice: bool = False
    series: _Series = ("", 0, False)
    instance: str = ""
    subject: str = ""
    is_ours: bool = False


def group_files(files: list[Path]) -> list[Group]:
    """A damaged file goes with the series that has its folder, so that reading that reports it."""
    headers = list(map(_read_header, files))
    tenants: dict[Path, set[_Series | None]] = defaultdict(set)
    for header in headers:
        if header.is_image and not header.is_damaged:
            tenants[header.path.parent].add(header.series if header.is_slice else None)

    groups = []
    series: dict[_Series, list[_Header]] = defaultdict(list)
    for header in sorted(headers, key=lambda header: header.is_damaged):
        key, beside = header.series if header.is_slice else None, tenants[header.path.parent]
        if header.is_damaged and key not in beside - {None}:
            key = next(iter(beside)) if len(beside) == 1 else None
        if not header.is_image:
            groups.append(Group([header.path], skipped="not an image"))
        elif key:
            series[key].append(header)
        else:
            groups.append(Group([header.path], subject=header.subject))
    for (_, series_number, _), members in series.items():
        label = f"series-{series_number:03.0f}"
        groups += [Group(part, True, members[0].subject, label) for part in _copies(members)]
    return groups


def is_our_series(files: list[Path]) -> bool:
    """Whether these are the files of one series that this program wrote, and nothing else."""
    found = {header.is_ours and header.series[0] for header in map(_read_header, files)}
    return len(found) == 1 and all(found)


def _read_header(path: Path) -> _Header:
    """pydicom parses an element only when it is asked for, so any of these may raise anything."""
    try:
        with path.open("rb") as file:
            dataset = read_partial(
                file, lambda tag, *_: int(tag) > _LAST_TAG, 1024, force=True, specific_tags=_TAGS
            )
        stated = dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID")
        sop_class, has_rows = UID(str(stated or "")), bool(dataset.get("Rows"))
        is_image = not sop_class.is_valid or "Image Storage" in sop_class.name
        # A vendor's own class may be an image, or settings such as Philips' XX_ files.
        is_image = is_image or (sop_class.is_private and _has_pixels(path))
        series_uid = str(dataset.get("SeriesInstanceUID") or "")
        return _Header(
            path,
            is_image=is_image,
            is_damaged=is_image and not has_rows,
            is_slice=bool(series_uid) and comes_as_series(str(dataset.get("Modality") or "")),
            series=(series_uid, number(dataset.get("SeriesNumber")), "Enhanced" in sop_class.name),
            instance=str(dataset.get("SOPInstanceUID") or ""),
            subject=subject_of(dataset),
            is_ours=dataset.file_meta.get("ImplementationClassUID") == IMPLEMENTATION_UID,
        )
    except Exception:
        return _Header(path)


def _has_pixels(path: Path) -> bool:
    return "PixelData" in dcmread(path, defer_size=1024, force=True)


def _copies(headers: list[_Header]) -> list[list[Path]]:
    """Scanners spread a long series over folders. Folders with the same images are copies."""
    folders: dict[Path, list[_Header]] = defaultdict(list)
    for header in headers:
        folders[header.path.parent].append(header)
    images = [{each.instance for each in part if not each.is_damaged} for part in folders.values()]
    is_one = sum(map(len, images)) == len(set().union(*images))
    return [[each.path for each in part] for part in ([headers] if is_one else folders.values())]
