"""A segmentation or label map, as a mask on the input's grid."""

import numpy as np
import slicer
import vtk
from numpy.typing import NDArray
from vtk.util.numpy_support import vtk_to_numpy

from noise_aware_denoise import DenoiseError

from .volumes import Node, ijk_to_ras


def mask_on_grid(mask: Node, volume: Node) -> NDArray:
    """A (k, j, i, 1) array that is 1 inside any segment or label. No node is made or changed."""
    labels, labels_to_ras = _labels(mask)
    between = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(
        volume.GetParentTransformNode(), mask.GetParentTransformNode(), between
    )
    to_labels = vtk.vtkGeneralTransform()
    to_labels.PostMultiply()
    to_labels.Concatenate(ijk_to_ras(volume).ravel())
    to_labels.Concatenate(between)
    to_labels.Concatenate(np.linalg.inv(labels_to_ras).ravel())
    linear = vtk.vtkTransform()  # resampling through one matrix is many times faster
    is_linear = slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(to_labels, linear)

    reslice = vtk.vtkImageReslice()  # takes the nearest voxel
    reslice.SetInputData(labels)
    reslice.SetResliceTransform(linear if is_linear else to_labels)
    reslice.SetOutputOrigin(0, 0, 0)
    reslice.SetOutputSpacing(1, 1, 1)
    reslice.SetOutputExtent(volume.GetImageData().GetExtent())
    reslice.Update()
    inside = vtk_to_numpy(reslice.GetOutput().GetPointData().GetScalars()) != 0
    if not inside.any():
        raise DenoiseError(
            "The mask covers no part of the image. Choose another, or none, under Advanced."
        )
    return inside.view(np.uint8).reshape(*volume.GetImageData().GetDimensions()[::-1], 1)


def _labels(mask: Node) -> tuple[vtk.vtkImageData, NDArray]:
    """The labels in voxel coordinates, and the matrix that places them."""
    if mask.IsA("vtkMRMLSegmentationNode"):
        # On a copy, since a segmentation drawn as surfaces has to be converted first.
        copy = slicer.vtkMRMLSegmentationNode()
        copy.GetSegmentation().DeepCopy(mask.GetSegmentation())
        merged = slicer.vtkOrientedImageData()
        has_segments = copy.GetSegmentation().GetNumberOfSegments() > 0
        if has_segments and copy.CreateBinaryLabelmapRepresentation():
            extent = slicer.vtkSegmentation.EXTENT_UNION_OF_SEGMENTS
            copy.GenerateMergedLabelmapForAllSegments(merged, extent)
        if not merged.IsEmpty():
            matrix = vtk.vtkMatrix4x4()
            merged.GetImageToWorldMatrix(matrix)
            labels = vtk.vtkImageData()
            labels.SetExtent(merged.GetExtent())
            labels.GetPointData().SetScalars(merged.GetPointData().GetScalars())
            return labels, slicer.util.arrayFromVTKMatrix(matrix)
    elif mask.GetImageData():
        return mask.GetImageData(), ijk_to_ras(mask)
    raise DenoiseError("The mask is empty. Draw in it, or choose none under Advanced.")
