"""The claims' side of the worker: their posts, their figures and their next questions."""

import threading
import time
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from rumorsift.app.messages import AskAboutClaim, ClaimQuestion
from rumorsift.app.worker.reporter import Reporter
from rumorsift.stories.claims.follower import ClaimFollower
from rumorsift.stories.claims.likeness import Pool
from rumorsift.stories.claims.model import ClaimModel
from rumorsift.stories.claims.queue import ClaimSummary, save_claim_summary, summary_stamp
from rumorsift.stories.claims.tally import Counted, Tally
from rumorsift_core.errors import InputError
from rumorsift_core.run.claims import ClaimChanges
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.storage import LEDGER

AT_ONCE = 10
"""The figures are saved after this many claims, so that one which a person is working on does not wait for all."""
PATIENCE = 3
PATIENCE_WHILE_ANSWERING = 20
"""New posts and scores wait this many times as long as the last pass over the claims took."""
ANSWERING_SECONDS = 10
LONGEST_REST_SECONDS = 60
WAIT_SECONDS = 10
NOT_YET = "There are no questions until the posts have been read. Try again in a moment."


class Rows(NamedTuple):
    """The pool's rows, and how many seem to repeat each known fact-check."""

    tally: Tally
    circulating: dict[str, int]


class Pace:
    """Says when to go over all the claims again. While posts keep coming, that could otherwise take all the time."""

    def __init__(self) -> None:
        self.asked_at = 0.0
        self.began_at = 0.0
        self.seconds_of_work = 0.0

    def is_due(self, now: float) -> bool:
        patience = PATIENCE
        if now - self.asked_at < ANSWERING_SECONDS:
            patience = PATIENCE_WHILE_ANSWERING
        return now - self.began_at >= min(patience * self.seconds_of_work, LONGEST_REST_SECONDS)

    def begin(self, now: float) -> None:
        self.began_at = now
        self.seconds_of_work = 0


class ClaimKeeper:
    """One thread calls ``step`` again and again, and others may ask for questions meanwhile.

    Attributes:
        latest_pool: The posts to look among. The stories' thread sets it, while there are claims.
    """

    def __init__(self, folder: Path, reporter: Reporter) -> None:
        self.latest_pool: Pool | None = None
        self._latest_rows: Rows | None = None
        self._pool: Pool | None = None
        self._rows: Rows | None = None
        self._pace = Pace()
        self._has_more = False

        self._folder = folder
        self._reporter = reporter
        self._ledger = Ledger(folder / LEDGER)
        self._follower = ClaimFollower(self._ledger)
        self._asking_ledger = Ledger(folder / LEDGER)
        self._asking = threading.Lock()

        self._tally: Tally | None = None
        self._counted: dict[int, Counted] = {}
        self._versions: dict[int, int] = {}
        self._saved_stamp: int | None = None

    def offer(self, tally: Tally, matches: pd.Series) -> None:
        """Take the rows as they are now, and the id of the known fact-check that each seems to repeat."""
        self._latest_rows = Rows(tally, matches.value_counts().to_dict())

    def question(self, job: AskAboutClaim) -> ClaimQuestion:
        """Return the post to ask about next."""
        self._pace.asked_at = time.time()
        deadline = time.monotonic() + WAIT_SECONDS
        while self.latest_pool is None and time.monotonic() < deadline:  # as it is just after the first claim is made
            time.sleep(0.02)
        pool = self._pool or self.latest_pool
        if pool is None:
            raise InputError(NOT_YET)
        with self._asking:
            record = ClaimChanges(self._asking_ledger).record(job.claim)
            answers = self._asking_ledger.claims.answers(job.claim)
        posts = ClaimModel(pool, record, answers).questions(1, job.taken)
        return ClaimQuestion(next(iter(posts), None), sum(answer.is_judged for answer in answers.values()))

    def step(self) -> bool:
        """Bring a few claims up to date, and return whether more may be waiting.

        A claim that could not be sought says so in its figures, so nothing need wait for it.
        """
        started = time.time()
        is_same = self._pool is self.latest_pool and self._rows is self._latest_rows
        is_new_pass = not self._has_more and (is_same or self._pace.is_due(started))
        if is_new_pass:
            self._pool = self.latest_pool
            self._rows = self._latest_rows
            self._pace.begin(started)
        is_of_pass = is_new_pass or self._has_more
        self._has_more = False
        try:
            updated = []
            if self._pool:
                updated = self._follower.update(self._pool, most=AT_ONCE)
            self._sum_up(updated)
            self._has_more = len(updated) == AT_ONCE
        finally:
            if is_of_pass:
                self._pace.seconds_of_work += time.time() - started
            if not self._has_more:
                self._reporter.update(followed_at=self._pace.began_at)
        self._reporter.update(claims="")
        return self._has_more

    def _sum_up(self, updated: list[int]) -> None:
        """Save the figures, if they are out of date or lost."""
        if self._rows is None:
            return
        tally, circulating = self._rows
        stored = self._ledger.claims
        versions = stored.versions()
        changed = {*updated, *(claim for claim, _ in versions.items() - self._versions.items())}
        if tally is self._tally and not changed and summary_stamp(self._folder) == self._saved_stamp:
            return
        counted = {}
        for claim in stored.records():
            if tally is self._tally and claim in self._counted and claim not in changed:
                counted[claim] = self._counted[claim]
            else:
                counted[claim] = tally.count(self._ledger, claim)
        reaches = {claim: one.reach for claim, one in counted.items()}
        self._tally = None  # until they are saved
        save_claim_summary(self._folder, ClaimSummary(reaches, tally.covered_stories(counted.values()), circulating))
        self._tally = tally
        self._counted = counted
        self._versions = versions
        self._saved_stamp = summary_stamp(self._folder)
