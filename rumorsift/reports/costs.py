"""What labelling costs, and the amounts of it at which runs are compared."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from rumorsift.reports.names import shown
from rumorsift.reports.results import FIRST, SETTLE, Result
from rumorsift_core.errors import require

STEPS = 20
"""Of a curve whose runs' rounds do not cost the same."""
DECIMALS = 7
WHOLE = ",.0f"
LARGE = 10_000
"""From this amount on, five digits leave no room for decimals, and would soon need an exponent."""


class Cost(NamedTuple):
    """One way to count the labelling.

    Attributes:
        unit: Its name in a budget, and as an option.
        figure: The figure in which a round has its total so far.
        noun: Its name in a sentence.
        form: The format of an amount.
        source: Why a run may lack that figure.
    """

    unit: str
    figure: str
    noun: str
    form: str = WHOLE
    source: str = ""

    def in_words(self, amount: float) -> str:
        return f"{amount:{self.form}} {self.unit}"

    def up_to(self, amount: float) -> Self:
        """Return it with a format that suits amounts up to that one."""
        if amount < LARGE:
            return self
        return self._replace(form=WHOLE)


LABELS = Cost("labels", "labels", "labels")
WORDS = Cost("words", "words", "words", source="which earlier releases did not keep")
SECONDS = Cost("seconds", "labelling_seconds", "seconds of labelling", source="which needs active.rates")
MONEY = Cost("money", "money", "money", ",.5g", source="which needs active.rates")
COSTS = {cost.unit: cost for cost in (LABELS, WORDS, SECONDS, MONEY)}
PRICED = (SECONDS, MONEY)
"""The costs that follow from a run's rates."""


def cost_of_budgets(runs: Iterable[Result]) -> Cost:
    """Return the cost that all the runs' budgets are in, or else labels. One fit on every label has no say."""
    units = {run.budget_unit for run in runs if not run.is_reference}
    if len(units) != 1:
        return LABELS
    return COSTS[units.pop()]


class Axis:
    """The amounts of a cost at which runs are read.

    Where every label costs the same, those are the amounts of the rounds. Otherwise no two runs' rounds cost the same,
    so the amounts are evenly spaced over the range that all of an event's curves cover, and favour none.

    Args:
        cost: What is counted.
        groups: The runs that will be read together, such as an arm's seeds, each with its event.
    """

    def __init__(self, cost: Cost, groups: Sequence[tuple[Hashable, Sequence[Result]]]) -> None:
        self.cost = cost
        self._curves: dict[Hashable, list[Result]] = defaultdict(list)
        self._single_fits: dict[Hashable, list[Result]] = defaultdict(list)
        for event, runs in groups:
            if self._is_one_point(runs):
                self._single_fits[event] += runs
            else:
                self._curves[event] += runs
        by_event = [self._curves[event] + self._single_fits[event] for event in dict(groups)]
        self.follows_rounds = all(self._has_one_price(runs) for runs in by_event)

    def points(self, event: Hashable, runs: Sequence[Result]) -> dict[float, str]:
        """Return the amounts that a group reached, in order, each with a name that is the same on any event."""
        if self.follows_rounds:
            counts = set.intersection(*[set(run.by_labels) for run in runs])
            return {self._amount_at(runs[0], count): runs[0].place(count) for count in sorted(counts)}
        if self._is_one_point(runs):
            peers = [other for other in self._single_fits[event] if other.by_labels.keys() == runs[0].by_labels.keys()]
            return {max(self._start(run) for run in peers or runs): FIRST}
        start, *later = np.linspace(*self._range(event), STEPS + 1).tolist()
        steps = {amount: f"step {step}" for step, amount in enumerate(later, start=1) if amount > start}
        return {start: FIRST} | steps

    def cut_by(self, event: Hashable) -> Result | None:
        """Return the run whose end cuts an event's curves short, unless all of them end together."""
        runs = self._curves[event]
        if len({self._end(run) for run in runs}) == 1:
            return None
        return min(runs, key=self._end)

    def _range(self, event: Hashable) -> tuple[float, float]:
        latest = max(self._curves[event], key=self._start)
        shortest = min(self._curves[event], key=self._end)
        start = self._start(latest)
        end = self._end(shortest)
        require(
            start <= end,
            f"The runs cannot be compared at equal {self.cost.noun}: {shown(shortest.folder)} ends at "
            f"{self.cost.in_words(end)}, and {shown(latest.folder)} starts at {self.cost.in_words(start)}",
        )
        return start, end

    def _start(self, run: Result) -> float:
        return run.rounds[0][self.cost.figure]

    def _end(self, run: Result) -> float:
        """Return the most at which a run's score is known. Its budget bought no further round."""
        spent = run.rounds[-1][self.cost.figure]
        if run.budget and run.budget.unit == self.cost.unit and not run.settings.get(SETTLE):
            return max(spent, float(run.budget.amount))
        return spent

    def _is_one_point(self, runs: Iterable[Result]) -> bool:
        """Return whether the runs fit once. One whose budget paid for no second round has a flat curve instead."""
        return all(len(run.by_labels) == 1 and (run.is_reference or self._end(run) == self._start(run)) for run in runs)

    def _amount_at(self, run: Result, count: int) -> float:
        return round(run.by_labels[count][self.cost.figure], DECIMALS)

    def _has_one_price(self, runs: Iterable[Result]) -> bool:
        prices = [row[self.cost.figure] / row["labels"] for run in runs for row in run.rounds if row["labels"]]
        return len({f"{price:.9g}" for price in prices}) <= 1
