"""The pool's latest scores, which are kept beside the ledger so that they can be had without the model."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from rumorsift_core.duplicates import links_of
from rumorsift_core.errors import LostFileError
from rumorsift_core.options import option
from rumorsift_core.run.answers import THE_TABLE, has_two_classes
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.posts import Row
from rumorsift_core.storage import changed_at, replacing

SAVED = ".scores.parquet"
ROUND = "round"
"""The key in the saved table's ``attrs`` of the number of the round that gave it."""


def scores_table(
    probabilities: pd.DataFrame, predicted: pd.Series, unvouched: Collection[str], from_source: bool
) -> pd.DataFrame:
    """Return the probabilities and the predicted classes by id, as they are saved.

    ``from_source`` says that they rest on other events or on advice, as there are no labels of two classes yet.
    """
    vouched = ~probabilities.index.isin(unvouched)
    return probabilities.add_prefix("p_").assign(predicted=predicted, vouched=vouched, from_source=from_source)


def scores_path(ledger: Ledger) -> Path:
    """Return where a ledger's scores are."""
    return ledger.path.with_name(SAVED)


def scores_version(ledger: Ledger) -> int | None:
    """Return a number that changes whenever they are saved, or None if there is no file."""
    return changed_at(scores_path(ledger))


def write_saved_scores(path: Path, scores: pd.DataFrame) -> None:
    """Replace the file in one step."""
    with replacing(path) as draft:
        scores.to_parquet(draft, write_page_checksum=True)


def read_saved_scores(path: Path) -> pd.DataFrame:
    """Return the table that was last saved."""
    if not path.is_file():
        raise LostFileError(f"{path} is missing")
    content = pa.BufferReader(path.read_bytes())  # so that any error below is of the content, and not of the disk
    try:
        return pd.read_parquet(content, page_checksum_verification=True)
    except (OSError, ValueError, LookupError, TypeError, pa.ArrowException):
        raise LostFileError(f"{path} is damaged") from None


def has_lost_scores(ledger: Ledger) -> bool:
    """Return whether the last round's scores are missing or damaged. A benchmark need never have saved any."""
    path = scores_path(ledger)
    saved = ledger.model
    if saved is None or saved.one_class or (ledger.is_benchmark and not path.exists()):
        return False
    try:
        read_saved_scores(path)
    except LostFileError:
        return True
    return False


def current_scores(ledger: Ledger) -> pd.DataFrame:
    """Return the saved scores, or none unless they are whole and rest on two classes, a source or advice."""
    nothing = pd.DataFrame(index=pd.Index([], "str"))
    model = ledger.model
    if (model and model.one_class) or has_lost_its_advice(ledger):
        return nothing
    try:
        saved = read_saved_scores(scores_path(ledger))
    except LostFileError:
        return nothing
    if has_two_classes(ledger.answers.labels()) or ledger.source or saved["from_source"].any():
        return saved
    return nothing


def has_lost_its_advice(ledger: Ledger) -> bool:
    """Return whether the last round rests on advice that has all been taken back since."""
    return bool(ledger.rounds.last().get("from_advice")) and not ledger.advice.has_any()


def has_only_advice(ledger: Ledger) -> bool:
    """Return whether any scores rest on advice, and not yet on labels of two classes."""
    if ledger.rounds.last().get("from_advice"):
        return True
    # A round's scores are saved just before its figures.
    return bool(ledger.advice.version()) and not has_two_classes(ledger.answers.labels())


def why_no_scores() -> str:
    """Return what a user is told who asks for scores too early."""
    source = option("data.source")
    return f"There are no scores until two classes each have a labelled post, unless there is advice or {source}"


def prediction_columns(classes: Sequence[str]) -> list[str]:
    """Return the names of a predicted class and of each class's probability."""
    return ["predicted", *(f"p_{name}" for name in classes)]


def score_columns(classes: Sequence[str]) -> list[str]:
    """Return the names of the values that ``scored_rows`` gives."""
    return [*prediction_columns(classes), "status"]


def scored_rows(ledger: Ledger, classes: Sequence[str]) -> Iterator[tuple[Row, list[Any]]]:
    """Yield each stored row with its scores. A person's answer outranks the model's."""
    scores = _scores_by_post(ledger, classes)
    labels = ledger.answers.labels()
    judged = _judged(ledger)
    is_benchmark = ledger.is_benchmark
    rows = ledger.posts.rows()
    if is_benchmark:  # its posts came from no table, so each is its own row
        rows = (Row(None, id_, id_, id_, "", "", "", 0, "") for id_ in scores)
    for row in rows:
        if row.post in labels:
            label = labels[row.post]
            status = "label copied"
            if is_benchmark or (row.post, row.links) in judged:
                status = "labelled"
            yield row, [label, *(float(name == label) for name in classes), status]
        elif row.post in scores:
            yield row, scores[row.post]
        else:
            yield row, without_scores(classes, "not scored")


def without_scores(classes: Sequence[str], status: str) -> list[Any]:
    """Return the ``score_columns`` of a row that has only a status."""
    return [None, *(None for _ in classes), status]


def _scores_by_post(ledger: Ledger, classes: Sequence[str]) -> dict[str, list[Any]]:
    saved = read_saved_scores(scores_path(ledger))
    statuses = saved["vouched"].map({True: "scored", False: "new, not vouched for"})
    statuses = statuses.mask(saved["from_source"], "unchecked")
    scores = saved.assign(status=statuses).reindex(columns=score_columns(classes))
    return dict(zip(scores.index.tolist(), scores.to_numpy(object).tolist(), strict=True))


def _judged(ledger: Ledger) -> set[tuple[str | None, str]]:
    """Return the post and links of each copy that someone has judged: in its own row, or when it was shown."""
    labels = ledger.answers.labels()
    answers = ledger.answers.standing()
    rows = [row for row in ledger.posts.find_rows("post", labels) if row.label == labels[row.post or ""]]
    in_table = {row.post for row in rows}
    shown = ledger.posts.find("id", (id_ for id_ in labels if answers[id_].who != THE_TABLE or id_ not in in_table))
    return {(row.post, row.links) for row in rows} | {(post.id, links_of(post.text or "")) for post in shown}
