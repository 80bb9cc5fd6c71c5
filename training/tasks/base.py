"""What the training loop asks of a task."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from training.scans import PreparedScan

Batch = dict[str, Tensor]


@dataclass(frozen=True)
class Draft:
    """A batch on its way through a MONAI pipeline, each of whose steps treats it whole."""

    size: int
    generator: torch.Generator
    tensors: Batch = field(default_factory=dict)

    def uniform(self, *shape: int) -> Tensor:
        """Random numbers from 0 to 1, `shape` of them for each example."""
        return torch.rand(self.size, *shape, generator=self.generator, device=self.generator.device)

    def with_tensors(self, **tensors: Tensor) -> "Draft":
        return Draft(self.size, self.generator, self.tensors | tensors)


class Task(ABC):
    """Turns the scans of one split into batches, and judges a network on them.

    A run builds one task for its training scans and one for its validation scans.
    """

    Settings: ClassVar[type]
    """A dataclass with defaults, which the recipe's [task] table fills."""

    needs_clean_scans: ClassVar[bool] = True
    """Whether the scans serve as references, so that noisy ones must be refused."""

    smooths_noisy_scans: ClassVar[bool] = False
    """Whether the task itself makes references of a few noisy scans among clean ones."""

    @abstractmethod
    def __init__(self, settings: Any, scans: Sequence[PreparedScan], device: torch.device) -> None:
        """Move the scans, and every constant that `loss` needs, to the device."""

    @abstractmethod
    def make_batch(self, size: int, generator: torch.Generator) -> Batch:
        """Make `size` examples on the device, without waiting for it.

        The generator is on the device and seeded afresh for each batch; all chance must come
        from it or from `host_rng(generator)`. Each new set of keys and shapes costs a CUDA graph,
        so keep them few. Runs without autocast or gradients.
        """

    @abstractmethod
    def loss(self, network: nn.Module, batch: Batch) -> Tensor:
        """The scalar to minimise. Runs under autocast, and on a GPU inside a CUDA graph.

        So it must not read a tensor's value, copy from the host or index by a boolean mask.
        """

    def score(self, network: nn.Module, batch: Batch) -> Tensor:
        """A scalar that is higher for a better network; averaged over fixed validation batches."""
        return -self.loss(network, batch)


def host_rng(generator: torch.Generator) -> np.random.Generator:
    """A batch's random numbers for choices made in Python. Call it once a batch."""
    return np.random.default_rng(generator.initial_seed())


def psnr(result: Tensor, clean: Tensor) -> Tensor:
    """The mean over a batch of each image's PSNR, for a range of 1."""
    return -10 * torch.log10((result - clean).square().flatten(1).mean(1) + 1e-12).mean()
