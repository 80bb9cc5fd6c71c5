"""Scores as rows. A row holds intervals, which Markdown shows as text and CSV as numbers."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from .intervals import Interval, mean_interval
from .methods import INPUT
from .scores import DIGITS, METRICS, Scores
from .tables import Row


def overall(results: Sequence[Scores], reference: Scores) -> Iterator[Row]:
    for scores in results:
        method = scores.method
        yield {
            "Method": method.name,
            **{metric: _mean(scores, metric) for metric in METRICS},
            **({} if scores is reference else _differences(scores, reference)),
            "Parameters": method.parameters or "",
            "Steps": method.steps or "",
            "Seeds": len(method.models) or "",
            "Megapixels / s": "" if method.name == INPUT else round(scores.megapixels_a_second, 3),
        }


def by_level(results: Sequence[Scores], metric: str) -> Iterator[Row]:
    for scores in results:
        levels = dict.fromkeys(trial.level for trial in scores.trials)
        cells = {f"{metric} at {level:g}%": _mean(scores, metric, level) for level in levels}
        yield {"Method": scores.method.name, **cells}


def all_pairs(results: Sequence[Scores]) -> Iterator[Row]:
    for first, second in combinations(results, 2):
        names = {"Method": first.method.name, "Minus": second.method.name}
        yield {**names, **_differences(first, second)}


def every_score(results: Sequence[Scores]) -> Iterator[Row]:
    for scores in results:
        for seed in range(len(scores.method.runs)):
            for index, trial in enumerate(scores.trials):
                yield {
                    "Method": scores.method.name,
                    "Run": seed,
                    "Patient": trial.patient,
                    "Image": trial.image,
                    "Level": trial.level,
                    **{name: round(float(v[seed, index]), 6) for name, v in scores.values.items()},
                }


def as_text(row: Row) -> Row:
    return {
        key: cell.text(DIGITS[key.split()[0]], "+" if "difference" in key else "")
        if isinstance(cell, Interval)
        else cell
        for key, cell in row.items()
    }


def as_numbers(row: Row) -> Row:
    numbers: dict[str, object] = {}
    for key, cell in row.items():
        if isinstance(cell, Interval):
            ends = {key: cell.mean, f"{key} low": cell.low, f"{key} high": cell.high}
            numbers |= {name: round(value, 6) for name, value in ends.items()}
        else:
            numbers[key] = cell
    return numbers


def _mean(scores: Scores, metric: str, level: float | None = None) -> Interval:
    return mean_interval(scores.by_unit(metric, level).mean(axis=0))


def _differences(first: Scores, second: Scores) -> Row:
    return {
        f"{metric} difference": mean_interval(
            first.by_unit(metric).mean(axis=0) - second.by_unit(metric).mean(axis=0)
        )
        for metric in METRICS
    }
