"""From the rows of a user's tables to posts, with a note of everything that is changed or left out."""

from pathlib import PurePath

import pandas as pd

from rumorsift_core.duplicates import wording_stem
from rumorsift_core.errors import require
from rumorsift_core.posts import refuse_rows
from rumorsift_core.reading.notes import Notes, listed
from rumorsift_core.splits import TEST, VALIDATION
from rumorsift_core.tables import column_key

DISPUTED = "Copies of one text have different labels, and count as unlabelled: {}."
PARTS = dict.fromkeys(("", "train", "training", "pool", "unlabelled", "unlabeled"), "")
PARTS |= dict.fromkeys(("test", "testing"), TEST) | dict.fromkeys(("validation", "valid", "val", "dev"), VALIDATION)


def identified(rows: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """Return the rows that have a text, each with an id that no other text has."""
    rows = notes.leave_out(rows, rows["text"].eq(""), "no text")
    if rows["file"].nunique() > 1:  # an export may have a post as it was before an edit
        by_post = rows.groupby(["platform", "id", "time"])
        is_edited = rows[["platform", "id", "time"]].ne("").all(axis=1) & rows["label"].eq("")
        is_edited &= by_post["file"].transform("last").ne(rows["file"])
        rows = notes.leave_out(rows, is_edited, "a post that a later file has edited")
    # The stem will do where it is unique, and a stored run's split depends on its ids.
    stems = rows["wording"].map(wording_stem)
    is_unique = rows["wording"].groupby(stems).transform("nunique").eq(1)
    ids = rows["id"].mask(rows["id"].eq(""), stems.where(is_unique, rows["wording"]))
    if (shared := _are_shared(ids, rows)).any():
        files = rows["file"].map(lambda name: PurePath(name).name)
        homes = rows["channel"].mask(rows["channel"].eq(""), files if files.nunique() > 1 else rows["author"])
        named = ids + "#" + homes
        ids = ids.mask(shared, named.mask(homes.eq("") | _are_shared(named, rows), ids + "#" + rows["wording"]))
        notes.add(f"{shared.sum():,} posts share an id with another, so theirs have a suffix: {ids[shared].iloc[0]}.")
    return rows.assign(id=ids)


def without_repeats(rows: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """Keep one row of each post, with the label that its rows agree on. A copy under another id is another row."""
    if not (repeats := rows.duplicated(["id", "text"])).any():
        return rows
    rows, disputed = _agreed(rows, ["id", "text"])
    if disputed.any():
        notes.add(DISPUTED.format(listed(rows.index[disputed])))
    return notes.leave_out(rows, repeats, "the id and the text of an earlier one")


def _agreed(rows: pd.DataFrame, by: list[str]) -> tuple[pd.DataFrame, pd.Series]:
    """Return the rows with the label that their copies agree on, and which of them have copies that do not."""
    labels = rows["label"].mask(rows["label"].eq("")).groupby([rows[name] for name in by])
    disputed = labels.transform("nunique") > 1
    return rows.assign(label=labels.transform("first").fillna("").mask(disputed, "")), disputed


def _with_copies(chosen: pd.Series, rows: pd.DataFrame) -> pd.Series:
    return chosen if chosen.all() or not chosen.any() else chosen.groupby(rows["wording"]).transform("any")


def _are_shared(ids: pd.Series, rows: pd.DataFrame) -> pd.Series:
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
    complete = rows["label"].ne("").all()
    ours = rows["domain"].eq(target)
    rows = notes.leave_out(rows, ~ours & _with_copies(ours, rows), "a text that the target has")
    rows, disputed = _agreed(rows, ["wording"])
    held_out = _with_copies(rows["split"].ne(""), rows)
    useless = disputed & (complete | held_out | rows["domain"].ne(target))
    if (disputed & ~useless).any():
        notes.add(DISPUTED.format(listed(rows.index[disputed])))
    rows = notes.leave_out(rows, useless, "copies of one text under different labels")
    require(rows["domain"].eq(target).any() or not len(ours), "Every text has copies under different labels")
    for part in (VALIDATION, TEST):  # a text that is held out anywhere is never learnt
        rows = rows.assign(split=rows["split"].mask(_with_copies(rows["split"].eq(part), rows), part))
    posts = rows.sort_values("id", kind="stable").drop_duplicates("wording").set_index("id")
    notes.copies = len(rows) - len(posts)
    return posts
