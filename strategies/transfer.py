"""Strategies made for adapting a model to a new domain."""

from torch import Generator, Tensor

from strategies.base import Pool, Strategy, highest
from strategies.uncertainty import entropy


class DualAspect(Strategy):
    """Shortlist the posts least like the labelled ones, then take the most doubtful (Hu et al., 2025).

    Args:
        shortlist: Posts shortlisted for each one taken; the paper's n.
    """

    needs = frozenset({"probabilities", "sampler_scores"})

    def __init__(self, shortlist: int = 2) -> None:
        if shortlist < 1:
            raise ValueError(f"shortlist must be 1 or more, not {shortlist}")
        self.shortlist = shortlist

    def query(self, pool: Pool, count: int, generator: Generator) -> Tensor:
        novel = highest(-pool.sampler_scores, self.shortlist * count)
        return novel[highest(entropy(pool.probabilities[novel]), count)]
