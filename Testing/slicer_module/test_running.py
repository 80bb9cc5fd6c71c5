"""The worker's life, behind a launcher as in Slicer, and runs that are cut short."""

import os
import signal
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import slicer

from noise_aware_denoise import DenoiseError
from Testing.slicer_module import scenes

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses a shell launcher and signals")


def alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


@pytest.fixture
def temporary(logic, tmp_path, monkeypatch):
    """The folder that a fresh worker, a child of the PythonSlicer launcher, keeps its files in."""
    launcher = tmp_path / "PythonSlicer"
    launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    logic.runner.shut_down()
    yield folder
    logic.runner.shut_down()


@pytest.fixture
def under_way(app, ui, logic, monkeypatch):
    """Start a long run, and return its input once the panel names the device."""
    monkeypatch.setattr("NoiseAwareDenoiseLib.jobs._REPORT_SECONDS", 0)

    def under_way():
        node = scenes.radiograph(np.tile(scenes.picture(), (20, 20)))
        ui.inputSelector.setCurrentNode(node)
        ui.denoiseButton.click()
        app.run_until(lambda: ui.statusLabel.text.startswith("Denoising on"))
        return node

    return under_way


def test_cancel_leaves_no_process_node_or_file(app, ui, logic, temporary, under_way):
    node = under_way()
    pid, nodes = logic.runner.worker.pid, scenes.data_nodes()
    written = list(temporary.rglob("*"))
    assert any(path.stat().st_size == scenes.array(node).nbytes for path in written)
    assert not [path for path in written if stat.S_IMODE(path.stat().st_mode) & 0o077]

    ui.denoiseButton.click()
    assert not alive(pid)
    assert ui.statusLabel.text == "Cancelled. Nothing was changed."
    app.run_for(0.1)
    assert not logic.runner.worker.running
    assert scenes.data_nodes() == nodes
    assert not list(temporary.iterdir())


def test_cancel_before_the_worker_has_said_anything(app, ui, logic, temporary):
    ui.inputSelector.setCurrentNode(scenes.radiograph())
    ui.denoiseButton.click()
    app.run_until(lambda: logic.runner.worker.running)
    ui.denoiseButton.click()
    listing = ["ps", "-ww", "-e", "-o", "args="]
    app.run_until(lambda: str(temporary) not in subprocess.check_output(listing, text=True), 30)
    assert not list(temporary.iterdir())


def test_worker_stays_warm_and_ends_when_idle(app, logic, temporary):
    logic.denoise(scenes.radiograph())
    pid = logic.runner.worker.pid
    logic.denoise(scenes.radiograph())
    assert logic.runner.worker.pid == pid
    assert not [path for path in temporary.rglob("*") if path.is_file()]

    timer = logic.runner.idle_timer
    assert timer.active
    interval = timer.interval
    timer.start(1)
    app.run_until(lambda: not alive(pid), 30)
    timer.interval = interval
    assert not list(temporary.iterdir())


def test_worker_ends_and_clears_up_when_slicer_is_killed(app, temporary):
    script = """
import os, signal
from NoiseAwareDenoiseLib.worker.client import Worker
import numpy
worker = Worker()
arguments = {"kind": "panoramic", "masked": False, "device": "cpu", "bvals": None}
for _ in worker.call("denoise", arguments, [numpy.ones((1, 9, 9, 1))]):
    if worker.pid:
        print(worker.pid, flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
"""
    folder = Path(sys.modules["NoiseAwareDenoise"].__file__).parent
    environment = {**os.environ, "TMPDIR": str(temporary)}
    killed = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, env=environment, capture_output=True
    )
    app.run_until(lambda: not alive(int(killed.stdout)), 60)
    assert not list(temporary.iterdir())


def test_worker_clears_up_if_it_finds_slicer_gone_while_speaking(logic, tmp_path):
    folder = tmp_path / "worker"
    folder.mkdir()
    (folder / "input.raw").write_bytes(b"voxels")
    module = Path(sys.modules["NoiseAwareDenoise"].__file__).parent
    command = [sys.executable, module / "NoiseAwareDenoiseLib/worker/main.py", folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        worker.stdout.close()
        worker.wait(60)
    assert not folder.exists()


@pytest.mark.parametrize(
    ("mishap", "message"),
    [
        ("crash", "ended unexpectedly"),
        ("deleted", "was deleted"),
        ("edited", "changed while"),
        ("closed", "Choose an image"),
    ],
)
def test_a_mishap_is_explained_and_the_next_run_works(
    app, ui, logic, run, under_way, mishap, message
):
    node = under_way()
    if mishap == "crash":
        os.kill(logic.runner.worker.pid, signal.SIGKILL)
    elif mishap == "deleted":
        app.scene.RemoveNode(node)
    elif mishap == "edited":
        slicer.util.updateVolumeFromArray(node, scenes.picture()[None])
    else:
        app.scene.Clear(0)
    app.run_until(lambda: ui.denoiseButton.text == "Denoise")
    app.run_for(0.02)
    assert message in ui.statusLabel.text
    assert not [node for node in scenes.data_nodes() if "denoised" in node.GetName()]
    assert run(scenes.radiograph(name="next")).results[0].GetName() == "next denoised"
    assert ui.statusLabel.text == ""


def test_browsing_a_sequence_does_not_disturb_its_run(app, ui, panel):
    node, browser = scenes.sequence()
    ui.inputSelector.setCurrentNode(browser.GetProxyNode(node))
    ui.denoiseButton.click()
    for item in (3, 5, 0):
        browser.SetSelectedItemNumber(item)
    app.run_until(lambda: ui.denoiseButton.text == "Denoise")
    assert panel.result.outcome.inputs == [node]


def test_one_run_at_a_time(logic, ui):
    ui.inputSelector.setCurrentNode(node := scenes.radiograph())
    ui.denoiseButton.click()
    with pytest.raises(DenoiseError, match="Another image"):
        logic.denoise(node)
    assert logic.runner.wait(logic.runner.job).inputs == [node]


def test_a_run_from_the_console_shows_in_the_panel(app, logic, ui):
    from NoiseAwareDenoiseLib.settings import Settings

    ui.inputSelector.setCurrentNode(node := scenes.radiograph())
    job = logic.start_denoise([node], Settings())
    app.processEvents()
    assert ui.denoiseButton.text == "Cancel"
    logic.runner.wait(job)
    app.processEvents()
    assert (ui.denoiseButton.text, ui.saveButton.visible) == ("Denoise", True)


def test_an_unwritable_temporary_folder_is_named(logic, temporary):
    temporary.rmdir()
    with pytest.raises(DenoiseError, match="is writable and has free space"):
        logic.denoise(scenes.radiograph())
    temporary.mkdir()  # pytest needs it


def test_a_card_that_torch_has_no_kernels_for_gives_the_cpu_and_the_reason(
    ui, temporary, run, tmp_path, monkeypatch
):
    (tmp_path / "sitecustomize.py").write_text("""
import torch
ones = torch.ones
def failing_ones(*shape, device=None, **keywords):
    if str(device).startswith("cuda"):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
    return ones(*shape, device=device, **keywords)
torch.ones = failing_ones
torch.backends.cuda.is_built = torch.cuda.is_available = lambda: True
torch.cuda.device_count = lambda: 1
""")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    run(scenes.radiograph())
    assert "no kernel image" in ui.warningLabel.text
    assert "on the CPU" in ui.resultNote.text
