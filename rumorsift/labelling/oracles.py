"""Who answers the questions."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from datamodules.errors import require
from rumorsift.labelling.experiment import Experiment
from rumorsift.loop.randomness import derive_seed


class Assignment(NamedTuple):
    """What an oracle is told.

    Attributes:
        experiment: Where answers go.
        texts: The posts, by id.
        truth: The pool's labels, where the corpus has them.
        folder: The run's folder.
        seed: The run's seed.
        say: Where notes go.
    """

    experiment: Experiment
    texts: pd.Series
    truth: Mapping[str, str]
    folder: Path
    seed: int
    say: Callable[[str], None]


class Oracle(ABC):
    """A source of labels."""

    who: str
    """Its name in the ledger."""
    is_person = False
    """Whether its answers come later, so that the job must save and exit."""
    instructions = "The oracle gave no answers."
    """What to tell the user when the run waits for it."""

    def begin(self, assignment: Assignment) -> None:
        """Start work, and record any answers that have come in since the last run."""
        self.assignment = assignment

    @abstractmethod
    def answer(self, ids: Sequence[str]) -> Mapping[str, str | None]:
        """Return the labels that it has now, by id. None is a skip."""


class SimulatedOracle(Oracle):
    """Answers with the corpus's own labels.

    Args:
        error_rate: The chance that a post gets another class instead. Which posts do depends only on the seed.
    """

    who = "simulated"

    def __init__(self, error_rate: float = 0.0) -> None:
        require(0 <= error_rate <= 1, f"active.oracle.error_rate must be from 0 to 1, not {error_rate}")
        self.error_rate = error_rate

    def answer(self, ids: Sequence[str]) -> dict[str, str]:
        return {id_: self._label(id_) for id_ in ids}

    def _label(self, id_: str) -> str:
        label, dice = self.assignment.truth[id_], random.Random(derive_seed(self.assignment.seed, "oracle", id_))
        if dice.random() < self.error_rate:
            return dice.choice([other for other in self.assignment.experiment.classes if other != label])
        return label
