"""A model's figures, as on the cards, beside another model's and a peer's."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from noise_aware_denoise import denoise
from noise_aware_denoise.models.loading import Model
from training.data.scans import PreparedScan
from training.data.snr import LEAST_SNR, measure_snr

from . import peers, radiograph_figures, real_series
from .intervals import mean_interval
from .methods import INPUT
from .references import Reference
from .series_figures import under_rician_noise
from .tables import Figures, Row

ByMethod = dict[str, Figures]


def radiograph_by_method(
    reference: Reference, models: Mapping[str, Model], with_peers: bool, device: str
) -> ByMethod:
    def of(run: radiograph_figures.Run, for_impulses: radiograph_figures.Run) -> Figures:
        return {
            **radiograph_figures.as_acquired(reference, run),
            **radiograph_figures.under_real_grain(reference, run),
            **radiograph_figures.under_simulated_grain(reference, run),
            **radiograph_figures.under_five_noises(reference, for_impulses),
        }

    runs: dict[str, radiograph_figures.Run] = {INPUT: lambda noisy: noisy}
    runs |= {name: partial(_denoise_image, model, device) for name, model in models.items()}
    figures = {name: of(run, run) for name, run in runs.items()}
    if with_peers and peers.has_bm3d():
        figures["BM3D"] = of(peers.bm3d_for_grain, peers.bm3d_without_impulses)
    return figures


def series_by_method(
    reference: Reference, models: Mapping[str, Model], with_peers: bool, device: str, snr: float
) -> ByMethod:
    """Noise is added only to a series that has a shell clean enough to be a reference."""
    scan = reference.scan
    weighted = [one.snr for one in measure_snr(scan) if one.shell != "b = 0"]
    is_clean = max(weighted, default=np.inf) >= LEAST_SNR["dwi"]

    def of(run: Callable[..., NDArray]) -> Figures:
        real = real_series.as_acquired(reference, partial(run, keep_floor=True))
        simulated = is_clean and under_rician_noise(scan, snr, partial(run, keep_floor=False))
        return real | (simulated or {})

    runs: dict[str, Callable[..., NDArray]] = {INPUT: lambda noisy, keep_floor: noisy.array}
    runs |= {name: partial(_denoise_series, model, device) for name, model in models.items()}
    if with_peers and peers.has_dwidenoise():
        runs["dwidenoise"] = _dwidenoise
    return {name: of(run) for name, run in runs.items()}


def summary(by_scan: Sequence[ByMethod], models: Sequence[str]) -> Iterator[Row]:
    """One row for each figure and one column for each method, with the first model's lead."""
    for figure in dict.fromkeys(figure for scan in by_scan for figure in scan[INPUT]):
        scans = [scan for scan in by_scan if figure in scan[INPUT]]
        values = {name: np.array([scan[name][figure] for scan in scans]) for name in scans[0]}
        cells = {name: float(column.mean()) for name, column in values.items()}
        if len(models) == 2:
            difference = mean_interval(values[models[0]] - values[models[1]])
            cells |= {"Difference": difference.mean, "± (95%)": difference.half_width}
        yield {"Figure": figure, "Scans": len(scans), **_rounded(cells)}


def scan_rows(by_scan: Sequence[ByMethod]) -> Iterator[Row]:
    for number, scan in enumerate(by_scan, 1):
        for figure in scan[INPUT]:
            cells = {name: figures[figure] for name, figures in scan.items()}
            yield {"Scan": number, "Figure": figure, **_rounded(cells)}


def _rounded(cells: Mapping[str, float]) -> Row:
    return {name: "" if np.isnan(cell) else round(float(cell), 3) for name, cell in cells.items()}


def _denoise_image(model: Model, device: str, noisy: NDArray) -> NDArray:
    return denoise(noisy, "panoramic", model, device=device).image


def _denoise_series(model: Model, device: str, scan: PreparedScan, keep_floor: bool) -> NDArray:
    return denoise(
        scan.array,
        "dwi",
        model,
        bvals=scan.bvals,
        bvecs=scan.bvecs,
        spacing=scan.spacing,
        keep_floor=keep_floor,
        device=device,
    ).image


def _dwidenoise(scan: PreparedScan, keep_floor: bool) -> NDArray:
    if scan.pixels.shape[3] == 1:  # it refuses a lone volume, so that figure stays empty
        return np.full_like(scan.array, np.nan)
    if keep_floor:
        return peers.dwidenoise(scan.array)[0]
    return peers.dwidenoise_without_floor(scan.array)
