"""Turning a slice view to face an image."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import NDArray

from ..nodes.volumes import Node, ijk_to_ras

_WIDE = 1.5  # from this width to height, views above one another show an image larger


def _world_axes(volume: Node) -> NDArray:
    """One voxel's step along i, j and k, as columns, with any linear transform applied."""
    to_world = vtk.vtkMatrix4x4()
    parent = volume.GetParentTransformNode()
    if parent and parent.IsTransformToWorldLinear():
        parent.GetMatrixTransformToWorld(to_world)
    return (slicer.util.arrayFromVTKMatrix(to_world) @ ijk_to_ras(volume))[:3, :3]


def _picture_axes(volume: Node) -> list[int]:
    """The voxel axes along a radiograph's width, its height and its single slice."""
    dimensions = volume.GetImageData().GetDimensions()
    return sorted(range(3), key=lambda axis: dimensions[axis] == 1)


def is_wide(volume: Node) -> bool:
    size = np.multiply(volume.GetImageData().GetDimensions(), volume.GetSpacing())
    width, height, _ = size[_picture_axes(volume)]
    return bool(width > _WIDE * height)


def face_radiograph(view: Any, volume: Node) -> None:
    """Show the first row at the top and the first column at the left, as the file has them.

    Slicer's own rotation picks the nearest anatomical orientation, which can be a mirror image.
    """
    axes = _world_axes(volume)[:, _picture_axes(volume)]
    axes = axes / np.linalg.norm(axes, axis=0) * [1, -1, 1]  # a view's y points up
    matrix = np.eye(4)
    matrix[:3, :3] = axes
    _place(view, matrix)


def face_slices(view: Any, volume: Node) -> None:
    """Show a scan's acquired slices, in the nearest of Slicer's anatomical orientations."""
    normal = np.abs(_world_axes(volume)[:, 2])
    view.SetOrientation(("Sagittal", "Coronal", "Axial")[int(normal.argmax())])
    view.RotateToVolumePlane(volume)


def _place(view: Any, slice_to_ras: NDArray) -> None:
    view.GetSliceToRAS().DeepCopy(slice_to_ras.ravel())
    view.UpdateMatrices()


@dataclass(frozen=True)
class Pose:
    """The user's slice, pan and zoom, to carry over to views of another size."""

    slice_to_ras: NDArray
    origin: tuple[float, float, float]
    share_in_view: float

    @classmethod
    def lift(cls, logic: Any) -> "Pose":
        """Take the pose off a view, which is left fitted to its image."""
        view = logic.GetSliceNode()
        matrix = slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())
        origin, width = view.GetXYZOrigin(), view.GetFieldOfView()[0]
        logic.FitSliceToAll()
        return cls(matrix, origin, width / view.GetFieldOfView()[0])

    def apply(self, logic: Any) -> None:
        view = logic.GetSliceNode()
        _place(view, self.slice_to_ras)
        logic.FitSliceToAll()
        width, height, depth = view.GetFieldOfView()
        view.SetFieldOfView(width * self.share_in_view, height * self.share_in_view, depth)
        view.SetXYZOrigin(*self.origin)
        _place(view, self.slice_to_ras)
