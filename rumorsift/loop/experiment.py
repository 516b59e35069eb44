"""The labels and rounds of one experiment."""

from collections.abc import Mapping, Sequence

from datamodules.errors import require
from rumorsift.loop.schedule import Schedule
from rumorsift.store.ledger import Ledger, Round


class Experiment:
    """Proposes posts, records answers and commits rounds. All of its state is in the ledger.

    Args:
        ledger: The record, which may already hold some rounds.
        pool: The ids that may be labelled, in random order. The first labels are its head.
        classes: The labels allowed.
        schedule: How many labels each round has.
    """

    def __init__(self, ledger: Ledger, pool: Sequence[str], classes: Sequence[str], schedule: Schedule) -> None:
        self.ledger = ledger
        self.pool = pool
        self.classes = classes
        self.schedule = schedule

    @property
    def round(self) -> int:
        """The number of the round to be fitted next."""
        return len(self.ledger.rounds())

    @property
    def labels(self) -> dict[str, str]:
        """The labels so far by id, in the order that they were given."""
        return self.ledger.labels()

    @property
    def unlabelled(self) -> list[str]:
        labels = self.labels
        return [id_ for id_ in self.pool if id_ not in labels]

    @property
    def has_new_labels(self) -> bool:
        """Whether there are labels that no committed round has learnt from."""
        rounds = self.ledger.rounds()
        return len(self.labels) > (rounds[-1]["labels"] if rounds else 0)

    @property
    def query_size(self) -> int:
        """How many posts to pick next. The budget plays no part, so a larger one can continue the run."""
        labelled = len(self.labels)
        return min(self.schedule.after(labelled), len(self.pool)) - labelled

    def propose(self) -> list[str]:
        """Return the posts that await an answer, as far as the budget goes."""
        labels = self.labels
        picks = self.ledger.picks()[0] if self.round else self.pool[: self.schedule.after(0)]
        return [id_ for id_ in picks if id_ not in labels][: max(0, self.schedule.budget - len(labels))]

    def record(self, answers: Mapping[str, str], who: str) -> None:
        """Add answers to the ledger, all or none."""
        for id_, label in answers.items():
            require(label in self.classes, f"Post {id_} got the label {label!r}, not one of {', '.join(self.classes)}")
        origin, strategy = ("query", self.ledger.picks()[1]) if self.round else ("first", None)
        self.ledger.add_labels(answers, origin, who, self.round, strategy)

    def commit(self, result: Round) -> None:
        """End the round in one step, with its scores, predictions and next picks."""
        self.ledger.add_round(self.round, len(self.labels), result)
