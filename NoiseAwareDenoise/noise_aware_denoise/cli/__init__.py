"""The command line. Each command imports what it needs, so `--help` costs no numpy or torch."""

import logging
import os
import signal
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing, redirect_stderr, redirect_stdout
from importlib import import_module

from ..runtime.process import tune_process
from .arguments import parse_arguments
from .messages import GuardedStream, error_message
from .standby import Standby


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit with 0 on success, 1 if some scans of a folder failed, and 2 on a fault in the input."""
    if arguments is None:  # the process is ours alone
        tune_process()
    stdout = GuardedStream(sys.stdout)
    with redirect_stdout(stdout), redirect_stderr(GuardedStream(sys.stderr)):
        options = parse_arguments(sys.argv[1:] if arguments is None else arguments)
        # A scheduler's SIGTERM unwinds as Ctrl+C does, which removes half-written files.
        handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        # The libraries' complaints about headers can quote a patient's details.
        logging.disable(logging.CRITICAL)
        try:
            with warnings.catch_warnings(), closing(Standby()) as options.standby:
                warnings.simplefilter("ignore")
                if arguments is None and _gains_by_standby(options):
                    options.standby.start()
                status = import_module(f"{__name__}.{options.command}").main(options)
        except Exception as error:
            print(f"Error: {error_message(error)}", file=sys.stderr)
            return 2
        except KeyboardInterrupt:
            print("Stopped. Finished outputs are kept.", file=sys.stderr)
            return 130
        finally:
            logging.disable(logging.NOTSET)
            signal.signal(signal.SIGTERM, handler)
    only_prints = options.command in ("models", "doctor")
    return 2 if only_prints and stdout.has_failed else status


def _gains_by_standby(options: Namespace) -> bool:
    """Only a DICOM series, which is a folder, reads slowly. A report needs torch here anyway."""
    is_folder = options.command == "run" and os.path.isdir(options.input)
    return is_folder and options.threads != 1 and not options.report
