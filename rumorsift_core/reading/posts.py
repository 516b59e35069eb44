"""From the rows of a user's tables to posts, with a note of everything that is changed or left out."""

from pathlib import PurePath

import pandas as pd

from rumorsift_core.duplicates import wording_stem
from rumorsift_core.errors import require
from rumorsift_core.posts import refuse_rows
from rumorsift_core.reading.notes import Notes, listed
from rumorsift_core.splits import TEST, VALIDATION
from rumorsift_core.tables.sheet import column_key

DISPUTED = "Copies of one text have different labels, and count as unlabelled: {}."
PARTS = {
    **dict.fromkeys(("", "train", "training", "pool", "unlabelled", "unlabeled"), ""),
    **dict.fromkeys(("test", "testing"), TEST),
    **dict.fromkeys(("validation", "valid", "val", "dev"), VALIDATION),
}


def identified(rows: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """Return the rows that have a text, each with an id that no other text has."""
    rows = notes.leave_out(rows, rows["text"].eq(""), "no text")
    if rows["file"].nunique() > 1:
        rows = notes.leave_out(rows, _are_superseded(rows), "a post that a later file has edited")
    ids = rows["id"].mask(rows["id"].eq(""), _ids_from_wording(rows["wording"]))
    are_shared = _are_shared(ids, rows)
    if are_shared.any():
        ids = ids.mask(are_shared, _with_suffixes(ids, rows))
        example = ids[are_shared].iloc[0]
        notes.add(f"{are_shared.sum():,} posts share an id with another, so theirs have a suffix: {example}.")
    return rows.assign(id=ids)


def _are_superseded(rows: pd.DataFrame) -> pd.Series:
    """Return which rows hold a post as it was before an edit, which a later export has."""
    identity = ["platform", "id", "time"]
    is_identified = rows[identity].ne("").all(axis=1)
    last_file = rows.groupby(identity)["file"].transform("last")
    return is_identified & rows["label"].eq("") & last_file.ne(rows["file"])


def _ids_from_wording(wordings: pd.Series) -> pd.Series:
    # The stem will do where it is unique, and a stored run's split depends on its ids.
    stems = wordings.map(wording_stem)
    is_unique = wordings.groupby(stems).transform("nunique").eq(1)
    return stems.where(is_unique, wordings)


def _with_suffixes(ids: pd.Series, rows: pd.DataFrame) -> pd.Series:
    """Return each id with its channel, file or author, or with its wording where that does not tell posts apart."""
    files = rows["file"].map(lambda name: PurePath(name).name)
    fallback = rows["author"]
    if files.nunique() > 1:
        fallback = files
    homes = rows["channel"].mask(rows["channel"].eq(""), fallback)
    ids_with_homes = ids + "#" + homes
    is_unclear = homes.eq("") | _are_shared(ids_with_homes, rows)
    return ids_with_homes.mask(is_unclear, ids + "#" + rows["wording"])


def without_repeats(rows: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """Keep one row of each post, with the label that its rows agree on.

    A copy with another id, author, time or address is another row, and gets an id of its own.
    """
    if rows["id"].is_unique:
        return rows
    rows, disputed = _agreed(rows, ["id", "text"])
    if disputed.any():
        notes.add(DISPUTED.format(listed(rows.index[disputed])))
    repeats = rows.duplicated(["id", "text", "author", "time", "url"])
    rows = notes.leave_out(rows, repeats, "the id, the text, the author and the time of an earlier one")
    while not rows["id"].is_unique:  # the file may have an id with such a suffix already
        numbers = rows.groupby("id").cumcount() + 1
        rows = rows.assign(id=rows["id"].mask(numbers > 1, rows["id"] + "#" + numbers.astype("str")))
    return rows


def _agreed(rows: pd.DataFrame, by: list[str]) -> tuple[pd.DataFrame, pd.Series]:
    """Return the rows with the label that their copies agree on, and which of them have copies that do not."""
    labels = rows["label"].mask(rows["label"].eq(""))
    groups = labels.groupby([rows[name] for name in by])
    disputed = groups.transform("nunique") > 1
    agreed_labels = groups.transform("first").fillna("").mask(disputed, "")
    return rows.assign(label=agreed_labels), disputed


def _with_copies(chosen: pd.Series, rows: pd.DataFrame) -> pd.Series:
    """Return which rows are chosen, or have the wording of one that is."""
    if chosen.all() or not chosen.any():
        return chosen
    return chosen.groupby(rows["wording"]).transform("any")


def _are_shared(ids: pd.Series, rows: pd.DataFrame) -> pd.Series:
    """Return which rows have an id that another wording has too."""
    return rows["wording"].groupby(ids).transform("nunique").gt(1)


def post_parts(rows: pd.DataFrame, origin: str, notes: Notes) -> pd.Series:
    """Return each row's part, from the column ``split``: test, validation, or an empty string for the pool."""
    parts = rows["split"].map({name: PARTS.get(column_key(name)) for name in rows["split"].unique()})
    if parts.isna().any() and not parts.isin([TEST, VALIDATION]).any():
        notes.add("The column split names no test or validation posts, so it is not used.")
        return parts.fillna("").astype("str")
    refuse_rows(rows, parts.isna(), "split", "is not train, validation or test", origin)
    refuse_rows(rows, parts.ne("") & rows["label"].eq(""), "text", "is held out, so it needs a label", origin)
    return parts.astype("str")


def one_post_for_each_wording(rows: pd.DataFrame, target: str, notes: Notes) -> pd.DataFrame:
    """Keep the target's copy of a text, under its least id, so that the file's order does not matter."""
    was_empty = len(rows) == 0
    is_all_labelled = rows["label"].ne("").all()
    in_target = rows["domain"].eq(target)
    rows = notes.leave_out(rows, ~in_target & _with_copies(in_target, rows), "a text that the target has")

    rows, disputed = _agreed(rows, ["wording"])
    held_out = _with_copies(rows["split"].ne(""), rows)
    needs_label = is_all_labelled | held_out | rows["domain"].ne(target)
    if (disputed & ~needs_label).any():
        notes.add(DISPUTED.format(listed(rows.index[disputed])))
    rows = notes.leave_out(rows, disputed & needs_label, "copies of one text under different labels")
    require(was_empty or rows["domain"].eq(target).any(), "Every text has copies under different labels")

    for part in (VALIDATION, TEST):  # a text that is held out anywhere is never learnt
        in_part = _with_copies(rows["split"].eq(part), rows)
        rows = rows.assign(split=rows["split"].mask(in_part, part))
    posts = rows.sort_values("id", kind="stable").drop_duplicates("wording").set_index("id")
    notes.copies = len(rows) - len(posts)
    return posts
