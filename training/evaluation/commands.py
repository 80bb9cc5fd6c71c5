"""The commands of evaluate.py. Each imports what it needs, so that `--help` is instant."""

from __future__ import annotations

import os
import tempfile
from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from noise_aware_denoise import DenoiseError, denoise
from noise_aware_denoise.models.catalogue import CATALOGUE, models_for

from .tables import figure_table, markdown, write_csv

if TYPE_CHECKING:
    from .methods import Method
    from .trials import Trial

_SIZES = {"panoramic": 320, "dwi": 160}


def compare(options: Namespace) -> None:
    """Score models under a paper's noise, and write its tables and figures."""
    from . import comparison
    from .methods import untouched

    methods, trials = _methods_and_trials(options)
    print(comparison.compare([untouched(), *methods], trials, options.out))
    print(f"The tables and figures are in {options.out}.")


def checkpoint(options: Namespace) -> None:
    """Give a model's figures on real and simulated noise, beside a shipped model's."""
    from .checkpoint import radiograph_by_method, scan_rows, series_by_method, summary
    from .methods import trained_methods
    from .references import read_references

    _require_new(options.out)
    spec = trained_methods([options.model], options.device)[0].models[0].spec
    alike = (e.name for e in CATALOGUE if e.name.replace("-", "_") == spec.architecture)
    against = options.against or next(alike, models_for(spec.kind)[0].name)
    methods = trained_methods([options.model, against], options.device)
    if len(methods) > 2 or any(len(method.models) > 1 for method in methods):
        raise DenoiseError(
            "This takes one model, or two that differ in more than their seed. Give one run and "
            "at most one --against, or use the command compare."
        )
    models = {method.name: method.models[0] for method in methods}
    scans = read_references(options.data, spec.kind, options.split, options.scans)
    settings = models, not options.no_peers, options.device
    by_scan = [
        series_by_method(scan.slab(options.slices), *settings, options.snr)
        if spec.kind == "dwi"
        else radiograph_by_method(scan, *settings)
        for scan in scans
    ]
    if not (rows := list(summary(by_scan, list(models)))):
        raise DenoiseError(
            "These series are too noisy to be references, and have neither repeats nor enough "
            "volumes to withhold some. Give other series."
        )
    options.out.mkdir(parents=True, exist_ok=True)
    write_csv(options.out / "checkpoint.csv", rows)
    write_csv(options.out / "scans.csv", list(scan_rows(by_scan)))
    (options.out / "checkpoint.md").write_text(markdown(rows) + "\n", encoding="utf-8")
    print(markdown(rows))


def validate(options: Namespace) -> None:
    """Give a model's validation score under a recipe, beside the one that the recipe expects."""
    from training.architectures import load_trained
    from training.loop.schedule import validation_score
    from training.recipe import find_recipes, load_recipe

    recipe = load_recipe(find_recipes(options.recipe)[0])
    score = validation_score(recipe, load_trained(options.model or recipe.name), options.data)
    print(f"Score {score:.2f}; the recipe expects {recipe.expected.get('score', 'none')}.")


def phantoms(options: Namespace) -> None:
    """Score a diffusion model on generated exams: several shells, and a stroke."""
    from .phantom_exams import CASES, denoiser

    run = denoiser(options.model, options.device)
    print(figure_table(figure for name in options.only or CASES for figure in CASES[name](run)))


def machines(options: Namespace) -> None:
    """Score a radiograph model on simulated machines, and at each strength and noise level."""
    from .robustness import other_machines, read_sources, trade_off

    run = partial(denoise, kind="panoramic", model=options.model, device=options.device)
    sources = read_sources(options.data)
    if options.only != "trade-off":
        print("Other machines' noise:\n", markdown(list(other_machines(run, sources))), sep="\n")
    if options.only != "machines":
        print("\nContrast kept in findings of 12 grey levels, under grain of 8:\n")
        print(markdown(list(trade_off(run, sources))))


def self_supervised(options: Namespace) -> None:
    """Fine-tune a diffusion model on noisy phantoms alone, and score it on another."""
    from .self_supervised import compare, fine_tune

    length = ["--steps", str(options.steps)] if options.steps else []
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.out or Path(scratch)
        tuned = fine_tune(options.model, folder, ["--device", options.device, *length])
        print(markdown(list(compare(options.model, tuned))))


def study(options: Namespace) -> None:
    """Make a blinded forced-choice page for readers, and its key."""
    from .study.page import Case, write_study

    options.no_peers |= options.as_acquired
    methods, trials = _methods_and_trials(options)
    if not 2 <= len(methods) <= 26:
        raise DenoiseError(f"A study takes 2 to 26 methods, and there are {len(methods)}.")
    # Each image is shown once, with the levels in turn, so that the choices are independent.
    levels = list(dict.fromkeys(trial.level for trial in trials))
    trials = [trial for trial in trials if trial.level == levels[trial.image % len(levels)]]
    count = min(options.cases, len(trials))
    trials = [trials[number * len(trials) // count] for number in range(count)]
    if options.as_acquired:
        trials = [replace(trial, noisy=trial.clean, sigma=None) for trial in trials]
    cases = (Case(t.noisy, {m.name: m.runs[0](t) for m in methods}, t.peak) for t in trials)
    write_study(cases, options.out)
    page, key = options.out / "study.html", options.out / "key.json"
    print(f"Give readers {page} ({count} cases). Keep {key} from them.")


def tally(options: Namespace) -> None:
    """Turn readers' saved answers into preference shares with confidence intervals."""
    from .study.tally import tally

    print(markdown(tally(options.key, options.answers)))


def _methods_and_trials(options: Namespace) -> tuple[list[Method], list[Trial]]:
    from .methods import peer_methods, trained_methods
    from .references import read_references
    from .trials import LEVELS, radiograph_trials, slice_trials

    _require_new(options.out)
    networks = trained_methods(options.models, options.device)
    kind = networks[0].models[0].spec.kind
    scans = read_references(options.data, kind, options.split, options.scans)
    levels = sorted(set(options.levels or LEVELS[kind]))
    size = None if options.whole else options.size or _SIZES[kind]
    if kind == "panoramic":
        trials = radiograph_trials(scans, levels, size)
    else:
        trials = slice_trials(scans, levels, options.slices, size)
    if not trials:
        raise DenoiseError("The middle slices of these series are empty. Check --data.")
    return [*([] if options.no_peers else peer_methods(kind)), *networks], trials


def _require_new(out: Path) -> None:
    """Earlier results are never replaced: a study's key, above all, cannot be made again."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise DenoiseError(f"{out} exists already. Give --out a new or empty folder.")
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise DenoiseError(f"Cannot write in {nearest}. Give another --out.")
