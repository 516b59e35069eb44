"""The page's handle on the process that refits the model, so that the page never waits."""

import multiprocessing
import threading
import time
from contextlib import suppress
from itertools import count
from typing import Any

from rumorsift.app.shared_status import SharedStatus
from rumorsift.app.stages import Learners
from rumorsift.app.team import Team
from rumorsift.app.worker import work
from rumorsift_core.errors import InputError, require

ANSWER_SECONDS = 45


class Refits:
    """Starts that process, asks it questions, and ends it.

    Args:
        learners: What makes its learners, in the process.
        team: The people who label.
    """

    def __init__(self, learners: Learners, team: Team) -> None:
        self._arguments, self._asking, self._numbers = (learners, team), threading.Lock(), count()
        self.start()

    def start(self) -> None:
        self.status = SharedStatus()
        self.status.model.tell("The model is starting.")
        self.status.stories.tell("The posts are being grouped.")
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=work, args=(*self._arguments, self.status, theirs), daemon=True)
        self._process.start()
        theirs.close()

    def ask(self, question: str, *arguments: Any) -> Any:
        """Return what the method of ``Worker`` with that name does."""
        deadline, number, pipe = time.monotonic() + ANSWER_SECONDS, next(self._numbers), self._pipe
        require(self._asking.acquire(timeout=ANSWER_SECONDS), "The model is busy: try again in a moment.")
        try:
            with suppress(EOFError, OSError):
                pipe.send((number, question, arguments))
                while pipe.poll(max(0, deadline - time.monotonic())):
                    answered, fault, result = pipe.recv()
                    if answered == number:  # and not an earlier question, which was given up
                        require(not fault, fault)
                        return result
                raise InputError("The model is busy: try again in a moment.")
            raise InputError("That needs the model, which has stopped.")
        finally:
            self._asking.release()

    def news(self) -> str:
        """Return what a person should know of the model, if anything."""
        message = self.status.of_model()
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
