"""The bval, bvec and JSON files that lie beside an image."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import DenoiseError
from . import bids
from .formats import split_name
from .record import content_of, find_record
from .scan import Scan
from .text_tables import format_table, read_bvals, read_bvecs, read_text

RECORD_KEY = "Denoising"
PASSTHROUGH_KEY = "DerivedVolumes"


def beside(path: Path) -> dict[str, Path]:
    """Where an image's own sidecars belong."""
    stem = split_name(path)[0]
    return {role: path.with_name(f"{stem}.{role}") for role in ("bval", "bvec", "json")}


def find_table(path: Path, role: str) -> Path | None:
    """An image's "bval" or "bvec" file: its own, or the nearest that BIDS lets it inherit."""
    stem = split_name(path)[0]
    endings = (role, f"{role}s", role.upper(), f"{role}.txt")
    names = [f"{base}.{ending}" for base in (stem, path.name) for ending in endings]
    if stem == "data":  # as FSL and the Human Connectome Project name them
        names.append(f"{role}s")
    own = [path.with_name(name) for name in names if len(os.fsencode(name)) < 256]
    own = [file for file in own if file.exists() or file.is_symlink()]
    return next(iter(own or reversed(bids.inherited(path, role))), None)


def with_table(scan: Scan, bval: Path | None, bvec: Path | None) -> Scan:
    if bvec and not bval and scan.bvals is None:
        raise DenoiseError(
            f"There are directions in {bvec.name} but no b-values. "
            "Put the .bval file beside it, or use --bval."
        )
    files = {role: file for role, file in (("bval", bval), ("bvec", bvec)) if file}
    return replace(
        scan,
        bvals=read_bvals(bval, scan.volumes) if bval else scan.bvals,
        bvecs=read_bvecs(bvec, scan.volumes) if bvec else scan.bvecs,
        sidecars=files,
        sources=(*scan.sources, *files.values()),
    )


def read_json(path: Path) -> dict[str, Any]:
    try:
        fields = json.loads(read_text(path).strip() or "{}")
    except ValueError as error:
        raise DenoiseError(f"{path.name} is not valid JSON ({error}). Correct it.") from error
    if not isinstance(fields, dict):
        raise DenoiseError(f"{path.name} does not hold a JSON object in braces. Correct it.")
    return fields


def with_metadata(scan: Scan) -> Scan:
    """Add the JSON sidecar, over those that it inherits, and what they tell about the scan."""
    own = beside(scan.sources[0])["json"]
    files = bids.inherited(scan.sources[0], "json") or ([own] if own.exists() else [])
    files = [file for file in files if content_of(file) != "quality"]
    metadata = {key: value for file in files for key, value in read_json(file).items()}
    image_type = metadata.get("ImageType") or []
    if not isinstance(image_type, list):
        image_type = str(image_type).split("\\")
    info = replace(
        scan.info,
        modality=str(metadata.get("Modality") or "").strip().upper().replace("MRI", "MR"),
        image_type=tuple(map(str, image_type)),
    )
    listed = metadata.get(PASSTHROUGH_KEY)
    derived = listed if isinstance(listed, list) else []
    return replace(
        scan,
        info=info,
        metadata=metadata,
        passthrough=tuple(index for index in range(scan.volumes) if index in derived),
        record=scan.record or find_record(metadata.get(RECORD_KEY)),
        sources=(*scan.sources, *files),
    )


def write_sidecars(path: Path, scan: Scan, record: str) -> None:
    """A table that came from a file is copied byte for byte."""
    targets = beside(path)
    for role, table in (("bval", scan.bvals), ("bvec", scan.bvecs)):
        if role in scan.sidecars:
            shutil.copyfile(scan.sidecars[role], targets[role])
        elif table is not None:
            targets[role].write_bytes(format_table(table).encode())
    derived = {PASSTHROUGH_KEY: list(scan.passthrough)} if scan.passthrough else {}
    if scan.metadata or derived:
        write_json(targets["json"], {**scan.metadata, **derived, RECORD_KEY: record})


def write_json(path: Path, fields: dict[str, Any]) -> None:
    path.write_bytes(json.dumps(fields, indent=2).encode() + b"\n")
