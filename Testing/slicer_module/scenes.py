"""Small generated scans as the nodes that Slicer's loaders make."""

from functools import cache

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from noise_aware_denoise import phantoms

PICTURE_AXES = np.diag([-0.2, -0.2, 1, 1])
OBLIQUE = np.array([[1.96, -0.4, 0, -30], [0.4, 1.96, 0, -20], [0, 0, 2.5, 7], [0, 0, 0, 1]])
array = slicer.util.arrayFromVolume


@cache
def picture(shape=(96, 200)):
    return phantoms.noisy_dental_phantom(shape).astype(np.uint8)


@cache
def series():
    return phantoms.noisy_diffusion_phantom((32, 36, 6), *phantoms.gradient_table(directions=6))


def radiograph(pixels=None, axes=PICTURE_AXES, name="pan"):
    pixels = picture() if pixels is None else pixels
    kind = "vtkMRMLVectorVolumeNode" if pixels.ndim == 3 else None
    return slicer.util.addVolumeFromArray(pixels[None], axes, name, kind)


def volume(index, name):
    return slicer.util.addVolumeFromArray(series().signal[..., index].T, OBLIQUE, name)


def dwi():
    voxels = series().signal.transpose(2, 1, 0, 3).astype(np.int16)
    node = slicer.util.addVolumeFromArray(
        voxels, OBLIQUE, "dwi", "vtkMRMLDiffusionWeightedVolumeNode"
    )
    node.SetNumberOfGradients(7)
    node.SetDiffusionGradients(numpy_to_vtk(series().bvecs))
    node.SetBValues(numpy_to_vtk(series().bvals))
    node.SetMeasurementFrameMatrix(0, -1, 0, 1, 0, 0, 0, 0, 1)
    return node


def label_bvals(node):
    node.SetAttribute("MultiVolume.FrameIdentifyingDICOMTagName", "Siemens.B-value")
    node.SetAttribute("MultiVolume.FrameLabels", ",".join(map(str, series().bvals)))


def sequence():
    """A sequence and its browser, set up as Slicer's DICOM importer leaves them."""
    scene = slicer.mrmlScene
    node = scene.AddNewNodeByClass("vtkMRMLSequenceNode", "frames")
    for index in range(7):
        frame = volume(index, "frame")
        node.SetDataNodeAtValue(frame, str(index))
        scene.RemoveNode(frame)
    label_bvals(node)
    browser = scene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode")
    browser.SetAndObserveMasterSequenceNodeID(node.GetID())
    browser.SetSaveChanges(node, True)
    browser.SetOverwriteProxyName(node, True)
    return node, browser


def items(node):
    """A sequence's voxels, as (k, j, i, item)."""
    count = node.GetNumberOfDataNodes()
    return np.stack([array(node.GetNthDataNode(n)) for n in range(count)], axis=-1)


class MultiVolumeDisplay(slicer.vtkMRMLScalarVolumeDisplayNode):
    frame = 0

    def GetClassName(self):
        return "vtkMRMLMultiVolumeDisplayNode"

    def GetFrameComponent(self):
        return self.frame

    def SetFrameComponent(self, frame):
        if frame != self.frame:
            self.frame = frame
            self.Modified()


class MultiVolume(slicer.vtkMRMLScalarVolumeNode):
    """slicer-core lacks this class. These are the members that it adds to its base."""

    frames, label_name, labels = 0, "", None

    def GetClassName(self):
        return "vtkMRMLMultiVolumeNode"

    def GetNumberOfFrames(self):
        return self.frames

    def SetNumberOfFrames(self, frames):
        self.frames = frames

    def GetLabelName(self):
        return self.label_name

    def SetLabelName(self, name):
        self.label_name = name

    def GetLabelArray(self):
        return self.labels

    def SetLabelArray(self, labels):
        self.labels = numpy_to_vtk(vtk_to_numpy(labels), deep=True)


def multi_volume():
    node = MultiVolume()
    node.SetName("multi")
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(OBLIQUE))
    slicer.util.updateVolumeFromArray(node, series().signal.transpose(2, 1, 0, 3))
    node.SetNumberOfFrames(7)
    node.SetLabelName("sec/mm2")
    node.SetLabelArray(numpy_to_vtk(series().bvals))
    label_bvals(node)
    slicer.mrmlScene.AddNode(node)
    node.SetAndObserveDisplayNodeID(slicer.mrmlScene.AddNode(MultiVolumeDisplay()).GetID())
    return node


def transform(turn_about_x=0.0, shift=(0, 0, 0)):
    moving = vtk.vtkTransform()
    moving.Translate(shift)
    moving.RotateX(turn_about_x)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    node.SetMatrixTransformToParent(moving.GetMatrix())
    return node


def matrix(getter):
    found = vtk.vtkMatrix4x4()
    getter(found)
    return slicer.util.arrayFromVTKMatrix(found)


def data_nodes():
    kinds = ("vtkMRMLVolumeNode", "vtkMRMLVolumeDisplayNode", "vtkMRMLSequenceNode")
    return [node for kind in kinds for node in slicer.util.getNodesByClass(kind)]


def open_in_views(node):
    """What Slicer does with a volume that it has just loaded."""
    logic = slicer.app.applicationLogic()
    logic.GetSelectionNode().SetActiveVolumeID(node.GetID())
    logic.PropagateVolumeSelection()
    slicer.app.run_for(0.02)
    return node
