"""New input nodes: a scan that the worker has read, and the generated samples."""

import numpy as np
import slicer
import vtk
from numpy.typing import NDArray
from vtk.util.numpy_support import get_vtk_array_type, vtk_to_numpy

from ..worker.client import Message
from . import volumes
from .volumes import PREFIX, Node

SAMPLE_NAMES = ("Sample radiograph", "Sample diffusion scan")
LOADED_FROM = PREFIX + "LoadedFrom"  # the DICOM files, one a line
COMPUTED_VOLUMES = PREFIX + "ComputedVolumes"  # those that the headers call maps, such as ADC


class LoadedScan:
    """Takes the reply of the worker's `load` task, first to make room and then to show it."""

    node: Node

    def allocate(self, reply: Message) -> list[NDArray]:
        self.node = _empty_node(reply["layout"], reply["affine"], reply["bvals"], reply["bvecs"])
        return volumes.blocks([self.node])

    def publish(self, reply: Message) -> Node:
        if reply["dicom"]:
            self.node.SetAttribute(LOADED_FROM, reply["dicom"])
        if reply["passthrough"]:
            self.node.SetAttribute(COMPUTED_VOLUMES, str(reply["passthrough"]))
        if reply["record"]:
            self.node.SetAttribute(PREFIX + "Record", reply["record"])
        return _show(self.node, reply["name"])


def load_samples() -> list[Node]:
    """Add a noisy radiograph and a noisy diffusion scan of nobody, and show the first."""
    from noise_aware_denoise import phantoms

    series = phantoms.noisy_diffusion_phantom()
    affine = np.diag([*series.spacing, 1])
    affine[:3, 3] = -np.multiply(series.spacing, series.signal.shape[:3]) / 2
    block = series.signal.transpose(2, 1, 0, 3)
    diffusion = _empty_node([(block.shape, "f4")], affine, series.bvals, series.bvecs)
    volumes.voxels(diffusion)[:] = block

    block = phantoms.noisy_dental_phantom()[None, :, :, None]
    radiograph = _empty_node([(block.shape, "u1")], np.diag([-0.2, -0.2, 1, 1]), None, None)
    volumes.voxels(radiograph)[:] = block

    _show(diffusion, SAMPLE_NAMES[1])
    return [_show(radiograph, SAMPLE_NAMES[0]), diffusion]


def _empty_node(
    layout: list, affine: NDArray, bvals: NDArray | None, bvecs: NDArray | None
) -> Node:
    """A DWI node for a scan with directions, a sequence for several blocks, or else a volume."""
    if len(layout) > 1:
        node = slicer.vtkMRMLSequenceNode()
        node.SetIndexName("volume")
        node.SetIndexUnit("")
        for n in range(len(layout)):
            node.SetDataNodeAtValue(slicer.vtkMRMLScalarVolumeNode(), str(n))
    elif bvecs is None:
        node = slicer.vtkMRMLScalarVolumeNode()
    else:
        node = slicer.vtkMRMLDiffusionWeightedVolumeNode()
        node.SetNumberOfGradients(len(bvecs))
        vtk_to_numpy(node.GetDiffusionGradients())[:] = bvecs
        vtk_to_numpy(node.GetBValues())[:] = bvals
        node.SetMeasurementFrameMatrix(vtk.vtkMatrix4x4())  # the directions are in RAS already
    if bvals is not None and bvecs is None:
        # Where Slicer's DICOM importer keeps the b-values of a series with no directions.
        node.SetAttribute("MultiVolume.FrameIdentifyingDICOMTagName", "Standard.B-value")
        node.SetAttribute("MultiVolume.FrameLabels", ",".join(f"{b:g}" for b in bvals))
    for frame, (shape, dtype) in zip(volumes.frames(node), layout, strict=True):
        frame.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(np.asarray(affine, float)))
        volumes.allocate(frame, shape, get_vtk_array_type(np.dtype(dtype)))
    return node


def _show(node: Node, name: str) -> Node:
    node.SetName(slicer.mrmlScene.GenerateUniqueName(name))
    slicer.mrmlScene.AddNode(node)
    application = slicer.app.applicationLogic()
    application.GetSelectionNode().SetActiveVolumeID(volumes.shown(node).GetID())
    application.PropagateVolumeSelection()
    return node
