"""Keeping the stories of a run's folder in step with its posts."""

import numpy as np
import pandas as pd
import torch

from rumorsift.learner.own_posts import pool_posts
from rumorsift.store.facts import StoryEncoder
from rumorsift.store.ledger import Ledger
from rumorsift.stories.copies import Copies
from rumorsift.stories.grouping import BLOCK, LIKENESS, WORDING_LIKENESS, Grouping, most_typical
from rumorsift.stories.vectors import PostVectors

SAMPLE = 64
"""A story's typical post is chosen among this many."""
MIN_COSINE = 0.35
"""A post that is further than this from a search's words has nothing to do with them."""


class StoryFinder:
    """Puts each new post of the pool in a story. Only a change of encoder groups the earlier ones again.

    Attributes:
        stories: The story of each post that it has seen, by id.
    """

    def __init__(self, ledger: Ledger, encoder: StoryEncoder, copies: Copies, device: torch.device) -> None:
        self.ledger, self.encoder, self._copies, self._vectors = ledger, encoder, copies, PostVectors(encoder, device)
        self._basis: object = None
        self._read = 0
        self.stories = pd.Series(dtype=int, index=pd.Index([], "str"))

    def update(self, until: int | None = None) -> None:
        """Group the folder's posts, or its first ``until``."""
        ledger, basis = self.ledger, self._basis
        until = ledger.posts.count() if until is None else until
        try:
            self._basis = ledger.revision, ledger.task and ledger.task.target, until.bit_length()
            if self._basis != basis:  # what the posts have in common is learnt again each time that they double
                self._start()
            if self._read < until and len(new := pool_posts(ledger, self._read, until)):
                self._copies.update()
                self._add(new)
        except BaseException:
            self._basis = None  # it may be ahead of the ledger
            raise
        self._read = until

    def search(self, words: str, count: int) -> list[str]:
        """Return up to ``count`` posts that are near these words in meaning, the nearest first."""
        cosines = pd.Series(self._vectors.cosines(words), self.stories.index).nlargest(count)
        return cosines.index[cosines >= MIN_COSINE].tolist()

    def _start(self) -> None:
        self._read, self.stories, self._stored = 0, self.stories[:0], self.ledger.stories.by_post()
        next_id = max(self.ledger.stories.typical_posts(), default=0) + 1
        self._grouping = Grouping(LIKENESS if self.encoder.name else WORDING_LIKENESS, next_id)
        self._vectors.clear()

    def _add(self, new: pd.DataFrame) -> None:
        first, rows, is_again = len(self.stories), self._copies.frame, self.ledger.story_encoder != self.encoder
        texts = new["text"].tolist()
        self._vectors.extend(texts)
        if not first:
            self._vectors.observe(texts)
        seconds = rows[rows["post"].isin(new.index)].groupby("post")["seconds"].min().reindex(new.index).to_numpy()
        stored = np.array([self._stored.get(id_, 0) for id_ in new.index.tolist()])
        stories, order = stored * (not is_again), np.argsort(seconds, kind="stable")
        known, unknown = order[stories[order] > 0], order[stories[order] == 0]
        for block in _blocks(known):
            self._grouping.restore(self._vectors[first + block], seconds[block], stories[block])
        for block in _blocks(unknown):
            stories[block] = self._grouping.add(self._vectors[first + block], seconds[block])
        added = pd.Series(inherited(stories, stored) if is_again else stories, new.index)
        self.stories, grouped = pd.concat([self.stories, added]), added.iloc[unknown]
        typical = self._typical_posts(grouped)
        with self.ledger.transaction():
            if is_again:
                self.ledger.stories.forget_posts()
                self.ledger.story_encoder = self.encoder
            self.ledger.stories.save(grouped.to_dict(), typical)
        if is_again and stored.any():
            self._basis = None  # so that the grouping takes up the inherited ids

    def _typical_posts(self, grouped: pd.Series) -> dict[int, str]:
        """Choose one for each story that these posts have started, or brought past a power of two."""
        stories = self.stories.reset_index(drop=True)
        gained = grouped.value_counts()
        sizes = stories[stories.isin(gained.index)].value_counts()[gained.index]
        stale = sizes.index[np.frexp(sizes)[1] > np.frexp(sizes - gained)[1]]
        sample = stories[stories.isin(stale)].sample(frac=1, random_state=0)
        sample = sample.groupby(sample).head(SAMPLE).sort_index().sort_values(kind="stable")
        blocks = sample.groupby(sample.searchsorted(sample) // BLOCK)  # of whole stories
        places = [own.index[most_typical(self._vectors[own.index.to_numpy()], own.to_numpy())] for _, own in blocks]
        return {int(stories[place]): self.stories.index[place] for own in places for place in own}


def inherited(stories: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Give each new story of ``[N]`` posts the id of the earlier one that it shares most with, if that is free."""
    names, taken = dict[int, int](), {0}
    for new, old in pd.DataFrame({"new": stories, "old": earlier}).value_counts().index:
        if new not in names and old not in taken:
            names[new] = old
            taken.add(old)
    return np.array([names.get(story, story) for story in stories.tolist()])


def _blocks(places: np.ndarray) -> list[np.ndarray]:
    return np.array_split(places, -(-len(places) // BLOCK)) if len(places) else []
