"""The report of one run."""

from collections import Counter
from typing import Any

import pandas as pd

from rumorsift.learner.sentences import in_words
from rumorsift.reports.charts import COLOURS, Chart, finished, new_chart
from rumorsift.reports.page import write_page
from rumorsift.reports.results import NOISE, STRATEGY
from rumorsift.reports.tsne import pictures
from rumorsift.store.folder import RunFolder
from rumorsift.store.ledger import Ledger


def write_run_report(folder: RunFolder) -> None:
    """Write the learning curve, the last round's confusion matrix, and the cost."""
    with folder.reading() as ledger:
        write_page(folder.report, "run.html", **_values(ledger))


def _values(ledger: Ledger) -> dict[str, Any]:
    rounds, task, chart, data, identity = ledger.rounds(), ledger.task, ledger.map, ledger.data, ledger.identity
    assert task and data and identity
    table, last = pd.DataFrame(rounds), rounds[-1]
    spent = table[["seconds", "kwh", "kg_co2"]].astype(float).sum(skipna=False)
    noise = f", with {100 * rate:g}% of the labels wrong" if (rate := identity.settings.get(NOISE)) else ""
    made_by = f"{data.name}. {identity.settings['model']}, with {identity.settings.get(STRATEGY)} picks{noise}."
    return dict(  # noqa: C408
        data=data,
        task=task,
        settings=identity.settings,
        notes=ledger.notes,
        rounds=rounds,
        estimate=in_words(last) if last.get("checks") or not data.test else None,
        stopped=ledger.stopped,
        chart=_curve(rounds, made_by) if len(rounds) > 1 else None,
        findings=ledger.findings,
        maps=pictures(chart.points, task.classes, made_by) if chart and chart.rounds == len(rounds) else {},
        confusion=Counter((row.label, row.predicted) for _, row in ledger.predictions(last["round"])),
        costs=ledger.setup | {"All rounds": spent},
        bases=table["basis"].unique(),
    )


def _curve(rounds: list[dict[str, Any]], made_by: str) -> Chart | None:
    chart = new_chart("Labels", "Score")
    if "accuracy" in rounds[-1]:
        for column, name, colour in zip(("accuracy", "macro_f1"), ("Accuracy", "Macro F1"), COLOURS, strict=False):
            values = [row[column] for row in rounds]
            chart.plot([row["labels"] for row in rounds], values, "o-", color=colour, markersize=4, label=name)
        chart.axhline(rounds[-1]["majority_accuracy"], color="grey", linestyle=":", label="Best constant answer")
    if estimated := [(row["labels"], *row["estimate"]["accuracy"]) for row in rounds if row.get("estimate")]:
        labels, middle, low, high = zip(*estimated, strict=True)
        chart.plot(labels, middle, ".--", color=COLOURS[2], label="Estimated accuracy on the unlabelled posts")
        chart.fill_between(labels, low, high, color=COLOURS[2], alpha=0.12, linewidth=0)
    # A sweep draws this for every run, and one seed's curve is seldom for a paper.
    return finished(chart, "The scores against the number of labels", made_by, with_pdf=False) if chart.lines else None
