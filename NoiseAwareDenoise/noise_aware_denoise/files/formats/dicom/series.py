"""A diffusion series: every frame of its files as one array, and back into the same frames."""

import filecmp
import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from ....errors import DenoiseError
from ....limits import check_size
from ....suitability import HeaderInfo, choose_kind, comes_as_series, is_derived_map, is_phase
from ...faults import explained
from ...pixels import quantise
from ...scan import Scan, voxel_size
from . import Source
from .datasets import (
    decode,
    frame_count,
    is_padding,
    number,
    open_image,
    padding_range,
    record_of,
    stored_range,
    stored_type,
    subject_of,
)
from .derived import Derivation, keep_padding, write_derived
from .frames import Slice, slices_of, tile_of
from .stacking import affine_of, skipped_volumes, stack
from .vendors import is_diffusion_sequence, siemens_planned_volumes, siemens_tile_count

_KEPT_PARSED = 32 << 20  # bytes on disk; a larger series is parsed again, to save memory


def read(files: tuple[Path, ...], first: Dataset, kind: str | None, has_bvals: bool) -> Scan:
    """The series without its gradient table, which `table.with_table` adds."""
    extent = (first.Columns, first.Rows, frame_count(first) * len(files))
    check_size(extent, "dwi")
    modality = str(first.get("Modality") or "")
    if modality != "MR" and comes_as_series(modality):  # before asking a geometry of ultrasound
        choose_kind(HeaderInfo(extent, modality), None, kind)
    files, datasets, slices = _headers(files, first)
    acquired = [item for item in slices if not is_derived_map(item.image_type)] or slices
    telling = next((item for item in acquired if is_phase(item.image_type)), acquired[0])
    info = HeaderInfo(
        (*telling.size[::-1], len(slices)),
        modality=modality,
        image_type=telling.image_type,
        name=str(first.get("SeriesDescription") or ""),
        has_bvals=has_bvals
        or is_diffusion_sequence(first)
        or any(item.bval or any(item.weighting.direction) for item in acquired),
        is_label=first.BitsAllocated == 1,
    )
    choose_kind(info, None, kind)
    if first.get("SamplesPerPixel", 1) != 1:
        raise DenoiseError("This series is in colour. Give the grey series that it was made from.")
    grid = stack(slices)
    volumes = grid[0]
    shape = (*info.shape[:2], len(grid), *([len(volumes)] if len(volumes) > 1 else []))
    check_size(shape, "dwi")
    affine, is_even = affine_of(grid)
    maps = [index for index, item in enumerate(volumes) if is_derived_map(item.image_type)]
    is_small = sum(file.stat().st_size for file in files) < _KEPT_PARSED
    # Text that was read from the first file has lost its stored bytes.
    parsed = dict(enumerate(datasets[1:], 1)) if is_small else {}
    voxels, mask = _voxels(files, datasets, grid)
    return Scan(
        subject=subject_of(first),
        record=record_of(first),
        array=voxels.reshape(shape, order="F"),
        mask=mask,
        info=replace(info, shape=shape),
        sources=files,
        affine=affine,
        spacing=voxel_size(affine),
        warnings=_missing_volumes(first, grid),
        passthrough=tuple(maps) if len(maps) < len(volumes) else (),
        unconvertible=_why_unconvertible(first, volumes[0], is_even),
        layout=Source(files, grid, parsed, manufacturer=str(first.get("Manufacturer") or "")),
    )


def write(
    path: Path, scan: Scan, image: NDArray, record: str, chosen: NDArray | None = None
) -> None:
    """Write each file that has a slice in `chosen`, a (position, volume) mask. None is all."""
    source, derivation = scan.layout, Derivation(record)
    image = np.flip(image.reshape(*image.shape[:3], scan.volumes), source.flips)
    targets = _targets(path, source)
    for file, places in _by_file(source.grid).items():
        wanted = [place for place in places if chosen is None or chosen[place[:2]]]
        if not wanted:
            continue
        dataset = source.parsed.pop(file, None) or open_image(source.files[file])
        shape = (frame_count(dataset), dataset.Rows, dataset.Columns)
        bounds, dtype = stored_range(dataset), stored_type(dataset)
        is_replaced = len(wanted) * np.prod(wanted[0][2].size) == np.prod(shape)
        # Decoding again is only for what the array lacks, such as a mosaic's blank tiles.
        old = (
            np.empty(shape, dtype)
            if is_replaced and not padding_range(dataset)
            else decode(dataset)
        )
        new = old.copy()
        for position, volume, item in wanted:
            plane, (slope, intercept) = image[:, ::-1, position, volume].T, item.scale
            if item.scale != (1, 0):
                plane = (plane.astype(np.float64) - intercept) / slope
            stored = quantise(plane, dtype, bounds)
            tile_of(new[item.place[1]], item.size, item.place[2])[...] = stored
        targets[file].parent.mkdir(exist_ok=True)
        write_derived(targets[file], dataset, keep_padding(dataset, new, old), derivation)


def _headers(
    files: tuple[Path, ...], first: Dataset
) -> tuple[tuple[Path, ...], list[Dataset | None], list[Slice]]:
    """A file that is a copy of another, such as "IM1 (1).dcm", is left out."""
    kept: list[Path] = []
    slices: list[Slice] = []
    datasets: list[Dataset | None] = []
    seen: dict[str, Path] = {}
    for path in files:
        with explained(path):
            dataset = open_image(path, defer=True) if kept else first
            if dataset.get("SeriesInstanceUID") != first.get("SeriesInstanceUID"):
                raise DenoiseError("It is of another series. Give the files of one series.")
            twin = seen.setdefault(dataset.get("SOPInstanceUID", ""), path)
            if twin is not path and filecmp.cmp(twin, path, shallow=False):
                continue
            slices += slices_of(dataset, len(kept))
        kept.append(path)
        datasets.append(dataset)
    return tuple(kept), datasets, slices


def _why_unconvertible(dataset: Dataset, item: Slice, is_even: bool) -> str:
    if "MOSAIC" in item.image_type and not siemens_tile_count(dataset):
        return (
            "Its mosaics have lost their number of slices, so each is taken as one slice. "
            "Export the series again, and keep Siemens' private elements when anonymising it."
        )
    return "" if is_even else "The slices are unevenly spaced, or some are missing."


def _missing_volumes(first: Dataset, grid: list[list[Slice]]) -> tuple[str, ...]:
    """A note, and no refusal: what is left has a right table, and people do drop bad volumes."""
    count = len(grid[0])
    planned = siemens_planned_volumes(first) or int(number(first.get("NumberOfTemporalPositions")))
    notes = []
    if skipped := skipped_volumes(grid):
        notes.append(f"Volumes are missing: the instance numbers skip {skipped}.")
    if count + skipped < planned:
        notes.append(f"Its headers plan {planned} volumes, and its files hold {count}.")
    remedy = "Unless they were left out on purpose, copy the whole series again."
    return (" ".join([*notes, remedy]),) if notes else ()


def _by_file(grid: list[list[Slice]]) -> dict[int, list[tuple[int, int, Slice]]]:
    found = defaultdict(list)
    for position, row in enumerate(grid):
        for volume, item in enumerate(row):
            found[item.place[0]].append((position, volume, item))
    return found


def _voxels(
    files: tuple[Path, ...], datasets: list, grid: list[list[Slice]]
) -> tuple[NDArray, NDArray[np.bool_] | None]:
    """(x, y, z, volume), and a mask of what is not padding in every volume, if anything is.

    The voxels are whole numbers if the files are unscaled and agree on a type.
    """
    types = set(map(stored_type, datasets))
    is_plain = len(types) == 1 and all(item.scale == (1, 0) for row in grid for item in row)
    planes = np.empty(
        (len(grid[0]), len(grid), *grid[0][0].size), types.pop() if is_plain else "f4"
    )
    inside = np.zeros(planes.shape[1:], bool)
    for file, places in _by_file(grid).items():
        dataset, datasets[file] = datasets[file], None  # so that few pixels are held twice
        with explained(files[file]):
            frames = decode(dataset)
        for position, volume, item in places:
            tile = tile_of(frames[item.place[1]], item.size, item.place[2])[::-1]
            planes[volume, position] = tile if is_plain else tile * item.scale[0] + item.scale[1]
            padding = is_padding(dataset, tile)
            inside[position] |= True if padding is None else ~padding
    return planes.T, None if inside.all() else inside.T


def _targets(path: Path, source: Source) -> list[Path]:
    """Files keep their names, with that of their folder if the series was spread over several."""
    if not source.goes_to_folder(path):
        return [path]
    root = os.path.commonpath([file.absolute().parent for file in source.files])
    return [path / "_".join(file.absolute().relative_to(root).parts) for file in source.files]
