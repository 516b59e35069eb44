"""How well probabilities match labels."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torchmetrics import MeanMetric, MetricCollection
from torchmetrics.classification import (
    BinaryAveragePrecision,
    MultilabelF1Score,
    MultilabelPrecision,
    MultilabelRecall,
    MultilabelStatScores,
)


class ClassificationMetrics:
    """The metrics of one pass over labelled posts.

    Precision, recall and F1 are those of the ``positive`` class. Where there is none they are macro averages, over the
    classes that occur in the labels or the predictions.

    It is not a module, so it stays on the CPU and out of a model's weights.

    Args:
        classes: C.
        positive: The position of the misinformation class.
    """

    def __init__(self, classes: int, positive: int | None) -> None:
        self.classes = classes
        self.positive = positive
        # Every rank scores all the posts, so there is nothing to gather.
        options: dict[str, Any] = {"sync_on_compute": False, "validate_args": False}
        # Each class is counted against the rest. In deterministic mode, multiclass metrics take C * C memory a post.
        self.by_class = MetricCollection(
            {
                "counts": MultilabelStatScores(classes, average=None, **options),
                "precision": MultilabelPrecision(classes, average=None, **options),
                "recall": MultilabelRecall(classes, average=None, **options),
                "f1": MultilabelF1Score(classes, average=None, **options),
            }
        )
        self.average_precision = BinaryAveragePrecision(**options)
        self.loss = MeanMetric(nan_strategy="disable", sync_on_compute=False)

    def update(self, probabilities: Tensor, labels: Tensor, predicted: Tensor) -> None:
        """Add ``[B, C]`` probabilities, their ``[B]`` labels and the ``[B]`` classes predicted from them."""
        probabilities = probabilities.cpu().float()
        labels = labels.cpu()
        self.by_class.update(self._one_hot(predicted.cpu()), self._one_hot(labels))
        if self.positive is not None:
            self.average_precision.update(probabilities[:, self.positive], labels.eq(self.positive).long())
        self.loss.update(F.nll_loss(probabilities.clamp_min(1e-12).log(), labels, reduction="none"))

    def compute(self) -> dict[str, float]:
        """Return the figures by name."""
        by_class = self.by_class.compute()
        hits, false_alarms, _, _, support = by_class["counts"].reshape(self.classes, -1).unbind(dim=1)
        is_seen = support + false_alarms > 0

        # Reports compare accuracies for ties, so this one is not rounded to float32.
        scores = {"accuracy": int(hits.sum()) / int(support.sum())}
        for name in ("precision", "recall", "f1"):
            values = by_class[name].reshape(self.classes)
            if self.positive is None:
                scores[name] = float(values[is_seen].mean())
            else:
                scores[name] = float(values[self.positive])
        scores["macro_f1"] = float(by_class["f1"].reshape(self.classes)[is_seen].mean())
        if self.positive is not None and support[self.positive] > 0:
            scores["average_precision"] = float(self.average_precision.compute())
        scores["loss"] = float(self.loss.compute())
        return scores

    def _one_hot(self, indices: Tensor) -> Tensor:
        return indices[:, None].eq(torch.arange(self.classes)).to(torch.int8)


def classification_scores(
    probabilities: Tensor, labels: Tensor, positive: int | None, predicted: Tensor
) -> dict[str, float]:
    """Score ``[N, C]`` probabilities and the ``[N]`` classes predicted from them against ``[N]`` labels."""
    metrics = ClassificationMetrics(probabilities.shape[1], positive)
    metrics.update(probabilities, labels, predicted)
    return metrics.compute()
