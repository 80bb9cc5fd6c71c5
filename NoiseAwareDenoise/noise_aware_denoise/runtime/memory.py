"""Getting memory with few page faults, and running out of it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from ..errors import DenoiseError
from .device import CPU, is_out_of_memory


def keep_freed_memory() -> None:
    """Stop glibc from returning each freed tensor to the system, to be faulted in afresh.

    It keeps up to twice the largest block that it has seen freed, if that was under 32 MiB. This
    block is never touched, so it costs nothing, and other allocators ignore it.
    """
    torch.empty(31 * 2**20, dtype=torch.uint8)


def allocate(shape: Sequence[int], device: torch.device) -> Tensor:
    """Empty float32 memory for a whole scan.

    Unlike torch, numpy asks Linux for huge pages, which fill several times faster.
    """
    if device != CPU:
        return torch.empty(shape, device=device)
    return torch.from_numpy(np.empty(shape, np.float32))


def laid_out_like(memory: Tensor, scan: Tensor) -> Tensor:
    """Contiguous `memory`, seen in a scan's shape and with its order of axes."""
    return memory.as_strided(scan.shape, torch.empty_like(scan, device=CPU).stride())


def to_cpu(scan: Tensor) -> Tensor:
    """`scan.cpu()`, into memory from `allocate`."""
    if scan.device == CPU:
        return scan
    return laid_out_like(allocate(scan.shape, CPU), scan).copy_(scan)


@contextmanager
def explain_lack_of_memory() -> Iterator[None]:
    """Turn numpy's and torch's failures to allocate into one `DenoiseError`."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not is_out_of_memory(error):
            raise
        raise DenoiseError(
            "There is not enough memory for this scan. Close other programs, or crop the scan "
            "or split it into parts."
        ) from None
