"""How many processor threads the networks use."""

from ..errors import DenoiseError


def set_threads(count: int) -> None:
    if count < 1:
        raise DenoiseError(f"The number of threads is {count}. Give 1 or more.")
    import torch

    torch.set_num_threads(count)
