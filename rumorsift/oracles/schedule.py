"""How many labels each round has."""

import math
from dataclasses import dataclass
from fractions import Fraction

from rumorsift_core.errors import require

Amount = int | float
"""A whole number counts posts. A fraction, up to 1.0, is a share of the target event."""


def check_amount(name: str, amount: Amount, may_be_none: bool = False) -> None:
    """Refuse an amount that is neither a count nor a share."""
    require(
        (may_be_none and amount == 0) or (amount >= 1 if isinstance(amount, int) else 0 < amount <= 1),
        f"{name} must be a number of posts such as 200, or a share from above 0 to 1.0, not {amount}",
    )


def _posts(amount: Amount, event: int) -> Fraction:
    return max(Fraction(1), Fraction(str(amount)) * (1 if isinstance(amount, int) else event))


@dataclass(frozen=True)
class Schedule:
    """Label counts that rise from ``initial`` by ``step``. Those two keep their fractions, so no error adds up."""

    initial: Fraction
    step: Fraction
    budget: int
    full_batches: bool = False
    """Whether each batch is a whole step, as a person who answers only some would want."""

    @classmethod
    def of(
        cls, initial: Amount, step: Amount, budget: Amount, event: int, pool: int, full_batches: bool = False
    ) -> "Schedule":
        """Make the schedule for an event of ``event`` posts, ``pool`` of which may be labelled.

        With no ``initial`` labels, the first round has a step's worth.
        """
        first, more, limit = (_posts(amount, event) for amount in (initial or step, step, budget))
        require(
            not initial or min(round(first), pool) <= round(limit),
            f"active.budget ({round(limit)}) includes the first labels ({round(first)}), so it cannot be smaller",
        )
        return cls(first, more, min(round(limit), pool), full_batches)

    def next_batch(self, labels: int) -> int:
        """Return how many posts to ask about once there are that many labels."""
        return round(self.step) if self.full_batches else self.after(labels) - labels

    def after(self, labels: int) -> int:
        """Return the next count above ``labels``, whatever the budget."""
        steps = max(0, math.floor((labels - self.initial) / self.step))
        while (count := round(self.initial + steps * self.step)) <= labels:
            steps += 1
        return count
