"""What Weights & Biases is given of a run, and of a report."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from sklearn.metrics import precision_recall_curve

from rumorsift.console import as_metrics
from rumorsift.store.ledger import Ledger

MOST_POINTS = 500


def round_rows(ledger: Ledger) -> Iterator[dict[str, Any]]:
    """Yield each round's figures, and what the run had spent by then. Energy ends at a round that lacks it."""
    wh, seconds, data = 0.0, 0.0, ledger.data
    assert data
    for row in ledger.rounds():
        wh, seconds = wh + 1000 * (float("nan") if row["kwh"] is None else row["kwh"]), seconds + row["seconds"]
        spent = {"wh": wh, "seconds": seconds, "percent_labelled": round(100 * row["labels"] / data.event, 1)}
        yield as_metrics(row) | {f"spent/{name}": value for name, value in spent.items() if pd.notna(value)}


def last_round_charts(ledger: Ledger) -> dict[str, Any]:
    """Return the last round's confusion matrix and precision-recall curves, if the run has test posts."""
    import wandb

    rows, task = [row for _, row in ledger.predictions(ledger.round_count() - 1)], ledger.task
    if not (rows and task):
        return {}
    labels = [task.classes.index(row.label) for row in rows]
    predicted = [task.classes.index(row.predicted) for row in rows]
    points = []
    # W&B's own pr_curve reads the wrong column once a class has no test post.
    for index in sorted(set(labels)):
        precision, recall, _ = precision_recall_curve(
            labels, [row.probabilities[index] for row in rows], pos_label=index
        )
        curve = [[task.classes[index], *point] for point in zip(precision.tolist(), recall.tolist(), strict=True)]
        points += curve[:: 1 + len(curve) // MOST_POINTS]
    return {
        "confusion_matrix": wandb.plot.confusion_matrix(None, labels, predicted, task.classes, "Confusion matrix"),
        "precision_recall": wandb.plot_table(
            "wandb/area-under-curve/v0",
            wandb.Table(["class", "precision", "recall"], points),
            {"x": "recall", "y": "precision", "class": "class"},
            {"title": "Precision against recall", "x-axis-title": "Recall", "y-axis-title": "Precision"},
        ),
    }


def queried_posts(ledger: Ledger) -> Any:
    """Return a table of the posts that the strategy picked, with their text."""
    import wandb

    queried = ledger.queried()
    texts = {post.id: post.text for post in ledger.posts.find("id", (id_ for _, id_, _ in queried))}
    return wandb.Table(["round", "id", "label", "text"], [[*row, texts.get(row[1])] for row in queried])


def report_values(frames: dict[str, pd.DataFrame]) -> dict[str, Any]:
    """Return a report's tables, without the paths of its folders, and charts of its curves."""
    import wandb

    tables = {"summary": "comparison", "overall": "overall", "streams": "streams"}
    values = {
        key: wandb.Table(dataframe=frames[name].drop(columns="folders"))
        for name, key in tables.items()
        if name in frames
    }
    for key, name, figure, title in (
        ("curves", "curves", "accuracy", "Accuracy"),
        ("overall_curves", "overall_curves", "accuracy", "Mean accuracy"),
        ("overall_differences", "overall_curves", "difference", "Difference from random"),
    ):
        known = frames[name].dropna(subset=figure).groupby("data", sort=False) if name in frames else ()
        for number, (data, rows) in enumerate(known, start=1):
            arms = dict(list(rows.groupby("strategy", sort=False)))
            values[f"{key}/{number}"] = wandb.plot.line_series(
                xs=[arm["labels"].tolist() for arm in arms.values()],
                ys=[arm[figure].tolist() for arm in arms.values()],
                keys=list(arms),
                title=f"{title}: {data}",
                xname="labels",
            )
    return values
