"""Finding posts that repeat each other, or nearly."""

import hashlib
import unicodedata
from collections.abc import Sequence

import numpy as np

from rumorsift_core.links import LINK, LINK_TO_SPACE

MIN_OVERLAP = 0.6
MAX_CHARACTERS = 1000
CHUNK = 1024
MIN_WORDS_BESIDE_LINKS = 5


def wording_key(text: str) -> str:
    """Return a name that texts share if they differ only in case, in spacing, or in their links.

    In a text of few words the link is the content, so there it counts. In a longer one, text that follows a link
    with no space between adds a suffix to the name.
    """
    plain = unicodedata.normalize("NFKC", text)
    words = LINK_TO_SPACE.sub("", plain).casefold().split()
    # The letter keeps a spreadsheet from taking it for a number.
    if len(words) < MIN_WORDS_BESIDE_LINKS:
        return f"t{_checksum(words + LINK_TO_SPACE.findall(plain))}"
    stem = f"t{_checksum(words)}"
    joined_words = _words_joined_to_links(text)
    if joined_words:
        return f"{stem}-{_checksum(joined_words)}"
    return stem


def _words_joined_to_links(text: str) -> list[str]:
    # From the text as it was written, where a full-width comma still ends a link.
    links = " ".join(LINK_TO_SPACE.findall(text))
    return unicodedata.normalize("NFKC", LINK.sub("", links)).casefold().split()


def wording_stem(key: str) -> str:
    """Return a ``wording_key`` without its suffix."""
    return key.partition("-")[0]


def links_of(text: str) -> str:
    """Return a text's links, which tell apart the texts that share a ``wording_key``."""
    return " ".join(LINK.findall(text))


def _checksum(words: Sequence[str]) -> str:
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:15]


class Shingles:
    """Each text's set of words and word pairs, leaving out links and letter case."""

    def __init__(self, texts: Sequence[str]) -> None:
        from sklearn.feature_extraction.text import HashingVectorizer  # which takes seconds

        hasher = HashingVectorizer(
            ngram_range=(1, 2), token_pattern=r"\w+", binary=True, norm=None, alternate_sign=False
        )
        self.sets = hasher.transform(LINK.sub("", text[:MAX_CHARACTERS]) for text in texts)
        self.sizes = np.diff(self.sets.indptr)

    def nearly_repeat(self, others: "Shingles") -> np.ndarray:
        """Return, for each text, whether its Jaccard overlap with any of ``others`` reaches ``MIN_OVERLAP``."""
        repeats = np.zeros(len(self.sizes), dtype=bool)
        for other_start in range(0, len(others.sizes), CHUNK):
            block = others.sets[other_start : other_start + CHUNK].T.tocsr()
            for start in range(0, len(self.sizes), 8 * CHUNK):
                shared = (self.sets[start : start + 8 * CHUNK] @ block).tocoo()
                rows = start + shared.row
                other_rows = other_start + shared.col
                union_sizes = self.sizes[rows] + others.sizes[other_rows] - shared.data
                is_near = shared.data >= MIN_OVERLAP * union_sizes
                repeats[rows[is_near]] = True
        return repeats
