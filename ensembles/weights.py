"""Weights that sum to one, with the least squared error (OLTW-TEC, section 3)."""

import numpy as np

STEPS = 1500
RATE = 0.05


def error_products(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return ``[M, M]`` sums of products of the members' errors, from ``[N, M, C]`` probabilities and ``[N]`` labels.

    For weights c that sum to one, the squared error of the weighted probabilities is ``c @ products @ c``.
    """
    errors = scores - np.eye(scores.shape[2])[labels][:, None]
    return np.einsum("nic,njc->ij", errors, errors)


def solved_weights(products: np.ndarray, pull: float = 0.0) -> np.ndarray:
    """Return the best ``[M]`` weights by Lagrange's method, held towards equal ones with strength ``pull``."""
    pulled = products + (pull + 1e-9) * np.eye(len(products))
    weights = np.linalg.pinv(pulled, hermitian=True).sum(axis=1)
    return weights / weights.sum()


def adam_weights(products: np.ndarray) -> np.ndarray:
    """Return the same weights as the paper finds them, by Adam."""
    members = len(products)
    scaled = products / max(products.trace(), 1e-12)
    free = np.zeros(members)
    mean = np.zeros(members)
    square = np.zeros(members)
    for step in range(1, STEPS + 1):  # written out, since autograd takes far longer on so few numbers
        weights = free - free.mean() + 1 / members
        gradient = 2 * scaled @ weights
        gradient -= gradient.mean()
        mean = 0.9 * mean + 0.1 * gradient
        square = 0.999 * square + 0.001 * gradient**2
        rate = RATE * (1 + np.cos(np.pi * (step - 1) / STEPS)) / 2
        spread = np.sqrt(square / (1 - 0.999**step)) + 1e-8
        free = free - rate * mean / (1 - 0.9**step) / spread
    return weights


def combine(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weigh ``[N, M, C]`` probabilities into ``[N, C]``. A weight may be negative, so they are clipped."""
    mixed = np.einsum("nmc,m->nc", scores, weights).clip(1e-6)
    return mixed / mixed.sum(axis=1, keepdims=True)
