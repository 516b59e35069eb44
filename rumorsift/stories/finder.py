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
        posts: The ``story`` of each post that it has seen, and when it was first posted in ``seconds``, by id.
        copies: The rows of those posts.
    """

    def __init__(self, ledger: Ledger, encoder: StoryEncoder, device: str | torch.device = "cpu") -> None:
        self.ledger, self.encoder, self._vectors = ledger, encoder, PostVectors(encoder, torch.device(device))
        self._basis: object = None

    def update(self, until: int | None = None) -> bool:
        """Group the folder's posts, or its first ``until``. Return whether any post or copy was new."""
        ledger, basis = self.ledger, self._basis
        until = ledger.posts.count() if until is None else until
        try:
            self._basis = ledger.revision, ledger.task and ledger.task.target, until.bit_length()
            if self._basis != basis:  # what the posts have in common is learnt again each time that they double
                self._start()
            has_copies, new = self.copies.update(), pool_posts(ledger, self._read, until)
            if len(new):
                self._add(new)
        except BaseException:
            self._basis = None  # it may be ahead of the ledger
            raise
        self._read = until
        return self._basis != basis or has_copies or len(new) > 0

    def search(self, words: str, count: int) -> list[str]:
        """Return up to ``count`` posts that are near these words in meaning, the nearest first."""
        cosines = pd.Series(self._vectors.cosines(words), self.posts.index).nlargest(count)
        return cosines.index[cosines >= MIN_COSINE].tolist()

    def _start(self) -> None:
        self._read, self.copies, self._stored = 0, Copies(self.ledger), self.ledger.stories.by_post()
        self.posts = pd.DataFrame({"story": np.empty(0, int), "seconds": np.empty(0)}, pd.Index([], "str"))
        self._next_id = max(self.ledger.stories.typical_posts(), default=0) + 1
        self._grouping = Grouping(LIKENESS if self.encoder.name else WORDING_LIKENESS, self._next_id)
        self._vectors.clear()

    def _add(self, new: pd.DataFrame) -> None:
        first, rows, is_again = len(self.posts), self.copies.frame, self.ledger.story_encoder != self.encoder
        self._vectors.extend(new["text"].tolist())
        if not first:
            self._vectors.observe()
        seconds = rows[rows["post"].isin(new.index)].groupby("post")["seconds"].min().reindex(new.index).to_numpy()
        stored = np.array([self._stored.get(id_, 0) for id_ in new.index.tolist()])
        stories, order = stored * (not is_again), np.argsort(seconds, kind="stable")
        known, unknown = order[stories[order] > 0], order[stories[order] == 0]
        for block in _blocks(known):
            self._grouping.restore(self._vectors[first + block], seconds[block], stories[block])
        for block in _blocks(unknown):
            stories[block] = self._grouping.add(self._vectors[first + block], seconds[block])
        posts = pd.DataFrame({"story": inherited(stories, stored) if is_again else stories, "seconds": seconds}, new.index)
        self.posts, grouped = pd.concat([self.posts, posts]), posts["story"].iloc[unknown]
        typical = self._typical_posts(grouped)
        with self.ledger.transaction():
            if is_again:
                self.ledger.stories.forget_posts()
                self.ledger.story_encoder, self._basis = self.encoder, None if stored.any() else self._basis
            self.ledger.stories.save(grouped.to_dict(), typical)

    def _typical_posts(self, grouped: pd.Series) -> dict[int, str]:
        """Choose one for each story that these posts have started, or brought past a power of two."""
        stories = self.posts["story"].reset_index(drop=True)
        gained = grouped.value_counts()
        sizes = stories[stories.isin(gained.index)].value_counts()[gained.index]
        stale = sizes.index[np.frexp(sizes)[1] > np.frexp(sizes - gained)[1]]
        sample = stories[stories.isin(stale)].sample(frac=1, random_state=0)
        sample = sample.groupby(sample).head(SAMPLE).sort_index().sort_values(kind="stable")
        blocks = sample.groupby(sample.searchsorted(sample) // BLOCK)  # of whole stories
        places = [own.index[most_typical(self._vectors[own.index.to_numpy()], own.to_numpy())] for _, own in blocks]
        return {int(stories[place]): self.posts.index[place] for own in places for place in own}


def inherited(stories: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Give each of the posts' new ``[N]`` stories the id of the earlier one that it shares most with, if that is free."""
    names, taken = dict[int, int](), {0}
    for new, old in pd.DataFrame({"new": stories, "old": earlier}).value_counts().index:
        if new not in names and old not in taken:
            names[new] = old
            taken.add(old)
    return np.array([names.get(story, story) for story in stories.tolist()])


def _blocks(places: np.ndarray) -> list[np.ndarray]:
    return np.array_split(places, -(-len(places) // BLOCK)) if len(places) else []
