"""How well probabilities match labels."""

from torch import Tensor
from torch.nn import functional as F
from torchmetrics.functional import classification as metrics


def classification_scores(
    probabilities: Tensor, labels: Tensor, positive: int | None, predicted: Tensor
) -> dict[str, float]:
    """Score ``[N, C]`` probabilities and the ``[N]`` classes predicted from them against ``[N]`` labels.

    Precision, recall and F1 are those of the ``positive`` class, or macro averages where there is none.
    """
    classes = probabilities.shape[1]
    scores = {"accuracy": metrics.multiclass_accuracy(predicted, labels, classes, average="micro")}
    for name, metric in (
        ("precision", metrics.multiclass_precision),
        ("recall", metrics.multiclass_recall),
        ("f1", metrics.multiclass_f1_score),
    ):
        values = metric(predicted, labels, classes, average="macro" if positive is None else "none")
        scores[name] = values if positive is None else values[positive]
    scores["macro_f1"] = metrics.multiclass_f1_score(predicted, labels, classes, average="macro")
    if positive is not None and labels.eq(positive).any():
        scores["average_precision"] = metrics.binary_average_precision(probabilities[:, positive], labels.eq(positive))
    scores["loss"] = F.nll_loss(probabilities.clamp_min(1e-12).log(), labels)
    return {name: float(value) for name, value in scores.items()}
