"""A run's posts in memory: a benchmark's, which are fixed, or a user's own, which any process may add to."""

from dataclasses import replace
from typing import Protocol

import pandas as pd

from rumorsift_core.labels import find_class
from rumorsift_core.reading.contents import WHOLE_TABLE
from rumorsift_core.run.facts import Mark
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.snapshot import Snapshot
from rumorsift_core.task import Task
from rumorsift_core.vectors import VECTOR, as_column

MANY_POSTS = 20_000
"""With more new posts than this, it is quicker to read them all than to find each new one's place."""


class Posts(Protocol):
    """Gives a run's posts as they are now."""

    @property
    def mark(self) -> Mark | None:
        """How far the ledger had come at the last snapshot, if that matters."""

    def snapshot(self) -> Snapshot:
        """Return the same object for as long as nothing has changed."""


class FixedPosts:
    """A benchmark's posts. Their hidden labels stay with the simulation."""

    mark = None

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot.without_hidden_labels()

    def snapshot(self) -> Snapshot:
        return self._snapshot


class GrowingPosts:
    """The posts that a ledger holds, kept up to date at a cost in proportion to the new ones.

    Args:
        ledger: The run's record.
        held_out: The test and validation posts of the run's table, which the ledger never holds.
        seed: What the order of the pool derives from.
        with_source: Whether the labelled posts of other events are wanted too.
    """

    def __init__(self, ledger: Ledger, held_out: pd.DataFrame, seed: int, with_source: bool) -> None:
        self._ledger = ledger
        self._held_out = held_out
        self._seed = seed
        self._with_source = with_source
        self.mark = self._present_mark()
        self._snapshot = self._read_all(self.mark)

    def snapshot(self) -> Snapshot:
        mark = self._present_mark()
        if mark != self.mark:
            self._snapshot = self._read_new(mark) or self._read_all(mark)
            self.mark = mark
        return self._snapshot

    def _present_mark(self) -> Mark:
        task = self._ledger.task
        assert task
        return Mark(self._ledger.posts.count(), self._ledger.revision, task)

    def _read_new(self, mark: Mark) -> Snapshot | None:
        """Return the last snapshot with the new posts and classes, unless they are many or more has changed."""
        if mark.revision != self.mark.revision or mark.task.target != self.mark.task.target:
            return None
        if mark.posts - self.mark.posts > MANY_POSTS:
            return None
        posts = self._read(self.mark.posts, mark)
        if posts["domain"].ne(mark.task.target).any() or self._meet_held_out(posts):
            return None
        task = replace(self._snapshot.task, classes=mark.task.classes, positive=mark.task.positive)
        return replace(self._snapshot.with_more(posts), task=task, is_live=self._ledger.is_live)

    def _read_all(self, mark: Mark) -> Snapshot:
        task = mark.task
        self._drop_forgotten()
        labels = self._ledger.answers.labels()
        posts = self._read(0, mark)
        posts = posts.assign(label=[labels.get(id_, "") for id_ in posts.index.tolist()], split="")
        posts = posts[posts["domain"].eq(task.target) | posts["label"].ne("")]
        source = self._ledger.source
        if self._with_source and source:
            posts = pd.concat([posts, source.as_posts(task.classes, task.positive)])
        posts = self._with_held_out(posts, task).sort_index()
        if not self._with_source:
            posts = posts[posts["domain"].eq(task.target)]
        domains = sorted({*posts["domain"].unique(), str(task.target)})
        snapshot = Snapshot.of(posts, replace(task, domains=domains), self._seed)
        digests = snapshot.digests
        if snapshot.vectors:  # a model that was scaled on other vectors must start again
            digests = digests | {"vectors": str(self._ledger.vector_revision)}
        erasures = self._ledger.erasures
        if erasures:  # and so must one that was scaled on a forgotten post
            digests = digests | {"erasures": str(erasures)}
        return replace(snapshot, digests=digests, is_live=self._ledger.is_live)

    def _drop_forgotten(self) -> None:
        """The held-out posts may have been read before one of them was forgotten."""
        forgotten = self._ledger.forgotten
        if forgotten and len(self._held_out):
            wordings = self._held_out["wording"].tolist()
            self._held_out = self._held_out[[not forgotten.covers([wording]) for wording in wordings]]

    def _read(self, after: int, mark: Mark) -> pd.DataFrame:
        target = mark.task.target
        posts = self._ledger.posts.frame(after, mark.posts)
        if self._ledger.vector_width:
            ids = posts.index.tolist()
            vectors = self._ledger.vectors.of(ids)
            posts[VECTOR] = as_column(vectors[id_] for id_ in ids)
        return posts.assign(domain=posts["domain"].mask(_are_in_pool(posts, target), target))

    def _with_held_out(self, posts: pd.DataFrame, task: Task) -> pd.DataFrame:
        """Add those, under ids that are free, and leave out any copy of them."""
        held_out = self._held_out.assign(label=[find_class(label, task.classes) for label in self._held_out["label"]])
        taken = posts.index[posts.index.isin(held_out.index)]  # first, since isin is slow to take in many values
        ids = held_out.index.where(~held_out.index.isin(taken), held_out.index + "#test")
        return pd.concat([posts[~posts["wording"].isin(held_out["wording"])], held_out.set_axis(ids)])

    def _meet_held_out(self, posts: pd.DataFrame) -> bool:
        """Return whether any of these has the wording or the id of a test or validation post."""
        split = self._snapshot.split
        has_taken_id = posts.index.isin(split.test + split.validation).any()
        return has_taken_id or posts["wording"].isin(self._held_out["wording"]).any()


def pool_posts(ledger: Ledger, after: int = 0, until: int | None = None) -> pd.DataFrame:
    """Return the posts of ``StoredPosts.frame`` that are not of another event."""
    if until is None:
        until = ledger.posts.count()
    posts = ledger.posts.frame(after, until)
    return posts[_are_in_pool(posts, ledger.target)]


def _are_in_pool(posts: pd.DataFrame, target: str | None) -> pd.Series:
    return posts["domain"].isin([WHOLE_TABLE, "", target]) | (target == WHOLE_TABLE)
