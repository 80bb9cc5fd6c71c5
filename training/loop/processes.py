"""The device of this process, and its place among those that torchrun started."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed

from noise_aware_denoise.errors import DenoiseError


@contextmanager
def training_device(request: str) -> Iterator[torch.device]:
    """Choose the device and, under torchrun, join the other processes."""
    if request == "auto":
        request = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d+)?", request):
        raise DenoiseError(f"Cannot train on '{request}'. Choose auto, cpu, cuda or cuda:N.")
    device = torch.device(f"cuda:{os.getenv('LOCAL_RANK', '0')}" if request == "cuda" else request)
    if device.type == "cuda":
        if device.index >= torch.cuda.device_count():
            raise DenoiseError(f"There is no GPU {device}. Choose another, or --device cpu.")
        torch.cuda.set_device(device)
    if int(os.getenv("WORLD_SIZE", "1")) > 1:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield device
    finally:
        if distributed.is_initialized():
            distributed.destroy_process_group()


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def process_count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def broadcast[Shared](value: Shared) -> Shared:
    """The first process's value, so that all take the same branch."""
    if not distributed.is_initialized():
        return value
    box = [value]
    distributed.broadcast_object_list(box)
    return box[0]
