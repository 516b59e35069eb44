"""Having a learner encode its posts in a thread, so that the refits need not wait."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait

from datamodules.features.encoder import Encoding
from lightning_modules import KernelDetector
from rumorsift import console
from rumorsift.app.shared_status import SharedStatus
from rumorsift.learner.active_learner import ActiveLearner
from rumorsift_core.links import without_links

MANY_POSTS = 200
"""More new posts than this are encoded in the background."""
ENCODER_RETRY_SECONDS = 20

MakeLearner = Callable[[], ActiveLearner]


def unread_posts(learner: ActiveLearner) -> int:
    """Return how many distinct texts the learner's encoder has yet to read."""
    model, data = learner.model, learner.data
    assert isinstance(model, KernelDetector) and model.encoder
    model.localise(data.language)
    texts = data.posts["text"].iloc[len(data.posts) - data.unprepared :].tolist()
    encoder = model.encoder.frozen.within(learner.arithmetic(learner.device))
    encoding = Encoding(encoder, learner.device)
    return encoding.count_lacking(map(without_links, texts))


class BackgroundEncoding:
    """Encodes a learner's posts at the start, and again whenever many have joined.

    Args:
        make: Makes the learner, in the thread.
        status: Where a fault of the disk is told.
        before: Called with the learner, in the thread, each time that it is about to encode.

    Attributes:
        state: What it is doing, as the end of a sentence about the encoder.
    """

    def __init__(
        self, make: MakeLearner, status: SharedStatus, before: Callable[[ActiveLearner], None] = lambda _: None
    ) -> None:
        self._make, self._status, self._before = make, status, before
        self._learner: ActiveLearner | None = None
        self._begin()

    @property
    def has_failed(self) -> bool:
        return self._ready.done() and self._ready.exception() is not None

    def wait(self, seconds: float | None = None) -> None:
        wait([self._ready], seconds)

    def learner(self) -> ActiveLearner | None:
        """Return the learner if it has few posts left to encode, or none."""
        if not self._ready.done() or self.has_failed:
            return None
        learner = self._ready.result()
        self._status.patiently(learner.catch_up)
        if learner.data.unprepared <= MANY_POSTS:
            return learner
        self._begin()
        self.wait(2)  # they may all be in the cache
        return self.learner()

    def _begin(self) -> None:
        self._ready: Future[ActiveLearner] = Future()
        self.state = "is loading"
        threading.Thread(target=self._encode, daemon=True).start()

    def _encode(self) -> None:
        while not self._ready.done():
            try:
                learner = self._learner = self._learner or self._make()
                self._before(learner)
                learner.data.extractor.progress = self._show_progress
                learner.prepare()
                learner.data.extractor.progress = None
                self._ready.set_result(learner)
            except Exception as error:
                # A stand-in gives up, since the run's own encoder waits for it.
                if isinstance(error, OSError) and not (self._learner and self._learner.is_stand_in):
                    self.state = f"will try again, after this: {console.one_line(error)}"
                    time.sleep(ENCODER_RETRY_SECONDS)
                else:
                    self.state = f"failed: {console.one_line(error)}"
                    self._ready.set_exception(error)

    def _show_progress(self, share: float) -> None:
        self.state = f"has read {share:.0%} of the text"
