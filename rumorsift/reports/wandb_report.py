"""What Weights & Biases is given of a report."""

from typing import Any

import pandas as pd

from rumorsift.reports.baseline import Baseline
from rumorsift.reports.names import capitalised
from rumorsift.reports.terms import METRICS, on_validation

TABLES = {"summary": "comparison", "overall": "overall", "streams": "streams", "advisers": "advisers"}
"""W&B's name for each of a report's tables."""


def report_values(frames: dict[str, pd.DataFrame]) -> dict[str, Any]:
    """Return a report's tables, without the paths of its folders, and charts of its curves."""
    import wandb

    values = {}
    for name, key in TABLES.items():
        if name in frames:
            values[key] = wandb.Table(dataframe=frames[name].drop(columns="folders", errors="ignore"))
    if "curves" not in frames:
        return values
    curves = frames["overall_curves"]
    metric = curves["metric"].iloc[0]
    baseline = Baseline(curves["baseline"].iloc[0])
    values |= _line_charts("curves", frames["curves"], metric, capitalised(METRICS[metric]))
    values |= _line_charts("overall_curves", curves, metric, f"Mean {METRICS[metric]}")
    values |= _line_charts("overall_differences", curves, "difference", f"Difference from {baseline.word}")
    if on_validation(metric) in curves:
        title = f"Mean validation {METRICS[metric]}"
        values |= _line_charts("overall_validation", curves, on_validation(metric), title)
    return values


def _line_charts(key: str, curves: pd.DataFrame, figure: str, title: str) -> dict[str, Any]:
    """Return a numbered chart for each comparison that has the figure, with a line for each arm."""
    import wandb

    charts = {}
    comparisons = curves.dropna(subset=figure).groupby("data", sort=False)
    for number, (data, rows) in enumerate(comparisons, start=1):
        arms = dict(list(rows.groupby("strategy", sort=False)))
        charts[f"{key}/{number}"] = wandb.plot.line_series(
            xs=[curve["cost"].tolist() for curve in arms.values()],
            ys=[curve[figure].tolist() for curve in arms.values()],
            keys=list(arms),
            title=f"{title}: {data}",
            xname=rows["cost_unit"].iloc[0],
        )
    return charts
