"""What is timed, each in a process of its own: python -m benchmarks.jobs NAME ARGUMENTS_AS_JSON"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest import mock

import numpy as np

from benchmarks import inputs

_ENOUGH_SECONDS = 4


def fastest(work: Callable[[], object], most: int = 5) -> float:
    """The least time of up to `most` runs. Long work is run once: set-up is lost in it."""
    times: list[float] = []
    while len(times) < most and sum(times) < _ENOUGH_SECONDS * (2 if len(times) == 1 else 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def warm(stem: str, model: str, device: str = "cpu", keep: str = "") -> float:
    """Seconds for `denoise`, from an array in main memory to arrays in main memory."""
    from noise_aware_denoise import denoise

    array, described = inputs.load(stem)

    def work() -> None:
        result = denoise(array, model=model, device=device, **described)
        if device.partition(":")[0] not in result.device:
            raise SystemExit(f"It ran on {result.device}. {' '.join(result.warnings)}")
        if keep:
            np.save(keep, result.image / inputs.SIGMAS[described["kind"]])

    denoise(array[:48, :48], model=model, device=device, **described)
    if device != "cpu":
        work()  # a GPU chooses kernels anew for each shape
    return fastest(work, 1 if keep else 5 if device == "cpu" else 15)


def against_float32(stem: str, model: str) -> list[float]:
    """Seconds in the precision that the engine picks, and in float32, taken in turn."""
    import torch

    from noise_aware_denoise import denoise
    from noise_aware_denoise.runtime import runner

    array, described = inputs.load(stem)
    work = partial(denoise, array, model=model, device="cpu", **described)
    chosen, plain = [], []
    for _ in range(3):
        chosen.append(fastest(work, 1))
        with mock.patch.object(runner, "fastest_precision", lambda _: torch.float32):
            plain.append(fastest(work, 1))
    return [min(chosen), min(plain)]


def against_eager(stem: str, model: str) -> list[float]:
    """Seconds for the engine, and for the bare float32 network on one tile or slice at a time."""
    import torch

    from noise_aware_denoise import denoise
    from noise_aware_denoise.models.catalogue import find_model
    from noise_aware_denoise.models.loading import load_model
    from noise_aware_denoise.runtime.tiles import plan_tiles

    array, described = inputs.load(stem)
    loaded = load_model(find_model(model))
    unit, spec = torch.from_numpy(array).float() / float(array.max()), loaded.spec
    planes = unit[None] if array.ndim == 2 else unit.flatten(2).permute(2, 0, 1)
    tiles = plan_tiles(planes.shape[1:], (spec.tile, spec.tile), spec.margin, fixed=True)
    sigma = inputs.SIGMAS[spec.kind]

    @torch.no_grad()
    def eager() -> None:
        for patch in (tile.of(plane)[None, None] for plane in planes for tile in tiles):
            told = [torch.full_like(patch, sigma / float(array.max()))] * spec.takes_noise_level
            loaded.network(patch.contiguous(), *told)

    level: Any = sigma if spec.takes_noise_level else "auto"
    engine = partial(denoise, array, model=model, noise_level=level, device="cpu", **described)
    return [fastest(engine), fastest(eager)]


def curvature_diffusion(stem: str) -> float:
    import SimpleITK as sitk

    image = sitk.GetImageFromArray(inputs.load(stem)[0].astype(np.float32))
    return fastest(lambda: sitk.CurvatureAnisotropicDiffusion(image, numberOfIterations=5))


def bm3d(stem: str) -> float:
    from training.evaluation import peers

    image = inputs.load(stem)[0].astype(np.float32)
    peers.bm3d(image[:64, :64], inputs.SIGMAS["panoramic"])
    return fastest(lambda: peers.bm3d(image, inputs.SIGMAS["panoramic"]))


def dwidenoise(stem: str) -> float:
    from training.evaluation import peers

    return fastest(partial(peers.dwidenoise, inputs.load(stem)[0]))


def slicer(stem: str, model: str) -> list[float]:
    """Seconds for the first and the second click."""
    from benchmarks.slicer_module import time_clicks

    array, described = inputs.load(stem)
    clicks = time_clicks(array, described["kind"], model, described.get("bvals"), repeats=1)
    return [clicks.first, clicks.second]


def hardware(device: str) -> dict[str, Any]:
    import torch

    from noise_aware_denoise.runtime.precision import fastest_precision

    return {
        "torch": torch.__version__,
        "threads": torch.get_num_threads(),
        "precision": str(fastest_precision(torch.device("cpu"))).removeprefix("torch."),
        "gpu": torch.cuda.get_device_name(device) if device.startswith("cuda") else "",
    }


if __name__ == "__main__":
    job = globals().get(sys.argv[1]) or getattr(inputs, sys.argv[1])
    print(json.dumps(job(*json.loads(sys.argv[2]))))
