"""The ending that all training commands share: one message, and no traceback, for bad input."""

import sys
from collections.abc import Callable

from noise_aware_denoise.errors import DenoiseError


def run_command(command: Callable[[], None]) -> int:
    try:
        command()
    except (DenoiseError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except ModuleNotFoundError as error:
        remedy = "In the checkout, run: pip install -e '.[training]'"
        print(f"error: {error.name} is not installed. {remedy}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted. Run the same command again to go on.", file=sys.stderr)
        return 130
    return 0
