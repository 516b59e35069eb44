"""How alike two posts are."""

from typing import NamedTuple, Self

import torch
from scipy import sparse
from torch import Tensor

from datamodules.batches import Ragged
from lightning_modules.layers.scaling import TfIdf

BIAS = 0.2
PRIOR_VARIANCE = 0.25
TIME_SCALE = 0.15


class Points(NamedTuple):
    """Posts as a kernel sees them.

    Attributes:
        vectors: ``[B, V, D]``: V views of each post, each with a mean squared length of about 1.
        ngrams: Each post's n-gram buckets.
        prior: ``[B, C]`` scores from other events, or zeros.
        ranks: ``[B]`` places in time from 0 to 1, or zeros.
    """

    vectors: Tensor
    ngrams: Ragged
    prior: Tensor
    ranks: Tensor

    @classmethod
    def of_text(cls, standardised: Tensor, ngrams: Ragged, classes: int) -> Self:
        """Make points from ``[B, V, D]`` vectors of unit variance."""
        vectors = standardised.float() / standardised.shape[2] ** 0.5
        return cls(vectors, ngrams, vectors.new_zeros(len(vectors), classes), vectors.new_zeros(len(vectors)))

    def take(self, rows: Tensor) -> "Points":
        texts = self.ngrams.split()
        ngrams = Ragged.of([texts[row] for row in rows.tolist()])
        ngrams = Ragged(ngrams.values, ngrams.lengths.to(ngrams.values.device))
        return Points(self.vectors[rows], ngrams, self.prior[rows], self.ranks[rows])


def meaning_kernel(a: Points, b: Points) -> Tensor:
    """Return the sum over the views of ``exp(-|a - b|^2 / 2)``, ``[A, B]``."""
    total = a.vectors.new_zeros(len(a.vectors), len(b.vectors))
    for left, right in zip(a.vectors.unbind(1), b.vectors.unbind(1), strict=True):
        exponent = torch.addmm(right.square().sum(1) / -2, left, right.T)
        total += exponent.sub_(torch.linalg.vecdot(left, left)[:, None] / 2).exp_()
    return total


def wording_matrix(ngrams: Ragged, tfidf: TfIdf) -> sparse.csr_array:
    """Return the posts' TF-IDF vectors, ``[B, buckets]``."""
    weights = tfidf.idf[ngrams.values] / tfidf.norms(ngrams).repeat_interleave(ngrams.lengths)
    offsets = [*ngrams.starts.tolist(), len(weights)]
    shape = (len(ngrams.lengths), len(tfidf.idf))
    return sparse.csr_array((weights.cpu().numpy(), ngrams.values.cpu().numpy(), offsets), shape)


def kernel(a: Points, b: Points, tfidf: TfIdf, timed: bool) -> Tensor:
    """Return the ``[A, B]`` similarities: an even mix of each view and the wording, and optionally of time."""
    wording = wording_matrix(a.ngrams, tfidf) @ wording_matrix(b.ngrams, tfidf).T
    similarity = meaning_kernel(a, b) + torch.from_numpy(wording.toarray()).to(a.vectors)
    similarity = similarity / (a.vectors.shape[1] + 1) + BIAS
    if timed:
        nearness = (-(a.ranks[:, None] - b.ranks).abs() / TIME_SCALE).exp()
        similarity = similarity * (0.6 + 0.4 * nearness) + 0.05 * nearness
    return similarity + PRIOR_VARIANCE * a.prior @ b.prior.T / a.prior.shape[1]


def self_kernel(a: Points, timed: bool) -> Tensor:
    """Return the diagonal of ``kernel(a, a)``, ``[A]``."""
    return 1 + BIAS + 0.05 * timed + PRIOR_VARIANCE * a.prior.square().mean(dim=1)


def kernel_times(a: Points, b: Points, tfidf: TfIdf, weights: Tensor) -> Tensor:
    """Return the untimed ``kernel(a, b) @ weights``, ``[A, C]``, without comparing every pair's wording."""
    by_bucket = torch.from_numpy(wording_matrix(b.ngrams, tfidf).T @ weights.cpu().numpy()).to(weights)
    text = (meaning_kernel(a, b) @ weights + tfidf(a.ngrams, by_bucket)) / (a.vectors.shape[1] + 1)
    return text + BIAS * weights.sum(dim=0) + PRIOR_VARIANCE * a.prior @ (b.prior.T @ weights) / a.prior.shape[1]
