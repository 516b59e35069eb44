"""A linear path from a post's pooled vectors and n-grams to its logits."""

import torch
from torch import Tensor, nn

from datamodules.batches import Ragged
from datamodules.features.ngrams import BUCKETS
from lightning_modules.layers.text_scaling import TextScaling

# Adam moves every weight at the same pace, so these set how fast each input is learnt.
POOLED_GAIN = 8.0
NGRAM_GAIN = 3.0


class Shortcut(TextScaling):
    """Maps ``[B, views, width]`` pooled vectors and n-grams to ``[B, classes]``. It starts at zero."""

    def __init__(self, views: int, width: int, classes: int, dropout: float) -> None:
        super().__init__((views, width), classes)
        self.dropout = nn.Dropout(dropout)
        self.pooled_weights = nn.Parameter(torch.zeros(views * width, classes))
        self.ngram_weights = nn.Parameter(torch.zeros(BUCKETS, classes))

    def forward(self, pooled: Tensor, ngrams: Ragged) -> Tensor:
        meaning = self.dropout(self.standardise(pooled).flatten(1)) @ self.pooled_weights
        wording = self.tfidf(ngrams, self.ngram_weights)
        return POOLED_GAIN / len(self.pooled_weights) ** 0.5 * meaning + NGRAM_GAIN * wording
