"""Keeping the stories of a run's folder in step with its posts."""

import math

import numpy as np
import pandas as pd
import torch

from rumorsift.stories.claims.likeness import Pool
from rumorsift.stories.copies import Copies
from rumorsift.stories.grouping import BLOCK, Grouping, least_likeness, most_typical
from rumorsift.stories.vectors import PostVectors
from rumorsift_core.run.facts import PoolMark, StoryEncoder
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.pools import pool_posts

SAMPLE = 64
"""A story's typical post is chosen among this many."""
MIN_COSINE = 0.33
"""A post that is further than this from a search's words has nothing to do with them."""


class StoryFinder:
    """Puts each new post of the pool in a story. Only a change of encoder groups the earlier ones again.

    Attributes:
        stories: The story of each post that it has seen, by id.
    """

    def __init__(self, ledger: Ledger, encoder: StoryEncoder, copies: Copies, device: torch.device) -> None:
        self.ledger = ledger
        self.encoder = encoder
        self.stories = pd.Series(dtype=int, index=pd.Index([], "str"))
        self._copies = copies
        self._vectors = PostVectors(encoder, device)
        self._pool: Pool | None = None
        self._basis: object = None
        self._mark = PoolMark(0, 0, None, encoder)
        self._posts_read = 0

    def update(self, until: int | None = None) -> None:
        """Group the folder's posts, or its first ``until``."""
        mark = self.ledger.pool_mark()
        if until is None or until > mark.posts:  # some may have been forgotten since they were counted
            until = mark.posts
        # What the posts have in common is learnt again each time that they double.
        basis = (mark.revision, mark.target, until.bit_length())
        try:
            if basis != self._basis:
                self._basis = basis
                self._start()
            if self._posts_read < until:
                self._add(pool_posts(self.ledger, self._posts_read, until))
        except BaseException:
            self._basis = None  # it may be ahead of the ledger
            raise
        self._posts_read = until
        self._mark = mark._replace(posts=until, encoder=self.encoder)

    def search(self, words: str, count: int) -> list[str]:
        """Return up to ``count`` posts that are near these words in meaning, the nearest first."""
        query = self._vectors.query(words)
        cosines = pd.Series(self._vectors.cosines(query, np.arange(len(self.stories))), self.stories.index)
        nearest = cosines.nlargest(count)
        return nearest.index[nearest >= MIN_COSINE].tolist()

    def pool(self) -> Pool:
        """Return the posts that it has seen, for claims to look among. It is the same object until they change."""
        ids = self.stories.index
        if self._pool is None or len(self._pool.ids) < len(ids):
            copies = self._copies.frame["post"].value_counts().reindex(ids, fill_value=1)
            posts = pd.DataFrame({"seconds": self._first_times(ids), "copies": copies}, ids)
            self._pool = Pool(posts, self._vectors.still(), self._mark, self._pool)
        return self._pool

    def _start(self) -> None:
        ledger = self.ledger
        self._posts_read = 0
        self.stories = self.stories[:0]
        self._stored = ledger.stories.by_post()
        next_id = max(ledger.stories.typical_posts(), default=0) + 1
        self._grouping = Grouping(least_likeness(self.encoder.name), next_id)
        self._vectors.clear()
        self._pool = None

    def _add(self, posts: pd.DataFrame) -> None:
        if len(posts) == 0:
            return
        ledger = self.ledger
        self._copies.update()
        has_new_encoder = ledger.story_encoder != self.encoder
        texts = posts["text"].tolist()
        self._vectors.extend(texts)
        if self.stories.empty:
            self._vectors.observe(texts)
            self._denial = self._vectors.denial()

        seconds = self._first_times(posts.index)
        stored = np.array([self._stored.get(id_, 0) for id_ in posts.index.tolist()])
        if has_new_encoder:
            stories, newly_grouped = self._group(np.zeros_like(stored), seconds)
            stories = inherited(stories, stored)
        else:
            stories, newly_grouped = self._group(stored, seconds)
        added = pd.Series(stories, posts.index)
        self.stories = pd.concat([self.stories, added])

        grouped = added.iloc[newly_grouped]
        typical = self._typical_posts(grouped)
        with ledger.transaction():
            if has_new_encoder:
                ledger.stories.forget_posts()
                ledger.story_encoder = self.encoder
                ledger.claims_pool = None
            ledger.stories.save(grouped.to_dict(), typical)
        if has_new_encoder and stored.any():
            self._basis = None  # so that the grouping takes up the inherited ids

    def _first_times(self, ids: pd.Index) -> np.ndarray:
        """Return when each post's first copy was posted, ``[N]``."""
        rows = self._copies.frame
        rows = rows[rows["post"].isin(ids)]
        return rows.groupby("post")["seconds"].min().reindex(ids).to_numpy()

    def _group(self, stored: np.ndarray, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the stories of the next ``[N]`` posts, and the positions of those whose ``stored`` story was 0."""
        first = len(self.stories)
        stories = stored.copy()
        by_time = np.argsort(seconds, kind="stable")
        known = by_time[stored[by_time] > 0]
        unknown = by_time[stored[by_time] == 0]
        for block in _blocks(known):
            self._grouping.restore(self._vectors[first + block], seconds[block], stories[block])
        for block in _blocks(unknown):
            stories[block] = self._grouping.add(self._vectors[first + block], seconds[block])
        return stories, unknown

    def _typical_posts(self, grouped: pd.Series) -> dict[int, str]:
        """Choose one for each story that these posts have started, or brought past a power of two."""
        stories = self.stories.reset_index(drop=True)
        gained = grouped.value_counts()
        sizes = stories[stories.isin(gained.index)].value_counts()[gained.index]
        _, power_now = np.frexp(sizes)
        _, power_before = np.frexp(sizes - gained)
        stale = sizes.index[power_now > power_before]

        shuffled = stories[stories.isin(stale)].sample(frac=1, random_state=0)
        sample = shuffled.groupby(shuffled).head(SAMPLE)
        sample = sample.sort_index().sort_values(kind="stable")
        typical = {}
        for _, block in sample.groupby(sample.searchsorted(sample) // BLOCK):  # of whole stories
            vectors = self._vectors[block.index.to_numpy()]
            for place in block.index[most_typical(vectors, block.to_numpy(), self._denial)]:
                typical[int(stories[place])] = self.stories.index[place]
        return typical


def inherited(stories: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Give each new story of ``[N]`` posts the id of the earlier one that it shares most with, if that is free."""
    names: dict[int, int] = {}
    taken = {0}
    for new, old in pd.DataFrame({"new": stories, "old": earlier}).value_counts().index:
        if new not in names and old not in taken:
            names[new] = old
            taken.add(old)
    return np.array([names.get(story, story) for story in stories.tolist()])


def _blocks(places: np.ndarray) -> list[np.ndarray]:
    if len(places) == 0:
        return []
    return np.array_split(places, math.ceil(len(places) / BLOCK))
