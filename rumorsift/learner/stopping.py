"""The figures of the stopping rule: whether the predictions still move, and whether asking still finds anything."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from sklearn.metrics import cohen_kappa_score

from rumorsift_core.run.facts import Guesses
from rumorsift_core.run.nearness import WINDOW
from rumorsift_core.run.questions import Plan, Questions

PROBE = 5000
KEEP_EVERY = 10
MIN_MINORITY = 10
"""Kappa is noise where fewer posts than this are outside the commonest class."""
MIN_FINDS = 4
"""The rate of finds is taken over enough questions to hold this many, so a rare class needs a long dry spell."""


def stopping_figures(
    questions: Questions, plan: Plan, predicted: pd.Series, watched: str | None, earlier: list[Guesses]
) -> tuple[dict[str, float | None], list[Guesses]]:
    """Return a round's ``agreement`` and ``finds``, and the predictions to keep for later rounds.

    Only answers to the model's own questions count. Posts that a person sought, such as the likeliest misinformation,
    mostly confirm the model, and would make any model look settled.

    Args:
        questions: The labelling so far.
        plan: The round's plan.
        predicted: Each pool post's class, by id, as a categorical.
        watched: The misinformation class. With None, any class may be it.
        earlier: The predictions of earlier rounds on the same posts and with the same settings.
    """
    labels = plan.labels
    picks = questions.ledger.picks.of(labels)
    outcomes = [(picks[id_].predicted, labels[id_]) for id_ in questions.asked if id_ in picks and picks[id_].strategy]
    classes = list(predicted.cat.categories)
    if watched is not None:
        classes = [watched]
    unlabelled = predicted[~predicted.index.isin(list(labels))]
    known = Counter(labels.values()) + Counter(unlabelled.value_counts().to_dict())
    next_questions = min(WINDOW, len(unlabelled))
    finds = max(next_questions * find_rate(outcomes, name) / max(1, known[name]) for name in classes)
    kappa, kept = agreement(earlier, predicted.iloc[-PROBE:], labels, len(outcomes), classes)
    return {"agreement": kappa, "finds": finds}, kept


def agreement(
    earlier: list[Guesses], probe: pd.Series, labelled: Collection[str], count: int, classes: list[str]
) -> tuple[float | None, list[Guesses]]:
    """Return the lowest kappa with the predictions of ``WINDOW`` questions before ``count``, and the guesses to keep.

    That over all posts counts the labels that surprised the model. That over the unlabelled ones cannot be had by
    remembering labels. That of one class against the rest is not drowned by two large classes.
    """
    now = probe.cat.codes.to_numpy()
    earlier = [guesses for guesses in earlier if guesses.questions <= count]  # labels can be undone
    old = [guesses for guesses in earlier if guesses.questions <= count - WINDOW]
    kept = earlier[max(0, len(old) - 1) :]
    if not kept or count >= kept[-1].questions + KEEP_EVERY:
        kept.append(Guesses(count, now.tolist()))
    if not old:
        return None, kept
    then = np.array(old[-1].classes)
    kappas = [_kappa(then, now)]
    kappas += [_kappa(then == code, now == code) for code in probe.cat.categories.get_indexer(classes)]
    is_unlabelled = ~probe.index.isin(list(labelled))
    minority = is_unlabelled.sum() - np.bincount(now[is_unlabelled], minlength=1).max()
    if minority >= MIN_MINORITY:
        kappas.append(_kappa(then[is_unlabelled], now[is_unlabelled]))
    return min(kappas), kept


def _kappa(then: np.ndarray, now: np.ndarray) -> float:
    if len(np.union1d(then, now)) < 2:
        return 0.0  # a constant answer agrees with itself only by chance
    return cohen_kappa_score(then, now)


def find_rate(outcomes: Sequence[tuple[str | None, str]], name: str) -> float:
    """Return the share of the latest questions, each a prediction and its answer, that found that class unflagged."""
    ages = [age for age, (guess, label) in enumerate(reversed(outcomes), start=1) if label == name != guess]
    span = len(outcomes)
    if len(ages) >= MIN_FINDS:
        span = ages[MIN_FINDS - 1]
    span = max(WINDOW, span)
    return max(MIN_FINDS, sum(age <= span for age in ages)) / span
