"""Strategies that spread their picks over the whole pool, however large it is."""

import torch
from torch import Generator, Tensor
from torch.nn.functional import pad

from strategies.base import CHUNK, Pool, Strategy, in_chunks, precise
from strategies.geometry import kmeans_plus_plus, nearest_distances, squared_norms

GLANCE = 32
"""Core-set's smallest step, in centres measured and in posts looked at again."""


class Furthest:
    """Finds the point furthest from its nearest centre, as centres are added, and measures few pairs.

    A point's distance to the first few centres is an upper bound on its distance to all of them. So it
    is measured against more of them only while that bound could make it the furthest.

    Args:
        points: ``[N, D]``.
        centres: ``[L, D]``, those to start with.
        room: The most that will be added.
    """

    def __init__(self, points: Tensor, centres: Tensor, room: int) -> None:
        self.points = points
        # Single precision would swap points that are almost equally far, and every later pick with them.
        self.centres = precise(pad(centres, (0, 0, 0, room)))
        self.known = len(centres)
        glanced = min(self.known, GLANCE)
        self.bounds = nearest_distances(points, self.centres[:glanced])
        # How many of the centres each bound allows for.
        self.seen = torch.full_like(self.bounds, glanced, dtype=torch.long)

    def take(self) -> int:
        """Make the furthest point a centre, and return its position. Ties go to the earlier position."""
        width = GLANCE
        floor = -torch.inf
        best = int(self.bounds.argmax())
        while self.seen[best] < self.known:
            rows = self.bounds.topk(min(width, len(self.bounds))).indices
            rows = torch.cat([rows, rows.new_tensor([best])]).unique()  # In a tie, topk may omit it.
            self._tighten(rows, floor)
            floor = max(floor, float(self.bounds[rows].max()))  # A bound that high is exact by now.
            width *= 4  # Each search reads every bound, so there must be few of them.
            best = int(self.bounds.argmax())
        self.bounds[best] = -torch.inf
        self.centres[self.known] = self.points[best]
        self.known += 1
        return best

    def _tighten(self, rows: Tensor, floor: float) -> None:
        """Measure the rows against ever more centres, until each bound is exact or below ``floor``."""
        while True:
            is_open = (self.seen[rows] < self.known) & (self.bounds[rows] >= floor)
            rows = rows[is_open]
            if len(rows) == 0:
                return
            start = int(self.seen[rows].min())
            stop = min(2 * start + GLANCE, self.known)
            for chunk in rows[self.seen[rows] < stop].split(CHUNK):
                distances = nearest_distances(self.points[chunk], self.centres[start:stop])
                self.bounds[chunk] = self.bounds[chunk].minimum(distances)
                self.seen[chunk] = stop


class CoreSet(Strategy):
    """Keep taking the post furthest from all that are labelled or taken (Sener and Savarese, 2018)."""

    needs = frozenset({"embeddings", "labelled_embeddings"})

    def query(self, pool: Pool, count: int, generator: Generator) -> Tensor:
        count = min(count, pool.size)
        furthest = Furthest(pool.embeddings, pool.labelled_embeddings, room=count)
        return torch.tensor([furthest.take() for _ in range(count)], dtype=torch.long)


class BADGE(Strategy):
    """Draw posts that would move the last layer far, and in different directions (Ash et al., 2020).

    This is k-means++ over the gradient that each post would give if its predicted class were right. The
    gradient is the outer product of a ``[C]`` error and a ``[D]`` embedding, and is never formed: the dot
    product of two gradients is that of their errors times that of their embeddings.
    """

    needs = frozenset({"probabilities", "embeddings"})

    def query(self, pool: Pool, count: int, generator: Generator) -> Tensor:
        count = min(count, pool.size)
        if count == 0:
            return torch.arange(0)
        points = pool.embeddings
        probabilities = precise(pool.probabilities)
        predicted = probabilities.argmax(dim=1, keepdim=True)
        errors = probabilities.scatter(1, predicted, probabilities.gather(1, predicted) - 1)
        norms = squared_norms(errors) * in_chunks(lambda chunk: squared_norms(precise(chunk)), points)

        def measure(rows: Tensor, columns: Tensor) -> Tensor:
            error_dots = errors[rows] @ errors[columns].T
            embedding_dots = precise(points[rows]) @ precise(points[columns]).T
            dots = error_dots * embedding_dots
            return (norms[rows, None] + norms[columns] - 2 * dots).clamp(min=0)

        return kmeans_plus_plus(measure, torch.ones(pool.size), int(norms.argmax()), count, generator)
