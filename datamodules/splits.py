"""The parts of a corpus, and an order that depends on the seed and the ids alone, never on a file's."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import pandas as pd

from datamodules.errors import require
from datamodules.tables.times import parse_times

SplitName = Literal["random", "stratified", "chronological"]
TEST, VALIDATION = "test", "validation"
"""The values of a corpus's ``split`` column that fix a post's part."""


@dataclass(frozen=True)
class Split:
    """Ids by their part in an experiment.

    Attributes:
        source: Posts of other events, whose labels are known from the start.
        pool: Target posts that may be labelled, in random order. The first labels are its head.
        validation: Target posts whose labels may guide training, as in early stopping.
        test: Target posts whose labels only ever score.
    """

    source: list[str]
    pool: list[str]
    validation: list[str]
    test: list[str]

    @property
    def target_size(self) -> int:
        """The number of posts in the target event."""
        return len(self.pool) + len(self.validation) + len(self.test)


def place_in_order(seed: int, id_: str) -> bytes:
    """Return what ``shuffled`` sorts by."""
    return hashlib.sha256(f"{seed}:{id_}".encode()).digest()


def shuffled(ids: Iterable[str], seed: int) -> list[str]:
    """Return the ids in an order that is the same on every machine and library version."""
    return sorted(ids, key=partial(place_in_order, seed))


def split_posts(
    target: pd.DataFrame, source: list[str], seed: int, kind: SplitName, test_share: float, validation_share: float
) -> Split:
    """Hold out the target's posts that its ``split`` column names. For a part that it lacks, draw that share."""
    order, parts = shuffled(target.index.tolist(), seed), target["split"]
    test, validation = (set(parts.index[parts.eq(part)]) for part in (TEST, VALIDATION))
    too_few = f"The target has {len(target)} posts, too few to split"
    if test_share and not test:
        require(count := round(test_share * len(target)), too_few)
        test = _draw_test(target.loc[[id_ for id_ in order if id_ not in validation]], kind, count)
    rest = [id_ for id_ in order if id_ not in test]
    if validation_share and not validation:
        require(count := round(validation_share * len(target)), too_few)
        validation = set(rest[-count:])
    pool = [id_ for id_ in rest if id_ not in validation]
    require(pool or not test_share, too_few)
    return Split(source, pool, [id_ for id_ in rest if id_ in validation], sorted(test))


def _draw_test(posts: pd.DataFrame, kind: SplitName, count: int) -> set[str]:
    """Choose among posts that are in random order."""
    if kind == "chronological":
        return set(parse_times(posts["time"].sort_index()).sort_values(kind="stable").index[-count:])
    if kind == "stratified":
        # Each class gives up its first posts in turn, at a pace that is its share of the event.
        by_class = posts.groupby("label")["label"]
        progress = (by_class.cumcount() + 0.5) / by_class.transform("size")
        return set(progress.sort_values(kind="stable").index[:count])
    return set(posts.index[:count])
