"""DDT's feature extractor (Hu et al., 2025, section 3.3)."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from datamodules.batches import Ragged

Fusion = Literal["product", "gate", "concat"]

KERNEL_WIDTHS = (3, 4, 5)


class TextCNN(nn.Module):
    """Convolutions over token vectors, max-pooled to ``[B, sizes * filters]``.

    Args:
        width: The width of a token vector.
        filters: The number of filters of each width.
        projection: Narrow the token vectors to this width first, which makes a step many times cheaper.
        dropout: The share of inputs that are dropped.
        sizes: The filters' widths, in tokens.
    """

    def __init__(
        self, width: int, filters: int, projection: int | None, dropout: float, sizes: Sequence[int] = KERNEL_WIDTHS
    ) -> None:
        super().__init__()
        self.project: nn.Module = nn.Identity()
        if projection:
            self.project = nn.Sequential(nn.LayerNorm(width, elementwise_affine=False), nn.Linear(width, projection))
            width = projection
        self.sizes = sizes
        self.dropout = nn.Dropout(dropout)
        self.convolutions = nn.ModuleList(nn.Conv1d(width, filters, size) for size in sizes)

    def forward(self, tokens: Ragged) -> Tensor:
        projected = self.dropout(self.project(tokens.values))
        values, mask = Ragged(projected, tokens.lengths).padded()
        channels = values.transpose(1, 2)
        pooled = []
        for size, convolution in zip(self.sizes, self.convolutions, strict=True):
            # One window for each real token, so that a post's features do not depend on its batch's length.
            padded = F.pad(channels, ((size - 1) // 2, size // 2))
            windows = convolution(padded).relu() * mask[:, None]
            pooled.append(windows.max(dim=2).values)
        return torch.cat(pooled, dim=1)


class AffectGRU(nn.Module):
    """A Bi-GRU over ``[B, segments, features]`` affect vectors, giving ``[B, width]`` values from -1 to 1."""

    def __init__(self, features: int, width: int, hidden: int = 16) -> None:
        super().__init__()
        self.gru = nn.GRU(max(1, features), hidden, batch_first=True, bidirectional=True)
        self.project = nn.Linear(2 * hidden, width)

    def forward(self, affect: Tensor) -> Tensor:
        padded = F.pad(affect, (0, self.gru.input_size - affect.shape[2]))  # there may be no features
        _, last = self.gru(padded)
        return self.project(torch.cat(last.unbind(), dim=1)).tanh()


def fuse(text: Tensor, affect: Tensor, fusion: Fusion) -> Tensor:
    """Combine two ``[B, F]`` vectors into ``[B, F]``, or into ``[B, 2F]`` by ``concat``."""
    if fusion == "concat":
        return torch.cat([text, affect], dim=1)
    if fusion == "product":
        return text * affect
    return text * (1 + affect)
