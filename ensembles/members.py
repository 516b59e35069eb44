"""The members that have names, and those that YAML describes."""

import pkgutil
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator, is_classifier
from sklearn.pipeline import make_pipeline

Description = str | dict[str, Any]
"""A built-in member's name, or ``class_path`` with any of ``init_args``, ``reads`` and ``name``."""

PAPER: dict[str, dict[str, Any]] = {
    "logistic_regression": {"class_path": "sklearn.linear_model.LogisticRegression"},
    "svm": {"class_path": "sklearn.svm.SVC"},
    "random_forest": {"class_path": "sklearn.ensemble.RandomForestClassifier"},
    "gradient_boosting": {"class_path": "sklearn.ensemble.GradientBoostingClassifier"},
    "nearest_neighbours": {"class_path": "sklearn.neighbors.KNeighborsClassifier"},
    "decision_tree": {"class_path": "sklearn.tree.DecisionTreeClassifier"},
    "xgboost": {"class_path": "xgboost.XGBClassifier", "init_args": {"n_jobs": 1}},
    "adaboost": {"class_path": "sklearn.ensemble.AdaBoostClassifier"},
}
BUILT_IN: dict[str, dict[str, Any]] = PAPER | {
    "linear_svm": {"class_path": "ensembles.classifiers.LinearSVM", "reads": "ngrams"},
    "nb_svm": {"class_path": "ensembles.classifiers.NaiveBayesSVM", "reads": "ngrams"},
    "encoder_svm": {"class_path": "ensembles.classifiers.DenseSVM", "reads": "encoder"},
}


class Member(NamedTuple):
    """An unfitted classifier, and the name of the view that it reads."""

    name: str
    classifier: Any
    reads: str


def make_members(descriptions: Sequence[Description]) -> list[Member]:
    """Return the members. A fault in a description is a ``ValueError``."""
    members = [_make_member(description) for description in descriptions]
    if len({member.name for member in members}) < len(members):
        raise ValueError("two members have one name: give each a name of its own")
    return members


def _make_member(description: Description) -> Member:
    if isinstance(description, str):
        if description not in BUILT_IN:
            raise ValueError(f"{description} is not one of {', '.join(BUILT_IN)}, or a class_path")
        description = BUILT_IN[description] | {"name": description}
    settings = dict(description)
    name = settings.pop("name", None)
    reads = settings.pop("reads", "words")
    classifier = make_estimator(settings)
    if not is_classifier(classifier):
        raise ValueError(f"{settings['class_path']} is not a classifier")
    return Member(str(name or type(classifier).__name__), classifier, reads)


def make_transformer(steps: Sequence[Mapping[str, Any]]) -> Any:
    """Return a pipeline of the transformers described."""
    transformers = [make_estimator(step) for step in steps]
    if not transformers or not all(hasattr(transformer, "transform") for transformer in transformers):
        raise ValueError("a view is a list of one transformer or more")
    return make_pipeline(*transformers)


def make_estimator(description: Mapping[str, Any]) -> Any:
    """Build the scikit-learn estimator at ``class_path``. Nothing else is ever called."""
    path = description.get("class_path")
    if not isinstance(path, str) or description.keys() - {"class_path", "init_args"}:
        raise ValueError(f"{dict(description)} must have a class_path, and may have init_args")
    try:
        kind = pkgutil.resolve_name(path)
        if not (isinstance(kind, type) and issubclass(kind, BaseEstimator)):
            raise TypeError("it is not a scikit-learn estimator")
        settings = dict(description.get("init_args") or {})
        for name, value in settings.items():
            if name.endswith("_range"):  # YAML has no tuples, and scikit-learn wants its ranges as such
                settings[name] = tuple(value)
        return kind(**settings)
    except (ImportError, AttributeError, TypeError) as error:
        raise ValueError(f"{path}: {error}") from error
