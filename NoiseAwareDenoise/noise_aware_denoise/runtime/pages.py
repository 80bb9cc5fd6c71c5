"""A memory setting for a whole process, so only for those that are ours. Needs no torch."""

import os


def use_huge_pages() -> None:
    """On Linux, torch then faults fresh tensors in 2 MB at a time. Call it before torch loads."""
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
