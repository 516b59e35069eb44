"""The tables of a comparison."""

import math

from rumorsift.reports.arms import Arm
from rumorsift.reports.comparison import GIVEN, Comparison, Row
from rumorsift.reports.names import in_words, shown, varied
from rumorsift.reports.tables import MOST_COLUMNS, Cell, Table, figures, number, words

SIGNED = "+z.3f"
MOST_RIVALS = 12
LONG_NAME, BESIDE_LONG_NAMES = 24, 6
"""The characters from which a name needs more room, and the columns that then fit."""


def overall_tables(comparison: Comparison) -> list[Table]:
    """Return the verdicts, the mean curves and who beats whom."""
    rows = list(comparison.summary.values())
    caption, columns = "Accuracy", _main(comparison)
    if any(row["pairs"] for row in rows):
        columns |= {"Verdict": words([row["verdict"] for row in rows])}
        caption = f"Accuracy, and the difference from random picks{_correction(comparison)}"
    others = *_across_events(comparison), *_labels(comparison), *_curves(comparison), *_wins(comparison)
    return [_table(caption, comparison, columns), *others]


def event_tables(comparison: Comparison) -> list[Table]:
    """Return one event's accuracy. They name no winner, since one of many events would show one by chance."""
    return [_table("Accuracy, with uncorrected intervals", comparison, _main(comparison)), *_labels(comparison)]


def detail_tables(comparison: Comparison) -> list[Table]:
    """Return the misinformation class's scores, and the costs."""
    rows = list(comparison.summary.values())
    of_the_class = {"Precision": "precision", "Recall": "recall", "F1": "f1", "Average precision": "average_precision"}
    repeats = {
        "Near duplicates": figures(rows, "near_duplicates", ".0%"),
        "Accuracy without them": figures(rows, "accuracy_without_duplicates"),
    }
    costs = {
        "Seconds": figures(rows, "seconds", ".1f"),
        "kWh": figures(rows, "kwh", ".2e"),
        "kg CO2": figures(rows, "kg_co2", ".2e"),
        "Points per Wh": figures(rows, "points_per_wh", ",.1f"),
    }
    scores = {title: figures(rows, name) for title, name in of_the_class.items()}
    return [_table("The last round", comparison, scores | repeats), _table("A run's cost", comparison, costs)]


def runs_table(comparison: Comparison) -> Table:
    """Return what made each arm: its model, every setting that was varied, and its folders."""
    arms = comparison.arms
    differing = {
        model: varied([arm.results[0].method for arm in arms if arm.model == model])
        for model in {arm.model for arm in arms}
    }
    settings = [
        ", ".join(in_words(name, own[name], None) for name in differing[arm.model] if name in own)
        for arm, own in ((arm, arm.results[0].method) for arm in arms)
    ]
    columns = {
        "Model": words([arm.model for arm in arms]),
        "Settings": words(settings),
        "Folders": words([", ".join(shown(run.folder) for run in arm.results) for arm in arms]),
    }
    return _table("The runs", comparison, columns)


def place(comparison: Comparison, point: Row) -> str:
    """Return where a point is along the curves: its share of the event, or its labels."""
    return f"{point['percent_labelled']:g}%" if comparison.is_in_shares else f"{point['labels']:.0f}"


def _table(caption: str, comparison: Comparison, columns: dict[str, list[Cell]]) -> Table:
    corner = "Strategy" if any(arm.rounds > 1 for arm in comparison.arms) else "Model"
    return Table(caption, corner, [arm.name for arm in comparison.arms], columns)


def _correction(comparison: Comparison) -> str:
    return f", corrected for {comparison.family} comparisons" if comparison.family > 1 else ""


def _main(comparison: Comparison) -> dict[str, list[Cell]]:
    rows = list(comparison.summary.values())
    return {
        "Seeds": figures(rows, "seeds", "d"),
        "Labels": figures(rows, "labels", ",.0f"),
        "Last accuracy": figures(rows, "accuracy"),
        "Macro F1": figures(rows, "macro_f1"),
        "Area under the curve": figures(rows, "area"),
        "Difference from random": figures(rows, "difference", SIGNED),
    }


def _across_events(comparison: Comparison) -> list[Table]:
    paired = {arm: row for arm, row in comparison.summary.items() if row["pairs"]}
    if (events := len(comparison.events)) == 1 or not paired:
        return []
    columns = {
        "Ahead on": [Cell(f"{row['events_ahead']} of {events}") for row in paired.values()],
        "Difference from random": figures([*map(comparison.across_events, paired)], "difference_across_events", SIGNED),
    }
    caption = f"Across events, each as one observation: the difference from random picks{_correction(comparison)}"
    return [Table(caption, "Strategy", [arm.name for arm in paired], columns, intervals_over="events")]


def _labels(comparison: Comparison) -> list[Table]:
    rows = list(comparison.summary.values())
    if all(arm.rounds == 1 for arm in comparison.arms):
        return []
    sources = {"": "", GIVEN: "given as --accuracy"}
    goals = [sources.get(row["goal_from"], f"where {row['goal_from']} ends") for row in rows]
    is_shared = len(set(goals)) == 1
    columns = {} if is_shared else {"Goal": figures(rows, "goal"), "Which is": words(goals)}
    columns |= {
        "Labels to reach it": [
            Cell(number(row["labels_to_goal"], ",.0f") or (number(row["goal"]) and "not reached")) for row in rows
        ],
        "Labels saved against random": [
            Cell(number(row["labels_saved"], "z,.0f"), number(row["share_saved"], "z.0%")) for row in rows
        ],
    }
    if any(not math.isclose(row["labels_at_stop"], row["labels"]) for row in rows):
        columns["Labels at a run's stop"] = figures(rows, "labels_at_stop", ",.0f")
        columns["Accuracy there"] = figures(rows, "accuracy_at_stop")
    goal = f"{rows[0]['goal']:.3f}, {goals[0]}" if is_shared else "a goal"
    mean = "Mean labels per event" if len(comparison.events) > 1 else "Labels"
    return [_table(f"{mean} to reach {goal}", comparison, columns)]


def _curves(comparison: Comparison) -> list[Table]:
    curves = {arm: rows for arm, rows in comparison.curves.items() if not arm.is_reference}
    if all(arm.rounds == 1 for arm in curves):
        return []
    points = sorted((row for rows in curves.values() for row in rows), key=lambda row: row["labels"])
    places = list(dict.fromkeys(place(comparison, row) for row in points))
    kept = places[:: -math.ceil(len(places) / (2 * MOST_COLUMNS))][::-1]  # a long curve is thinned, and keeps its end
    found = [{place(comparison, row): row for row in rows} for rows in curves.values()]
    columns = {name: figures([own.get(name, {}) for own in found], "accuracy") for name in kept}
    by = "the share labelled" if comparison.is_in_shares else "the number of labels"
    names = [arm.name for arm in curves]
    across = MOST_COLUMNS if max(map(len, names)) <= LONG_NAME else BESIDE_LONG_NAMES
    return [Table(f"Mean accuracy by {by}", "Strategy", names, columns, across)]


def _wins(comparison: Comparison) -> list[Table]:
    arms = [arm for arm in comparison.arms if any((arm, other) in comparison.gains for other in comparison.arms)]

    def cell(arm: Arm, other: Arm) -> Cell:
        if not (difference := comparison.differences.get((arm, other))):
            return Cell()
        outcome = comparison.outcome(arm, other)
        verdict = {1: "beats", 0: "", -1: "loses", None: "untested"}[outcome]
        return Cell(number(difference.mean, SIGNED), verdict, is_bold=outcome == 1)

    names = [f"{place}. {arm.name}" for place, arm in enumerate(arms, start=1)]
    is_narrow = sum(map(len, names)) <= 100
    headings = names if is_narrow else [str(place + 1) for place in range(len(arms))]
    columns = {heading: [cell(arm, other) for arm in arms] for heading, other in zip(headings, arms, strict=True)}
    caption = (
        f"Who beats whom: the row's accuracy less the column's, marked where that is clear{_correction(comparison)}"
    )
    return [Table(caption, "", names, columns, MOST_RIVALS)] if arms else []
