"""The convolutional denoising autoencoder for medical images (Gondara, 2016)."""

import torch
from torch import Tensor, nn


class MedicalDae(nn.Module):
    """Two poolings down and two enlargements up, with no skips."""

    size_multiple = 4

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        resizings = (nn.MaxPool2d(2),) * 2 + (nn.Upsample(scale_factor=2),) * 2
        for inputs, resize in zip((1, width, width, width), resizings, strict=True):
            layers += [nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU(inplace=True), resize]
        self.layers = nn.Sequential(*layers, nn.Conv2d(width, 1, 3, padding=1))

    def forward(self, image: Tensor) -> Tensor:
        return torch.sigmoid(self.layers(image).float())
