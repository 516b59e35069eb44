"""The report that compares runs and streams."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd

from rumorsift.reports import comparison_tables as tables
from rumorsift.reports import sentences
from rumorsift.reports.charts import Chart
from rumorsift.reports.comparison import Comparison, Row, by_event, over_events
from rumorsift.reports.comparison_charts import Styles, accuracy_charts, energy_charts, styles_of
from rumorsift.reports.grouping import group
from rumorsift.reports.latex import write_latex
from rumorsift.reports.outputs import Outputs
from rumorsift.reports.page import write_page
from rumorsift.reports.results import Result, read_each
from rumorsift.reports.stream import StreamResult
from rumorsift.reports.streams import Streams
from rumorsift.reports.tables import Table
from rumorsift.store.spreadsheet import write_csv
from rumorsift_core.errors import require

FIRST_COLUMNS = ("difference", "difference_low", "difference_high", "verdict")


class Section(NamedTuple):
    """What the page shows of one comparison."""

    name: str
    made_by: str
    about: str
    tables: list[Table]
    charts: list[Chart]
    notes: list[str]
    answer: str = ""
    scope: str = ""
    runs: Table | None = None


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
        results, unread_runs = read_each(runs, Result.read)
        stream_results, unread_streams = read_each(streams, StreamResult.read)
        unread = unread_runs + unread_streams
        require(
            results or stream_results, " ".join([*unread[:1], "None of these runs has test posts and has finished"])
        )
        arms, notes = group(results)
        comparisons = over_events(arms, goal), by_event(arms, goal)
        return cls(results, *comparisons, styles_of(arms), Streams(stream_results), notes, [*failures, *unread])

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
        for_a_paper = [(f"{section.name}. {section.made_by} {section.about}", section.tables) for section in overall]
        for_a_paper += [(f"{section.name}. {section.made_by}", section.tables) for section in events]
        for_a_paper.append(("Each post is predicted before it is learnt.", self.streams.tables))
        write_latex(outputs.latex, for_a_paper, self.notes)
        for name, path in outputs._asdict().items():
            if (frame := self.frames.get(name)) is not None:
                write_csv(path, list(frame.columns), frame.itertuples(index=False), named=True)
            elif path.suffix == ".csv":
                path.unlink(missing_ok=True)

    def _overall(self, comparison: Comparison) -> Section:
        return Section(
            name=comparison.name,
            made_by=sentences.made_by(comparison),
            about=sentences.events_covered(comparison),
            answer=sentences.answer(comparison),
            scope=sentences.scope(comparison),
            tables=tables.overall_tables(comparison),
            charts=accuracy_charts(comparison, self.looks),
            notes=sentences.shortened_curves(comparison),
        )

    def _event(self, comparison: Comparison) -> Section:
        is_new = all(own.events != comparison.events for own in self.overall)  # or its accuracy is already shown
        charts = accuracy_charts(comparison, self.looks) if is_new else []
        return Section(
            name=comparison.name,
            made_by=sentences.made_by(comparison),
            about=sentences.posts_of(comparison),
            tables=[*(tables.event_tables(comparison) if is_new else []), *tables.detail_tables(comparison)],
            charts=[*charts, *energy_charts(comparison, self.looks)],
            notes=list(dict.fromkeys(note for arm in comparison.arms for run in arm.results for note in run.notes)),
            runs=tables.runs_table(comparison),
        )


def _overall_rows(comparison: Comparison) -> list[Row]:
    rows = []
    for arm, row in comparison.summary.items():
        first = {"data": row["data"], "strategy": arm.name, "events": len(arm.runs), "seeds": row["seeds"]}
        first |= {name: row[name] for name in FIRST_COLUMNS}
        first |= {"comparisons": comparison.family} | comparison.across_events(arm)
        first |= {"beats": " | ".join(other.name for other in comparison.beaten_by(arm))}
        curve = {f"accuracy_at_{tables.place(comparison, own)}": own["accuracy"] for own in comparison.curves[arm]}
        rows.append(first | row | curve)
    return rows
