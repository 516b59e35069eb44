"""The n-grams that many posts share."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from datamodules.batches import Ragged

UNUSED = torch.iinfo(torch.long).max


class Vocabulary(nn.Module):
    """Keeps the commonest n-grams' keys, and forgets all others. Its size is the same however many it has seen.

    Args:
        size: How many it has room for.
    """

    common_keys: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("common_keys", torch.full((size,), UNUSED))

    def fit(self, ngrams: Ragged, min_posts: int) -> None:
        """Keep those that at least ``min_posts`` of these posts have."""
        size = len(self.common_keys)
        keys, counts = ngrams.values.unique(return_counts=True)
        commonest = counts.argsort(descending=True, stable=True)[:size]
        kept = keys[commonest[counts[commonest] >= min_posts]]
        self.common_keys.fill_(UNUSED)
        self.common_keys[: len(kept)] = kept.sort().values

    def forward(self, ngrams: Ragged) -> Ragged:
        """Return the places, from 0 to below its size, of each post's n-grams that it has."""
        places = torch.searchsorted(self.common_keys, ngrams.values).clamp_max(len(self.common_keys) - 1)
        is_known = self.common_keys[places] == ngrams.values
        known_before = F.pad(is_known.cumsum(0), (1, 0))
        lengths = known_before[ngrams.starts + ngrams.lengths] - known_before[ngrams.starts]
        return Ragged(places[is_known], lengths)
