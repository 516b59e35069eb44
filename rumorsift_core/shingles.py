"""Finding posts that nearly repeat each other."""

from collections.abc import Iterator, Sequence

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
        for rows, _ in self._near_pairs(others):
            repeats[rows] = True
        return repeats

    def nearly_repeat_earlier(self) -> np.ndarray:
        """Return, for each text, whether it nearly repeats one that comes before it."""
        repeats = np.zeros(len(self.sizes), dtype=bool)
        for rows, other_rows in self._near_pairs(self):
            repeats[rows[other_rows < rows]] = True
        return repeats

    def _near_pairs(self, others: "Shingles") -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the rows, here and in ``others``, of the pairs that overlap enough, a block at a time."""
        for other_start in range(0, len(others.sizes), CHUNK):
            block = others.sets[other_start : other_start + CHUNK].T.tocsr()
            for start in range(0, len(self.sizes), 8 * CHUNK):
                shared = (self.sets[start : start + 8 * CHUNK] @ block).tocoo()
                rows = start + shared.row
                other_rows = other_start + shared.col
                union_sizes = self.sizes[rows] + others.sizes[other_rows] - shared.data
                is_near = shared.data >= MIN_OVERLAP * union_sizes
                yield rows[is_near], other_rows[is_near]
