"""Encoding the posts in a thread, while the refits go on with the wording alone."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait

from rumorsift import console
from rumorsift.app.shared_status import SharedStatus
from rumorsift.learner.active_learner import ActiveLearner

MANY_POSTS = 200
"""More new posts than this are encoded in the background."""
PATIENCE_SECONDS = 45
"""How long a run that has had the encoder waits for it, before it falls back on the wording."""
WORDING_ALONE = "Until it is done, scores come from the wording alone."
ENCODER_RETRY_SECONDS = 20

MakeLearner = Callable[[], ActiveLearner]


class BackgroundEncoding:
    """Has the main learner encode its posts in a thread, at the start and whenever many have joined."""

    def __init__(self, make: MakeLearner, status: SharedStatus, stand_in: ActiveLearner) -> None:
        self._make, self._status = make, status
        self._learner: ActiveLearner | None = None
        self._begin()
        if (saved := stand_in.ledger.model) and saved.init_args.get("encoder"):
            wait([self._ready], PATIENCE_SECONDS)

    def learner(self) -> ActiveLearner | None:
        """Return the main learner if it has few posts left to encode, or none."""
        if not self._ready.done() or self._ready.exception():
            return None
        learner = self._ready.result()
        self._status.patiently(learner.catch_up)
        if learner.data.unprepared <= MANY_POSTS:
            return learner
        self._begin()
        wait([self._ready], 2)  # they may all be in the cache
        return None if not self._ready.done() else self.learner()

    def _begin(self) -> None:
        self._ready: Future[ActiveLearner] = Future()
        self._status.model.tell(f"The encoder is loading. {WORDING_ALONE}")
        threading.Thread(target=self._encode, daemon=True).start()

    def _encode(self) -> None:
        tell = self._status.model.tell
        while not self._ready.done():
            try:
                learner = self._learner = self._learner or self._make()
                learner.data.extractor.progress = self._show_progress
                learner.prepare()
                learner.data.extractor.progress = None
                tell("")
                self._ready.set_result(learner)
            except OSError as error:
                tell(f"The encoder will try again, after this: {console.one_line(error)}. {WORDING_ALONE}")
                time.sleep(ENCODER_RETRY_SECONDS)
            except Exception as error:
                tell(f"Scores come from the wording alone, as the encoder failed: {console.one_line(error)}")
                self._ready.set_exception(error)

    def _show_progress(self, share: float) -> None:
        self._status.model.tell(f"The encoder has read {share:.0%} of the text. {WORDING_ALONE}")
