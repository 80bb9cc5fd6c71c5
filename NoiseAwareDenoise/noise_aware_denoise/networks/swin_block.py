"""The Swin block: attention within 8 x 8 windows, on features shaped (N, H, W, C)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

WINDOW = 8
SHIFT = WINDOW // 2
BLOCKED = -1e4  # vanishes in a softmax, and twice it still fits half precision


def _attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
    if query.device.type != "cpu" or query.dtype != torch.bfloat16:
        return F.scaled_dot_product_attention(query, key, value, bias)
    # On windows this small, the CPU's fused bfloat16 kernel takes nearly twice as long.
    logits = torch.add(bias, query @ key.mT, alpha=query.shape[-1] ** -0.5)
    return logits.softmax(-1) @ value


class WindowAttention(nn.Module):
    """Self-attention within windows, with a learned bias for each relative position."""

    offsets: Tensor
    row_seam: Tensor
    column_seam: Tensor

    def __init__(self, channels: int, heads: int, shifted: bool) -> None:
        super().__init__()
        self.heads, self.shifted = heads, shifted
        self.query_key_value = nn.Linear(channels, 3 * channels)
        self.projection = nn.Linear(channels, channels)
        span = 2 * WINDOW - 1
        self.position_bias = nn.Parameter(0.02 * torch.randn(heads, span * span))

        row, column = torch.arange(WINDOW**2) // WINDOW, torch.arange(WINDOW**2) % WINDOW
        down, across = (place[:, None] - place + WINDOW - 1 for place in (row, column))
        self.register_buffer("offsets", (down * span + across).flatten(), persistent=False)
        for name, wrapped in (("row_seam", row >= SHIFT), ("column_seam", column >= SHIFT)):
            self.register_buffer(name, BLOCKED * (wrapped[:, None] != wrapped), persistent=False)

    def attention_bias(self, down: int, across: int, dtype: torch.dtype) -> Tensor:
        """(1, heads, 64, 64) for all windows alike or, if shifted, (1, windows * heads, 64, 64).

        Shifting wraps the image, so the last row and column of windows hold pixels from
        opposite edges, which must not see each other.
        """
        bias = self.position_bias.index_select(1, self.offsets).to(dtype)
        bias = bias.view(1, self.heads, WINDOW**2, WINDOW**2)
        if not self.shifted:
            return bias
        rows = F.pad(self.row_seam.to(dtype)[None], (0, 0, 0, 0, down - 1, 0))
        columns = F.pad(self.column_seam.to(dtype)[None], (0, 0, 0, 0, across - 1, 0))
        masked = (bias + rows[:, None, None]) + columns[:, None]
        return masked.view(1, -1, WINDOW**2, WINDOW**2)

    def forward(self, features: Tensor) -> Tensor:
        count, rows, columns, channels = features.shape
        down, across, depth = rows // WINDOW, columns // WINDOW, channels // self.heads
        if self.shifted:
            features = features.roll((-SHIFT, -SHIFT), (1, 2))
        parts = self.query_key_value(features)
        bias = self.attention_bias(down, across, parts.dtype)
        # One copy splits into query, key and value, into windows and into heads.
        query, key, value = (
            parts.view(count, down, WINDOW, across, WINDOW, 3, self.heads, depth)
            .permute(5, 0, 1, 3, 6, 2, 4, 7)
            .reshape(3, -1, bias.shape[1], WINDOW**2, depth)
        ).unbind()
        attended = (
            _attend(query, key, value, bias)
            .reshape(count, down, across, self.heads, WINDOW, WINDOW, depth)
            .permute(0, 1, 4, 2, 5, 3, 6)
            .reshape(count, rows, columns, channels)
        )
        if self.shifted:
            attended = attended.roll((SHIFT, SHIFT), (1, 2))
        return self.projection(attended)


class SwinBlock(nn.Module):
    """Window attention, then a two-layer perceptron, each added to its input."""

    def __init__(self, channels: int, heads: int, shifted: bool, mlp_ratio: int = 2) -> None:
        super().__init__()
        self.attention = nn.Sequential(
            nn.LayerNorm(channels), WindowAttention(channels, heads, shifted)
        )
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(channels),
            nn.Linear(channels, mlp_ratio * channels),
            nn.GELU(),
            nn.Linear(mlp_ratio * channels, channels),
        )

    def forward(self, features: Tensor) -> Tensor:
        features = features + self.attention(features)
        return features + self.feed_forward(features)
