"""What the chosen nodes hold, and whether the models are for it."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import slicer
from numpy.typing import NDArray

from noise_aware_denoise import DenoiseError
from noise_aware_denoise.diffusion.adc import fitted_bvals
from noise_aware_denoise.files import Scan
from noise_aware_denoise.files.pixels import made_grey
from noise_aware_denoise.limits import check_size
from noise_aware_denoise.result import ALREADY_DENOISED, NO_BVALS
from noise_aware_denoise.suitability import HeaderInfo, Verdict, decide, kind_name

from . import volumes
from .loading import COMPUTED_VOLUMES
from .node_info import NodeInfo
from .placement import CONTENT
from .volumes import Node

_SCALAR = "vtkMRMLScalarVolumeNode"


@dataclass(frozen=True)
class InputImage:
    """One image, which may be spread over several nodes.

    Attributes:
        detected: What it seems to be, in words; empty if that is unknown.
        kind: The kind to denoise it as; None if it is unknown or refused.
        count: How many volumes it has.
        obstacle: Why it cannot be denoised; empty if it can.
        needs_rereading: Whether Slicer's importer lost structure that its files have.
    """

    nodes: list[Node]
    detected: str
    kind: str | None
    count: int
    bvals: list[float] | None
    bvecs: list[list[float]] | None
    obstacle: str
    needs_rereading: bool
    warnings: list[str]
    fingerprint: list[Any]

    @property
    def passthrough(self) -> list[int]:
        """The volumes that the files call computed maps."""
        return json.loads(self.nodes[0].GetAttribute(COMPUTED_VOLUMES) or "[]")

    @property
    def gives_adc(self) -> bool:
        with suppress(DenoiseError):
            return len(fitted_bvals(self.bvals)) == self.count
        return False

    def require_usable(self) -> None:
        if self.obstacle:
            raise DenoiseError(self.obstacle)

    def require_unchanged(self) -> None:
        if not all(map(volumes.in_scene, self.nodes)):
            raise DenoiseError("The image was deleted, so the work on it was stopped.")
        if fingerprint(self.nodes) != self.fingerprint:
            raise DenoiseError("The image changed while it was being worked on. Denoise it again.")


def inspect(chosen: list[Node], kind: str | None = None, bvals: Any = None) -> InputImage:
    """Judge nodes as one image. `kind` and `bvals` are the user's word, if any."""
    if not chosen or not all(node and has_image(volumes.whole(node)) for node in chosen):
        raise DenoiseError("That node holds no image. Choose a volume, or a sequence of volumes.")
    nodes = list(dict.fromkeys(map(volumes.whole, chosen)))
    frames = [frame for node in nodes for frame in volumes.frames(node)]
    if not all(volumes.same_grid(frames[0], frame) for frame in frames):
        raise DenoiseError("The volumes are not all on one grid. Denoise each by itself.")

    infos = [NodeInfo(node) for node in nodes]
    first, count = infos[0], sum(info.count for info in infos)
    grid = frames[0].GetImageData().GetDimensions()
    shape = sorted(grid, key=lambda length: length == 1)  # a picture may lie in any plane
    verdict = _joint_verdict(infos, has_table=bvals is not None)
    decision = decide(
        verdict, (*shape, count) if count > 1 else tuple(shape), kind, option="its Kind"
    )
    needs_rereading = len(nodes) == 1 and (
        first.is_scrambled or (first.may_lack_table and bvals is None)
    )

    if decision.kind == "panoramic":
        bvals = None
    elif bvals is not None:
        bvals = np.asarray(bvals, float).ravel().tolist()
    else:
        bvals = _joined_bvals(infos)
    obstacle = decision.obstacle
    if not obstacle and bvals is not None and len(bvals) != count:
        obstacle = f"There are {len(bvals)} b-values for {count} volumes. Give one each, or none."
    if decision.kind and not obstacle:
        check_size((*grid, count), decision.kind)

    warnings = [*decision.warnings, *(text for info in infos for text in info.warnings)]
    if bvals is not None:  # typed since the files were read
        warnings = [text for text in warnings if not text.startswith(NO_BVALS)]
    if any(info.was_denoised for info in infos):
        warnings.append(ALREADY_DENOISED)
    return InputImage(
        nodes,
        detected=kind_name(verdict.kind, verdict.is_panoramic) if verdict.kind else "",
        kind=decision.kind,
        count=count,
        bvals=bvals,
        bvecs=first.bvecs if len(nodes) == 1 and decision.kind == "dwi" else None,
        obstacle="" if needs_rereading else obstacle,
        needs_rereading=needs_rereading,
        warnings=warnings,
        fingerprint=fingerprint(nodes),
    )


def grey_blocks(nodes: list[Node]) -> list[NDArray]:
    """The voxels to denoise: a picture's grey, and all that any other volume holds."""
    frames = [frame for node in nodes for frame in volumes.frames(node)]
    return [
        _grey(frame) if volumes.is_picture(frame) else volumes.voxels(frame) for frame in frames
    ]


def fingerprint(nodes: list[Node]) -> list[Any]:
    """A value that differs once the nodes' voxels do."""
    prints: list[Any] = []
    for node in map(volumes.whole, nodes):
        prints.append(node)
        for frame in volumes.frames(node) if has_image(node) else ():
            values = _values(frame)
            prints.append((values.GetMTime(), values.GetNumberOfValues()))
    return prints


def companions(node: Node) -> list[Node]:
    """The scene's other plain volumes that could belong to one exam with this one."""

    def is_plain(volume: Node) -> bool:
        alone = volume.GetClassName() == _SCALAR and volumes.whole(volume) is volume
        return alone and has_image(volume) and not volume.GetAttribute(CONTENT)

    if not is_plain(node):
        return []
    others = (other for other in slicer.util.getNodesByClass(_SCALAR) if other is not node)
    return [other for other in others if is_plain(other) and volumes.same_grid(node, other)]


def _joint_verdict(infos: list[NodeInfo], has_table: bool) -> Verdict:
    """The gravest of the nodes' verdicts. Several nodes, or b-values, make a diffusion series."""
    gravest = max(infos, key=lambda info: (info.verdict.final, info.verdict.refused))
    verdict = gravest.verdict
    if verdict.refused and len(infos) > 1:
        return replace(verdict, reason=f"{gravest.node.GetName()}: {verdict.reason}")
    if not verdict.refused and (len(infos) > 1 or has_table):
        doubts = [info.verdict.warning for info in infos if info.verdict.warning]
        return Verdict("dwi", warning=" ".join(dict.fromkeys(doubts)))
    return verdict


def _joined_bvals(infos: list[NodeInfo]) -> list[float] | None:
    bvals = [b for info in infos for b in info.bvals or ()]
    complete = all(info.bvals for info in infos)
    # Volumes of one exam that all say "b1000" are named after the protocol.
    return bvals if complete and (len(infos) == 1 or len(set(bvals)) > 1) else None


def _values(volume: Node) -> Any:
    points = volume.GetImageData().GetPointData()
    return points.GetScalars() or points.GetTensors()


def has_image(node: Node) -> bool:
    frames = volumes.frames(node)
    return bool(frames) and all(
        frame.IsA("vtkMRMLVolumeNode") and frame.GetImageData() and _values(frame)
        for frame in frames
    )


def _grey(picture: Node) -> NDArray:
    block = volumes.voxels(picture)
    channels = block.reshape(-1, *block.shape[2:])
    return made_grey(Scan(channels, HeaderInfo(()), ()), channels).array.reshape(
        *block.shape[:3], 1
    )
