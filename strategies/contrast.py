"""The strategy that asks about posts on which the model contradicts their labelled neighbours."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Generator, Tensor

from strategies.base import Pool, Strategy, highest_of_costly, require_at_least
from strategies.chance import Random
from strategies.geometry import squared_norms
from strategies.uncertainty import entropy

LEAST_PROBABILITY = 1e-12
"""A smaller probability counts as this, so that no divergence is infinite."""
ROUNDING = 2.0**-8
"""The most by which bfloat16 changes a number, as a share of it."""


class Contrast:
    """Each post's mean KL(p ‖ q), where q is its probabilities and p those of one of its nearest labelled posts.

    It works on the CPU. A labelled post that ties with the last neighbour is a neighbour too, so the order of the
    labels does not matter.

    Args:
        pool: It has ``neighbours`` labelled posts or more.
        neighbours: At least 1.
    """

    def __init__(self, pool: Pool, neighbours: int) -> None:
        self.neighbours = neighbours
        self.embeddings = pool.embeddings
        labelled = pool.labelled_embeddings.float().cpu()
        self.middle = labelled.mean(dim=0)  # A shared offset would drown the distances.
        self.labelled = labelled - self.middle
        self.norms = squared_norms(self.labelled)
        self.rough_labelled = self.labelled.bfloat16()
        # A divergence is the dot product of (p, H(p)) with (-log q, -1), so one product gives those of many p.
        references = pool.labelled_probabilities.float().cpu()
        self.terms = torch.cat([references, entropy(references)[:, None]], dim=1)
        logs = pool.probabilities.float().cpu().clamp_min(LEAST_PROBABILITY).log()
        self.factors = -torch.cat([logs, torch.ones(len(logs), 1)], dim=1)

    def __call__(self, rows: Tensor) -> Tensor:
        """Return the contrast of the posts at ``[n]`` positions, as ``[n]``."""
        # A post's own squared length is left out of its distances, as it is the same in all.
        distances = torch.addmm(self.norms, self._points(rows), self.labelled.T, alpha=-2)
        is_near = distances.le_(self._last_neighbours(distances))
        return self._sums(rows, is_near) / is_near.sum(dim=1)

    def loose_bounds(self) -> Tensor:
        """Return ``[N]`` upper bounds that take no distance.

        On average, no neighbours give a class less than those that give it the least, and none have less entropy than
        the surest. At the worst, the rest of their probability is in the post's least likely class.
        """
        floors = self.terms.topk(self.neighbours, dim=0, largest=False).values.mean(dim=0)
        rest = (1 - floors[:-1].sum()).clamp_min(0)
        return self.factors @ floors + rest * self.factors[:, :-1].amax(dim=1)

    def close_bounds(self, rows: Tensor) -> Tensor:
        """Return ``[n]`` upper bounds from distances in bfloat16, by counting each post that may be a neighbour."""
        points = self._points(rows)
        rough = torch.addmm(self.norms.bfloat16(), points.bfloat16(), self.rough_labelled.T, alpha=-2).float()
        last = self._last_neighbours(rough)
        longest = self.norms.max().sqrt()
        # Both vectors are rounded, as are the labelled one's squared length and the result.
        errors = ROUNDING * (4 * points.norm(dim=1, keepdim=True) * longest + longest**2 + last.abs())
        return self._sums(rows, rough.le_(last + 2 * errors)) / self.neighbours

    def _points(self, rows: Tensor) -> Tensor:
        return self.embeddings.index_select(0, rows.to(self.embeddings.device)).float().cpu().sub_(self.middle)

    def _last_neighbours(self, distances: Tensor) -> Tensor:
        """From ``[n, L]`` distances to the last neighbour's, ``[n, 1]``. NumPy finds it several times as fast."""
        place = self.neighbours - 1
        return torch.from_numpy(np.partition(distances.numpy(), place)[:, place, None])

    def _sums(self, rows: Tensor, is_near: Tensor) -> Tensor:
        """Add up the divergences from the labelled posts that have a 1 in ``[n, L]``."""
        return (self.factors[rows] @ self.terms.T).mul_(is_near).sum(dim=1)


class CAL(Strategy):
    """Take the posts whose probabilities differ most from those of the nearest labelled posts (Margatina et al., 2021).

    Args:
        neighbours: How many labelled posts each post is compared with.
    """

    needs = frozenset({"probabilities", "embeddings", "labelled_probabilities", "labelled_embeddings"})

    def __init__(self, neighbours: int = 10) -> None:
        require_at_least(1, neighbours=neighbours)
        self.neighbours = neighbours

    def query(self, pool: Pool, count: int, generator: Generator) -> Tensor:
        neighbours = min(self.neighbours, len(pool.labelled_embeddings))
        if not neighbours:
            return Random().query(pool, count, generator)
        contrast = Contrast(pool, neighbours)
        measures: list[Callable[[Tensor], Tensor]] = [contrast]
        if torch.cpu.get_capabilities().get("avx512_bf16"):  # Other processors are slower in bfloat16.
            measures.insert(0, contrast.close_bounds)
        return highest_of_costly(contrast.loose_bounds(), measures, count)
