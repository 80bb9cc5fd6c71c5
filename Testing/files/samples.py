"""Small generated files, as the tests of files and of the command line need them."""

import nibabel
import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataset import FileMetaDataset

from noise_aware_denoise import phantoms
from noise_aware_denoise.files import read_scan, write_scan

GREY = phantoms.noisy_dental_phantom((64, 96)).astype(np.uint8)
DEEP = GREY.astype(np.uint16) * 16 + 7
SERIES = phantoms.noisy_diffusion_phantom((24, 28, 8), *phantoms.gradient_table((1000,), 6, 1))
TILTED = np.array([[1.6, -1.2, 0, 5], [1.2, 1.6, 0, -7], [0, 0, 3, 9], [0, 0, 0, 1]])


def copy_through(source, target, change=0, **options):
    scan = read_scan(source, **options)
    write_scan(target, scan, scan.array.astype(np.float32) + change, "model=test")
    return scan


def dicom(path, pixels=DEEP, **elements):
    dataset = pydicom.Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.update(
        {
            "SOPClassUID": uid.DigitalXRayImageStorageForPresentation,
            "SOPInstanceUID": uid.generate_uid(),
            "SeriesInstanceUID": uid.generate_uid(),
            "StudyInstanceUID": "1.2.3",
            "Modality": "PX",
            "PatientName": "Phantom^Secret",
            "PatientID": "ID4711",
            "ImageType": ["ORIGINAL", "PRIMARY", ""],
            "Rows": pixels.shape[0],
            "Columns": pixels.shape[1],
            "SamplesPerPixel": 1,
            "PhotometricInterpretation": "MONOCHROME2",
            "BitsAllocated": 16,
            "BitsStored": 12,
            "HighBit": 11,
            "PixelRepresentation": 0,
            **elements,
        }
    )
    dataset.add_new("PixelData", "OW", pixels.tobytes())
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return dataset


def clinical_series(folder, number=3):
    """An unweighted volume, a trace volume and an ADC map, with no directions."""
    series, voxels = uid.generate_uid(), np.rint(SERIES.signal[..., :3]).astype(np.uint16)
    for volume, (bval, word) in enumerate([(0, "NONE"), (1000, "TRACEW"), (1000, "ADC")]):
        for z in range(voxels.shape[2]):
            dicom(
                folder / f"{number}_{volume}_{z}",
                voxels[:, ::-1, z, volume].T,
                SOPClassUID=uid.MRImageStorage,
                Modality="MR",
                SeriesInstanceUID=series,
                SeriesNumber=number,
                InstanceNumber=10 * volume + z,
                ImageType=["DERIVED" if volume else "ORIGINAL", "PRIMARY", "DIFFUSION", word],
                ImagePositionPatient=[0, 0, 5 * z],
                ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
                PixelSpacing=[2, 2],
                DiffusionBValue=bval,
            )
    return voxels


def nifti(path, voxels=SERIES.signal, affine=TILTED, tables=True):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.Nifti1Image(voxels, affine).to_filename(path)
    if tables:
        stem = path.with_name(path.name.split(".")[0])
        np.savetxt(stem.with_suffix(".bval"), SERIES.bvals[None], fmt="%g")
        np.savetxt(stem.with_suffix(".bvec"), SERIES.bvecs.T)
    return path
