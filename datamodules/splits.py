"""The parts of a corpus, and an order that depends on the seed and the ids alone, never on a file's."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Split:
    """Ids by their part in an experiment.

    Attributes:
        source: Posts of other events, whose labels are known from the start.
        pool: Target posts that may be labelled, in random order. The first labels are its head.
        validation: Target posts whose labels may guide training, as in early stopping.
        test: Target posts whose labels only ever score. There are none where a person labels a table.
    """

    source: list[str]
    pool: list[str]
    validation: list[str]
    test: list[str]

    @property
    def target_size(self) -> int:
        """The number of posts in the target event."""
        return len(self.pool) + len(self.validation) + len(self.test)


def shuffled(ids: Iterable[str], seed: int) -> list[str]:
    """Return the ids in an order that is the same on every machine and library version."""
    return sorted(ids, key=lambda id_: hashlib.sha256(f"{seed}:{id_}".encode()).digest())
