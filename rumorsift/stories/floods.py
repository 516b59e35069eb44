"""Finding floods of near copies, which would pass for what all of the posts have in common."""

import re
from collections.abc import Sequence

import numpy as np

from datamodules.links import without_links
from rumorsift.stories.passages import ngrams

HANDLE = re.compile(r"@\w+")
FEW_WORDS = 30
"""About five words, in 4-grams. They make no claim of their own, as the text above a channel's footer does."""
LEAST_APART, MOST_APART = 0.25, 0.65
"""Near copies differ by at most a few words, where that limit is held between these shares of the longer one."""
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
        largest = np.flatnonzero(crowds[crowds.sum(axis=1).argmax()])
        if len(largest) <= max(1, FLOOD_SHARE * is_left.sum()):
            return places
        places[largest] = np.arange(len(largest))


def _near_copies(texts: Sequence[str]) -> np.ndarray:
    """Return which texts are near copies of each of a few that are drawn at random, ``[PROBES, N]``."""
    wording = ngrams([without_links(HANDLE.sub(" ", text)) for text in texts])
    probes = np.random.default_rng(0).permutation(len(texts))[:PROBES]
    sizes = wording.sum(axis=1)
    longer = np.maximum.outer(sizes[probes], sizes)
    apart = longer - (wording[probes] @ wording.T).toarray()
    return apart <= np.clip(FEW_WORDS, LEAST_APART * longer, MOST_APART * longer)
