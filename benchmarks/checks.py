"""A measured figure with its target."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from training.evaluation.tables import markdown


@dataclass(frozen=True)
class Check:
    """`value` should lie within `at_least` and `at_most`. None means it was not measured."""

    name: str
    value: float | None
    at_least: float = -math.inf
    at_most: float = math.inf
    note: str = ""

    @property
    def missed(self) -> bool:
        return self.value is not None and not self.at_least <= self.value <= self.at_most

    def row(self) -> dict[str, str]:
        bounds = ((">=", self.at_least), ("<=", self.at_most))
        target = ", ".join(f"{sign} {bound:.3g}" for sign, bound in bounds if math.isfinite(bound))
        verdict = "MISSED" if self.missed else "met" if target else ""
        return {
            "Figure": self.name,
            "Value": "" if self.value is None else f"{self.value:.3g}",
            "Target": target,
            "Verdict": "not measured" if self.value is None else verdict,
            "Note": self.note,
        }


def report(checks: Iterable[Check]) -> int:
    """Print a table, and return the exit status: 1 if a target was missed."""
    listed = list(checks)
    print(markdown([check.row() for check in listed]))
    return int(any(check.missed for check in listed))
