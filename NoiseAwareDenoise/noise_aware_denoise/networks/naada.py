"""NAADA, a denoising autoencoder with noise-aware self-attention, for panoramic radiographs."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

# (kernel, stride, padding) of each encoder layer: 224 pixels become 224, 114, 60, 32 and 32.
LAYERS = ((3, 1, 1), (4, 2, 3), (4, 2, 4), (4, 2, 3), (3, 1, 1))
EPSILON = 1e-6


def noise_map(features: Tensor) -> Tensor:
    """Each channel's local standard deviation about its 3 x 3 mean."""
    detail = features - F.avg_pool2d(features, 3, 1, 1, count_include_pad=False)
    variance = F.avg_pool2d(detail * detail, 3, 1, 1, count_include_pad=False)
    return torch.sqrt(variance + EPSILON)


class NoiseAwareAttention(nn.Module):
    """Self-attention over all positions, whose queries also see the local noise.

    The paper's 1 x 1 convolutions are written as linear layers, which they equal.
    """

    def __init__(self, channels: int, heads: int, noise_aware: bool = True) -> None:
        super().__init__()
        self.heads = heads
        self.query_key_value = nn.Linear(channels, 3 * channels)
        self.projection = nn.Linear(channels, channels)
        self.noise_query = nn.Linear(channels, channels) if noise_aware else None
        if noise_aware:
            self.gamma = nn.Parameter(torch.ones(()))

    def forward(self, features: Tensor) -> Tensor:
        count, channels, rows, columns = features.shape
        query, key, value = self.query_key_value(features.permute(0, 2, 3, 1)).chunk(3, -1)
        if self.noise_query is not None:
            noise = noise_map(features).permute(0, 2, 3, 1)
            query = query + self.gamma * self.noise_query(noise)
        query, key, value = (
            part.reshape(count, rows * columns, self.heads, -1).transpose(1, 2)
            for part in (query, key, value)
        )
        attended = F.scaled_dot_product_attention(query, key, value)
        joined = attended.transpose(1, 2).reshape(count, rows, columns, channels)
        return self.projection(joined).permute(0, 3, 1, 2)


class Stage(nn.Module):
    """A convolution, batch norm and ReLU. A skip joins before the ReLU."""

    def __init__(self, convolution: nn.Conv2d | nn.ConvTranspose2d) -> None:
        super().__init__()
        self.convolution = convolution
        self.norm: nn.Module = nn.BatchNorm2d(convolution.out_channels)

    def forward(self, features: Tensor, skip: Tensor | None = None) -> Tensor:
        features = self.norm(self.convolution(features))
        return (features if skip is None else features.add_(skip)).relu_()

    def fuse(self) -> None:
        if isinstance(self.norm, nn.BatchNorm2d):
            transposed = self.convolution.transposed
            self.convolution = fuse_conv_bn_eval(self.convolution, self.norm, transposed)
            self.norm = nn.Identity()


class Naada(nn.Module):
    """Maps a noisy image, (N, 1, H, W) in 0..1, to the clean one.

    Args:
        width: Channels of the first layer; each later one doubles them. The paper has 64.
        heads: Attention heads.
        noise_aware: False gives ADA, the paper's ablation with plain attention.
    """

    size_multiple = 8

    def __init__(self, width: int = 64, heads: int = 8, noise_aware: bool = True) -> None:
        super().__init__()
        if min(width, heads) < 1 or 16 * width % heads:
            raise ValueError("width and heads must be above 0, and heads must divide 16 x width")
        channels = [1, *(width * 2**level for level in range(len(LAYERS)))]
        layers = list(zip(channels, channels[1:], LAYERS, strict=False))
        self.encoder = nn.ModuleList(
            Stage(nn.Conv2d(narrow, wide, *shape, bias=False)) for narrow, wide, shape in layers
        )
        self.decoder = nn.ModuleList(
            Stage(nn.ConvTranspose2d(wide, narrow, kernel, stride, padding, bias=False))
            for narrow, wide, (kernel, stride, padding) in reversed(layers[1:])
        )
        # At stride 1 a transposed convolution is a convolution, which has faster kernels.
        self.output = nn.Conv2d(width, 1, *LAYERS[0])
        # Built last, so that ADA and NAADA of one seed start with the same shared weights.
        self.attention = NoiseAwareAttention(channels[-1], heads, noise_aware)

    def forward(self, image: Tensor) -> Tensor:
        features, skips = image, []
        for stage in self.encoder:
            features = stage(features)
            skips.append(features)
        features = skips.pop() + self.attention(features)
        for stage in self.decoder:
            features = stage(features, skips.pop())
        return torch.sigmoid(self.output(features).float())

    def fuse_for_inference(self) -> None:
        """Fold each batch norm into its convolution. The network cannot be trained afterwards."""
        for module in list(self.eval().modules()):
            if isinstance(module, Stage):
                module.fuse()
