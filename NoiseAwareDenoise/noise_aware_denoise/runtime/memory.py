"""Getting memory with few page faults, and running out of it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import numpy as np
import torch
from torch import Tensor

from ..errors import DenoiseError
from .device import CPU, is_out_of_memory

_LARGEST_HEAP_BLOCK = 31 * 2**20  # glibc maps each block of 32 MiB or more by itself
_RESERVED_BLOCKS = 16  # enough for the activations of a tile


@contextmanager
def keep_freed_memory() -> Iterator[None]:
    """Let each tile reuse the last one's pages, which glibc would return to the system.

    glibc trims only the top of its heap, so a block held there keeps the space freed beneath it.
    That space is reserved through numpy, which marks it for huge pages. No block is touched, so
    they cost no memory, and other allocators just give them back.
    """
    blocks: list[np.ndarray] = []
    with suppress(MemoryError):  # a cluster may limit the address space
        np.empty(_LARGEST_HEAP_BLOCK, np.uint8)  # once it is freed, smaller ones go on the heap
        size = _LARGEST_HEAP_BLOCK - 2**20
        blocks.extend(np.empty(size, np.uint8) for _ in range(_RESERVED_BLOCKS + 1))
    del blocks[:-1]
    yield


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
