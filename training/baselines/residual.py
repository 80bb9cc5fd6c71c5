"""MONAI's residual encoder-decoder, standing for MResDNN."""

from monai.networks.nets import SegResNet
from torch import Tensor, nn


class ResidualNetwork(nn.Module):
    size_multiple = 8

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.noise = SegResNet(
            spatial_dims=2,
            init_filters=width,
            in_channels=1,
            out_channels=1,
            norm="batch",
            upsample_mode="deconv",
        )
        for parameter in self.noise.conv_final[-1].parameters():
            nn.init.zeros_(parameter)  # starts from the identity

    def forward(self, image: Tensor) -> Tensor:
        return image.float() - self.noise(image).float()
