"""The thread that asks an LLM for advice, so that neither the page nor the refits wait for its server."""

import threading
import time
from collections.abc import Mapping
from contextlib import closing
from itertools import islice

from datamodules.corpora.table import Table
from rumorsift import console
from rumorsift.app.worker.reporter import Reporter
from rumorsift.console import say_once
from rumorsift.learner.active_learner import ActiveLearner
from rumorsift.learner.advising import Reply, posts_left, save_reply, wanted_texts
from rumorsift.oracles.llm.adviser import LLM
from rumorsift_core.errors import InputError
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.run import Run

LOT = 20
"""It chooses anew after this many posts, so that a post which has just been labelled soon has advice."""
MOST_LOTS = 200
"""Choosing goes through the whole pool, so a large pool has larger lots."""
IDLE_SECONDS = 0.5
FIRST_RETRY_SECONDS = 2
LAST_RETRY_SECONDS = 60


class LLMThread:
    """It has a ``Run`` of its own. A failure is told, and the asking goes on after ever longer pauses.

    Args:
        llm: Whom to ask.
        learner: Any of the page's learners, for its folder, its held-out posts and its seed.
        reporter: What tells the page.
    """

    def __init__(self, llm: LLM, learner: ActiveLearner, reporter: Reporter) -> None:
        self._llm = llm
        self._reporter = reporter
        self._run = Run(learner.run.folder)
        assert isinstance(learner.data, Table)
        self._run.hold_table(learner.data.table, learner.data.seed, with_source=False)
        self._idle_basis: object = None
        self._passed_over: set[str] = set()
        self._replies = 0
        self._total = 0
        self._retry_seconds = FIRST_RETRY_SECONDS

    def start(self) -> None:
        threading.Thread(target=self._ask_for_ever, daemon=True).start()

    def _ask_for_ever(self) -> None:
        while True:
            try:
                self._ask_lot()
            except (InputError, OSError) as error:
                self._pause(console.one_line(error))
            except Exception as error:  # its words are not known to be free of the address
                console.report_crash(error)
                self._pause("Asking the LLM has failed, and the terminal says why")

    def _ask_lot(self) -> None:
        texts = self._next_lot()
        if not texts:
            self._report(is_waiting=False, llm_trouble="")
            time.sleep(IDLE_SECONDS)
            return
        self._report(is_waiting=True)
        unanswered = set(texts)
        with closing(self._llm.replies(texts, self._run.questions.classes)) as replies:
            for reply in replies:
                if keep_reply(self._run.ledger, self._llm, reply, texts[reply.post]):
                    self._replies += 1
                unanswered.remove(reply.post)
                self._retry_seconds = FIRST_RETRY_SECONDS
                self._report(is_waiting=True, llm_trouble="")
        self._passed_over |= unanswered
        if len(unanswered) == len(texts):
            self._pause(f"The LLM's server fails on {len(texts):,} of the posts")

    def _next_lot(self) -> Mapping[str, str]:
        """Return the texts to ask about now. Posts that the server has failed on wait until there are no others."""
        run = self._run
        ledger = run.ledger
        basis = (ledger.posts.count(), ledger.revision, ledger.answers.entry_count(), ledger.advice.version())
        if basis == self._idle_basis:
            return {}
        run.catch_up()
        self._replies = len(ledger.advice.replied(self._llm.name))
        self._total = self._replies + posts_left(run, self._llm)

        size = max(LOT, len(run.questions.pool) // MOST_LOTS)
        wanted = wanted_texts(run, self._llm, size + len(self._passed_over))
        if not wanted:
            self._idle_basis = basis
        untried = [post for post in wanted if post not in self._passed_over]
        return {post: wanted[post] for post in islice(untried or wanted, size)}

    def _pause(self, fault: str) -> None:
        trouble = f"{fault.rstrip('.')}. You can go on labelling, and the LLM will be asked again."
        say_once(trouble)
        self._report(is_waiting=False, llm_trouble=trouble)
        time.sleep(self._retry_seconds)
        self._retry_seconds = min(2 * self._retry_seconds, LAST_RETRY_SECONDS)

    def _report(self, is_waiting: bool, **changes: str) -> None:
        progress = f"The LLM has replied on {self._replies:,} of {self._total:,} posts. {self._llm.usage}"
        awaited_since = 0.0
        if is_waiting:
            awaited_since = time.time()
        self._reporter.update(llm=progress, llm_awaited_since=awaited_since, **changes)


def keep_reply(ledger: Ledger, llm: LLM, reply: Reply, text: str) -> bool:
    """Save a reply, unless its post no longer has the text that was sent. Return whether it was kept."""
    with ledger.transaction():
        save_reply(ledger, llm, reply)  # first, since a write keeps any edit out until the text has been compared
        is_edited = any(post.text != text for post in ledger.posts.find("id", [reply.post]))
        if is_edited:
            ledger.advice.save(llm.name, "asked", {reply.post: None}, {reply.post: reply.tokens})
    return not is_edited
