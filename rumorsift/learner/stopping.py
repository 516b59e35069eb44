"""The figures of the stopping rule: whether the predictions still move, and whether asking still finds anything."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from sklearn.metrics import cohen_kappa_score

from rumorsift_core.run.nearness import WINDOW
from rumorsift_core.run.questions import Plan, Questions
from rumorsift_core.run.facts import Snapshots

PROBE = 5000
SNAPSHOT_EVERY = 10
MIN_MINORITY = 10
"""Kappa is noise where fewer posts than this are outside the commonest class."""
MIN_FINDS = 4
"""The rate of finds is taken over enough questions to hold this many, so a rare class needs a long dry spell."""


def stopping_figures(
    questions: Questions, plan: Plan, predicted: pd.Series, watched: str | None, basis: str
) -> tuple[dict[str, float | None], Snapshots]:
    """Return a round's ``agreement`` and ``finds``, and the predictions to keep for later rounds.

    Only answers to the model's own questions count. Posts that a person sought, such as the likeliest misinformation,
    mostly confirm the model, and would make any model look settled.

    Args:
        questions: The labelling so far.
        plan: The round's plan.
        predicted: Each pool post's class, by id, as a categorical.
        watched: The misinformation class. With None, any class may be it.
        basis: A name for the posts and settings. Predictions are compared only under the same one.
    """
    labels, picked, history = plan.labels, questions.ledger.picked(plan.labels), questions.ledger.history
    outcomes = [
        (picked[id_].predicted, labels[id_]) for id_ in questions.asked if id_ in picked and picked[id_].strategy
    ]
    unlabelled = predicted[~predicted.index.isin(list(labels))]
    classes = list(predicted.cat.categories) if watched is None else [watched]
    known = Counter(labels.values()) + Counter(unlabelled.value_counts().to_dict())
    finds = max(min(WINDOW, len(unlabelled)) * find_rate(outcomes, name) / max(1, known[name]) for name in classes)
    earlier = history.snapshots if history and history.basis == basis else []
    found, kept = agreement(earlier, predicted.iloc[-PROBE:], labels, len(outcomes), classes)
    return {"agreement": found, "finds": finds}, Snapshots(basis, kept)


def agreement(
    snapshots: list[tuple[int, list[int]]], probe: pd.Series, labelled: Collection[str], count: int, classes: list[str]
) -> tuple[float | None, list[tuple[int, list[int]]]]:
    """Return the lowest kappa with the predictions of ``WINDOW`` questions before ``count``, and the snapshots to keep.

    That over all posts counts the labels that surprised the model. That over the unlabelled ones cannot be had by
    remembering labels. That of one class against the rest is not drowned by two large classes.
    """
    now, unlabelled = probe.cat.codes.to_numpy(), ~probe.index.isin(list(labelled))
    snapshots = [snapshot for snapshot in snapshots if snapshot[0] <= count]  # labels can be undone
    old = [np.array(codes) for asked, codes in snapshots if asked <= count - WINDOW]
    kept = snapshots[max(0, len(old) - 1) :]
    if not kept or count >= kept[-1][0] + SNAPSHOT_EVERY:
        kept.append((count, now.tolist()))
    if not old:
        return None, kept
    then, codes = old[-1], probe.cat.categories.get_indexer(classes)
    pairs = [(then, now), *((then == code, now == code) for code in codes)]
    if unlabelled.sum() - np.bincount(now[unlabelled], minlength=1).max() >= MIN_MINORITY:
        pairs.append((then[unlabelled], now[unlabelled]))
    # A constant answer agrees with itself only by chance.
    return min(cohen_kappa_score(*pair) if len(np.union1d(*pair)) > 1 else 0.0 for pair in pairs), kept


def find_rate(outcomes: Sequence[tuple[str | None, str]], name: str) -> float:
    """Return the share of the latest questions, each a prediction and its answer, that found that class unflagged."""
    ages = [age for age, (guess, label) in enumerate(reversed(outcomes), start=1) if label == name != guess]
    span = max(WINDOW, ages[MIN_FINDS - 1] if len(ages) >= MIN_FINDS else len(outcomes))
    return max(MIN_FINDS, sum(age <= span for age in ages)) / span
