"""Meta-models: from the members' ``[N, M, C]`` probabilities to the stack's ``[N, C]``."""

from typing import Any, Literal

import numpy as np
from scipy import ndimage

from ensembles.classifiers import Logistic
from ensembles.committee import fit_classifier, probabilities
from ensembles.weights import adam_weights, combine, error_products

Meta = Literal["logistic", "weights", "xgboost"]

WEIGHT_MEANS: dict[Meta, str] = {
    "logistic": "A weight is the member's share of the logistic meta-model's coefficients, scaled by its spread. "
    "It is negative where the stack goes against the member.",
    "weights": "The weights sum to one, and were fitted by Adam on squared error.",
    "xgboost": "A weight is the member's share of the XGBoost meta-model's gain.",
}
THRESHOLDS = np.arange(1, 100) / 100


def fit_meta(kind: Meta, scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, Any]:
    """Return each member's weight ``[M]``, and the fitted classifier of a kind that has one."""
    if kind == "weights":
        return adam_weights(error_products(scores, labels)), None
    members = scores.shape[1]
    inputs = _logits(scores)
    fitted = fit_classifier(_new_classifier(kind), inputs, labels)
    seen, classifier = fitted
    if classifier is None:
        return np.full(members, 1 / members), fitted
    if kind == "xgboost":
        return _shares(classifier.feature_importances_, members), fitted
    importances = abs(classifier.coef_).sum(axis=0) * inputs.std(axis=0)
    return _directions(seen, classifier.coef_, members) * _shares(importances, members), fitted


def ask_meta(meta: tuple[np.ndarray, Any], scores: np.ndarray) -> np.ndarray:
    """Return the stack's probabilities from what ``fit_meta`` gave."""
    weights, fitted = meta
    if fitted is None:
        return combine(scores, weights)
    return probabilities(fitted, _logits(scores), scores.shape[2])


def best_threshold(scores: np.ndarray, is_positive: np.ndarray) -> float:
    """Return the threshold on ``[N]`` held-out probabilities with the best F1, smoothed so that no one post decides."""
    flagged = scores >= THRESHOLDS[:, None]
    hits = (flagged & is_positive).sum(axis=1)
    f1 = 2 * hits / np.maximum(1, flagged.sum(axis=1) + is_positive.sum())
    smooth = ndimage.gaussian_filter1d(f1, sigma=6, mode="nearest")
    tie_break = 1e-6 * abs(THRESHOLDS - 0.5)
    return float(THRESHOLDS[np.argmax(smooth - tie_break)])


def _new_classifier(kind: Meta) -> Any:
    if kind == "xgboost":
        from xgboost import XGBClassifier

        return XGBClassifier(n_jobs=1)
    return Logistic()


def _shares(importances: np.ndarray, members: int) -> np.ndarray:
    """Return each member's share of the importances of the meta-model's inputs, ``[M]``."""
    totals = importances.astype(float).reshape(members, -1).sum(axis=1) + 1e-12
    return totals / totals.sum()


def _directions(seen: np.ndarray, coefficients: np.ndarray, members: int) -> np.ndarray:
    """Return ``[M]``: -1 where a member's belief in a class lowers the stack's belief in it, and otherwise 1."""
    by_member = coefficients.reshape(len(coefficients), members, -1)
    if by_member.shape[2] == 1:  # with two classes a member has one logit, that of the second
        return np.where(by_member[0, :, 0] < 0, -1, 1)
    if len(by_member) == 1:  # it saw only two of the classes, and has coefficients for the second
        by_member = np.concatenate([-by_member, by_member])
    agreement = by_member[range(len(seen)), :, seen].sum(axis=0)
    return np.where(agreement < 0, -1, 1)


def _logits(scores: np.ndarray) -> np.ndarray:
    """Return the meta-model's inputs: ``[N, M * C]`` centred logits, or ``[N, M]`` for two classes."""
    logs = np.log(scores.clip(1e-6))
    logs -= logs.mean(axis=2, keepdims=True)
    if scores.shape[2] == 2:
        logs = logs[..., 1:]
    return logs.reshape(len(scores), -1)
