"""One paper's study: every method on the same trials, written as tables and figures."""

from collections.abc import Sequence
from pathlib import Path

import torch

from . import claims, figures, summary
from .methods import Method
from .scores import METRICS, Scores, sampling_unit, score
from .tables import markdown, plain, write_csv
from .trials import Trial

_EXAMPLES = 3


def compare(methods: Sequence[Method], trials: Sequence[Trial], out: Path) -> str:
    """Write the tables and figures to `out`, and return the Markdown."""
    levels = sorted({trial.level for trial in trials})
    middling = [trial for trial in trials if trial.level == levels[len(levels) // 2]]
    shown = middling[:: max(1, len(middling) // _EXAMPLES)][:_EXAMPLES]
    results = [score(method, trials, shown) for method in methods]
    reference = _reference(results)

    tables = {"summary": list(summary.overall(results, reference))}
    tables |= {f"{m.lower()}-by-level": list(summary.by_level(results, m)) for m in METRICS}
    parts = [_preamble(trials, reference)]
    parts += [markdown([summary.as_text(row) for row in rows]) for rows in tables.values()]
    for answer, rows in claims.judge(results):
        parts += [answer, markdown(rows), claims.RULE]
    text = "\n\n".join(parts) + "\n"

    out.mkdir(parents=True, exist_ok=True)
    (out / "tables.md").write_text(text, encoding="utf-8")
    tables |= {
        "pairs": list(summary.all_pairs(results)),
        "scores": list(summary.every_score(results)),
    }
    for name, rows in tables.items():
        write_csv(out / f"{name}.csv", [summary.as_numbers(row) for row in rows])
    figures.violins(results, out / "violins.png")
    if any(method.curves for method in methods):
        figures.training_curves(methods, out / "curves.png")
    for number, trial in enumerate(shown, 1):
        figures.zoomed(results, trial, out / f"zoom-{number}.png")
    return text


def _reference(results: Sequence[Scores]) -> Scores:
    """A paper's own network if it is there, and otherwise the first network."""
    networks = [scores for scores in results if scores.method.models]
    published = [claim.full for claim in claims.CLAIMS]
    return next((scores for scores in networks if scores.method.name in published), networks[0])


def _preamble(trials: Sequence[Trial], reference: Scores) -> str:
    images, patients = len({t.image for t in trials}), len({t.patient for t in trials})
    unit = sampling_unit(trials)
    caution = "" if unit == "patient" else ", so they leave out how patients differ"
    return (
        f"Images: {images}. Patients: {patients}. Intervals are 95%, over {unit}s{caution}. "
        f"Seeds are averaged. Differences are paired, from {plain(reference.method.name)}. "
        f"PSNR is in dB. Processor threads: {torch.get_num_threads()}."
    )
