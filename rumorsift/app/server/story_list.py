"""The page's list of stories, as the worker last summed them up."""

import threading
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from rumorsift.app.server.views import shown_fact_check
from rumorsift.stories.growth import Period
from rumorsift.stories.sentences import in_words
from rumorsift.stories.summary import in_order, new_stories, read_summary, summary_version
from rumorsift_core.errors import LostFileError
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.storage import LEDGER
from rumorsift_core.titles import as_title

PINNED = 3
"""This many new stories that are not checked come first in any order, after those that grow fast."""


class Summary(NamedTuple):
    """A row for each story, with the posts' period and the misinformation class."""

    table: pd.DataFrame
    period: Period | None
    positive: str | None

    def shown(self, row: dict[Any, Any]) -> dict[str, Any]:
        """Return a story's figures as the page takes them."""
        share = row["share"]
        if pd.isna(share):
            share = None
        return {
            "words": in_words(row, self.positive, self.period),
            "share": share,
            "timeline": row["timeline"].tolist(),
            "authors": row["main_authors"].tolist(),
            "rising": row["rising"],
            "is_new": row["new"],
            "repeats": row["repeats"],
        }

    def first_rows(self, order: str, count: int) -> dict[Any, dict[Any, Any]]:
        """Return, by story, the rows of those that grow fast, then of new ones, and then of the first in that order."""
        table = self.table
        new = new_stories(table)
        if order != "growth":
            new = new[new["share"].isna()][:PINNED]
        rows: dict[Any, dict[Any, Any]] = {}
        for part in (in_order(table[table["rising"]], "growth"), new[:count], in_order(table, order)[:count]):
            rows |= part.to_dict("index")
        return rows


class StoryList:
    """It has a connection and a lock of its own, so that no answer waits for it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._ledger = Ledger(folder / LEDGER)
        self._lock = threading.Lock()
        # Every tab asks every two seconds.
        self._summary_of = lru_cache(1)(self._read_summary)
        self._list_of = lru_cache(8)(self._make_list)

    def first(self, order: str, count: int, left_out: frozenset[int]) -> dict[str, Any]:
        """Return how many stories there are apart from those that are left out, and the first ones in that order."""
        return self._list_of(summary_version(self._folder), order, count, left_out)

    def summary(self, story: int) -> dict[str, Any] | None:
        """Return a story's figures wherever it is in the order, or None if the posts have been grouped anew."""
        summary = self._summary_of(summary_version(self._folder))
        if summary is None or story not in summary.table.index:
            return None
        rows = summary.table.loc[[story]].to_dict("index")
        return summary.shown(rows[story])

    def _read_summary(self, version: int | None) -> Summary | None:
        if version is None:
            return None
        try:
            return Summary(*read_summary(self._folder))
        except LostFileError:  # the worker writes it again
            return None

    def _make_list(self, version: int | None, order: str, count: int, left_out: frozenset[int]) -> dict[str, Any]:
        summary = self._summary_of(version)
        if summary is None:
            return {"count": 0, "has_growth": False, "stories": []}
        summary = summary._replace(table=summary.table[~summary.table.index.isin(left_out)])
        rows = summary.first_rows(order, count)
        with self._lock:
            claims = self._ledger.stories.checks_of(row["claim"] for row in rows.values() if row["repeats"])
            texts = self._ledger.posts.texts(row["typical"] for row in rows.values())
        titles = {post: as_title(text) for post, text in texts.items()}
        stories = []
        for story, row in rows.items():
            names = {"id": story, "title": titles[row["typical"]], "claim": shown_fact_check(claims.get(row["claim"]))}
            stories.append(summary.shown(row) | names)
        has_growth = bool(summary.period and summary.period.window)
        return {"count": len(summary.table), "has_growth": has_growth, "stories": stories}
