"""Strategies that cluster the doubtful posts and ask about one from each cluster."""

import torch
from torch import Generator, Tensor

from strategies.base import CHUNK, Pool, Strategy, highest, require_at_least, require_temperature, subsample
from strategies.geometry import kmeans, squared_distances
from strategies.uncertainty import closeness, entropy, relative, tempered


def representatives(points: Tensor, weights: Tensor, count: int, iterations: int, generator: Generator) -> Tensor:
    """Cluster ``[N, D]`` points with ``[N]`` weights, and return the position nearest to each centre.

    The largest cluster comes first. Where the nearest point is taken, the next nearest serves.
    """
    count = min(count, len(points))
    if count == 0:
        return torch.arange(0)
    points = points.float() - points.float().mean(dim=0)  # A shared offset would drown the distances.
    centres, clusters = kmeans(points, weights, count, iterations, generator)
    largest_first = highest(clusters.bincount(minlength=count), count)
    picks: list[int] = []
    for chunk in centres[largest_first].split(CHUNK):
        for distances in squared_distances(chunk, points):
            distances[picks] = torch.inf
            picks.append(int(distances.argmin()))
    return torch.tensor(picks)


class KMeans(Strategy):
    """Cluster the posts nearest the decision boundary, and take the post nearest each centre (Xu et al., 2003).

    Args:
        shortlist: Posts shortlisted, by smallest margin, for each one taken.
        iterations: The most steps of k-means.
        sample_size: A longer shortlist is cut to this many posts at random.
    """

    needs = frozenset({"probabilities", "embeddings"})

    def __init__(self, shortlist: int = 10, iterations: int = 10, sample_size: int = 20_000) -> None:
        require_at_least(1, shortlist=shortlist, iterations=iterations, sample_size=sample_size)
        self.shortlist = shortlist
        self.iterations = iterations
        self.sample_size = sample_size

    def query(self, pool: Pool, count: int, generator: Generator) -> Tensor:
        rows = highest(closeness(pool.probabilities), self.shortlist * count)
        rows = rows[subsample(len(rows), max(self.sample_size, count), generator)]
        weights = torch.ones(len(rows), device=rows.device)
        return rows[representatives(pool.embeddings[rows], weights, count, self.iterations, generator)]


class CLUE(Strategy):
    """Cluster the pool, weighted by entropy, and take the post nearest each centre (Prabhu et al., 2021).

    Args:
        temperature: Divides the logits. The lower it is, the more the doubtful posts outweigh the rest.
        iterations: The most steps of k-means.
        sample_size: A larger pool is cut to this many posts at random.
    """

    needs = frozenset({"probabilities", "embeddings"})

    def __init__(self, temperature: float = 1.0, iterations: int = 10, sample_size: int = 20_000) -> None:
        require_temperature(temperature)
        require_at_least(1, iterations=iterations, sample_size=sample_size)
        self.temperature = temperature
        self.iterations = iterations
        self.sample_size = sample_size

    def query(self, pool: Pool, count: int, generator: Generator) -> Tensor:
        rows = subsample(pool.size, max(self.sample_size, count), generator)
        weights = relative(entropy(tempered(pool.probabilities[rows], self.temperature)))
        return rows[representatives(pool.embeddings[rows], weights, count, self.iterations, generator)]
