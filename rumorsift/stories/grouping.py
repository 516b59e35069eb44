"""Average linkage, a block of posts at a time.

The mean product of two groups' vectors is the product of their means, so a story needs only its sum.
"""

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

BLOCK = 2048
LIKENESS, WORDING_LIKENESS = 0.17, 0.14
"""The mean likeness from which posts are of one story: with an encoder, and by their wording alone."""
FAR, UNTIMED, HOURS = 0.6, 0.85, 2
"""The share of their likeness that posts keep when far apart in time, and with no time, and how soon it falls."""
MAX_OPEN, HALF_LIFE = 4096, 20_000
"""At most this many stories can be joined: the largest, where a post counts half once that many more have come."""


class Grouping:
    """The stories that new posts can join. No post ever changes its story, and no two stories merge.

    Args:
        likeness: The mean likeness from which posts are of one story.
        next_id: The id of the first story that it starts.
    """

    def __init__(self, likeness: float, next_id: int = 1) -> None:
        self.likeness, self.next_id = likeness, next_id
        self._weights: np.ndarray
        self._ids, self._weights = np.zeros(0, int), np.zeros(0)
        self._sums, self._counts = np.empty((0, 0), np.float32), np.empty((0, 3))

    def add(self, vectors: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """Return the stories ``[B]`` of posts with ``[B, D]`` vectors and ``[B]`` times, of which some may be NaN."""
        groups = self._link(vectors, seconds)
        sums, counts = (_totals(groups, groups.max() + 1, own) for own in (vectors, _as_counts(seconds)))
        stories = np.zeros(len(sums), int)
        if len(self._ids):
            likeness = (sums @ self._sums.T) * nearness(_mean_time(counts), _mean_time(self._counts))
            likeness /= np.outer(counts[:, 0], self._counts[:, 0])
            stories = np.where(likeness.max(axis=1) >= self.likeness, self._ids[likeness.argmax(axis=1)], 0)
        started = int(np.count_nonzero(stories == 0))
        stories[stories == 0], self.next_id = self.next_id + np.arange(started), self.next_id + started
        self.restore(vectors, seconds, stories[groups])
        return stories[groups]

    def restore(self, vectors: np.ndarray, seconds: np.ndarray, stories: np.ndarray) -> None:
        """Take in posts whose ``[B]`` stories are known."""
        ids, places = np.unique(np.concatenate([self._ids, stories]), return_inverse=True)
        weights = np.bincount(places, np.r_[self._weights * 0.5 ** (len(stories) / HALF_LIFE), np.ones(len(stories))])
        sums = _totals(places, len(ids), np.vstack([self._sums.reshape(len(self._ids), vectors.shape[1]), vectors]))
        counts = _totals(places, len(ids), np.vstack([self._counts, _as_counts(seconds)]))
        kept = np.argsort(-weights, kind="stable")[:MAX_OPEN]
        self._ids, self._weights, self._sums, self._counts = ids[kept], weights[kept], sums[kept], counts[kept]

    def _link(self, vectors: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """Return each post's group within the block, numbered from 0 in the order of their first posts."""
        if len(vectors) == 1:
            return np.zeros(1, int)
        distances = squareform(1 - (vectors @ vectors.T) * nearness(seconds, seconds), checks=False).clip(0)
        groups = fcluster(linkage(distances, "average"), 1 - self.likeness, "distance")
        _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
        return firsts.argsort().argsort()[groups]


def most_typical(vectors: np.ndarray, stories: np.ndarray) -> np.ndarray:
    """Return, for each story in order of id, the position of the post that is nearest to its mean."""
    ids, places = np.unique(stories, return_inverse=True)
    products = np.einsum("bd,bd->b", vectors, _totals(places, len(ids), vectors)[places])
    order = np.lexsort((-products.round(4), places))  # two posts tie, but for rounding
    return order[np.searchsorted(places[order], np.arange(len(ids)))]


def _totals(places: np.ndarray, count: int, values: np.ndarray) -> np.ndarray:
    """Add up ``[B, D]`` values by their ``[B]`` places, to ``[count, D]``."""
    ones = np.ones(len(places), values.dtype)
    return sparse.csr_array((ones, (places, np.arange(len(places)))), (count, len(places))) @ values


def _as_counts(seconds: np.ndarray) -> np.ndarray:
    """Return ``[B, 3]`` values that add up to a story's posts, those with a time, and the sum of their times."""
    return np.stack([np.ones(len(seconds)), ~np.isnan(seconds), np.nan_to_num(seconds)], axis=1)


def _mean_time(counts: np.ndarray) -> np.ndarray:
    return counts[:, 2] / np.where(counts[:, 1], counts[:, 1], np.nan)


def nearness(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the share of their likeness that posts at these times keep, ``[A, B]``."""
    hours = np.abs(np.subtract.outer(some, others)).astype(np.float32) / 3600
    return np.nan_to_num(FAR + (1 - FAR) * np.exp(-hours / HOURS), copy=False, nan=UNTIMED)
