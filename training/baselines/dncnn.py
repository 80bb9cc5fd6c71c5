"""DnCNN (Zhang and others, 2017): a plain stack of convolutions that predicts the noise."""

from torch import Tensor, nn


def convolution_stack(inputs: int, outputs: int, width: int, depth: int) -> nn.Sequential:
    """`depth` 3 x 3 convolutions, with batch norm on all but the first and the last."""
    layers = [nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU(inplace=True)]
    for _ in range(depth - 2):
        convolution = nn.Conv2d(width, width, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
    last = nn.Conv2d(width, outputs, 3, padding=1, bias=False)
    nn.init.zeros_(last.weight)  # starts from the identity, as Swin-Restormer does
    return nn.Sequential(*layers, last)


class DnCnn(nn.Module):
    size_multiple = 1

    def __init__(self, width: int = 64, depth: int = 17) -> None:
        super().__init__()
        self.noise = convolution_stack(1, 1, width, depth)

    def forward(self, image: Tensor) -> Tensor:
        return image.float() - self.noise(image).float()
