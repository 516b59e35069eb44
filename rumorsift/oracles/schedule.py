"""How many labels each round has."""

import math
from dataclasses import dataclass
from fractions import Fraction

from rumorsift_core.errors import require

Amount = int | float
"""A whole number counts posts. A fraction, up to 1.0, is a share of the target event."""


def check_amount(name: str, amount: Amount, may_be_none: bool = False) -> None:
    """Refuse an amount that is neither a count nor a share."""
    if may_be_none and amount == 0:
        return
    is_count = isinstance(amount, int) and amount >= 1
    is_share = 0 < amount <= 1
    require(
        is_count or is_share,
        f"{name} must be a number of posts such as 200, or a share from above 0 to 1.0, not {amount}",
    )


def _posts(amount: Amount, event: int) -> Fraction:
    posts = Fraction(str(amount))
    if not isinstance(amount, int):
        posts *= event
    return max(Fraction(1), posts)


@dataclass(frozen=True)
class Schedule:
    """Label counts that rise from ``initial`` by ``step``. Those two keep their fractions, so no error adds up."""

    initial: Fraction
    step: Fraction
    budget: int
    """The most posts that can be asked about."""
    full_batches: bool = False
    """Whether each batch is a whole step, as a person who answers only some would want."""

    @classmethod
    def of(
        cls, initial: Amount, step: Amount, budget: Amount, event: int, pool: int, full_batches: bool = False
    ) -> "Schedule":
        """Make the schedule for an event of ``event`` posts, ``pool`` of which may be labelled.

        With no ``initial`` labels, the first round has a step's worth.
        """
        first = _posts(initial or step, event)
        limit = round(_posts(budget, event))
        require(
            not initial or min(round(first), pool) <= limit,
            f"active.budget ({limit}) includes the first labels ({round(first)}), so it cannot be smaller",
        )
        return cls(first, _posts(step, event), min(limit, pool), full_batches)

    def next_batch(self, labels: int) -> int:
        """Return how many posts to ask about once there are that many labels."""
        if self.full_batches:
            return round(self.step)
        return self.after(labels) - labels

    def after(self, labels: int) -> int:
        """Return the next count above ``labels``, whatever the budget."""
        steps = max(0, math.floor((labels - self.initial) / self.step))
        while self._count(steps) <= labels:
            steps += 1
        return self._count(steps)

    def _count(self, steps: int) -> int:
        return round(self.initial + steps * self.step)
