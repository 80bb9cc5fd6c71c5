"""The part of `slicer_module` that runs inside Slicer. CLICKS_FOLDER holds its request."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import qt
import slicer

from benchmarks.slicer_application import ROOT
from NoiseAwareDenoiseLib.timers import repeating

_ALONE = """
import json, sys, time, numpy
from noise_aware_denoise.runtime.process import tune_process
tune_process()  # as in the worker
from noise_aware_denoise import denoise
array, request, times = numpy.load(sys.argv[1]), json.loads(sys.argv[2]), []
for _ in range(1 + request["repeats"]):
    start = time.perf_counter()
    denoise(array, **request["settings"])
    times.append(time.perf_counter() - start)
print(min(times[1:]))
"""


def seconds(action: Callable[[], object], done: Callable[[], object]) -> float:
    """From `action` until `done` holds and the views are drawn, under Slicer's own event loop."""
    loop, start = qt.QEventLoop(), time.perf_counter()
    poll = repeating(10, lambda: done() and loop.quit())
    action()
    poll.start()
    loop.exec_()
    poll.stop()
    manager = slicer.app.layoutManager()
    for widget in map(manager.sliceWidget, manager.sliceViewNames()):
        if widget.visible:
            widget.sliceView().forceRender()
    return time.perf_counter() - start


def time_previews(panel: Any) -> float:
    if not panel.model.entry.takes_noise_level:
        return float("nan")

    def shows(level: int) -> bool:
        return bool(panel.context.failed) or panel.comparison.preview.level == f"{level}.00%"

    panel.ui.automaticBox.click()
    moves = (partial(panel.ui.noiseSpin.setValue, level) for level in range(1, 10))
    return float(np.median([seconds(move, partial(shows, n)) for n, move in enumerate(moves, 1)]))


def main(folder: Path) -> None:
    request = json.loads((folder / "request.json").read_text())
    array, settings = np.load(folder / "array.npy"), request["settings"]
    opening = seconds(lambda: slicer.util.selectModule("NoiseAwareDenoise"), lambda: True)
    slicer.util.mainWindow().resize(1366, 768)
    if settings["kind"] == "panoramic":
        node = slicer.util.addVolumeFromArray(array[None], np.diag([-0.1, -0.1, 1, 1]))
    else:
        voxels = array.reshape(*array.shape[:3], -1).transpose(2, 1, 0, 3)
        node_class = "vtkMRMLDiffusionWeightedVolumeNode"
        node = slicer.util.addVolumeFromArray(voxels, np.diag([2.0, 2, 2, 1]), "scan", node_class)
    panel = slicer.util.getModuleWidget("NoiseAwareDenoise").panel
    click, runner = panel.ui.denoiseButton.click, panel.logic.runner
    panel.choices.choose_image(node)
    panel.choices.change(**settings)
    panel.refresh()

    beats = [time.perf_counter()]
    pulse = repeating(20, lambda: beats.append(time.perf_counter()))
    pulse.start()
    clicks = [seconds(click, lambda: not runner.busy) for _ in range(1 + request["repeats"])]
    pulse.stop()
    if not panel.comparison.outcome:
        raise RuntimeError(panel.ui.statusLabel.text)
    preview = time_previews(panel)
    under_way = time.perf_counter() + min(clicks) / 2
    seconds(click, lambda: time.perf_counter() > under_way)
    cancel = seconds(runner.shut_down, lambda: True)

    command = ["PythonSlicer", "-c", _ALONE, str(folder / "array.npy"), json.dumps(request)]
    alone = float(subprocess.check_output(command, cwd=ROOT / "NoiseAwareDenoise").split()[-1])
    times = {"opening": opening, "first": clicks[0], "second": min(clicks[1:]), "alone": alone}
    times |= {"preview": preview, "longest_stall": float(np.diff(beats).max()), "cancel": cancel}
    (folder / "clicks.json").write_text(json.dumps(times))


if __name__ == "__main__":
    main(Path(os.environ["CLICKS_FOLDER"]))
