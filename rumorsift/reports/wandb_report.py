"""What Weights & Biases is given of a report."""

from typing import Any

import pandas as pd

TABLES = {"summary": "comparison", "overall": "overall", "streams": "streams", "advisers": "advisers"}
"""W&B's name for each of a report's tables."""


def report_values(frames: dict[str, pd.DataFrame]) -> dict[str, Any]:
    """Return a report's tables, without the paths of its folders, and charts of its curves."""
    import wandb

    values = {}
    for name, key in TABLES.items():
        if name in frames:
            values[key] = wandb.Table(dataframe=frames[name].drop(columns="folders", errors="ignore"))
    if "curves" in frames:
        values |= _line_charts("curves", frames["curves"], "accuracy", "Accuracy")
    if "overall_curves" in frames:
        curves = frames["overall_curves"]
        values |= _line_charts("overall_curves", curves, "accuracy", "Mean accuracy")
        values |= _line_charts("overall_differences", curves, "difference", "Difference from random")
    return values


def _line_charts(key: str, curves: pd.DataFrame, figure: str, title: str) -> dict[str, Any]:
    """Return a numbered chart for each comparison that has the figure, with a line for each arm."""
    import wandb

    charts = {}
    comparisons = curves.dropna(subset=figure).groupby("data", sort=False)
    for number, (data, rows) in enumerate(comparisons, start=1):
        arms = dict(list(rows.groupby("strategy", sort=False)))
        charts[f"{key}/{number}"] = wandb.plot.line_series(
            xs=[curve["labels"].tolist() for curve in arms.values()],
            ys=[curve[figure].tolist() for curve in arms.values()],
            keys=list(arms),
            title=f"{title}: {data}",
            xname="labels",
        )
    return charts
