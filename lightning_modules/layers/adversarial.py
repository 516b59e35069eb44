"""Gradient reversal (Ganin and Lempitsky, 2015), and the small heads that sit behind it."""

from torch import Tensor, nn


def reverse_gradient(features: Tensor, strength: float) -> Tensor:
    """Return ``features`` unchanged, but multiply the gradient that passes back through them by ``-strength``."""
    constant = features.detach()
    return constant - strength * (features - constant)


def two_layers(inputs: int, outputs: int, hidden: int = 64) -> nn.Module:
    """Return a perceptron from ``[B, inputs]`` to ``[B, outputs]``."""
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))
