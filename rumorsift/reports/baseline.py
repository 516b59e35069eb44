"""What the other arms are compared with."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from rumorsift.reports.arms import Arm
from rumorsift_core.errors import InputError

LONGEST_IN_A_TABLE = 10


class Baseline(NamedTuple):
    """A strategy, which each arm meets with its own other settings, or else one arm, which all of them meet."""

    name: str = "Random"
    is_strategy: bool = True

    @classmethod
    def among(cls, arms: Sequence[Arm], name: str | None) -> Self:
        """Return the baseline of that name. Only the default may be missing from the arms."""
        if name is None:
            return cls()
        strategies = list(dict.fromkeys(arm.strategy for arm in arms))
        names = [arm.name for arm in arms]
        # A strategy that all the arms have would leave nothing to compare.
        if name in names and strategies == [name]:
            return cls(name, is_strategy=False)
        if name in strategies:
            return cls(name)
        if name in names:
            return cls(name, is_strategy=False)
        known = "; ".join(dict.fromkeys([*strategies, *names]))
        raise InputError(f"The baseline {name} is no strategy or arm of these runs. They have: {known}")

    def includes(self, arm: Arm) -> bool:
        """Return whether an arm is the baseline, or one of those that have its strategy."""
        if self.is_strategy:
            return arm.strategy == self.name
        return arm.name == self.name

    def is_control(self, other: Arm, arm: Arm) -> bool:
        """Return whether ``other`` is what the arm is to be compared with."""
        if not self.includes(other):
            return False
        return not self.is_strategy or other.apart_from_strategy == arm.apart_from_strategy

    @property
    def word(self) -> str:
        """Its name in a verdict or a heading."""
        if self.name == "Random":
            return "random"
        return self.name

    @property
    def phrase(self) -> str:
        """Its name in a sentence."""
        if self.is_strategy:
            return f"{self.word} picks"
        return self.name

    def shortened(self, text: str) -> str:
        """Return a text for a crowded table whose caption names the baseline, with a long name taken out."""
        if len(self.name) <= LONGEST_IN_A_TABLE:
            return text
        return text.replace(self.name, "baseline")

    def verdict(self, outcome: int | None) -> str:
        """Return the outcome of an arm's comparison with it, in words."""
        verdicts = {
            1: f"better than {self.word}",
            0: "no clear difference",
            -1: f"worse than {self.word}",
            None: "too few seeds to tell",
        }
        return verdicts[outcome]


RANDOM = Baseline()
