"""What the module does, without its panel.

`denoise`, `load` and `save_dicom` return when they are done, for the Python console and scripts.
Their `start_` twins return a Job at once, for the panel.
"""

import json
import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from noise_aware_denoise import DenoiseError
from noise_aware_denoise.result import NoiseEstimate

from . import install
from .jobs import Job, Runner
from .nodes import dicom, volumes
from .nodes.loading import COMPUTED_VOLUMES, LoadedScan
from .nodes.mask import mask_on_grid
from .nodes.source import Source, grey_blocks, inspect
from .nodes.volumes import PREFIX, Node
from .outcome import Outcome, Report, results_of
from .settings import Settings
from .steps import Steps
from .worker.client import Message

OnEnd = Callable[[Job], None] | None


class Logic:
    def __init__(self) -> None:
        self.runner = Runner()
        self._outcomes: list[Outcome] = []

    def denoise(self, node: Node | Sequence[Node], mask: Node = None, **settings: Any) -> Any:
        """Denoise a node into a new node, and return that. The input is not changed.

        Args:
            node: A scalar, vector, diffusion-weighted, MultiVolume or sequence node. A list of
                volumes on one grid is denoised as one diffusion series, and gives a list.
            mask: A segmentation or label map, outside which the image stays as it is.
            settings: Any fields of `Settings`, such as `noise_level="2%"` or `bvals=[0, 1000]`.

        Raises:
            DenoiseError: With the cause and the remedy. Nothing has been added to the scene.
        """
        several = isinstance(node, list | tuple)
        job = self.start_denoise(list(node) if several else [node], Settings(**settings), mask)
        outcome = self.runner.wait(job)
        for warning in outcome.report.warnings:
            logging.warning(warning)
        return list(outcome.results) if several else outcome.results[0]

    def load(self, path: str | os.PathLike[str]) -> Node:
        """Load a diffusion scan with its b-values and directions."""
        return self.runner.wait(self.start_load(path))

    def save_dicom(self, result: Node, folder: str | os.PathLike[str]) -> Path:
        """Save a result in `folder` as a derived series of its original's study; return where."""
        return self.runner.wait(self.start_save_dicom(self.outcome_of(result), folder))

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
        source = inspect(nodes, settings.kind, settings.bvals)
        source.require_usable()
        install.ensure(install.FOR_DENOISING)
        steps = self._denoise(source, settings, mask)
        return self.runner.start(Job(steps, source.require_unchanged, on_end))

    def start_estimate(self, source: Source, settings: Settings, mask: Node, on_end: OnEnd) -> Job:
        """Measure the noise, which also warms the worker. The job's value is a NoiseEstimate."""

        def steps() -> Steps[NoiseEstimate]:
            arguments, blocks = _request(source, settings, mask)
            # Stopping the worker would cost the next job the time that torch takes to load.
            call = self.runner.worker.call("estimate", arguments, blocks, let_finish=True)
            reply = yield from call
            return NoiseEstimate(reply["sigma"], reply["span"])

        return self.runner.start(Job(steps(), source.require_unchanged, on_end, gives_way=True))

    def start_load(self, path: str | os.PathLike[str], on_end: OnEnd = None) -> Job:
        def steps() -> Steps[Node]:
            scan = LoadedScan()
            arguments = {"path": str(Path(path).absolute())}
            reply = yield from self.runner.worker.call("load", arguments, (), scan.allocate)
            return scan.publish(reply)

        header = dicom.file_header(Path(path))
        needed = install.FOR_LOADING_DICOM if header or Path(path).is_dir() else install.FOR_LOADING
        install.ensure(needed + install.decoders_for(dicom.compression(header)))
        return self.runner.start(Job(steps(), on_end=on_end))

    def start_save_dicom(
        self, outcome: Outcome, folder: str | os.PathLike[str], on_end: OnEnd = None
    ) -> Job:
        def require_intact() -> None:
            if not outcome.intact:
                raise DenoiseError("The result or its original was deleted.")

        def steps() -> Steps[Path]:
            arguments = {
                "parts": [
                    {
                        "files": paths,
                        "blocks": len(volumes.frames(node)),
                        "affine": volumes.ijk_to_ras(volumes.frames(node)[0]).tolist(),
                    }
                    for node, paths in zip(outcome.inputs, files, strict=True)
                ],
                "folder": str(Path(folder).absolute()),
                "settings": outcome.settings.to_text(),
                "model": outcome.report.model,
            }
            pairs = zip(outcome.inputs, outcome.results, strict=True)
            blocks = grey_blocks([node for pair in pairs for node in pair])
            # Stopping the worker would leave half-written files in the user's folder.
            call = self.runner.worker.call("save_dicom", arguments, blocks, let_finish=True)
            return Path((yield from call)["path"])

        require_intact()
        files = [dicom.source_files(node) for node in outcome.inputs]
        if not all(files):
            raise DenoiseError(dicom.NO_DICOM)
        install.ensure(install.decoders_for(dicom.compression(dicom.header(outcome.inputs[0]))))
        return self.runner.start(Job(steps(), require_intact, on_end, cancellable=False))

    def _denoise(self, source: Source, settings: Settings, mask: Node) -> Steps[Outcome]:
        first = volumes.frames(source.nodes[0])[0]
        results = [volumes.blank_like(node) for node in source.nodes]
        noise_map = volumes.scalar_like(first) if settings.noise_map else None
        arguments, blocks = _request(source, settings, mask)
        arguments |= {"noise_level": settings.noise_level, "keep_floor": settings.keep_floor}
        destinations = volumes.blocks([*results, noise_map] if noise_map else results)
        reply = yield from self.runner.worker.call(
            "denoise", arguments, blocks, lambda _reply: destinations
        )

        report = Report(**reply["report"])
        outcome = Outcome(
            source.nodes,
            results,
            replace(settings, kind=source.kind, bvals=source.bvals, strength=1.0),
            replace(report, warnings=list(dict.fromkeys(source.warnings + report.warnings))),
            noise_map=noise_map,
        )
        if settings.removed:
            outcome.removed = [volumes.blank_like(node) for node in source.nodes]
        if settings.adc and source.gives_adc:
            outcome.adc = [volumes.scalar_like(first), volumes.scalar_like(first)]
            yield from outcome.fit_adc(grey_blocks(source.nodes), outcome.adc[0])
        yield from outcome.blend(settings.strength)
        # In one step and last of all, so that a run that is cut short leaves no node.
        outcome.publish()
        self._outcomes.append(outcome)
        return outcome


def _request(source: Source, settings: Settings, mask: Node) -> tuple[Message, list[NDArray]]:
    blocks = grey_blocks(source.nodes)
    volume = volumes.placed(source.nodes[0])
    if mask:
        blocks.append(mask_on_grid(mask, volume))
    arguments = {
        "kind": source.kind,
        "masked": bool(mask),
        "model": settings.model,
        "device": settings.device,
        "bvals": source.bvals,
        "bvecs": source.bvecs,
        "passthrough": json.loads(source.nodes[0].GetAttribute(COMPUTED_VOLUMES) or "null"),
        "spacing": volume.GetSpacing() if source.kind == "dwi" else None,
    }
    return arguments, blocks
