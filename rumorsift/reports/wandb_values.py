"""What Weights & Biases is given of a run."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from sklearn.metrics import precision_recall_curve

from rumorsift.console import as_metrics
from rumorsift_core.run.ledger import Ledger

MOST_POINTS = 500


def round_rows(ledger: Ledger) -> Iterator[dict[str, Any]]:
    """Yield each round's figures, and what the run had spent by then. Energy ends at a round that lacks it."""
    data = ledger.data
    assert data
    wh = 0.0
    seconds = 0.0
    for row in ledger.rounds.figures():
        if row["kwh"] is None:
            wh = math.nan
        else:
            wh += 1000 * row["kwh"]
        seconds += row["seconds"]
        spent = {
            "spent/wh": wh,
            "spent/seconds": seconds,
            "spent/percent_labelled": round(100 * row["labels"] / data.event, 1),
        }
        yield as_metrics(row) | {name: value for name, value in spent.items() if pd.notna(value)}


def last_round_charts(ledger: Ledger) -> dict[str, Any]:
    """Return the last round's confusion matrix and precision-recall curves, if the run has test posts."""
    import wandb

    rows = [row for _, row in ledger.rounds.predictions(ledger.rounds.count() - 1)]
    task = ledger.task
    if not rows or not task:
        return {}
    labels = [task.classes.index(row.label) for row in rows]
    predicted = [task.classes.index(row.predicted) for row in rows]
    probabilities = [row.probabilities for row in rows]
    return {
        "confusion_matrix": wandb.plot.confusion_matrix(None, labels, predicted, task.classes, "Confusion matrix"),
        "precision_recall": _precision_recall_chart(labels, probabilities, task.classes),
    }


def _precision_recall_chart(labels: list[int], probabilities: Sequence[Sequence[float]], classes: list[str]) -> Any:
    """Return a curve for each class, given ``[posts, classes]`` probabilities."""
    import wandb

    points = []
    # W&B's pr_curve reads the wrong column once a class has no test post.
    for index in sorted(set(labels)):
        scores = [row[index] for row in probabilities]
        precision, recall, _ = precision_recall_curve(labels, scores, pos_label=index)
        curve = [[classes[index], *point] for point in zip(precision.tolist(), recall.tolist(), strict=True)]
        stride = 1 + len(curve) // MOST_POINTS
        points += curve[::stride]
    return wandb.plot_table(
        "wandb/area-under-curve/v0",
        wandb.Table(["class", "precision", "recall"], points),
        {"x": "recall", "y": "precision", "class": "class"},
        {"title": "Precision against recall", "x-axis-title": "Recall", "y-axis-title": "Precision"},
    )


def queried_posts(ledger: Ledger) -> Any:
    """Return a table of the posts that the strategy picked, with their text."""
    import wandb

    queried = ledger.answers.queried()
    ids = [id_ for _, id_, _ in queried]
    texts = {post.id: post.text for post in ledger.posts.find("id", ids)}
    rows = [[round_, id_, label, texts.get(id_)] for round_, id_, label in queried]
    return wandb.Table(["round", "id", "label", "text"], rows)
