"""Finding posts that repeat each other, or nearly."""

import hashlib
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from datamodules.features.text import LINK

MIN_OVERLAP = 0.6
MAX_CHARACTERS = 1000
CHUNK = 1024
MIN_WORDS_BESIDE_LINKS = 5


def wording_key(text: str) -> str:
    """Return a name that texts share if they differ only in case, in spacing, or in their links.

    In a text of few words the link is the content, so there it counts.
    """
    text = unicodedata.normalize("NFKC", text)
    words = LINK.sub("", text).casefold().split()
    links = [] if len(words) >= MIN_WORDS_BESIDE_LINKS else LINK.findall(text)
    # The letter keeps a spreadsheet from taking it for a number.
    return "t" + hashlib.sha256(" ".join(words + links).encode()).hexdigest()[:15]


class Shingles:
    """Each text's set of words and word pairs, leaving out links and letter case."""

    def __init__(self, texts: Sequence[str]) -> None:
        hasher = HashingVectorizer(
            ngram_range=(1, 2), token_pattern=r"\w+", binary=True, norm=None, alternate_sign=False
        )
        self.sets = hasher.transform(LINK.sub("", text[:MAX_CHARACTERS]) for text in texts)
        self.sizes = np.diff(self.sets.indptr)

    def nearly_repeat(self, others: "Shingles") -> np.ndarray:
        """Return, for each text, whether its Jaccard overlap with any of ``others`` reaches ``MIN_OVERLAP``."""
        repeats = np.zeros(len(self.sizes), dtype=bool)
        for own, _ in self.near_pairs(others):
            repeats[own] = True
        return repeats

    def near_pairs(self, others: "Shingles") -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield, a block at a time, the positions here and in ``others`` of the pairs that overlap that much."""
        for start in range(0, len(others.sizes), CHUNK):
            block = others.sets[start : start + CHUNK].T.tocsr()
            for first in range(0, len(self.sizes), 8 * CHUNK):
                shared = (self.sets[first : first + 8 * CHUNK] @ block).tocoo()
                own, other = first + shared.row, start + shared.col
                near = shared.data >= MIN_OVERLAP * (self.sizes[own] + others.sizes[other] - shared.data)
                yield own[near], other[near]
