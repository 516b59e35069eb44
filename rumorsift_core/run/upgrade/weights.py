"""A model's saved weights, from any release, in the current layout."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rumorsift_core.run.upgrade.stack import upgrade_stack

Weights = dict[str, np.ndarray]

# The layers are told by the names of the tensors that they have had in every release.
RIDGE = ("vectors", "ngrams", "lengths", "prior", "ranks", "weights", "calibration.slope", "calibration.intercepts")
TIMELINE = ("knots", "labelled_period", "typical_gap")
KERNEL_DETECTOR = ("axes.axes", "tfidf.idf", "standardise.mean", "ridge.calibration.intercepts")

KNOTS = 257
UNFITTED_SLOPE = 2.0


def upgrade_weights(weights: Weights, settings: Mapping[str, Any]) -> Weights:
    """Return the weights in the current layout, in which they score as they did. Current ones come back unchanged.

    Args:
        weights: The tensors of a safetensors file or of a checkpoint's ``state_dict``.
        settings: The model's arguments. A kernel detector that lacks ``use_time`` is taken to have its default.
    """
    weights = dict(upgrade_stack(weights, settings))
    if _lacks_time_layers(weights, settings):
        _add_time_layers(weights)
    for prefix in _prefixes(weights, RIDGE):
        _complete_ridge(weights, prefix)
    for prefix in _prefixes(weights, TIMELINE):
        weights.setdefault(f"{prefix}live_knots", np.zeros(0, np.int64))
    return weights


def _prefixes(weights: Weights, names: tuple[str, ...]) -> list[str]:
    """Return the prefix of each layer that has all of these tensors."""
    candidates = [key.removesuffix(names[0]) for key in weights if key.endswith(names[0])]
    return [prefix for prefix in candidates if all(prefix + name in weights for name in names)]


def _complete_ridge(weights: Weights, prefix: str) -> None:
    """Add what came with run folder format 4, at values that leave the scores alone."""
    intercepts = weights[f"{prefix}calibration.intercepts"]
    weights.setdefault(f"{prefix}calibration.centre", np.zeros_like(intercepts))
    weights.setdefault(f"{prefix}calibration.stretch", np.ones_like(intercepts))

    context = weights.setdefault(f"{prefix}context", np.zeros(0, np.float32))
    prior = weights[f"{prefix}prior"]
    if context.ndim < prior.ndim:  # a fitted ridge has a row of context for each post, though it may be empty
        weights[f"{prefix}context"] = np.zeros((len(prior), 0), np.float32)


def _lacks_time_layers(weights: Weights, settings: Mapping[str, Any]) -> bool:
    """Before run folder format 5, a kernel detector had those layers only if it was told to use time."""
    is_kernel_detector = all(name in weights for name in KERNEL_DETECTOR)
    return is_kernel_detector and settings.get("use_time") is None and "timeline.knots" not in weights


def _add_time_layers(weights: Weights) -> None:
    """Add an unfitted timeline and timed ridge."""
    weights["timeline.knots"] = np.zeros(KNOTS, np.int64)
    weights["timeline.labelled_period"] = np.zeros(2, np.int64)
    weights["timeline.typical_gap"] = np.ones((), np.float32)

    for name in ("vectors", "prior", "ranks", "weights"):
        weights[f"timed_ridge.{name}"] = np.zeros(0, np.float32)
    weights["timed_ridge.ngrams"] = np.zeros(0, np.int32)
    weights["timed_ridge.lengths"] = np.zeros(0, np.int64)
    weights["timed_ridge.calibration.slope"] = np.array(UNFITTED_SLOPE, np.float32)
    weights["timed_ridge.calibration.intercepts"] = np.zeros_like(weights["ridge.calibration.intercepts"])
