"""A Gaussian process for a model that has no posterior of its own, and draws from a posterior."""

from collections.abc import Sequence

import torch
from torch import Tensor

from datamodules.features.ngrams import BUCKETS
from lightning_modules.layers.kernel import BIAS, wording_kernel
from lightning_modules.layers.ridge import RIDGE, KernelRidge
from lightning_modules.layers.scaling import TfIdf
from lightning_modules.layers.text_scaling import TextScaling, ngrams_of
from rumorsift_core.errors import require
from rumorsift_core.links import without_links
from strategies.geometry import squared_distances

JOINT_DRAWS = 256
"""With T draws, chance alone gives two unrelated posts a squared correlation of 1 / T."""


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


def joint_draws(samples: Tensor, covariance: Tensor, generator: torch.Generator) -> Tensor:
    """Return ``[N, JOINT_DRAWS, C]`` probabilities, in which each draw is of one model for all the posts.

    Each post's logits are Gaussian, with the mean and the spread of its ``[N, T, C]`` samples. Different posts' are
    correlated as in the ``[N, N]`` covariance. Dropout could not show that, since it gives each post a mask of its own.
    """
    logits = samples.double().clamp_min(1e-30).log()
    logits -= logits.mean(dim=2, keepdim=True)
    count, _, classes = logits.shape
    # Centring the logits has taken one class's share of their variance.
    spreads = (logits.var(dim=1, correction=0).sum(dim=1) / (classes - 1)).sqrt()
    noise = torch.randn(count, JOINT_DRAWS * classes, generator=generator, dtype=torch.float64)
    shifts = spreads[:, None] * (_correlating(covariance) @ noise)
    return (logits.mean(dim=1, keepdim=True) + shifts.view(count, JOINT_DRAWS, classes)).softmax(dim=2).float()


def _correlating(covariance: Tensor) -> Tensor:
    """Return the ``[N, N]`` matrix that gives independent noise this covariance's correlations, and a variance of 1."""
    require(covariance.isfinite().all(), "The model's covariance has values that are NaN or infinite")
    scales = covariance.diag().double().clamp_min(1e-12).sqrt()
    correlations = (covariance.double() / scales[:, None] / scales).clamp_(-1, 1)
    excess = 1e-4  # Copies of a post make the matrix singular, and rounding can make it worse.
    while True:
        factor, has_failed = torch.linalg.cholesky_ex(correlations.fill_diagonal_(1 + excess))
        if not has_failed:
            return factor / (1 + excess) ** 0.5
        excess *= 10
