"""A scan as training sees it, whether it came from a file or from a prepared cache."""

from dataclasses import dataclass

import numpy as np

SPLITS = ("train", "validation", "test")


@dataclass(frozen=True, eq=False)
class PreparedScan:
    """One reference scan.

    Attributes:
        name: Its path within the data folder.
        array: float32 in the file's units: (rows, columns), or (x, y, z, volume).
        bvals: (volume,), if the scan has a gradient table.
        bvecs: (volume, 3), likewise.
        spacing: Voxel size in mm, if known.
    """

    name: str
    array: np.ndarray
    bvals: np.ndarray | None = None
    bvecs: np.ndarray | None = None
    spacing: tuple[float, ...] | None = None


@dataclass(frozen=True)
class PreparedData:
    """The scans of one kind that a run trains on, and those that choose its best weights."""

    kind: str
    train: list[PreparedScan]
    validation: list[PreparedScan]
