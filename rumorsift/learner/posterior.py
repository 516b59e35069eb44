"""A Gaussian process for a model that has no posterior of its own."""

from collections.abc import Sequence

import torch
from torch import Tensor

from datamodules.features.ngrams import BUCKETS
from lightning_modules.layers.kernel import BIAS, wording_kernel
from lightning_modules.layers.ridge import RIDGE, KernelRidge
from lightning_modules.layers.scaling import TfIdf
from lightning_modules.layers.text_scaling import TextScaling, ngrams_of
from rumorsift_core.links import without_links
from strategies.geometry import squared_distances


def embedding_likeness(embeddings: Tensor) -> Tensor:
    """Return the ``[N, N]`` RBF kernel of ``[N, D]`` vectors, at a width that their scale does not change."""
    centred = (embeddings - embeddings.mean(dim=0)).cpu()
    distances = squared_distances(centred, centred)
    return (-distances / distances.mean().clamp_min(1e-30)).exp()


def wording_likeness(texts: Sequence[str]) -> Tensor:
    """Return the ``[N, N]`` cosines of the texts' n-grams."""
    ngrams = ngrams_of([without_links(text) for text in texts])
    tfidf = TfIdf(BUCKETS)
    tfidf.fit([ngrams])
    return wording_kernel(ngrams, ngrams, tfidf)


def held_out(texts: Sequence[str], pooled: Tensor, labels: Tensor, classes: int) -> Tensor:
    """Return each post's probabilities ``[N, C]`` from the other ``[N]`` labels alone.

    ``pooled`` is ``[N, V, D]``, from a frozen encoder, and V may be 0. A fitted model's own vectors know the labels.
    """
    ngrams = ngrams_of([without_links(text) for text in texts])
    scaling = TextScaling(pooled.shape[1:], classes)
    scaling.observe([pooled], [ngrams])
    return KernelRidge(classes, ridge=RIDGE, stretches=True).fit(scaling.points(pooled, ngrams), labels, scaling.tfidf)


def conditioned(likeness: Tensor, labelled: int) -> Tensor:
    """Return the covariance among the other posts once the first ``labelled`` have labels, whose noise counts as 1."""
    prior = (likeness.double() + BIAS) / RIDGE
    cross = prior[:labelled, labelled:]
    removed = cross.T @ torch.linalg.solve(prior[:labelled, :labelled] + torch.eye(labelled), cross)
    return (prior[labelled:, labelled:] - removed).float()
