"""A diffusion model on what the real scans lack: several shells, and a stroke exam."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from noise_aware_denoise import denoise
from noise_aware_denoise.diffusion.adc import adc_map
from noise_aware_denoise.phantoms import DiffusionPhantom, diffusion_phantom, gradient_table

from . import peers
from .findings import contrast_kept
from .tables import Figure
from .tensors import tensor_measures

Denoiser = Callable[[DiffusionPhantom], NDArray]
Shape = tuple[int, int, int]

EXAM_SHAPE = (112, 128, 9)
AVERAGES = (3, 12)


def denoiser(model: str | None = None, device: str = "auto") -> Denoiser:
    """The product, told the gradient table and the spacing but nothing of the noise."""

    def run(scan: DiffusionPhantom) -> NDArray:
        return denoise(
            scan.signal,
            "dwi",
            model,
            bvals=scan.bvals,
            bvecs=scan.bvecs,
            spacing=scan.spacing,
            device=device,
        ).image

    return run


def multi_shell(run: Denoiser, shape: Shape = (80, 96, 12), peer: bool = True) -> Iterator[Figure]:
    """96 volumes at b = 0, 1000, 2000 and 3000, at an unweighted SNR of 20."""
    clean = diffusion_phantom(shape, *gradient_table((1000, 2000, 3000), 30, unweighted=6))
    noisy = clean.with_noise(20)
    result = run(noisy)

    def error(image: NDArray) -> float:
        return float(np.mean((image - clean.signal)[clean.brain] ** 2) / noisy.sigma**2)

    before = error(noisy.signal)
    yield Figure("Multi-shell: squared error / sigma^2", error(result), before)
    if peer and peers.has_dwidenoise():
        theirs = error(peers.dwidenoise_without_floor(noisy.signal))
        name = "Multi-shell: squared error / dwidenoise's, with its floor removed"
        yield Figure(name, error(result) / theirs, before / theirs)
    for tissue, share in (("white", clean.white), ("grey", clean.grey)):
        truth, before, after = (
            tensor_measures(image[share > 0.9], clean.bvals, clean.bvecs)[1].mean()
            for image in (clean.signal, noisy.signal, result)
        )
        name = f"Multi-shell: MD bias, {tissue}, %"
        yield Figure(name, _percent(after, truth), _percent(before, truth))


def stroke_exam(
    shape: Shape, seed: int, lesion_mm: float = 0, lesions: int = 1
) -> DiffusionPhantom:
    """One unweighted volume and one trace at b = 1000, in 5 mm slices."""
    table = (0, 1000), np.zeros((2, 3))
    return diffusion_phantom(shape, *table, (1.8, 1.8, 5.0), seed, lesion_mm, lesions)


def regional_adc(
    run: Denoiser, snr: float, averages: int, shape: Shape = EXAM_SHAPE
) -> Iterator[Figure]:
    """The bias of each region's mean ADC."""
    clean = stroke_exam(shape, 0, lesion_mm=20, lesions=2)
    noisy = clean.with_noise(snr, 0, (1, averages))
    maps = [adc_map(image, clean.bvals) for image in (clean.signal, noisy.signal, run(noisy))]
    regions = {"white": clean.white, "grey": clean.grey, "fluid": clean.fluid}
    for region, share in {**regions, "infarct": clean.lesion}.items():
        truth, before, after = (float(adc[share > 0.9].mean()) for adc in maps)
        name = f"{_exam(snr, averages)}: ADC bias, {region}, %"
        yield Figure(name, _percent(after, truth), _percent(before, truth))


def bright_spots(run: Denoiser, snr: float, averages: int, shape: Shape = EXAM_SHAPE) -> Figure:
    """Count the spots that a healthy trace gains, each half as bright as a 4 mm lesion or more.

    A spot is brighter than all the true tissue beside it, and is new if the input lacks it.
    """
    clean = stroke_exam(shape, 0)
    noisy = clean.with_noise(snr, 1, (1, averages))
    lesion = (stroke_exam(shape, 0, lesion_mm=4).signal - clean.signal)[..., 1].max()
    threshold = ndimage.maximum_filter(clean.signal[..., 1], (3, 3, 1)) + lesion / 2
    before, after = (
        clean.brain & (image[..., 1] > threshold) for image in (noisy.signal, run(noisy))
    )
    labels, count = ndimage.label(after)
    new = count - len(np.unique(labels[before & after]))
    return Figure(f"{_exam(snr, averages)}: new bright spots", new, 0)


def small_lesion(
    run: Denoiser, averages: int, shape: Shape = EXAM_SHAPE, repeats: int = 4, lesions: int = 10
) -> Iterator[Figure]:
    """4 mm lesions within one slice at SNR 20: many, since one alone is measured too noisily."""
    figures = []
    for seed in range(repeats):
        healthy, ill = stroke_exam(shape, seed), stroke_exam(shape, seed, 4, lesions)
        noisy = ill.with_noise(20, seed, (1, averages))
        result = run(noisy)
        change = result - run(healthy.with_noise(20, seed, (1, averages)))
        kept = contrast_kept((ill.signal - healthy.signal)[..., 1], change[..., 1])
        truth, before, after = (
            float(np.average(adc_map(image, ill.bvals), weights=ill.lesion**2))
            for image in (ill.signal, noisy.signal, result)
        )
        figures.append((kept, _percent(before, truth), _percent(after, truth)))
    kept, before, after = np.mean(figures, axis=0)
    yield Figure(f"{_exam(20, averages)}: 4 mm lesion's contrast kept", kept, 1)
    name = f"{_exam(20, averages)}: 4 mm lesion's ADC bias, %"
    yield Figure(name, after, before)


def _percent(value: float, truth: float) -> float:
    return float(100 * (value / truth - 1))


def _exam(snr: float, averages: int) -> str:
    return f"SNR {snr:g}, {averages} averages"


def _stroke(run: Denoiser) -> Iterator[Figure]:
    for averages in AVERAGES:
        for snr in (6, 10, 20):
            yield from regional_adc(run, snr, averages)
            yield bright_spots(run, snr, averages)


def _lesion(run: Denoiser) -> Iterator[Figure]:
    for averages in AVERAGES:
        yield from small_lesion(run, averages)


CASES: dict[str, Callable[[Denoiser], Iterator[Figure]]] = {
    "multi-shell": multi_shell,
    "stroke": _stroke,
    "lesion": _lesion,
}
