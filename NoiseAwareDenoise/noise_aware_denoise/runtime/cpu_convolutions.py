"""The 3-D convolutions as planar ones, which a CPU without bfloat16 runs faster.

In float32, oneDNN's direct convolution is at the processor's peak, so only less arithmetic helps.
And torch does not use oneDNN for a thin slab, which then takes several times as long.
"""

from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional

_STEP = 4  # slices that each transform yields
_POINTS = torch.tensor([0, 1, -1, 2, -2], dtype=torch.float64)  # the sixth is infinity


def _evaluation(length: int) -> Tensor:
    """(6, length): the matrix that evaluates a polynomial at the points."""
    return torch.cat([_POINTS[:, None] ** torch.arange(length), torch.eye(length)[-1:]])


_KERNEL, _OUTPUT = _evaluation(3).float(), _evaluation(_STEP).T.float()
_INPUT = torch.linalg.inv(_evaluation(_STEP + 2)).T.float()


class PlanarConvolution(nn.Module):
    """Stands in for a `direct` convolution."""

    def __init__(self, direct: nn.Conv3d) -> None:
        super().__init__()
        self.direct = direct


class WinogradAcrossSlices(PlanarConvolution):
    """A `direct` convolution that spans three slices, with half its multiplications.

    By Winograd's F(4, 3) (Lavin and Gray, CVPR 2016), four slices take six planar convolutions and
    not twelve. Along rows and columns, the transforms would cost more than they save.
    """

    @cached_property
    def kernels(self) -> list[Tensor]:
        planar = torch.einsum("pz,oizyx->poiyx", _KERNEL, self.direct.weight)
        return [kernel.contiguous(memory_format=torch.channels_last) for kernel in planar]

    def forward(self, features: Tensor) -> Tensor:
        count, _, slices, rows, columns = features.shape
        result = features.new_empty(count, slices, rows, columns, self.direct.out_channels)
        for volume, target in zip(features.movedim(1, -1), result.flatten(2), strict=True):
            for start in range(0, slices, _STEP):
                # Slices beyond either end are zeros, so their columns are left out.
                first, end = max(start - 1, 0), min(start + _STEP + 1, slices)
                transform = _INPUT[:, first - start + 1 : end - start + 1]
                mixed = transform @ volume[first:end].flatten(1)
                products = self._convolved(mixed.view(-1, 1, *volume.shape[1:]))
                part = target[start : start + _STEP]
                torch.mm(_OUTPUT[: len(part)], products, out=part)
        return result.movedim(-1, 1)

    def _convolved(self, planes: Tensor) -> Tensor:
        """Every output slice takes the plane of the point 1 once, so that one carries the bias."""
        biases = (self.direct.bias if index == 1 else None for index in range(len(planes)))
        products = [
            functional.conv2d(plane.movedim(-1, 1), kernel, bias, padding=self.direct.padding[1:])
            for plane, kernel, bias in zip(planes, self.kernels, biases, strict=True)
        ]
        return torch.stack([product.movedim(1, -1).flatten() for product in products])


class WithinSlices(PlanarConvolution):
    """A `direct` convolution that spans one slice, with the slices as a batch."""

    def forward(self, features: Tensor) -> Tensor:
        direct = self.direct
        planes = features.transpose(1, 2).flatten(0, 1)
        result = functional.conv2d(
            planes, direct.weight[:, :, 0], direct.bias, direct.stride[1:], direct.padding[1:]
        )
        return result.unflatten(0, (len(features), -1)).transpose(1, 2)


def use_planar_convolutions(network: nn.Module) -> None:
    """Replace a network's 3-D convolutions, for inference. All of ours keep the slice count."""
    for name, layer in network.named_children():
        if isinstance(layer, nn.Conv3d):
            planar = {1: WithinSlices, 3: WinogradAcrossSlices}[layer.kernel_size[0]]
            setattr(network, name, planar(layer))
        else:
            use_planar_convolutions(layer)
