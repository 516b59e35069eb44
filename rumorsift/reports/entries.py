"""Which of the finished runs enter a comparison, on its terms."""

from collections.abc import Sequence
from typing import NamedTuple

from rumorsift.reports.costs import COSTS, PRICED, Cost, cost_of_budgets
from rumorsift.reports.names import shown
from rumorsift.reports.results import Result
from rumorsift.reports.terms import METRICS, Terms, on_validation
from rumorsift.reports.tuning import Tuning, require_settings, to_choose
from rumorsift_core.errors import InputError


class Entries(NamedTuple):
    """The runs to compare and their cost, with sentences on how they were chosen and on what is missing."""

    runs: list[Result]
    cost: Cost
    notes: list[str]
    left_out: list[str]


def enter(results: Sequence[Result], terms: Terms) -> Entries:
    """Leave out the runs that lack a figure that the terms need, and those that lose a choice."""
    require_settings(results, terms.choose)
    cost = cost_of_budgets(results)
    if terms.cost:
        cost = COSTS[terms.cost]
    lacks = {run: _lack(run, terms, cost) for run in results}
    runs = [run for run in results if not lacks[run]]
    left_out = [f"{shown(run.folder)} has no {lack}." for run, lack in lacks.items() if lack]
    if left_out and not runs:
        raise InputError(f"No run can be compared. {left_out[0]}")

    tuning = Tuning(runs, terms)
    tuning.require_rivals()
    runs, gaps = tuning.made(cost)
    notes = tuning.notes()
    if cost in PRICED and len({run.rates for run in runs}) > 1:
        notes.append("The runs differ in active.rates, and each one's labelling is priced at its own.")
    return Entries(runs, cost, notes, [*left_out, *gaps])


def _lack(run: Result, terms: Terms, cost: Cost) -> str | None:
    """Name the first figure that a run needs and does not have."""
    metric = METRICS[terms.metric]
    if not run.has(terms.metric):
        return f"{metric} on its test posts"
    if not all(cost.figure in row for row in run.rounds):
        return f"count of its {cost.noun}, {cost.source}"
    last_round = run.rounds[-1]
    if cost in PRICED and last_round["labels"] and not last_round[cost.figure]:
        return f"cost in {cost.unit}, because its active.rates come to 0"
    if to_choose(run, terms) and not run.has(on_validation(terms.metric)):
        return f"validation {metric} to be chosen by, which needs data.validation"
    return None
