"""Small generated scans as files, and as the nodes that Slicer's loaders make."""

from functools import cache

import numpy as np
import pydicom
import slicer
import vtk
from pydicom import uid
from vtk.util.numpy_support import numpy_to_vtk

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


def multi_volume():
    """Only the application has this class."""
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMultiVolumeNode", "multi")
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(OBLIQUE))
    slicer.util.updateVolumeFromArray(node, series().signal.transpose(2, 1, 0, 3))
    node.SetNumberOfFrames(7)
    node.SetLabelName("sec/mm2")
    node.SetLabelArray(numpy_to_vtk(series().bvals, deep=True))
    label_bvals(node)
    display = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMultiVolumeDisplayNode")
    display.SetDefaultColorMap()
    node.SetAndObserveDisplayNodeID(display.GetID())
    return node


def dicom_file(path, pixels, **elements):
    dataset = pydicom.Dataset()
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    defaults = {
        "SOPClassUID": uid.DigitalXRayImageStorageForPresentation,
        "SOPInstanceUID": uid.generate_uid(),
        "StudyInstanceUID": "1.2.3",
        "SeriesInstanceUID": "1.2.3.4",
        "Modality": "PX",
        "ImageType": ["ORIGINAL", "PRIMARY", ""],
        "PatientName": "Phantom",
        "PhotometricInterpretation": "MONOCHROME2",
        "SamplesPerPixel": 1,
        "BitsAllocated": 16,
        "BitsStored": 12,
        "HighBit": 11,
        "PixelRepresentation": 0,
        "Rows": pixels.shape[0],
        "Columns": pixels.shape[1],
        "PixelData": pixels.astype("<u2").tobytes(),
    }
    for keyword, value in (defaults | elements).items():
        if keyword.startswith("PixelPadding"):
            dataset.add_new(keyword, "US", value)
        else:
            setattr(dataset, keyword, value)
    dataset.save_as(path, enforce_file_format=True)
    return path


def mr_files(folder, index, b_value, height=lambda z: 3 * z):
    volume = series().signal[..., index]
    return [
        dicom_file(
            folder / f"b{b_value}_{z}.dcm",
            volume[:, :, z].T,
            SOPClassUID=uid.MRImageStorage,
            Modality="MR",
            SeriesInstanceUID=f"1.2.3.{index + 5}",
            ImageType=["ORIGINAL", "PRIMARY", "DIFFUSION"],
            ImagePositionPatient=[0, 0, height(z)],
            ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
            PixelSpacing=[2, 2],
            DiffusionBValue=b_value,
        )
        for z in range(volume.shape[2])
    ]


def nifti_file(folder, bvecs):
    import nibabel

    nibabel.save(nibabel.Nifti1Image(series().signal, OBLIQUE), folder / "scan.nii.gz")
    np.savetxt(folder / "scan.bval", series().bvals[None])
    if bvecs is not None:
        np.savetxt(folder / "scan.bvec", bvecs.T)
    return folder / "scan.nii.gz"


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
    return node
