"""Who posted each copy of a post, and when."""

from collections import defaultdict

import pandas as pd

from rumorsift.store.details import DETAILS, details_of
from rumorsift.store.ledger import Ledger
from rumorsift_core.day_order import DayOrder
from rumorsift_core.tables.times import read_times


class Copies:
    """Keeps up with the rows of a run's folder, at a cost in proportion to the new ones.

    Attributes:
        frame: Each row's ``id``, its ``post``, which may be empty, the ``DETAILS``, and its time in ``seconds``.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._start()

    def _start(self) -> None:
        ledger = self._ledger
        self._place, self._revision = 0, ledger.revision
        self._day_orders: dict[object, DayOrder] = defaultdict(DayOrder)
        # A benchmark's posts came from no table, so each is its own row.
        posts = ledger.posts.frame(0, ledger.posts.count() if ledger.is_benchmark else 0)
        own = posts.reset_index().assign(post=posts.index).reindex(columns=["id", "post", *DETAILS], fill_value="")
        self.frame = own.assign(header=0, seconds=read_times(posts["time"])[0].to_numpy())

    def update(self) -> None:
        """Take in the new rows, or all of them if a stored post has changed."""
        if self._revision != self._ledger.revision:
            self._start()
        roles, records = self._ledger.roles, []
        for row in self._ledger.posts.rows(self._place):
            roles = roles if row.header in roles else self._ledger.roles
            records.append((row.id, row.post or "", *details_of(row, roles).values(), row.header, float("nan")))
            self._place = row.place or 0
        if not records:
            return
        new = pd.DataFrame(records, range(len(self.frame), len(self.frame) + len(records)), self.frame.columns)
        self.frame = pd.concat([self.frame, new]) if len(self.frame) else new
        for header, written in new.groupby("header")["time"]:
            seconds, fault = read_times(written)
            if fault:  # the earlier rows may say whether the day or the month comes first
                order, column = self._day_orders[header], self.frame.loc[self.frame["header"].eq(header), "time"]
                seconds = read_times(column if order.update(column) else written, order.orders)[0].dropna()
            self.frame.loc[seconds.index, "seconds"] = seconds
