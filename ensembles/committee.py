"""Fitting members side by side, and asking them."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.preprocessing import StandardScaler

from ensembles.classifiers import softmax_of_margins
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
        self.mean_ = fitted.mean_
        self.scale_ = fitted.scale_
        return self.transform(vectors)

    def transform(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.mean_.astype(vectors.dtype)) / self.scale_.astype(vectors.dtype)


def built_in_views(tokens: bool, lemmas: str | None) -> dict[str, Any]:
    """Return the transformers that members can read by name."""
    return {
        "words": Tfidf("word", tokens=tokens, lemmas=lemmas),
        "ngrams": Ngrams(Tfidf("char", longest=5, min_posts=2), Tfidf("word", longest=2, tokens=tokens, lemmas=lemmas)),
        "encoder": Standardised(),
    }


def require_views(members: Sequence[Member], views: Mapping[str, Any]) -> None:
    """Refuse a member that reads none of these views."""
    unknown = {member.reads for member in members} - views.keys()
    if unknown:
        raise ValueError(f"a member reads {min(unknown)}, which is not one of {', '.join(views)}")


class Committee:
    """Members, and the views of the posts that they read. A view never sees a label.

    Args:
        members: The unfitted members.
        views: Unfitted transformers by name. All but ``encoder`` take texts.
        classes: C.
    """

    def __init__(self, members: Sequence[Member], views: Mapping[str, Any], classes: int) -> None:
        require_views(members, views)
        self.members = members
        self.classes = classes
        self.views = {member.reads: views[member.reads] for member in members}
        self.fitted: list[Any] = []

    def fit(self, posts: Posts, labels: np.ndarray, folds: np.ndarray | None, seed: int, jobs: int) -> np.ndarray:
        """Fit on all posts. Return ``[N, M, C]`` probabilities, each from a fit that lacked that post's fold."""
        self.views = {name: _seeded(view, seed) for name, view in self.views.items()}
        inputs = self._inputs(posts, "fit_transform")
        held_folds = []
        if folds is not None:
            held_folds = [folds == fold for fold in np.unique(folds)]

        tasks = []
        for is_held in [None, *held_folds]:
            for member in self.members:
                classifier = _seeded(member.classifier, seed)
                tasks.append(
                    delayed(_fit)(member.name, classifier, inputs[member.reads], labels, is_held, self.classes)
                )
        results = iter(Parallel(jobs)(tasks))

        self.fitted = [next(results) for _ in self.members]
        out_of_fold = np.zeros((len(labels), len(self.members), self.classes))
        for is_held in held_folds:
            for place in range(len(self.members)):
                out_of_fold[is_held, place] = next(results)
        return out_of_fold

    def ask(self, posts: Posts) -> np.ndarray:
        """Return each member's probabilities, ``[N, M, C]``."""
        inputs = self._inputs(posts, "transform")
        answers = []
        for member, fitted in zip(self.members, self.fitted, strict=True):
            answers.append(probabilities(fitted, inputs[member.reads], self.classes))
        return np.stack(answers, axis=1)

    def _inputs(self, posts: Posts, method: str) -> dict[str, Any]:
        """Return what this method of each view makes of the posts."""
        inputs = {}
        for name, view in self.views.items():
            try:
                transform = getattr(view, method)
                if name == "encoder":
                    features = transform(posts.vectors)
                    features /= posts.vectors.shape[1] ** 0.5
                else:
                    features = transform(list(posts.texts))
            except (ValueError, TypeError, AttributeError) as error:
                raise ValueError(f"the view {name} failed: {error}") from error
            if posts.affect.size and name in ("words", "ngrams"):
                features = sparse.hstack([features, AFFECT_SCALE * posts.affect], format="csr")
            inputs[name] = features
        return inputs


def assign_folds(labels: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Deal each class's posts in turn into folds, ``[N]``. A class may be smaller than their number."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    by_class = shuffled[labels[shuffled].argsort(kind="stable")]
    return by_class.argsort() % count


def fit_classifier(classifier: Any, inputs: Any, labels: np.ndarray) -> tuple[np.ndarray, Any]:
    """Return the classes that occur, and the fitted classifier if there are two or more."""
    seen, places = np.unique(labels, return_inverse=True)
    if len(seen) < 2:
        return seen, None
    with warnings.catch_warnings(action="ignore"):
        return seen, classifier.fit(inputs, places)


def probabilities(fitted: tuple[np.ndarray, Any], inputs: Any, classes: int) -> np.ndarray:
    """Return ``[N, C]`` from what ``fit_classifier`` gave. A class that it never saw gets none."""
    seen, classifier = fitted
    chances = np.zeros((inputs.shape[0], classes))
    if not len(seen):
        chances[:] = 1 / classes
    elif classifier is None:
        chances[:, seen] = 1
    elif hasattr(classifier, "predict_proba"):
        chances[:, seen] = classifier.predict_proba(inputs)
    elif hasattr(classifier, "decision_function"):
        chances[:, seen] = softmax_of_margins(MARGIN_SCALE * classifier.decision_function(inputs))
    else:
        predicted = seen[classifier.predict(inputs)]
        chances[np.arange(len(chances)), predicted] = 1
    return chances


def _seeded(estimator: Any, seed: int) -> Any:
    """Return an unfitted copy that has this seed wherever it had none."""
    seeds = {}
    for name, value in estimator.get_params().items():
        if name.endswith("random_state") and value is None:
            seeds[name] = seed
    return clone(estimator).set_params(**seeds)


def _fit(name: str, classifier: Any, inputs: Any, labels: np.ndarray, is_held: np.ndarray | None, classes: int) -> Any:
    """Return the fit on all posts, or the held posts' probabilities from a fit on the others."""
    try:
        if is_held is None:
            return fit_classifier(classifier, inputs, labels)
        fitted = fit_classifier(classifier, inputs[~is_held], labels[~is_held])
        return probabilities(fitted, inputs[is_held], classes)
    except (ValueError, TypeError) as error:
        raise ValueError(f"the member {name} failed: {error}") from error
