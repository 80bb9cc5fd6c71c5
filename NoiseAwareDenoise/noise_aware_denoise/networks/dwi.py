"""Our diffusion network: it denoises a series' principal components, the strongest first."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..noise.floor import remove_floor
from .diffusion_noise import DiffusionNoiseEstimator, slice_neighbours
from .filters import box_mean, channels_last, full_precision
from .group_filter import FEATURES, SIZE, WEIGHTS, Group, log_size
from .residual_unet import ResidualBlock, ResidualUNet, convolution, silenced

MEANS = 2  # the basis starts with the weighted and the unweighted mean
MOST_REMOVED = 6.0  # sigmas; no voxel moves further, whatever the input
_BEYOND_CHANCE = 3.6  # standard deviations
# In an exam of two volumes nothing confirms a faint change, and its ADC rests on both. Leaving
# some noise keeps a small lesion's ADC true.
_PAIR_SHARE = 0.6
_CPU_CHUNK = 2**18  # voxels worked on at once, to stay in the cache


def mix(matrix: Tensor, volumes: Tensor) -> Tensor:
    """Apply (N, K, V) matrices across the volumes of (N, V, slices, rows, columns) series."""
    with full_precision(volumes):
        return (matrix @ volumes.flatten(2)).unflatten(2, volumes.shape[2:])


def _everywhere(values: Tensor) -> Tensor:
    return values[..., None, None, None]


def _mean_features(means: Tensor) -> list[Tensor]:
    near = box_mean(means, 3)
    before, after = slice_neighbours(means, 2)
    details = (means - near, means - box_mean(near, 7), means - before, means - after)
    compressed = [detail * (1 + detail.abs() / 4).rsqrt() / 2 for detail in details]
    return [*compressed, means.abs().log1p() - 2, 4 / (2 + near.abs())]


def _without_structure(noise: Tensor, has_signal: Tensor, correlation: Tensor) -> Tensor:
    """Remove nothing where 3 x 3 voxels of what would go agree too well to be noise.

    Whatever the network has learnt, a patch that stands out in one volume alone then stays.
    Air is exempt, since what goes there includes the floor.
    """

    def sum_of_nine(values: Tensor) -> Tensor:
        padded = functional.pad(values, (1, 1, 1, 1))
        rows = (padded[..., :-2, :] + padded[..., 1:-1, :]).add_(padded[..., 2:, :])
        return (rows[..., :-2] + rows[..., 1:-1]).add_(rows[..., 2:])

    spread = (3 + 4 * correlation[:, 1:].clamp(min=0)).prod(1, keepdim=True).sqrt()
    evidence = sum_of_nine(noise).abs_().div_(_everywhere(spread)).sub_(_BEYOND_CHANCE).clamp_(0, 1)
    return noise * sum_of_nine(evidence.mul_(has_signal)).mul_(-0.5).add_(1).clamp_(min=0)


class DiffusionNetwork(nn.Module):
    """Four stages, all in units of the noise.

    1. A 3-D U-Net denoises the two means and filters the first group of components.
    2. A second look, at that result and at what it removed, corrects both.
    3. A light network, guided by these, filters each further group.
    4. A lighter one gives back to each volume what was its own, and the floor is removed.
    """

    def __init__(
        self,
        widths: Sequence[int] = (32, 64, 96),
        group_width: int = 32,
        volume_width: int = 16,
        estimator_widths: Sequence[int] = (32, 48),
    ) -> None:
        super().__init__()
        self.size_multiple = 2 ** (len(widths) - 1)
        self.estimator = DiffusionNoiseEstimator(estimator_widths)
        self.head = convolution(3, 6 * MEANS + FEATURES, widths[0])
        self.conditions = nn.Sequential(nn.Linear(9, 32), nn.ReLU(), nn.Linear(32, widths[0]))
        self.body = ResidualUNet(3, widths)
        self.tail = silenced(convolution(3, widths[0], MEANS + WEIGHTS, side=1))

        self.review_head = convolution(3, 7 * MEANS + FEATURES + 6, widths[0], depth=3)
        self.review_body = ResidualBlock(3, widths[0])
        self.review_tail = silenced(convolution(3, widths[0], MEANS + 2 * WEIGHTS, side=1))

        self.guidance = convolution(3, widths[0], group_width, side=1)
        self.group_head = convolution(3, FEATURES + 4, group_width, depth=3)
        self.group_conditions = nn.Sequential(
            nn.Linear(6, 32), nn.ReLU(), nn.Linear(32, group_width)
        )
        self.group_body = ResidualBlock(3, group_width, depth=1)
        self.group_tail = silenced(convolution(3, group_width, WEIGHTS, side=1))

        self.volume_head = convolution(2, 12, volume_width)
        self.volume_tail = silenced(convolution(2, volume_width, 4))

    def forward(
        self, series: Tensor, basis: Tensor, variances: Tensor, correlation: Tensor, floor: Tensor
    ) -> Tensor:
        """Denoise (N, V, slices, rows, columns) series that were divided by their noise.

        Args:
            basis: (N, 2 + 5 G, V) orthonormal rows, or zero rows: the two means, then G groups.
            variances: (N, 2 + 5 G), each component's mean square in tissue.
            correlation: (N, 3), of the noise between neighbours along each axis.
            floor: (N, V), the sigma of the Rician floor to remove from each volume.
        """
        components = mix(basis, series)
        lead = MEANS + SIZE
        first = Group(components[:, MEANS:lead], variances[:, MEANS:lead])
        features = self.head(
            channels_last([*_mean_features(components[:, :MEANS]), *first.features()])
        )
        averaged = basis[:, :MEANS].sum(-1).clamp(max=9).log1p()
        has_more = (variances[:, lead:].sum(1, keepdim=True) > 0).float()
        conditions = torch.cat([first.summary, 2 * correlation, averaged, has_more], 1)
        features = self.body(features + _everywhere(self.conditions(conditions)))
        mean_noise, weights = self.tail(features).split([MEANS, WEIGHTS], 1)
        noise = torch.cat([mean_noise.float().contiguous(), first.noise(weights)], 1)
        noise, features = self._review(
            components[:, :lead], noise, variances[:, MEANS:lead], features
        )

        if basis.shape[1] > lead:
            expected = self._expected(components[:, :lead] - noise.detach(), basis)
            rest = self._rest(
                components[:, lead:], variances[:, lead:], expected, features, correlation
            )
            noise = torch.cat([noise, *rest], 1)
        noise = mix(basis.mT, noise)
        share = _PAIR_SHARE if series.shape[1] == 2 else 1
        step = self._at_once(series)
        volumes = zip(
            series.split(step, 1), noise.split(step, 1), floor.split(step, 1), strict=True
        )
        return torch.cat([self._finish(*volume, correlation, share) for volume in volumes], 1)

    def _review(
        self, leading: Tensor, noise: Tensor, variances: Tensor, features: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Neighbours are far easier to compare once most of the noise is gone."""
        result = leading - noise
        kept, removed = (Group(part[:, MEANS:], variances) for part in (result, noise))
        with torch.no_grad():
            maps = [*_mean_features(result[:, :MEANS]), noise[:, :MEANS], *kept.features(8)]
            maps += [
                log_size(4 * kept.dot(part, part)) for part in (removed.components, removed.blurred)
            ]
            size = (1 + kept.dot(kept.components, kept.components)).rsqrt()
            parts = (
                removed.components,
                removed.blurred,
                removed.wide,
                removed.below + removed.above,
            )
            maps += [2 * size * kept.dot(kept.components, part) for part in parts]
        features = self.review_body(self.review_head(channels_last(maps)).add_(features))
        change, further, still = self.review_tail(features).split([MEANS, WEIGHTS, WEIGHTS], 1)
        # The biases start this stage as no change: nothing more goes, and nothing comes back.
        group_noise = kept.noise(further, bias=-3) + removed.noise(still, bias=1.6)
        return torch.cat([noise[:, :MEANS] + change.float().contiguous(), group_noise], 1), features

    @staticmethod
    def _at_once(series: Tensor) -> int:
        if series.device.type != "cpu":
            return series.shape[1]
        return max(1, _CPU_CHUNK // series[:, 0].numel())

    @staticmethod
    def _expected(leading: Tensor, basis: Tensor) -> Tensor:
        """What the weaker components should hold, going by the denoised leading ones.

        The signal is exponential in diffusivity, so its next term is half the leading one's square.
        """
        lead = leading.shape[1]
        mean = mix(basis[:, :MEANS].mT, leading[:, :MEANS]).abs_().add_(1)
        contrast = mix(basis[:, MEANS:lead].mT, leading[:, MEANS:])
        return mix(basis[:, lead:] / 2, contrast.square_().div_(mean))

    def _rest(
        self,
        components: Tensor,
        variances: Tensor,
        expected: Tensor,
        features: Tensor,
        correlation: Tensor,
    ) -> list[Tensor]:
        guidance = self.guidance(features)
        noises = []
        for values, variance, guess in zip(
            components.split(SIZE, 1),
            variances.split(SIZE, 1),
            expected.split(SIZE, 1),
            strict=True,
        ):
            group = Group(values, variance)
            power, agreement = group.dot(guess, guess), group.dot(guess, values)
            miss = values - guess
            maps = [
                log_size(4 * power),
                2 * agreement * (1 + power).rsqrt() / (1 + agreement.abs()).sqrt(),
                log_size(group.dot(miss, miss)),
                (group.dot(guess, group.blurred) / (power + 0.5)).clamp_(-3, 3),
            ]
            hidden = self.group_head(channels_last([*group.features(), *maps])).add_(guidance)
            conditions = self.group_conditions(torch.cat([group.summary, 2 * correlation], 1))
            hidden = self.group_body(hidden.add_(_everywhere(conditions)).relu_())
            noises.append(group.noise(self.group_tail(hidden), guess))
        return noises

    def _finish(
        self, volumes: Tensor, noise: Tensor, floor: Tensor, correlation: Tensor, share: float
    ) -> Tensor:
        floor = _everywhere(floor)
        noise = noise.clamp(-MOST_REMOVED, MOST_REMOVED)
        darkness = (1 + (volumes - noise.detach()).square() / 4).reciprocal()
        planes = [part.flatten(0, 2)[:, None] for part in (noise, darkness, floor * darkness)]
        blocks = channels_last([functional.pixel_unshuffle(plane, 2) for plane in planes])
        returned = self.volume_tail(self.volume_head(blocks).relu_()).float().contiguous()
        noise = noise - functional.pixel_shuffle(returned, 2).view_as(noise)
        if not self.training:
            noise = _without_structure(noise, darkness < 0.55, correlation).mul_(share)
        return remove_floor(volumes - noise.clamp(-MOST_REMOVED, MOST_REMOVED), floor)
