"""Fitting members side by side, and asking them."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse, special
from sklearn.base import BaseEstimator, clone
from sklearn.preprocessing import StandardScaler

from ensembles.members import Member
from ensembles.text import Ngrams, Tfidf

MARGIN_SCALE = 3.0
"""Logits for each unit of margin, where a classifier gives no probabilities."""
AFFECT_SCALE = 0.1


class Posts(NamedTuple):
    """N texts, with their ``[N, D]`` encoder vectors and ``[N, A]`` affect features. D and A may be 0."""

    texts: Sequence[str]
    vectors: np.ndarray
    affect: np.ndarray


class Standardised(BaseEstimator):
    """Gives each value of ``[N, D]`` vectors zero mean and unit variance."""

    learnt = ("mean_", "scale_")

    def fit_transform(self, vectors: np.ndarray) -> np.ndarray:
        fitted = StandardScaler().fit(vectors)
        self.mean_, self.scale_ = fitted.mean_, fitted.scale_
        return self.transform(vectors)

    def transform(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.mean_.astype(vectors.dtype)) / self.scale_.astype(vectors.dtype)


def built_in_views(tokens: bool, lemmas: str | None) -> dict[str, Any]:
    """Return the transformers that members can read by name."""
    return {
        "words": Tfidf("word", 1, 1, tokens, lemmas),
        "ngrams": Ngrams(Tfidf("char", 5, min_posts=2), Tfidf("word", 2, 1, tokens, lemmas)),
        "encoder": Standardised(),
    }


class Committee:
    """Members, and the views of the posts that they read. A view never sees a label.

    Args:
        members: The unfitted members.
        views: Unfitted transformers by name. All but ``encoder`` take texts.
        classes: C.
    """

    def __init__(self, members: Sequence[Member], views: Mapping[str, Any], classes: int) -> None:
        if unknown := {member.reads for member in members} - views.keys():
            raise ValueError(f"a member reads {min(unknown)}, which is not one of {', '.join(views)}")
        self.members, self.classes = members, classes
        self.views = {member.reads: views[member.reads] for member in members}
        self.fitted: list[Any] = []

    def fit(self, posts: Posts, labels: np.ndarray, folds: np.ndarray | None, seed: int, jobs: int) -> np.ndarray:
        """Fit on all posts. Return ``[N, M, C]`` probabilities, each from a fit that lacked that post's fold."""
        self.views = {name: _seeded(view, seed) for name, view in self.views.items()}
        inputs = self._inputs(posts, "fit_transform")
        held = [] if folds is None else [folds == fold for fold in np.unique(folds)]
        tasks = [(member, rows) for rows in (None, *held) for member in self.members]
        results = Parallel(jobs)(
            delayed(_fit)(
                member.name, _seeded(member.classifier, seed), inputs[member.reads], labels, rows, self.classes
            )
            for member, rows in tasks
        )
        self.fitted, count = results[: len(self.members)], len(self.members)
        out_of_fold = np.zeros((len(labels), count, self.classes))
        for number, ((_, rows), result) in enumerate(zip(tasks[count:], results[count:], strict=True)):
            out_of_fold[rows, number % count] = result
        return out_of_fold

    def ask(self, posts: Posts) -> np.ndarray:
        """Return each member's probabilities, ``[N, M, C]``."""
        inputs, pairs = self._inputs(posts, "transform"), zip(self.members, self.fitted, strict=True)
        return np.stack([probabilities(fitted, inputs[member.reads], self.classes) for member, fitted in pairs], axis=1)

    def _inputs(self, posts: Posts, method: str) -> dict[str, Any]:
        inputs = {}
        for name, view in self.views.items():
            try:
                inputs[name] = getattr(view, method)(posts.vectors if name == "encoder" else list(posts.texts))
            except (ValueError, TypeError, AttributeError) as error:
                raise ValueError(f"the view {name} failed: {error}") from error
            if name == "encoder":
                inputs[name] /= posts.vectors.shape[1] ** 0.5
            elif posts.affect.size and name in ("words", "ngrams"):
                inputs[name] = sparse.hstack([inputs[name], AFFECT_SCALE * posts.affect], format="csr")
        return inputs


def assign_folds(labels: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Deal each class's posts in turn into folds, ``[N]``. A class may be smaller than their number."""
    order = np.random.default_rng(seed).permutation(len(labels))
    return order[labels[order].argsort(kind="stable")].argsort() % count


def fit_classifier(classifier: Any, inputs: Any, labels: np.ndarray) -> tuple[np.ndarray, Any]:
    """Return the classes that occur, and the fitted classifier if there are two or more."""
    seen, places = np.unique(labels, return_inverse=True)
    with warnings.catch_warnings(action="ignore"):
        return seen, classifier.fit(inputs, places) if len(seen) > 1 else None


def probabilities(fitted: tuple[np.ndarray, Any], inputs: Any, classes: int) -> np.ndarray:
    """Return ``[N, C]`` from what ``fit_classifier`` gave. A class that it never saw gets none."""
    (seen, classifier), found = fitted, np.zeros((inputs.shape[0], classes))
    if classifier is None:
        found[:, seen if len(seen) else slice(None)] = 1 if len(seen) else 1 / classes
    elif hasattr(classifier, "predict_proba"):
        found[:, seen] = classifier.predict_proba(inputs)
    elif hasattr(classifier, "decision_function"):
        margins = classifier.decision_function(inputs)
        found[:, seen] = special.softmax(MARGIN_SCALE * (np.c_[0 * margins, margins] if len(seen) == 2 else margins), 1)
    else:
        found[np.arange(len(found)), seen[classifier.predict(inputs)]] = 1
    return found


def _seeded(estimator: Any, seed: int) -> Any:
    unset = [name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed))


def _fit(name: str, classifier: Any, inputs: Any, labels: np.ndarray, held: np.ndarray | None, classes: int) -> Any:
    """Return the fit on all posts, or the ``held`` posts' probabilities from a fit on the others."""
    try:
        if held is None:
            return fit_classifier(classifier, inputs, labels)
        return probabilities(fit_classifier(classifier, inputs[~held], labels[~held]), inputs[held], classes)
    except (ValueError, TypeError) as error:
        raise ValueError(f"the member {name} failed: {error}") from error
