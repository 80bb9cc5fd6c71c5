"""One scan's way from its files to its outputs, in three steps that a folder's run overlaps."""

import os
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..errors import DenoiseError
from ..files import Found, bids, describe_run, read_mask, read_scan
from ..files.outputs import Output, check_outputs
from ..files.publishing import lock_of, publish, rehearse
from ..files.record import read_record
from ..files.sidecars import find_table
from ..files.writing import encode_scan, output_notes, plan_scan
from ..models.catalogue import find_model
from ..report.summary import headlines
from ..result import Result
from .arguments import BIDS_NAME
from .extras import EXTRAS, expand, extra_writer, plan_extra
from .settings import changed_settings, run_settings
from .side_inputs import noise_map_path, read_noise_map, read_phase


@dataclass(eq=False)
class ScanJob:
    """A scan, and where its outputs go.

    Attributes:
        label: What {} stands for in the extra outputs' names.
        stem: What {} stands for in the names of further inputs, such as the mask.
        in_folder: Whether it is one of a folder's scans, whose outputs the user did not name.
        is_derivative: Whether the output is part of a BIDS derivatives dataset.
        partners: The other runs with which it is denoised.
        finished: The outputs that an earlier run made: "image", or names from `EXTRAS`.
        file_notes: Warnings that name files, and so stay out of the report.
    """

    source: Found
    output: Path
    options: Namespace
    stem: Path
    label: Path
    in_folder: bool = False
    is_derivative: bool = False
    partners: Sequence[Found] = ()
    finished: set[str] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)
    file_notes: list[str] = field(default_factory=list)
    summary: str = ""
    figures: str = ""

    @property
    def path(self) -> Path:
        return self.source.path

    @property
    def files(self) -> tuple[Path, ...]:
        return self.source.all_files

    @property
    def size(self) -> int:
        """Bytes on disk. A file that cannot be reached is reported when it is read."""
        return sum(file.stat().st_size for file in filter(os.path.isfile, self.files))

    def side_files(self) -> dict[str, Path]:
        """The further inputs that the options name, and BIDS's phase image."""
        options = self.options
        noise_map = noise_map_path(options.noise_level)
        patterns = {"mask": options.mask, "noise_level": noise_map, "phase": options.phase}
        files = {role: path and expand(path, self.stem) for role, path in patterns.items()}
        files |= {"bval": options.bval, "bvec": options.bvec}
        if not (options.phase or options.no_phase or options.keep_floor):
            files["phase"] = bids.find_phase(self.path)
        return {role: path for role, path in files.items() if path}

    def extra_paths(self, kind: str = "dwi") -> dict[str, Path]:
        """In a folder, an ADC map is asked only of the diffusion scans."""
        roles = [role for role in EXTRAS if role != "adc" or kind == "dwi" or not self.in_folder]
        return {
            role: self.output.with_name(bids.derivative_name(self.source.name, *EXTRAS[role]).name)
            if pattern is BIDS_NAME
            else expand(pattern, self.label)
            for role in roles
            if (pattern := getattr(self.options, role))
        }

    def unread_output(self) -> Output:
        """The image's place, as far as it is known before the scan is read."""
        return Output(self.output, is_folder=bool(self.source.files))

    def is_done(self) -> bool:
        """Whether an earlier run made all that is asked. Raises if it had other settings."""
        output, options = self.unread_output(), self.options
        existing = output.existing()
        record = read_record(existing[0]) if existing and not lock_of(output).exists() else ""
        if options.force or not record:
            return False
        kind = "dwi" if " keep-floor=" in record else "panoramic"
        wanted = options.kind or (options.model and find_model(options.model).kind) or kind
        settings = self._settings(wanted)
        if changed := changed_settings(
            record, options.model, wanted, settings | self._content("image")
        ):
            raise DenoiseError(
                f"{self.output} was made with another {', '.join(changed)}. "
                "Name another output folder, or add --force to make it again."
            )
        extras = self.extra_paths(kind)
        self.finished = {"image"}
        for role, path in extras.items():
            record = read_record(path)
            if not changed_settings(record, options.model, kind, settings | self._content(role)):
                self.finished.add(role)
        return self.finished >= extras.keys()

    def read(self) -> None:
        """Read the scan, and check every output, all before torch is needed."""
        options = self.options
        scan = read_scan(self.source, options.kind, options.bval, options.bvec)
        if self.is_derivative:
            scan = replace(scan, metadata=bids.derivative_metadata(self.source.name, scan.metadata))
        self.scan = scan
        self._model = find_model(options.model, scan.kind)
        self.inputs, self.mask = [*scan.sources, self._model.path], scan.mask
        side_files, self.noise_level = self.side_files(), options.noise_level
        if noise_map := side_files.get("noise_level"):
            self.noise_level = read_noise_map(noise_map, scan, self.inputs)
        phase = side_files.get("phase")
        self.phase = read_phase(phase, scan, self.inputs) if phase else None
        if mask := side_files.get("mask"):
            inside = read_mask(mask, scan, self.inputs)
            self.mask = inside if scan.mask is None else inside & scan.mask
        outputs = {"image": plan_scan(self.output, scan)}
        for role, path in self.extra_paths(scan.kind).items():
            outputs[role] = plan_extra(role, path, scan, options)
        self.outputs = {
            role: replace(output, is_named=False) if self.in_folder else output
            for role, output in outputs.items()
            if role not in self.finished
        }
        check_outputs(list(self.outputs.values()), self.inputs, options.force)
        if image := self.outputs.get("image"):
            rehearse(image, lambda path: encode_scan(path, scan, scan.array, ""))
        self._recorded = self._settings(scan.kind)
        self.warnings, self.file_notes = list(scan.warnings), output_notes(self.output, scan)
        if scan.bvals is not None and 0 < scan.bvals.max() < options.b0_threshold:
            self.warnings.append(
                f"Every b-value is under {options.b0_threshold:g} and counts as unweighted. "
                "If they are not in s/mm^2, lower --b0-threshold."
            )

    def accept(self, result: Result) -> None:
        self._result = result
        self.figures = result.quality.summary() if result.quality else ""
        self.warnings += [text for text in result.warnings if text not in self.warnings]

    def write(self) -> None:
        writers = [(output, self._writer(role)) for role, output in self.outputs.items()]
        self.file_notes += publish(writers, self.inputs, self.options.force)
        result, paths = self._result, ", ".join(str(output.path) for output, _ in writers)
        self.summary = (
            f"Wrote {paths} (model {result.model}{' with phase' * (self.phase is not None)}, "
            f"noise {result.noise_percent:.2g}%, on {result.device})"
        )

    def release(self) -> None:
        """Let go of the arrays, which a folder's run must not pile up."""
        for name in ("scan", "mask", "noise_level", "phase", "_result"):
            vars(self).pop(name, None)

    def _settings(self, kind: str) -> dict[str, object]:
        roles = ("bval", "bvec") if kind == "dwi" and not self.source.files else ()
        tables = {role: path for role in roles if (path := find_table(self.path, role))}
        files = {**tables, **self.side_files()}
        return run_settings(self.options, kind, self.source, self.partners, files)

    def _content(self, role: str) -> dict[str, object]:
        """What an output's record adds to the settings."""
        content: dict[str, object] = {} if role == "image" else {"content": role}
        holders = [name for name in ("report", "quality") if getattr(self.options, name)]
        if self.options.cross_validate and role in (holders or ["image"]):
            content["cross_validate"] = "yes"
        return content

    def _writer(self, role: str) -> Callable[[Path], object]:
        scan, result = self.scan, self._result
        fields = {**self._recorded, **self._content(role), **headlines(result, self.warnings)}
        record = describe_run(result.model, self._model.path, **fields)
        if role == "image":
            return lambda path: encode_scan(path, scan, result.image, record)
        return extra_writer(role, scan, result, record, self.warnings, self.options)


def introduce(jobs: Sequence[ScanJob]) -> None:
    """Tell each of the runs that are denoised together about the others."""
    for job in jobs:
        job.partners = [other.source for other in jobs if other is not job]
