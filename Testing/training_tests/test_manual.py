"""The first section of docs/training.md, followed as it is written."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from noise_aware_denoise import denoise
from training.recipe import TrainingSettings

ROOT = Path(__file__).resolve().parents[2]
MANUAL = (ROOT / "docs" / "training.md").read_text(encoding="utf-8")
WEIGHTS = "runs/panoramic/panoramic.safetensors"

# In a process of its own, since the stand-in for Slicer's application lasts as long as that does.
IN_SLICER = f"""
import numpy as np
from PIL import Image
from Testing.slicer_module.stand_in import application

widget = application.start().open_module()
from Testing.slicer_module import scenes

node = scenes.radiograph(np.array(Image.open("scans/1.png")))
np.save("slicer.npy", scenes.array(widget.logic.denoise(node, model="{WEIGHTS}"))[0])
widget.cleanup()
"""


def test_a_new_folder_gives_a_checkpoint_for_the_command_line_and_slicer(tmp_path, save_radiograph):
    pytest.importorskip("slicer")
    for number in (1, 2, 3):
        save_radiograph(tmp_path / "scans" / f"{number}.png")
    (tmp_path / "training").symlink_to(ROOT / "training")
    environment = {
        **os.environ,
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "NoiseAwareDenoise")]),
    }
    _install, block = re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL)[:2]
    shortened = block.replace("--minutes 5", "--steps 2 --set training.validation_batches=1")
    for command in (*map(shlex.split, shortened.splitlines()), ["python", "-c", IN_SLICER]):
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)

    pixels = np.array(Image.open(tmp_path / "scans" / "1.png"))
    expected = denoise(pixels, "panoramic", tmp_path / WEIGHTS).image
    assert np.abs(expected - pixels).mean() > 0.1
    np.testing.assert_allclose(Image.open(tmp_path / "denoised.png"), expected, atol=0.7)
    np.testing.assert_allclose(np.load(tmp_path / "slicer.npy"), expected, atol=0.2)


def test_every_training_setting_is_in_the_manual():
    assert [name for name in TrainingSettings.model_fields if f"`{name}`" not in MANUAL] == []


def test_git_ignores_the_manuals_folders_of_scans():
    ignored = (ROOT / ".gitignore").read_text(encoding="utf-8").split()
    assert {"/scans/", "*.cache", "/runs/", "/data/", "/results/", "/study/"} <= set(ignored)


def test_the_manuals_monai_pipeline_runs():
    names = {}
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], names)
    sample = names["sample"]
    assert sample["noisy"].shape == sample["clean"].shape == (1, 224, 224)
    assert (sample["noisy"] - sample["clean"]).std() > 10
