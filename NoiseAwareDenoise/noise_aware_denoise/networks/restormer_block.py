"""The Restormer block: attention across channels, on features shaped (N, H, W, C)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

EXPANSION = 2.66


def convolve(convolution: nn.Module, features: Tensor) -> Tensor:
    """Apply a convolution to (N, H, W, C) features. Both permutations are free views."""
    return convolution(features.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class LocalProjection(nn.Module):
    """A 1 x 1 convolution, then a depthwise 3 x 3 one."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.pointwise = nn.Linear(inputs, outputs, bias=False)
        self.depthwise = nn.Conv2d(outputs, outputs, 3, padding=1, groups=outputs, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        return convolve(self.depthwise, self.pointwise(features))


class ChannelAttention(nn.Module):
    """MDTA: within each head, channels attend to each other by their cosine over the image."""

    other_heads: Tensor

    def __init__(self, channels: int, heads: int) -> None:
        super().__init__()
        # Apart, not one projection cut in three: each part stays contiguous.
        self.query, self.key, self.value = (LocalProjection(channels, channels) for _ in range(3))
        self.temperature = nn.Parameter(torch.ones(heads, 1, 1))
        self.projection = nn.Linear(channels, channels, bias=False)
        head = torch.arange(channels) // (channels // heads)
        self.register_buffer("other_heads", head[:, None] != head, persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        count, rows, columns, channels = features.shape
        query, key, value = (
            part(features).reshape(count, rows * columns, channels)
            for part in (self.query, self.key, self.value)
        )
        # Means over the pixels, since sums would overflow half precision.
        products = torch.baddbmm(
            query.new_zeros(()), query.mT, key, beta=0, alpha=1 / (rows * columns)
        ).float()
        query_scale, key_scale = (
            torch.rsqrt((part * part).mean(1, keepdim=True).float() + 1e-12)
            for part in (query, key)
        )
        cosines = products * query_scale.mT * key_scale
        logits = cosines.view(count, len(self.temperature), -1, channels) * self.temperature
        weights = logits.view_as(cosines).masked_fill(self.other_heads, -torch.inf).softmax(-1)
        # All heads and the projection make one small matrix, so the pixels are passed over once.
        return (value @ (self.projection.weight @ weights).mT).view(features.shape)


class GatedFeedForward(nn.Module):
    """GDFN: one local projection gates another."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = 8 * max(1, round(EXPANSION * channels / 8))  # fast kernels need a multiple of 8
        self.gate = LocalProjection(channels, hidden)
        self.content = LocalProjection(channels, hidden)
        self.projection = nn.Linear(hidden, channels, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        return self.projection(F.gelu(self.gate(features)) * self.content(features))


class RestormerBlock(nn.Module):
    """Channel attention, then a gated feed-forward, each added to its input."""

    def __init__(self, channels: int, heads: int) -> None:
        super().__init__()
        self.attention = nn.Sequential(nn.LayerNorm(channels), ChannelAttention(channels, heads))
        self.feed_forward = nn.Sequential(nn.LayerNorm(channels), GatedFeedForward(channels))

    def forward(self, features: Tensor) -> Tensor:
        features = features + self.attention(features)
        return features + self.feed_forward(features)
