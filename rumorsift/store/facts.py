"""The types of what a ledger knows of its run, beside the posts, the answers and the rounds."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import model_validator

from datamodules.features.arithmetic import Arithmetic, Precision, recorded_arithmetic
from lightning_modules import Task


@dataclass(frozen=True)
class Sizes:
    """The data's name in reports, and how many posts the target event, its pool and its test set have."""

    name: str
    event: int
    pool: int
    test: int


@dataclass(frozen=True)
class SavedModel:
    """How to build the latest model.

    Attributes:
        class_path: Its class.
        task: What it tells apart.
        init_args: Its settings.
        one_class: Whether a person has yet to label a second class.
        stand_in: Whether it has a smaller encoder than the run's, or none, because the run's was not ready.
        recipe: Its values for the settings in its class's ``first_recipe``, which a subclass may not take itself.
        arithmetic: What its ``encoder_precision`` of auto means.
    """

    class_path: str
    task: Task
    init_args: dict[str, Any] = field(default_factory=dict)
    one_class: bool = False
    stand_in: bool = False
    recipe: dict[str, Any] = field(default_factory=dict)
    arithmetic: Arithmetic | None = "float32"

    @model_validator(mode="before")
    @classmethod
    def _of_any_format(cls, record: dict[str, Any]) -> dict[str, Any]:
        return {**record, "arithmetic": recorded_arithmetic(record)}

    def outranks(self, stand_in: "SavedModel") -> bool:
        """Return whether it can score with a better encoder than a later stand-in has, and so should be kept."""
        is_better = not (self.stand_in and stand_in.init_args.get("encoder"))
        return bool(self.init_args.get("encoder")) and is_better and not self.one_class


@dataclass(frozen=True)
class Snapshots:
    """Earlier predictions for the stopping rule: pairs of a number of questions and a sample of the pool's classes."""

    basis: str
    snapshots: list[tuple[int, list[int]]]


@dataclass(frozen=True)
class Findings:
    """The test scores and weight of each of a stack's members, and what the weights mean."""

    members: list[tuple[str, dict[str, float]]] = field(default_factory=list)
    note: str = ""


@dataclass(frozen=True)
class Map:
    """A t-SNE map after that many rounds. A point is x, y, the post's part, and its label if that is known."""

    rounds: int
    points: list[tuple[float, float, str, str | None]]


@dataclass(frozen=True)
class StoryEncoder:
    """The encoder whose vectors group the posts into stories. With no name, their wording alone does."""

    name: str | None
    revision: str | None = None
    max_length: int = 128
    precision: Precision = "auto"


@dataclass(frozen=True)
class Logged:
    """The W&B run that has had a run's first rounds."""

    id: str
    rounds: int
