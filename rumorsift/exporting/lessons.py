"""The posts on which an export learns to score as its run's model does."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from datamodules.corpora import Table
from rumorsift_core.duplicates import wording_key
from rumorsift_core.errors import require
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.pools import pool_posts
from rumorsift_core.shingles import Shingles
from rumorsift_core.splits import shuffled
from rumorsift_core.task import Task

MIN_LESSONS = 20
"""A sum over fewer would say too much of each."""
MAX_LESSONS = 5000


class Lessons(NamedTuple):
    """N distinct posts of the pool: their texts, their times as written, and any ``[N, D]`` vectors of the user's."""

    texts: list[str]
    times: list[str]
    vectors: np.ndarray | None


def lessons_of(ledger: Ledger, task: Task) -> Lessons:
    """Draw posts from a run's pool. One that nearly repeats another is left out, as it would flatter the fit."""
    posts = pool_posts(ledger)
    require(len(posts), "The run's folder holds no texts to learn from: run the command that made it once more")
    posts = posts.loc[shuffled(posts.index.tolist(), 0)]
    posts = posts[~posts["text"].map(wording_key).duplicated()].head(2 * MAX_LESSONS)
    posts = posts[~Shingles(posts["text"].tolist()).nearly_repeat_earlier()]
    posts = posts.head(MAX_LESSONS)
    require(
        len(posts) >= MIN_LESSONS,
        f"An export needs {MIN_LESSONS} distinct posts to hide each among the others, and the pool has {len(posts)}",
    )
    vectors = None
    if task.vector_width:
        vectors = _vectors_of(ledger, posts.index)
    return Lessons(posts["text"].tolist(), posts["time"].tolist(), vectors)


def _vectors_of(ledger: Ledger, ids: pd.Index) -> np.ndarray:
    by_id = ledger.vectors.of(ids)
    if ledger.is_benchmark:  # its folder does not keep them
        table = Table(**ledger.config["data"]["init_args"])
        table.load(with_source=False)
        by_id = dict(zip(table.posts.index, table.snapshot.vectors, strict=True))
    require(by_id.keys() >= set(ids), "The run's table has changed, and no longer gives each post its vector")
    return np.stack([by_id[id_] for id_ in ids])
