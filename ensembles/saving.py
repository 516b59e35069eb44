"""A fitted stack as named arrays. The default parts are plain numbers, which any version of any library can read."""

import json
from collections.abc import Callable, Mapping, Sequence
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
    parts = {f"view.{name}": view for name, view in views.items()}
    parts |= {"weights": meta[0], "threshold": None if threshold is None else np.array(threshold)}
    for name, fitted in ({f"member.{place}": own for place, own in enumerate(members)} | {"meta": meta[1]}).items():
        parts[f"{name}.seen"], parts[name] = fitted or (None, None)
    return {name: part for name, part in parts.items() if part is not None}


def assemble(parts: Parts, committee: Committee, kind: Meta) -> tuple[dict[str, Any], list[Any], Any, float | None]:
    """Return the arguments of ``parts_of`` again. A missing part is a ``KeyError``."""

    def fitted(name: str) -> tuple[np.ndarray, Any]:
        seen = parts[f"{name}.seen"]
        return seen, parts[name] if len(seen) > 1 else None

    return (
        {name: parts[f"view.{name}"] for name in committee.views},
        [fitted(f"member.{place}") for place in range(len(committee.members))],
        (parts["weights"], None if kind == "weights" else fitted("meta")),
        float(parts["threshold"]) if "threshold" in parts else None,
    )


def blanks(committee: Committee, kind: Meta) -> Parts:
    """Return the unfitted estimators that are saved as arrays."""
    members = [(None, member.classifier) for member in committee.members]
    parts = parts_of(committee.views, members, (None, (None, Logistic()) if kind == "logistic" else None), None)
    return {name: part for name, part in parts.items() if type(part) in PLAIN}


def filled(blank: Any, array: Callable[[str], np.ndarray]) -> Any:
    """Return a fitted copy of an estimator, given the array for each name in its ``learnt``."""
    estimator = clone(blank)
    for path in blank.learnt:
        owner, _, attribute = path.rpartition(".")
        setattr(getattr(estimator, owner) if owner else estimator, attribute, array(path))
    return estimator


def to_arrays(parts: Parts) -> dict[str, np.ndarray]:
    """Return the parts as arrays. Estimators that are not ``PLAIN`` go together into the bytes of ``others``."""
    arrays, others = {}, {}
    for name, part in parts.items():
        if isinstance(part, np.ndarray):
            arrays[name] = part
        elif type(part) in PLAIN:
            arrays |= {f"{name}.{path}": attrgetter(path)(part) for path in part.learnt}
        else:
            others[name] = part
    if others:
        saved = archive.to_bytes(others)
        arrays["others"] = np.frombuffer(saved, np.uint8)
        arrays["versions"] = np.frombuffer(json.dumps(archive.versions(saved)).encode(), np.uint8)
    return arrays


def from_arrays(arrays: Mapping[str, np.ndarray], blanks: Parts) -> Parts:
    """Return the parts again."""
    parts: Parts = dict(arrays)
    for name, blank in blanks.items():
        own = {path: arrays[key] for path in blank.learnt if (key := f"{name}.{path}") in arrays}
        if own:  # a classifier that saw one class has none
            parts[name] = filled(blank, own.__getitem__)
    if "others" in arrays:
        parts |= archive.from_bytes(arrays["others"].tobytes(), json.loads(arrays["versions"].tobytes()))
    return parts
