"""Which learner the page fits while its posts are encoded: the wording's, a small encoder's, then the run's own."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

import pandas as pd

from datamodules.features.encoder import FrozenEncoder
from lightning_modules.kernel_detector import frozen_encoder
from rumorsift.app.worker.encoding import RETRY_SECONDS, BackgroundEncoding
from rumorsift.app.worker.reporter import Reporter, say_once
from rumorsift.app.worker.stand_in import StandIn
from rumorsift.learner.active_learner import ActiveLearner
from rumorsift_core.errors import InputError
from rumorsift_core.language import ENGLISH_ENCODER, SMALL_ENGLISH_ENCODER, encoder_for

MANY_POSTS = 200
"""More new posts than this are encoded in the background."""
SLOW_POSTS = 1000
"""The small encoder goes first only if the run's own has more posts than this to read, on a CPU."""
SMALL_POSTS = 2.5
"""It is five times as fast, so with up to this many posts for each of those it takes at most half as long."""
PATIENCE_SECONDS = 45
MOMENT_SECONDS = 2
"""New posts that are encoded this soon are waited for, which is better than a round of worse scores."""


class Learners(Protocol):
    """Makes the page's learners."""

    @property
    def model_settings(self) -> Mapping[str, Any]:
        """The arguments of the run's own model."""

    def open(self, held_out: pd.DataFrame) -> None:
        """Take up the run that the server has filled, whose table has these test and validation posts."""

    def make(self, **changes: Any) -> ActiveLearner:
        """Return the run's own learner or, with other settings for its model, a ``StandIn``."""


class Stage:
    """A learner with an encoder. The main thread makes and starts it, once another has encoded its posts.

    Args:
        make: Makes the learner.
        encoding: Reads the posts with the same encoder.
        reporter: Where a fault of the disk is told.
        before: Is called in that other thread with the texts, each time that it is about to encode.

    Attributes:
        posts: All the posts that there were when it last began to encode.
    """

    def __init__(
        self,
        make: Callable[[], ActiveLearner],
        encoding: BackgroundEncoding,
        reporter: Reporter,
        before: Callable[[pd.Series], None] | None = None,
    ) -> None:
        self.encoding = encoding
        self._make = make
        self._reporter = reporter
        self._before = before
        self._learner: ActiveLearner | None = None
        self.posts = pd.DataFrame()
        self._retry_at = 0.0

    def encode(self, posts: pd.DataFrame, first: int = 0) -> None:
        """Have the posts from that row on encoded in the background."""
        self.posts = posts
        self.encoding.begin(posts["text"].iloc[first:], self._before)

    def learner(self) -> ActiveLearner | None:
        """Return the learner if it has few posts left to encode, or none. Only the main thread may ask."""
        if not self.encoding.is_done or time.monotonic() < self._retry_at:
            return None
        if self._learner:
            self._reporter.patiently(self._learner.cycle.catch_up)
        try:
            return self._started_learner()
        except Exception as error:  # the earlier stage goes on
            self.encoding.will_retry(error)
            self._retry_at = time.monotonic() + RETRY_SECONDS
            return None

    def _started_learner(self) -> ActiveLearner | None:
        if self._learner is None:
            self._learner = self._make()
        learner = self._learner
        view = learner.data.view
        if learner.model.version and view.unprepared <= MANY_POSTS:
            return learner
        first = len(view.posts) - view.unprepared
        # Posts that have just been encoded are not handed over again, whatever has become of the cache.
        has_grown = view.posts is not self.posts
        if has_grown and self.encoding.count_unread(view.posts["text"].iloc[first:]) > MANY_POSTS:
            self.encode(view.posts, first)
            self.encoding.wait(MOMENT_SECONDS)
            if not self.encoding.is_done:
                return None
        learner.prepare()
        return learner


class Stages:
    """Gives the best learner that is ready, and tells the page which that is.

    Attributes:
        wording: The learner that needs no encoder, and so is always ready.
    """

    def __init__(self, learners: Learners, reporter: Reporter) -> None:
        self._learners = learners
        self._reporter = reporter
        self._small: Stage | None = None
        self._full: Stage | None = None
        name = learners.model_settings["encoder"]
        if name is None:
            self.wording = reporter.patiently(learners.make)
            return
        self.wording = reporter.patiently(partial(learners.make, encoder=None))
        if name == "auto":
            name = encoder_for(self.wording.data.language)
        self._device = self.wording.device
        self._arithmetic = reporter.patiently(partial(self.wording.cycle.arithmetic, self._device))
        before = None
        if name == ENGLISH_ENCODER and self._device.type == "cpu":
            before = self._small_first
        encoding = BackgroundEncoding(partial(self._frozen, encoder=name), self._device, is_patient=True)
        self._full = Stage(learners.make, encoding, reporter, before)
        self._full.encode(self.wording.data.posts)

    def wait_for_encoder(self) -> None:
        """If the run's scores came from an encoder, give one a while to be ready, so that they do not get worse."""
        saved = self.wording.run.ledger.model
        if not (self._full and saved and saved.init_args.get("encoder")):
            return
        encoding = self._full.encoding
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline and not encoding.has_failed and self._ready_learner() is self.wording:
            self._reporter.update(model=f"The encoder {encoding.state}.")
            time.sleep(0.1)

    def best(self) -> ActiveLearner:
        """Return that learner. Only the main thread may ask."""
        learner = self._ready_learner()
        self._reporter.update(model=self._news(learner))
        return learner

    def _ready_learner(self) -> ActiveLearner:
        if self._full is None:
            return self.wording
        learner = self._full.learner()
        if learner:
            self._small = None  # which frees its memory
        elif self._small:
            learner = self._small.learner()
        return learner or self.wording

    def _news(self, learner: ActiveLearner) -> str:
        if self._full is None or not isinstance(learner, StandIn):
            return ""
        full = self._full.encoding
        small = self._small
        basis = "a smaller encoder"
        if learner is self.wording:
            basis = "the wording alone"
        if full.has_failed:
            news = f"Scores come from {basis}, as the encoder {full.state}"
            say_once(news)
            return news
        if learner is self.wording and small and not small.encoding.has_failed:
            return f"A small, quick encoder {small.encoding.state}. Until it is done, scores come from {basis}."
        return f"The encoder {full.state}. Until it is done, scores come from {basis}."

    def _frozen(self, **changes: Any) -> FrozenEncoder:
        return frozen_encoder({**self._learners.model_settings, **changes}).within(self._arithmetic)

    def _small_first(self, texts: pd.Series) -> None:
        """Keep the run's own encoder waiting while the small one reads the posts, if that is worth the wait."""
        assert self._full
        unread = self._full.encoding.count_unread(texts)
        if unread <= SLOW_POSTS:
            return
        if self._small is None:
            # No fault of the small one may hold up the run's own, which a machine with no network may have alone.
            with suppress(InputError, OSError):
                self._begin_small(unread)
        if self._small:
            self._small.encoding.wait()

    def _begin_small(self, unread: int) -> None:
        assert self._full
        changes = {"encoder": SMALL_ENGLISH_ENCODER, "revision": None}
        encoding = BackgroundEncoding(partial(self._frozen, **changes), self._device, is_patient=False)
        posts = self._full.posts
        if encoding.count_unread(posts["text"]) <= SMALL_POSTS * unread:
            small = Stage(partial(self._learners.make, **changes), encoding, self._reporter)
            small.encode(posts)
            self._small = small
