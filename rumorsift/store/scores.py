"""The latest scores of a table that a person labels, and the file that they take away."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from datamodules.corpora import Table
from datamodules.labels import label_key
from datamodules.storage import replacing
from rumorsift.store.ledger import THE_TABLE, Ledger
from rumorsift.store.spreadsheet import with_columns, write_csv

SAVED = ".scores.parquet"
NO_SCORES = "There are no scores until two classes each have a labelled post"


def save_scores(folder: Path, probabilities: pd.DataFrame, predicted: pd.Series, unvouched: Collection[str]) -> None:
    """Keep the probabilities and the predicted classes by id, so that they can be had without the model."""
    scores = probabilities.add_prefix("p_").assign(predicted=predicted, vouched=~probabilities.index.isin(unvouched))
    with replacing(folder / SAVED) as draft:
        scores.to_parquet(draft)


def write_scores(folder: Path, table: Table, ledger: Ledger) -> Path:
    """Write every row of the table with its score, the likeliest misinformation first. Return the file."""
    task, ids, labels, judged = ledger["task"], ledger.posts(), ledger.labels(), _judged(table, ledger)
    columns = [f"p_{name}" for name in task["classes"]]
    scores = pd.read_parquet(folder / SAVED).reindex(columns=["predicted", *columns, "vouched"])
    known = dict(zip(scores.index.tolist(), scores.to_numpy(object).tolist(), strict=True))

    def added(wording: str, links: str) -> Sequence[Any]:
        if (id_ := ids.get(wording)) in labels:  # a person's answer outranks the model's
            status = "labelled" if (wording, links, label_key(labels[id_])) in judged else "label copied"
            return [labels[id_], *(float(name == labels[id_]) for name in task["classes"]), status]
        if id_ not in known:
            return [*[None] * (1 + len(columns)), "not scored"]
        return [*known[id_][:-1], "scored" if known[id_][-1] else "new, not vouched for"]

    def rows() -> Iterator[Sequence[object]]:
        pairs = list(zip(contents.rows, map(added, contents.wordings, contents.links), strict=True))
        if task["positive"] is not None:
            place = 1 + task["classes"].index(task["positive"])
            pairs.sort(key=lambda pair: 1.0 if pair[1][place] is None else -pair[1][place])
        return ([*cells, *more] for cells, more in pairs)

    contents, path = table.contents, folder / "scores.csv"
    write_csv(path, with_columns(contents.header, ["predicted", *columns, "status"]), rows(), for_people=True)
    return path


def _judged(table: Table, ledger: Ledger) -> set[tuple[str, str, str]]:
    """Return the wording, links and label of each copy of a post that someone has judged."""
    rows, links, answers = table.contents.unmerged.posts, ledger.links(), ledger.answers()
    judged = rows.loc[rows["label"].ne(""), ["wording", "links", "label"]].to_numpy().tolist()
    in_table = {wording for wording, *_ in judged}
    for wording, id_ in ledger.posts().items():
        if (answer := answers.get(id_)) and answer.label and not (answer.who == THE_TABLE and wording in in_table):
            judged.append([wording, links[wording], answer.label])
    return {(wording, own, label_key(label)) for wording, own, label in judged}
