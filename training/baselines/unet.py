"""MONAI's U-Net, given the noise level as a second channel."""

import torch
from monai.networks.nets import BasicUNet
from torch import Tensor, nn


class UNet(nn.Module):
    size_multiple = 16

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        features = [width * factor for factor in (1, 1, 2, 4, 8, 1)]
        # MONAI's usual instance norm would hide the noise level, which is a constant channel.
        self.noise = BasicUNet(2, in_channels=2, out_channels=1, features=features, norm="batch")
        for parameter in self.noise.final_conv.parameters():
            nn.init.zeros_(parameter)  # starts from the identity

    def forward(self, image: Tensor, sigma: Tensor) -> Tensor:
        return image.float() - self.noise(torch.cat([image, sigma.expand_as(image)], 1)).float()
