"""Two classifiers that scikit-learn lacks."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.preprocessing import normalize
from sklearn.svm import SVC, LinearSVC

CHUNK = 2048


class NaiveBayesSVM(ClassifierMixin, BaseEstimator):
    """A linear SVM on sparse features, each scaled by how unevenly the classes use it."""

    def fit(self, features: Any, labels: np.ndarray) -> Self:
        present, self.classes_ = sparse.csr_matrix(features > 0), np.unique(labels)
        counts = np.stack([present[labels == label].sum(axis=0).A1 + 1.0 for label in self.classes_])
        self.scales_ = np.ptp(np.log(counts / counts.sum(axis=1, keepdims=True)), axis=0) ** 0.5
        self.svm_ = LinearSVC(tol=1e-2, random_state=0).fit(self._scaled(features), labels)
        return self

    def decision_function(self, features: Any) -> np.ndarray:
        return self.svm_.decision_function(self._scaled(features))

    def _scaled(self, features: Any) -> Any:
        return normalize(sparse.csr_matrix(features) @ sparse.diags(self.scales_))


class DenseSVM(ClassifierMixin, BaseEstimator):
    """An RBF SVM for wide, dense vectors of length about 1. Its kernel is one matrix product, unlike libsvm's.

    Args:
        cost: The SVM's C.
        max_posts: The kernel is this size squared, so past it the largest classes are thinned at random.
    """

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
        self.svm_ = SVC(C=self.cost, kernel="precomputed").fit(_rbf(vectors, vectors), labels)
        self.support_ = vectors[self.svm_.support_]
        return self

    def decision_function(self, vectors: np.ndarray) -> np.ndarray:
        margins = []
        for start in range(0, len(vectors), CHUNK):
            chunk = vectors[start : start + CHUNK]
            kernel = np.zeros((len(chunk), self.svm_.shape_fit_[0]))  # it reads only the support's columns
            kernel[:, self.svm_.support_] = _rbf(chunk, self.support_)
            margins.append(self.svm_.decision_function(kernel))
        return np.concatenate(margins)


def _rbf(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return ``exp(-|a - b|^2 / 2)``, ``[A, B]``, in the vectors' own precision: scikit-learn's would double it."""
    exponent = some @ others.T
    exponent -= np.square(some).sum(axis=1)[:, None] / 2
    exponent -= np.square(others).sum(axis=1) / 2
    return np.exp(exponent, out=exponent)
