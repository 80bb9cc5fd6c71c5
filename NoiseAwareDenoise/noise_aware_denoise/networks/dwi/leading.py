"""The first stages, which denoise the two means and the strongest group of components."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ...diffusion.components import GROUP_SIZE, MEANS
from ...filters import box_mean, channels_first, channels_last, slice_neighbours
from ..residual_unet import ResidualUNet, convolution, scale_init
from .group_filter import FEATURES, WEIGHTS, ComponentGroup, log_size, per_voxel

LEADING = MEANS + GROUP_SIZE


def _mean_features(means: Tensor) -> list[Tensor]:
    near = box_mean(means, 3)
    before, after = slice_neighbours(means, 2)
    details = (means - near, means - box_mean(near, 7), means - before, means - after)
    compressed = [detail * (1 + detail.abs() / 4).rsqrt() / 2 for detail in details]
    return [*compressed, means.abs().log1p() - 2, 4 / (2 + near.abs())]


class LeadingStage(nn.Module):
    """A 3-D U-Net that predicts the means' noise, and a filter for the first group."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.head = convolution(3, 6 * MEANS + FEATURES, widths[0])
        self.conditions = nn.Sequential(nn.Linear(9, 32), nn.ReLU(), nn.Linear(32, widths[0]))
        self.body = ResidualUNet(3, widths)
        self.tail = scale_init(convolution(3, widths[0], MEANS + WEIGHTS, side=1))

    def forward(
        self, leading: Tensor, basis: Tensor, variances: Tensor, correlation: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the noise of the (N, 7, ...) `leading` components, and the U-Net's features."""
        group = ComponentGroup(leading[:, MEANS:], variances[:, MEANS:LEADING])
        features = self.head(
            channels_last([*_mean_features(leading[:, :MEANS]), *group.features()])
        )
        averaged = basis[:, :MEANS].sum(-1).clamp(max=9).log1p()
        has_more = (variances[:, LEADING:].sum(1, keepdim=True) > 0).float()
        conditions = torch.cat([group.summary, 2 * correlation, averaged, has_more], 1)
        features = self.body(features + per_voxel(self.conditions(conditions)))
        mean_noise, weights = self.tail(features).split([MEANS, WEIGHTS], 1)
        return torch.cat([channels_first(mean_noise), group.noise(weights)], 1), features


class RefinementStage(nn.Module):
    """A second pass: neighbours are far easier to compare once most of the noise is gone."""

    def __init__(self, width: int, body: nn.Module) -> None:
        super().__init__()
        self.head = convolution(3, 7 * MEANS + FEATURES + 6, width, depth=3)
        self.body = body
        self.tail = scale_init(convolution(3, width, MEANS + 2 * WEIGHTS, side=1))

    def forward(
        self, leading: Tensor, noise: Tensor, variances: Tensor, features: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the last stage's noise and features, corrected."""
        result = leading - noise
        kept, removed = (
            ComponentGroup(part[:, MEANS:], variances[:, MEANS:LEADING]) for part in (result, noise)
        )
        with torch.no_grad():
            maps = [*_mean_features(result[:, :MEANS]), noise[:, :MEANS], *kept.features(8)]
            parts = (
                removed.components,
                removed.blurred,
                removed.wide,
                removed.below + removed.above,
            )
            maps += [log_size(4 * kept.dot(part, part)) for part in parts[:2]]
            size = (1 + kept.dot(kept.components, kept.components)).rsqrt()
            maps += [2 * size * kept.dot(kept.components, part) for part in parts]
        features = self.body(self.head(channels_last(maps)).add_(features))
        change, further, still = self.tail(features).split([MEANS, WEIGHTS, WEIGHTS], 1)
        # The biases start this stage as no change: nothing more goes, and nothing comes back.
        group_noise = kept.noise(further, bias=-3) + removed.noise(still, bias=1.6)
        return torch.cat([noise[:, :MEANS] + channels_first(change), group_noise], 1), features
