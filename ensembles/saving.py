"""A fitted stack as named arrays. The default parts are plain numbers, which any version of any library can read."""

import json
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from sklearn.base import clone

from ensembles import archive
from ensembles.classifiers import DenseSVM, LinearSVM, Logistic, NaiveBayesSVM
from ensembles.committee import Committee, Standardised
from ensembles.meta import Meta
from ensembles.text import Ngrams, Tfidf

PLAIN = (Tfidf, Ngrams, Standardised, LinearSVM, NaiveBayesSVM, DenseSVM, Logistic)
"""All that these learn is the arrays in their ``learnt``. A subclass may learn more."""

Parts = dict[str, Any]
"""Arrays and estimators by name."""


def parts_of(views: Mapping[str, Any], members: Sequence[Any], meta: Any, threshold: float | None) -> Parts:
    """Name what a committee's ``views`` and ``fitted``, ``fit_meta`` and the threshold hold."""
    weights, meta_model = meta
    parts = {f"view.{name}": view for name, view in views.items()}
    parts["weights"] = weights
    if threshold is not None:
        parts["threshold"] = np.array(threshold)
    for place, fitted in enumerate(members):
        parts |= _classifier_parts(f"member.{place}", fitted)
    if meta_model is not None:
        parts |= _classifier_parts("meta", meta_model)
    return parts


def assemble(parts: Parts, committee: Committee, kind: Meta) -> tuple[dict[str, Any], list[Any], Any, float | None]:
    """Return the arguments of ``parts_of`` again. A missing part is a ``KeyError``."""
    views = {name: parts[f"view.{name}"] for name in committee.views}
    members = [_fitted_classifier(f"member.{place}", parts) for place in range(len(committee.members))]
    weights = parts["weights"]
    meta_model = None
    if kind != "weights":
        meta_model = _fitted_classifier("meta", parts)
    threshold = None
    if "threshold" in parts:
        threshold = float(parts["threshold"])
    return views, members, (weights, meta_model), threshold


def blanks(committee: Committee, kind: Meta) -> Parts:
    """Return the unfitted estimators that are saved as arrays."""
    parts = {f"view.{name}": view for name, view in committee.views.items()}
    for place, member in enumerate(committee.members):
        parts[f"member.{place}"] = member.classifier
    if kind == "logistic":
        parts["meta"] = Logistic()
    return {name: part for name, part in parts.items() if type(part) in PLAIN}


def to_arrays(parts: Parts) -> dict[str, np.ndarray]:
    """Return the parts as arrays. Estimators that are not ``PLAIN`` go together into the bytes of ``others``."""
    arrays = {}
    others = {}
    for name, part in parts.items():
        if isinstance(part, np.ndarray):
            arrays[name] = part
        elif type(part) in PLAIN:
            for path in part.learnt:
                arrays[f"{name}.{path}"] = attrgetter(path)(part)
        else:
            others[name] = part
    if others:
        saved = archive.to_bytes(others)
        versions = json.dumps(archive.versions(saved))
        arrays["others"] = np.frombuffer(saved, np.uint8)
        arrays["versions"] = np.frombuffer(versions.encode(), np.uint8)
    return arrays


def from_arrays(arrays: Mapping[str, np.ndarray], blanks: Parts) -> Parts:
    """Return the parts again."""
    parts: Parts = dict(arrays)
    for name, blank in blanks.items():
        learnt = {path: arrays[f"{name}.{path}"] for path in blank.learnt if f"{name}.{path}" in arrays}
        if learnt:  # a classifier that saw one class has none
            parts[name] = _filled(blank, learnt)
    if "others" in arrays:
        versions = json.loads(arrays["versions"].tobytes())
        parts |= archive.from_bytes(arrays["others"].tobytes(), versions)
    return parts


def _classifier_parts(name: str, fitted: tuple[np.ndarray, Any]) -> Parts:
    """Name what ``fit_classifier`` gave."""
    seen, classifier = fitted
    if classifier is None:
        return {f"{name}.seen": seen}
    return {f"{name}.seen": seen, name: classifier}


def _fitted_classifier(name: str, parts: Parts) -> tuple[np.ndarray, Any]:
    seen = parts[f"{name}.seen"]
    if len(seen) < 2:
        return seen, None
    return seen, parts[name]


def _filled(blank: Any, learnt: Mapping[str, np.ndarray]) -> Any:
    """Return a fitted copy of an estimator, given the array for each name in its ``learnt``."""
    estimator = clone(blank)
    for path in blank.learnt:
        step, _, attribute = path.rpartition(".")
        owner = estimator
        if step:
            owner = getattr(estimator, step)
        setattr(owner, attribute, learnt[path])
    return estimator
