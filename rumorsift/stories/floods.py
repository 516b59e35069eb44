"""Finding floods of near copies, which would pass for what all of the posts have in common."""

import re
from collections.abc import Sequence

import numpy as np

from rumorsift.stories.passages import OPENING, ngrams, words
from rumorsift_core.links import without_links

HANDLE = re.compile(r"@\w+")
ABOVE_A_RETWEET = re.compile(r"^.*?\bRT @\w+", re.DOTALL)
FEW_WORDS = 30
"""About five words, in 4-grams. They make no claim of their own, as the text above a channel's footer does."""
LEAST_APART = 0.25
MOST_APART = 0.65
"""Near copies differ by at most a few words, where that limit is held between these shares of the longer one."""
SAME_START = 40
"""People add words after a claim, so posts that start with this many of the same characters may be further apart."""
ADDED_SHARE = 0.5
"""How far apart those may be, since a channel's header starts posts too. Retweets may be the most apart."""
FLOOD_SHARE = 0.05
"""Near copies are a flood if they are more than this share of the posts that are left."""
PROBES = 256


def places_in_floods(texts: Sequence[str]) -> np.ndarray:
    """Return how many texts of its flood come before each one, ``[N]``. That is 0 for a text that is in none."""
    is_near = _near_copies(texts)
    places = np.zeros(len(texts), int)
    while True:
        is_left = places == 0
        crowds = is_near & is_left
        most_copied = crowds.sum(axis=1).argmax()
        largest = np.flatnonzero(crowds[most_copied])
        if len(largest) <= max(1, FLOOD_SHARE * is_left.sum()):
            return places
        places[largest] = np.arange(len(largest))


def _near_copies(texts: Sequence[str]) -> np.ndarray:
    """Return which texts are near copies of each of a few that are drawn at random, ``[PROBES, N]``."""
    wording = ngrams([_without_addresses(text) for text in texts])
    probes = np.random.default_rng(0).permutation(len(texts))[:PROBES]
    sizes = wording.sum(axis=1)
    longer = np.maximum.outer(sizes[probes], sizes)
    apart = longer - (wording[probes] @ wording.T).toarray()
    differs_little = apart <= np.clip(FEW_WORDS, LEAST_APART * longer, MOST_APART * longer)

    _, starts = np.unique([_start(text) for text in texts], return_inverse=True)
    starts_alike = np.equal.outer(starts[probes], starts)
    is_retweet = np.array([bool(ABOVE_A_RETWEET.match(text[:OPENING])) for text in texts])
    may_be_added = np.where(is_retweet, MOST_APART, ADDED_SHARE) * longer
    return differs_little | (starts_alike & (apart <= may_be_added))


def _start(text: str) -> str:
    """Return how a post starts, or how the post that it retweets does."""
    text = ABOVE_A_RETWEET.sub("", text[:OPENING])
    return " ".join(words(_without_addresses(text)))[:SAME_START]


def _without_addresses(text: str) -> str:
    return without_links(HANDLE.sub(" ", text))
