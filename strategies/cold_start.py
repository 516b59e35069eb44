"""Strategies for the first few labels: they seek typical posts, and need no trained classifier."""

import torch
from torch import Generator, Tensor
from torch.nn.functional import normalize

from strategies.base import Pool, Strategy, in_chunks, require_at_least, subsample
from strategies.geometry import SAME, kmeans, nearest_distances, squared_distances

ITERATIONS = 5
"""The most steps of k-means. Both strategies need only rough clusters."""


def spread(points: Tensor, neighbours: int) -> Tensor:
    """Return the mean squared distance from each of ``[N, D]`` points to its nearest others, as ``[N]``."""

    def total(chunk: Tensor) -> Tensor:  # One more, since each point finds itself, at distance 0.
        return squared_distances(chunk, points).topk(neighbours + 1, largest=False).values.sum(dim=1)

    return in_chunks(total, points) / max(neighbours, 1)


def pure_radius(points: Tensor, clusters: Tensor, purity: float) -> float:
    """Return the largest radius at which that share of the balls around the points hold one cluster only.

    The points are ``[N, D]`` unit vectors, so it is 2 at most. ``clusters`` is ``[N]``.
    """
    gaps = []
    for cluster in clusters.unique():
        is_member = clusters == cluster
        gaps.append(nearest_distances(points[is_member], points[~is_member]))
    squared_radius = torch.cat(gaps).clamp(max=4).quantile(1 - purity, interpolation="lower")
    return float(squared_radius.sqrt())


def rough_clusters(points: Tensor, count: int, generator: Generator) -> Tensor:
    """Return which of ``count`` clusters each of ``[N, D]`` points is in, as ``[N]``."""
    _, clusters = kmeans(points, points.new_ones(len(points)), count, ITERATIONS, generator)
    return clusters


def count_within(points: Tensor, others: Tensor, squared_radius: float) -> Tensor:
    """Return how many of ``[M, D]`` others lie in the ball around each of ``[N, D]`` points, as ``[N]``."""

    def count(chunk: Tensor) -> Tensor:
        return (squared_distances(chunk, others) < squared_radius).sum(dim=1)

    return in_chunks(count, points)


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
        count = min(count, pool.size)
        if count == 0:
            return torch.arange(0)
        rows = subsample(pool.size, max(self.sample_size, count), generator)
        labelled = pool.labelled_embeddings
        labelled = labelled[subsample(len(labelled), self.sample_size, generator)]
        points = normalize(torch.cat([pool.embeddings[rows], labelled]).float())
        cluster_count = min(len(labelled) + count, self.max_clusters)
        clusters = rough_clusters(points, cluster_count, generator).cpu()
        pool_clusters = clusters[: len(rows)]
        labelled_clusters = clusters[len(rows) :]

        picks = []
        for cluster in self._visits(pool_clusters, labelled_clusters, cluster_count)[:count]:
            members = (pool_clusters == cluster).nonzero()[:, 0]
            pick = int(members[self._most_typical(points[members])])
            picks.append(pick)
            pool_clusters[pick] = -1
        return rows[picks]

    def _visits(self, pool_clusters: Tensor, labelled_clusters: Tensor, cluster_count: int) -> list[int]:
        """Go round the large clusters until they are empty: fewest labels first, then most posts. Then the small."""
        pool_sizes = pool_clusters.bincount(minlength=cluster_count).tolist()
        label_counts = labelled_clusters.bincount(minlength=cluster_count).tolist()
        average_size = (len(pool_clusters) + len(labelled_clusters)) // cluster_count
        large_size = min(self.min_cluster_size, average_size)
        visits = []
        for cluster in range(cluster_count):
            is_small = pool_sizes[cluster] + label_counts[cluster] < large_size
            for lap in range(pool_sizes[cluster]):
                priority = (is_small, lap, label_counts[cluster], -pool_sizes[cluster])
                visits.append((priority, cluster))
        return [cluster for _, cluster in sorted(visits)]

    def _most_typical(self, points: Tensor) -> int:
        """Return the position of the one of ``[N, D]`` points whose neighbours are closest."""
        spreads = spread(points, min(self.neighbours, len(points) // 2)).cpu()
        # Two posts that are each other's nearest tie, and a machine's rounding must not choose between them.
        is_least = spreads <= spreads.min() + SAME
        return int(is_least.nonzero()[0])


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
        count = min(count, pool.size)
        if count == 0:
            return torch.arange(0)
        rows = subsample(pool.size, max(self.sample_size, count), generator)
        points = normalize(pool.embeddings[rows].float())
        squared_radius = max(self._first_radius(points, generator) ** 2, SAME)

        # From each point to the nearest that is labelled or picked. It is covered if that is within the radius.
        distances = nearest_distances(points, normalize(pool.labelled_embeddings.float()))
        gains = count_within(points, points[distances >= squared_radius], squared_radius)
        picks: list[int] = []
        while len(picks) < count:
            while distances.max() < squared_radius and squared_radius > SAME:  # All is covered, so halve the radius.
                squared_radius = max(squared_radius / 4, SAME)
                gains = count_within(points, points[distances >= squared_radius], squared_radius)
            gains[picks] = -1
            pick = int(gains.argmax())
            picks.append(pick)
            distances_to_pick = nearest_distances(points, points[[pick]])
            is_newly_covered = (distances >= squared_radius) & (distances_to_pick < squared_radius)
            gains -= count_within(points, points[is_newly_covered], squared_radius)
            distances = distances.minimum(distances_to_pick)
        return rows[picks]

    def _first_radius(self, points: Tensor, generator: Generator) -> float:
        if self.radius > 0:
            return self.radius
        clusters = rough_clusters(points, min(self.clusters, len(points)), generator)
        return pure_radius(points, clusters, self.purity)
