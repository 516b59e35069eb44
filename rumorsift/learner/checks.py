"""A round's estimates, from the random checks in its ledger."""

from typing import Any

import numpy as np
import pandas as pd

from lightning_modules import PostClassifier
from rumorsift.learner.estimates import Audited, estimate
from rumorsift.learner.questions import Plan, Questions


def estimates(
    questions: Questions, plan: Plan, scores: pd.DataFrame, predicted: pd.Series, model: PostClassifier
) -> dict[str, Any]:
    """Return the figures ``unlabelled``, ``checks`` and ``estimate``.

    ``scores`` has the pool's probabilities by id and class, and ``predicted`` its classes as a categorical.
    """
    classes, unvouched, groups = list(questions.classes), set(plan.unvouched), []
    drawn = [id_ for id_, answer in questions.answers.items() if answer.origin == "audit" and id_ in plan.labels]
    # A check from before a class was added still says how well the others were told apart.
    checks = {id_: then for id_, then in questions.ledger.checks(drawn).items() if plan.labels[id_] in then}
    for arrival, ids in questions.arrivals.items():
        unlabelled, own = [id_ for id_ in ids if id_ not in plan.labels], [id_ for id_ in ids if id_ in checks]
        if unlabelled and ids[0] not in unvouched:
            groups.append(
                Audited(
                    scores.loc[unlabelled].to_numpy(),
                    predicted[unlabelled].cat.codes.to_numpy(),
                    pd.DataFrame([checks[id_] for id_ in own], columns=classes).to_numpy(float),
                    np.array([classes.index(plan.labels[id_]) for id_ in own], dtype=int),
                    model.is_calibrated and not arrival,  # most labels are of the earlier posts
                )
            )
    count = sum(len(group.labels) for group in groups)
    return {
        "unlabelled": len(plan.unlabelled),
        "checks": count,
        "estimate": estimate(groups, model.task.positive_index),
    }
