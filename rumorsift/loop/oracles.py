"""Who answers the questions."""

import random
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from datamodules.errors import require
from rumorsift.loop.randomness import derive_seed


class Oracle(ABC):
    """A source of labels."""

    who: str
    """Its name in the ledger."""

    @abstractmethod
    def begin(self, hidden_labels: Mapping[str, str], classes: Sequence[str], seed: int) -> None:
        """Take what the corpus knows of the pool."""

    @abstractmethod
    def answer(self, ids: Sequence[str]) -> dict[str, str]:
        """Return labels by id."""


class SimulatedOracle(Oracle):
    """Answers with the corpus's own labels.

    Args:
        error_rate: The chance that a post gets another class instead. Which posts do depends only on the seed.
    """

    who = "simulated"

    def __init__(self, error_rate: float = 0.0) -> None:
        require(0 <= error_rate <= 1, f"active.oracle.error_rate must be from 0 to 1, not {error_rate}")
        self.error_rate = error_rate

    def begin(self, hidden_labels: Mapping[str, str], classes: Sequence[str], seed: int) -> None:
        self._labels, self._classes, self._seed = hidden_labels, classes, seed

    def answer(self, ids: Sequence[str]) -> dict[str, str]:
        return {id_: self._label(id_) for id_ in ids}

    def _label(self, id_: str) -> str:
        label, dice = self._labels[id_], random.Random(derive_seed(self._seed, "oracle", id_))
        if dice.random() < self.error_rate:
            return dice.choice([other for other in self._classes if other != label])
        return label
