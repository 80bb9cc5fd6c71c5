"""A process that imports torch while the command line reads a series, and then denoises it.

A thread would lose more to the GIL than it gains.
"""

import os
import pickle
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..errors import DenoiseError
from ..runtime.process import tune_process
from .messages import error_message

if TYPE_CHECKING:  # they import numpy, which the process should not wait for
    from ..result import Result
    from .engine_call import EngineCall, Progress

_MOST_VOXELS = 32_000_000  # a larger scan is not worth holding in two processes
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class Standby:
    """Until it is started, and once it is closed, calls run in this process."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:  # what was not yet sent cannot be flushed
                process.kill()

    def run(self, call: "EngineCall", progress: "Progress") -> "list[Result]":
        if call.voxels > _MOST_VOXELS:
            self.close()
        if self._process is None:
            return call(progress)
        assert self._process.stdin
        assert self._process.stdout
        try:
            _send(self._process.stdin, call)
            while isinstance(reply := pickle.load(self._process.stdout), float):
                progress(reply)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise DenoiseError(
                "The process that was denoising ended unexpectedly, perhaps for lack of memory. "
                "Close other programs, or run: noise-aware-denoise doctor"
            ) from None
        if isinstance(reply, DenoiseError):
            raise reply
        return reply


def serve() -> None:
    """The child's side. If the command line is killed, its next read or write ends it."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not pass for a reply
    tune_process()
    with suppress(ImportError):  # the call meets it again, and reports it
        import_module("..joint", __package__)
    while True:
        call = pickle.load(sys.stdin.buffer)
        try:
            _send(replies, call(lambda done: _send(replies, float(done))))
        except Exception as error:
            _send(replies, DenoiseError(error_message(error)))


def _send(pipe: Any, message: object) -> None:
    pickle.dump(message, pipe, 5)  # this protocol writes arrays without copying them
    pipe.flush()
