"""What a round can say of itself without test labels: its estimates, and whether it has settled."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from rumorsift.assessment.estimates import Audited, estimate
from rumorsift.labelling.experiment import Experiment, Plan

WINDOW = 50
"""The model is compared with itself this many labels ago."""
PROBE = 5000
SNAPSHOT_EVERY = 10
MIN_MINORITY = 10
"""A model that puts fewer unlabelled posts than this outside its commonest class has not settled, but failed."""


def estimates(experiment: Experiment, plan: Plan, scores: pd.DataFrame, positive: int | None) -> dict[str, Any]:
    """Return the figures ``checks`` and ``estimate``, from the pool's probabilities by id and class."""
    classes, unvouched, groups = list(experiment.classes), set(plan.unvouched), []
    drawn = [id_ for id_, answer in experiment.answers.items() if answer.origin == "audit" and id_ in plan.labels]
    checks = {id_: then for id_, then in experiment.ledger.checks(drawn).items() if list(then) == classes}
    for ids in experiment.arrivals.values():
        if ids[0] not in unvouched:
            own = [id_ for id_ in ids if id_ in checks]
            groups.append(
                Audited(
                    scores.loc[[id_ for id_ in ids if id_ not in plan.labels]].to_numpy(),
                    np.array([list(checks[id_].values()) for id_ in own]).reshape(-1, len(classes)),
                    np.array([classes.index(plan.labels[id_]) for id_ in own], dtype=int),
                )
            )
    return {"checks": sum(len(group.labels) for group in groups), "estimate": estimate(groups, positive)}


def agreement(
    history: Any, basis: str, labelled: Collection[str], scores: pd.DataFrame
) -> tuple[float | None, dict[str, Any]]:
    """Compare the predictions with those of ``WINDOW`` labels ago. Return Cohen's kappa, and the history to keep.

    It is the lower of that over all posts, which counts the labels that surprised the model, and that over the
    unlabelled ones, where a model cannot agree with itself just by remembering its few examples of a rare class.
    """
    probe, labels = scores[-PROBE:], len(labelled)
    now, unlabelled = probe.to_numpy().argmax(axis=1), ~probe.index.isin(list(labelled))
    snapshots = history["snapshots"] if history and history["basis"] == basis else []
    snapshots = [snapshot for snapshot in snapshots if snapshot[0] <= labels]  # labels can be undone
    old = [np.array(snapshot[1]) for snapshot in snapshots if snapshot[0] <= labels - WINDOW]
    kept = snapshots[max(0, len(old) - 1) :]
    if not kept or labels >= kept[-1][0] + SNAPSHOT_EVERY:
        kept.append([labels, now.tolist()])
    minority = unlabelled.sum() - np.bincount(now[unlabelled], minlength=1).max()
    found = None
    if old and minority >= MIN_MINORITY:
        found = min(kappa(old[-1], now), kappa(old[-1][unlabelled], now[unlabelled]))
    return found, {"basis": basis, "snapshots": kept}


def kappa(before: np.ndarray, after: np.ndarray) -> float:
    """Return the agreement beyond chance of two sets of ``[N]`` classes. A constant answer has none."""
    classes = max(before.max(), after.max()) + 1
    chance = np.bincount(before, minlength=classes) @ np.bincount(after, minlength=classes) / len(after) ** 2
    return float(((before == after).mean() - chance) / (1 - chance)) if chance < 1 else 0.0
