"""The report of one run."""

from collections import Counter
from itertools import islice
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from rumorsift.reports.advisers import line_name
from rumorsift.reports.charts import COLOURS, Chart, finished, new_chart, styles
from rumorsift.reports.page import write_page
from rumorsift.reports.results import NOISE, STRATEGY
from rumorsift.reports.tsne import pictures
from rumorsift_core.run.estimates import in_words
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.opening import reading_ledger

ESTIMATES = {
    "accuracy": (COLOURS[2], "Estimated accuracy on the unlabelled posts"),
    "precision": (COLOURS[3], "Estimated precision on the unlabelled posts"),
}
VALIDATION_COLOUR = COLOURS[4]
FIRST_ADVISER_STYLE = 5
"""The scores and the estimates have the colours before it."""
SOURCES = {"column": "a column of the data", "given": "given in Python", "asked": "asked post by post"}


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
        "validation": [row for row in rounds if "val_accuracy" in row],
        "estimate": estimate,
        "stopped": ledger.stopped,
        "chart": _learning_curve(rounds, _adviser_lines(ledger.findings.advisers, data.test), made_by),
        "advisers": _advisers(ledger),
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


def _advisers(ledger: Ledger) -> list[dict[str, Any]]:
    """Return each adviser's name, where its advice is from, and on how many posts it has advised."""
    advice = ledger.advice.current()
    kinds = ledger.advice.kinds()
    advisers = []
    for name in advice.advisers:
        advisers.append({"name": name, "source": SOURCES[kinds[name]], "posts": len(advice.by_adviser[name])})
    return advisers


def _adviser_lines(advisers: dict[str, dict[str, float]], test_posts: int) -> dict[str, float]:
    """Return the accuracy of each adviser that has one, by its name in the legend."""
    lines = {}
    for name, scores in advisers.items():
        if scores["posts"]:
            lines[line_name(f"Accuracy of {name}", scores["posts"], test_posts)] = scores["accuracy"]
    return lines


def _learning_curve(rounds: list[dict[str, Any]], advisers: dict[str, float], made_by: str) -> Chart | None:
    """Draw the scores against the labels, if there are several rounds and any score."""
    if len(rounds) < 2:
        return None
    axes = new_chart("Labels", "Score")
    if "accuracy" in rounds[-1]:
        _plot_test_scores(axes, rounds)
    _plot_validation_scores(axes, rounds)
    for figure in ESTIMATES:
        _plot_estimates(axes, rounds, figure)
    for (name, accuracy), style in zip(advisers.items(), islice(styles(), FIRST_ADVISER_STYLE, None), strict=False):
        axes.axhline(accuracy, color=style["color"], linestyle="-.", linewidth=1.2, label=name)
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


def _plot_validation_scores(axes: Axes, rounds: list[dict[str, Any]]) -> None:
    validated = [row for row in rounds if "val_accuracy" in row]
    if not validated:
        return
    labels = [row["labels"] for row in validated]
    accuracy = [row["val_accuracy"] for row in validated]
    axes.plot(labels, accuracy, ".--", color=VALIDATION_COLOUR, label="Accuracy on the validation posts")


def _plot_estimates(axes: Axes, rounds: list[dict[str, Any]], figure: str) -> None:
    """Draw one figure's estimate and its interval, in the rounds that have it."""
    estimated_rounds = [row for row in rounds if figure in row.get("estimate", {})]
    if not estimated_rounds:
        return
    labels = [row["labels"] for row in estimated_rounds]
    estimates = [row["estimate"][figure] for row in estimated_rounds]
    middle, low, high = zip(*estimates, strict=True)
    colour, name = ESTIMATES[figure]
    axes.plot(labels, middle, ".--", color=colour, label=name)
    axes.fill_between(labels, low, high, color=colour, alpha=0.12, linewidth=0)
