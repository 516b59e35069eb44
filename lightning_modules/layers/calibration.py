"""From scores to probabilities that mean what they say."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# What is believed before any label is seen, and how firmly: a handful of labels cannot overturn it.
SLOPE, SLOPE_VARIANCE, INTERCEPT_VARIANCE = 2.0, 0.25, 0.02
MIN_SLOPE = 0.25


class Calibration(nn.Module):
    """Turns ``[B, C]`` scores into logits by one slope and an intercept for each class."""

    slope: Tensor
    intercepts: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.register_buffer("slope", torch.tensor(SLOPE))
        self.register_buffer("intercepts", torch.zeros(classes))

    def fit(self, held_out: Tensor, labels: Tensor) -> None:
        """Maximise the posterior by Newton's method, given ``[N, C]`` scores that never saw their ``[N]`` labels."""
        count, classes = held_out.shape
        design = torch.cat([held_out[..., None], torch.eye(classes).expand(count, -1, -1)], dim=2).double()
        expected = torch.tensor([SLOPE] + [0.0] * classes).double()
        precision = 1 / torch.tensor([SLOPE_VARIANCE] + [INTERCEPT_VARIANCE] * classes).double()

        def loss(values: Tensor) -> Tensor:
            return F.cross_entropy(design @ values, labels, reduction="sum") + precision @ (values - expected) ** 2 / 2

        values = expected
        for _ in range(12):
            probabilities = (design @ values).softmax(dim=1)[..., None]
            centred = design - (probabilities * design).sum(dim=1, keepdim=True)
            gradient = precision * (values - expected) - centred[torch.arange(count), labels].sum(dim=0)
            curvature = (probabilities * centred).flatten(0, 1).T @ centred.flatten(0, 1) + precision.diag()
            step = torch.linalg.solve(curvature, gradient)
            if step.abs().max() < 1e-4:
                break
            values = min((values - size * step for size in (1, 0.3, 0.03)), key=lambda tried: float(loss(tried)))
        # A slope below zero would turn every label on its head.
        self.slope.copy_(values[0].clamp_min(MIN_SLOPE))
        self.intercepts.copy_(values[1:])

    def forward(self, scores: Tensor) -> Tensor:
        return self.slope * scores + self.intercepts
