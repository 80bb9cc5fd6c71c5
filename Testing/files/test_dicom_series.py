import json
import subprocess
from functools import partial
from pathlib import Path

import dcm2niix
import nibabel
import numpy as np
import pydicom
import pytest
from pydicom import uid

from files import scanners
from files.samples import copy_through, dicom
from files.scanners import AXIAL, BVALS, DIRECTIONS, OBLIQUE, PLANES, SAGITTAL
from noise_aware_denoise import DenoiseError
from noise_aware_denoise.files import find_scans, padding_mask, read_scan, write_scan
from noise_aware_denoise.files.gradients import to_world

LPS = np.array([-1, -1, 1])
SERIES = {
    "ge": (scanners.ge, AXIAL),
    "mosaic": (scanners.mosaic, OBLIQUE),
    "sagittal mosaic": (partial(scanners.mosaic, orientation=SAGITTAL), SAGITTAL),
    "uih": (scanners.uih, AXIAL),
    "enhanced": (scanners.enhanced, OBLIQUE),
}


def by_dcm2niix(folder):
    dcm2niix.main(
        ["-g", "i", "-p", "n", "-f", folder.name, "-o", folder.parent, folder], check=True
    )
    return read_scan(folder.with_suffix(".nii"))


def rewrite(folder, change):
    for path in folder.iterdir():
        dataset = pydicom.dcmread(path)
        change(dataset)
        dataset.save_as(path, enforce_file_format=True)
    return folder


def assert_alike(scan, other):
    for field in ("array", "affine", "bvals", "bvecs"):
        np.testing.assert_allclose(getattr(scan, field), getattr(other, field), atol=1e-3)
    for key in ("PhaseEncodingDirection", "SliceTiming"):
        assert scan.metadata.get(key) == other.metadata.get(key)


def assert_is_the_acquisition(scan, orientation):
    """Every pixel lies where the scanner put it, and every gradient points where it did."""
    indices = np.indices(PLANES.shape[1:]).reshape(3, -1).T
    starts = np.array([scanners.position(orientation, index) for index in indices[:, 0]])
    points = (starts + scanners.PIXEL * indices[:, :0:-1] @ np.reshape(orientation, (2, 3))) * LPS
    voxels = nibabel.affines.apply_affine(np.linalg.inv(scan.affine), points)
    np.testing.assert_allclose(voxels, np.rint(voxels), atol=0.01)
    assert np.array_equal(scan.array[tuple(np.rint(voxels).astype(int).T)].T, PLANES.reshape(7, -1))
    assert np.array_equal(scan.bvals, BVALS)
    cosines = np.sum(to_world(scan.bvecs, scan.affine) * LPS * DIRECTIONS, axis=1)
    np.testing.assert_allclose(abs(cosines), BVALS > 0, atol=1e-4)


@pytest.mark.parametrize("name", SERIES)
def test_a_series_converts_as_dcm2niix_does_and_is_written_back_in_place(tmp_path, name):
    save, orientation = SERIES[name]
    folder = save(tmp_path / "in")
    assert copy_through(folder, tmp_path / "ours.nii").warnings == ()
    converted = read_scan(tmp_path / "ours.nii")
    assert_is_the_acquisition(converted, orientation)
    assert_alike(converted, by_dcm2niix(folder))
    assert nibabel.load(tmp_path / "ours.nii").header["pixdim"][4] == scanners.REPETITION_TIME
    copy_through(folder, tmp_path / "out")
    assert_alike(converted, by_dcm2niix(tmp_path / "out"))


@pytest.mark.parametrize("name", ["ge_tensor", "uih_grid"])
def test_real_vendor_files_convert_as_dcm2niix_does(shared_data, tmp_path, name):
    (tmp_path / "in").symlink_to(shared_data / "vendors" / name)
    assert_alike(read_scan(tmp_path / "in"), by_dcm2niix(tmp_path / "in"))


def test_a_sagittal_mosaic_keeps_its_phase_encoding_and_slice_times(tmp_path):
    metadata = read_scan(scanners.mosaic(tmp_path, SAGITTAL)).metadata
    assert metadata["PhaseEncodingDirection"] == "j-"
    assert metadata["SliceTiming"] == [0, 0.3, 0.6, 0.9, 1.2]


def test_the_sidecar_names_no_site_and_holds_no_free_text(tmp_path):
    scanners.ge(tmp_path / "in", SeriesDescription="Secret's DTI", PatientWeight=71)
    copy_through(tmp_path / "in", tmp_path / "out.nii")
    text = (tmp_path / "out.json").read_text()
    assert "secret" not in text.lower() + (tmp_path / "out.nii").read_text("latin-1").lower()
    assert "Weight" not in text
    assert json.loads(text)["EchoTime"] == 0.08


def test_a_ge_baseline_among_directions_has_no_weighting(tmp_path):
    directions = DIRECTIONS * (np.arange(7) != 3)[:, None]
    scan = read_scan(scanners.ge(tmp_path, directions=directions))
    assert scan.bvals.tolist() == [0, 1000, 1000, 0, 1000, 1000, 1000]
    assert scan.passthrough == ()


@pytest.mark.parametrize(
    ("stated", "types", "expected"),
    [([0, 1000], [14, 15], [0, 1000]), ([1000], [15], [1000]), ([1000, 1000], [14, 14], [0, 0])],
)
def test_ge_volumes_without_directions_are_traces_or_baselines(tmp_path, stated, types, expected):
    scan = read_scan(scanners.ge(tmp_path, stated, np.zeros((2, 3)), types))
    assert (scan.bvals.tolist(), scan.passthrough) == (expected, ())


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_private_elements_are_found_without_their_creators(tmp_path, syntax):
    def anonymise(dataset):
        dataset.file_meta.TransferSyntaxUID = syntax
        for tag in [element.tag for element in dataset if element.is_private]:
            if tag.is_private_creator:
                del dataset[tag]

    rewrite(scanners.ge(tmp_path / "in"), anonymise)
    assert_is_the_acquisition(copy_through(tmp_path / "in", tmp_path / "out"), AXIAL)
    assert_is_the_acquisition(read_scan(tmp_path / "out"), AXIAL)


@pytest.mark.parametrize("ending", [".nii.gz", ".nrrd", ".mif"])
def test_philips_trace_goes_to_a_file_of_its_own(tmp_path, ending):
    trace = scanners.philips(tmp_path / "in")
    scan = read_scan(tmp_path / "in")
    (note,) = write_scan(tmp_path / f"out{ending}", scan, scan.array)
    assert f"(8 of 8), go to out_derived{ending}" in note
    converted = read_scan(tmp_path / f"out{ending}")
    np.testing.assert_allclose(converted.bvals, BVALS, atol=1e-6)
    assert np.array_equal(converted.array, by_dcm2niix(tmp_path / "in").array)
    derived = read_scan(tmp_path / f"out_derived{ending}", "dwi")
    assert np.array_equal(derived.array, trace.T[:, ::-1])
    assert derived.bvals is None


def test_philips_trace_stays_in_its_dicom_series(tmp_path):
    scanners.philips(tmp_path / "in")
    assert copy_through(tmp_path / "in", tmp_path / "out").passthrough == (7,)
    assert read_scan(tmp_path / "out").bvals.tolist() == [*BVALS, 1000]


def test_directions_come_from_b_matrices(tmp_path):
    scan = copy_through(scanners.enhanced(tmp_path / "in", vectors=False), tmp_path / "out.nii")
    assert_is_the_acquisition(read_scan(tmp_path / "out.nii"), OBLIQUE)
    assert "signs" in scan.warnings[0]


@pytest.mark.parametrize("ending", [".nii", ".bvec", ".json"])
@pytest.mark.parametrize("name", ["ge", "mosaic", "uih"])
def test_a_full_temporary_folder_loses_no_directions(tmp_path, monkeypatch, name, ending):
    def run_out_of_space(command, run=subprocess.run, **options):
        run(command, **options)
        Path(command[-1]).with_name("series" + ending).write_bytes(b"")

    folder = SERIES[name][0](tmp_path / "in")
    monkeypatch.setattr(subprocess, "run", run_out_of_space)
    with pytest.raises(DenoiseError, match=r"directions are unknown.*temporary folder"):
        copy_through(folder, tmp_path / "out.nii")


def test_a_series_exported_as_both_classic_and_enhanced_is_two_scans(tmp_path):
    folders = [scanners.mosaic(tmp_path / "classic"), scanners.enhanced(tmp_path / "enhanced")]
    assert len({pydicom.dcmread(min(f.iterdir())).SeriesInstanceUID for f in folders}) == 1
    scans = find_scans(tmp_path)
    assert [scan.path for scan in scans] == folders
    assert [read_scan(scan).volumes for scan in scans] == [len(BVALS)] * 2


def test_enhanced_philips_volumes_are_in_the_order_of_their_acquisition(tmp_path):
    def number_backwards(dataset):
        index = {0x20051596: ("IS", 8 - dataset.InstanceNumber)}
        block = {0x2005140F: ("SQ", [scanners.private("Philips MR Imaging DD 006", index)])}
        for frame in dataset.PerFrameFunctionalGroupsSequence:
            frame.update(scanners.private("Philips MR Imaging DD 005", block))

    folder = scanners.enhanced(tmp_path / "in")
    plain, scan = read_scan(folder), read_scan(rewrite(folder, number_backwards))
    assert np.array_equal(scan.array, plain.array[..., ::-1])
    np.testing.assert_allclose(scan.bvecs, plain.bvecs[::-1], atol=1e-5)


def test_directions_are_not_left_in_the_frame_of_an_unknown_maker(tmp_path):
    def blank(dataset):
        dataset.Manufacturer = ""
        dataset.add_new(0x0019100E, "FD", list(DIRECTIONS[dataset.InstanceNumber - 1]))

    folder = rewrite(scanners.mosaic(tmp_path / "in"), blank)
    scan = read_scan(folder)
    assert scan.bvecs is None
    assert scan.bvals == pytest.approx(BVALS)
    with pytest.raises(DenoiseError, match="directions are unknown"):
        copy_through(folder, tmp_path / "out.nii")


def test_a_maker_that_the_header_does_not_name_is_not_guessed(tmp_path):
    folder = scanners.enhanced(tmp_path / "in")
    assert read_scan(folder).metadata["Manufacturer"] == "Siemens"
    rewrite(folder, lambda dataset: setattr(dataset, "Manufacturer", ""))
    assert "Manufacturer" not in read_scan(folder).metadata


def test_a_series_that_has_lost_all_its_directions_says_so(tmp_path):
    def strip(dataset):
        for axis in range(3):
            del dataset[0x001910BB + axis]

    scan = read_scan(rewrite(scanners.ge(tmp_path / "in"), strip))
    assert scan.bvecs is None
    assert "no directions" in scan.warnings[0]


def test_a_mosaic_without_its_private_elements_says_so_and_stays_dicom(tmp_path):
    folder = rewrite(scanners.mosaic(tmp_path / "in"), pydicom.Dataset.remove_private_tags)
    scan = read_scan(folder)
    assert scan.array.shape == (72, 72, 1, len(BVALS))
    assert "lost their number of slices" in scan.warnings[0]
    with pytest.raises(DenoiseError, match="private elements"):
        copy_through(folder, tmp_path / "out.nii")
    copy_through(folder, tmp_path / "out")
    assert np.array_equal(read_scan(tmp_path / "out").array, scan.array)


@pytest.mark.parametrize(
    ("name", "lost", "message"),
    [
        ("mosaic", [4], "skip 1"),
        ("mosaic", [7], "plan 7 volumes, and its files hold 6"),
        ("enhanced", [3, 4], "skip 2"),
        ("enhanced", [1], "plan 7 volumes, and its files hold 6"),
        ("uih", [2], "skip 1"),
        ("ge", range(11, 16), "skip 1"),
    ],
)
def test_a_missing_volume_is_noticed(tmp_path, name, lost, message):
    SERIES[name][0](tmp_path)
    for number in lost:
        (tmp_path / f"IM_{number:04}").unlink()
    (warning,) = read_scan(tmp_path).warnings
    assert message in warning


@pytest.mark.parametrize("number", [1, 4])
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:300],
        lambda data: data[:132] + bytes(range(256)) * 8,
        lambda data: data.replace(b"\x20\x00\x0e\x00UI", b"\x20\x00\x0e\x00ZZ"),
        lambda data: data.replace(b"\x28\x00\x10\x00US", b"\x28\x00\x10\x00FD"),
    ],
)
def test_a_damaged_header_is_named_and_spares_other_scans(tmp_path, damage, number):
    damaged = scanners.mosaic(tmp_path / "series") / f"IM_{number:04}"
    dicom(tmp_path / "pictures" / "good.dcm")
    damaged.write_bytes(damage(damaged.read_bytes()))
    (tmp_path / "pictures" / "bad.dcm").write_bytes(damaged.read_bytes())
    bad, good, series = find_scans(tmp_path)
    assert read_scan(good).kind == "panoramic"
    for found, culprit in ((bad, "bad.dcm"), (series, damaged.name)):
        with pytest.raises(DenoiseError, match=f"{culprit}: .*again"):
            read_scan(found)


@pytest.mark.parametrize("tag", [0x00651009, 0x00651037])
def test_a_volume_that_lost_its_b_value_or_direction_is_noticed(tmp_path, tag):
    path = scanners.uih(tmp_path) / "IM_0004"
    dataset = pydicom.dcmread(path)
    del dataset[tag]
    dataset.save_as(path)
    (warning,) = read_scan(tmp_path).warnings
    assert "volume 4 of 7" in warning


def test_an_error_quotes_nothing_from_a_header(tmp_path):
    path = tmp_path / "a.dcm"
    dicom(path, PhotometricInterpretation="SECRET")
    with pytest.raises(DenoiseError, match="damaged") as caught:
        read_scan(path)
    assert "SECRET" not in str(caught.value)


def test_damage_that_only_writing_meets_names_its_own_file(tmp_path):
    damaged = scanners.uih(tmp_path / "in") / "IM_0004"
    damaged.write_bytes(damaged.read_bytes().replace(b"\x08\x00\x60\x00CS", b"\x08\x00\x60\x00ZZ"))
    with pytest.raises(DenoiseError, match="IM_0004: The file is damaged"):
        copy_through(tmp_path / "in", tmp_path / "out")


def test_padding_is_masked_in_a_series_and_on_slicers_axes(tmp_path):
    def pad(dataset):
        pixels = dataset.pixel_array.copy()
        pixels[:3, :5] = 60000
        dataset.PixelData = pixels.tobytes()
        dataset.add_new("PixelPaddingValue", "US", 60000)

    files = sorted(scanners.ge(tmp_path).iterdir())
    assert padding_mask(files, PLANES[0], np.eye(4)) is None
    rewrite(tmp_path, pad)
    scan = read_scan(tmp_path)
    assert np.array_equal(scan.mask, scan.array[..., 0] < 60000)
    loaded = np.stack([pydicom.dcmread(file).pixel_array for file in files[:5]])
    assert np.array_equal(padding_mask(files, loaded, np.diag([-2, -2, 3, 1])), loaded < 60000)


def test_phase_that_philips_calls_a_map_is_found_among_magnitudes(tmp_path):
    def make_last_volume_phase(dataset):
        if dataset.InstanceNumber > (len(scanners.BVALS) - 1) * scanners.PLANES.shape[1]:
            dataset.ImageType = ["ORIGINAL", "PRIMARY", "PHASE MAP", "P", "SE"]

    with pytest.raises(DenoiseError, match="the phase"):
        read_scan(rewrite(scanners.ge(tmp_path), make_last_volume_phase))
