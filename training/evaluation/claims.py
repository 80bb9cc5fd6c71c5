"""The papers' two ablation claims, judged by a fixed rule."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .intervals import Interval, difference_over_seeds
from .scores import Scores
from .tables import Row

HOLDS, FAILS, INCONCLUSIVE = "holds", "does not hold", "inconclusive"
NEGLIGIBLE_DB = 0.1
RULE = (
    "The interval covers both the images and the training seeds. A gain holds if the interval "
    f"lies above 0, and does not hold if it reaches 0 or less and stays under {NEGLIGIBLE_DB} dB. "
    "Otherwise, or with one seed or unequal steps, it is inconclusive. A claim of two gains holds "
    "if both do, and does not hold if either does not."
)


@dataclass(frozen=True)
class Claim:
    """The network `full` beats each of its ablations, in the paper by these margins in dB."""

    statement: str
    full: str
    margins: dict[str, float]


CLAIMS = (
    Claim("Noise-aware attention beats plain attention", "naada", {"ada": 1.61}),
    Claim(
        "Swin and Restormer blocks together beat each alone",
        "swin-restormer",
        {"swin-only": 2.08, "restormer-only": 1.86},
    ),
)


def verdict(gain: Interval) -> str:
    if gain.low > 0:
        return HOLDS
    return FAILS if gain.high < NEGLIGIBLE_DB else INCONCLUSIVE


def judge(results: Sequence[Scores]) -> Iterator[tuple[str, list[Row]]]:
    """For each claim whose networks were all scored: the answer, and the rows behind it."""
    named = {scores.method.name: scores for scores in results}
    for claim in CLAIMS:
        if {claim.full, *claim.margins} <= named.keys():
            rows = [_gain(named[claim.full], named[name], db) for name, db in claim.margins.items()]
            verdicts = [row["Verdict"] for row in rows]
            answer = next(one for one in (FAILS, INCONCLUSIVE, HOLDS) if one in verdicts)
            yield f"{claim.statement}: **{answer}**.", rows


def _gain(full: Scores, ablated: Scores, published: float) -> Row:
    first, second = full.by_unit("PSNR"), ablated.by_unit("PSNR")
    gain = difference_over_seeds(first, second)
    by_seed = (", ".join(f"{db:.2f}" for db in runs.mean(axis=1)) for runs in (first, second))
    return {
        "Comparison": f"{full.method.name} minus {ablated.method.name}",
        "PSNR by seed": " against ".join(by_seed),
        "Gain, dB": gain.text(2, "+"),
        "The paper's gain": f"{published:+.2f}",
        "Verdict": verdict(gain) if full.method.steps == ablated.method.steps else INCONCLUSIVE,
    }
