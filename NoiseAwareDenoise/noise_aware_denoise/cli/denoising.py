"""Scans that have been read, through the engine: alone, or together where they share a grid."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import DenoiseError
from ..files import Scan
from .engine_call import EngineCall, Progress
from .job import ScanJob


def on_one_grid(first: Scan, second: Scan) -> bool:
    return (
        first.kind == second.kind == "dwi"
        and first.array.shape[:3] == second.array.shape[:3]
        and np.allclose(first.affine_or_default(), second.affine_or_default(), atol=0.01)
    )


def denoise_jobs(jobs: Sequence[ScanJob], progress: Progress) -> None:
    """Give each job its result."""
    sets: list[list[ScanJob]] = []
    for job in jobs:
        match = next((each for each in sets if _are_alike(each[0], job)), None)
        if match is None:
            sets.append([job])
        else:
            match.append(job)
    for index, together in enumerate(sets):

        def report(done: float, index: int = index) -> None:
            progress((index + done) / len(sets))

        try:
            results = together[0].options.standby.run(_engine_call(together), report)
        except DenoiseError as error:
            titles = ", ".join(job.source.title for job in together)
            raise DenoiseError(f"{titles}: {error}") from error
        for job, result in zip(together, results, strict=True):
            job.accept(result)
            if len(together) == 1 < len(jobs):
                job.warnings.append(
                    "It was denoised alone: the other runs differ in grid or phase."
                )


def _are_alike(first: ScanJob, second: ScanJob) -> bool:
    return on_one_grid(first.scan, second.scan) and (first.phase is None) == (second.phase is None)


def _engine_call(jobs: list[ScanJob]) -> EngineCall:
    options, scan = jobs[0].options, jobs[0].scan
    shared = {
        "model": options.model,
        "noise_level": jobs[0].noise_level,
        "strength": options.strength,
        "b0_threshold": options.b0_threshold,
        "spacing": None if scan.is_picture else scan.spacing,
        "keep_floor": options.keep_floor,
        "device": options.device,
        # In a folder, it is asked only of the diffusion scans.
        "cross_validate": options.cross_validate and (scan.kind == "dwi" or not jobs[0].in_folder),
    }
    runs = [_own_arguments(job) for job in jobs]
    keeps_residual = any("residual" in job.outputs for job in jobs)
    return EngineCall(scan.kind, runs, shared, options.threads, keeps_residual)


def _own_arguments(job: ScanJob) -> dict[str, Any]:
    names = ("array", "bvals", "bvecs", "passthrough")
    return {
        **{name: getattr(job.scan, name) for name in names},
        "mask": job.mask,
        "phase": job.phase,
    }
