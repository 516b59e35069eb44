"""From posts' vectors and n-grams to the points that a kernel compares."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from datamodules.batches import Ragged
from datamodules.features.ngrams import BUCKETS, Ngrams
from lightning_modules.layers.buffers import Resizing
from lightning_modules.layers.kernel import Points
from lightning_modules.layers.scaling import Standardise, TfIdf


class TextScaling(Resizing):
    """Standardises posts' vectors, and weights their n-grams by TF-IDF.

    Args:
        shape: V and D of a post's vectors.
        classes: C.
        buffers: A subclass's buffers, as ``Resizing`` takes them.
    """

    def __init__(self, shape: Sequence[int], classes: int, **buffers: Tensor) -> None:
        super().__init__(**buffers)
        self.classes = classes
        self.standardise = Standardise(*shape)
        self.tfidf = TfIdf(BUCKETS)

    def observe(self, pooled: Iterable[Tensor], ngrams: Iterable[Ragged]) -> None:
        """Fit the scaling to batches of ``[B, V, D]`` vectors and of n-gram buckets."""
        self.standardise.fit(pooled)
        self.tfidf.fit(ngrams)

    def points(self, pooled: Tensor, ngrams: Ragged) -> Points:
        return Points.of_text(self.standardise(pooled), ngrams, self.classes)


def ngrams_of(texts: Sequence[str]) -> Ragged:
    """Return the n-gram buckets of texts that are in no DataModule."""
    column = Ngrams()(texts, torch.device("cpu")).columns["ngrams"]
    ngrams = column[torch.arange(len(texts))]
    assert isinstance(ngrams, Ragged)
    return ngrams
