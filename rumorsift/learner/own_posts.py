"""Keeping a Table's posts the same as those in its run's folder, which other processes may add to."""

from typing import NamedTuple

import pandas as pd

from datamodules.corpora import Table
from datamodules.corpora.table import WHOLE_TABLE
from lightning_modules import Task
from rumorsift.store.ledger import Ledger


class Mark(NamedTuple):
    """How far a ledger's posts have come."""

    posts: int
    revision: int
    task: Task


class Update(NamedTuple):
    """All of the posts, or only those that join the pool."""

    mark: Mark
    posts: pd.DataFrame
    is_whole: bool
    is_live: bool


class OwnPosts:
    """Rank 0 finds each ``Update``, and every rank applies it."""

    def __init__(self, table: Table, with_source: bool) -> None:
        self.table, self.with_source = table, with_source
        table.extractor.keep_encoders = True
        self.mark: Mark | None = None
        self._split: object = None

    def news(self, ledger: Ledger) -> Update | None:
        """Return what the table lacks, if anything."""
        task = ledger.task
        assert task
        mark, old = Mark(ledger.posts.count(), ledger.revision, task), self.mark
        # Another learner may have used the same Table object since.
        if old and self._split is self.table.split and (old.revision, old.task.target) == (mark.revision, task.target):
            if mark == old:
                return None
            posts = self._between(ledger, old.posts, mark)
            if posts["domain"].eq(task.target).all() and not self._meets_held_out(posts):
                return Update(mark, posts, is_whole=False, is_live=ledger.is_live)
        posts, labels = self._between(ledger, 0, mark), ledger.labels()
        posts = posts.assign(label=[labels.get(id_, "") for id_ in posts.index.tolist()], split="")
        posts = posts[posts["domain"].eq(task.target) | posts["label"].ne("")]
        if self.with_source and (source := ledger.source):
            posts = pd.concat([posts, source.as_posts(task.classes, task.positive)])
        return Update(mark, posts, is_whole=True, is_live=ledger.is_live)

    def apply(self, update: Update) -> None:
        table, task, posts = self.table, update.mark.task, update.posts
        table.classes, table.positive, table.target = tuple(task.classes), task.positive, str(task.target)
        if update.is_whole:
            held_out = table.held_out(taken=posts.index)
            posts = pd.concat([posts[~posts["wording"].isin(held_out["wording"])], held_out])
            table.divide(posts.sort_index(), self.with_source, draw=False)
        elif len(posts):
            table.extend(posts)
        self.mark, self._split, table.is_live = update.mark, table.split, update.is_live

    def _meets_held_out(self, posts: pd.DataFrame) -> bool:
        """Return whether any of these has the wording or the id of a test or validation post."""
        if not (ids := self.table.split.test + self.table.split.validation):
            return False
        return posts.index.isin(ids).any() or posts["wording"].isin(self.table.held_out(posts.index)["wording"]).any()

    def _between(self, ledger: Ledger, after: int, mark: Mark) -> pd.DataFrame:
        posts, target = ledger.posts.frame(after, mark.posts), mark.task.target
        return posts.assign(domain=posts["domain"].mask(_are_in_pool(posts, target), target))


def pool_posts(ledger: Ledger, after: int, until: int) -> pd.DataFrame:
    """Return the posts of ``StoredPosts.frame`` that are not of another event."""
    posts = ledger.posts.frame(after, until)
    return posts[_are_in_pool(posts, task.target if (task := ledger.task) else None)]


def _are_in_pool(posts: pd.DataFrame, target: str | None) -> pd.Series:
    return posts["domain"].isin([WHOLE_TABLE, "", target]) | (target == WHOLE_TABLE)
