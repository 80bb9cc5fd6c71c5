"""Any supported file, or a folder of one DICOM series, to a Scan."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..errors import DenoiseError
from ..result import ALREADY_DENOISED, NO_BVALS
from ..suitability import choose_kind
from . import sidecars
from .faults import explained
from .finding import Found, only_scan, subject_by_name
from .formats import format_by_content, handler
from .scan import Scan

PathLike = str | os.PathLike[str]


def read_scan(
    path: PathLike | Found,
    kind: str | None = None,
    bval: PathLike | None = None,
    bvec: PathLike | None = None,
    assume: str | None = None,
) -> Scan:
    """Read a scan with its sidecars, and refuse it if the models are not for it.

    `kind` overrules the detected kind and a refusal. `assume` does neither: it is the kind of a
    scan that does not tell. `bval` and `bvec` replace the scan's own table.
    """
    if not isinstance(path, Found) and os.path.isdir(path):
        path = only_scan(Path(path))
    main, files = (path.path, path.files) if isinstance(path, Found) else (Path(path), ())
    with explained(path.title if isinstance(path, Found) else main):
        format = _format(files[0] if files else main)
        if format == "dicom":
            scan = handler(format).read(main, files, kind, has_bvals=bval is not None)
        else:
            scan = handler(format).read(main)
        tables = [Path(file) if file else None for file in (bval, bvec)]
        if format == "nifti":
            scan = sidecars.with_metadata(scan)
        if format in ("nifti", "nrrd", "mif") and scan.bvals is None and kind != "panoramic":
            tables = [
                file or sidecars.find_table(main, role)
                for file, role in zip(tables, ("bval", "bvec"), strict=True)
            ]
        if scan.is_picture and kind != "dwi" and any(tables):
            raise DenoiseError("A radiograph has no gradient table. Leave out --bval and --bvec.")
        scan = _judged(replace(sidecars.with_table(scan, *tables), format=format), kind, assume)
    return replace(scan, subject=scan.subject or subject_by_name(main))


def read_map(path: PathLike, scan: Scan, sources: list[Path] | None = None) -> NDArray:
    """Read an image on a scan's grid, such as its noise. Its axes may be stored in another order.

    The files that were read are appended to `sources`.
    """
    path = Path(path)
    with explained(path):
        format = "dicom" if path.is_dir() else _format(path)
        if format == "dicom":
            raise DenoiseError(
                "A mask, map or phase cannot be DICOM or a folder. Save it as NIfTI, NRRD or PNG."
            )
        other: Scan = handler(format).read(path)
        if sources is not None:
            sources += other.sources
        values = other.array
        if scan.is_picture and values.shape[2:] == (1,):
            values = values[..., 0].T
        elif values.ndim >= 3 and other.affine is not None and scan.affine is not None:
            values = _onto_grid(values, other.affine, scan)
        if values.shape[:3] != scan.array.shape[:3]:
            raise DenoiseError(
                f"It is {_size(values.shape)} and the scan is {_size(scan.array.shape[:3])}. "
                "Give one that was made from this scan."
            )
    return values


def read_mask(path: PathLike, scan: Scan, sources: list[Path] | None = None) -> NDArray[np.bool_]:
    """As `read_map`, for a mask that is non-zero inside."""
    inside = np.nan_to_num(read_map(path, scan, sources)) != 0
    with explained(Path(path)):
        if inside.ndim == 4:
            raise DenoiseError(f"The mask has {inside.shape[3]} volumes. Give a mask of one.")
        if not inside.any():
            raise DenoiseError("The mask is empty. It should be non-zero where to denoise.")
    return inside


def _size(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape))


def _format(path: Path) -> str:
    size = path.stat().st_size
    if not path.is_file():
        raise DenoiseError("This is not an ordinary file. Give the path of a file.")
    if not size:
        raise DenoiseError("The file is empty. Copy or export it again.")
    format = format_by_content(path)
    if format is None:
        raise DenoiseError(
            "This is not a kind of file that can be denoised. Give DICOM, NIfTI, NRRD, MRtrix, "
            "PNG, TIFF, JPEG or BMP"
            + (", unpacking it first." if path.suffix in (".zip", ".gz") else ".")
        )
    return format


def _judged(scan: Scan, kind: str | None, assume: str | None) -> Scan:
    """Settle the kind, put a radiograph into rows and columns, and note what is unusual."""
    if not scan.array.size:
        raise DenoiseError("The image has no pixels. Export it again.")
    # GE and Philips state a b-value of 0 in every MR file, whatever its sequence.
    has_table = scan.bvals is not None and (scan.format != "dicom" or bool(scan.bvals.any()))
    info = replace(scan.info, has_bvals=scan.info.has_bvals or has_table)
    chosen, doubts = choose_kind(info, scan.array, kind, assume)
    if chosen == "panoramic" and not scan.is_picture:
        spacing = scan.spacing and scan.spacing[1::-1]
        scan = replace(scan, array=scan.array[..., 0].T, spacing=spacing, bvals=None, bvecs=None)
    notes = [*scan.warnings, *doubts]
    if scan.record:
        notes.append(ALREADY_DENOISED)
    if scan.volumes > 1 and scan.bvals is None:
        notes.append(f"{NO_BVALS} If you have them, give them with --bval.")
    return replace(scan, kind=chosen, info=info, warnings=tuple(notes))


def _onto_grid(values: NDArray, affine: NDArray, scan: Scan) -> NDArray:
    mapping = np.linalg.inv(scan.affine_or_default()) @ affine
    steps = np.rint(mapping[:3, :3])
    order = np.argmax(abs(steps), axis=1)
    signs = steps[range(3), order]
    corner = np.where(signs < 0, np.array(scan.array.shape[:3]) - 1, 0)
    is_turned = sorted(order) == [0, 1, 2] and np.allclose(abs(signs), 1)
    if not is_turned or not np.allclose(mapping[:3, :3], steps, atol=0.01):
        raise DenoiseError("It has another voxel size or tilt. Resample it onto the scan.")
    turned = np.flip(
        values.transpose(*order, *range(3, values.ndim)), tuple(np.flatnonzero(signs < 0))
    )
    if turned.shape[:3] == scan.array.shape[:3] and not np.allclose(
        mapping[:3, 3], corner, atol=0.5
    ):
        raise DenoiseError("It lies elsewhere in space. Resample it onto the scan.")
    return turned
