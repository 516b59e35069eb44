"""How well probabilities match labels."""

from sklearn import metrics
from torch import Tensor
from torch.nn import functional as F


def classification_scores(
    probabilities: Tensor, labels: Tensor, positive: int | None, predicted: Tensor
) -> dict[str, float]:
    """Score ``[N, C]`` probabilities and the ``[N]`` classes predicted from them against ``[N]`` labels.

    Precision, recall and F1 are those of the ``positive`` class, or macro averages where there is none.
    """
    pair, own = (labels.numpy(), predicted.numpy()), None if positive is None else [positive]
    *figures, _ = metrics.precision_recall_fscore_support(*pair, labels=own, average="macro", zero_division=0)
    scores = {
        "accuracy": metrics.accuracy_score(*pair),
        **dict(zip(("precision", "recall", "f1"), figures, strict=True)),
    }
    scores["macro_f1"] = metrics.f1_score(*pair, average="macro", zero_division=0)
    if positive is not None and labels.eq(positive).any():
        scores["average_precision"] = metrics.average_precision_score(labels.eq(positive), probabilities[:, positive])
    scores["loss"] = F.nll_loss(probabilities.clamp_min(1e-12).log(), labels)
    return {name: float(value) for name, value in scores.items()}
