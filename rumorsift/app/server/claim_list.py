"""The page's queue of claims: their records as they are now, with the figures that the worker last saved."""

import threading
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from rumorsift.app.server.views import shown_fact_check
from rumorsift.stories.claims.queue import ClaimSummary, in_queue_order, read_claim_summary, summary_stamp
from rumorsift.stories.claims.reach import BEING_SOUGHT, Reach, in_words
from rumorsift_core.run.claim_records import ClaimRecord
from rumorsift_core.run.claims import ClaimChanges
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.storage import LEDGER

OFFERS = 20
"""At most this many known fact-checks offer themselves at once."""
CHANGES = 5
"""A claim shows this many of its latest changes."""


class ClaimList:
    """It has a connection and a lock of its own, so that no answer waits for it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._ledger = Ledger(folder / LEDGER)
        self._lock = threading.Lock()
        # Every tab asks every two seconds.
        self._summary_of = lru_cache(1)(lambda _: read_claim_summary(folder) or ClaimSummary({}, [], {}))

    @property
    def summary(self) -> ClaimSummary:
        return self._summary_of(summary_stamp(self._folder))

    def records(self) -> list[ClaimRecord]:
        """Return the claims in the order of the queue."""
        with self._lock:
            records = self._ledger.claims.records().values()
        return in_queue_order(records, self.summary.reaches)

    def queue(self) -> dict[str, Any]:
        """Return every claim in short, and the known fact-checks that are going round but have no claim."""
        summary = self.summary
        records = self.records()
        claims = [_in_short(record, summary.reaches.get(record.id)) for record in records]
        return {"claims": claims, "offers": self._offers(summary.circulating, records)}

    def claim(self, id_: int) -> dict[str, Any]:
        """Return all that the page shows of one claim, apart from its posts."""
        with self._lock:
            record = ClaimChanges(self._ledger).record(id_)
            changes = [change for change in self._ledger.claims.changes(id_) if not change.is_undone]
        edits = [[change.action, change.who, change.when] for change in changes if change.action != "answer"]
        reach = self.summary.reaches.get(id_)
        shown = record._asdict() | {"changes": edits[-CHANGES:], "words": None, "chart": None}
        if reach:
            shown |= {"words": in_words(reach), "spreaders": reach.spreaders}
        if reach and reach.chart:
            bars = [[reach.chart.date_of(bar), bar.posts, bar.spreading] for bar in reach.chart.bars]
            shown["chart"] = {"step": reach.chart.step_in_words, "bars": bars}
        return shown

    def _offers(self, circulating: Mapping[str, int], records: Iterable[ClaimRecord]) -> list[dict[str, Any]]:
        followed = {check for record in records for check in record.fact_checks}
        ids = [id_ for id_ in circulating if id_ not in followed][:OFFERS]
        with self._lock:
            checks = self._ledger.stories.checks_of(ids)
            fields = {id_: ClaimChanges(self._ledger).fields_from(id_) for id_ in checks}
        return [
            {"id": id_, "posts": circulating[id_], "check": shown_fact_check(checks[id_]), **fields[id_]}
            for id_ in checks
        ]


def _in_short(record: ClaimRecord, reach: Reach | None) -> dict[str, Any]:
    shown = {"id": record.id, "wording": record.wording, "verdict": record.verdict, "done": record.done}
    if reach is None:
        return shown | {"count": BEING_SOUGHT, "growth": "", "rising": False, "timeline": []}
    words = in_words(reach)
    timeline = []
    if reach.chart:
        timeline = [bar.posts for bar in reach.chart.bars]
    return shown | {"count": words["count"], "growth": words["growth"], "rising": reach.is_rising, "timeline": timeline}
