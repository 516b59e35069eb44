"""Letting the unlabelled pool shape the kernel."""

import torch
from torch import Tensor
from torch.nn import functional as F

from datamodules.batches import Batches, Ragged
from lightning_modules.layers.buffers import Resizing
from lightning_modules.layers.kernel import Points, text_kernel
from lightning_modules.layers.scaling import TfIdf

NEIGHBOURS = 32
MAX_POSTS = 2048
WIDTH = 256
POSTS_PER_NEIGHBOUR = 10
"""A small pool gives fewer neighbours, or all of its posts would have the same ones."""
SAME = 0.995
PRIOR_GAIN = 2.0
"""A mean over neighbours is surer than one post's prior, and has less spread."""


def sample_of(pool: Batches) -> Batches:
    """Return the posts to keep, as one batch. A pool is in random order."""
    return Batches(pool.columns, pool.rows[:MAX_POSTS], MAX_POSTS)


class Neighbours(Resizing):
    """Describes a post by itself and its nearest pool posts together, so that a label reaches a whole story.

    It keeps at most ``MAX_POSTS`` of the pool, so its size is bounded and each post costs the same.

    Args:
        count: How many neighbours a post has.
    """

    vectors: Tensor
    ngrams: Tensor
    lengths: Tensor
    axes: Tensor
    places: Tensor
    prior: Tensor

    def __init__(self, count: int) -> None:
        none = torch.zeros(0)
        super().__init__(vectors=none, ngrams=none.int(), lengths=none.long(), axes=none, places=none, prior=none)
        self.count = count

    @property
    def width(self) -> int:
        """R, the width of a post's context."""
        return self.axes.shape[-1]

    def fit(self, pool: Points, tfidf: TfIdf) -> None:
        """Keep these posts, and the kernel's principal axes among them."""
        self.vectors = pool.vectors
        self.ngrams = pool.ngrams.values
        self.lengths = pool.ngrams.lengths
        self.prior = pool.prior
        energies, axes = torch.linalg.eigh(self._likeness(pool, tfidf).cpu())
        spreads = energies[-WIDTH:].clamp_min(1e-3).sqrt()
        axes = axes[:, -WIDTH:]
        self.axes = (axes / spreads).to(self.vectors)
        self.places = (axes * spreads).to(self.vectors)

    def forward(self, points: Points, tfidf: TfIdf) -> Points:
        """Give the points a context and a prior that their neighbours share in, each by its likeness squared."""
        with torch.autocast(points.vectors.device.type, enabled=False):
            likeness = self._likeness(points, tfidf)
            count = min(self.count, max(1, len(self.vectors) // POSTS_PER_NEIGHBOUR))
            # A post is not its own neighbour, so it is described alike whether or not it was kept.
            weights, nearest = likeness.masked_fill(likeness > SAME, 0).topk(count)
            weights = weights.square()
            places = F.embedding_bag(nearest, self.places, mode="sum", per_sample_weights=weights)
            priors = F.embedding_bag(nearest, self.prior, mode="sum", per_sample_weights=weights)
            prior = PRIOR_GAIN * (points.prior + priors) / (1 + weights.sum(dim=1, keepdim=True))
            return points._replace(context=F.normalize(likeness @ self.axes + places), prior=prior)

    def _likeness(self, points: Points, tfidf: TfIdf) -> Tensor:
        kept = points._replace(vectors=self.vectors, ngrams=Ragged(self.ngrams, self.lengths))
        with torch.autocast(points.vectors.device.type, enabled=False):
            return text_kernel(points, kept, tfidf)


def blank_context(posts: int, neighbours: Neighbours | None) -> Tensor:
    """Return zeros for N posts' contexts, ``[N, R]``. R is 0 without neighbours."""
    width = 0
    if neighbours:
        width = neighbours.width
    return torch.zeros(posts, width, dtype=torch.half)
