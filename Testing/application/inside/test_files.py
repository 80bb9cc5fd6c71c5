"""Load and Save through their dialogs, Add Data, and the DICOM module."""

import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest
import qt
import slicer
from DICOMLib import DICOMUtils
from PIL import Image

from files import scanners
from noise_aware_denoise.files import find_scans, read_scan, write_scan
from NoiseAwareDenoiseLib.nodes import volumes
from Testing.slicer_module import scenes

SHARED = Path(__file__).resolve().parents[4] / "shared" / "data"


def picture_file(folder, name="96.png"):
    """Among numbered neighbours, which Add Data takes for the slices of one volume."""
    for each in ("95.png", name, "97.png"):
        Image.fromarray(scenes.picture().astype(np.uint16) * 200).save(folder / each)
    return folder / name


def test_a_numbered_png_is_loaded_alone_and_comes_back_at_its_own_depth(user, ui, tmp_path):
    node = user.load(picture_file(tmp_path))
    assert scenes.array(node).shape == (1, *scenes.picture().shape)
    shown = slicer.app.layoutManager().sliceWidget("Red").mrmlSliceCompositeNode()
    assert shown.GetBackgroundVolumeID() == node.GetID()
    result = user.denoise().results[0]
    assert user.save(tmp_path) == "96_denoised.png"
    saved = Image.open(tmp_path / "96_denoised.png")
    assert saved.mode == "I;16"
    np.testing.assert_allclose(saved, scenes.array(result)[0].clip(0), atol=0.51)

    assert user.save(tmp_path, file_type="NIfTI") == "96_denoised 2.nii.gz"
    user.save(tmp_path, "no ending", file_type="TIFF")
    assert np.array_equal(Image.open(tmp_path / "no ending.tif"), saved)


def test_the_save_dialog_keeps_name_and_type_in_step(user, tmp_path):
    user.denoise(scenes.dwi())
    assert user.save(tmp_path, file_type="NRRD") == "dwi_denoised.nrrd"
    again = slicer.util.loadVolume(str(tmp_path / "dwi_denoised.nrrd"))
    assert again.GetNumberOfGradients() == 7


def test_pictures_from_add_data(user, ui, tmp_path):
    path = str(picture_file(tmp_path))
    slicer.util.loadVolume(path, {"singleFile": False})
    user.settle()
    assert "Click Load" in ui.statusLabel.text
    slicer.util.loadVolume(path, {"singleFile": True})
    user.settle()
    user.denoise()
    assert Image.open(tmp_path / user.save(tmp_path)).mode == "I;16"


def test_a_nifti_volume_from_add_data_gets_its_b_value(user, ui, tmp_path):
    slicer.util.exportNode(scenes.volume(1, "trace"), str(tmp_path / "scan.nii.gz"))
    (tmp_path / "scan.bval").write_text("800")
    slicer.util.loadVolume(str(tmp_path / "scan.nii.gz"))
    user.settle()
    assert ui.bvalsEdit.text == "800"


def generated(vendor):
    def write(folder):
        getattr(scanners, vendor)(folder)
        for without_pixels in folder.glob("[XP][XS]_*"):
            without_pixels.unlink()

    return pytest.param(write, id=vendor)


def real(name):
    def copy(folder):
        if not SHARED.is_dir():
            pytest.skip("the real scans in ../shared/data are absent")
        (series,) = [found for found in find_scans(SHARED / name) if found.files]
        for file in series.files:
            shutil.copy(file, folder)

    return pytest.param(copy, id=name)


@pytest.mark.parametrize(
    "write",
    [
        *map(generated, ("mosaic", "uih", "ge", "philips")),
        *map(real, ("formats/siemens_mosaic", "formats/canon_classic")),
        *map(real, ("vendors/uih_grid", "vendors/ge_tensor")),
    ],
)
def test_a_series_from_the_dicom_module_is_denoised_whole_and_saved(
    user, ui, database, tmp_path, write
):
    (folder := tmp_path / "series").mkdir()
    write(folder)
    source = read_scan(folder)
    user.load_from_dicom_module(folder)
    outcome = user.denoise()
    assert user.labels() == ["Original", "Denoised"]
    assert outcome.settings.bvals == pytest.approx(source.bvals)
    assert volumes.shown(outcome.results[0]).GetParentTransformNode() is None
    for volume in (3, 0, 5):
        user.slide(ui.volumeSlider, volume)

    saved = read_scan(tmp_path / user.save(tmp_path))
    assert np.array_equal(saved.bvals, source.bvals)
    assert 0 < np.std(saved.array - source.array.astype(float)) < 0.5 * np.std(source.array)
    converted = read_scan(tmp_path / user.save(tmp_path, file_type="NIfTI"))
    write_scan(tmp_path / "expected.nii", source, saved.array)
    expected = read_scan(tmp_path / "expected.nii")
    for field in ("affine", "bvals", "bvecs"):
        np.testing.assert_allclose(getattr(converted, field), getattr(expected, field), atol=1e-4)
    assert converted.metadata.keys() == expected.metadata.keys()


def test_a_series_read_again_keeps_the_users_transform_and_not_the_importers(
    user, database, tmp_path
):
    scanners.mosaic(tmp_path)
    user.load_from_dicom_module(tmp_path)
    warp = slicer.util.getNode("*acquisition transform")
    imported = slicer.mrmlScene.GetFirstNodeByName(warp.GetName().rsplit(" ", 2)[0])
    again = imported.GetNodeReference("NoiseAwareDenoise.Reread")
    slicer.mrmlScene.RemoveNode(again)
    user.settle()
    registration = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    warp.SetAndObserveTransformNodeID(registration.GetID())
    assert user.denoise(imported).results[0].GetParentTransformNode() is registration


def test_an_enhanced_twin_in_the_database_is_not_read_with_the_series(user, database, tmp_path):
    scanners.enhanced(tmp_path / "enhanced")
    file = min(scanners.mosaic(tmp_path / "classic").iterdir())
    DICOMUtils.importDicom(str(tmp_path), database)
    assert len(database.filesForSeries(database.seriesForFile(str(file)))) == 14
    slicer.util.loadVolume(str(file), {"singleFile": True})
    user.settle()
    assert user.denoise().settings.bvals == pytest.approx(scanners.BVALS)


def test_series_whose_rounded_positions_each_got_a_transform_are_one_exam(
    user, ui, database, tmp_path
):
    def load(index, b_value, moved=0):
        (folder := tmp_path / str(index)).mkdir()
        scenes.mr_files(folder, index, b_value, lambda z: round(2.987 * z, 2) + moved * (z == 2))
        node = user.load_from_dicom_module(folder)
        assert node.GetParentTransformNode()
        return node

    load(2, 500, moved=1)
    nodes = [load(1, 1000), load(0, 0)]
    assert ui.seriesList.count == 1
    ui.seriesList.item(0).setCheckState(qt.Qt.Checked)
    outcome = user.denoise()
    assert (outcome.inputs, outcome.settings.bvals) == (nodes[::-1], [0, 1000])
    for node, result in zip(outcome.inputs, outcome.results, strict=True):
        assert result.GetParentTransformNode() is node.GetParentTransformNode()
    assert user.save(tmp_path)


@pytest.mark.parametrize("route", ["Load", "Add Data"])
def test_one_enhanced_file_stands_for_its_series(user, ui, tmp_path, route):
    """The DICOM module does not open a series that has a file for each volume."""
    scanners.enhanced(tmp_path)
    file = min(tmp_path.iterdir())
    user.load(file) if route == "Load" else slicer.util.loadVolume(str(file), {"singleFile": True})
    user.settle()
    assert user.denoise().settings.bvals == pytest.approx(scanners.BVALS)


def test_stepping_through_an_imported_sequence_keeps_the_result_in_its_view(user, ui):
    node, browser = scenes.sequence()
    user.denoise(browser.GetProxyNode(node))
    for item in (4, 2):
        browser.SetSelectedItemNumber(item)
        user.settle()
        assert user.labels() == ["Original", "Denoised"]
        assert ui.volumeSlider.value == item


def test_the_next_patient_from_the_dicom_module_is_not_called_denoised(
    user, ui, database, tmp_path
):
    for number, modality in enumerate(("PX", "DX"), 1):
        folder = tmp_path / modality
        folder.mkdir()
        patient = {"PatientID": str(number), "StudyInstanceUID": f"1.2.{number}"}
        series = {"SeriesInstanceUID": f"1.2.{number}.1", "Modality": modality}
        scenes.dicom_file(folder / "IM1", scenes.picture(), **patient, **series)
        user.load_from_dicom_module(folder)
        assert user.labels() == ["R", "G", "Y"]
        assert ui.kindBox.currentText.startswith("Panoramic" if modality == "PX" else "Radiograph")
        user.denoise()
        assert user.labels() == ["Original", "Denoised"]
        saved = pydicom.dcmread(folder / user.save(folder))
        assert (saved.PatientID, saved.ImageType[0]) == (str(number), "DERIVED")
