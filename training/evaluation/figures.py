"""Violin plots, training curves and zoomed comparisons."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from .methods import INPUT, Method
from .metrics import psnr
from .scores import METRICS, Scores
from .trials import Trial

_DPI = 130


def violins(results: Sequence[Scores], path: Path) -> None:
    """Each method's scores over all images and levels. The input's would squash the others'."""
    results = [scores for scores in results if scores.method.name != INPUT]
    figure = Figure((max(6, 0.9 * len(results)), 7), layout="constrained")
    for axes, metric in zip(figure.subplots(len(METRICS), sharex=True), METRICS, strict=True):
        axes.violinplot([s.values[metric].mean(axis=0) for s in results], showmeans=True)
        axes.set_ylabel("PSNR (dB)" if metric == "PSNR" else metric)
        axes.grid(axis="y", alpha=0.3)
    names = [_literal(scores.method.name) for scores in results]
    axes.set_xticks(range(1, len(results) + 1), names, rotation=30, ha="right")
    figure.savefig(path, dpi=_DPI)


def training_curves(methods: Sequence[Method], path: Path) -> None:
    """Each run's loss and validation score. A method's seeds share a colour."""
    figure = Figure((11, 4.5), layout="constrained")
    loss, validation = figure.subplots(1, 2)
    for colour, method in enumerate(method for method in methods if method.curves):
        for seed, file in enumerate(method.curves):
            table = np.genfromtxt(file, delimiter=",", names=True, ndmin=1)
            for axes, column in ((loss, "loss"), (validation, "score")):
                rows = table[np.isfinite(table[column])]
                label = _literal(method.name) if seed == 0 and axes is validation else None
                style = {"color": f"C{colour}", "linestyle": "--" if seed else "-", "label": label}
                axes.plot(rows["step"], rows[column], marker=".", markersize=3, **style)
    loss.set(xlabel="Step", ylabel="Training loss", yscale="log")
    validation.set(xlabel="Step", ylabel="Validation score (higher is better)")
    validation.legend()
    figure.savefig(path, dpi=_DPI)


def zoomed(results: Sequence[Scores], trial: Trial, path: Path) -> None:
    """The reference, and the same part of it and of each result under one grey window."""
    side = max(1, min(*trial.clean.shape, 480) // 3)
    top, left = ((length - side) // 2 for length in trial.clean.shape)
    part = np.s_[top : top + side, left : left + side]
    low, high = np.percentile(trial.clean[part], (0.2, 99.8))
    panels = {"Reference, zoomed": trial.clean[part]}
    for scores in results:
        image = scores.examples[trial]
        title = f"{_literal(scores.method.name)}\n{psnr(trial.clean, image, trial.peak):.2f} dB"
        panels[title] = image[part]

    columns = min(len(panels) + 1, 5)
    rows = math.ceil((len(panels) + 1) / columns)
    figure = Figure((2.6 * columns, 3.05 * rows), layout="constrained")
    whole, *others = figure.subplots(rows, columns).flat
    whole.imshow(trial.clean, cmap="gray")
    whole.add_patch(Rectangle((left - 0.5, top - 0.5), side, side, fill=False, color="gold"))
    whole.set_title(f"Reference\nnoise level {trial.level:g}%", fontsize=10)
    for axes, (title, image) in zip(others, panels.items(), strict=False):
        axes.imshow(image, cmap="gray", vmin=low, vmax=high, interpolation="nearest")
        axes.set_title(title, fontsize=10)
    for axes in (whole, *others):
        axes.set_axis_off()
    figure.savefig(path, dpi=_DPI)


def _literal(name: str) -> str:
    """Matplotlib would read what stands between dollar signs as a formula."""
    return name.replace("$", r"\$")
