"""Putting a new node into the scene, beside the one it came from."""

import slicer

from . import volumes
from .volumes import PREFIX, SEQUENCE, Node

CONTENT = PREFIX + "Content"  # what a node made here holds
DENOISED = "denoised"
INPUT = PREFIX + "Input"


def add_beside(
    node: Node, origin: Node, content: str, name: str, span: tuple[float, float] | None = None
) -> None:
    """Add a node under its origin's transform and in its origin's folder or study.

    `span` is the window's ends. Without one, the node is displayed as its origin is.
    """
    scene = slicer.mrmlScene
    beside = volumes.shown(origin)
    node.SetName(scene.GenerateUniqueName(name))
    node.SetAttribute(CONTENT, content)
    scene.AddNode(node)
    node.SetNodeReferenceID(INPUT, origin.GetID())
    if node.IsA(SEQUENCE):
        # One browser for both keeps them on the same item.
        volumes.browser_of(origin).AddSynchronizedSequenceNodeID(node.GetID())
        node = volumes.shown(node)
    else:
        same_class = node.GetClassName() == beside.GetClassName()
        display = (
            type(beside.GetDisplayNode())()
            if same_class
            else slicer.vtkMRMLScalarVolumeDisplayNode()
        )
        display.AutoWindowLevelOff()  # before it sees the voxels, which spares a histogram
        node.SetAndObserveDisplayNodeID(scene.AddNode(display).GetID())
    _style(node.GetDisplayNode(), beside.GetDisplayNode(), span)
    _place_beside(node, beside, beside.GetTransformNodeID())


def place_reread(node: Node, imported: Node) -> None:
    """Put a series that was read again beside Slicer's import of it, under the user's transform.

    The importer's own transform bends the slices as it stacked them, and would misplace ours.
    """
    transform = imported.GetParentTransformNode()
    holder = transform if _is_acquisition_transform(transform, imported) else imported
    _place_beside(node, imported, holder.GetTransformNodeID())


def _is_acquisition_transform(transform: Node, volume: Node) -> bool:
    """The DICOM module marks it by name alone, which can be edited: its grid is slice corners."""
    warp = transform and transform.GetTransformToParentAs("vtkOrientedGridTransform", False)
    grid = warp and warp.GetDisplacementGrid()
    return bool(grid) and grid.GetDimensions() == (2, 2, volume.GetImageData().GetDimensions()[2])


def _style(display: Node, model: Node, span: tuple[float, float] | None) -> None:
    modifying = display.StartModify()
    if span is None and model.IsA("vtkMRMLScalarVolumeDisplayNode"):
        display.CopyContent(model)
    display.AutoWindowLevelOff()
    if span is not None:
        display.SetWindowLevelMinMax(*span)
    if not display.GetColorNodeID():
        display.SetDefaultColorMap()
    display.EndModify(modifying)


def _place_beside(node: Node, neighbour: Node, transform_id: str | None) -> None:
    """Put a volume under a transform, and in another's folder or study."""
    node.SetAndObserveTransformNodeID(transform_id)
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    known = hierarchy.GetItemByDataNode(neighbour)
    parent = hierarchy.GetItemParent(known) if known else hierarchy.GetSceneItemID()
    if item := hierarchy.GetItemByDataNode(node):
        hierarchy.SetItemParent(item, parent)
    else:
        hierarchy.CreateItem(parent, node)
