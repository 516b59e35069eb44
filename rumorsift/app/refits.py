"""The process that refits the model whenever the ledger has news, so that the page never waits."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from multiprocessing.sharedctypes import RawArray, RawValue
from typing import TypeVar

from tqdm import tqdm

from datamodules.errors import InputError
from rumorsift import console
from rumorsift.app.leads import find_leads
from rumorsift.learner.active_learner import ActiveLearner
from rumorsift.processes import end_with_parent

PICKS = 50
"""Enough to last through a slow refit."""
MANY_POSTS = 200
"""More new posts than this are encoded in the background, while the refits go on with the wording alone."""
PATIENCE_SECONDS = 45
"""How long a run that has had the encoder waits for it, before it falls back on the wording."""
WORDING_ALONE = "Until it is done, scores come from the wording alone."
RETRY_SECONDS, ENCODER_RETRY_SECONDS = 2, 20
T = TypeVar("T")

MakeLearner = Callable[[], ActiveLearner]


class SharedStatus:
    """What the process tells the page, in shared memory with no lock, which a kill could leave held."""

    def __init__(self) -> None:
        self._message, self._stall = RawArray("c", 1000), RawArray("c", 1000)
        self.caught_up_at, self.stalled_at = RawValue("d", 0), RawValue("d", 0)

    def tell(self, words: str) -> None:
        self._message.value = words.encode()[:999]

    def read(self) -> str:
        return (self._stall.value or self._message.value).decode(errors="ignore")

    def patiently(self, work: Callable[[], T]) -> T:
        """Try until the disk lets the work through, as it will once someone has made room."""
        while True:
            try:
                result = work()
            except OSError as error:
                words = f"The model cannot save its work, and will go on when it can: {console.one_line(error)}"
                self._stall.value, self.stalled_at.value = words.encode()[:999], time.time()
                time.sleep(RETRY_SECONDS)
            else:
                self._stall.value = b""
                return result


class Refits:
    """The page's handle on that process.

    Args:
        main: Makes the learner, in the process.
        stand_in: Makes one that reads the wording alone, if the main one needs an encoder.
    """

    def __init__(self, main: MakeLearner, stand_in: MakeLearner | None) -> None:
        self._learners = main, stand_in
        self.start()

    def start(self) -> None:
        self.status = SharedStatus()
        self.status.tell("The model is starting.")
        context = multiprocessing.get_context("spawn")
        self._process = context.Process(target=_learn, args=(*self._learners, self.status), daemon=True)
        self._process.start()

    def news(self) -> str:
        """Return what a person should know of the model, if anything."""
        message = self.status.read()
        if self.is_alive():
            return message
        return f"The model has stopped, but answers are still saved. {'' if 'starting' in message else message}"

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def stop(self) -> None:
        """End it. A round commits whole or not at all, so any moment will do."""
        if self._process.pid:
            self._process.kill()
            self._process.join()


def _learn(main: MakeLearner, stand_in: MakeLearner | None, status: SharedStatus) -> None:
    end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server stops us
    tqdm.set_lock(threading.RLock())  # its own is a named semaphore, which a kill would leave behind
    console.prepare()
    console.quieten_libraries()
    if hasattr(os, "nice"):
        os.nice(10)
    try:
        learner = status.patiently(stand_in or main)
        encoder = _Background(main, status, learner) if stand_in else None
        if not encoder:
            status.tell("")
        while True:
            started, ready = time.time(), encoder and encoder.learner()
            if not status.patiently(lambda: _refit(ready or learner, is_stand_in=bool(encoder and not ready))):  # noqa: B023
                time.sleep(0.1)
            status.caught_up_at.value = started
    except (InputError, OSError) as error:
        status.tell(console.one_line(error))
        console.say(f"The model has stopped: {console.one_line(error)}")


def _refit(learner: ActiveLearner, is_stand_in: bool) -> bool:
    learner.catch_up()
    if has_news := learner.has_news:
        learner.fit(PICKS, is_stand_in)
        learner.ledger.leads = find_leads(learner)
    elif learner.model.version is None:
        learner.prepare()  # so that the first answer is learnt at once
    if not learner.ledger.round_count() and not learner.questions.picks() and learner.questions.draw(1):
        learner.pick_first(PICKS, learner.new_trainer)  # until there are picks, the page shows random posts
    return has_news


class _Background:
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
        self._status.tell(f"The encoder is loading. {WORDING_ALONE}")
        threading.Thread(target=self._encode, daemon=True).start()

    def _encode(self) -> None:
        tell = self._status.tell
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
        self._status.tell(f"The encoder has read {share:.0%} of the text. {WORDING_ALONE}")
