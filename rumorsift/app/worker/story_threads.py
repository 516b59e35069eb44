"""The threads that keep the stories and the known claims up to date, beside the refits."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd
import torch

from rumorsift.app.shared_status import Line, SharedStatus
from rumorsift.app.team import Team
from rumorsift.console import one_line
from rumorsift.learner.active_learner import ActiveLearner
from rumorsift.stories.checked import ClaimFinder
from rumorsift.stories.copies import Copies
from rumorsift.stories.find import story_encoder
from rumorsift.stories.finder import StoryFinder
from rumorsift.stories.summary import save_summary
from rumorsift_core.errors import require
from rumorsift_core.run.facts import StoryEncoder
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.still import StillLedger

PAUSE_SECONDS, RETRY_SECONDS = 0.3, 20


class Encoded(NamedTuple):
    """The encoder that the model uses now and where, how many posts it has read, and whether it stands in."""

    encoder: StoryEncoder
    device: torch.device
    posts: int
    is_stand_in: bool


class StoryThreads:
    """Each thread has a connection of its own to the ledger. A failure is told, and the work is tried again later."""

    def __init__(self, folder: RunFolder, language: str, team: Team, status: SharedStatus) -> None:
        self._folder, self._language, self._team, self._status = folder, language, team, status
        self._ledger, self._claims_ledger = folder.open_ledger(), folder.open_ledger()
        self._snapshot = StillLedger(folder.path)
        self._encoders: dict[ActiveLearner, StoryEncoder] = {}
        self._encoded: Encoded | None = None
        self._finder: StoryFinder | None = None
        self._claims: ClaimFinder | None = None
        self._copies, self._grouping = Copies(self._ledger), threading.Lock()
        self._summed_up: object = None
        _repeat(self._group, status.stories, "The posts could not be grouped")
        if self._claims_ledger.stories.claim_count():
            _repeat(self._match, status.claims, "The known fact-checks could not be matched")

    def offer(self, learner: ActiveLearner, posts: int) -> None:
        """Say which learner fits now, and how many posts it has had, so that their features are in the cache."""
        if learner not in self._encoders:
            settings = learner.config["model"]["init_args"]
            self._encoders[learner] = story_encoder(settings, self._language, learner.arithmetic(learner.device))
        self._encoded = Encoded(self._encoders[learner], learner.device, posts, learner.is_stand_in)

    def search(self, words: str, count: int) -> list[str]:
        """Return the posts that are nearest to these words in meaning. With no encoder there are none."""
        if (encoded := self._encoded) and not encoded.encoder.name and not encoded.is_stand_in:
            return []
        waiting = "Posts of the same meaning can be found once the encoder has read them all."
        require(self._grouping.acquire(timeout=5), waiting)
        try:
            require(self._finder and self._finder.encoder.name and len(self._finder.stories), waiting)
            assert self._finder
            return self._finder.search(words, count)
        finally:
            self._grouping.release()

    def _group(self) -> bool:
        started, ledger, encoded, stored = time.time(), self._ledger, self._encoded, self._ledger.story_encoder
        try:
            # The wording alone never replaces the stories that an encoder made.
            if is_active := encoded and not (encoded.is_stand_in and stored and stored.name):
                with self._grouping:
                    if not self._finder or self._finder.encoder != encoded.encoder:
                        self._finder = StoryFinder(ledger, encoded.encoder, self._copies, encoded.device)
                    self._finder.update(encoded.posts)
            self._sum_up(self._finder.stories if self._finder and is_active else None)
        finally:
            self._status.grouped_at.value = started if encoded else 0
        if encoded:
            is_rough = encoded.is_stand_in and is_active
            self._status.stories.tell("Until the encoder is done, stories go by the wording alone." * bool(is_rough))
        return False

    def _sum_up(self, stories: pd.Series | None) -> None:
        ledger = self._ledger
        self._copies.update()
        state = [
            ledger.answers.entry_count(),
            ledger.rounds.count(),
            ledger.task,
            ledger.story_encoder,
            ledger.revision,
        ]
        state += [ledger.stories.matched_posts(), len(self._copies.frame), stories is not None and len(stories)]
        if ledger.story_encoder and state != self._summed_up:
            stories = pd.Series(ledger.stories.by_post()) if stories is None else stories
            self._snapshot.catch_up()
            hidden = self._team.waiting(self._snapshot)
            save_summary(self._folder.path, self._snapshot, self._copies.frame, stories, hidden)
            self._summed_up = state

    def _match(self) -> bool:
        ledger, line = self._claims_ledger, self._status.claims
        if not self._claims:
            line.tell("The known fact-checks are being read.")
            self._claims = ClaimFinder(ledger, ledger.wanted_encoder or None, self._language)
        has_matched, left = self._claims.update(), ledger.posts.count() - ledger.stories.matched_posts()
        line.tell(f"{left:,} posts have yet to be compared with the known fact-checks." if left > 100 else "")
        return has_matched


def _repeat(step: Callable[[], bool], line: Line, failure: str) -> None:
    """Take the step again and again in a thread, with a pause unless it says that it has more to do."""

    def run() -> None:
        while True:
            try:
                time.sleep(0 if step() else PAUSE_SECONDS)
            except Exception as error:
                line.tell(f"{failure}: {one_line(error)}")
                time.sleep(RETRY_SECONDS)

    threading.Thread(target=run, daemon=True).start()
