"""The strategy that asks about posts on which the model contradicts their labelled neighbours."""

import torch
from torch import Generator, Tensor

from strategies.base import Pool, Strategy, highest_of_costly, precise, require_at_least
from strategies.chance import Random
from strategies.geometry import squared_distances
from strategies.uncertainty import entropy

LEAST_PROBABILITY = 1e-12
"""A smaller probability counts as this, so that no divergence is infinite."""


def divergences(references: Tensor, logs: Tensor) -> Tensor:
    """Return KL(p ‖ q), ``[N, K]``, from ``[N, K, C]`` probabilities p and the ``[N, C]`` logarithms of q."""
    return -entropy(references) - torch.einsum("nkc,nc->nk", references, logs)


def greatest_divergence(references: Tensor, logs: Tensor) -> Tensor:
    """Return ``[N]`` upper bounds on KL(p ‖ q), for any p among ``[L, C]`` probabilities and ``[N, C]`` logs of q.

    Each p gives every class at least the least that any of them does. What is left lies in one class at the worst,
    as the divergence is convex. With two classes those C corners are the two outermost p, so the bound is reached.
    """
    floors = references.amin(dim=0)
    corners = floors + (1 - floors.sum()).clamp_min(0) * torch.eye(len(floors)).to(floors)
    return divergences(corners[None], logs).amax(dim=1)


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
        middle = pool.labelled_embeddings.float().mean(dim=0)  # A shared offset would drown the distances.
        labelled = pool.labelled_embeddings.float() - middle
        references = precise(pool.labelled_probabilities)
        logs = precise(pool.probabilities).clamp_min(LEAST_PROBABILITY).log()

        def contrast(rows: Tensor) -> Tensor:
            distances = squared_distances(pool.embeddings[rows].float() - middle, labelled)
            nearest = distances.topk(neighbours, largest=False).indices
            return divergences(references[nearest], logs[rows]).mean(dim=1)

        return highest_of_costly(contrast, greatest_divergence(references, logs), count)
