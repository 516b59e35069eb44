"""Strategies made for adapting a model to a new domain."""

import math
from collections.abc import Callable

import torch
from torch import Generator, Tensor
from torch.nn.functional import normalize, one_hot, pad

from strategies.base import Pool, Strategy, highest, in_chunks, require_at_least, subsample
from strategies.uncertainty import closeness, highest_entropy


class DualAspect(Strategy):
    """Shortlist the posts least like the labelled ones, then take the most doubtful (Hu et al., 2025).

    Args:
        shortlist: Posts shortlisted for each one taken; the paper's n.
    """

    needs = frozenset({"probabilities", "sampler_scores"})

    def __init__(self, shortlist: int = 2) -> None:
        require_at_least(1, shortlist=shortlist)
        self.shortlist = shortlist

    def query(self, pool: Pool, count: int, generator: Generator) -> Tensor:
        novel = highest(-pool.sampler_scores, self.shortlist * count)
        return novel[highest_entropy(pool.probabilities[novel], count)]


def fit_heads(
    points: Tensor, targets: Tensor, weights: Tensor, masks: Tensor, steps: int
) -> Callable[[Tensor], Tensor]:
    """Train H linear classifiers at once. The gradient is written out, so autograd may be off.

    Args:
        points: ``[M, D]``.
        targets: ``[M, C]``, one-hot.
        weights: ``[H, M]``, how much each point counts for each head.
        masks: ``[H, D]``, 1 for the features that a head may use and 0 for the rest.
        steps: Of gradient descent with momentum, on all the points.

    Returns:
        A function from ``[N, D]`` points to their ``[N, H, C]`` probabilities.
    """
    mean = points.mean(dim=0)
    points = points - mean
    # With the widest direction scaled to variance 1, one step size suits all data.
    scale = _widest_deviation(points) or 1.0
    # The last feature is 1, for the bias.
    features = pad(points / scale, (0, 1), value=1)
    masks = pad(masks, (0, 1), value=1)

    shares = (weights / weights.sum(dim=1, keepdim=True))[:, None]
    heads = features.new_zeros(len(masks), targets.shape[1], features.shape[1])
    velocity = torch.zeros_like(heads)
    for _ in range(steps):
        errors = (heads @ features.T).softmax(dim=1) - targets.T
        velocity = 0.9 * velocity + (shares * errors) @ features * masks[:, None]
        heads -= velocity

    slopes = heads[..., :-1] / scale
    biases = heads[..., -1]

    def predict(new_points: Tensor) -> Tensor:
        logits = torch.einsum("nd,hcd->nhc", new_points.float() - mean, slopes) + biases
        return logits.softmax(dim=2)

    return predict


def _widest_deviation(points: Tensor) -> float:
    """Return the standard deviation of centred ``[M, D]`` points in their widest direction, by power iteration."""
    direction = points[points.norm(dim=1).argmax()]
    for _ in range(5):
        projections = normalize(points @ direction, dim=0)
        direction = normalize(projections @ points, dim=0)
    return float((points @ direction).square().mean().sqrt())


class TQS(Strategy):
    """Draw from the posts that split a committee, are doubtful and are like the target (Fu et al., 2021).

    Args:
        heads: Linear classifiers in the committee.
        shortlist: Posts shortlisted, by the sum of the three scores, for each one drawn.
        domain_mean: The favoured probability of being from the target. Below 1, it keeps outliers out.
        domain_spread: The standard deviation of the bell curve around ``domain_mean``.
        steps: Training steps of the committee and of the domain discriminator.
        sample_size: The most source, labelled and pool posts, of each, to train on. Every post is scored.
    """

    needs = frozenset(
        {"probabilities", "embeddings", "labelled_embeddings", "labels", "source_embeddings", "source_labels"}
    )

    def __init__(
        self,
        heads: int = 5,
        shortlist: int = 2,
        domain_mean: float = 0.75,
        domain_spread: float = 0.4,
        steps: int = 24,
        sample_size: int = 1000,
    ) -> None:
        require_at_least(2, heads=heads)
        require_at_least(1, shortlist=shortlist, steps=steps, sample_size=sample_size)
        if not 0 <= domain_mean <= 1:
            raise ValueError(f"domain_mean must be from 0 to 1, not {domain_mean}")
        if not domain_spread > 0:
            raise ValueError(f"domain_spread must be above 0, not {domain_spread}")
        self.heads = heads
        self.shortlist = shortlist
        self.domain_mean = domain_mean
        self.domain_spread = domain_spread
        self.steps = steps
        self.sample_size = sample_size

    def query(self, pool: Pool, count: int, generator: Generator) -> Tensor:
        count = min(count, pool.size)
        if count == 0:
            return torch.arange(0)
        scores = self.score(pool.probabilities, self.votes(pool, generator), self.domainness(pool, generator))
        best = highest(scores, self.shortlist * count)
        chances = scores[best].cpu().clamp(min=1e-12)  # A chance of 0 could leave too few to draw.
        return best[torch.multinomial(chances, count, generator=generator)]

    def score(self, probabilities: Tensor, votes: Tensor, domainness: Tensor) -> Tensor:
        """Return ``[N]`` scores from ``[N, C]`` probabilities, ``[N, H, C]`` votes and ``[N]`` domainness."""
        deviations = (domainness - self.domain_mean) / self.domain_spread
        density = (-deviations.square() / 2).exp() / (self.domain_spread * math.sqrt(math.tau))
        return votes.std(dim=1).mean(dim=1) + closeness(probabilities) + density

    def votes(self, pool: Pool, generator: Generator) -> Tensor:
        """Return the ``[N, H, C]`` probabilities from a committee trained on all that has a label."""
        source = subsample(len(pool.source_labels), self.sample_size, generator)
        target = subsample(len(pool.labels), self.sample_size, generator)
        size = len(source) + len(target)
        if size == 0:
            return pool.probabilities[:, None].expand(-1, self.heads, -1)
        points = torch.cat([pool.source_embeddings[source], pool.labelled_embeddings[target]]).float()
        labels = torch.cat([pool.source_labels[source], pool.labels[target]]).long()
        targets = one_hot(labels, pool.probabilities.shape[1]).to(points)
        # Each head has its own bootstrap sample, and is denied a fifth of the features.
        draws = torch.randint(size, (self.heads, size), generator=generator)
        weights = torch.stack([draw.bincount(minlength=size) for draw in draws])
        masks = torch.rand(self.heads, points.shape[1], generator=generator) > 0.2
        committee = fit_heads(points, targets, weights.to(points), masks.to(points), self.steps)
        return in_chunks(committee, pool.embeddings)

    def domainness(self, pool: Pool, generator: Generator) -> Tensor:
        """Return the ``[N]`` probabilities of being from the pool, not the source (or else the labelled)."""
        known = pool.source_embeddings
        if len(known) == 0:
            known = pool.labelled_embeddings
        if len(known) == 0:
            return pool.probabilities.new_full((pool.size,), self.domain_mean)
        known_sample = known[subsample(len(known), self.sample_size, generator)]
        pool_sample = pool.embeddings[subsample(pool.size, self.sample_size, generator)]
        points = torch.cat([known_sample, pool_sample]).float()
        is_from_pool = torch.arange(len(points)) >= len(known_sample)
        targets = one_hot(is_from_pool.long()).to(points)
        weights = (targets / targets.sum(dim=0)).sum(dim=1)  # The two sides count equally.
        discriminator = fit_heads(points, targets, weights[None], torch.ones_like(points[:1]), self.steps)
        return in_chunks(discriminator, pool.embeddings)[:, 0, 1]
