"""A Gaussian process for a model that has no posterior of its own."""

from collections.abc import Sequence

import torch
from torch import Tensor

from datamodules.batches import Ragged
from datamodules.features.ngrams import BUCKETS, Ngrams
from datamodules.links import without_links
from lightning_modules.layers.kernel import BIAS, Points, wording_kernel
from lightning_modules.layers.ridge import RIDGE, KernelRidge
from lightning_modules.layers.scaling import Standardise, TfIdf
from strategies.geometry import squared_distances


def embedding_likeness(embeddings: Tensor) -> Tensor:
    """Return the ``[N, N]`` RBF kernel of ``[N, D]`` vectors, at a width that their scale does not change."""
    centred = (embeddings - embeddings.mean(dim=0)).cpu()
    distances = squared_distances(centred, centred)
    return (-distances / distances.mean().clamp_min(1e-30)).exp()


def wording_likeness(texts: Sequence[str]) -> Tensor:
    """Return the ``[N, N]`` cosines of the texts' n-grams."""
    ngrams, tfidf = _wording(texts)
    return wording_kernel(ngrams, ngrams, tfidf)


def held_out(texts: Sequence[str], pooled: Tensor, labels: Tensor, classes: int) -> Tensor:
    """Return each post's probabilities ``[N, C]`` from the other ``[N]`` labels alone.

    ``pooled`` is ``[N, V, D]``, from a frozen encoder, and V may be 0. A fitted model's own vectors know the labels.
    """
    (ngrams, tfidf), standardise = _wording(texts), Standardise(*pooled.shape[1:])
    standardise.fit([pooled])
    points = Points.of_text(standardise(pooled.float()), ngrams, classes)
    return KernelRidge(classes, ridge=RIDGE, stretches=True).fit(points, labels, tfidf)


def conditioned(likeness: Tensor, labelled: int) -> Tensor:
    """Return the covariance among the other posts once the first ``labelled`` have labels, whose noise counts as 1."""
    prior = (likeness.double() + BIAS) / RIDGE
    cross = prior[:labelled, labelled:]
    removed = cross.T @ torch.linalg.solve(prior[:labelled, :labelled] + torch.eye(labelled), cross)
    return (prior[labelled:, labelled:] - removed).float()


def _wording(texts: Sequence[str]) -> tuple[Ragged, TfIdf]:
    column = Ngrams()([without_links(text) for text in texts], torch.device("cpu")).columns["ngrams"]
    ngrams, tfidf = column[torch.arange(len(texts))], TfIdf(BUCKETS)
    assert isinstance(ngrams, Ragged)
    tfidf.fit([ngrams])
    return ngrams, tfidf
