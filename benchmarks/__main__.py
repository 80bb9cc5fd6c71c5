"""Time every model through every interface, beside its peers, and judge each speed target."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from benchmarks import targets
from benchmarks.bench import KINDS, Bench, MeasurementError
from benchmarks.checks import Check, report
from benchmarks.interfaces import interfaces
from training.evaluation.tables import markdown

TARGETS: dict[str, Callable[[Bench], Iterator[Check]]] = {
    "peers": targets.peers,
    "cold": targets.cold,
    "folder": targets.folder,
    "eager": targets.eager,
    "tenfold": targets.tenfold,
    "avx2": targets.avx2,
}
CASES = ("interfaces", *TARGETS)


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)} (default: all)")
    add("--device", default="cpu", help="cuda or cuda:N runs the GPU's targets instead")
    add("--models", nargs="+", choices=KINDS, default=list(KINDS), help="for the case interfaces")
    size = parser.add_mutually_exclusive_group().add_argument
    size("--full", action="store_true", help="every model, size and interface: may take hours")
    size("--quick", action="store_true", help="small inputs only; the verdicts then mean nothing")
    options = parser.parse_args(arguments)
    if not set(options.cases) <= set(CASES):
        parser.error(f"choose cases from {', '.join(CASES)}")
    if options.cases and options.device != "cpu":
        parser.error("the named cases run on the CPU: leave out either them or --device")
    return options


def measure(bench: Bench, options: argparse.Namespace) -> int:
    machine = bench.job("hardware", options.device).value
    print("torch {torch}, {threads} threads, {precision} on the CPU. {gpu}\n".format(**machine))
    names, chosen = options.cases or CASES, {"gpu": partial(targets.gpu, device=options.device)}
    if options.device == "cpu":
        chosen = {name: partial(case) for name, case in TARGETS.items() if name in names}
        if "interfaces" in names:
            print(markdown(list(interfaces(bench, options.models, options.full))))
            print("\nIn brackets: the peak memory of the largest process.\n", flush=True)
    checks: list[Check] = []
    for name, case in chosen.items():
        print(f"Measuring {name}", file=sys.stderr)
        try:
            for check in case(bench):
                checks.append(check)
        except MeasurementError as error:  # the other cases' minutes of work are still reported
            checks.append(Check(name, float("nan"), note=f"failed: {error}"))
    return report(checks) if checks else 0


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse(arguments)
    with tempfile.TemporaryDirectory() as folder:
        try:
            return measure(Bench(Path(folder), options.quick), options)
        except MeasurementError as error:
            print(f"error: {error}", file=sys.stderr)
            return 2


if __name__ == "__main__":
    sys.exit(main())
