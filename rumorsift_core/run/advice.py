"""The advice that a run holds, apart from its answers."""

import json
from collections.abc import Collection, Iterable, Mapping
from typing import Literal

import pandas as pd

from rumorsift_core.advice import MAX_ADVISERS, NO_ADVICE, Advice, Opinion, as_frame
from rumorsift_core.database import Database
from rumorsift_core.errors import require
from rumorsift_core.run.erasures import Erasures

Kind = Literal["column", "given", "asked"]
"""Whether an adviser's advice is in the table, was given in Python, or is asked for post by post, as an LLM's is."""


class StoredAdvice:
    """The ledger's tables of advisers and of their latest opinions. One process may write while others read."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._erasures = Erasures(database)
        self._advice = NO_ADVICE
        self._last_read = 0

    def version(self) -> int:
        """Return a number that rises with each change but forgetting."""
        return self._database.value("SELECT max(entry) FROM advice") or 0

    def has_any(self) -> bool:
        """Return whether any advice stands."""
        return bool(self._database.value("SELECT 1 FROM advice WHERE opinion != '{}' LIMIT 1"))

    def kinds(self) -> dict[str, Kind]:
        """Return the kind of each adviser that it has ever had."""
        return dict(self._database.select("SELECT name, kind FROM advisers"))

    def columns(self) -> list[str]:
        """Return the advisers that are, or were, columns of its table."""
        return [name for name, kind in self.kinds().items() if kind == "column"]

    def current(self) -> Advice:
        """Return all the advice that stands. It is the same object until that changes, and each entry is read once."""
        assert not self._database.connection.in_transaction, "what is read is remembered, so it must not be rolled back"
        if self._erasures.has_risen():
            self._advice = NO_ADVICE
            self._last_read = 0
        query = "SELECT entry, adviser, post, opinion FROM advice WHERE entry > ? ORDER BY entry"
        entries = pd.DataFrame(
            self._database.select(query, self._last_read), columns=["entry", "adviser", "post", "opinion"]
        )
        if entries.empty:
            return self._advice
        by_adviser = dict(self._advice.by_adviser)
        for name, news in entries.groupby("adviser"):
            by_adviser[str(name)] = _updated(by_adviser.get(str(name)), news)
        self._advice = Advice({name: opinions for name, opinions in by_adviser.items() if len(opinions)})
        self._last_read = int(entries["entry"].max())
        return self._advice

    def of(self, posts: Iterable[str]) -> dict[str, dict[str, Opinion]]:
        """Return the opinions on these posts, by post and then by adviser."""
        by_post: dict[str, dict[str, Opinion]] = {}
        for post, name, opinion in self._database.select_in("SELECT post, adviser, opinion FROM advice", "post", posts):
            if opinion not in (None, "{}"):
                by_post.setdefault(post, {})[name] = json.loads(opinion)
        return by_post

    def replied(self, adviser: str) -> set[str]:
        """Return the posts that an adviser has had its say on, even if that was no advice."""
        query = "SELECT post FROM advice WHERE adviser = ? AND opinion NOT NULL"
        return {post for [post] in self._database.select(query, adviser)}

    def reply_count(self, adviser: str) -> int:
        """Count an adviser's replies, including those on texts that have since been rewritten."""
        return self._database.value("SELECT count(*) FROM advice WHERE adviser = ?", adviser)

    def save(
        self, adviser: str, kind: Kind, opinions: Mapping[str, Opinion | None], tokens: Mapping[str, int] | None = None
    ) -> None:
        """Hold these in place of the adviser's earlier ones. An empty opinion is a refusal, and None withdraws one."""
        query = "SELECT opinion, post FROM advice WHERE adviser = ? AND post IN (SELECT value FROM json_each(?))"
        stored = {post: opinion for opinion, post in self._database.select(query, adviser, json.dumps(list(opinions)))}
        rows = []
        for post, opinion in opinions.items():
            written = None
            if opinion is not None:
                written = json.dumps({name: round(chance, 6) for name, chance in opinion.items() if chance})
            if written != stored.get(post):
                rows.append((adviser, post, written, (tokens or {}).get(post, 0)))
        if not rows:
            return
        if not self._has_advised(adviser):
            count = sum(map(self._has_advised, self.kinds()))
            require(count < MAX_ADVISERS, f"A run can have at most {MAX_ADVISERS} advisers")
        with self._database.transaction():
            self._database.write("REPLACE INTO advisers VALUES (?, ?)", [(adviser, kind)])
            self._database.write("REPLACE INTO advice VALUES (NULL, ?, ?, ?, ?)", rows)

    def withdraw(self, posts: Iterable[str]) -> None:
        """Take back all advice on these posts."""
        rows = self._database.select_in("SELECT adviser, post, tokens FROM advice", "post", posts)
        self._database.write("REPLACE INTO advice VALUES (NULL, ?, ?, NULL, ?)", rows)

    def keep_columns(self, names: Collection[str]) -> None:
        """Take back the advice of every column but these."""
        for name in self.columns():
            if name not in names:
                self.save(name, "column", dict.fromkeys(self.replied(name)))

    def forget_replies_outside(self, classes: Collection[str]) -> None:
        """Take back the replies that name none of a run's new classes, so that those posts are asked about again."""
        query = "SELECT post, opinion FROM advice WHERE adviser = ? AND opinion != '{}'"
        for name, kind in self.kinds().items():
            if kind == "asked":
                replies = self._database.select(query, name)
                posts = [post for post, opinion in replies if json.loads(opinion).keys().isdisjoint(classes)]
                self.save(name, kind, dict.fromkeys(posts))

    def _has_advised(self, adviser: str) -> bool:
        return bool(
            self._database.value("SELECT 1 FROM advice WHERE adviser = ? AND opinion NOT NULL LIMIT 1", adviser)
        )


def as_opinions(table: pd.DataFrame) -> dict[str, Opinion]:
    """Return a table's rows as ``save`` takes them."""
    names = table.columns.tolist()
    rows = [dict(zip(names, values, strict=True)) for values in table.to_numpy().tolist()]
    return dict(zip(table.index.tolist(), rows, strict=True))


def _updated(opinions: pd.DataFrame | None, entries: pd.DataFrame) -> pd.DataFrame:
    """Return an adviser's opinions with its new entries in their place."""
    standing = entries[entries["opinion"].notna() & entries["opinion"].ne("{}")]
    codes, spellings = pd.factorize(standing["opinion"])
    news = as_frame(map(json.loads, spellings)).iloc[codes].set_axis(pd.Index(standing["post"].tolist(), "str"))
    if opinions is None:
        return news
    return pd.concat([opinions[~opinions.index.isin(entries["post"])], news]).fillna(0.0)
