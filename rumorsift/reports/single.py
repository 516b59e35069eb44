"""The report of one run."""

from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from rumorsift.assessment.estimates import in_words
from rumorsift.reports.page import COLOURS, as_svg, new_chart, write_page
from rumorsift.reports.tsne import pictures
from rumorsift.store.ledger import Ledger


def write_run_report(ledger: Ledger, path: Path) -> None:
    """Write the learning curve, the last round's confusion matrix, and the cost."""
    rounds, task, chart = ledger.rounds(), ledger["task"], ledger["map"]
    table, last = pd.DataFrame(rounds), rounds[-1]
    spent = table[["seconds", "kwh", "kg_co2"]].astype(float).sum(skipna=False)
    write_page(
        path,
        "run.html",
        data=ledger["data"],
        task=task,
        settings=ledger["identity"]["settings"],
        notes=ledger["notes"] or [],
        rounds=rounds,
        estimate=in_words(last) if last.get("checks") or not ledger["data"]["test"] else None,
        stopped=ledger["stopped"],
        chart=_curve(rounds) if len(rounds) > 1 else None,
        findings=ledger["findings"] or {},
        maps=pictures(chart["points"], task["classes"]) if chart and chart["rounds"] == len(rounds) else {},
        confusion=Counter((row.label, row.predicted) for _, row in ledger.predictions(last["round"])),
        costs=(ledger["setup"] or {}) | {"All rounds": spent},
        bases=table["basis"].unique(),
    )


def _curve(rounds: list[dict[str, Any]]) -> str | None:
    chart = new_chart("Labels", "Score")
    if "accuracy" in rounds[-1]:
        for column, name, colour in zip(("accuracy", "macro_f1"), ("Accuracy", "Macro F1"), COLOURS, strict=False):
            values = [row[column] for row in rounds]
            chart.plot([row["labels"] for row in rounds], values, "o-", color=colour, markersize=4, label=name)
        chart.axhline(rounds[-1]["majority_accuracy"], color="grey", linestyle=":", label="Best constant answer")
    if estimated := [(row["labels"], *row["estimate"]["accuracy"]) for row in rounds if row.get("estimate")]:
        labels, middle, low, high = zip(*estimated, strict=True)
        chart.plot(labels, middle, ".--", color=COLOURS[2], label="Estimated accuracy on\nthe unlabelled posts")
        chart.fill_between(labels, low, high, color=COLOURS[2], alpha=0.12, linewidth=0)
    return as_svg(chart) if chart.lines else None
