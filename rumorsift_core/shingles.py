"""Finding posts that nearly repeat each other."""

from collections.abc import Sequence

import numpy as np

from rumorsift_core.links import LINK

MIN_OVERLAP = 0.6
MAX_CHARACTERS = 1000
CHUNK = 1024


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
