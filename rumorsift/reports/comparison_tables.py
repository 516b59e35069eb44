"""The tables of a comparison."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain

from rumorsift.reports.arms import Arm
from rumorsift.reports.comparison import GIVEN, Comparison, Row
from rumorsift.reports.costs import LABELS
from rumorsift.reports.names import alike, capitalised, in_words, shown, varied
from rumorsift.reports.tables import MOST_COLUMNS, Cell, Table, figures, number, words
from rumorsift.reports.terms import METRICS, on_validation

SIGNED = "+z.3f"
MOST_RIVALS = 12
LONG_NAME = 24
"""The characters from which a name needs more room."""
COLUMNS_BESIDE_LONG_NAMES = 6
WIDEST_HEADINGS = 100
"""The characters of the rivals' names that fit across a page. Beyond that, numbers stand for them."""
OUTCOMES = {1: "beats", 0: "", -1: "loses", None: "untested"}


def overall_tables(comparison: Comparison) -> list[Table]:
    """Return the verdicts, the mean curves and who beats whom."""
    rows = list(comparison.summary.values())
    caption = _main_caption(comparison)
    columns = _main_columns(comparison)
    if _has_differences(comparison):
        caption += _correction(comparison)
        columns["Verdict"] = words([comparison.baseline.shortened(row["verdict"]) for row in rows])
    return [
        _table(caption, comparison, columns),
        *_choices(comparison),
        *_advisers(comparison),
        *_across_events(comparison),
        *_cost_to_goal(comparison),
        *_curves(comparison),
        *_wins(comparison),
    ]


def event_tables(comparison: Comparison) -> list[Table]:
    """Return one event's scores. They name no winner, since one of many events would show one by chance."""
    caption = f"{_main_caption(comparison)}, with uncorrected intervals"
    scores = _table(caption, comparison, _main_columns(comparison))
    return [scores, *_choices(comparison), *_advisers(comparison), *_cost_to_goal(comparison)]


def detail_tables(comparison: Comparison) -> list[Table]:
    """Return the last round's other scores, any validation scores, and the costs."""
    rows = list(comparison.summary.values())
    scores = {
        "Precision": figures(rows, "precision"),
        "Recall": figures(rows, "recall"),
        "F1": figures(rows, "f1"),
        "Average precision": figures(rows, "average_precision"),
        "Accuracy": figures(rows, "accuracy"),
        "Near duplicates": figures(rows, "near_duplicates", ".0%"),
        "Accuracy without them": figures(rows, "accuracy_without_duplicates"),
    }
    costs = {
        "Seconds": figures(rows, "seconds", ".1f"),
        "kWh": figures(rows, "kwh", ".2e"),
        "kg CO2": figures(rows, "kg_co2", ".2e"),
        "Points per Wh": figures(rows, "points_per_wh", ",.1f"),
    }
    validation = {capitalised(name): figures(rows, on_validation(figure)) for figure, name in METRICS.items()}
    validation["Loss"] = figures(rows, on_validation("loss"))
    return [
        _table("The last round", comparison, scores),
        _table("The last round, on the validation posts", comparison, validation),
        _table("A run's cost", comparison, costs),
    ]


def runs_table(comparison: Comparison) -> Table:
    """Return what made each arm: its model, every setting that was varied, and its folders."""
    arms = comparison.arms
    settings = _varied_settings(arms)
    columns = {
        "Model": words([arm.model for arm in arms]),
        "Settings": words([settings[arm] for arm in arms]),
        "Folders": words([_folders(arm) for arm in arms]),
    }
    return _table("The runs", comparison, columns)


def _varied_settings(arms: Sequence[Arm]) -> dict[Arm, str]:
    """Return each arm's values of the settings that differ among the arms of its model."""
    settings = {}
    for same_model in alike(arms, lambda arm: arm.model):
        methods = [arm.results[0].method for arm in same_model]
        names = varied(methods)
        for arm, method in zip(same_model, methods, strict=True):
            settings[arm] = ", ".join(in_words(name, method[name], longest=None) for name in names if name in method)
    return settings


def _folders(arm: Arm) -> str:
    return ", ".join(shown(run.folder) for run in arm.results)


def place(comparison: Comparison, point: Row) -> str:
    """Return where a point is along the curves: its share of the event, or its cost."""
    if comparison.is_in_shares:
        return f"{point['percent_labelled']:g}%"
    return format(point["cost"], comparison.cost.form.lstrip(","))


def over_the_curve(comparison: Comparison) -> str:
    """Return what to say of a difference, lest it be read as that of the last scores."""
    if all(arm.points == 1 for arm in comparison.arms):
        return ""
    return " over the whole curve"


def _table(caption: str, comparison: Comparison, columns: dict[str, list[Cell]]) -> Table:
    """Return a table with a row for each arm."""
    corner = "Model"
    if any(arm.points > 1 for arm in comparison.arms):
        corner = "Strategy"
    return Table(caption, corner, [arm.name for arm in comparison.arms], columns)


def _correction(comparison: Comparison) -> str:
    if comparison.family > 1:
        return f", corrected for {comparison.family} comparisons"
    return ""


def _has_differences(comparison: Comparison) -> bool:
    return any(row["pairs"] for row in comparison.summary.values())


def _main_caption(comparison: Comparison) -> str:
    caption = capitalised(comparison.metric_in_words)
    if _has_differences(comparison):
        caption += f", and the difference from {comparison.baseline.phrase}{over_the_curve(comparison)}"
    return caption


def _main_columns(comparison: Comparison) -> dict[str, list[Cell]]:
    rows = list(comparison.summary.values())
    metric = comparison.metric
    cost = comparison.cost
    columns = {"Seeds": figures(rows, "seeds", "d"), "Labels": figures(rows, "labels", ",.0f")}
    columns[capitalised(cost.noun)] = figures(rows, "cost", cost.form)
    columns[f"Last {comparison.metric_in_words}"] = figures(rows, metric)
    # A page has room for one more score.
    if metric == "macro_f1":
        columns["Accuracy"] = figures(rows, "accuracy")
    else:
        columns["Macro F1"] = figures(rows, "macro_f1")
    columns["Area under the curve"] = figures(rows, "area")
    columns[_difference_heading(comparison)] = figures(rows, "difference", SIGNED)
    return columns


def _difference_heading(comparison: Comparison) -> str:
    return comparison.baseline.shortened(f"Difference from {comparison.baseline.word}")


def _choices(comparison: Comparison) -> list[Table]:
    """Return the validation score of the metric where the runs have it, and the values that it chose."""
    if not comparison.has_validation:
        return []
    rows = list(comparison.summary.values())
    columns = {
        f"Last validation {comparison.metric_in_words}": figures(rows, on_validation(comparison.metric)),
        "Chosen, and for how many runs": words([row["choices"].replace(" | ", "; ") for row in rows]),
    }
    return [_table("On the validation posts", comparison, columns)]


def _advisers(comparison: Comparison) -> list[Table]:
    rows = comparison.advisers
    if not rows:
        return []
    columns = {
        "Test posts": [Cell(f"{row['advised_posts']:,.0f} of {row['test_posts']:,.0f}") for row in rows],
        "Accuracy": figures(rows, "accuracy"),
        "Macro F1": figures(rows, "macro_f1"),
        "Precision": figures(rows, "precision"),
        "Recall": figures(rows, "recall"),
        "F1": figures(rows, "f1"),
    }
    caption = "Each adviser alone, with no labels, on the test posts that it has advised on"
    return [Table(caption, "Adviser", [row["adviser"] for row in rows], columns)]


def _across_events(comparison: Comparison) -> list[Table]:
    paired = {arm: row for arm, row in comparison.summary.items() if row["pairs"]}
    events = len(comparison.events)
    if events == 1 or not paired:
        return []
    differences = [comparison.across_events(arm) for arm in paired]
    columns = {
        "Ahead on": [Cell(f"{row['events_ahead']} of {events}") for row in paired.values()],
        _difference_heading(comparison): figures(differences, "difference_across_events", SIGNED),
    }
    caption = f"Across events, each as one observation: the difference from {comparison.baseline.phrase}"
    caption += over_the_curve(comparison) + _correction(comparison)
    return [Table(caption, "Strategy", [arm.name for arm in paired], columns, intervals_over="events")]


def _cost_to_goal(comparison: Comparison) -> list[Table]:
    if all(arm.points == 1 for arm in comparison.arms):
        return []
    rows = list(comparison.summary.values())
    sources = [_goal_source(row) for row in rows]
    columns = {}
    if len(set(sources)) == 1:
        goal = f"{comparison.metric_in_words} {rows[0]['goal']:.3f}, {sources[0]}"
    else:
        goal = f"a goal in {comparison.metric_in_words}"
        columns["Goal"] = figures(rows, "goal")
        columns["Which is"] = words(sources)
    cost = comparison.cost
    heading = capitalised(cost.noun)
    columns[f"{heading} to reach it"] = [_cost_needed(row, cost.form) for row in rows]
    columns[f"{heading} saved against {comparison.baseline.word}"] = [_cost_saved(row, cost.form) for row in rows]
    if any(not math.isclose(row["labels_at_stop"], row["labels"]) for row in rows):
        columns["Labels at a run's stop"] = figures(rows, "labels_at_stop", ",.0f")
        columns[f"{capitalised(comparison.metric_in_words)} there"] = figures(rows, f"{comparison.metric}_at_stop")

    caption = f"{heading} to reach {goal}"
    if len(comparison.events) > 1:
        caption = f"Mean {cost.noun} per event to reach {goal}"
    return [_table(caption, comparison, columns)]


def _goal_source(row: Row) -> str:
    if not row["goal_from"]:
        return ""
    if row["goal_from"] == GIVEN:
        return "as given"
    return f"where {row['goal_from']} ends"


def _cost_needed(row: Row, form: str) -> Cell:
    if math.isnan(row["goal"]):
        return Cell()
    if math.isnan(row["cost_to_goal"]):
        return Cell("not reached")
    return Cell(number(row["cost_to_goal"], form))


def _cost_saved(row: Row, form: str) -> Cell:
    return Cell(number(row["cost_saved"], f"z{form}"), note=number(row["share_saved"], "z.0%"))


def _curves(comparison: Comparison) -> list[Table]:
    curves = {arm: rows for arm, rows in comparison.curves.items() if not arm.is_reference}
    if all(arm.points == 1 for arm in curves):
        return []
    curves_by_place = []
    for rows in curves.values():
        curves_by_place.append({place(comparison, row): row for row in rows})
    columns = {}
    for heading in _shown_places(comparison, curves.values()):
        points = [curve.get(heading, {}) for curve in curves_by_place]
        columns[heading] = figures(points, comparison.metric)

    along = f"the {comparison.cost.noun} spent"
    if comparison.is_in_shares:
        along = "the share labelled"
    elif comparison.cost == LABELS:
        along = "the number of labels"
    caption = f"Mean {comparison.metric_in_words} by {along}"
    names = [arm.name for arm in curves]
    most_columns = MOST_COLUMNS
    if any(len(name) > LONG_NAME for name in names):
        most_columns = COLUMNS_BESIDE_LONG_NAMES
    return [Table(caption, "Strategy", names, columns, most_columns)]


def _shown_places(comparison: Comparison, curves: Iterable[list[Row]]) -> list[str]:
    """Return the places of the curves' points, in order. A long curve is thinned, and keeps its end."""
    points = sorted(chain.from_iterable(curves), key=lambda point: point["cost"])
    places = list(dict.fromkeys(place(comparison, point) for point in points))
    stride = math.ceil(len(places) / (2 * MOST_COLUMNS))
    first = (len(places) - 1) % stride
    return places[first::stride]


def _wins(comparison: Comparison) -> list[Table]:
    paired_arms = {arm for arm, _ in comparison.gains}
    arms = [arm for arm in comparison.arms if arm in paired_arms]
    if not arms:
        return []
    names = [f"{position}. {arm.name}" for position, arm in enumerate(arms, start=1)]
    headings = names
    if sum(len(name) for name in names) > WIDEST_HEADINGS:
        headings = [str(position) for position in range(1, len(arms) + 1)]
    columns = {}
    for heading, rival in zip(headings, arms, strict=True):
        columns[heading] = [_outcome_cell(comparison, arm, rival) for arm in arms]
    caption = f"Who beats whom: the row's {comparison.metric_in_words} less the column's, marked where that is clear"
    return [Table(caption + _correction(comparison), "", names, columns, MOST_RIVALS)]


def _outcome_cell(comparison: Comparison, arm: Arm, rival: Arm) -> Cell:
    difference = comparison.differences.get((arm, rival))
    if difference is None:
        return Cell()
    outcome = comparison.outcome(arm, rival)
    return Cell(number(difference.mean, SIGNED), note=OUTCOMES[outcome], is_bold=outcome == 1)
