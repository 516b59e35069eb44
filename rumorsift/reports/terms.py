"""The terms on which a report compares runs."""

from dataclasses import dataclass

from rumorsift.reports.costs import COSTS
from rumorsift.reports.results import SEED, TIME
from rumorsift_core.errors import require
from rumorsift_core.run.choices import STRATEGY

METRICS = {
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
    "f1": "F1",
    "precision": "precision",
    "recall": "recall",
    "average_precision": "average precision",
}
"""Each metric in words, by its figure."""
OF_THE_EXPERIMENT = (SEED, "data", "active", TIME)
"""The settings that decide the posts and the labels that runs are compared on."""


@dataclass(frozen=True)
class Terms:
    """What a report compares.

    Attributes:
        metric: The score.
        baseline: The strategy or the arm that the others are compared with. By default, any random picks.
        cost: What runs along the curves. By default, the unit of the runs' budget.
        choose: The settings to choose among on the validation posts.
        goal: The score to count the cost to. By default each arm has the last of its baseline.
    """

    metric: str = "accuracy"
    baseline: str | None = None
    cost: str | None = None
    choose: tuple[str, ...] = ()
    goal: float | None = None

    def __post_init__(self) -> None:
        require(self.metric in list(METRICS), f"The metric cannot be {self.metric}: give one of {', '.join(METRICS)}")
        require(self.cost in [None, *COSTS], f"The cost cannot be {self.cost}: give one of {', '.join(COSTS)}")
        require(isinstance(self.baseline, str | None), "The baseline is the name of one strategy or of one arm")
        is_share = isinstance(self.goal, int | float) and 0 < self.goal <= 1
        require(self.goal is None or is_share, f"The {METRICS[self.metric]} to reach is a share, such as 0.9")
        for name in self.choose:
            is_of_the_experiment = any(is_under(name, owner) for owner in OF_THE_EXPERIMENT)
            require(
                is_under(name, STRATEGY) or not is_of_the_experiment,
                f"{name} cannot be chosen, because it decides the posts or the labels that runs are compared on",
            )


USUAL_TERMS = Terms()


def is_under(name: str, owner: str) -> bool:
    """Return whether a setting is that one, or one of its own."""
    return name == owner or name.startswith(f"{owner}.")


def on_validation(figure: str) -> str:
    """Return the name that a figure has on the validation posts."""
    return f"val_{figure}"
