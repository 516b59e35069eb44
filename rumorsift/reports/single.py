"""The report of one run."""

from collections import Counter
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from rumorsift.reports.charts import COLOURS, Chart, finished, new_chart
from rumorsift.reports.page import write_page
from rumorsift.reports.results import NOISE, STRATEGY
from rumorsift.reports.tsne import pictures
from rumorsift_core.run.estimates import in_words
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.opening import reading_ledger


def write_run_report(folder: RunFolder) -> None:
    """Write the learning curve, the last round's confusion matrix, and the cost."""
    with reading_ledger(folder) as ledger:
        write_page(folder.report, "run.html", **_values(ledger))


def _values(ledger: Ledger) -> dict[str, Any]:
    """Return what the page's template shows."""
    rounds = ledger.rounds.figures()
    task = ledger.task
    data = ledger.data
    identity = ledger.identity
    assert task and data and identity
    last = rounds[-1]
    made_by = _made_by(data.name, identity.settings)

    estimate = None
    if last.get("checks") or not data.test:
        estimate = in_words(last)

    maps = {}
    tsne = ledger.map
    if tsne and tsne.rounds == len(rounds):
        maps = pictures(tsne.points, task.classes, made_by)

    table = pd.DataFrame(rounds)
    total_cost = table[["seconds", "kwh", "kg_co2"]].astype(float).sum(skipna=False)
    confusion = Counter((row.label, row.predicted) for _, row in ledger.rounds.predictions(last["round"]))
    return {
        "data": data,
        "task": task,
        "settings": identity.settings,
        "notes": ledger.notes,
        "rounds": rounds,
        "estimate": estimate,
        "stopped": ledger.stopped,
        "chart": _learning_curve(rounds, made_by),
        "findings": ledger.findings,
        "maps": maps,
        "confusion": confusion,
        "costs": ledger.setup | {"All rounds": total_cost},
        "bases": table["basis"].unique(),
    }


def _made_by(data_name: str, settings: dict[str, Any]) -> str:
    method = f"{settings['model']}, with {settings.get(STRATEGY)} picks"
    error_rate = settings.get(NOISE)
    if error_rate:
        method += f", with {100 * error_rate:g}% of the labels wrong"
    return f"{data_name}. {method}."


def _learning_curve(rounds: list[dict[str, Any]], made_by: str) -> Chart | None:
    """Draw the scores against the labels, if there are several rounds and any score."""
    if len(rounds) < 2:
        return None
    axes = new_chart("Labels", "Score")
    if "accuracy" in rounds[-1]:
        _plot_test_scores(axes, rounds)
    estimated_rounds = [row for row in rounds if row.get("estimate")]
    if estimated_rounds:
        _plot_estimates(axes, estimated_rounds)
    if not axes.lines:
        return None
    # A sweep draws this for every run, and one seed's curve is seldom for a paper.
    return finished(axes, "The scores against the number of labels", made_by, with_pdf=False)


def _plot_test_scores(axes: Axes, rounds: list[dict[str, Any]]) -> None:
    labels = [row["labels"] for row in rounds]
    accuracy = [row["accuracy"] for row in rounds]
    macro_f1 = [row["macro_f1"] for row in rounds]
    axes.plot(labels, accuracy, "o-", color=COLOURS[0], markersize=4, label="Accuracy")
    axes.plot(labels, macro_f1, "o-", color=COLOURS[1], markersize=4, label="Macro F1")
    axes.axhline(rounds[-1]["majority_accuracy"], color="grey", linestyle=":", label="Best constant answer")


def _plot_estimates(axes: Axes, rounds: list[dict[str, Any]]) -> None:
    labels = [row["labels"] for row in rounds]
    estimates = [row["estimate"]["accuracy"] for row in rounds]
    middle, low, high = zip(*estimates, strict=True)
    axes.plot(labels, middle, ".--", color=COLOURS[2], label="Estimated accuracy on the unlabelled posts")
    axes.fill_between(labels, low, high, color=COLOURS[2], alpha=0.12, linewidth=0)
