"""Strategies that ask about the posts that the model doubts."""

import torch
from torch import Generator, Tensor

from strategies.base import Pool, Strategy, highest, in_chunks, precise


def entropy(probabilities: Tensor) -> Tensor:
    """Return the entropy in nats of ``[..., C]`` probabilities, as ``[...]``."""
    return torch.special.entr(probabilities).sum(dim=-1)


def runners_up(probabilities: Tensor) -> Tensor:
    """Return all but the largest of ``[N, C]`` probabilities, as ``[N, C - 1]``, in rising order.

    Scores built on these still tell posts apart when the largest has been rounded to 1.
    """
    return probabilities.sort(dim=1).values[:, :-1]


def closeness(probabilities: Tensor) -> Tensor:
    """Return 1 minus the gap between the two largest of ``[N, C]`` probabilities, as ``[N]``."""
    others = runners_up(probabilities)
    return others.sum(dim=1) + others[:, -1]


def tempered(probabilities: Tensor, temperature: float) -> Tensor:
    """Return ``[N, C]`` probabilities as they would be if their logits were divided by the temperature."""
    return (precise(probabilities).log() / temperature).softmax(dim=1)


def relative(doubt: Tensor) -> Tensor:
    """Return ``[N]`` doubts as weights, the greatest of which is 1. Where there is no doubt at all, each is 1."""
    if not doubt.any():
        return torch.ones_like(doubt).float()
    return (doubt / doubt.max()).float()


def highest_entropy(probabilities: Tensor, count: int) -> Tensor:
    """Return the positions of the ``count`` rows of ``[N, C]`` probabilities with the highest entropy."""
    if probabilities.shape[1] == 2:
        # Entropy is so flat near 0.5 that rounding scrambles the very posts that are wanted.
        # With two classes the margin gives the same order, and gives it exactly.
        return highest(closeness(probabilities), count)
    return highest(entropy(probabilities), count)


def disagreement(samples: Tensor) -> Tensor:
    """Return the mutual information in nats of class and draw, from ``[N, T, C]`` to ``[N]``."""
    samples = precise(samples)  # The result is a small difference between two entropies.
    mean = samples.mean(dim=1, keepdim=True)
    return (entropy(mean) - entropy(samples)).mean(dim=1)


class Entropy(Strategy):
    """Take the posts whose predicted classes have the highest entropy."""

    needs = frozenset({"probabilities"})

    def query(self, pool: Pool, count: int, generator: Generator) -> Tensor:
        return highest_entropy(pool.probabilities, count)


class LeastConfidence(Strategy):
    """Take the posts whose likeliest class is least likely (Lewis and Gale, 1994)."""

    needs = frozenset({"probabilities"})

    def query(self, pool: Pool, count: int, generator: Generator) -> Tensor:
        return highest(runners_up(pool.probabilities).sum(dim=1), count)


class Margin(Strategy):
    """Take the posts whose two likeliest classes are closest (Scheffer et al., 2001)."""

    needs = frozenset({"probabilities"})

    def query(self, pool: Pool, count: int, generator: Generator) -> Tensor:
        return highest(closeness(pool.probabilities), count)


class BALD(Strategy):
    """Take the posts on which draws of the model are each sure, yet disagree (Houlsby et al., 2011)."""

    needs = frozenset({"samples"})

    def query(self, pool: Pool, count: int, generator: Generator) -> Tensor:
        # Draws that merely agree are no error: a saturated model gives them, dropout or not.
        draws = pool.samples.shape[1]
        if draws < 2:
            raise ValueError(f"BALD needs 2 or more draws of the model, not {draws}")
        return highest(in_chunks(disagreement, pool.samples), count)
