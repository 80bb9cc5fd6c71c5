"""Keeping a network's scratch memory from one layer to the next."""

import torch


def keep_freed_memory() -> None:
    """Stop glibc from returning each freed tensor to the system, to be faulted in afresh.

    It keeps up to twice the largest block that it has seen freed, if that was under 32 MiB. This
    block is never touched, so it costs nothing, and other allocators ignore it.
    """
    torch.empty(31 * 2**20, dtype=torch.uint8)
