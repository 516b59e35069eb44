"""The report that compares runs and streams."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd

from datamodules.errors import require
from rumorsift.reports import comparison_tables as tables
from rumorsift.reports.charts import Chart
from rumorsift.reports.comparison import Comparison, Row, by_event, over_events
from rumorsift.reports.comparison_charts import Styles, accuracy_charts, energy_charts, made_by, styles_of
from rumorsift.reports.grouping import group
from rumorsift.reports.latex import write_latex
from rumorsift.reports.outputs import Outputs
from rumorsift.reports.page import write_page
from rumorsift.reports.results import Result, read_each
from rumorsift.reports.stream import StreamResult
from rumorsift.reports.streams import Streams
from rumorsift.reports.tables import Table
from rumorsift.store.spreadsheet import write_csv

FIRST_COLUMNS = ("difference", "difference_low", "difference_high", "verdict")


class Section(NamedTuple):
    """What the page shows of one comparison, in this order."""

    name: str
    made_by: str
    about: str
    answer: str
    tables: list[Table]
    charts: list[Chart]
    notes: list[str]
    runs: Table | None


@dataclass(frozen=True)
class Report:
    """All that was found in some folders.

    Attributes:
        runs: The finished runs.
        overall: Their comparisons over events.
        events: Each event's own comparison.
        looks: How each arm is drawn.
        streams: The streams.
        notes: What the arms' names and figures leave out.
        left_out: Why each other folder or run is missing.
    """

    runs: list[Result]
    overall: list[Comparison]
    events: list[Comparison]
    looks: Styles
    streams: Streams
    notes: list[str]
    left_out: list[str]

    @classmethod
    def read(
        cls, runs: Sequence[Path], streams: Sequence[Path] = (), goal: float | None = None, failures: Sequence[str] = ()
    ) -> Self:
        """Read the folders. ``goal`` is the accuracy to count the labels to."""
        (results, unread), (flows, lost) = read_each(runs, Result.read), read_each(streams, StreamResult.read)
        require(
            results or flows, " ".join([*(unread + lost)[:1], "None of these runs has test posts and has finished"])
        )
        arms, notes = group(results)
        comparisons = over_events(arms, goal), by_event(arms, goal)
        return cls(results, *comparisons, styles_of(arms), Streams(flows), notes, [*failures, *unread, *lost])

    @cached_property
    def frames(self) -> dict[str, pd.DataFrame]:
        """The CSV files' rows, by the names that ``Outputs`` has for them."""
        rows = {
            "summary": [row for own in self.events for row in own.summary.values()],
            "curves": [row for own in self.events for curve in own.curves.values() for row in curve],
            "overall": [row for own in self.overall for row in _overall_rows(own)],
            "overall_curves": [row for own in self.overall for curve in own.curves.values() for row in curve],
            "streams": self.streams.rows,
        }
        return {name: pd.DataFrame(own) for name, own in rows.items() if own}

    def write(self, outputs: Outputs) -> None:
        """Write the page, the LaTeX tables and the CSV files. An earlier report's file that has no rows now goes."""
        overall, events = [*map(self._overall, self.overall)], [*map(self._event, self.events)]
        values: dict[str, Any] = {"overall": overall, "events": events, "streams": self.streams}
        write_page(outputs.page, "comparison.html", named=True, notes=self.notes, left_out=self.left_out, **values)
        for_a_paper = [(f"{section.name}. {section.made_by}", section.tables) for section in overall + events]
        write_latex(outputs.latex, [*for_a_paper, ("Each post is predicted before it is learnt.", self.streams.tables)])
        for name, path in outputs._asdict().items():
            if (frame := self.frames.get(name)) is not None:
                write_csv(path, list(frame.columns), frame.itertuples(index=False), named=True)
            elif path.suffix == ".csv":
                path.unlink(missing_ok=True)

    def _overall(self, comparison: Comparison) -> Section:
        about = tables.events_in_words(comparison) if len(comparison.events) > 1 else ""
        found = tables.overall_tables(comparison), accuracy_charts(comparison, self.looks)
        return Section(
            comparison.name, made_by(comparison), about, tables.answer(comparison), *found, _uneven(comparison), None
        )

    def _event(self, comparison: Comparison) -> Section:
        runs = [run for arm in comparison.arms for run in arm.results]
        data, constant = runs[0].data, comparison.summary[comparison.arms[0]]["majority_accuracy"]
        about = f"{data.pool:,} pool posts and {data.test:,} test posts. The best constant answer gets {constant:.3f}."
        about += "".join(f" Read from {path}." for path in {run.files.get("data.path"): None for run in runs} if path)
        is_shown = any(own.events == comparison.events for own in self.overall)
        found = [*([] if is_shown else tables.event_tables(comparison)), *tables.detail_tables(comparison)]
        charts = [
            *([] if is_shown else accuracy_charts(comparison, self.looks)),
            *energy_charts(comparison, self.looks),
        ]
        notes = list(dict.fromkeys(note for run in runs for note in run.notes))
        return Section(
            comparison.name, made_by(comparison), about, "", found, charts, notes, tables.runs_table(comparison)
        )


def _overall_rows(comparison: Comparison) -> list[Row]:
    rows = []
    for arm, row in comparison.summary.items():
        first = {"data": row["data"], "strategy": arm.name, "events": len(arm.runs), "seeds": row["seeds"]}
        first |= {name: row[name] for name in FIRST_COLUMNS}
        first |= {"comparisons": comparison.family, "events_ahead": tables.events_ahead(comparison, arm)}
        first |= {"beats": " | ".join(other.name for other in comparison.beaten_by(arm))}
        curve = {f"accuracy_at_{tables.place(comparison, own)}": own["accuracy"] for own in comparison.curves[arm]}
        rows.append(first | row | curve)
    return rows


def _uneven(comparison: Comparison) -> list[str]:
    """Say which curves are cut short by a run that ended early."""
    notes = []
    for arm in comparison.arms:
        for runs in arm.runs.values():
            if len(ends := {run.rounds[-1]["labels"]: run.folder for run in runs.values()}) > 1:
                notes.append(f"{arm.name} is shown only up to {min(ends)} labels, where {ends[min(ends)]} ends.")
        if len({*map(len, arm.counts.values())}) > 1:
            notes.append(f"The mean curve of {arm.name} has only the {arm.rounds} rounds that all its events have.")
    return notes
