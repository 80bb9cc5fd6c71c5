"""The one way in for Slicer, the command line and Python."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .errors import DenoiseError
from .limits import B0_THRESHOLD
from .models.catalogue import find_model
from .models.loading import Model, load_model
from .pipelines import PIPELINES
from .pipelines.interface import Prediction, Progress
from .pipelines.series import Series, remove_phase
from .quality.radiograph import assess_radiograph
from .quality.series import assess_series
from .quality.withheld import split_directions, withheld_gain
from .request import NoiseLevel, Request, check_kind, check_request, check_strength
from .result import NoiseEstimate, Quality, Result
from .runtime.memory import explain_lack_of_memory, to_cpu
from .runtime.runner import Runner, run_safely

ModelChoice = str | os.PathLike[str] | Model | None
_UNUSUALLY_CLEAN = 0.2  # per cent; ordinary scans have more noise


@explain_lack_of_memory()
def denoise(
    array: ArrayLike,
    kind: str,
    model: ModelChoice = None,
    noise_level: NoiseLevel = "auto",
    strength: float = 1.0,
    bvals: ArrayLike | None = None,
    bvecs: ArrayLike | None = None,
    b0_threshold: float = B0_THRESHOLD,
    spacing: ArrayLike | None = None,
    keep_floor: bool = False,
    mask: ArrayLike | None = None,
    device: str = "auto",
    progress: Callable[[float], object] | None = None,
    passthrough: Sequence[int] | None = None,
    cross_validate: bool = False,
    phase: ArrayLike | None = None,
) -> Result:
    """Remove the noise from a panoramic radiograph or a diffusion scan.

    Args:
        array: A radiograph, (rows, columns), or a diffusion scan, (x, y), (x, y, z) or
            (x, y, z, volume), of any real type and scale. It is never modified.
        kind: "panoramic" or "dwi".
        model: A catalogue name or a weight file's path. None is the kind's default.
        noise_level: "auto", a percentage such as "5%", a standard deviation in image units, or a
            map of them. A series also takes one for each volume, or {b-value: level}.
        strength: 0 returns the input, 1 the full result.
        bvals: The b-value of each volume, in s/mm^2.
        bvecs: The gradient directions, (volume, 3). Only `cross_validate` needs them.
        b0_threshold: Smaller b-values count as unweighted.
        spacing: The voxel size in mm, which tells the slice axis.
        keep_floor: Leave the Rician floor in, for pipelines that model it later.
        mask: Where it is zero, the input is returned. The noise is measured inside it.
        device: "auto", "cpu", "cuda", "cuda:1" or "mps".
        progress: Called with the fraction done. An exception from it ends the run.
        passthrough: Volumes to return untouched, such as derived maps.
        cross_validate: Run once more, without some directions, for `quality.withheld_gain`.
        phase: The phase of a diffusion scan whose magnitude is `array`, in radians or a vendor's
            integers. A complex `array` needs none. The result is then real-valued, with no floor.

    Raises:
        DenoiseError: The input cannot be used. The message says why, and what to do.
    """
    check_kind(kind)
    strength = check_strength(strength)
    request = check_request(
        array,
        kind,
        noise_level=noise_level,
        bvals=bvals,
        bvecs=bvecs,
        b0_threshold=b0_threshold,
        spacing=spacing,
        mask=mask,
        keep_floor=keep_floor,
        phase=phase,
        passthrough=() if passthrough is None else passthrough,
    )
    loaded = _load(model, kind)
    if request.sigma is not None and not loaded.spec.takes_noise_level:
        raise DenoiseError(
            f"The model {loaded.name} takes no noise level. Leave it at auto, and use the "
            "strength to remove less."
        )
    split = split_directions(request) if cross_validate else None
    report = _never_backwards(progress)
    report(0.0)
    real = remove_phase(request)
    share = 0.5 if split else 0.99

    def work(runner: Runner) -> tuple[Prediction, Quality | None]:
        prediction, quality = _predict(runner, real, lambda done: report(share * done))
        if split and quality:

            def again(reduced: Request) -> Tensor:
                return _predict(runner, reduced, lambda done: report(0.5 + 0.49 * done))[0].image

            quality = replace(quality, withheld_gain=withheld_gain(real, split, again))
        return prediction, quality

    (prediction, quality), used, warnings = run_safely(loaded, device, work)
    image, residual = _finish(request, prediction, strength)
    percent = NoiseEstimate(prediction.typical_sigma, request.span).percent
    doubts = quality.warnings if quality else ()
    report(1.0)
    shape = np.shape(array)
    return Result(
        image.reshape(shape),
        residual.reshape(shape),
        to_cpu(prediction.sigma).numpy().reshape(shape[:3]),
        prediction.volume_scales,
        percent,
        loaded.name,
        str(used),
        (*warnings, *prediction.warnings, *_range_warnings(loaded, request, percent), *doubts),
        quality,
    )


@explain_lack_of_memory()
def estimate_noise(
    array: ArrayLike,
    kind: str,
    model: ModelChoice = None,
    bvals: ArrayLike | None = None,
    bvecs: ArrayLike | None = None,
    b0_threshold: float = B0_THRESHOLD,
    spacing: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    device: str = "auto",
    passthrough: Sequence[int] | None = None,
) -> NoiseEstimate:
    """Measure the typical noise in tissue without denoising. The arguments are `denoise`'s."""
    check_kind(kind)
    request = check_request(
        array,
        kind,
        bvals=bvals,
        bvecs=bvecs,
        b0_threshold=b0_threshold,
        spacing=spacing,
        mask=mask,
        passthrough=() if passthrough is None else passthrough,
    )
    loaded = _load(model, kind)
    if request.span == 0:
        return NoiseEstimate(0.0, 0.0)
    pipeline, request = PIPELINES[loaded.spec.normalisation], remove_phase(request)

    def work(runner: Runner) -> float:
        prepared = pipeline.prepare(request, runner.device_for(request.pixels.nbytes))
        return pipeline.estimate(runner, prepared)

    sigma, _, _ = run_safely(loaded, device, work)
    return NoiseEstimate(sigma, request.span)


def _load(model: ModelChoice, kind: str) -> Model:
    return model if isinstance(model, Model) else load_model(find_model(model, kind))


def _predict(
    runner: Runner, request: Request, progress: Progress
) -> tuple[Prediction, Quality | None]:
    if request.span == 0:  # a constant holds no noise
        return Prediction.unchanged(request), None
    pipeline = PIPELINES[runner.model.spec.normalisation]
    prepared = pipeline.prepare(request, runner.device_for(request.pixels.nbytes))
    prediction = pipeline.run(runner, prepared, progress)
    if isinstance(prepared, Series):
        return prediction, assess_series(prepared, prediction)
    return prediction, assess_radiograph(request, prediction)


def _never_backwards(progress: Callable[[float], object] | None) -> Callable[[float], None]:
    """A run that starts again on a fallback must not rewind the caller's progress bar."""
    furthest = -1.0

    def report(done: float) -> None:
        nonlocal furthest
        furthest = max(furthest, done)
        if progress is not None:
            progress(furthest)

    return report


@torch.inference_mode()
def _finish(
    request: Request, prediction: Prediction, strength: float
) -> tuple[np.ndarray, np.ndarray]:
    """Apply the strength and the mask, in place, since a series may fill much of the memory."""
    pixels, image = torch.from_numpy(request.pixels), to_cpu(prediction.image)
    if strength < 1:
        torch.lerp(pixels, image, strength, out=image)
    if request.mask is not None:
        inside = torch.from_numpy(request.mask)
        torch.where(inside if image.ndim == 2 else inside[..., None], image, pixels, out=image)
    residual = np.empty_like(request.pixels)
    torch.sub(pixels, image, out=torch.from_numpy(residual))
    return image.numpy(), residual


def _range_warnings(model: Model, request: Request, percent: float) -> list[str]:
    least, most = model.spec.noise_range
    if request.span == 0:
        return ["The image has one value throughout, so it is returned as it is."]
    if least <= percent <= most:
        return []
    outside = (
        f"The noise level, {percent:.2g}%, is {'below' if percent < least else 'above'} the range "
        f"that {model.name} was trained on ({least:g}% to {most:g}%)."
    )
    if percent < min(least, _UNUSUALLY_CLEAN) and request.sigma is None:
        outside += " The scan may have been denoised already."
    return [f"{outside} Compare the result with the original."]
