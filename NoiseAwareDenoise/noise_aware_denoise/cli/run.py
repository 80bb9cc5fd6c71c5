"""The `run` command: one scan, several runs together, or a folder of scans."""

import os
from argparse import Namespace
from pathlib import Path

from ..errors import DenoiseError
from ..files import bids
from ..files.finding import Found, only_scan, subject_by_name, survey
from ..files.formats import split_name
from ..files.outputs import check_outputs, resolved
from ..models.catalogue import find_model
from .console import Console
from .denoising import denoise_jobs, on_one_grid
from .extras import check_patterns
from .folder import run_folder
from .job import ScanJob, introduce
from .side_inputs import noise_map_path


def main(options: Namespace) -> int:
    _check_options(options)
    source, (output, names_folder) = options.input, _parse_output(options.output)
    is_one = not os.path.isdir(source) or (split_name(output)[1] and not names_folder)
    if is_one or options.other_runs:
        return _run_named([_job(source, options.output, options), *_other_runs(options)], options)
    if resolved(source) == resolved(output):
        raise DenoiseError(f"{output} is the input, which is never overwritten. Name a new folder.")
    found = survey(source, exclude=output)
    scans = [scan for scan in found if not scan.skipped]
    if len(scans) == 1 and scans[0].files and scans[0].name == Path() and not options.shard:
        return _run_named([_job(scans[0], options.output, options)], options)
    options.standby.close()  # many scans share one import, and one crash must not fail the rest
    return run_folder(found, output, options)


def _check_options(options: Namespace) -> None:
    noise_map_path(options.noise_level)
    if options.model is not None:
        find_model(options.model, options.kind)
    for_bids = {
        "participant": options.level,
        "--participant-label": options.participant_label,
        "--together": options.together,
        "--raw-copy": options.raw_copy,
    }
    given = next((name for name, value in for_bids.items() if value), None)
    if given and not (os.path.isdir(options.input) and bids.dataset_root(options.input)):
        remedy = "Name each further run with --with." if options.together else "Check the path."
        raise DenoiseError(
            f"{given} is for a BIDS dataset, and {options.input} is not a folder with a "
            f"{bids.DESCRIPTION}. {remedy}"
        )


def _parse_output(text: str) -> tuple[Path, bool]:
    """The path, and whether it names a folder."""
    if not text:
        raise DenoiseError("The output's name is empty. Name a file or a folder.")
    path = Path(os.path.expanduser(text))
    return path, os.path.isdir(resolved(path)) or text.endswith(("/", os.sep))


def _job(source: Path | Found, output_text: str, options: Namespace) -> ScanJob:
    output, names_folder = _parse_output(output_text)
    if isinstance(source, Found):
        scan = source
    elif os.path.isdir(source):
        scan = only_scan(source)
    else:
        scan = Found(source, Path(source.name), subject_by_name(source))
    if names_folder and not scan.files:
        output /= scan.path.name
    stem = Path(split_name(resolved(scan.path) if scan.files else scan.path)[0])
    return ScanJob(scan, output, options, stem, stem)


def _other_runs(options: Namespace) -> list[ScanJob]:
    """--bval and --bvec are the first run's."""
    others = Namespace(**{**vars(options), "bval": None, "bvec": None})
    return [_job(Path(os.path.expanduser(a)), b, others) for a, b in options.other_runs]


def _run_named(jobs: list[ScanJob], options: Namespace) -> int:
    """Scans whose outputs the user named. Any fault ends the command."""
    if options.shard:
        raise DenoiseError("--shard splits a folder of scans, and this is one scan. Leave it out.")
    check_patterns(options, is_bids=False, is_many=len(jobs) > 1)
    introduce(jobs)
    for job in jobs:
        job.read()
        if job is not jobs[0] and not on_one_grid(jobs[0].scan, job.scan):
            raise DenoiseError(
                f"{job.path} and {jobs[0].path} are not diffusion runs on one grid, with the same "
                "size, position and axis order. Denoise each by itself."
            )
    if len(jobs) > 1:
        outputs = [output for job in jobs for output in job.outputs.values()]
        check_outputs(outputs, [path for job in jobs for path in job.inputs], options.force)
    with Console(options.quiet, 1, "Denoising") as console:
        denoise_jobs(jobs, console.show)
        for job in jobs:
            job.write()
            for warning in job.warnings + job.file_notes:
                console.warn(f"Warning: {f'{job.path}: ' if job.partners else ''}{warning}")
            console.say(job.summary)
            if job.figures:
                console.say(job.figures)
    return 0
