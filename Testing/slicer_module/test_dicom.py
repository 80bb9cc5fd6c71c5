"""DICOM in, through Slicer's own reader, and out again."""

import numpy as np
import pydicom
import pytest
import vtk

from files import scanners
from noise_aware_denoise import DenoiseError
from noise_aware_denoise.files import read_scan
from Testing.slicer_module import scenes


def load(app, paths, name):
    """Load files as one volume, as Add Data does."""
    files = vtk.vtkStringArray()
    for path in paths:
        files.InsertNextValue(str(path))
    return app.volumes.AddArchetypeVolume(str(paths[0]), name, 4 * (len(paths) == 1), files)


@pytest.mark.parametrize("polarity", ["MONOCHROME1", "MONOCHROME2"])
def test_saved_radiograph_is_what_is_on_screen_and_not_a_negative(app, logic, tmp_path, polarity):
    bright = scenes.picture().astype(int) * 16
    stored = 4095 - bright if polarity == "MONOCHROME1" else bright
    path = scenes.dicom_file(tmp_path / "IM1", stored, PhotometricInterpretation=polarity)
    source = path.read_bytes()
    result = logic.denoise(load(app, [path], "pan"), strength=0.7)
    logic.save_dicom(result, tmp_path)

    saved = pydicom.dcmread(tmp_path / "Denoised/IM1")
    assert saved.PhotometricInterpretation == polarity
    assert np.corrcoef(saved.pixel_array.ravel(), stored.ravel())[0, 1] > 0.9
    assert not np.array_equal(saved.pixel_array, stored)
    assert (saved.StudyInstanceUID, saved.ImageType[0]) == ("1.2.3", "DERIVED")
    assert saved.SeriesInstanceUID != "1.2.3.4"
    assert "strength=0.7" in saved.DerivationDescription
    assert path.read_bytes() == source
    assert logic.save_dicom(result, tmp_path).name == "Denoised 2"
    as_file = pydicom.dcmread(logic.save(result, tmp_path / "one.dcm"))
    assert np.array_equal(as_file.pixel_array, saved.pixel_array)

    again = load(app, [tmp_path / "Denoised/IM1"], "again")
    np.testing.assert_allclose(scenes.array(again), scenes.array(result).clip(0, 4095), atol=0.51)
    assert "already denoised" in logic.outcome_of(logic.denoise(again)).report.warnings[0]


def test_exam_of_separate_series_has_its_b_values_and_is_saved_whole(app, logic, tmp_path):
    files = [scenes.mr_files(tmp_path, 0, 0), scenes.mr_files(tmp_path, 1, 1000)]
    results = logic.denoise([load(app, paths, "exam") for paths in files])
    outcome = logic.outcome_of(results[0])
    assert outcome.settings.bvals == [0, 1000]
    logic.save_dicom(results[0], tmp_path)
    for number, result in enumerate(outcome.results, 1):
        saved = load(app, sorted((tmp_path / f"Denoised/series {number}").iterdir()), "saved")
        np.testing.assert_allclose(scenes.array(saved), scenes.array(result).clip(0), atol=0.51)


def test_a_volume_that_is_not_that_of_its_files_is_not_saved(app, logic, tmp_path):
    path = scenes.dicom_file(tmp_path / "IM1", scenes.picture())
    result = logic.denoise(load(app, [path], "pan"))
    scenes.dicom_file(path, np.roll(scenes.picture(), 40, axis=0))
    with pytest.raises(DenoiseError, match="not that of these DICOM files"):
        logic.save_dicom(result, tmp_path)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("by_slicer", [True, False])
def test_padding_is_left_as_it_is(app, logic, tmp_path, by_slicer):
    stored = scenes.picture().astype(int) * 8 + 100
    padding = np.random.default_rng(0).integers(0, 90, (96, 30))  # a range, so it is not flat
    stored[:, :30] = padding
    elements = {"PixelPaddingValue": 0, "PixelPaddingRangeLimit": 90}
    path = scenes.dicom_file(tmp_path / "IM1", stored, **elements)
    result = scenes.array(
        logic.denoise(load(app, [path], "pan") if by_slicer else logic.load(path))
    )
    assert np.array_equal(result[0, :, :30], padding)
    assert np.abs(result[0, :, 30:] - stored[:, 30:]).mean() > 1


@pytest.mark.parametrize("modality", ["PX", "OT"])
def test_a_radiograph_with_a_position_loads_as_one_without(logic, tmp_path, modality):
    elements = {"Modality": modality, "PhotometricInterpretation": "MONOCHROME1"}
    place = {"ImagePositionPatient": [0, 0, 0], "ImageOrientationPatient": [1, 0, 0, 0, 0, -1]}
    plain = scenes.dicom_file(tmp_path / "IM1", scenes.picture(), **elements)
    placed = scenes.dicom_file(tmp_path / "IM2", scenes.picture(), **elements, **place)
    assert np.array_equal(scenes.array(logic.load(placed)), scenes.array(logic.load(plain)))


def test_radiographs_that_slicer_stacked_are_sent_to_load(app, ui, tmp_path):
    paths = [
        scenes.dicom_file(tmp_path / f"IM{n}", scenes.picture(), InstanceNumber=n) for n in (1, 2)
    ]
    ui.inputSelector.setCurrentNode(load(app, paths, "both"))
    assert "Click Load" in ui.statusLabel.text


def test_the_header_refuses_a_ct_slice(app, ui, tmp_path):
    path = scenes.dicom_file(tmp_path / "IM1", scenes.picture(), Modality="CT")
    ui.inputSelector.setCurrentNode(load(app, [path], "image"))
    assert "a CT scan" in ui.statusLabel.text


def test_real_compressed_monochrome1_radiograph_comes_back(app, logic, shared_data, tmp_path):
    path = next((shared_data / "formats/cr_monochrome1_jpeg2000").iterdir())
    result = logic.denoise(load(app, [path], "image"), strength=0)
    saved = pydicom.dcmread(logic.save_dicom(result, tmp_path) / path.name)
    assert np.array_equal(saved.pixel_array, pydicom.dcmread(path).pixel_array)


@pytest.mark.parametrize("vendor", [scanners.mosaic, scanners.uih])
def test_tiles_that_slicer_loaded_as_pictures_are_read_again_as_slices(
    app, logic, tmp_path, vendor
):
    (folder := tmp_path / "series").mkdir()
    vendor(folder)
    source, tiled = read_scan(folder), load(app, [min(folder.iterdir())], "tiled")
    result = logic.denoise(tiled)
    assert result.GetNumberOfGradients() == source.volumes
    saved = read_scan(logic.save_dicom(result, tmp_path))
    assert np.array_equal(saved.bvals, source.bvals)
    expected = scenes.array(result).transpose(2, 1, 0, 3)
    np.testing.assert_allclose(saved.array, expected.clip(0), atol=0.51)
    assert logic.outcome_of(logic.denoise(tiled)).inputs == logic.outcome_of(result).inputs


def test_mr_that_is_not_diffusion_loads_and_is_then_refused(logic, tmp_path):
    node = logic.load(scanners.ge(tmp_path, [0], types=[0], SeriesDescription="Sag T1"))
    with pytest.raises(DenoiseError, match="no sign of diffusion"):
        logic.denoise(node)
