import pytest
import torch
from sklearn import metrics as sklearn_metrics

from lightning_modules.metrics import ClassificationMetrics, classification_scores

pytestmark = pytest.mark.quick


def test_scores_against_worked_numbers():
    # One true positive, one false positive, two false negatives and one true negative.
    probabilities = torch.eye(2)[[1, 1, 0, 0, 0]] * 0.6 + 0.2
    labels = torch.tensor([1, 0, 1, 1, 0])
    predicted = probabilities.argmax(dim=1)
    expected = {"accuracy": 0.4, "precision": 0.5, "recall": 1 / 3, "f1": 0.4, "macro_f1": 0.4, "loss": 1.05492}
    expected["average_precision"] = 1 / 3 * 1 / 2 + 2 / 3 * 3 / 5

    scores = classification_scores(probabilities, labels, 1, predicted)
    assert scores == pytest.approx(expected, abs=1e-4)
    assert scores["accuracy"] == 2 / 5
    assert classification_scores(probabilities, labels, None, predicted)["recall"] == pytest.approx((1 / 3 + 1 / 2) / 2)


@pytest.mark.parametrize("batch_size", [1, 7, 60])
def test_macro_averages_cover_the_classes_that_occur_however_the_posts_are_batched(batch_size):
    # Class 0 is never predicted, class 3 is never a label, and class 4 is neither.
    generator = torch.Generator().manual_seed(0)
    probabilities = torch.rand(60, 5, generator=generator).softmax(dim=1)
    labels = torch.randint(0, 3, (60,), generator=generator)
    predicted = torch.randint(1, 4, (60,), generator=generator)
    metrics = ClassificationMetrics(5, None)
    for rows in torch.arange(60).split(batch_size):
        metrics.update(probabilities[rows], labels[rows], predicted[rows])

    precision, recall, f1, _ = sklearn_metrics.precision_recall_fscore_support(
        labels, predicted, average="macro", zero_division=0
    )
    expected = {"precision": precision, "recall": recall, "f1": f1, "macro_f1": f1}
    expected["accuracy"] = sklearn_metrics.accuracy_score(labels, predicted)
    expected["loss"] = sklearn_metrics.log_loss(labels, probabilities, labels=range(5))
    assert metrics.compute() == pytest.approx(expected)


def test_average_precision_needs_a_post_of_the_positive_class():
    labels = torch.zeros(3, dtype=torch.long)
    scores = classification_scores(torch.full((3, 2), 0.5), labels, 1, labels)
    assert "average_precision" not in scores
    assert scores["f1"] == 0
    assert scores["macro_f1"] == 1
