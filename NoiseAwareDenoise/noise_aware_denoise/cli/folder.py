"""A folder of scans into a mirrored tree."""

import math
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

from ..errors import DenoiseError
from ..files import bids
from ..files.finding import Found
from ..files.outputs import Output, check_outputs, exists, identities, write_outputs
from ..files.record import PROGRAM
from ..files.sidecars import read_json, write_json
from .console import Console
from .job import EXTRAS, Job, expand

_SMALL = 32 << 20  # bytes on disk; larger scans are never in memory two at a time


def run_folder(found: list[Found], output: Path, options: Namespace) -> int:
    root = bids.dataset_root(options.input)
    jobs = _jobs([scan for scan in found if not scan.skipped], output, root, options)
    _check(jobs, output, options)
    if root:
        _describe_derivatives(root, output)
    index, count = options.shard or (1, 1)
    jobs = jobs[index - 1 :: count]
    waiting = [job for job in jobs if options.force or not exists(_place(job))]
    with Console(options.quiet, len(waiting), f"Denoising {len(waiting)} scans") as console:
        skipped = [scan for scan in found if scan.skipped][index - 1 :: count]
        for scan in skipped:
            console.say(f"Skipped {scan.path}: {scan.skipped}")
        failed = _run_all(waiting, console)
    summary = (
        f"{len(waiting) - failed} denoised, {len(jobs) - len(waiting)} already done, "
        f"{len(skipped)} skipped, {failed} failed."
    )
    (console.warn if failed else console.say)(summary)
    return 1 if failed else 0


def _jobs(scans: list[Found], output: Path, root: Path | None, options: Namespace) -> list[Job]:
    patterns = {role: getattr(options, role) for role in (*EXTRAS, "mask")}
    for role in EXTRAS:
        if patterns[role] and "{}" not in str(patterns[role]):
            raise DenoiseError(
                f"--{role.replace('_', '-')} names one file, and the input is a folder of scans. "
                f"Put {{}} where each scan's name goes, as in '{{}}_{patterns[role].name}'."
            )
    # Masks and maps that lie among the scans are not scans.
    others = {
        expand(pattern, scan.name).resolve()
        for pattern in filter(None, patterns.values())
        for scan in scans
    }
    jobs = []
    for scan in scans:
        if not others or scan.path.resolve() not in others:
            name = bids.derivative_name(scan.name) if root else scan.name
            metadata = bids.derivative_metadata(scan.name) if root else {}
            jobs.append(Job(scan, output / name, scan.name, options, True, metadata))
    if not jobs:
        wanted = "magnitude *_dwi image in this BIDS dataset" if root else "scan in this folder"
        raise DenoiseError(f"{options.input}: There is no {wanted}. Check the path.")
    return jobs


def _files(job: Job) -> tuple[Path, ...]:
    return (job.source.files if isinstance(job.source, Found) else ()) or (job.path,)


def _place(job: Job) -> Output:
    return Output(job.output, is_folder=_files(job) != (job.path,))


def _check(jobs: list[Job], output: Path, options: Namespace) -> None:
    """No output may be another scan's input, which that scan's own check could not know."""
    if output.exists() and not output.is_dir():
        raise DenoiseError(f"{output} is a file, and the input is a folder. Name a folder.")
    check_outputs([Output(output / ".probe")], [], force=True)
    inputs = identities(file for job in jobs for file in _files(job))
    for job in jobs:
        if identities([job.output]) & inputs:
            raise DenoiseError(
                f"{job.output} is an input, which is never overwritten. Name another folder."
            )
    for table in filter(None, (options.bval, options.bvec)):
        if not table.is_file():
            raise DenoiseError(f"{table}: There is no such file. Check the path.")
    if options.device != "auto":
        from ..runtime.device import choose_device

        choose_device(options.device)


def _describe_derivatives(root: Path, output: Path) -> None:
    path = output / bids.DESCRIPTION
    if not path.exists():
        fields = bids.derivative_description(root, output)
        write_outputs([(Output(path), lambda staged: write_json(staged, fields))])
    elif PROGRAM not in str(read_json(path).get("GeneratedBy")):
        raise DenoiseError(
            f"{output} is another BIDS dataset. Name a new folder, such as "
            f"{root / 'derivatives' / 'noise-aware-denoise'}."
        )


def _is_small(job: Job) -> bool:
    sizes = (file.stat().st_size if file.exists() else math.inf for file in _files(job))
    return sum(sizes) < _SMALL


def _run_all(jobs: list[Job], console: Console) -> int:
    """The next scan is read, and the last one written, while the network runs. Counts failures."""
    failures = []

    def attempt(job: Job, step: Callable[[], object]) -> bool:
        try:
            step()
        except (DenoiseError, MemoryError) as error:
            message = str(error) if isinstance(error, DenoiseError) else "Out of memory."
            named = message.startswith(str(job.path))
            console.warn(f"Failed: {message}" if named else f"Failed: {job.path}: {message}")
            failures.append(job)
            job.release()
            return False
        return True

    def finish(job: Job) -> None:
        if attempt(job, job.write):
            for warning in job.warnings:
                console.warn(f"Warning: {job.path}: {warning}")
            console.say(job.summary)
        job.release()

    def show(index: int, done: float) -> None:
        console.show(index + done)

    ahead: Future[bool] | None = None
    written: Future[None] | None = None
    with ThreadPoolExecutor(2) as pool:
        for index, job in enumerate(jobs):
            is_read = ahead.result() if ahead else attempt(job, job.read)
            following = jobs[index + 1 : index + 2]
            overlaps = bool(following) and all(map(_is_small, (job, *following)))
            ahead = pool.submit(attempt, following[0], following[0].read) if overlaps else None
            if is_read and attempt(job, partial(job.denoise, partial(show, index))):
                if written:
                    written.result()
                written = pool.submit(finish, job)
            if written and not overlaps:
                written.result()
    return len(failures)
