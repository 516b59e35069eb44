"""The parts of a corpus, and an order that depends on the seed and the ids alone, never on a file's."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from rumorsift_core.bulk import sorted_order
from rumorsift_core.errors import require
from rumorsift_core.tables.times import parse_times

SplitName = Literal["random", "stratified", "chronological"]
# The values of a corpus's ``split`` column that fix a post's part.
TEST = "test"
VALIDATION = "validation"
TEST_SHARE = 0.2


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


def about_sizes(name: str, split: Split) -> str:
    """Say how many posts a corpus has in each part."""
    return f"{name}: {len(split.pool)} pool, {len(split.test)} test and {len(split.source)} source posts."


def require_shares(test: float, validation: float) -> None:
    """Refuse shares of held-out posts that are out of range."""
    require(0 < test < 1, f"data.test is a share between 0 and 1, not {test}")
    require(0 <= validation < 1 - test, f"data.validation is a share from 0 to below {1 - test:g}")


def place_in_order(seed: int, id_: str) -> bytes:
    """Return what ``random_order`` sorts by."""
    return hashlib.sha256(f"{seed}:{id_}".encode()).digest()


def random_order(ids: Iterable[str], seed: int) -> np.ndarray:
    """Return the ids' positions in an order that is the same on every machine and library version."""
    places = np.fromiter((place_in_order(seed, id_) for id_ in ids), "S32")
    return sorted_order(places)


def shuffled(ids: Iterable[str], seed: int) -> list[str]:
    """Return the ids in their ``random_order``."""
    ids = list(ids)
    return [ids[position] for position in random_order(ids, seed).tolist()]


def split_posts(
    target: pd.DataFrame, source: list[str], kind: SplitName, test_share: float, validation_share: float
) -> Split:
    """Hold out the posts that the ``split`` column names. For a part that it lacks, draw that share.

    The target's posts come in their ``random_order``.
    """
    ids = target.index
    is_test = target["split"].eq(TEST).to_numpy(bool)
    is_validation = target["split"].eq(VALIDATION).to_numpy(bool, copy=True)
    too_few = f"The target has {len(target)} posts, too few to split"
    if test_share and not is_test.any():
        count = round(test_share * len(target))
        require(count, too_few)
        is_test = ids.isin(_draw_test(target[~is_validation], kind, count))
    if validation_share and not is_validation.any():
        count = round(validation_share * len(target))
        require(count, too_few)
        candidates = np.flatnonzero(~is_test)
        is_validation[candidates[-count:]] = True
    pool = ids[~(is_test | is_validation)].tolist()
    require(pool or not test_share, too_few)
    return Split(source=source, pool=pool, validation=ids[is_validation].tolist(), test=sorted(ids[is_test].tolist()))


def _draw_test(posts: pd.DataFrame, kind: SplitName, count: int) -> pd.Index:
    """Choose among posts that are in random order."""
    if kind == "chronological":
        seconds = parse_times(posts["time"].sort_index())
        return seconds.sort_values(kind="stable").index[-count:]
    if kind == "stratified":
        # Each class gives up its first posts in turn, at a pace that is its share of the event.
        by_class = posts.groupby("label")["label"]
        progress = (by_class.cumcount() + 0.5) / by_class.transform("size")
        return progress.sort_values(kind="stable").index[:count]
    return posts.index[:count]
