"""The types of what a ledger knows of its run, beside the posts, the answers and the rounds."""

from dataclasses import dataclass, field
from typing import NamedTuple

from rumorsift_core.arithmetic import Pooling, Precision
from rumorsift_core.run.identity import Identity
from rumorsift_core.task import Task


@dataclass(frozen=True)
class Sizes:
    """The data's name in reports, and how many posts the target event, its pool and its test set have."""

    name: str
    event: int
    pool: int
    test: int


class Cost(NamedTuple):
    """What a stretch of work cost. An unknown figure is None, and ``basis`` says how the others were reached."""

    seconds: float
    kwh: float | None
    kg_co2: float | None
    basis: str


class Mark(NamedTuple):
    """How far a user's own posts have come: their number, the ledger's revision, and their classes and target."""

    posts: int
    revision: int
    task: Task


@dataclass(frozen=True)
class Basis:
    """All that a round's model rests on, beside the answers.

    Attributes:
        mark: The state of the posts, unless they are fixed.
        identity: The settings.
        code: Checksums of the user's own classes, where the identity has none.
        advice: The version of the advice.
    """

    mark: Mark | None
    identity: Identity
    code: list[str]
    advice: int = 0

    def matches(self, other: "Basis | None") -> bool:
        return other is not None and self.advice == other.advice and self.matches_but_for_advice(other)

    def matches_but_for_advice(self, other: "Basis | None") -> bool:
        if other is None or self.identity.differences(other.identity):
            return False
        return (self.mark, self.code) == (other.mark, other.code)


class Guesses(NamedTuple):
    """The classes that a model gave a sample of the pool after that many questions, for the stopping rule."""

    questions: int
    classes: list[int]


@dataclass(frozen=True)
class Findings:
    """How a model's parts did on the test posts.

    Attributes:
        members: The scores and weight of each of a stack's members.
        note: What the weights mean.
        advisers: How many test ``posts`` each adviser has advised on, and its own scores on those, if there are any.
    """

    members: list[tuple[str, dict[str, float]]] = field(default_factory=list)
    note: str = ""
    advisers: dict[str, dict[str, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Map:
    """A t-SNE map after that many rounds. A point is x, y, the post's part, and its label if that is known."""

    rounds: int
    points: list[tuple[float, float, str, str | None]]


@dataclass(frozen=True)
class StoryEncoder:
    """The encoder whose vectors group the posts into stories. With no name, their wording alone does.

    They are those of its last layer. The other ``depths`` are encoded along with it, for the run's model to find.
    """

    name: str | None
    revision: str | None = None
    max_length: int = 128
    precision: Precision = "auto"
    pooling: Pooling = "mean"
    prompt: str = ""
    depths: tuple[float, ...] = field(default=(0.33, 1.0), compare=False)


class PoolMark(NamedTuple):
    """Which posts a claim is sought among: their number, the ledger's revision, their event, and their encoder."""

    posts: int
    revision: int
    target: str | None
    encoder: StoryEncoder | None


@dataclass(frozen=True)
class Leftovers:
    """The keys, in hex, under which the caches may still hold posts that have just left the ledger."""

    features: list[str] = field(default_factory=list)
    replies: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Logged:
    """The W&B run that has had a run's first rounds."""

    id: str
    rounds: int
