"""The report that compares runs and streams."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import pandas as pd

from rumorsift.reports import sentences
from rumorsift.reports.arms import Arm
from rumorsift.reports.baseline import Baseline
from rumorsift.reports.charts import Chart
from rumorsift.reports.comparison import Comparison, Row
from rumorsift.reports.comparison_charts import Styles, energy_charts, score_charts, styles_of
from rumorsift.reports.comparison_tables import detail_tables, event_tables, overall_tables, place, runs_table
from rumorsift.reports.entries import enter
from rumorsift.reports.grouping import group
from rumorsift.reports.latex import write_latex
from rumorsift.reports.outputs import Outputs
from rumorsift.reports.page import write_page
from rumorsift.reports.pooling import by_event, over_events
from rumorsift.reports.results import Result, read_each
from rumorsift.reports.stream import StreamResult
from rumorsift.reports.streams import Streams
from rumorsift.reports.tables import Table
from rumorsift.reports.terms import USUAL_TERMS, Terms
from rumorsift_core.errors import InputError
from rumorsift_core.spreadsheet import write_csv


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
        runs: The finished runs, less those that lost a choice.
        overall: Their comparisons over events.
        events: A comparison for each event.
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
        cls,
        runs: Sequence[Path],
        streams: Sequence[Path] = (),
        terms: Terms = USUAL_TERMS,
        failures: Sequence[str] = (),
    ) -> Self:
        """Read the folders, and compare their runs on those terms."""
        results, unread_runs = read_each(runs, Result.read)
        stream_results, unread_streams = read_each(streams, StreamResult.read)
        unread = unread_runs + unread_streams
        if not results and not stream_results:
            message = "None of these runs has test posts and has finished"
            if unread:
                message = f"{unread[0]} {message}"
            raise InputError(message)
        entries = enter(results, terms)
        arms, notes = group(entries.runs, terms.metric, entries.cost)
        baseline = Baseline.among(arms, terms.baseline)
        return cls(
            runs=entries.runs,
            overall=over_events(arms, terms.goal, baseline),
            events=by_event(arms, terms.goal, baseline),
            looks=styles_of(arms, baseline),
            streams=Streams(stream_results),
            notes=[*entries.notes, *notes],
            left_out=[*failures, *entries.left_out, *unread],
        )

    @cached_property
    def frames(self) -> dict[str, pd.DataFrame]:
        """The CSV files' rows, by the names that ``Outputs`` has for them."""
        files = {
            "summary": _summary_rows(self.events),
            "curves": _curve_rows(self.events),
            "overall": _overall_rows(self.overall),
            "overall_curves": _curve_rows(self.overall),
            "streams": self.streams.rows,
            "advisers": _adviser_rows(self.overall, self.events),
        }
        return {name: pd.DataFrame(rows) for name, rows in files.items() if rows}

    def write(self, outputs: Outputs) -> None:
        """Write the page, the LaTeX tables and the CSV files. An earlier report's file that has no rows now goes."""
        overall = [self._overall_section(comparison) for comparison in self.overall]
        events = [self._event_section(comparison) for comparison in self.events]
        write_page(
            outputs.page,
            "comparison.html",
            named=True,
            overall=overall,
            events=events,
            streams=self.streams,
            comparison=next(iter(self.overall), None),
            has_advisers="advisers" in self.frames,
            notes=self.notes,
            left_out=self.left_out,
        )
        self._write_latex(outputs.latex, overall, events)
        self._write_csv_files(outputs)

    def _write_latex(self, path: Path, overall: list[Section], events: list[Section]) -> None:
        sections = []
        for section in overall:
            sections.append((f"{section.name}. {section.made_by} {section.about}", section.tables))
        for section in events:
            sections.append((f"{section.name}. {section.made_by}", section.tables))
        sections.append(("Each post is predicted before it is learnt.", self.streams.tables))
        answers = [f"{section.name}: {section.answer} {section.scope}" for section in overall if section.answer]
        write_latex(path, sections, [*answers, *self.notes])

    def _write_csv_files(self, outputs: Outputs) -> None:
        for name, path in outputs._asdict().items():
            if name in self.frames:
                frame = self.frames[name]
                write_csv(path, list(frame.columns), frame.itertuples(index=False), named=True)
            elif path.suffix == ".csv":
                path.unlink(missing_ok=True)

    def _overall_section(self, comparison: Comparison) -> Section:
        return Section(
            name=comparison.name,
            made_by=sentences.made_by(comparison),
            about=sentences.events_covered(comparison),
            answer=sentences.answer(comparison),
            scope=sentences.scope(comparison),
            tables=overall_tables(comparison),
            charts=score_charts(comparison, self.looks),
            notes=sentences.shortened_curves(comparison),
        )

    def _event_section(self, comparison: Comparison) -> Section:
        tables = []
        charts = []
        is_shown = any(overall.events == comparison.events for overall in self.overall)
        if not is_shown:
            tables += event_tables(comparison)
            charts += score_charts(comparison, self.looks)
        tables += detail_tables(comparison)
        charts += energy_charts(comparison, self.looks)
        notes = [note for run in comparison.runs for note in run.notes]
        return Section(
            name=comparison.name,
            made_by=sentences.made_by(comparison),
            about=sentences.posts_of(comparison),
            tables=tables,
            charts=charts,
            notes=list(dict.fromkeys(notes)),
            runs=runs_table(comparison),
        )


def _summary_rows(comparisons: Sequence[Comparison]) -> list[Row]:
    rows: list[Row] = []
    for comparison in comparisons:
        rows += comparison.summary.values()
    return rows


def _curve_rows(comparisons: Sequence[Comparison]) -> list[Row]:
    rows = []
    for comparison in comparisons:
        for curve in comparison.curves.values():
            rows += curve
    return rows


def _adviser_rows(overall: Sequence[Comparison], events: Sequence[Comparison]) -> list[Row]:
    """Return the means over several events, and then each event's rows."""
    means = [comparison for comparison in overall if len(comparison.events) > 1]
    return [row for comparison in [*means, *events] for row in comparison.advisers]


def _overall_rows(comparisons: Sequence[Comparison]) -> list[Row]:
    rows = []
    for comparison in comparisons:
        rows += [_overall_row(comparison, arm) for arm in comparison.arms]
    return rows


def _overall_row(comparison: Comparison, arm: Arm) -> Row:
    """Return an arm's summary, with its verdict first and its curve last."""
    summary = comparison.summary[arm]
    row = {
        "data": summary["data"],
        "strategy": arm.name,
        "events": len(arm.runs),
        "seeds": summary["seeds"],
        "difference": summary["difference"],
        "difference_low": summary["difference_low"],
        "difference_high": summary["difference_high"],
        "verdict": summary["verdict"],
        "comparisons": comparison.family,
        **comparison.across_events(arm),
        "beats": " | ".join(other.name for other in comparison.beaten_by(arm)),
    }
    row |= summary
    for point in comparison.curves[arm]:
        row[f"{comparison.metric}_at_{place(comparison, point)}"] = point[comparison.metric]
    return row
