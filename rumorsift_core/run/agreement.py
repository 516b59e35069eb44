"""How well people agree."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

ENOUGH = 20
"""With fewer posts than this, alpha is mostly chance."""


class Agreement(NamedTuple):
    """How many posts have labels that people gave without sight of each other's, and how well those agree.

    Attributes:
        posts: How many have two such labels or more.
        unanimous: How many of those have only one class.
        alpha: Krippendorff's alpha, where 1 is full agreement and 0 is chance. It is None if only one class was used.
    """

    posts: int
    unanimous: int
    alpha: float | None

    def __str__(self) -> str:
        if not self.posts:
            return "No post has been labelled by two people yet."
        words = f"People agreed on {self.unanimous:,} of the {self.posts:,} posts that they labelled independently."
        words += "" if self.alpha is None else f" Krippendorff's alpha is {self.alpha:.2f}, where 0 is chance."
        return words + " That is too few to judge by." * (self.posts < ENOUGH)


def agreement_of(opinions: Mapping[str, Mapping[str, str]]) -> Agreement:
    """Return the agreement of labels that are given by post and then by person."""
    units = [Counter(own.values()) for own in opinions.values() if len(own) > 1]
    totals = Counter(label for unit in units for label in unit.elements())
    observed = sum(_unlike_pairs(unit) / (unit.total() - 1) for unit in units)
    alpha = 1 - (totals.total() - 1) * observed / _unlike_pairs(totals) if len(totals) > 1 else None
    return Agreement(len(units), sum(len(unit) == 1 for unit in units), alpha)


def _unlike_pairs(counts: Counter[str]) -> int:
    return counts.total() ** 2 - sum(count**2 for count in counts.values())
