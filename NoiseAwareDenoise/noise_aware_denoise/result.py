"""What a run gives back."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float32]
ALREADY_DENOISED = "This image was already denoised. Doing so twice removes detail."
NO_BVALS = "No b-values were found, so it is taken to be a diffusion series without them."


@dataclass(frozen=True)
class ShellQuality:
    """`snr` is the median denoised signal in tissue over the noise found; None with no noise."""

    bvalue: float | None
    volumes: int
    snr: float | None


@dataclass(frozen=True)
class Quality:
    """Evidence from the scan itself, in tissue and inside any mask, for a run at full strength.

    Attributes:
        removed_over_noise: The RMS of what was removed, over the noise found.
        edge_loss: The share of their contrast that the strongest edges lost, which is how far
            what was removed follows the anatomy.
        shells: A series' shells, from the least to the most weighted.
        outlier_volumes: Input volumes that disagree with their shell, counting from 0.
        outlier_slices: (volume, slice) pairs that do so in the other volumes.
        withheld_gain: With `cross_validate`, the fall in the squared error with which withheld
            directions are predicted, as a share.
        grain_before: The RMS of fine detail in a radiograph's smooth areas, in image units,
        grain_after: and the same in the result.
        warnings: Why the run is doubtful. They are among the result's warnings too.
    """

    removed_over_noise: float
    edge_loss: float
    shells: tuple[ShellQuality, ...] = ()
    outlier_volumes: tuple[int, ...] = ()
    outlier_slices: tuple[tuple[int, int], ...] = ()
    withheld_gain: float | None = None
    grain_before: float | None = None
    grain_after: float | None = None
    warnings: tuple[str, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        """Every field, ready for `json.dumps`."""
        return asdict(self)

    def summary(self) -> str:
        """The main figures in one line."""
        parts = []
        if self.grain_before is not None:
            parts.append(f"Grain {self.grain_before:.3g} before and {self.grain_after:.3g} after")
        shells = self.shells if len(self.shells) <= 4 else (self.shells[0], self.shells[-1])
        snrs = [
            f"{shell.snr:.1f}" + ("" if shell.bvalue is None else f" at b={shell.bvalue:.0f}")
            for shell in shells
            if shell.snr is not None
        ]
        if snrs:
            parts.append(f"SNR {', '.join(snrs)}")
        parts.append(f"Removed {self.removed_over_noise:.2f} of the noise found")
        parts.append(f"Edges lost {self.edge_loss:.0%}")
        if self.outlier_volumes or self.outlier_slices:
            volumes, slices = len(self.outlier_volumes), len(self.outlier_slices)
            parts.append(f"Outlying volumes: {volumes}, slices: {slices}")
        if self.withheld_gain is not None:
            parts.append(f"Withheld directions predicted {self.withheld_gain:.0%} better")
        return ". ".join(parts) + "."


@dataclass(frozen=True)
class Result:
    """A denoised scan. Arrays are float32, in the input's units.

    Attributes:
        image: The denoised scan, in the input's shape.
        residual: What was removed: input minus `image`.
        sigma: The noise's standard deviation at each pixel, as estimated or given. For a series
            it is one (x, y, z) map, that of the weighted volumes.
        volume_scales: For a series, each volume's noise level relative to `sigma`, which is 0
            for a volume that was passed through. Otherwise None.
        noise_percent: The typical `sigma` in tissue, in the unit of `noise_level="5%"`.
        model: The model's catalogue name, or the weight file's name.
        device: Where the network ran.
        warnings: What the user should know before trusting the result.
        quality: Evidence of whether the run worked. None if there is too little image to judge.
    """

    image: FloatArray
    residual: FloatArray
    sigma: FloatArray
    volume_scales: FloatArray | None
    noise_percent: float
    model: str
    device: str
    warnings: tuple[str, ...]
    quality: Quality | None = None


@dataclass(frozen=True)
class NoiseEstimate:
    """The typical noise in tissue: `sigma` in image units, and as a percentage of `span`."""

    sigma: float
    span: float

    @property
    def percent(self) -> float:
        return 100 * self.sigma / self.span if self.span else 0.0
