"""Counting words, and pricing them."""

import math

import pytest

from rumorsift_core.costs import Rates, count_words, priced
from rumorsift_core.errors import InputError

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("It's a well-known hoax - see https://t.co/a1 !! 🔥", 6),
        ("Міст  зруйновано\nвчора", 3),
        ("다리가 어제 무너졌다", 3),
        ("大桥昨天倒塌。请转发", 5),
        ("看BBC新闻https://t.co/a1大桥", 5),
        ("สะพานถล่ม", 3),
        ("पुल कल गिर गया", 4),
        ("", 0),
    ],
)
def test_words_are_counted_in_any_script(text, words):
    assert count_words([text]) == words
    assert count_words([text, text]) == 2 * words


def test_rates_add_up_and_a_cost_without_any_is_unknown():
    rates = Rates(seconds_per_post=3, seconds_per_word=0.3, money_per_post=0.1, money_per_word=0.01, money_per_hour=40)
    # 30 + 60 seconds, which cost 1, beside 1 for the posts and 2 for their words.
    assert priced(rates, posts=10, words=200) == {"labelling_seconds": 90, "money": 4}
    assert priced(Rates(money_per_post=0.1), posts=3, words=200) == {"money": 0.3}
    assert priced(Rates(seconds_per_word=0), posts=3, words=200) == {"labelling_seconds": 0}
    assert priced(Rates(), posts=3, words=200) == {}


@pytest.mark.parametrize("rate", [-1, math.inf, math.nan, "2"])
def test_a_rate_is_a_plain_number(rate):
    with pytest.raises(InputError, match="must be a number from 0 up"):
        Rates(money_per_word=rate)
