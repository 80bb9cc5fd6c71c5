"""Fixed float32 filters that our networks apply before their first layer.

Pixels can be hundreds of times larger than their noise, so half precision would round the noise
away. These filters take the anatomy's bulk out first.
"""

import math
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


def full_precision(like: Tensor) -> AbstractContextManager[Any]:
    """Suspend autocast, which is never on for Apple's GPU."""
    return torch.autocast("cuda" if like.is_cuda else "cpu", enabled=False)


def channels_last(features: list[Tensor]) -> Tensor:
    """Join (N, C, ...) features in the layout that convolutions run fastest on."""
    kind = "cuda" if features[0].is_cuda else "cpu"
    if torch.is_autocast_enabled(kind):  # rounded now and not later, half as much is moved
        features = [feature.to(torch.get_autocast_dtype(kind)) for feature in features]
    joined = torch.cat(features, 1)
    layout = torch.channels_last if joined.ndim == 4 else torch.channels_last_3d
    return joined.contiguous(memory_format=layout)


def channels_first(output: Tensor) -> Tensor:
    """A convolution's output in float32, in the layout that arithmetic runs fastest on."""
    return output.to(torch.float32, memory_format=torch.contiguous_format, copy=True)


def box_mean(image: Tensor, side: int) -> Tensor:
    """The mean over side x side pixels of the last two axes, of those inside the image."""
    reach = side // 2
    if image.device.type == "cuda":  # a card waits on each kernel's launch, and pooling takes two
        planes = image.reshape(-1, *image.shape[-2:])
        for kernel, padding in (((side, 1), (reach, 0)), ((1, side), (0, reach))):
            planes = functional.avg_pool2d(planes, kernel, 1, padding, count_include_pad=False)
        return planes.view(image.shape)
    for axis in (-2, -1):  # on a CPU, shifted sums are several times faster
        length, total = image.shape[axis], image.clone()
        for shift in range(1, min(reach + 1, length)):
            total.narrow(axis, shift, length - shift).add_(image.narrow(axis, 0, length - shift))
            total.narrow(axis, 0, length - shift).add_(image.narrow(axis, shift, length - shift))
        before = torch.arange(length, device=image.device).clamp_(max=reach)
        image = total.div_((before + before.flip(0) + 1).view(-1, *[1] * (-1 - axis)))
    return image


def slice_neighbours(volume: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """The previous and the next slice of every slice; the two ends repeat themselves."""
    count = volume.shape[axis]
    ends = torch.cat([volume.narrow(axis, 0, 1), volume, volume.narrow(axis, count - 1, 1)], axis)
    return ends.narrow(axis, 0, count), ends.narrow(axis, 2, count)


def upsample(cells: Tensor, factor: int) -> Tensor:
    """Interpolate (N, C, rows, columns) values, one a cell, to every pixel."""
    return functional.interpolate(cells.contiguous(), scale_factor=factor, mode="bilinear")


class BlockSpectrum(nn.Module):
    """The orthonormal cosine transform of each side x side cell: white noise keeps its size."""

    transform: Tensor

    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side
        place = torch.arange(side, dtype=torch.float32)
        cosines = torch.cos(math.pi * (place[:, None] + 0.5) * place / side)
        cosines = cosines / cosines.norm(dim=0)
        self.register_buffer("transform", torch.kron(cosines, cosines), persistent=False)

    def forward(self, image: Tensor) -> Tensor:
        """(..., rows, columns) to (..., rows / side, columns / side, side^2), the mean first."""
        cells = image.unflatten(-1, (-1, self.side)).unflatten(-3, (-1, self.side))
        cells = cells.transpose(-3, -2).flatten(-2)
        first = cells[..., :1]  # taken out and put back, so that a flat cell gives exact zeros
        with full_precision(image):
            spectrum = (cells - first) @ self.transform
        spectrum[..., :1] += self.side * first
        return spectrum
