"""Times the Slicer module: opening it, a first and a second click, and the longest stall.

    python benchmarks/slicer_module.py

It runs the real panel, MRML and worker in the tests' stand-in for the application, which has no
window to paint. The exit status is 1 if a target is missed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Clicks:
    """Seconds, each from a click to the comparison being open.

    Attributes:
        opening: To load the module and show its panel.
        first: With a cold worker, so including the import of torch.
        second: With a warm worker: the fastest of the repeats.
        longest_stall: The longest that the event loop was kept waiting, in any of the runs.
        cancel: From a click on Cancel until the worker is gone.
    """

    opening: float
    first: float
    second: float
    longest_stall: float
    cancel: float
    imported_torch: bool


def time_clicks(
    array: NDArray,
    kind: str,
    model: str | None = None,
    bvals: NDArray | None = None,
    repeats: int = 3,
) -> Clicks:
    """Time the panel on a (rows, columns) or (x, y, z, volume) array, in a fresh process."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "array.npy")
        np.save(path, array)
        table = None if bvals is None else np.asarray(bvals, float).tolist()
        settings = {"kind": kind, "model": model, "bvals": table}
        request = json.dumps({"path": str(path), "repeats": repeats, "settings": settings})
        output = subprocess.check_output([sys.executable, __file__, "--clicks", request], text=True)
    return Clicks(**json.loads(output.splitlines()[-1]))


def _click(path: str, repeats: int, settings: dict[str, Any]) -> Clicks:
    sys.path.insert(0, str(ROOT))
    import slicer
    from PySide6.QtCore import Qt, QTimer

    from Testing.slicer_module.stand_in import application

    app = application.start()
    start = time.perf_counter()
    widget = app.open_module()
    opening = time.perf_counter() - start

    array = np.load(path)
    if settings["kind"] == "panoramic":
        node = slicer.util.addVolumeFromArray(array[None], np.diag([-0.1, -0.1, 1, 1]))
    else:
        voxels = array.reshape(*array.shape[:3], -1).transpose(2, 1, 0, 3)
        node_class = "vtkMRMLDiffusionWeightedVolumeNode"
        node = slicer.util.addVolumeFromArray(voxels, np.diag([2.0, 2, 2, 1]), "scan", node_class)
    panel, runner = widget.panel, widget.logic.runner
    panel.choices.choose_image(node)
    panel.choices.change(**settings)
    panel.refresh()

    beats: list[float] = []
    pulse = QTimer()
    pulse.setTimerType(Qt.TimerType.PreciseTimer)
    pulse.timeout.connect(lambda: beats.append(time.perf_counter()))
    pulse.start(5)
    times = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        beats.append(start)
        panel.ui.denoiseButton.click()
        app.run_until(lambda: not runner.busy, seconds=3600)
        times.append(time.perf_counter() - start)
        if panel.status or not panel.result.comparison.outcome:
            raise SystemExit(panel.ui.statusLabel.text)
    longest_stall = float(np.diff([*beats, time.perf_counter()]).max())

    panel.ui.denoiseButton.click()
    app.run_until(lambda: not runner.busy or panel.ui.statusLabel.text.startswith("Denoising"))
    start = time.perf_counter()
    runner.shut_down()
    cancel = time.perf_counter() - start
    widget.cleanup()
    return Clicks(opening, times[0], min(times[1:]), longest_stall, cancel, "torch" in sys.modules)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--repeats", type=int, default=3, help="warm runs, of which the best counts"
    )
    parser.add_argument("--clicks", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.clicks:
        print(json.dumps(asdict(_click(**json.loads(options.clicks)))))
        return 0

    from noise_aware_denoise import denoise, phantoms

    radiograph = phantoms.noisy_dental_phantom((1200, 2500)).astype(np.uint8)
    series = phantoms.noisy_diffusion_phantom((112, 112, 60))
    clicks = time_clicks(radiograph, "panoramic", repeats=options.repeats)
    diffusion = time_clicks(series.signal, "dwi", bvals=series.bvals, repeats=1)
    alone = []
    for _ in range(1 + options.repeats):
        start = time.perf_counter()
        denoise(radiograph, "panoramic")
        alone.append(time.perf_counter() - start)

    rows = [
        ("Opening the module", clicks.opening, 0.3),
        ("First click, 3-megapixel radiograph", clicks.first, None),
        ("Second click", clicks.second, None),
        ("denoise() alone", min(alone[1:]), None),
        ("Second click beyond denoise()", clicks.second - min(alone[1:]), 0.3),
        ("Longest stall, radiograph", clicks.longest_stall, 0.1),
        ("Longest stall, 112 x 112 x 60 x 21 series", diffusion.longest_stall, 0.1),
        ("Cancel", max(clicks.cancel, diffusion.cancel), 1.0),
    ]
    for name, seconds, target in rows:
        verdict = (
            f"  at most {target}: {'met' if seconds <= target else 'MISSED'}" if target else ""
        )
        print(f"{name:44}{seconds:7.3f} s{verdict}")
    print(f"Slicer's process imported torch: {'YES' if clicks.imported_torch else 'no'}")
    missed = any(target and seconds > target for _, seconds, target in rows)
    return int(missed or clicks.imported_torch)


if __name__ == "__main__":
    sys.exit(main())
