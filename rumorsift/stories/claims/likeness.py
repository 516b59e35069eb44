"""How far each post of the pool seems to be about a claim, before anyone has been asked.

``benchmarks/following.py`` measures this. The numbers were chosen on its tuning corpora. Products are torch's alone,
since NumPy's threads and torch's would keep each other waiting.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from rumorsift.stories.grouping import BLOCK, nearness
from rumorsift.stories.vectors import PostVectors, Query
from rumorsift_core.language import QUICK_MULTILINGUAL_ENCODER
from rumorsift_core.run.facts import PoolMark
from strategies.base import highest

SEEDS = 10
"""This many of the posts that are nearest to a wording show how people really put the claim."""
SEED_SHARE = 0.5
"""A seed needs this share of the best one's likeness, or a claim with one post would take in its nearest strangers."""
SAME_CLAIM = 0.5
"""More likeness than this says no more, or a wording that is itself a post would find only that post's copies."""
SHORTLIST = 400
NEIGHBOURS = 12
"""Each post on the shortlist takes the mean score of this many of them, itself included."""
PEAK_SHARE = 0.33
LEAST_SCORE = 0.08
"""A post is about the claim if its score is above this, plus that share of the highest score."""
SLOPE = 1.25
PRESENCE = 0.8
"""A claim is going round if its best three posts' likeness, plus the best cosine of meaning, reaches this."""
MULTILINGUAL_PRESENCE = 0.9
"""The same with the default multilingual encoder, whose cosines are higher."""
WORDING_PRESENCE = 0.2
"""The same with no encoder, and so no cosine."""
ABSENCE = 20
"""How steeply every post's leaning falls as the posts fall short of that."""


class Prior(NamedTuple):
    """What is known of a claim before any answer.

    Attributes:
        leanings: Each post's, ``[N]``. Above 0 it is about the claim.
        absence: How far they have all been lowered, since the claim does not seem to be going round.
    """

    leanings: Tensor
    absence: float


class Pool:
    """The pool's posts at one moment, with the vectors by which stories are grouped. Threads may share it.

    Args:
        posts: The ``seconds`` of each post's first copy and its number of ``copies``, by id.
        source: What gives their vectors. Nothing may change it afterwards.
        mark: Which of the ledger's posts these are.
        earlier: A pool of the first of these posts, whose vectors still hold.
    """

    def __init__(self, posts: pd.DataFrame, source: PostVectors, mark: PoolMark, earlier: "Pool | None") -> None:
        self.mark = mark
        self.ids = posts.index.astype(object)  # in which pandas finds a few ids far sooner
        self.copies = torch.tensor(posts["copies"].to_numpy(np.float32))
        self._seconds = posts["seconds"].to_numpy(float)
        self._source = source
        self._priors: dict[str, Prior] = {}
        _, width = source[np.arange(1)].shape
        self._vectors = torch.empty(len(posts), width, dtype=torch.float16)
        known = 0
        if earlier:
            known = len(earlier.ids)
            self._vectors[:known] = earlier._vectors
        for start in range(known, len(posts), BLOCK):
            places = np.arange(start, min(start + BLOCK, len(posts)))
            self._vectors[start : start + BLOCK] = torch.from_numpy(source[places])

    def places(self, posts: Sequence[str]) -> Tensor:
        """Return the positions of ``[B]`` posts, or -1 for one that it does not have."""
        return torch.from_numpy(self.ids.get_indexer(posts))

    def vectors(self, places: Tensor) -> Tensor:
        """Return those of ``[B]`` posts, ``[B, D]``."""
        return self._vectors[places].float()

    def products(self, vector: Tensor) -> Tensor:
        """Return each post's product with a ``[D]`` vector, ``[N]``."""
        return (self._vectors @ vector.half()).float()

    def prior(self, wordings: Sequence[str]) -> Prior:
        """Return each post's leaning by the wording that suits it best."""
        if not wordings:
            return Prior(torch.full([len(self.ids)], -SLOPE), 0)
        for wording in wordings:
            if wording not in self._priors:
                self._priors[wording] = self._prior_of(wording)
        priors = [self._priors[wording] for wording in wordings]
        leanings = torch.stack([prior.leanings for prior in priors]).amax(dim=0)
        return Prior(leanings.float(), min(prior.absence for prior in priors))

    def _prior_of(self, wording: str) -> Prior:
        query = self._source.query(wording)
        likeness = self.products(torch.from_numpy(query.vector))
        nearest = highest(likeness, SEEDS)
        likeness = likeness.clamp(0, SAME_CLAIM)
        seeds = nearest[likeness[nearest] >= SEED_SHARE * likeness.max()]
        scores = likeness + self.products(self.vectors(seeds).mean(dim=0))
        threshold = LEAST_SCORE + PEAK_SHARE * scores.max().clamp_min(0)
        leanings = SLOPE * (self._smoothed(scores) / threshold - 1)
        absence = float(np.clip(ABSENCE * self._shortfall(query, nearest, likeness), 0, 2))
        return Prior((leanings.clamp_max(1) - absence).half(), absence)

    def _shortfall(self, query: Query, nearest: Tensor, likeness: Tensor) -> float:
        """Return how far the nearest posts are from showing that a claim is going round. Some are always nearest."""
        best_likeness = float(likeness[nearest[:3]].mean())
        encoder = self._source.encoder
        if encoder is None:
            return WORDING_PRESENCE - best_likeness
        presence = PRESENCE
        if Path(encoder.name).name == Path(QUICK_MULTILINGUAL_ENCODER).name:
            presence = MULTILINGUAL_PRESENCE
        return presence - best_likeness - self._source.cosines(query, nearest.numpy()).max()

    def _smoothed(self, scores: Tensor) -> Tensor:
        """Have the best posts share their ``[N]`` scores with those that are most like them, and near in time."""
        shortlist = highest(scores, SHORTLIST)
        vectors = self.vectors(shortlist)
        seconds = self._seconds[shortlist.numpy()]
        likeness = vectors @ vectors.T * torch.from_numpy(nearness(seconds, seconds))
        weights, neighbours = likeness.topk(min(NEIGHBOURS, len(shortlist)))
        weights = weights.clamp_min(1e-3)
        smoothed = scores.clone()
        smoothed[shortlist] = (scores[shortlist][neighbours] * weights).sum(dim=1) / weights.sum(dim=1)
        return smoothed
