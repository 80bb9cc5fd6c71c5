import csv
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from noise_aware_denoise import DenoiseError
from training import evaluate as command
from training.evaluation import peers
from training.evaluation.methods import peer_methods, trained_methods
from training.evaluation.references import read_references


def evaluate(*arguments):
    """BM3D and dwidenoise are never run by the tests."""
    command.evaluate([*map(str, arguments), "--device", "cpu", "--no-peers"])


def rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def test_the_radiograph_table(data, make_run, tmp_path):
    for seed in (0, 1):
        make_run(f"naada-seed{seed}", seed=seed)
        make_run(f"ada-seed{seed}", seed=seed, noise_aware=False)
    out = tmp_path / "out"
    evaluate("compare", tmp_path / "runs", "--data", data / "panoramic", "--size", 64, "--out", out)

    summary = {row["Method"]: row for row in rows(out / "summary.csv")}
    assert {name: row["Seeds"] for name, row in summary.items()} == {
        "Input": "",
        "ada": "2",
        "naada": "2",
    }
    assert 13 < float(summary["Input"]["PSNR"]) < 16
    assert int(summary["naada"]["Parameters"]) > int(summary["ada"]["Parameters"])
    lead = float(summary["Input"]["PSNR"]) - float(summary["naada"]["PSNR"])
    assert float(summary["Input"]["PSNR difference"]) == pytest.approx(lead, abs=1e-4)
    assert len(rows(out / "scores.csv")) == 5 * 3 * 3 and len(rows(out / "pairs.csv")) == 3
    assert "Noise-aware attention beats plain attention" in (out / "tables.md").read_text("utf-8")
    for figure in ("violins", "curves", "zoom-1"):
        assert Image.open(out / f"{figure}.png").convert("L").getextrema() == (0, 255)
    assert not any(b"Jane" in path.read_bytes() for path in out.iterdir())


def test_the_diffusion_table_is_by_level_and_repeatable(data, make_run, tmp_path):
    run = make_run("=mine|$x^$", "dwi")
    for out in ("a", "b"):
        options = ("--slices", 2, "--whole", "--levels", 10, 1, "--out", tmp_path / out)
        evaluate("compare", run, "--data", data / "dwi", *options)
    assert rows(tmp_path / "a/scores.csv") == rows(tmp_path / "b/scores.csv")
    noisy, mine = rows(tmp_path / "a/psnr-by-level.csv")
    assert float(noisy["PSNR at 1%"]) - float(noisy["PSNR at 10%"]) == pytest.approx(20, abs=1)
    assert mine["Method"] == "'=mine|$x^$"
    text = (tmp_path / "a/tables.md").read_text("utf-8")
    assert r"| =mine\|$x^$ |" in text and "leave out how patients differ" in text


@pytest.mark.parametrize(
    ("kind", "shipped", "figures"),
    [
        ("panoramic", "naada", {"PSNR under grain, dB", "Contrast kept: crack"}),
        ("dwi", "swin-restormer", {"Bias at b = 2000, %", "FA bias", "MD bias, %"}),
    ],
)
def test_a_checkpoint_meets_the_shipped_model_of_its_architecture(
    data, make_run, tmp_path, kind, shipped, figures
):
    options = ("--data", data / kind, "--scans", 1, "--slices", 2, "--out", tmp_path / "out")
    evaluate("checkpoint", make_run("mine", kind), *options)
    table = rows(tmp_path / "out/checkpoint.csv")
    assert figures <= {row["Figure"] for row in table}
    for row in table:
        lead = float(row["mine"]) - float(row[f"{shipped} (shipped)"])
        assert float(row["Difference"]) == pytest.approx(lead, abs=0.002)


def test_a_shipped_model_is_scored_alone_on_a_folder_with_nothing_to_train_on(data, tmp_path):
    shutil.copytree(data / "dwi/test", tmp_path / "scans/test")
    evaluate(
        "checkpoint", "dwi", "--data", tmp_path / "scans", "--slices", 2, "--out", tmp_path / "out"
    )
    table = {row["Figure"]: row for row in rows(tmp_path / "out/checkpoint.csv")}
    error = table["RMS error / sigma"]
    assert list(error) == ["Figure", "Scans", "Input", "dwi (shipped)"]
    assert float(error["dwi (shipped)"]) < 0.7 * float(error["Input"])


def test_only_runs_that_differ_in_seed_alone_are_pooled(make_run, tmp_path):
    first = make_run("mine-seed0")
    make_run("mine-seed1", seed=1)
    make_run("mine-seed2", seed=2, steps=99)
    copy = shutil.copytree(first, tmp_path / "copy")
    methods = trained_methods([str(tmp_path / "runs"), str(first), str(copy)], "cpu")
    assert [(m.name, len(m.runs)) for m in methods] == [
        ("mine", 2),
        ("mine (2)", 1),
        ("mine (3)", 1),
    ]


def test_absent_peers_are_left_out(monkeypatch):
    monkeypatch.setattr(peers, "has_bm3d", lambda: False)
    assert peer_methods("panoramic") == []
    assert [method.name for method in peer_methods("dwi")] == ["Rician non-local means"]


def test_only_the_split_asked_for_is_read(data):
    counts = [
        len(read_references(data / "panoramic", "panoramic", s))
        for s in ("test", "validation", "all")
    ]
    assert counts == [3, 1, 5]


def test_bad_input_is_named_and_nothing_is_written(data, make_run, tmp_path):
    radiographs, series, out = make_run("a"), make_run("b", "dwi"), tmp_path / "out"
    (empty := tmp_path / "empty").mkdir()
    for arguments, message in (
        (("compare", radiographs, series, "--data", data / "dwi"), "different kinds"),
        (("compare", radiographs, "--data", data / "dwi"), "not a radiograph"),
        (("compare", empty, "--data", data / "dwi"), "no weight file"),
        (("compare", "nada", "--data", data / "dwi"), "no model"),
        (("compare", series, "--data", empty), "no scans"),
        (("checkpoint", series, "--against", series.parent, "--data", empty), "different kinds"),
        (("study", series, "--data", data / "dwi"), "2 to 26 methods"),
    ):
        with pytest.raises(DenoiseError, match=message):
            evaluate(*arguments, "--out", out)
    assert not out.exists()
    with pytest.raises(DenoiseError, match="exists already"):
        evaluate("study", series, "dwi", "--data", data / "dwi", "--out", series)


def test_the_script_ends_bad_input_with_one_message(tmp_path):
    script = [sys.executable, Path(command.__file__), "tally", "key.json", "answers.json"]
    done = subprocess.run(script, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.startswith("error: Cannot read key.json") and done.stderr.count("\n") == 1


def test_the_help_lists_the_commands(capsys):
    with pytest.raises(SystemExit, match="0"):
        command.evaluate(["--help"])
    assert "tally" in capsys.readouterr().out
