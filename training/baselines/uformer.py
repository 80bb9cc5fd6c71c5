"""Uformer (Wang and others, 2022): a U-Net of window attention, without its optional modulator."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from noise_aware_denoise.networks.restormer_block import convolve
from noise_aware_denoise.networks.swin_block import WINDOW, SwinBlock


class LocalFeedForward(nn.Module):
    """A perceptron with a depthwise convolution between its two layers."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = 4 * channels
        self.norm = nn.LayerNorm(channels)
        self.widen = nn.Linear(channels, hidden)
        self.depthwise = nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden)
        self.narrow = nn.Linear(hidden, channels)

    def forward(self, features: Tensor) -> Tensor:
        hidden = F.gelu(self.widen(self.norm(features)))
        return self.narrow(F.gelu(convolve(self.depthwise, hidden)))


class Uformer(nn.Module):
    def __init__(self, width: int = 32, levels: int = 4, depth: int = 2) -> None:
        super().__init__()
        self.size_multiple = WINDOW * 2**levels

        def stage(channels: int) -> nn.Sequential:
            blocks = [SwinBlock(channels, channels // width, n % 2 == 1) for n in range(depth)]
            for block in blocks:
                block.feed_forward = nn.Sequential(LocalFeedForward(channels))
            return nn.Sequential(*blocks)

        widths = [width * 2**level for level in range(levels)]
        self.embedding = nn.Sequential(nn.Conv2d(1, width, 3, padding=1), nn.LeakyReLU())
        self.encoder = nn.ModuleList(stage(channels) for channels in widths)
        self.down = nn.ModuleList(nn.Conv2d(channels, 2 * channels, 4, 2, 1) for channels in widths)
        self.bottleneck = stage(2 * widths[-1])
        self.up = nn.ModuleList(
            nn.ConvTranspose2d(min(4 * channels, 2 * widths[-1]), channels, 2, 2)
            for channels in reversed(widths)
        )
        self.decoder = nn.ModuleList(stage(2 * channels) for channels in reversed(widths))
        self.noise = nn.Conv2d(2 * width, 1, 3, padding=1, bias=False)
        nn.init.zeros_(self.noise.weight)  # starts from the identity

    def forward(self, image: Tensor) -> Tensor:
        features, skips = self.embedding(image).permute(0, 2, 3, 1), []
        for stage, down in zip(self.encoder, self.down, strict=True):
            skips.append(stage(features))
            features = convolve(down, skips[-1])
        features = self.bottleneck(features)
        for up, stage in zip(self.up, self.decoder, strict=True):
            features = stage(torch.cat([convolve(up, features), skips.pop()], -1))
        return image.float() - self.noise(features.permute(0, 3, 1, 2)).float()
