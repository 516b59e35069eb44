"""Distances and k-means, for the strategies that look at embeddings."""

from collections.abc import Callable

import torch
from torch import Generator, Tensor
from torch.nn.functional import embedding_bag

from strategies.base import in_chunks

PROPOSALS = 128
"""Rows that k-means++ draws at once."""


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

    everything, weights = torch.arange(len(weights)), weights.cpu().double()
    picks = [first]
    bounds, settled = nearest(everything, picks), 1  # Every bound allows for the first `settled` picks.
    while len(picks) < count:
        bounds[picks] = 0
        mass = (weights * bounds).cumsum(dim=0)
        if not mass[-1] > 0:  # Only weightless rows and copies of the picks are left.
            rest = torch.randperm(len(weights), generator=generator)
            picks += rest[~torch.isin(rest, torch.tensor(picks))][: count - len(picks)].tolist()
            break
        where, luck = torch.rand(2, PROPOSALS, generator=generator, dtype=torch.float64)
        rows = torch.searchsorted(mass, (1 - where) * mass[-1])
        bars = (luck * bounds[rows]).tolist()
        distances = bounds[rows].minimum(nearest(rows, picks))
        between = measure(rows, rows).cpu().double().masked_fill(rows[:, None] == rows, 0)
        before = len(picks)
        for turn, row in enumerate(rows.tolist()):
            if len(picks) < count and distances[turn].item() > bars[turn]:
                picks.append(row)
                distances = distances.minimum(between[turn])
        bounds.scatter_reduce_(0, rows, distances, "amin")
        if len(picks) == before > settled:  # The bounds have grown too loose to propose from.
            bounds, settled = bounds.minimum(nearest(everything, picks[settled:])), before
    return torch.tensor(picks)


def kmeans(points: Tensor, weights: Tensor, count: int, iterations: int, generator: Generator) -> tuple[Tensor, Tensor]:
    """Cluster ``[N, D]`` points that have ``[N]`` weights, not all 0, into ``count`` clusters, from 1 to N.

    Returns:
        The ``[count, D]`` centres and each point's cluster, ``[N]``. A cluster may be empty.
    """

    def assign() -> Tensor:
        return in_chunks(lambda chunk: squared_distances(chunk, centres).argmin(dim=1), points)

    def measure(rows: Tensor, columns: Tensor) -> Tensor:
        return squared_distances(points[rows], points[columns])

    first = int(torch.multinomial(weights.cpu(), 1, generator=generator))
    centres = points[kmeans_plus_plus(measure, weights, first, count, generator)]
    clusters = assign()
    for _ in range(iterations):
        # Unlike index_add, embedding_bag adds in a fixed order on a GPU, so the picks repeat.
        order, sizes = clusters.argsort(stable=True), clusters.bincount(minlength=count)
        sums, totals = (
            embedding_bag(order, values, sizes.cumsum(0) - sizes, mode="sum", per_sample_weights=weights[order])
            for values in (points, points.new_ones(len(points), 1))
        )
        centres = torch.where(totals > 0, sums / totals, centres)
        previous, clusters = clusters, assign()
        if clusters.equal(previous):
            break
    return centres, clusters
