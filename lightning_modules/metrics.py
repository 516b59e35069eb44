"""How well probabilities match labels."""

import numpy as np
from sklearn import metrics
from torch import Tensor
from torch.nn import functional as F


def classification_scores(
    probabilities: Tensor, labels: Tensor, positive: int | None, predicted: Tensor
) -> dict[str, float]:
    """Score ``[N, C]`` probabilities and the ``[N]`` classes predicted from them against ``[N]`` labels.

    Precision, recall and F1 are those of the ``positive`` class, or macro averages where there is none.
    """
    every, seen = range(probabilities.shape[1]), np.union1d(labels, predicted)
    by_class = metrics.precision_recall_fscore_support(labels.numpy(), predicted.numpy(), labels=every, zero_division=0)
    precision, recall, f1 = np.array(by_class[:3])[:, seen if positive is None else [positive]].mean(axis=1)
    scores = {"accuracy": predicted.eq(labels).double().mean(), "precision": precision, "recall": recall, "f1": f1}
    scores["macro_f1"] = by_class[2][seen].mean()
    if positive is not None and labels.eq(positive).any():
        scores["average_precision"] = metrics.average_precision_score(labels.eq(positive), probabilities[:, positive])
    scores["loss"] = F.nll_loss(probabilities.clamp_min(1e-12).log(), labels)
    return {name: float(value) for name, value in scores.items()}
