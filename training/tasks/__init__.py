"""Tasks: how batches are made and how a network is judged on them. A recipe names one."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .base import Task

# Each is a module of this package, with its class.
TASKS = {
    "five_noises": "FiveNoisesTask",
    "rician_slices": "RicianSlicesTask",
    "panoramic": "PanoramicTask",
    "dwi": "DiffusionTask",
    "recorrupted": "RecorruptedTask",
}


def task_class(name: str) -> "type[Task]":
    return getattr(import_module(f"{__name__}.{name}"), TASKS[name])
