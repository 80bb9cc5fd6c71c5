"""Starts an installed Slicer: once for the tests in inside/, and again for what spans two starts.

    SLICER=/path/to/Slicer pytest Testing/application

INSIDE gives pytest's options for the tests in Slicer, such as INSIDE="-x -k divider".
"""

import configparser
import shutil
import time
from importlib.util import find_spec
from pathlib import Path

import pytest

from benchmarks.slicer_application import NO_SLICER, ROOT, find_slicer, run_in_slicer

pytestmark = pytest.mark.skipif(not find_slicer(), reason=NO_SLICER)

RED_ONLY = 6  # one of Slicer's own layouts
COMPARE = f"""
import slicer
from Testing.application.inside.user import User
slicer.app.layoutManager().setLayout({RED_ONLY})
user = User()
user.click(user.ui.sampleButton)
user.denoise()
assert user.labels() == ["Original", "Denoised"]
"""
OPEN_SCENE = """
import slicer
from Testing.application.inside.user import check_labels, labelled_views, pause
slicer.util.loadScene({path!r})
pause(0.5)
check_labels()
print("VIEWS", *sorted(labelled_views()))
"""
CRASH = """
import os, pathlib, qt, slicer
from Testing.application.inside.user import User
user = User()
user.click(user.ui.sampleButton)
def crash_once_denoising():
    if user.ui.progressBar.value > 0 and list(pathlib.Path({folder!r}).rglob("input.raw")):
        os._exit(0)
timer = qt.QTimer()
timer.connect("timeout()", crash_once_denoising)
timer.start(1)
user.denoise(slicer.util.getNode("Sample diffusion scan"))
raise AssertionError("the run ended first")
"""


@pytest.fixture
def launch(tmp_path):
    def launch(code, **options):
        script = tmp_path / "script.py"
        script.write_text(code)
        run = run_in_slicer(script, capture=True, **options)
        assert run.returncode == 0, run.stdout + run.stderr
        return run.stdout

    return launch


def test_inside_slicer(tmp_path):
    """Slicer has no pytest, which is pure Python, so it borrows this one."""
    for name in ("pytest", "_pytest", "pluggy", "iniconfig", "pygments"):
        shutil.copytree(Path(find_spec(name).origin).parent, tmp_path / name)
    shutil.copy(find_spec("py").origin, tmp_path)
    # pluggy reads its version from its metadata.
    (metadata,) = Path(find_spec("pluggy").origin).parents[1].glob("pluggy-*.dist-info")
    shutil.copytree(metadata, tmp_path / metadata.name)
    script = Path(__file__).with_name("inside") / "main.py"
    assert run_in_slicer(script, paths=(tmp_path, ROOT / "Testing")).returncode == 0


def test_a_scene_saved_while_comparing_has_its_usual_views_without_the_module(launch, tmp_path):
    path = str(tmp_path / "scene.mrb")
    launch(COMPARE + f"assert slicer.util.saveScene({path!r})")
    printed = launch(OPEN_SCENE.format(path=path), with_module=False)
    assert "VIEWS G R Y\n" in printed


def test_a_version_1_scene_opens_as_a_comparison_before_the_module_was_ever_opened(
    launch, tmp_path
):
    path = str(tmp_path / "scene.mrb")
    as_version_1 = """
user.panel.logic.getParameterNode().UnsetParameter("Comparison")
for kind in ("vtkMRMLLayoutNode", "vtkMRMLSliceNode", "vtkMRMLSliceCompositeNode"):
    for node in slicer.util.getNodesByClass(kind):
        node.SetSaveWithScene(True)
"""
    launch(COMPARE + as_version_1 + f"assert slicer.util.saveScene({path!r})")
    assert "VIEWS Denoised Original\n" in launch(OPEN_SCENE.format(path=path))


def test_quitting_while_comparing_keeps_the_users_layout(launch):
    printed = launch(
        COMPARE
        + """
slicer.app.userSettings().setValue("MainWindow/RestoreGeometry", True)
print("SETTINGS", slicer.app.userSettings().fileName())
window = slicer.util.mainWindow()
window.saveGUIState(True)  # as closing it does, with no question about the unsaved scene
"""
    )
    settings = configparser.RawConfigParser(strict=False)
    settings.read(printed.split("SETTINGS ")[1].splitlines()[0])
    assert settings.getint("MainWindow", "layout") == RED_ONLY


def test_a_crash_during_a_run_leaves_no_voxels_on_the_disk(launch, tmp_path):
    (folder := tmp_path / "temporary").mkdir()
    launch(CRASH.format(folder=str(folder)), environment={"TMPDIR": str(folder)})
    deadline = time.monotonic() + 60
    while list(folder.glob("NoiseAwareDenoise-*")) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not list(folder.glob("NoiseAwareDenoise-*"))
