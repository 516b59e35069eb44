"""Distances and k-means, for the strategies that look at embeddings."""

from collections.abc import Callable

import torch
from torch import Generator, Tensor
from torch.nn.functional import embedding_bag

from strategies.base import in_chunks

PROPOSALS = 128
"""Rows that k-means++ draws at once."""

SAME = 1e-5
"""Unit vectors whose squared distance is below this differ only by rounding."""


def squared_norms(points: Tensor) -> Tensor:
    """Return the squared lengths of ``[N, D]`` points, as ``[N]``."""
    return torch.einsum("nd,nd->n", points, points)  # Makes no copy, whose fresh pages would be slow.


def squared_distances(points: Tensor, centres: Tensor) -> Tensor:
    """Return the squared distances from ``[N, D]`` points to ``[K, D]`` centres, as ``[N, K]``."""
    distances = torch.addmm(squared_norms(centres), points, centres.T, alpha=-2)
    return distances.add_(squared_norms(points)[:, None]).clamp_(min=0)


def nearest_distances(points: Tensor, centres: Tensor) -> Tensor:
    """Return the squared distance from ``[N, D]`` points to the nearest of ``[K, D]`` centres, as ``[N]``.

    The result has the centres' precision, and is infinite where K is 0.
    """
    if not len(centres):
        return centres.new_full((len(points),), torch.inf)
    return in_chunks(lambda chunk: squared_distances(chunk.to(centres.dtype), centres).amin(dim=1), points)


def kmeans_plus_plus(
    measure: Callable[[Tensor, Tensor], Tensor], weights: Tensor, first: int, count: int, generator: Generator
) -> Tensor:
    """Draw rows one by one, in proportion to weight times squared distance from the nearest drawn so far.

    Distances only shrink, so old ones are upper bounds. Rows are proposed in proportion to their bounds
    and accepted with probability distance / bound: the draw is exact, yet only proposals are measured.

    Args:
        measure: From ``[R]`` and ``[K]`` positions to the ``[R, K]`` squared distances between those rows.
        weights: ``[N]``, none negative.
        first: The position to start from.
        count: From 1 to N.
        generator: The source of randomness.

    Returns:
        ``[count]`` distinct positions, on the CPU.
    """

    def nearest(rows: Tensor, centres: list[int]) -> Tensor:
        columns = torch.tensor(centres)
        return in_chunks(lambda chunk: measure(chunk, columns).amin(dim=1), rows).cpu().double()

    all_rows = torch.arange(len(weights))
    weights = weights.cpu().double()
    picks = [first]
    bounds = nearest(all_rows, picks)
    settled = 1  # Every bound allows for this many of the first picks.
    while len(picks) < count:
        bounds[picks] = 0
        mass = (weights * bounds).cumsum(dim=0)
        if not mass[-1] > 0:  # Only weightless rows and copies of the picks are left.
            shuffled_rows = torch.randperm(len(weights), generator=generator)
            unpicked = shuffled_rows[~torch.isin(shuffled_rows, torch.tensor(picks))]
            picks += unpicked[: count - len(picks)].tolist()
            break
        proposal_draws, acceptance_draws = torch.rand(2, PROPOSALS, generator=generator, dtype=torch.float64)
        rows = torch.searchsorted(mass, (1 - proposal_draws) * mass[-1])
        bars = acceptance_draws * bounds[rows]
        distances = bounds[rows].minimum(nearest(rows, picks))
        between = measure(rows, rows).cpu().double().masked_fill(rows[:, None] == rows, 0)
        accepted, distances = _accept(distances, between, bars, count - len(picks))
        picks += rows[accepted].tolist()
        bounds.scatter_reduce_(0, rows, distances, "amin")
        if not accepted and len(picks) > settled:  # The bounds have grown too loose to propose from.
            bounds = bounds.minimum(nearest(all_rows, picks[settled:]))
            settled = len(picks)
    return torch.tensor(picks)


def _accept(distances: Tensor, between: Tensor, bars: Tensor, limit: int) -> tuple[list[int], Tensor]:
    """Go through P proposals, and accept each that is further than its bar from all the picks so far.

    Args:
        distances: ``[P]``, to the nearest earlier pick.
        between: ``[P, P]``, the proposals' distances from each other.
        bars: ``[P]``.
        limit: The most to accept.

    Returns:
        The positions of the accepted, and the ``[P]`` distances that allow for them.
    """
    accepted: list[int] = []
    for position, bar in enumerate(bars.tolist()):
        if len(accepted) < limit and distances[position].item() > bar:
            accepted.append(position)
            distances = distances.minimum(between[position])
    return accepted, distances


def kmeans(points: Tensor, weights: Tensor, count: int, iterations: int, generator: Generator) -> tuple[Tensor, Tensor]:
    """Cluster ``[N, D]`` points that have ``[N]`` weights, not all 0, into ``count`` clusters, from 1 to N.

    Returns:
        The ``[count, D]`` centres and each point's cluster, ``[N]``. A cluster may be empty.
    """

    def measure(rows: Tensor, columns: Tensor) -> Tensor:
        return squared_distances(points[rows], points[columns])

    first = int(torch.multinomial(weights.cpu(), 1, generator=generator))
    centres = points[kmeans_plus_plus(measure, weights, first, count, generator)]
    clusters = _nearest_centres(points, centres)
    for _ in range(iterations):
        centres = _moved_centres(points, weights, clusters, centres)
        previous_clusters = clusters
        clusters = _nearest_centres(points, centres)
        if clusters.equal(previous_clusters):
            break
    return centres, clusters


def _nearest_centres(points: Tensor, centres: Tensor) -> Tensor:
    return in_chunks(lambda chunk: squared_distances(chunk, centres).argmin(dim=1), points)


def _moved_centres(points: Tensor, weights: Tensor, clusters: Tensor, centres: Tensor) -> Tensor:
    """Return the weighted mean of each cluster's points, ``[K, D]``. A cluster with no weight keeps its centre."""
    order = clusters.argsort(stable=True)
    sizes = clusters.bincount(minlength=len(centres))
    starts = sizes.cumsum(0) - sizes

    def weighted_sums(values: Tensor) -> Tensor:
        # Unlike index_add, embedding_bag adds in a fixed order on a GPU, so the picks repeat.
        return embedding_bag(order, values, starts, mode="sum", per_sample_weights=weights[order])

    total_weights = weighted_sums(points.new_ones(len(points), 1))
    return torch.where(total_weights > 0, weighted_sums(points) / total_weights, centres)
