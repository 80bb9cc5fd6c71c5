"""Swin-Restormer, which denoises a diffusion-weighted slice of known noise level."""

from typing import Literal

import torch
from torch import Tensor, nn

from .restormer_block import RestormerBlock, convolve
from .swin_block import WINDOW, SwinBlock


class SwinRestormer(nn.Module):
    """Maps a noisy slice, (N, 1, H, W) in 0..1, and its sigma to the clean slice.

    Args:
        width: Channels at full resolution; the bottleneck has twice as many. The paper has 64.
        heads: Attention heads of every block.
        blocks: "swin" or "restormer" gives an ablation of equal depth, with that block throughout.
    """

    size_multiple = WINDOW

    def __init__(
        self, width: int = 64, heads: int = 4, blocks: Literal["both", "swin", "restormer"] = "both"
    ) -> None:
        super().__init__()
        if blocks not in ("both", "swin", "restormer"):
            raise ValueError(f"blocks must be both, swin or restormer, got {blocks}")
        if min(width, heads) < 1 or width % heads:
            raise ValueError("width and heads must be above 0, and heads must divide width")
        if blocks == "swin":
            self.size_multiple = 2 * WINDOW  # windows at half resolution too

        def stage(usual: str, channels: int, depth: int) -> nn.Sequential:
            if (usual if blocks == "both" else blocks) == "restormer":
                return nn.Sequential(*(RestormerBlock(channels, heads) for _ in range(depth)))
            return nn.Sequential(*(SwinBlock(channels, heads, n % 2 == 1) for n in range(depth)))

        self.embedding = nn.Conv2d(2, width, 3, padding=1)
        self.encoder = stage("swin", width, 3)
        self.down = nn.Conv2d(width, 2 * width, 4, stride=2, padding=1)
        self.bottleneck = stage("restormer", 2 * width, 2)
        self.up = nn.ConvTranspose2d(2 * width, width, 2, stride=2)
        self.refinement = stage("restormer", width, 1)
        self.noise = nn.Conv2d(width, 1, 3, padding=1, bias=False)
        nn.init.zeros_(self.noise.weight)  # training starts from the identity

    def forward(self, image: Tensor, sigma: Tensor) -> Tensor:
        inputs = torch.stack([image[:, 0], sigma.expand_as(image)[:, 0]], -1)
        encoded = self.encoder(convolve(self.embedding, inputs))
        decoded = convolve(self.up, self.bottleneck(convolve(self.down, encoded)))
        refined = self.refinement(encoded + decoded)
        return image.float() - self.noise(refined.permute(0, 3, 1, 2)).float()
