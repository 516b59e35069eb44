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


def softmax_of_margins(margins: np.ndarray) -> np.ndarray:
    """Return ``[N, C]`` probabilities from ``[N, C]`` margins, or from the ``[N]`` of the second of two classes."""
    if margins.ndim == 1:
        margins = np.column_stack([np.zeros_like(margins), margins])
    return special.softmax(margins, axis=1)


class _Linear(ClassifierMixin, BaseEstimator):
    learnt: tuple[str, ...] = ("classes_", "coef_", "intercept_")

    def decision_function(self, features: Any) -> np.ndarray:
        """Return ``[N, C]`` margins, or ``[N]`` for two classes."""
        margins = features @ self.coef_.T + self.intercept_
        if len(self.classes_) == 2:
            return margins[:, 0]
        return margins

    def _keep(self, fitted: Any) -> Self:
        self.classes_ = fitted.classes_
        self.coef_ = fitted.coef_
        self.intercept_ = fitted.intercept_
        return self


class Logistic(_Linear):
    """Logistic regression."""

    def fit(self, features: np.ndarray, labels: np.ndarray) -> Self:
        return self._keep(LogisticRegression(max_iter=1000).fit(features, labels))

    def predict_proba(self, features: np.ndarray) -> np.ndarray:
        return softmax_of_margins(self.decision_function(features))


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
        log_shares = np.log(counts / counts.sum(axis=1, keepdims=True))
        self.scales_ = np.ptp(log_shares, axis=0) ** 0.5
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
        self.cost = cost
        self.max_posts = max_posts

    def fit(self, vectors: np.ndarray, labels: np.ndarray) -> Self:
        self.classes_ = np.unique(labels)
        kept = self._thinned(labels)
        vectors = vectors[kept]
        svm = SVC(C=self.cost, kernel="precomputed").fit(_rbf(vectors, vectors), labels[kept])
        self.support_ = vectors[svm.support_]
        self.n_support_ = svm.n_support_
        self.dual_coef_ = svm.dual_coef_
        self.intercept_ = svm.intercept_
        return self

    def decision_function(self, vectors: np.ndarray) -> np.ndarray:
        """Return ``[N]`` margins for two classes. For more, ``[N, C]`` votes whose ties the margins break, as SVC."""
        weights, sides = self._contests()
        chunks = (vectors[start : start + CHUNK] for start in range(0, len(vectors), CHUNK))
        margins = np.concatenate([_rbf(chunk, self.support_) @ weights for chunk in chunks]) + self.intercept_
        if len(self.classes_) == 2:
            return margins[:, 0]
        votes = (margins >= 0) @ sides.clip(0) + (margins < 0) @ (-sides).clip(0)
        total = margins @ sides
        return votes + total / (3 * (abs(total) + 1))

    def _thinned(self, labels: np.ndarray) -> np.ndarray:
        """Return up to ``max_posts`` rows, drawn from each class in turn."""
        order = np.random.default_rng(0).permutation(len(labels))
        turn = np.empty(len(labels), int)
        for label in self.classes_:
            rows = order[labels[order] == label]
            turn[rows] = np.arange(len(rows))
        return np.sort(turn.argsort(kind="stable")[: self.max_posts])

    def _contests(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the support's ``[S, P]`` weights in the P pairs of classes, and each pair's ``[P, C]`` sides."""
        classes = len(self.classes_)
        ends = [0, *self.n_support_.cumsum()]
        rows = [slice(start, stop) for start, stop in pairwise(ends)]
        pairs = list(combinations(range(classes), 2))
        weights = np.zeros((len(self.support_), len(pairs)))
        sides = np.zeros((len(pairs), classes))
        for pair, (first, second) in enumerate(pairs):
            # libsvm keeps a row of coefficients for each class other than the vector's.
            weights[rows[first], pair] = self.dual_coef_[second - 1, rows[first]]
            weights[rows[second], pair] = self.dual_coef_[first, rows[second]]
            sides[pair, first] = 1
            sides[pair, second] = -1
        return weights, sides


def _rbf(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return ``exp(-|a - b|^2 / 2)``, ``[A, B]``, at the vectors' precision: scikit-learn's would double it."""
    exponent = a @ b.T
    exponent -= np.square(a).sum(axis=1)[:, None] / 2
    exponent -= np.square(b).sum(axis=1) / 2
    return np.exp(exponent, out=exponent)
