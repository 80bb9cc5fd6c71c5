import numpy as np
import pytest
from PIL import Image

from files import scanners
from files.samples import GREY, SERIES, nifti
from noise_aware_denoise import DenoiseError
from noise_aware_denoise.files import read_scan
from noise_aware_denoise.suitability import HeaderInfo, assess, decide


@pytest.mark.parametrize("name", ["Ax DWI TENSOR", "Ax DWI + ADC", "COLFA"])
def test_a_protocols_name_does_not_count_against_a_series(tmp_path, name):
    scan = read_scan(scanners.ge(tmp_path, SeriesDescription=name))
    assert (scan.kind, scan.warnings) == ("dwi", ())


@pytest.mark.parametrize(
    ("name", "tables", "suggested"),
    [("sub01_ph", True, "the phase"), ("dwi_adc", False, "an ADC"), ("bold", False, "a computed")],
)
def test_a_files_name_only_warns(tmp_path, name, tables, suggested):
    scan = read_scan(nifti(tmp_path / f"{name}.nii", tables=tables))
    assert f"name suggests {suggested}" in scan.warnings[0]


@pytest.mark.parametrize("name", ["Sag T1", "B0Map (GRE)", "B1 map"])
def test_the_zero_that_ge_writes_in_every_file_is_no_b_value(tmp_path, name):
    scanners.ge(tmp_path, [0], types=[0], SeriesDescription=name)
    with pytest.raises(DenoiseError, match="no sign of diffusion"):
        read_scan(tmp_path)
    assert "no sign of diffusion" in read_scan(tmp_path, "dwi").warnings[0]


@pytest.mark.parametrize(
    ("image_type", "reason"),
    [
        (("ORIGINAL", "PRIMARY", "M", "ND"), ""),
        (("ORIGINAL", "PRIMARY", "T1", "MIXED"), "no sign of diffusion"),
        (("ORIGINAL", "PRIMARY", "T1", "MIXED", "FIELDMAPHZ"), "computed map"),
        (("ORIGINAL", "PRIMARY", "B0_MAP", "B0"), "computed map"),
    ],
)
def test_a_series_named_b0_is_a_baseline_unless_its_header_says_otherwise(image_type, reason):
    verdict = assess(HeaderInfo((64, 64, 32), "MR", image_type, "B0 NS"))
    assert verdict.kind == (None if reason else "dwi")
    assert reason in verdict.reason


def test_a_pictures_name_only_warns(tmp_path):
    Image.fromarray(GREY).save(tmp_path / "ADC 17.png")
    assert read_scan(tmp_path / "ADC 17.png").kind == "panoramic"


@pytest.mark.parametrize(("name", "low", "high"), [("dwi", -np.pi, np.pi), ("dwi_ph", 0, 4095)])
def test_phase_is_refused_by_its_values(tmp_path, name, low, high):
    phase = np.random.default_rng(0).uniform(low, high, SERIES.signal.shape)
    with pytest.raises(DenoiseError, match="phase image"):
        read_scan(nifti(tmp_path / f"{name}.nii", phase), "dwi")


def test_an_assumed_kind_settles_a_doubt_and_overrules_no_refusal(tmp_path):
    volume = nifti(tmp_path / "one.nii", SERIES.signal[..., 0], tables=False)
    with pytest.raises(DenoiseError, match=r"unknown.*--kind dwi"):
        read_scan(volume)
    assert read_scan(volume, assume="dwi").kind == "dwi"
    volume.with_suffix(".json").write_text('{"Modality": "CT"}')
    with pytest.raises(DenoiseError, match="CT scan"):
        read_scan(volume, assume="dwi")
    assert "only because" in read_scan(volume, "dwi").warnings[0]


@pytest.mark.parametrize(
    ("modality", "name", "expected"),
    [
        ("PX", "", "panoramic radiograph"),
        ("CR", "OPG", "panoramic radiograph"),
        ("DX", "wrist", "radiograph"),
        ("", "96", "radiograph"),
    ],
)
def test_only_a_known_panoramic_is_called_one(modality, name, expected):
    info = HeaderInfo((600, 1200), modality, name=name)
    assert decide(assess(info), info.shape).name == expected
