"""The kinds of scan, and the largest of each that is accepted."""

import math
from collections.abc import Sequence
from typing import Literal

from .errors import DenoiseError

Kind = Literal["panoramic", "dwi"]
KINDS: tuple[Kind, ...] = ("panoramic", "dwi")

B0_THRESHOLD = 50.0  # s/mm^2; smaller b-values count as unweighted
MAX_PIXELS = 100_000_000
MAX_VOXELS = 2_000_000_000
MAX_VOLUMES = 2_000


def check_size(shape: Sequence[int], kind: str) -> None:
    """Refuse a (rows, columns) radiograph or an (x, y, z, volume) series that is too large."""
    size = math.prod(int(length) for length in shape)
    if kind == "panoramic" and size > MAX_PIXELS:
        raise DenoiseError(
            f"The radiograph has {size / 1e6:,.0f} megapixels and the limit is "
            f"{MAX_PIXELS // 10**6}. Crop it, or denoise it in parts."
        )
    if size > MAX_VOXELS:
        raise DenoiseError(
            f"The series has {size:,} voxels and the limit is {MAX_VOXELS:,}. "
            "Split it into shorter series."
        )
    if len(shape) == 4 and shape[3] > MAX_VOLUMES:
        raise DenoiseError(
            f"The series has {shape[3]:,} volumes and the limit is {MAX_VOLUMES:,}. "
            "Split it into shorter series."
        )
