"""A round's estimates, from the random checks in its ledger."""

from collections.abc import Container, Mapping
from typing import Any

import numpy as np
import pandas as pd

from lightning_modules import PostClassifier
from rumorsift.learner.estimates import Audited, estimate
from rumorsift_core.run.questions import Plan, Questions

RECENT_CHECKS = 15
"""The recent posts are the latest arrivals that are vouched for, as far back as it takes to hold this many checks."""


def estimates(
    questions: Questions, plan: Plan, scores: pd.DataFrame, predicted: pd.Series, model: PostClassifier
) -> dict[str, Any]:
    """Return the figures ``unlabelled``, ``checks`` and ``estimate``, and the same three for the ``recent`` posts.

    ``scores`` has the pool's probabilities by id and class, and ``predicted`` its classes as a categorical.
    """
    classes, positive = list(questions.classes), model.task.positive_index
    checks = _checks(questions, plan)

    def audited(ids: list[str], is_calibrated: bool = False) -> list[Audited]:
        unlabelled, own = [id_ for id_ in ids if id_ not in plan.labels], [id_ for id_ in ids if id_ in checks]
        rows = scores.index.get_indexer(unlabelled)
        group = Audited(
            scores.to_numpy()[rows],
            predicted.cat.codes.to_numpy()[rows],
            pd.DataFrame([checks[id_] for id_ in own], columns=classes).to_numpy(float),
            np.array([classes.index(plan.labels[id_]) for id_ in own], dtype=int),
            is_calibrated,
        )
        return [group] if unlabelled else []

    def figures(groups: list[Audited], unlabelled: int) -> dict[str, Any]:
        count = sum(len(group.labels) for group in groups)
        return {"unlabelled": unlabelled, "checks": count, "estimate": estimate(groups, positive)}

    first, older, recent = _by_age(questions.arrivals, set(plan.unvouched), checks)
    latest = audited(recent)
    # Most labels are of the first posts, so the model's own calibration says little of the later ones.
    found = figures([*audited(first, model.is_calibrated), *audited(older), *latest], len(plan.unlabelled))
    if latest or plan.unvouched:
        left_out = sum(id_ not in plan.labels for id_ in plan.unvouched)
        found["recent"] = figures(latest, sum(len(group.predicted) for group in latest)) | {"left_out": left_out}
    return found


def recent_posts(questions: Questions) -> list[str]:
    """Return the unlabelled posts that a round's ``recent`` estimate would now be about."""
    plan = questions.plan(0)
    recent = _by_age(questions.arrivals, set(plan.unvouched), _checks(questions, plan))[-1]
    return [id_ for id_ in recent if id_ not in plan.labels]


def _checks(questions: Questions, plan: Plan) -> dict[str, dict[str, float]]:
    drawn = [id_ for id_, answer in questions.answers.items() if answer.origin == "audit" and id_ in plan.labels]
    # A check from before a class was added still says how well the others were told apart.
    return {id_: then for id_, then in questions.ledger.picks.checks(drawn).items() if plan.labels[id_] in then}


def _by_age(
    arrivals: Mapping[int, list[str]], unvouched: Container[str], checks: Container[str]
) -> tuple[list[str], list[str], list[str]]:
    """Return the first posts, the later ones that are no longer recent, and the recent ones."""
    older, recent, count = list[str](), list[str](), 0
    for number in sorted(arrivals, reverse=True):
        if number and (ids := arrivals[number])[0] not in unvouched:
            (recent if count < RECENT_CHECKS else older).extend(ids)
            count += sum(id_ in checks for id_ in ids)
    return arrivals.get(0, []), older, recent
