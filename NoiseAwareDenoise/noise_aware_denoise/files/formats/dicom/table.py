"""A series' gradient table, axes and metadata: dcm2niix's, checked against the headers."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....limits import B0_THRESHOLD
from ...gradients import LPS_TO_RAS, Table, from_world, to_world, unit
from ...scan import Scan, voxel_axes
from .converter import convert
from .frames import Weighting

_FAILED = (
    "dcm2niix reads this series differently or not at all, so its directions are unknown. "
    "Either its headers were stripped, or the temporary folder is full."
)
_NO_DIRECTIONS = (
    "Its headers give no directions, so the output has none. Anonymising can remove them: "
    "if you need them, export the series again with its private elements and image comments."
)
_UNSIGNED = (
    "Its directions come from b-matrices, which do not give their signs. "
    "Tensors are unaffected, but eddy-current correction needs the signs."
)


def with_table(scan: Scan) -> Scan:
    """Complete a series that has only its headers' b-values, NaN where they state none."""
    stated: list[Weighting] = [item.weighting for item in scan.layout.grid[0]]
    nominal = np.array([each.bval for each in stated], np.float64)
    is_weighted = nominal >= B0_THRESHOLD
    is_trace = is_weighted & [each.is_isotropic for each in stated]
    is_map = np.isin(range(scan.volumes), scan.passthrough)
    is_directed = is_weighted & ~is_trace & ~is_map & [any(each.direction) for each in stated]

    bvals, world = nominal.copy(), np.zeros((scan.volumes, 3))
    is_left_out, theirs = np.zeros(scan.volumes, bool), convert(scan.sources)
    if theirs and (places := _matches(theirs, scan)):
        scan = replace(_turned_like(theirs, scan), metadata=_without_guess(theirs.metadata, scan))
        is_left_out = ~np.isin(range(scan.volumes), places)
        # dcm2niix leaves directions in the scanner's frame unless it knows the scanner's maker.
        is_turned = "Manufacturer" in theirs.metadata
        if is_turned and theirs.bvals is not None and theirs.bvecs is not None:
            bvals[places] = theirs.bvals
            world[places] = to_world(theirs.bvecs, theirs.affine_or_default())
    elif not np.all(is_trace | is_map | (nominal < B0_THRESHOLD)):
        scan = replace(scan, unconvertible=scan.unconvertible or _FAILED)

    # dcm2niix takes no direction from a b-matrix, and writes no table for some enhanced files.
    for volume in np.flatnonzero(is_directed & ~world.any(axis=1)):
        if stated[volume].is_lps:
            world[volume] = unit(np.array([stated[volume].direction])) @ LPS_TO_RAS
            bvals[volume], is_left_out[volume] = nominal[volume], False
        elif scan.volumes > 1:
            scan = replace(scan, unconvertible=scan.unconvertible or _FAILED)

    # GE labels its baselines with the series' b-value and no direction, and dcm2niix makes them 0.
    # It does the same to a trace, which can be told by having no directions beside it.
    has_direction = world.any(axis=1)
    has_directions = bool(np.any(has_direction & (bvals >= B0_THRESHOLD)))
    is_baseline = ~has_direction & np.array([each.is_baseline for each in stated])
    keeps_nominal = is_weighted & (bvals == 0) & (is_trace | is_map | (not has_directions))
    bvals = np.where(is_baseline, 0, np.where(keeps_nominal, nominal, bvals))

    is_derived = is_map | (has_directions & ~has_direction & (is_trace | is_left_out))
    is_unsigned = np.any(is_directed & [each.is_from_b_matrix for each in stated])
    notes = [_UNSIGNED] if is_unsigned else []
    if has_directions:
        notes += _incomplete(stated, np.nan_to_num(bvals), has_direction | is_derived)
    elif not scan.unconvertible and _could_fit_tensor(bvals[is_weighted & ~is_trace & ~is_map]):
        notes.append(_NO_DIRECTIONS)
    return replace(
        scan,
        # Vendors leave the b-value out where it is zero.
        bvals=None if np.isnan(bvals).all() else np.nan_to_num(bvals),
        bvecs=from_world(world, scan.affine_or_default()) if has_direction.any() else None,
        passthrough=tuple(np.flatnonzero(is_derived).tolist()),
        warnings=(*scan.warnings, *notes),
    )


def _without_guess(metadata: dict[str, Any], scan: Scan) -> dict[str, Any]:
    """Where the header names no maker, dcm2niix takes others' scanners for Philips'."""
    is_stated = metadata.get("Manufacturer", "").upper() in scan.layout.manufacturer.upper()
    return {key: value for key, value in metadata.items() if is_stated or key != "Manufacturer"}


def _could_fit_tensor(bvals: Table) -> bool:
    """Whether six volumes share a b-value. Traces that are not labelled so seldom do."""
    return bool(np.any(np.unique(bvals, return_counts=True)[1] >= 6))


def _incomplete(stated: list[Weighting], bvals: Table, is_explained: NDArray) -> list[str]:
    """A note on volumes that have lost their b-value, their direction or a part of it."""
    volumes = []
    for volume, (each, bval) in enumerate(zip(stated, bvals, strict=True)):
        is_low = each.is_baseline or (each.bval is not None and each.bval < B0_THRESHOLD)
        lacks_bval = bval < B0_THRESHOLD and not is_low and math.hypot(*each.direction) > 0.5
        lacks_direction = not is_explained[volume] or len(each.direction) % 3
        if lacks_bval or (bval >= B0_THRESHOLD and lacks_direction):
            volumes.append(str(volume + 1))
    note = (
        f"The headers give no whole b-value and direction for volume {', '.join(volumes)} of "
        f"{len(stated)}. Check the gradient table, or export the series again."
    )
    return [note] if volumes else []


def _turned_like(theirs: Scan, scan: Scan) -> Scan:
    """Reverse the axes that dcm2niix reverses: its phase encoding and slice times refer to them."""
    flips = tuple(np.flatnonzero(_axis_cosines(theirs, scan) < 0).tolist())
    affine = scan.affine_or_default().copy()
    for axis in flips:
        affine[:, 3] += affine[:, axis] * (scan.array.shape[axis] - 1)
        affine[:, axis] *= -1
    return replace(
        scan,
        array=np.flip(scan.array, flips),
        mask=None if scan.mask is None else np.flip(scan.mask, flips),
        affine=affine,
        layout=replace(scan.layout, flips=flips),
    )


def _axis_cosines(theirs: Scan, scan: Scan) -> Table:
    first, second = (voxel_axes(each.affine_or_default()) for each in (theirs, scan))
    return np.sum(first * second, axis=0)


def _matches(theirs: Scan, scan: Scan) -> list[int]:
    """Ours for each of their volumes, which are fewer or reordered. Empty if the scans differ."""
    if (
        theirs.array.shape[:3] != scan.array.shape[:3]
        or min(abs(_axis_cosines(theirs, scan))) < 0.9
    ):
        return []
    candidates = _fingerprints(scan.array)
    found: list[int] = []
    for fingerprint in _fingerprints(theirs.array):
        distances = abs(candidates - fingerprint).max(axis=1)
        distances[found] = np.inf
        if distances.min() > 1e-3 * abs(fingerprint).max():
            return []
        found.append(int(distances.argmin()))
    return found


def _fingerprints(series: NDArray) -> NDArray[np.float64]:
    """Each volume's mean and root mean square."""
    volumes = np.moveaxis(series, 3, 0) if series.ndim == 4 else [series]
    voxels = (volume.ravel("K").astype(np.float64) for volume in volumes)
    return np.array([(v.mean(), np.sqrt(np.einsum("i,i", v, v) / v.size)) for v in voxels])
