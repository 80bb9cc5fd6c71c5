"""The `models` command."""

from argparse import Namespace

from ..models.catalogue import CATALOGUE, models_for


def main(_options: Namespace) -> int:
    print(f"{'MODEL':<22}{'KIND':<11}FOR")
    for entry in CATALOGUE:
        name = entry.name + (" (default)" if entry == models_for(entry.kind)[0] else "")
        print(f"{name:<22}{entry.kind:<11}{entry.summary}")
    print("\nChoose one with run --model NAME, or give the path of your own weight file.")
    return 0
