"""Weights that sum to one, with the least squared error (OLTW-TEC, section 3)."""

import numpy as np
import torch

STEPS, RATE = 1500, 0.05


def error_products(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return ``[M, M]`` sums of products of the members' errors, from ``[N, M, C]`` probabilities and ``[N]`` labels.

    For weights c that sum to one, the squared error of the weighted probabilities is ``c @ products @ c``.
    """
    errors = scores - np.eye(scores.shape[2])[labels][:, None]
    return np.einsum("nic,njc->ij", errors, errors)


def solved_weights(products: np.ndarray, pull: float = 0.0) -> np.ndarray:
    """Return the best ``[M]`` weights by Lagrange's method, held towards equal ones with strength ``pull``."""
    weights = np.linalg.pinv(products + (pull + 1e-9) * np.eye(len(products)), hermitian=True).sum(axis=1)
    return weights / weights.sum()


@torch.enable_grad()
def adam_weights(products: np.ndarray) -> np.ndarray:
    """Return the same weights as the paper finds them, by Adam."""
    scaled = torch.from_numpy(products / max(products.trace(), 1e-12))
    free = torch.zeros(len(products), dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.Adam([free], RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    for _ in range(STEPS):
        weights = free - free.mean() + 1 / len(free)
        optimizer.zero_grad()
        (weights @ scaled @ weights).backward()
        optimizer.step()
        schedule.step()
    return weights.detach().numpy()


def combine(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weigh ``[N, M, C]`` probabilities into ``[N, C]``. A weight may be negative, so they are clipped."""
    mixed = np.einsum("nmc,m->nc", scores, weights).clip(1e-6)
    return mixed / mixed.sum(axis=1, keepdims=True)
