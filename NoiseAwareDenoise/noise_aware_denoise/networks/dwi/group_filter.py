"""A group of principal components, and the local filter that all of them share.

Components are arbitrary mixtures of the gradient directions. So the network sees only what no
such mixing changes (lengths and angles between neighbouring voxels' signals), and answers with
filter weights. It cannot depend on the order of the volumes, and all it outputs is a weighted
sum of what was measured.
"""

import torch
from torch import Tensor
from torch.nn import functional

from ...diffusion.components import GROUP_SIZE
from ...filters import channels_first

FEATURES = 12
WEIGHTS = 16
_AXES = ((1, 0, 0), (0, 1, 0), (0, 0, 1))
_DIAGONALS = ((0, 1, 1), (0, 1, -1))


def _shifted(padded: Tensor, margins: tuple[int, int, int], step: tuple[int, int, int]) -> Tensor:
    sizes = padded.shape[-3:]
    window = (slice(m + s, n - m + s) for m, s, n in zip(margins, step, sizes, strict=True))
    slices, rows, columns = window
    return padded[..., slices, rows, columns]


def log_size(power: Tensor) -> Tensor:
    return (power + 0.1).log_().mul_(0.5)


class ComponentGroup:
    """Components (N, 5, slices, rows, columns) in noise units, with their variances (N, 5).

    A variance of 0 marks a component that only fills the last group up.
    """

    def __init__(self, components: Tensor, variances: Tensor) -> None:
        self.components = components
        present = (variances > 0).float()
        count = present.sum(1, keepdim=True)
        self.share = (1 / count.clamp(min=1))[..., None, None, None]
        logs = variances.clamp(min=0.1).log()
        typical = (logs * present).sum(1, keepdim=True) / count.clamp(min=1)
        self.relative_strength = ((logs - typical) * present).clamp(-2, 2)[..., None, None, None]
        excess = (typical.exp() - 1).clamp(min=0) + 0.02
        self.summary = torch.cat([count / GROUP_SIZE, typical / 2, excess.log() / 3], 1)

        self.padded = functional.pad(components, (2, 2, 2, 2, 1, 1), mode="replicate")
        rows = (self.padded[..., :-2, :] + self.padded[..., 2:, :]).add_(
            self.padded[..., 1:-1, :], alpha=2
        )
        blurred = (rows[..., :-2] + rows[..., 2:]).add_(rows[..., 1:-1], alpha=2).mul_(1 / 16)
        self.below, self.blurred, self.above = (
            _shifted(blurred, (1, 1, 1), (step, 0, 0)) for step in (-1, 0, 1)
        )
        rows = blurred[..., 1:-1, :-2, :] + blurred[..., 1:-1, 2:, :]
        self.wide = (rows[..., :-2] + rows[..., 2:]).mul_(1 / 4)

    def neighbour(self, step: tuple[int, int, int]) -> Tensor:
        return _shifted(self.padded, (1, 2, 2), step)

    def dot(self, first: Tensor, second: Tensor) -> Tensor:
        total = first[:, :1] * second[:, :1]
        for index in range(1, GROUP_SIZE):  # thrice as fast as a product and its sum
            total.addcmul_(first[:, index, None], second[:, index, None])
        return total.mul_(self.share)

    def features(self, gain: float = 1) -> list[Tensor]:
        """Twelve maps of how strong the group is, and how alike its neighbouring voxels are.

        `gain` multiplies the powers, for components that have less noise left.
        """
        powers = self.dot(self.padded, self.padded)
        power = _shifted(powers, (1, 2, 2), (0, 0, 0))
        smooth = (self.below + self.above).add_(self.blurred, alpha=2)
        maps = [power, self.dot(smooth, smooth) / 2, 4 * self.dot(self.wide, self.wide)]
        maps = [log_size(gain * each) for each in (*maps, 2 * self.dot(self.blurred, self.blurred))]
        for step in (*_AXES, *_DIAGONALS):
            product = self.dot(self.components, self.neighbour(step))
            both = power + _shifted(powers, (1, 2, 2), step)
            maps.append(log_size(gain * (both / 2 - product).clamp_(min=0)))
            if step in _AXES:
                maps.append(4 * product / (both + 2 / gain))
        return maps

    def noise(self, weights: Tensor, expected: Tensor | None = None, bias: float = 0) -> Tensor:
        """What the filter removes: it pulls each voxel toward its neighbours and `expected`."""
        shrink, gate, guidance, *pulls = channels_first(weights).split(1, 1)
        shrink, gate = 1.2 * torch.sigmoid(shrink + bias), 0.5 * torch.sigmoid(gate)
        steps = [*_AXES, *_DIAGONALS]
        steps += [(-z, -y, -x) for z, y, x in steps]
        others = [*map(self.neighbour, steps), self.below + self.above, self.wide]
        *pulls, by_relative_strength = pulls
        pulled = self.components * sum(pulls[1:], pulls[0])
        pulls[-2] = pulls[-2] / 2  # the slices below and above come as a sum
        for pull, other in zip(pulls, others, strict=True):
            pulled.addcmul_(pull, other, value=-1)
        noise = (gate * pulled).addcmul_(shrink, self.components)
        if expected is not None:
            noise.addcmul_(guidance * shrink, expected, value=-1)
        # As in a Wiener filter, shrink a component more if its variance is below the group's.
        adjustment = noise * self.relative_strength
        return torch.addcmul(noise, adjustment, torch.tanh(by_relative_strength), value=-1)


def per_voxel(values: Tensor) -> Tensor:
    """(N, C) values, to broadcast over (N, C, slices, rows, columns)."""
    return values[..., None, None, None]
