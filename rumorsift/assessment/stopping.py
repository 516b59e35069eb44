"""The figures of the stopping rule: whether the predictions still move, and whether asking still finds anything."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

WINDOW = 50
"""The model is compared with itself this many questions ago."""
PROBE = 5000
SNAPSHOT_EVERY = 10
MIN_MINORITY = 10
"""Kappa is noise where fewer posts than this are outside the commonest class."""
MIN_FINDS = 4
"""The rate of finds is taken over enough questions to hold this many, so a rare class needs a long dry spell."""


class Progress:
    """What the rule remembers from round to round.

    Only answers to the model's own questions count. Posts that a person sought, such as the likeliest
    misinformation, mostly confirm the model, and would make any model look settled.

    Args:
        saved: What ``saved`` was after the last round, if there was one.
        basis: A name for the posts and settings. Predictions are compared only under the same one.
    """

    def __init__(self, saved: Mapping[str, Any] | None, basis: str) -> None:
        self.basis = basis
        self.snapshots = saved["snapshots"] if saved and saved["basis"] == basis else []
        self.expected: dict[str, str] = dict((saved or {}).get("expected", {}))
        """The class that was predicted for each post when it was last picked."""

    @property
    def saved(self) -> dict[str, Any]:
        return {"basis": self.basis, "snapshots": self.snapshots, "expected": self.expected}

    def update(
        self,
        predicted: pd.Series,
        labels: Mapping[str, str],
        asked: Sequence[str],
        picks: Sequence[str],
        watched: str | None,
    ) -> dict[str, float | None]:
        """Take in a round, and return its figures ``agreement`` and ``finds``.

        Args:
            predicted: Each pool post's class, by id, as a categorical.
            labels: All the labels that the round learnt.
            asked: The ids among them that a person did not seek, in order.
            picks: The posts to ask about next.
            watched: The misinformation class. With None, any class may be it.
        """
        questions = [(self.expected[id_], labels[id_]) for id_ in asked if id_ in self.expected]
        self.expected |= predicted[list(picks)].to_dict()
        unlabelled = predicted[~predicted.index.isin(list(labels))]
        classes = list(predicted.cat.categories) if watched is None else [watched]
        known = pd.Series(list(labels.values())).value_counts().add(unlabelled.value_counts(), fill_value=0)
        ahead = min(WINDOW, len(unlabelled))
        return {
            "agreement": self._agreement(predicted[-PROBE:], labels, len(questions), classes),
            "finds": max(ahead * find_rate(questions, name) / max(1, int(known[name])) for name in classes),
        }

    def _agreement(self, probe: pd.Series, labels: Mapping[str, str], count: int, classes: list[str]) -> float | None:
        """Return the lowest kappa with the predictions of ``WINDOW`` questions ago.

        That over all posts counts the labels that surprised the model. That over the unlabelled ones cannot be had by
        remembering labels. That of one class against the rest is not drowned by two large classes.
        """
        now, unlabelled = probe.cat.codes.to_numpy(), ~probe.index.isin(list(labels))
        snapshots = [snapshot for snapshot in self.snapshots if snapshot[0] <= count]  # labels can be undone
        old = [np.array(snapshot[1]) for snapshot in snapshots if snapshot[0] <= count - WINDOW]
        self.snapshots = snapshots[max(0, len(old) - 1) :]
        if not self.snapshots or count >= self.snapshots[-1][0] + SNAPSHOT_EVERY:
            self.snapshots.append([count, now.tolist()])
        if not old:
            return None
        then, codes = old[-1], probe.cat.categories.get_indexer(classes)
        pairs = [(then, now), *((then == code, now == code) for code in codes)]
        if unlabelled.sum() - np.bincount(now[unlabelled], minlength=1).max() >= MIN_MINORITY:
            pairs.append((then[unlabelled], now[unlabelled]))
        return min(kappa(*pair) for pair in pairs)


def find_rate(questions: Sequence[tuple[str, str]], name: str) -> float:
    """Return the share of the latest questions, each a prediction and its answer, that found that class unflagged."""
    ages = [age for age, (guess, label) in enumerate(reversed(questions), start=1) if label == name != guess]
    span = max(WINDOW, ages[MIN_FINDS - 1] if len(ages) >= MIN_FINDS else len(questions))
    return max(MIN_FINDS, sum(age <= span for age in ages)) / span


def kappa(before: np.ndarray, after: np.ndarray) -> float:
    """Return the agreement beyond chance of two sets of ``[N]`` classes. A constant answer has none."""
    classes = int(max(before.max(), after.max())) + 1
    chance = np.bincount(before, minlength=classes) @ np.bincount(after, minlength=classes) / len(after) ** 2
    return float(((before == after).mean() - chance) / (1 - chance)) if chance < 1 else 0.0
