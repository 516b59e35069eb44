"""The report that compares runs."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import pandas as pd

from datamodules.errors import InputError, require
from rumorsift.reports.comparison import Study
from rumorsift.reports.outputs import Outputs
from rumorsift.reports.page import COLOURS, MARKERS, as_svg, new_chart, write_page
from rumorsift.reports.results import Result, group
from rumorsift.store.spreadsheet import write_csv


def write_comparison(
    folders: Sequence[Path], outputs: Outputs, goal: float | None = None, failures: Sequence[str] = ()
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Write the page, its table and its curves. Return the last two."""
    results, unread = list[Result](), list[str]()
    for folder in folders:
        try:
            results.append(Result.read(folder))
        except InputError as error:  # such as a ledger that a full disk left empty
            unread.append(f"{error}.")
    untested = [result for result in results if result.data.pool and not result.data.test]
    results = [result for result in results if result not in untested]
    require(
        any(result.finished for result in results),
        " ".join([*unread[:1], "None of these runs has test posts and has finished"]),
    )
    studies = [Study(name, arms) for name, arms in group(result for result in results if result.finished).items()]
    sections = [_section(study, goal) for study in studies]
    unfinished = [f"{result.folder} has not finished." for result in results if not result.finished]
    unfinished += [f"{result.folder} has no test posts." for result in untested]
    write_page(
        outputs.page, "comparison.html", named=True, sections=sections, left_out=[*failures, *unfinished, *unread]
    )

    summary, curves = (pd.concat([section[name] for section in sections]) for name in ("summary", "curves"))
    for table, path in ((summary, outputs.summary), (curves, outputs.curves)):
        write_csv(path, list(table.columns), table.itertuples(index=False), named=True)
    return summary, curves


def learning_curves(study: Study, curves: pd.DataFrame) -> str:
    """Return an SVG of each arm's mean accuracy and its interval, against the labels spent."""
    chart = new_chart("Labels", "Accuracy on the test posts")
    for arm, style in zip(study.arms, _styles(study), strict=True):
        curve = curves[curves["strategy"] == arm.name]
        if arm.is_reference:
            chart.axhline(curve["accuracy"].iloc[0], color=style["color"], linestyle=":", label=style["label"])
        else:
            chart.plot(curve["labels"], curve["accuracy"], markersize=3.5, **style)
            chart.fill_between(
                curve["labels"],
                curve["accuracy_low"],
                curve["accuracy_high"],
                color=style["color"],
                alpha=0.08,
                linewidth=0,
            )
    return as_svg(chart)


def _section(study: Study, goal: float | None) -> dict[str, Any]:
    summary, curves = study.summary(goal), study.curves()
    runs = [run for arm in study.arms for run in arm.runs]
    energy = new_chart("Energy of a run's rounds (Wh)", "Accuracy at the last round")
    for row, style in zip(summary.itertuples(), _styles(study), strict=True):
        interval = [[row.accuracy - row.accuracy_low], [row.accuracy_high - row.accuracy]]
        style["linestyle"] = "none"
        energy.errorbar(1000 * row.kwh, row.accuracy, interval, **style, elinewidth=0.8)
    energy.update_datalim([(0, summary["accuracy"].iloc[0])])
    energy.autoscale_view()
    return {
        "name": study.name,
        "data": runs[0].data,
        "summary": summary,
        "curves": curves,
        "learning": None if all(arm.is_reference for arm in study.arms) else learning_curves(study, curves),
        "energy": as_svg(energy) if summary["kwh"].notna().any() else None,
        "notes": [*_uneven(study), *dict.fromkeys(note for run in runs for note in (*run.notes, *run.rounds["basis"]))],
    }


def _uneven(study: Study) -> list[str]:
    notes = []
    for arm in study.arms:
        ends = {run.rounds["labels"].iloc[-1]: run.folder for run in arm.runs}
        if len(ends) > 1:
            notes.append(f"{arm.name} is shown only up to {min(ends)} labels, where {ends[min(ends)]} ends.")
    return notes


def _styles(study: Study) -> list[dict[str, Any]]:
    colours, markers, styles = cycle(COLOURS), cycle(MARKERS), []
    plain = [arm for arm in study.arms if arm.strategy == "Random"]
    for arm in study.arms:
        # Random is the yardstick, so it is black wherever that cannot be mistaken for another.
        black = arm in plain and sum(other.is_reference == arm.is_reference for other in plain) == 1
        style = {"color": "black" if black else next(colours), "marker": next(markers)}
        styles.append(style | {"linestyle": "--" if arm in plain else "-", "label": arm.name.replace(", ", ",\n  ")})
    return styles
