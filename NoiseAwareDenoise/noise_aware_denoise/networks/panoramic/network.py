"""The radiograph denoiser: a U-Net that is told the grain's level and spectrum."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...filters import box_mean, channels_first, channels_last, upsample
from ..residual_unet import ResidualUNet, convolution, scale_init
from .estimator import BANDS, CELL, GrainEstimator

LEVEL_RATIOS = (0.2, 4.0)  # the multiples of its estimate that the network is trained to obey


class Conditioning(nn.Module):
    """Turns a `Grain`'s descriptor into a gain for each of the U-Net's hidden channels (FiLM)."""

    def __init__(self, widths: Sequence[int], code_width: int) -> None:
        super().__init__()
        self.sizes = [2 * width for width in widths]
        self.embedding = nn.Sequential(
            nn.Linear(2 * BANDS, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU()
        )
        self.code = nn.Linear(128, code_width)
        self.gains = scale_init(nn.Linear(128, sum(self.sizes)))
        self.ratio_context = scale_init(convolution(2, 2, widths[2], side=1))

    def forward(self, descriptor: Tensor) -> tuple[Tensor, list[Tensor]]:
        """An (N, C, 1, 1) code, and each level's gains."""
        embedded = self.embedding(descriptor)
        gains = (1 + self.gains(embedded))[..., None, None]
        return self.code(embedded)[..., None, None], list(gains.split(self.sizes, 1))


class PanoramicNetwork(nn.Module):
    """A U-Net on 2 x 2 pixel blocks, which sees local detail over the local noise level.

    Args:
        conditioned: False builds the network of version 1 weight files, which measures the grain
            place by place and can be told no level. Its layers are a subset of this one's.
    """

    size_multiple = 32

    def __init__(
        self,
        widths: Sequence[int] = (32, 64, 96, 128),
        estimator_widths: Sequence[int] = (32, 48, 48),
        conditioned: bool = True,
    ) -> None:
        super().__init__()
        self.estimator = GrainEstimator(estimator_widths, whole_image=conditioned)
        self.head = convolution(2, 8, widths[0])
        self.noise_context = convolution(2, estimator_widths[0], widths[2], side=1)
        self.level_context = convolution(2, 2, widths[2])
        self.body = ResidualUNet(2, widths)
        self.tail = scale_init(convolution(2, widths[0], 8))
        self.conditioning = Conditioning(widths, estimator_widths[0]) if conditioned else None
        # A tile that comes with its grain skips the estimator, whose U-Net reaches coarser.
        self.tile_multiple = 2 ** len(widths) if conditioned else self.size_multiple

    def forward(
        self,
        image: Tensor,
        given: Tensor | None = None,
        estimate: Tensor | None = None,
        descriptor: Tensor | None = None,
    ) -> Tensor:
        """Denoise (N, 1, rows, columns) images in 0..1, as if their sigma were the `given` map.

        Tiles come with the sigma `estimate` and the `descriptor` of their whole image's `Grain`.
        """
        if estimate is None or descriptor is None:
            grain = self.estimator(image)
            estimate, descriptor = grain.sigma(), grain.descriptor
        sigma = scale = estimate
        if given is not None:
            sigma = given.clamp(LEVEL_RATIOS[0] * estimate, LEVEL_RATIOS[1] * estimate)
            scale = torch.minimum(given, sigma)  # so that what is removed falls to nothing at 0
        mean, cell_sigma = functional.avg_pool2d(image, CELL), _cell_centres(sigma)
        background = box_mean(box_mean(mean, 3), 3)
        detail = (image - upsample(background, CELL)).div_(sigma).clamp_(-200, 200)
        # Pixels at either end of the range are clipped, impulses or lettering: a channel apart.
        at_limit = detail * ((image <= 0) | (image >= 1))
        blocks = _pixel_blocks(detail - at_limit, at_limit)

        broad = ((background - box_mean(background, 7)) / cell_sigma).clamp(-50, 50)
        context, gains = self.level_context(channels_last([broad, 2 * mean - 1])), None
        if self.conditioning is not None:
            descriptor, gains = self.conditioning(descriptor)
            ratio = (cell_sigma / _cell_centres(estimate)).log()
            context = context + self.conditioning.ratio_context(
                channels_last([4 * ratio, 4 * ratio.abs()])
            )
        context = context + self.noise_context(descriptor)
        output = self.tail(self.body(self.head(blocks), context, gains))
        # The second half can shut the first off, so that noise-free pixels stay as they are.
        noise, share = channels_first(output).chunk(2, 1)
        noise = functional.pixel_shuffle(noise * torch.sigmoid(share + 2), 2)
        return torch.addcmul(image, noise, scale, value=-1)


def _pixel_blocks(*images: Tensor) -> Tensor:
    """`pixel_unshuffle` by 2, written straight into the layout that convolutions run fastest on."""
    phases = [image[:, 0, i::2, j::2] for image in images for i in (0, 1) for j in (0, 1)]
    return torch.stack(phases, 3).permute(0, 3, 1, 2)


def _cell_centres(smooth: Tensor) -> Tensor:
    return smooth[..., CELL // 2 :: CELL, CELL // 2 :: CELL]
