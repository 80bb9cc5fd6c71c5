"""Scalar, vector, diffusion, MultiVolume and sequence nodes, all seen the same way."""

import itertools
from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import NDArray
from vtk.util.numpy_support import vtk_to_numpy

Node = Any  # MRML classes have no type stubs

DWI = "vtkMRMLDiffusionWeightedVolumeNode"
MULTI_VOLUME = "vtkMRMLMultiVolumeNode"
SEQUENCE = "vtkMRMLSequenceNode"
PREFIX = "NoiseAwareDenoise."  # of this module's attributes and reference roles
# These describe the original's files, or the original, and would be untrue of a result.
_NOT_INHERITED = ("DICOM.", "MultiVolume.FrameFileList", "Sequences.", PREFIX)
_SAME_PLACE_MM = 0.1


def in_scene(node: Node) -> bool:
    return bool(node and node.GetID()) and slicer.mrmlScene.GetNodeByID(node.GetID()) is node


def referenced(node: Node, role: str) -> list[Node]:
    count = node.GetNumberOfNodeReferences(role)
    return [found for n in range(count) if (found := node.GetNthNodeReference(role, n))]


def set_references(node: Node, role: str, targets: list[Node]) -> None:
    node.RemoveNodeReferenceIDs(role)
    for target in targets:
        node.AddNodeReferenceID(role, target.GetID())


def frames(node: Node) -> list[Node]:
    """The volume nodes that hold a node's voxels: a sequence's items, or else the node."""
    if node.IsA(SEQUENCE):
        return [node.GetNthDataNode(n) for n in range(node.GetNumberOfDataNodes())]
    return [node]


def voxels(volume: Node) -> NDArray:
    """A volume's voxels as a (k, j, i, component) view."""
    image = volume.GetImageData()
    values = vtk_to_numpy(image.GetPointData().GetScalars())
    return values.reshape(*image.GetDimensions()[::-1], -1)


def blocks(nodes: list[Node]) -> list[NDArray]:
    return [voxels(frame) for node in nodes for frame in frames(node)]


def is_picture(volume: Node) -> bool:
    """Whether a volume's components are colour channels, and not the volumes of a series."""
    vector = volume.GetClassName() == "vtkMRMLVectorVolumeNode"
    return vector and volume.GetImageData().GetNumberOfScalarComponents() <= 4


def volume_count(volume: Node) -> int:
    """How many volumes of a series one volume node holds."""
    return 1 if is_picture(volume) else volume.GetImageData().GetNumberOfScalarComponents()


def ijk_to_ras(volume: Node) -> NDArray:
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def same_grid(first: Node, second: Node) -> bool:
    """Transforms may differ in name only: Slicer gives each unevenly spaced series its own."""
    return (
        first.GetImageData().GetDimensions() == second.GetImageData().GetDimensions()
        and np.allclose(ijk_to_ras(first), ijk_to_ras(second), atol=1e-3)
        and (
            first.GetTransformNodeID() == second.GetTransformNodeID()
            or np.allclose(_slice_corners(first), _slice_corners(second), atol=_SAME_PLACE_MM)
        )
    )


def _slice_corners(volume: Node) -> list[tuple[float, ...]]:
    """Where they lie in the scene, under any transforms."""
    to_world = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(
        volume.GetParentTransformNode(), None, to_world
    )
    to_world.PreMultiply()
    to_world.Concatenate(ijk_to_ras(volume).ravel())
    columns, rows, slices = volume.GetImageData().GetDimensions()
    corners = itertools.product((0, columns - 1), (0, rows - 1), range(slices))
    return [to_world.TransformPoint(corner) for corner in corners]


def whole(node: Node) -> Node:
    """The sequence that a volume shows one item of, or else the node itself."""
    browser = slicer.modules.sequences.logic().GetFirstBrowserNodeForProxyNode(node)
    return browser.GetSequenceNode(node) if browser else node


def browser_of(sequence: Node) -> Node:
    return slicer.modules.sequences.logic().GetFirstBrowserNodeForSequenceNode(sequence)


def placed(node: Node) -> Node:
    """The volume that gives a node its place in the world: for a sequence, its proxy if any."""
    if not node.IsA(SEQUENCE):
        return node
    browser = browser_of(node)
    return (browser and browser.GetProxyNode(node)) or frames(node)[0]


def shown(node: Node) -> Node:
    """The volume that views show for a node. A sequence that has no browser gets one."""
    if node.IsA(SEQUENCE):
        browser = browser_of(node)
        if not browser:
            name = f"{node.GetName()} browser"
            browser = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode", name)
            browser.SetAndObserveMasterSequenceNodeID(node.GetID())
        if not browser.GetProxyNode(node):
            slicer.modules.sequences.logic().UpdateProxyNodesFromSequences(browser)
        node = browser.GetProxyNode(node)
    if not node.GetDisplayNode():
        node.CreateDefaultDisplayNodes()
    return node


def show_in_slice_views(node: Node) -> None:
    """Do what Slicer does with a volume that it has loaded."""
    application = slicer.app.applicationLogic()
    application.GetSelectionNode().SetActiveVolumeID(shown(node).GetID())
    application.PropagateVolumeSelection()


def voxels_changed(node: Node) -> None:
    for frame in frames(node):
        slicer.util.arrayFromVolumeModified(frame)
    node.StorableModified()
    if node.IsA(SEQUENCE) and in_scene(node) and (browser := browser_of(node)):
        slicer.modules.sequences.logic().UpdateProxyNodesFromSequences(browser)


def allocate(volume: Node, shape: tuple[int, ...], scalar_type: int = vtk.VTK_FLOAT) -> Node:
    """Give a volume room for a (k, j, i, component) array."""
    image = vtk.vtkImageData()
    image.SetDimensions(shape[2::-1])
    image.AllocateScalars(scalar_type, shape[3])
    volume.SetAndObserveImageData(image)
    return volume


def scalar_like(volume: Node) -> Node:
    """An unfilled float32 scalar volume on another's grid, not yet in the scene."""
    new = slicer.vtkMRMLScalarVolumeNode()
    new.CopyOrientation(volume)
    return allocate(new, (*voxels(volume).shape[:3], 1))


def blank_like(node: Node) -> Node:
    """An unfilled float32 twin of a node, not yet in the scene. A picture's twin is scalar."""
    if node.IsA(SEQUENCE):
        new = slicer.vtkMRMLSequenceNode()
        new.SetIndexName(node.GetIndexName())
        new.SetIndexUnit(node.GetIndexUnit())
        new.SetIndexType(node.GetIndexType())
        for n, frame in enumerate(frames(node)):
            # A sequence copies what it is given, so its items get their voxels afterwards.
            item = new.SetDataNodeAtValue(
                slicer.vtkMRMLScalarVolumeNode(), node.GetNthIndexValue(n)
            )
            item.CopyOrientation(frame)
            allocate(item, voxels(frame).shape)
    elif is_picture(node) or node.IsA("vtkMRMLLabelMapVolumeNode"):
        new = scalar_like(node)
    else:
        new = allocate(type(node)(), voxels(node).shape)
        new.CopyOrientation(node)
        _copy_series_description(node, new)
    for name in node.GetAttributeNames():
        if not name.startswith(_NOT_INHERITED):
            new.SetAttribute(name, node.GetAttribute(name))
    return new


def _copy_series_description(node: Node, new: Node) -> None:
    if node.GetClassName() == DWI:
        new.SetNumberOfGradients(node.GetNumberOfGradients())
        new.GetDiffusionGradients().DeepCopy(node.GetDiffusionGradients())
        new.GetBValues().DeepCopy(node.GetBValues())
        frame = vtk.vtkMatrix4x4()
        node.GetMeasurementFrameMatrix(frame)
        new.SetMeasurementFrameMatrix(frame)
    elif node.GetClassName() == MULTI_VOLUME:
        new.SetNumberOfFrames(node.GetNumberOfFrames())
        new.SetLabelName(node.GetLabelName())
        if node.GetLabelArray():
            new.SetLabelArray(node.GetLabelArray())
