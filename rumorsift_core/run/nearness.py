"""How near a run is to its stopping point."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from rumorsift_core.figures import counted
from rumorsift_core.run.estimates import MIN_CHECKS, is_informative

WINDOW = 50
"""The model is compared with itself this many questions ago."""
USUAL_QUESTIONS = 175
"""About how many a run needs, which is all that there is to go by until the model has been compared with itself."""


class Unmet(NamedTuple):
    """A condition of the stopping rule: what it waits for, and the likely share of its questions that were asked."""

    wish: str
    progress: float


def nearness(last: Mapping[str, Any], settle: float, asked: int, pool: int, fresh_labels: int) -> tuple[float, str]:
    """Return the progress from 0 to 1, and a sentence on what the rule still waits for.

    The run stops when its slowest condition is met, so the progress is that one's. It is 1 only when all are met.

    Args:
        last: The last round's figures.
        settle: How steady the predictions must be.
        asked: How many of the model's questions have an answer.
        pool: How many posts there are now.
        fresh_labels: How many more labels the posts that joined later need.
    """
    unmet = [*_of_new_posts(last, asked, pool, fresh_labels), *_of_checks(last), *_of_predictions(last, settle, asked)]
    if not unmet:
        return 1.0, "You can stop: the predictions have settled, and questions turn up little new misinformation."
    slowest = min(condition.progress for condition in unmet)
    return min(slowest, 0.99), f"Before you can stop, the model needs {unmet[0].wish}."


def unscored_posts(last: Mapping[str, Any], pool: int) -> int:
    """Return how many posts a pool of that size has gained since the round with these figures."""
    if "unlabelled" not in last:
        return 0
    return pool - last["labels"] - last["unlabelled"]


def _of_new_posts(last: Mapping[str, Any], asked: int, pool: int, wanted: int) -> Iterator[Unmet]:
    progress = _before_comparing(asked)  # new posts make the comparison start again
    if wanted:
        yield Unmet(f"{counted(wanted, 'more label')} among the new posts", progress)
    elif unscored_posts(last, pool):
        yield Unmet("to score the new posts", progress)


def _of_checks(last: Mapping[str, Any]) -> Iterator[Unmet]:
    checks = last.get("checks", 0)
    if checks < MIN_CHECKS and not last.get("estimate"):
        yield Unmet(f"more answers, until {MIN_CHECKS} are random checks (it has {checks})", checks / MIN_CHECKS / 2)
    elif not is_informative(last["estimate"]):
        # A wait for something rare is likely to last as long again.
        yield Unmet("more misinformation to turn up in the random checks", 0.5)


def _of_predictions(last: Mapping[str, Any], settle: float, asked: int) -> Iterator[Unmet]:
    agreement = last.get("agreement")
    if agreement is None:
        yield Unmet("more answers, to see whether its predictions still change", _before_comparing(asked))
        return
    allowed = 1 - settle
    if agreement < settle:
        # What is left to change falls about as the square of the number of questions.
        yield Unmet("steadier predictions", math.sqrt(allowed / (1 - agreement)))
    finds = last.get("finds", math.inf)
    if finds > allowed:
        yield Unmet("more answers, as its questions still turn up unflagged misinformation", allowed / finds)


def _before_comparing(asked: int) -> float:
    return asked / max(USUAL_QUESTIONS, asked + WINDOW)
