"""Strategies for the first few labels: they seek typical posts, and need no trained classifier."""

import torch
from torch import Generator, Tensor
from torch.nn.functional import normalize

from strategies.base import Pool, Strategy, in_chunks, require_at_least, subsample
from strategies.geometry import kmeans, nearest_distances, squared_distances

ITERATIONS = 5
"""The most steps of k-means. Both strategies need only rough clusters."""

SAME = 1e-5
"""Unit vectors whose squared distance is below this differ only by rounding."""


def spread(points: Tensor, neighbours: int) -> Tensor:
    """Return the mean squared distance from each of ``[N, D]`` points to its nearest others, as ``[N]``."""

    def total(chunk: Tensor) -> Tensor:  # One more, since each point finds itself, at distance 0.
        return squared_distances(chunk, points).topk(neighbours + 1, largest=False).values.sum(dim=1)

    return in_chunks(total, points) / max(neighbours, 1)


def pure_radius(points: Tensor, clusters: Tensor, purity: float) -> float:
    """Return the largest radius at which that share of the balls around the points hold one cluster only.

    The points are ``[N, D]`` unit vectors, so it is 2 at most. ``clusters`` is ``[N]``.
    """
    gaps = [nearest_distances(points[clusters == own], points[clusters != own]) for own in clusters.unique()]
    return float(torch.cat(gaps).clamp(max=4).quantile(1 - purity, interpolation="lower").sqrt())


class TypiClust(Strategy):
    """Take the most typical post of each large cluster that has few labels (Hacohen et al., 2022).

    Args:
        neighbours: A post is typical when this many others in its cluster are close to it.
        min_cluster_size: Smaller clusters come last, unless they are as large as the average one.
        max_clusters: Caps the number of clusters, which is that of the labelled and wanted posts.
        sample_size: More pool posts than this, or more labelled ones, are cut to this many at random.
    """

    needs = frozenset({"embeddings", "labelled_embeddings"})

    def __init__(
        self,
        neighbours: int = 20,
        min_cluster_size: int = 6,
        max_clusters: int = 500,
        sample_size: int = 2000,
    ) -> None:
        require_at_least(1, neighbours=neighbours, min_cluster_size=min_cluster_size)
        require_at_least(1, max_clusters=max_clusters, sample_size=sample_size)
        self.neighbours = neighbours
        self.min_cluster_size = min_cluster_size
        self.max_clusters = max_clusters
        self.sample_size = sample_size

    def query(self, pool: Pool, count: int, generator: Generator) -> Tensor:
        if not (count := min(count, pool.size)):
            return torch.arange(0)
        rows = subsample(pool.size, max(self.sample_size, count), generator)
        labelled = pool.labelled_embeddings
        labelled = labelled[subsample(len(labelled), self.sample_size, generator)]
        points = normalize(torch.cat([pool.embeddings[rows], labelled]).float())
        k = min(len(labelled) + count, self.max_clusters)
        clusters = kmeans(points, points.new_ones(len(points)), k, ITERATIONS, generator)[1].cpu()

        free, taken = (part.bincount(minlength=k).tolist() for part in clusters.tensor_split([len(rows)]))
        large = min(self.min_cluster_size, len(points) // k)
        # Go round the large clusters until they are empty: fewest labels first, then most posts.
        visits = sorted(
            (free[cluster] + taken[cluster] < large, lap, taken[cluster], -free[cluster], cluster)
            for cluster in range(k)
            for lap in range(free[cluster])
        )
        picks = []
        for *_, cluster in visits[:count]:
            members = (clusters[: len(rows)] == cluster).nonzero()[:, 0]
            spreads = spread(points[members], min(self.neighbours, len(members) // 2)).cpu()
            # Two posts that are each other's nearest tie, and a machine's rounding must not choose between them.
            pick = int(members[spreads <= spreads.min() + SAME][0])
            picks.append(pick)
            clusters[pick] = -1
        return rows[picks]


class ProbCover(Strategy):
    """Keep taking the post that has the most uncovered posts in a ball around it (Yehuda et al., 2022).

    Args:
        radius: The radius of the balls, between embeddings scaled to length 1. With 0 it is set from ``purity``.
        purity: The share of the balls that must lie within one k-means cluster.
        clusters: How many such clusters stand in for the classes.
        sample_size: A larger pool is cut to this many posts at random.
    """

    needs = frozenset({"embeddings", "labelled_embeddings"})

    def __init__(self, radius: float = 0.0, purity: float = 0.95, clusters: int = 2, sample_size: int = 1500) -> None:
        if not 0 <= radius <= 2:
            raise ValueError(f"radius must be from 0 to 2, not {radius}")
        if not 0 <= purity <= 1:
            raise ValueError(f"purity must be from 0 to 1, not {purity}")
        require_at_least(2, clusters=clusters)
        require_at_least(1, sample_size=sample_size)
        self.radius = radius
        self.purity = purity
        self.clusters = clusters
        self.sample_size = sample_size

    def query(self, pool: Pool, count: int, generator: Generator) -> Tensor:
        if not (count := min(count, pool.size)):
            return torch.arange(0)
        rows = subsample(pool.size, max(self.sample_size, count), generator)
        points = normalize(pool.embeddings[rows].float())
        reach = max((self.radius or self._radius(points, generator)) ** 2, SAME)

        def within_reach(chosen: Tensor) -> Tensor:
            """Count, for every point, those of an ``[N]`` mask that its ball holds."""
            others = points[chosen]
            return in_chunks(lambda chunk: (squared_distances(chunk, others) < reach).sum(dim=1), points)

        distances = nearest_distances(points, normalize(pool.labelled_embeddings.float()))
        gains = within_reach(distances >= reach)
        picks: list[int] = []
        while len(picks) < count:
            while distances.max() < reach and reach > SAME:  # All is covered, so halve the radius.
                reach = max(reach / 4, SAME)
                gains = within_reach(distances >= reach)
            gains[picks] = -1
            picks.append(int(gains.argmax()))
            to_pick = nearest_distances(points, points[picks[-1:]])
            gains -= within_reach((distances >= reach) & (to_pick < reach))
            distances = distances.minimum(to_pick)
        return rows[picks]

    def _radius(self, points: Tensor, generator: Generator) -> float:
        k = min(self.clusters, len(points))
        _, clusters = kmeans(points, points.new_ones(len(points)), k, ITERATIONS, generator)
        return pure_radius(points, clusters, self.purity)
