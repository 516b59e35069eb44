"""How much labelling a run may have, in posts, words, seconds or money."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, takewhile
from typing import Self

from rumorsift_core.costs import HOUR, Price, Rates, count_words
from rumorsift_core.errors import InputError, require

SPELLINGS = {
    ("labels", 1): "label labels post posts",
    ("words", 1): "word words",
    ("seconds", 1): "s sec secs second seconds",
    ("seconds", 60): "min mins minute minutes",
    ("seconds", HOUR): "h hr hrs hour hours",
    ("money", 1): "money $ € £ usd eur gbp dollar dollars euro euros pound pounds",
}
"""The ways to write so many of a unit. Any currency stands for that of the rates."""
UNITS = {word: unit for unit, words in SPELLINGS.items() for word in words.split()}
NUMBER = re.compile(r"(?:[0-9]{1,3}(?:[, _][0-9]{3})+|[0-9]+)(?:\.[0-9]+)?|\.[0-9]+")
PER_LABEL = Price(per_post=Fraction(1))
NEEDED_RATES = {
    "seconds": "active.rates.seconds_per_post or seconds_per_word",
    "money": "active.rates.money_per_post, money_per_word or money_per_hour",
}


@dataclass(frozen=True)
class Budget:
    """An amount of some unit, and the price of labelling in that unit."""

    amount: Fraction
    unit: str = "labels"
    price: Price = PER_LABEL

    @classmethod
    def read(cls, text: str, rates: Rates) -> Self:
        """Read one such as ``5,000 words`` or ``2 hours``."""
        number = NUMBER.search(text)
        word = NUMBER.sub("", text, count=1).strip().lower()
        if not number or word not in UNITS:
            raise InputError(
                "active.budget must be a number of posts, a share, or an amount such as "
                f"'5000 words', '600 seconds' or '20 money', not {text!r}"
            )
        unit, size = UNITS[word]
        amount = size * Fraction(re.sub("[, _]", "", number[0]))
        require(amount > 0, f"active.budget must be above 0, not {text!r}")
        prices = {
            "labels": PER_LABEL,
            "words": Price(per_word=Fraction(1)),
            "seconds": rates.seconds,
            "money": rates.money,
        }
        price = prices[unit]
        if price is None:
            raise InputError(f"A budget in {unit} needs to know what labelling costs: give {NEEDED_RATES[unit]}")
        return cls(amount, unit, price)

    def cost(self, texts: Sequence[str]) -> Fraction:
        """Return what it takes to label these posts."""
        words = 0
        if self.price.per_word:
            words = count_words(texts)
        return self.price.of(len(texts), words)

    def affords(self, texts: Iterable[str], paid: Sequence[str] = ()) -> int:
        """Return how many of the posts it pays for, taken in order, after those that are ``paid`` for."""
        left = self.amount - self.cost(paid)
        totals = accumulate(self.cost([text]) for text in texts)
        return len(list(takewhile(lambda total: total <= left, totals)))

    def most_posts(self, texts: Sequence[str]) -> int:
        """Return how many of the posts it pays for if the shortest come first."""
        if self.price.per_word:
            return self.affords(sorted(texts, key=lambda text: count_words([text])))
        if self.cost(texts) <= self.amount:
            return len(texts)
        return self.amount // self.price.per_post

    def require_first_labels(self, texts: Sequence[str]) -> None:
        """Refuse a budget that does not pay for these posts."""
        cost = self.cost(texts)
        require(
            cost <= self.amount,
            f"active.budget ({float(self.amount):,.10g} {self.unit}) includes the first labels "
            f"({float(cost):,.10g} {self.unit}), so it cannot be smaller",
        )
