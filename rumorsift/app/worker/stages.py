"""Which learner the page fits while its posts are encoded: the wording's, and then the run's own."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Protocol

import pandas as pd

from datamodules.features.encoder import FrozenEncoder
from lightning_modules.kernel_detector import frozen_encoder
from rumorsift.app.worker.encoding import RETRY_SECONDS, BackgroundEncoding
from rumorsift.app.worker.reporter import Reporter
from rumorsift.console import say_once
from rumorsift.learner.active_learner import ActiveLearner
from rumorsift.stories.run_encoder import encoder_name
from rumorsift_core.language import MAIN_SHARE

MANY_POSTS = 200
"""More new posts than this are encoded in the background."""
GROWTH = 1 / MAIN_SHARE
"""Posts that are all in one language must grow this many times before they can count as mixed."""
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

    def localise(self, posts: pd.DataFrame) -> str:
        """Have the next learners go by the language of these posts, unless one was given, and return it."""

    def make(self, **changes: Any) -> ActiveLearner:
        """Return the run's own learner or, with other settings for its model, a ``StandIn``."""


class Stage:
    """A learner with an encoder. The main thread makes and starts it, once another has encoded its posts.

    Args:
        make: Makes the learner.
        encoding: Reads the posts with the same encoder.
        reporter: Where a fault of the disk is told.

    Attributes:
        posts: All the posts that there were when it last began to encode.
    """

    def __init__(self, make: Callable[[], ActiveLearner], encoding: BackgroundEncoding, reporter: Reporter) -> None:
        self.encoding = encoding
        self._make = make
        self._reporter = reporter
        self._learner: ActiveLearner | None = None
        self.posts = pd.DataFrame()
        self._retry_at = 0.0

    def encode(self, posts: pd.DataFrame, first: int = 0) -> None:
        """Have the posts from that row on encoded in the background."""
        self.posts = posts
        self.encoding.begin(posts["text"].iloc[first:])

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
        self._reporter = reporter
        self._learners = learners
        self._full: Stage | None = None
        self._encoder: str | None = None
        self._posts_at_choice = 0
        if learners.model_settings["encoder"] is None:
            self.wording = reporter.patiently(learners.make)
        else:
            self.wording = reporter.patiently(partial(learners.make, encoder=None))
        self._choose_encoder()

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
        self._choose_encoder()
        learner = self._ready_learner()
        self._reporter.update(model=self._news(learner))
        return learner

    def _choose_encoder(self) -> None:
        """Begin with the one that suits the posts, once there are any. Later posts may be in another language."""
        count = self.wording.run.ledger.posts.count()
        settings = self._learners.model_settings
        if settings["encoder"] is None or count <= GROWTH * self._posts_at_choice:
            return
        self._posts_at_choice = count
        self._reporter.patiently(self.wording.cycle.catch_up)
        posts = self.wording.data.posts
        name = encoder_name(settings, self._learners.localise(posts))
        if name == self._encoder:
            return
        self._encoder = name
        device = self.wording.device
        arithmetic = self._reporter.patiently(partial(self.wording.cycle.arithmetic, device))

        def find_encoder() -> FrozenEncoder:
            return frozen_encoder({**settings, "encoder": name}).within(arithmetic)

        self._full = Stage(self._learners.make, BackgroundEncoding(find_encoder, device), self._reporter)
        self._full.encode(posts)

    def _ready_learner(self) -> ActiveLearner:
        if self._full is None:
            return self.wording
        return self._full.learner() or self.wording

    def _news(self, learner: ActiveLearner) -> str:
        if self._full is None or learner is not self.wording:
            return ""
        encoding = self._full.encoding
        if encoding.has_failed:
            news = f"Scores come from the wording alone, as the encoder {encoding.state}"
            say_once(news)
            return news
        return f"The encoder {encoding.state}. Until it is done, scores come from the wording alone."
