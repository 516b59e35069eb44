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
        if self.alpha is not None:
            words += f" Krippendorff's alpha is {self.alpha:.2f}, where 0 is chance."
        if self.posts < ENOUGH:
            words += " That is too few to judge by."
        return words


def agreement_of(opinions: Mapping[str, Mapping[str, str]]) -> Agreement:
    """Return the agreement of labels that are given by post and then by person."""
    posts = [Counter(labels.values()) for labels in opinions.values() if len(labels) > 1]
    totals: Counter[str] = Counter()
    for counts in posts:
        totals.update(counts)
    alpha = None
    if len(totals) > 1:
        observed = sum(_unlike_pairs(counts) / (counts.total() - 1) for counts in posts)
        alpha = 1 - (totals.total() - 1) * observed / _unlike_pairs(totals)
    unanimous = sum(len(counts) == 1 for counts in posts)
    return Agreement(len(posts), unanimous, alpha)


def _unlike_pairs(counts: Counter[str]) -> int:
    return counts.total() ** 2 - sum(count**2 for count in counts.values())
