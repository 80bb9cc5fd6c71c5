"""The command line. Each command imports what it needs, so `--help` costs no numpy or torch."""

import logging
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from ..errors import DenoiseError
from .arguments import build_parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit with 0 on success, 1 if some scans of a folder failed, and 2 on a fault in the input."""
    parser = build_parser()
    options = parser.parse_args(arguments)
    if options.command is None:
        parser.print_help()
        return 2
    # A scheduler's SIGTERM unwinds as Ctrl+C does, which removes half-written files.
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The libraries' complaints about headers can quote a patient's details.
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return import_module(f"{__name__}.{options.command}").main(options)
    except DenoiseError as error:
        print(f"Error: {error}", file=sys.stderr)
    except MemoryError:
        print("Error: Out of memory. Close other programs, or split the scan.", file=sys.stderr)
    except KeyboardInterrupt:
        print("Stopped. Finished outputs are kept.", file=sys.stderr)
        return 130
    finally:
        logging.disable(logging.NOTSET)
        signal.signal(signal.SIGTERM, handler)
    return 2
