"""The prepared cache: one lossless, compact file of scans that numpy alone can read."""

import json
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from noise_aware_denoise.errors import DenoiseError
from training.atomic import replacing
from training.data.scans import PreparedData, PreparedScan, SplitEntry

FORMAT_VERSION = 1
INDEX = "index.json"


def write_cache(path: Path, data: PreparedData) -> None:
    """Write a zip of an index and, for each scan, its distinct values and its packed pixels."""
    splits = ["train"] * len(data.train) + ["validation"] * len(data.validation)
    scans = data.train + data.validation
    entries = [_describe(scan, split) for scan, split in zip(scans, splits, strict=True)]
    index = {"format_version": FORMAT_VERSION, "kind": data.kind, "scans": entries}
    index["placements"] = data.placements
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        archive.writestr(zipfile.ZipInfo(INDEX), json.dumps(index))
        for number, scan in enumerate(scans):
            values, pixels = _pack(scan.pixels)
            archive.writestr(zipfile.ZipInfo(f"{number}.values"), values)
            archive.writestr(zipfile.ZipInfo(f"{number}.pixels"), pixels)


def read_cache(path: Path) -> PreparedData:
    try:
        with zipfile.ZipFile(path) as archive, ThreadPoolExecutor(4) as pool:
            index = json.loads(archive.read(INDEX))
            if index["format_version"] > FORMAT_VERSION:
                raise DenoiseError(f"{path} was written by a newer version. Prepare it again.")
            pending: dict[str, list] = {"train": [], "validation": []}
            for number, entry in enumerate(index["scans"]):
                parts = [archive.read(f"{number}.{part}") for part in ("values", "pixels")]
                pending[entry["split"]].append(pool.submit(_restore, entry, *parts))
            train, validation = ([job.result() for job in jobs] for jobs in pending.values())
            placements = [SplitEntry(*row) for row in index["placements"]]
            return PreparedData(index["kind"], train, validation, placements)
    except (OSError, zipfile.BadZipFile, zlib.error, KeyError, ValueError) as error:
        raise DenoiseError(
            f"{path} is not a readable cache ({error}). "
            "Give a folder of scans, or a file written by training/prepare.py."
        ) from error


def _describe(scan: PreparedScan, split: str) -> dict[str, Any]:
    optional = {"bvals": scan.bvals, "bvecs": scan.bvecs, "spacing": scan.spacing}
    known = {key: np.asarray(item).tolist() for key, item in optional.items() if item is not None}
    layout = {"shape": scan.pixels.shape, "type": scan.pixels.dtype.str}
    return {"name": scan.name, "split": split, **layout, **known}


def _restore(entry: dict[str, Any], values: bytes, pixels: bytes) -> PreparedScan:
    bvals, bvecs = (np.array(entry[key]) if key in entry else None for key in ("bvals", "bvecs"))
    spacing = tuple(entry["spacing"]) if "spacing" in entry else None
    array = _unpack(np.frombuffer(values, entry["type"]), pixels, tuple(entry["shape"]))
    return PreparedScan(entry["name"], array, bvals, bvecs, spacing)


def _rank_type(count: int) -> np.dtype:
    return np.min_scalar_type(count - 1).newbyteorder("<")


def _mean(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The mean of unsigned integers, rounded down, without overflow."""
    return (first & second) + ((first ^ second) >> 1)


def _pack(array: np.ndarray) -> tuple[bytes, bytes]:
    """Store each pixel's rank among the values, less the mean rank above it and to its left."""
    values = np.unique(array)
    ranks = np.searchsorted(values, array).astype(_rank_type(len(values)))
    padded = np.pad(ranks.reshape(*array.shape[:2], -1), ((1, 0), (1, 0), (0, 0)))
    errors = (padded[1:, 1:] - _mean(padded[:-1, 1:], padded[1:, :-1])).view(f"<i{ranks.itemsize}")
    # Folding the sign into the lowest bit leaves the upper bytes mostly zero.
    folded = (errors << 1) ^ (errors >> (8 * ranks.itemsize - 1))
    byte_planes = np.ascontiguousarray(folded)[..., None].view(np.uint8).T
    # What is left is noise, in which a search for repeated strings only costs time and space.
    packer = zlib.compressobj(memLevel=8, strategy=zlib.Z_RLE)
    return values.tobytes(), packer.compress(byte_planes.tobytes()) + packer.flush()


def _unpack(values: np.ndarray, pixels: bytes, shape: tuple[int, ...]) -> np.ndarray:
    rank_type, (rows, columns) = _rank_type(len(values)), shape[:2]
    unpacked = np.frombuffer(zlib.decompress(pixels), np.uint8)
    byte_planes = unpacked.reshape(rank_type.itemsize, -1, columns, rows)
    folded = np.ascontiguousarray(byte_planes.T).view(rank_type)[..., 0]
    padded = np.pad((folded >> 1) ^ -(folded & 1), ((1, 0), (1, 0), (0, 0)))
    # Each anti-diagonal needs only the one before, and is an evenly spaced slice of `flat`.
    flat = padded.reshape((rows + 1) * (columns + 1), -1)
    for diagonal in range(2, rows + columns + 1):
        start = diagonal + columns * max(1, diagonal - columns)
        stop = diagonal + columns * min(rows, diagonal - 1) + 1
        left = flat[start - 1 : stop - 1 : columns]
        above = flat[start - columns - 1 : stop - columns - 1 : columns]
        flat[start:stop:columns] += _mean(left, above)
    return values[padded[1:, 1:]].reshape(shape)
