"""The speed and memory targets. Each function is a case of `python -m benchmarks`."""

import shutil
from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np

from benchmarks.bench import COMMAND_LINE, KINDS, Bench
from benchmarks.checks import Check
from training.evaluation.peers import has_bm3d, has_dwidenoise

DEFAULTS = ("panoramic", "dwi")
AGREEMENT = 0.1  # RMS, as a share of the noise level
TIMING_NOISE = 1.1


def peers(bench: Bench) -> Iterator[Check]:
    has_bfloat16 = bench.job("hardware", "cpu").value["precision"] == "bfloat16"
    yield from _against_peers(bench, 1 if has_bfloat16 else 0.5, avx2=False)
    name = "Radiograph: speed / curvature anisotropic diffusion's"
    if not find_spec("SimpleITK"):
        yield Check(name, None, at_least=1, note="needs SimpleITK")
        return
    ours = bench.warm("panoramic", "usual").value
    theirs = bench.job("curvature_diffusion", bench.stem("panoramic", "usual")).value
    yield Check(name, theirs / ours, at_least=1, note=_against(ours, theirs))


def cold(bench: Bench) -> Iterator[Check]:
    for command in ("--help", "models"):
        seconds = bench.python(COMMAND_LINE, command, repeats=5).value
        yield Check(f"Command line, {command}: seconds", seconds, at_most=0.3)
    torch = bench.python("import torch", repeats=3).value
    for model, ending, repeats in (
        ("panoramic", ".png", 3),
        ("dwi", ".nii", 1),
        ("dwi", ".nii.gz", 1),
    ):
        whole = bench.cold(model, bench.file(model, "usual", ending), repeats).value
        warm = bench.warm(model, "usual").value
        name = f"Command line, {model}, {ending}: seconds beyond importing torch and a warm call"
        yield Check(
            name, whole - torch - warm, at_most=1, note=f"{whole:.2f} - {torch:.2f} - {warm:.2f}"
        )


def folder(bench: Bench) -> Iterator[Check]:
    count, scans = 50, bench.folder / "radiographs"
    scans.mkdir()
    for number in range(count):
        shutil.copyfile(bench.file("panoramic", "usual", ".png"), scans / f"{number}.png")
    whole = bench.cold("panoramic", scans).value
    warm = count * bench.warm("panoramic", "usual").value
    name = f"A folder of {count} radiographs: time / {count} warm calls"
    yield Check(name, whole / warm, at_most=1.15, note=f"{_against(whole, warm)}, with start-up")


def eager(bench: Bench) -> Iterator[Check]:
    for model in ("naada", "swin-restormer"):
        ours, plain = bench.job("against_eager", bench.stem(model, "small"), model).value
        name = f"{model}: speed / a plain float32 run's"
        yield Check(name, plain / ours, at_least=2, note=_against(ours, plain))


def tenfold(bench: Bench) -> Iterator[Check]:
    for model in DEFAULTS:
        usual, large = (
            1e9 * bench.warm(model, size).value / bench.voxels(model, size)
            for size in ("usual", "tenfold")
        )
        note = f"{large:.0f} ns against {usual:.0f} ns"
        yield Check(
            f"{model}, tenfold: time a voxel / the usual", large / usual, at_most=1.3, note=note
        )
        limit = 1 + 4 * 4 * bench.voxels(model, "tenfold") / 1e9
        peak = bench.warm(model, "tenfold").gigabytes
        yield Check(f"{model}, tenfold: peak memory, GB", peak, at_most=limit)


def avx2(bench: Bench) -> Iterator[Check]:
    precision = bench.job("hardware", "cpu", avx2=True).value["precision"]
    for model in KINDS:
        name = f"AVX2, {model}: time / float32's"
        ours, plain = bench.job(
            "against_float32", bench.stem(model, "small"), model, avx2=True
        ).value
        note = f"{_against(ours, plain)}; the engine chose {precision}"
        yield Check(name, ours / plain, at_most=TIMING_NOISE, note=note)
        yield _agreement(bench, f"AVX2, {model}", model, "cpu", avx2=True)
    yield from _against_peers(bench, 0.5, avx2=True)


def gpu(bench: Bench, device: str) -> Iterator[Check]:
    milliseconds = 1000 * bench.warm("panoramic", "usual", device).value
    yield Check(
        "GPU, a 3-megapixel radiograph: ms", milliseconds, at_most=30, note="with transfers"
    )
    seconds = bench.warm("dwi", "tenfold", device).value
    yield Check("GPU, the tenfold series: seconds", seconds, at_most=3, note="with transfers")
    for model in KINDS:
        yield _agreement(bench, f"GPU, {model}", model, device, avx2=False)


def _against_peers(bench: Bench, share: float, avx2: bool) -> Iterator[Check]:
    # BM3D would take minutes on the usual radiograph, so speeds are compared by the voxel.
    for model, size, peer, peers_size, installed, ratio in (
        ("panoramic", "usual", "BM3D", "small", has_bm3d(), 75),
        ("dwi", "21 volumes", "dwidenoise", "21 volumes", has_dwidenoise(), 2),
        ("dwi", "63 volumes", "dwidenoise", "63 volumes", has_dwidenoise(), 5),
    ):
        name = f"{'AVX2, ' * avx2}{model}, {size}: speed / {peer}'s"
        if not installed:
            yield Check(name, None, at_least=share * ratio, note=f"needs {peer}")
            continue
        ours = bench.voxels(model, size) / 1e6 / bench.warm(model, size, avx2=avx2).value
        seconds = bench.job(peer.lower(), bench.stem(model, peers_size)).value
        theirs = bench.voxels(model, peers_size) / 1e6 / seconds
        note = f"{ours:.3g} against {theirs:.3g} million voxels a second"
        yield Check(name, ours / theirs, at_least=share * ratio, note=note)


def _agreement(bench: Bench, name: str, model: str, device: str, avx2: bool) -> Check:
    usual, other = (str(bench.folder / f"{label}.npy") for label in (model, name))
    bench.job("warm", bench.stem(model, "small"), model, "cpu", usual)
    bench.job("warm", bench.stem(model, "small"), model, device, other, avx2=avx2)
    change = float(np.sqrt(np.mean((np.load(usual) - np.load(other)) ** 2)))
    return Check(f"{name}: RMS change in the result / the noise", change, at_most=AGREEMENT)


def _against(ours: float, theirs: float) -> str:
    return f"{ours:.2f} s against {theirs:.2f} s"
