"""Gradient reversal (Ganin and Lempitsky, 2015)."""

from torch import Tensor


def reverse_gradient(features: Tensor, strength: float) -> Tensor:
    """Return ``features`` unchanged, but multiply the gradient that passes back through them by ``-strength``."""
    constant = features.detach()
    return constant - strength * (features - constant)
