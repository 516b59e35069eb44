"""The pool's latest scores."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rumorsift.store.answers import THE_TABLE, has_two_classes
from rumorsift.store.ledger import Ledger
from rumorsift.store.posts import Row
from rumorsift_core.duplicates import links_of
from rumorsift_core.storage import replacing

SAVED = ".scores.parquet"
NO_SCORES = "There are no scores until two classes each have a labelled post, or --data.source gives earlier labels"


def save_scores(
    folder: Path, probabilities: pd.DataFrame, predicted: pd.Series, unvouched: Collection[str], from_source: bool
) -> None:
    """Keep the probabilities and the predicted classes by id, so that they can be had without the model.

    ``from_source`` says that they rest on other events, as this one has no labels of two classes yet.
    """
    vouched = ~probabilities.index.isin(unvouched)
    scores = probabilities.add_prefix("p_").assign(predicted=predicted, vouched=vouched, from_source=from_source)
    with replacing(folder / SAVED) as draft:
        scores.to_parquet(draft)


def read_scores(folder: Path) -> pd.DataFrame:
    """Return what ``save_scores`` last kept."""
    return pd.read_parquet(folder / SAVED)


def has_scores(folder: Path) -> bool:
    """Return whether a round has saved any."""
    return (folder / SAVED).exists()


def current_scores(folder: Path, ledger: Ledger) -> pd.DataFrame:
    """Return the saved scores, or none unless they rest on labels of two classes or on a source."""
    if has_scores(folder) and not (ledger.model and ledger.model.one_class):
        saved = read_scores(folder)
        if has_two_classes(ledger.labels()) or ledger.source or np.any(saved.get("from_source", False)):
            return saved
    return pd.DataFrame(index=pd.Index([], "str"))


def score_columns(classes: Sequence[str]) -> list[str]:
    """Return the names of the values that ``scored_rows`` gives."""
    return ["predicted", *(f"p_{name}" for name in classes), "status"]


def scored_rows(folder: Path, ledger: Ledger, classes: Sequence[str]) -> Iterator[tuple[Row, list[Any]]]:
    """Yield each stored row with its scores. A person's answer outranks the model's."""
    saved = read_scores(folder)
    statuses = saved["vouched"].map({True: "scored", False: "new, not vouched for"})
    statuses = statuses.mask(saved.get("from_source", saved["vouched"] & False), "unchecked")
    scores = saved.assign(status=statuses).reindex(columns=score_columns(classes))
    known = dict(zip(scores.index.tolist(), scores.to_numpy(object).tolist(), strict=True))
    labels, judged = ledger.labels(), _judged(ledger)
    # A benchmark's posts came from no table, so each is its own row.
    rows = (
        (Row(None, id_, id_, id_, "", "", "", 0, "") for id_ in known) if ledger.is_benchmark else ledger.posts.rows()
    )
    for row in rows:
        if label := labels.get(row.post or ""):
            status = "labelled" if ledger.is_benchmark or (row.post, row.links) in judged else "label copied"
            yield row, [label, *(float(name == label) for name in classes), status]
        elif own := known.get(row.post):
            yield row, own
        else:
            yield row, [*[None] * (1 + len(classes)), "not scored"]


def _judged(ledger: Ledger) -> set[tuple[str | None, str]]:
    """Return the post and links of each copy that someone has judged: in its own row, or when it was shown."""
    labels, answers = ledger.labels(), ledger.answers()
    rows = [row for row in ledger.posts.find_rows("post", labels) if row.label == labels[row.post or ""]]
    in_table = {row.post for row in rows}
    shown = ledger.posts.find("id", (id_ for id_ in labels if answers[id_].who != THE_TABLE or id_ not in in_table))
    return {(row.post, row.links) for row in rows} | {(post.id, links_of(post.text or "")) for post in shown}
