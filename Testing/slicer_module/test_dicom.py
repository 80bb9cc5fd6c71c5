"""DICOM in, through Slicer's own reader, and Save as DICOM."""

import numpy as np
import pydicom
import pytest
import slicer
import vtk
from pydicom import uid

from noise_aware_denoise.files import read_scan
from Testing.slicer_module import scenes


class Database:
    """The one method of ctkDICOMDatabase that the module calls."""

    def __init__(self, paths):
        self._paths = {pydicom.dcmread(path).SOPInstanceUID: str(path) for path in paths}

    def fileForInstance(self, instance, /):
        return self._paths.get(instance, "")


def write_image(path, pixels, **elements):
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
    dataset.update(defaults | elements)
    dataset.save_as(path, enforce_file_format=True)
    return path


def load(app, paths, name, listed=False):
    """Load files as one volume. With `listed`, as the DICOM module would from its database."""
    files = vtk.vtkStringArray()
    for path in paths:
        files.InsertNextValue(str(path))
    node = app.volumes.AddArchetypeVolume(str(paths[0]), name, 4 * (len(paths) == 1), files)
    if listed:
        app.scene.RemoveNode(node.GetStorageNode())
        instances = (pydicom.dcmread(path).SOPInstanceUID for path in paths)
        node.SetAttribute("DICOM.instanceUIDs", " ".join(instances))
    return node


def save(app, ui, folder):
    app.dialogs.answers.append(folder)
    ui.saveButton.click()
    app.run_until(lambda: ui.denoiseButton.text == "Denoise")
    assert ui.statusLabel.text.startswith("Saved as"), ui.statusLabel.text


def write_mr(folder, index, b_value):
    volume = scenes.series().signal[..., index]
    return [
        write_image(
            folder / f"b{b_value}_{z}.dcm",
            volume[:, :, z].T,
            SOPClassUID=uid.MRImageStorage,
            Modality="MR",
            SeriesInstanceUID=f"1.2.3.{index + 5}",
            ImageType=["ORIGINAL", "PRIMARY", "DIFFUSION"],
            ImagePositionPatient=[0, 0, 3 * z],
            ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
            PixelSpacing=[2, 2],
            DiffusionBValue=b_value,
        )
        for z in range(volume.shape[2])
    ]


@pytest.mark.parametrize("polarity", ["MONOCHROME1", "MONOCHROME2"])
def test_saved_radiograph_is_what_is_on_screen_and_not_a_negative(app, ui, run, tmp_path, polarity):
    bright = scenes.picture().astype(int) * 16
    stored = 4095 - bright if polarity == "MONOCHROME1" else bright
    path = write_image(tmp_path / "IM1", stored, PhotometricInterpretation=polarity)
    source = path.read_bytes()
    result = run(load(app, [path], "pan")).results[0]
    ui.strengthSlider.value = 70
    save(app, ui, tmp_path)

    saved = pydicom.dcmread(tmp_path / "Denoised/IM1")
    assert saved.PhotometricInterpretation == polarity
    assert np.corrcoef(saved.pixel_array.ravel(), stored.ravel())[0, 1] > 0.9
    assert not np.array_equal(saved.pixel_array, stored)
    assert (saved.StudyInstanceUID, saved.ImageType[0]) == ("1.2.3", "DERIVED")
    assert saved.SeriesInstanceUID != "1.2.3.4"
    assert "strength=0.7" in saved.DerivationDescription
    assert path.read_bytes() == source
    save(app, ui, tmp_path)
    assert ui.statusLabel.text.endswith("Denoised 2")

    again = load(app, [tmp_path / "Denoised/IM1"], "again")
    np.testing.assert_allclose(scenes.array(again), scenes.array(result).clip(0, 4095), atol=0.51)
    assert "already denoised" in run(again).report.warnings[0]


def test_exam_from_the_database_has_its_b_values_and_is_saved_whole(
    app, ui, panel, run, tmp_path, monkeypatch
):
    files = [write_mr(tmp_path, 0, 0), write_mr(tmp_path, 1, 1000)]
    monkeypatch.setattr(slicer, "dicomDatabase", Database(files[0] + files[1]))
    nodes = [load(app, paths, "exam", listed=True) for paths in files]
    ui.inputSelector.setCurrentNode(nodes[0])
    panel.choices.choose_series(nodes[1:])
    panel.refresh()
    assert ui.bvalsEdit.text == "0, 1000"
    outcome = run()
    save(app, ui, tmp_path)
    for number, result in enumerate(outcome.results, 1):
        saved = load(app, sorted((tmp_path / f"Denoised/series {number}").iterdir()), "saved")
        np.testing.assert_allclose(scenes.array(saved), scenes.array(result).clip(0), atol=0.51)


def test_a_volume_that_is_not_that_of_its_files_is_not_saved(app, ui, run, tmp_path):
    path = write_image(tmp_path / "IM1", scenes.picture())
    run(load(app, [path], "pan"))
    write_image(path, np.roll(scenes.picture(), 40, axis=0))
    app.dialogs.answers.append(tmp_path)
    ui.saveButton.click()
    app.run_until(lambda: ui.denoiseButton.text == "Denoise")
    assert "not that of these DICOM files" in ui.statusLabel.text
    assert list(tmp_path.iterdir()) == [path]


def test_the_header_refuses_a_ct_slice(app, ui, tmp_path):
    path = write_image(tmp_path / "IM1", scenes.picture(), Modality="CT")
    ui.inputSelector.setCurrentNode(load(app, [path], "image"))
    assert "a CT scan" in ui.statusLabel.text


def test_real_compressed_monochrome1_radiograph_comes_back(app, logic, shared_data, tmp_path):
    path = next((shared_data / "formats/cr_monochrome1_jpeg2000").iterdir())
    result = logic.denoise(load(app, [path], "image"), strength=0)
    saved = pydicom.dcmread(logic.save_dicom(result, tmp_path) / path.name)
    assert np.array_equal(saved.pixel_array, pydicom.dcmread(path).pixel_array)


def test_real_mosaics_are_loaded_as_slices_and_saved_as_mosaics(
    app, ui, logic, shared_data, tmp_path
):
    folder = shared_data / "formats/siemens_mosaic/dicom"
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    ui.inputSelector.setCurrentNode(load(app, files, "stack"))
    assert "Load diffusion" in ui.statusLabel.text

    node = logic.load(files[3])
    assert node.GetNumberOfGradients() == len(files)
    result = logic.denoise(node, device="cpu")
    saved, source = read_scan(logic.save_dicom(result, tmp_path)), read_scan(folder)
    assert np.array_equal(saved.bvals, source.bvals)
    expected = scenes.array(result).transpose(2, 1, 0, 3)
    np.testing.assert_allclose(saved.array, expected.clip(0, 4095), atol=0.51)
