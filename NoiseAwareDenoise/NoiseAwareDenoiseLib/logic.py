"""What the module does, without its panel.

`denoise`, `load` and `save` return when they are done, for the Python console and scripts.
Their `start_` twins return a Job at once, for the panel.
"""

import itertools
import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from noise_aware_denoise import DenoiseError
from noise_aware_denoise.result import NoiseEstimate
from noise_aware_denoise.suitability import comes_as_series

from . import install, task_requests
from .jobs import Job, JobRunner
from .nodes import origin, volumes
from .nodes.input_image import InputImage, grey_blocks, inspect
from .nodes.loading import LoadedScan
from .nodes.placement import place_reread
from .nodes.volumes import PREFIX, Node
from .outcome import Outcome, Report, results_of
from .settings import Settings
from .steps import Steps

OnEnd = Callable[[Job], None] | None
PathLike = str | os.PathLike[str]
HAS_REREAD = "Slicer's import lost this series' structure, so its files were read again."
_REREAD = PREFIX + "Reread"  # the role of the node that was read again from another's files


class Logic:
    def __init__(self) -> None:
        self.runner = JobRunner()
        self._outcomes: list[Outcome] = []

    def denoise(self, node: Node | Sequence[Node], mask: Node = None, **settings: Any) -> Any:
        """Denoise a node into a new node, and return that. The input is not changed.

        Args:
            node: A scalar, vector, diffusion-weighted, MultiVolume or sequence node. A list of
                volumes on one grid is denoised as one diffusion series, and gives a list.
            mask: A segmentation or label map, outside which the image stays as it is.
            settings: Any fields of `Settings`, such as `noise_level="2%"` or `bvals=[0, 1000]`.

        Raises:
            DenoiseError: With the cause and the remedy. No result has been added to the scene.
        """
        several = isinstance(node, list | tuple)
        job = self.start_denoise(list(node) if several else [node], Settings(**settings), mask)
        outcome = self.runner.wait(job)
        if not several and outcome.inputs[0] is not volumes.whole(node):
            logging.warning(HAS_REREAD)
        for warning in outcome.report.warnings:
            logging.warning(warning)
        return list(outcome.results) if several else outcome.results[0]

    def load(self, path: PathLike) -> Node:
        """Load and show any scan that the command line reads, with its gradient table."""
        node = self.runner.wait(self.start_load(path))
        volumes.show_in_slice_views(node)
        return node

    def save(self, result: Node, path: PathLike, overwrite: bool = False) -> Path:
        """Save a result in the format of `path`'s ending. No ending means a DICOM folder."""
        for note in self.runner.wait(self.start_save(self.outcome_of(result), path, overwrite)):
            logging.warning(note)
        return Path(path).absolute()

    def save_dicom(self, result: Node, folder: PathLike) -> Path:
        """Save a result in `folder` as a derived series of its original's study; return where."""
        return self.save(result, unused_path(Path(folder), "Denoised", ""))

    def outcome_of(self, result: Node) -> Outcome:
        """The run that made a result: its other nodes, its report, and `set_strength`."""
        self.forget_deleted()
        for outcome in self._outcomes:
            if result in outcome.results:
                return outcome
        if not result.GetAttribute(PREFIX + "Report"):
            raise DenoiseError("That node is not a result of NoiseAwareDenoise.")
        self._outcomes.append(Outcome.from_scene(result))
        return self._outcomes[-1]

    def latest_outcome(self, node: Node) -> Outcome | None:
        """The last run on a node, of those whose nodes are all still there."""
        outcomes = map(self.outcome_of, reversed(results_of(node)))
        return next((outcome for outcome in outcomes if outcome.intact), None)

    def forget_deleted(self) -> None:
        self._outcomes = [outcome for outcome in self._outcomes if outcome.intact]
        for outcome in self._outcomes:
            outcome.forget_deleted()

    def start_denoise(
        self, nodes: list[Node], settings: Settings, mask: Node = None, on_end: OnEnd = None
    ) -> Job:
        """Begin a run. The job's value is its Outcome."""
        if not 0 <= settings.strength <= 1:
            raise DenoiseError(f"The strength must lie between 0 and 1: {settings.strength}.")
        image = inspect(nodes, settings.kind, settings.bvals)
        image.require_usable()
        install.ensure(task_requests.requirements(image))

        def steps() -> Steps[Outcome]:
            nonlocal image
            if image.needs_rereading:
                node = yield from self._reread(image.nodes[0], settings.kind)
                image = inspect([node], settings.kind, settings.bvals)
                image.require_usable()
            return (yield from self._denoise(image, settings, mask))

        return self.runner.start(Job(steps(), lambda: image.require_unchanged(), on_end))

    def start_estimate(
        self, image: InputImage, settings: Settings, mask: Node, on_end: OnEnd
    ) -> Job:
        """Measure the noise, which also warms the worker. The job's value is a NoiseEstimate."""

        def steps() -> Steps[NoiseEstimate]:
            arguments, blocks = task_requests.for_engine(image, settings, mask)
            # Stopping the worker would cost the next job the time that torch takes to load.
            call = self.runner.worker.call("estimate", arguments, blocks, let_finish=True)
            reply = yield from call
            return NoiseEstimate(reply["sigma"], reply["span"])

        return self.runner.start(Job(steps(), image.require_unchanged, on_end, preemptible=True))

    def start_load(self, path: PathLike, on_end: OnEnd = None) -> Job:
        """The job's value is the new node. Whether the models suit it is judged when it is used."""
        install.ensure(install.for_reading(Path(path)))
        # A kind spares it any refusal. As "dwi", a radiograph with a position would be a slice.
        header = origin.dicom_header(Path(path))
        is_picture = header and not comes_as_series(str(header.get("Modality") or ""))
        steps = self._load([str(Path(path).absolute())], "panoramic" if is_picture else "dwi")
        return self.runner.start(Job(steps, None, on_end))

    def start_reread(self, image: InputImage, kind: str | None, on_end: OnEnd) -> Job:
        """Load an image's files again, with this module's reader. The job's value is the node."""
        steps = self._reread(image.nodes[0], kind)
        return self.runner.start(Job(steps, image.require_unchanged, on_end))

    def start_save(
        self, outcome: Outcome, path: PathLike, overwrite: bool = False, on_end: OnEnd = None
    ) -> Job:
        """The job's value is a list of notes for the user."""

        def require_intact() -> None:
            if not outcome.intact:
                raise DenoiseError("The result or its original was deleted.")

        def steps() -> Steps[list[str]]:
            blocks = grey_blocks(outcome.inputs + outcome.results)
            # Stopping the worker would leave its staging folder among the user's files.
            reply = yield from self.runner.worker.call(task, arguments, blocks, let_finish=True)
            return reply["notes"]

        require_intact()
        task, arguments = task_requests.for_saving(outcome, Path(path).absolute(), overwrite)
        install.ensure(install.for_writing(Path(path), origin.main_file(outcome.inputs[0])))
        return self.runner.start(Job(steps(), require_intact, on_end, cancellable=False))

    def _load(self, files: list[str], kind: str | None) -> Steps[Node]:
        scan, arguments = LoadedScan(), {"files": files, "kind": kind}
        reply = yield from self.runner.worker.call("load", arguments, (), scan.allocate)
        return scan.add_to_scene(reply)

    def _reread(self, node: Node, kind: str | None) -> Steps[Node]:
        if not node.GetNodeReference(_REREAD):
            path = origin.main_file(node)
            again = yield from self._load(origin.series_in_database(path) or [str(path)], kind)
            place_reread(volumes.shown(again), volumes.shown(node))
            node.SetNodeReferenceID(_REREAD, again.GetID())
        return node.GetNodeReference(_REREAD)

    def _denoise(self, image: InputImage, settings: Settings, mask: Node) -> Steps[Outcome]:
        first = volumes.frames(image.nodes[0])[0]
        results = [volumes.blank_like(node) for node in image.nodes]
        noise_map = volumes.scalar_like(first)
        arguments, blocks = task_requests.for_engine(image, settings, mask)
        arguments |= {"noise_level": settings.noise_level, "keep_floor": settings.keep_floor}
        destinations = volumes.blocks([*results, noise_map])
        reply = yield from self.runner.worker.call(
            "denoise", arguments, blocks, lambda _reply: destinations
        )

        report = Report(**reply["report"])
        outcome = Outcome(
            image.nodes,
            results,
            replace(settings, kind=image.kind, bvals=image.bvals, strength=1.0),
            replace(report, warnings=list(dict.fromkeys(image.warnings + report.warnings))),
            spare_noise_map=noise_map,
        )
        if settings.removed:
            outcome.removed = [volumes.blank_like(node) for node in image.nodes]
        if settings.adc and image.gives_adc:
            outcome.adc = [volumes.scalar_like(first), volumes.scalar_like(first)]
            yield from outcome.fit_adc(grey_blocks(image.nodes), outcome.adc[0])
        yield from outcome.blend(settings.strength)
        # In one step and last of all, so that a run that is cut short leaves no node.
        outcome.add_to_scene()
        self._outcomes.append(outcome)
        return outcome


def unused_path(folder: Path, stem: str, ending: str) -> Path:
    names = (f"{stem} {n}{ending}" if n > 1 else stem + ending for n in itertools.count(1))
    return next(path for name in names if not os.path.lexists(path := folder / name))
