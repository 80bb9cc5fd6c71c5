"""A model made ready on a device, and what to do when that device lets it down."""

import copy
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from ..errors import DenoiseError
from ..models.catalogue import find_model
from ..models.loading import Model, load_model
from .cpu_convolutions import use_planar_convolutions
from .device import CPU, choose_device, is_out_of_memory
from .memory import keep_freed_memory
from .precision import fastest_precision
from .verification import WrongResultError, verify

T = TypeVar("T")


class NotFiniteError(ArithmeticError):
    """A network gave NaN or infinity."""


@dataclass(frozen=True)
class Runner:
    model: Model
    device: torch.device
    precision: torch.dtype

    @property
    def network(self) -> Any:
        return _prepared(self.model, self.device, self.precision)

    def autocast(self) -> AbstractContextManager[Any]:
        if self.precision == torch.float32:
            return nullcontext()
        return torch.autocast(self.device.type, self.precision)

    def call(self, module: nn.Module, *inputs: Tensor | None) -> Any:
        """Run the network, or a part of it, on a batch, on this device and in this precision."""
        moved = [None if tensor is None else tensor.to(self.device) for tensor in inputs]
        with self.autocast():
            output = module(*moved)
        if self.device != CPU:
            spec = self.model.spec
            verify(module, moved, output, f"{spec.architecture} {spec.settings} {self.precision}")
        return output

    def batch_for(self, pixels: int) -> int:
        """How many tiles to run at once: what fits the CPU's cache, or keeps a GPU busy."""
        return max(1, (2**16 if self.device.type == "cpu" else 2**22) // pixels)

    def batch_within_memory(self, tile_bytes: int) -> int:
        """How many large tiles to run at once. Only a large card gains, by launching less often."""
        return max(1, self._card_bytes() // 4 // tile_bytes)

    def device_for(self, scan_bytes: int) -> torch.device:
        """Where to keep a whole scan: on the GPU if there is room, else tiles travel one by one."""
        return self.device if 8 * scan_bytes < self._card_bytes() else CPU

    def _card_bytes(self) -> int:
        is_card = self.device.type == "cuda"
        return torch.cuda.get_device_properties(self.device).total_memory if is_card else 0

    def with_default_model(self) -> "Runner":
        """The published networks measure no noise, so their kind's default does it for them."""
        return replace(self, model=load_model(find_model(None, self.model.spec.kind)))


def require_finite(tensor: Tensor) -> Tensor:
    if not torch.isfinite(tensor.sum()):
        raise NotFiniteError
    return tensor


def run_safely(
    model: Model, request: str, work: Callable[[Runner], T]
) -> tuple[T, torch.device, list[str]]:
    """Do `work` as fast as possible, falling back to float32 and then to the CPU."""
    device, warnings = choose_device(request)
    runner = Runner(model, device, fastest_precision(device))
    while True:
        try:
            with torch.inference_mode(), keep_freed_memory():
                return work(runner), runner.device, warnings
        except (NotFiniteError, WrongResultError):
            if runner.precision != torch.float32:
                runner = replace(runner, precision=torch.float32)
                continue
            if runner.device == CPU:
                raise DenoiseError(
                    f"The model {model.name} gave no valid result for this scan. "
                    "Its weights may be damaged: install or train it again."
                ) from None
            reason = (
                "the GPU's result was wrong. Upgrade torch, then run noise-aware-denoise doctor"
            )
        except RuntimeError as error:
            if runner.device != CPU and is_out_of_memory(error):
                reason = "the GPU ran out of memory"
            elif runner.device.type == "mps" and "MPS" in str(error):
                reason = "this torch cannot run the model on Apple's GPU"
            else:
                raise
        warnings.append(f"Ran on the CPU: {reason}.")
        runner = Runner(model, CPU, fastest_precision(CPU))


@lru_cache(maxsize=8)
def _prepared(model: Model, device: torch.device, precision: torch.dtype) -> nn.Module:
    network: Any = copy.deepcopy(model.network).eval().requires_grad_(False)
    if hasattr(network, "fuse_for_inference"):
        network.fuse_for_inference()
    layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
    for weight in network.to(device).parameters():
        if weight.ndim in layouts:
            weight.data = weight.data.contiguous(memory_format=layouts[weight.ndim])
    if device == CPU and precision == torch.float32:  # Winograd would magnify bfloat16's rounding
        use_planar_convolutions(network)
    return network
