"""Finding posts that nearly repeat each other."""

from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from datamodules.features.text import LINK

MIN_OVERLAP = 0.6
MAX_CHARACTERS = 1000
CHUNK = 1024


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
        for start in range(0, len(others.sizes), CHUNK):
            shared = (self.sets @ others.sets[start : start + CHUNK].T).tocoo()
            union = self.sizes[shared.row] + others.sizes[start + shared.col] - shared.data
            repeats[shared.row[shared.data >= MIN_OVERLAP * union]] = True
        return repeats
