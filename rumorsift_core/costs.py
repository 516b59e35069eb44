"""What labelling costs: the words that are read, and the time and the money that they take."""

import math
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from fractions import Fraction
from typing import NamedTuple

from rumorsift_core.errors import require
from rumorsift_core.links import CHINESE_AND_JAPANESE, THAI_AND_ITS_LIKE

HOUR = 3600
# Scripts without spaces are cut into pieces that are about as long as their words. Korean has spaces.
PIECE = re.compile(
    rf"(?:(?=\w)[{CHINESE_AND_JAPANESE}]){{1,2}}"
    rf"|[{THAI_AND_ITS_LIKE}]{{1,4}}"
    rf"|[^\s{CHINESE_AND_JAPANESE}{THAI_AND_ITS_LIKE}]+"
)
LETTER_OR_DIGIT = re.compile(r"\w")


def count_words(texts: Iterable[str]) -> int:
    """Return how many words the texts have in all. Punctuation and emoji are no words."""
    pieces = (piece for text in texts for piece in PIECE.findall(text))
    return sum(1 for piece in pieces if LETTER_OR_DIGIT.search(piece))


class Price(NamedTuple):
    """What labelling costs in one unit. It is exact, so that three posts at 0.1 fit a budget of 0.3."""

    per_post: Fraction = Fraction(0)
    per_word: Fraction = Fraction(0)

    def of(self, posts: int, words: int) -> Fraction:
        return posts * self.per_post + words * self.per_word


@dataclass(frozen=True)
class Rates:
    """What labelling costs. The rates that are given add up, and without any the cost is unknown.

    Args:
        seconds_per_post: The time that it takes to label a post, however long that is.
        seconds_per_word: The time that each of its words adds.
        money_per_post: The pay for a post, in any currency.
        money_per_word: The pay for each of its words.
        money_per_hour: The pay for the time, which needs a rate in seconds.
    """

    seconds_per_post: float | None = None
    seconds_per_word: float | None = None
    money_per_post: float | None = None
    money_per_word: float | None = None
    money_per_hour: float | None = None

    def __post_init__(self) -> None:
        for name, rate in asdict(self).items():
            is_number = isinstance(rate, int | float) and 0 <= rate < math.inf
            require(rate is None or is_number, f"active.rates.{name} must be a number from 0 up, not {rate}")
        require(
            self.money_per_hour is None or self.seconds,
            "active.rates.money_per_hour needs the time too: give active.rates.seconds_per_post or seconds_per_word",
        )

    @property
    def seconds(self) -> Price | None:
        if self.seconds_per_post is None and self.seconds_per_word is None:
            return None
        return Price(_exact(self.seconds_per_post), _exact(self.seconds_per_word))

    @property
    def money(self) -> Price | None:
        if self.money_per_post is None and self.money_per_word is None and self.money_per_hour is None:
            return None
        seconds = self.seconds or Price()
        per_second = _exact(self.money_per_hour) / HOUR
        per_post = _exact(self.money_per_post) + per_second * seconds.per_post
        per_word = _exact(self.money_per_word) + per_second * seconds.per_word
        return Price(per_post, per_word)


def priced(rates: Rates, posts: int, words: int) -> dict[str, float]:
    """Return the ``labelling_seconds`` and the ``money`` that so many posts and words take, where the rates say."""
    prices = {"labelling_seconds": rates.seconds, "money": rates.money}
    return {name: float(price.of(posts, words)) for name, price in prices.items() if price}


def _exact(rate: float | None) -> Fraction:
    return Fraction(str(float(rate or 0)))
