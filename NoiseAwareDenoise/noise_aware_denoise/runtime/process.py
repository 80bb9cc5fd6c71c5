"""Settings for a whole process, so only for those that are ours. Needs no torch."""

import atexit
import gc
import os


def tune_process() -> None:
    """Call it before torch loads, which is when the variables are read. Both are for Linux."""
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # fresh tensors fault in 2 MB at a time
    # On a busy machine, a thread that spins for long holds the core of the one that it waits for.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    # Python would search torch's modules for cycles many times as they load, and again at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
