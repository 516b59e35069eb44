"""The default classifiers. scikit-learn fits them, but they keep only the arrays named in ``learnt``."""

from itertools import combinations, pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse, special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.svm import SVC, LinearSVC

CHUNK = 2048


class _Linear(ClassifierMixin, BaseEstimator):
    learnt: tuple[str, ...] = ("classes_", "coef_", "intercept_")

    def decision_function(self, features: Any) -> np.ndarray:
        """Return ``[N, C]`` margins, or ``[N]`` for two classes."""
        margins = features @ self.coef_.T + self.intercept_
        return margins[:, 0] if len(self.classes_) == 2 else margins

    def _keep(self, fitted: Any) -> Self:
        self.classes_, self.coef_, self.intercept_ = fitted.classes_, fitted.coef_, fitted.intercept_
        return self


class Logistic(_Linear):
    """Logistic regression."""

    def fit(self, features: np.ndarray, labels: np.ndarray) -> Self:
        return self._keep(LogisticRegression(max_iter=1000).fit(features, labels))

    def predict_proba(self, features: np.ndarray) -> np.ndarray:
        logits = self.decision_function(features)
        return special.softmax(np.c_[0 * logits, logits] if logits.ndim == 1 else logits, axis=1)


class LinearSVM(_Linear):
    """A linear SVM."""

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def fit(self, features: Any, labels: np.ndarray) -> Self:
        return self._keep(LinearSVC(C=0.5, tol=1e-2, random_state=self.random_state).fit(features, labels))


class NaiveBayesSVM(_Linear):
    """A linear SVM on sparse features, each scaled by how unevenly the classes use it."""

    learnt = (*_Linear.learnt, "scales_")

    def fit(self, features: Any, labels: np.ndarray) -> Self:
        present = sparse.csr_matrix(features > 0)
        counts = np.stack([present[labels == label].sum(axis=0).A1 + 1.0 for label in np.unique(labels)])
        self.scales_ = np.ptp(np.log(counts / counts.sum(axis=1, keepdims=True)), axis=0) ** 0.5
        return self._keep(LinearSVC(tol=1e-2, random_state=0).fit(self._scaled(features), labels))

    def decision_function(self, features: Any) -> np.ndarray:
        return super().decision_function(self._scaled(features))

    def _scaled(self, features: Any) -> Any:
        return normalize(sparse.csr_matrix(features) @ sparse.diags(self.scales_))


class DenseSVM(ClassifierMixin, BaseEstimator):
    """An RBF SVM for wide, dense vectors of length about 1. Its kernel is one matrix product, unlike libsvm's.

    Args:
        cost: The SVM's C.
        max_posts: The kernel is this size squared, so past it the largest classes are thinned at random.
    """

    learnt = ("classes_", "support_", "n_support_", "dual_coef_", "intercept_")

    def __init__(self, cost: float = 3.0, max_posts: int = 12_000) -> None:
        self.cost, self.max_posts = cost, max_posts

    def fit(self, vectors: np.ndarray, labels: np.ndarray) -> Self:
        self.classes_ = np.unique(labels)
        order = np.random.default_rng(0).permutation(len(labels))
        turn = np.empty(len(labels), int)
        for label in self.classes_:
            turn[order[labels[order] == label]] = np.arange((labels == label).sum())
        kept = np.sort(turn.argsort(kind="stable")[: self.max_posts])
        vectors, labels = vectors[kept], labels[kept]
        svm = SVC(C=self.cost, kernel="precomputed").fit(_rbf(vectors, vectors), labels)
        self.support_, self.n_support_ = vectors[svm.support_], svm.n_support_
        self.dual_coef_, self.intercept_ = svm.dual_coef_, svm.intercept_
        return self

    def decision_function(self, vectors: np.ndarray) -> np.ndarray:
        """Return ``[N]`` margins for two classes. For more, ``[N, C]`` votes whose ties the margins break, as SVC."""
        classes = len(self.classes_)
        own = [slice(*ends) for ends in pairwise([0, *self.n_support_.cumsum()])]
        pairs = list(combinations(range(classes), 2))
        weights, sides = np.zeros((len(self.support_), len(pairs))), np.zeros((len(pairs), classes))
        for pair, (first, second) in enumerate(pairs):  # libsvm keeps a row for each class but the vector's own
            weights[own[first], pair] = self.dual_coef_[second - 1, own[first]]
            weights[own[second], pair] = self.dual_coef_[first, own[second]]
            sides[pair, [first, second]] = 1, -1
        chunks = (vectors[start : start + CHUNK] for start in range(0, len(vectors), CHUNK))
        margins = np.concatenate([_rbf(chunk, self.support_) @ weights for chunk in chunks]) + self.intercept_
        if classes == 2:
            return margins[:, 0]
        votes, total = (margins >= 0) @ sides.clip(0) + (margins < 0) @ (-sides).clip(0), margins @ sides
        return votes + total / (3 * (abs(total) + 1))


def _rbf(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return ``exp(-|a - b|^2 / 2)``, ``[A, B]``, in the vectors' own precision: scikit-learn's would double it."""
    exponent = some @ others.T
    exponent -= np.square(some).sum(axis=1)[:, None] / 2
    exponent -= np.square(others).sum(axis=1) / 2
    return np.exp(exponent, out=exponent)
