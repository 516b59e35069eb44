"""Advisers that are asked post by post, and which posts to spend their budget on. Only rank 0 asks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from rumorsift_core.advice import Opinion
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.run import Run
from rumorsift_core.run.scores import current_scores

FIRST_SHARE = 0.5
"""Of a budget that is smaller than the posts, this share is spent at once, on random posts."""
SPENT_BY = 100
"""The rest is spent as labels come in, up to this many, on the posts that the model is least sure of."""


class Reply(NamedTuple):
    """What an adviser made of a post. Its opinion is empty if it refused, or gave no class."""

    post: str
    opinion: Opinion
    tokens: int = 0


class Adviser(ABC):
    """Gives advice when it is asked, as an ``LLM`` does."""

    name: str
    """What its advice is saved under. Whatever changes its opinions must change this."""
    budget: int | None = None
    """How many of a run's posts it may be asked about."""

    def begin(self, classes: Sequence[str], count: int, say: Callable[[str], None]) -> None:  # noqa: B027
        """Refuse a run's classes if they are not its own, and say what will become of up to ``count`` posts."""

    @abstractmethod
    def replies(self, texts: Mapping[str, str], classes: Sequence[str]) -> Iterator[Reply]:
        """Yield a reply for each of these texts, which are given by post, in any order."""


def posts_left(run: Run, adviser: Adviser) -> int:
    """Return how many more of a run's posts an adviser may be asked about."""
    count = run.snapshot.split.target_size - len(run.ledger.advice.replied(adviser.name))
    if adviser.budget is not None:
        count = min(count, adviser.budget - run.ledger.advice.reply_count(adviser.name))
    return max(0, count)


def wanted_texts(run: Run, adviser: Adviser, limit: int | None = None) -> dict[str, str]:
    """Return the texts to ask an adviser about now, by post, the most wanted first."""
    split = run.snapshot.split
    labels = run.questions.labels
    count = posts_left(run, adviser)
    others: Sequence[str] = split.pool
    if adviser.budget is not None and adviser.budget < split.target_size:
        spent = run.ledger.advice.reply_count(adviser.name)
        share = min(1, FIRST_SHARE + (1 - FIRST_SHARE) * len(labels) / SPENT_BY)
        count = min(count, max(0, round(share * adviser.budget) - spent))
        if count and spent >= FIRST_SHARE * adviser.budget:
            others = [*_most_doubtful_first(run.ledger), *split.pool]
    if limit is not None:
        count = min(count, limit)
    if not count:
        return {}

    # Only the posts that have labels show what its advice is worth.
    replied = run.ledger.advice.replied(adviser.name)
    posts = dict.fromkeys(chain(labels, run.questions.picks(), others, split.validation, split.test))
    texts = run.snapshot.posts["text"]
    return texts[list(islice((post for post in posts if post not in replied and post in texts.index), count))].to_dict()


def save_reply(ledger: Ledger, adviser: Adviser, reply: Reply) -> None:
    """Store a reply at once, so that a kill loses none that was paid for."""
    ledger.advice.save(adviser.name, "asked", {reply.post: reply.opinion}, {reply.post: reply.tokens})


def consult(run: Run, adviser: Adviser, passed_over: Container[str]) -> set[str]:
    """Ask about the posts that are wanted now, and wait for the replies. Return the posts that got none."""
    with run.locked():
        run.catch_up()
        texts = {post: text for post, text in wanted_texts(run, adviser).items() if post not in passed_over}
        unanswered = set(texts)
        if texts:
            for reply in adviser.replies(texts, run.questions.classes):
                save_reply(run.ledger, adviser, reply)
                unanswered.discard(reply.post)
    return unanswered


def _most_doubtful_first(ledger: Ledger) -> list[str]:
    probabilities = current_scores(ledger).filter(regex="^p_")
    if probabilities.empty:
        return []
    second, first = np.sort(probabilities.to_numpy(), axis=1)[:, -2:].T
    return probabilities.index[np.argsort(first - second, kind="stable")].tolist()
