"""A Gaussian process for a model that has no posterior of its own."""

from collections.abc import Sequence

import torch
from torch import Tensor

from datamodules.features.ngrams import BUCKETS, Ngrams
from datamodules.links import without_links
from lightning_modules.layers.kernel import BIAS, wording_kernel
from lightning_modules.layers.ridge import RIDGE
from lightning_modules.layers.scaling import TfIdf
from strategies.geometry import squared_distances


def embedding_likeness(embeddings: Tensor) -> Tensor:
    """Return the ``[N, N]`` RBF kernel of ``[N, D]`` vectors, at a width that their scale does not change."""
    centred = (embeddings - embeddings.mean(dim=0)).cpu()
    distances = squared_distances(centred, centred)
    return (-distances / distances.mean().clamp_min(1e-30)).exp()


def wording_likeness(texts: Sequence[str]) -> Tensor:
    """Return the ``[N, N]`` cosines of the texts' n-grams."""
    column = Ngrams()([without_links(text) for text in texts], torch.device("cpu")).columns["ngrams"]
    ngrams, tfidf = column[torch.arange(len(texts))], TfIdf(BUCKETS)
    tfidf.fit([ngrams])  # type: ignore[list-item]
    return wording_kernel(ngrams, ngrams, tfidf)  # type: ignore[arg-type]


def conditioned(likeness: Tensor, labelled: int) -> Tensor:
    """Return the covariance among the other posts once the first ``labelled`` have labels, whose noise counts as 1."""
    prior = (likeness.double() + BIAS) / RIDGE
    cross = prior[:labelled, labelled:]
    removed = cross.T @ torch.linalg.solve(prior[:labelled, :labelled] + torch.eye(labelled), cross)
    return (prior[labelled:, labelled:] - removed).float()
