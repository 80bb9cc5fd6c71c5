"""The apparent diffusion coefficient, by the one fit that every interface uses."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import DenoiseError
from ..limits import B0_THRESHOLD
from .shells import same_shell, zero_unweighted

ADC_UNIT = 1e-6  # mm^2/s


def fitted_bvals(bvals: ArrayLike | None, b0_threshold: float = B0_THRESHOLD) -> NDArray:
    """The b-values as the fit takes them. Refuses a table from which no ADC follows."""
    values = zero_unweighted([] if bvals is None else bvals, b0_threshold).ravel()
    known = values[np.isfinite(values)]
    if not known.size or same_shell(known.min(), known.max()):
        raise DenoiseError(
            "An ADC map needs two or more different b-values, such as 0 and 1000, and this scan "
            f"has {'one' if known.size else 'none'}. Give the whole series with its b-values."
        )
    return values


def acquired_bvals(
    bvals: ArrayLike, passthrough: Sequence[int], volume_scales: ArrayLike | None
) -> NDArray[np.float64]:
    """The b-values, with NaN for each volume that a fit must leave out.

    Those are the maps that a file's headers name, and the volumes that a run passed through, as
    its `volume_scales` tell: blank ones, and maps known by their pixels.
    """
    values = np.array(bvals, np.float64)
    values[list(passthrough)] = np.nan
    if volume_scales is not None and np.any(volume_scales):
        values[np.asarray(volume_scales) == 0] = np.nan
    return values


def adc_map(
    series: NDArray, bvals: ArrayLike | None, b0_threshold: float = B0_THRESHOLD
) -> NDArray[np.float32]:
    """Fit log(signal) to b by least squares, giving an (x, y, z) map in 1e-6 mm^2/s.

    `series` is (x, y, z, volume). A volume whose b-value is NaN is left out, which is how to
    exclude a derived one. So are samples of zero or less, which have no logarithm. A voxel that
    is left with one b-value, or whose signal rises with b, is 0.
    """
    values = fitted_bvals(bvals, b0_threshold)
    if series.ndim < 3 or series.shape[-1] != len(values):
        volumes = series.shape[-1] if series.ndim > 3 else 1
        raise DenoiseError(
            f"There are {len(values)} b-values for {volumes} volumes. Give one for each volume."
        )
    # Running sums, a volume at a time, so that a large series is never copied.
    count, sum_b, sum_bb, sum_log, sum_b_log = (
        np.zeros_like(series[..., 0], np.float64) for _ in range(5)
    )
    for index in np.flatnonzero(np.isfinite(values)):
        b, signal = values[index], series[..., index]
        positive = signal > 0
        log = np.log(np.where(positive, signal, 1), dtype=np.float64)
        count += positive
        sum_b += b * positive
        sum_bb += b * b * positive
        sum_log += log
        sum_b_log += b * log
    spread = count * sum_bb - sum_b**2
    fitted = spread > 1e-3 * sum_bb  # one shell, with a scanner's jitter in b, gives no slope
    decay = (sum_b * sum_log - count * sum_b_log) / np.where(fitted, spread, np.inf)
    return np.maximum(decay / ADC_UNIT, 0).astype(np.float32)
