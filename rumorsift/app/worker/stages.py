"""Which learner the page fits while its posts are encoded: the wording's, a small encoder's, then the run's own."""

import time
from contextlib import suppress
from typing import NamedTuple

from rumorsift.app.encoding import BackgroundEncoding, MakeLearner, unread_posts
from rumorsift.app.shared_status import SharedStatus
from rumorsift.learner.active_learner import ActiveLearner
from rumorsift_core.errors import InputError

SLOW_POSTS = 1000
"""The small encoder goes first only if the run's own has more posts than this to read, on a CPU."""
SMALL_POSTS = 2.5
"""It is five times as fast, so with up to this many posts for each of those it takes at most half as long."""
PATIENCE_SECONDS = 45


class Learners(NamedTuple):
    """What makes each of the page's learners.

    Attributes:
        wording: One that needs no encoder.
        small: One with a quicker encoder than the run's, if there is such an encoder for these posts.
        full: One with the run's own encoder, unless it has none.
    """

    wording: MakeLearner
    small: MakeLearner | None
    full: MakeLearner | None


class Stages:
    """Gives the best learner that is ready, and tells the page which that is.

    Attributes:
        wording: The learner that is always ready.
    """

    def __init__(self, learners: Learners, status: SharedStatus) -> None:
        self.wording, self._make_small, self._status = status.patiently(learners.wording), learners.small, status
        self.wording.is_stand_in = learners.full is not None
        self._small: BackgroundEncoding | None = None
        self._full = BackgroundEncoding(learners.full, status, self._small_first) if learners.full else None

    def wait_for_encoder(self) -> None:
        """If the run's scores came from an encoder, give one a while to be ready, so that they do not get worse."""
        saved, deadline = self.wording.ledger.model, time.monotonic() + PATIENCE_SECONDS
        while self._full and saved and saved.init_args.get("encoder") and time.monotonic() < deadline:
            if self.best() is not self.wording or self._full.has_failed:
                break
            self._status.model.tell(f"The encoder {self._full.state}.")
            self._full.wait(0.1)

    def best(self) -> ActiveLearner:
        """Return that learner."""
        full, small, tell = self._full, self._small, self._status.model.tell
        if learner := full.learner() if full else self.wording:
            self._small = None  # which frees its memory
            tell("")
            return learner
        assert full
        learner = small.learner() if small else None
        basis = "a smaller encoder" if learner else "the wording alone"
        if full.has_failed:
            tell(f"Scores come from {basis}, as the encoder {full.state}")
        elif small and not learner and not small.has_failed:
            tell(f"A small, quick encoder {small.state}. Until it is done, scores come from {basis}.")
        else:
            tell(f"The encoder {full.state}. Until it is done, scores come from {basis}.")
        return learner or self.wording

    def _small_first(self, full: ActiveLearner) -> None:
        """Keep the run's own encoder waiting while the small one reads the posts, if that is worth the wait."""
        if not self._make_small or full.device.type != "cpu" or (unread := unread_posts(full)) <= SLOW_POSTS:
            return
        if not self._small:
            # No fault of the small one may hold up the run's own, which a machine with no network may have alone.
            with suppress(InputError, OSError):
                if unread_posts(small := self._make_small()) <= SMALL_POSTS * unread:
                    small.is_stand_in = True
                    self._small = BackgroundEncoding(lambda: small, self._status)
        if self._small:
            self._small.wait()
