import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
from PIL import Image

from files.samples import GREY, SERIES, clinical_series, dicom, nifti
from noise_aware_denoise import denoise
from noise_aware_denoise.diffusion.adc import adc_map
from noise_aware_denoise.files import find_scans, read_scan


@pytest.mark.parametrize("command", ["--help", "models"])
def test_light_commands_import_neither_numpy_nor_torch(command):
    line = [sys.executable, "-X", "importtime", "-m", "noise_aware_denoise", command]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    assert "panoramic" in done.stdout
    assert not {"numpy", "torch"} & set(done.stderr.split())


def test_doctor_and_demo(cli):
    assert "Device: " in cli("doctor")[1]
    status, text = cli("demo")
    assert (status, text.count("PSNR")) == (0, 2)
    assert np.asarray(Image.open("demo/demo.png")).std() > 20


def test_a_series_gives_the_engines_result_and_every_map(cli):
    nifti(Path("in.nii"))
    nifti(Path("mask.nii"), SERIES.brain.astype(np.uint8), tables=False)
    maps = "--noise-map s.nii --residual r.nrrd --adc adc.nii"
    assert cli(f"run in.nii out.nii --mask mask.nii --strength 0.5 --keep-floor {maps}")[0] == 0
    settings = {"strength": 0.5, "keep_floor": True, "spacing": (2, 2, 3)}
    result = denoise(SERIES.signal, "dwi", bvals=SERIES.bvals, mask=SERIES.brain, **settings)
    assert np.allclose(nibabel.load("out.nii").get_fdata(), result.image, atol=0.5)
    assert np.allclose(nibabel.load("s.nii").get_fdata(), result.sigma, atol=0.5)
    assert np.allclose(read_scan("r.nrrd").array, result.residual, atol=0.5)
    fitted = adc_map(read_scan("out.nii").array, SERIES.bvals)
    assert np.array_equal(nibabel.load("adc.nii").get_fdata(), fitted)
    assert "already denoised" in cli("run out.nii again.nii --quiet")[1]


def test_zeroed_background_stays_zero_and_small_b_values_are_baselines(cli):
    for name, baseline in (("a", 0), ("b", 5)):
        nifti(Path(f"{name}.nii"), SERIES.signal * SERIES.brain[..., None])
        Path(f"{name}.bval").write_text(f"{baseline}" + " 1000" * 6)
        assert cli(f"run {name}.nii out_{name}.nii")[0] == 0
    first, second = read_scan("out_a.nii").array, read_scan("out_b.nii").array
    assert np.array_equal(first, second)
    assert not first[~SERIES.brain].any()


def test_a_refused_series_is_told_from_the_others_in_its_folder(cli):
    clinical_series(Path("in"), 3)
    for name in ("US1", "US2"):
        dicom(Path("in", name), Modality="US", SeriesInstanceUID="1.2.7", SeriesNumber=7)
    status, text = cli("run in out")
    assert (status, "1 denoised" in text) == (1, True)
    assert "Failed: in (series-007): This is an ultrasound image." in text


def test_a_folder_is_mirrored_and_a_rerun_skips_what_is_done(cli):
    clinical_series(Path("in/mr"), 3)
    clinical_series(Path("in/mr"), 4)
    dicom(Path("in/dental/IM1"))
    Image.fromarray(GREY).save("in/a.png")
    Path("in/bad.png").write_text("not a picture")
    status, text = cli("run in in/out --report pages/{}.html")
    assert (status, "bad.png" in text, "4 denoised" in text) == (1, True, True)
    names = [scan.name.as_posix() for scan in find_scans("in/out")]
    assert names == ["a.png", "dental/IM1", "mr/series-003", "mr/series-004"]
    assert Path("pages/dental/IM1.html").exists()
    Path("in/bad.png").unlink()
    assert cli("run in in/out --report pages/{}.html") == (
        0,
        "Wrote pages/index.html, pages/quality.csv\n"
        "0 denoised, 4 already done, 0 skipped, 0 failed.\n",
    )
    assert "never merged" in cli("run in/mr o.nii")[1]


def test_shards_cover_a_folder_with_no_overlap(cli):
    for index in range(5):
        dicom(Path(f"in/{index}.dcm"))
    for shard in (1, 2, 3):
        assert cli(f"run in out{shard} --shard {shard}/3")[0] == 0
    assert sorted(path.stem for path in Path().glob("out*/*.dcm")) == list("01234")


def test_every_vendors_folder_comes_back_exactly_at_strength_zero(cli, shared_data):
    Path("in").symlink_to(shared_data / "formats")
    scans = [scan for scan in find_scans("in") if "reference" not in scan.name.parts]
    assert len(scans) == 7
    for scan in scans:
        assert cli(f"run {scan.path} out/{scan.name} --strength 0")[0] == 0
        assert np.array_equal(read_scan(f"out/{scan.name}").array, read_scan(scan).array)
