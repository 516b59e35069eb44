"""From the rows of a user's table to posts, with a note of everything that is changed or left out."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

import pandas as pd

from datamodules.duplicates import wording_stem
from datamodules.errors import InputError, require
from datamodules.labels import NO_LABEL, label_key
from datamodules.posts import ROUNDED_ID, refuse_rows
from datamodules.splits import TEST, VALIDATION
from datamodules.tables import Sheet, column_key, open_sheet
from datamodules.tables.escaping import unescaped
from datamodules.tables.sheet import MissingColumnError, Row

MAX_TEXT_CHARACTERS = 1_000_000
PARTS = dict.fromkeys(("", "train", "training", "pool", "unlabelled", "unlabeled"), "")
PARTS |= dict.fromkeys(("test", "testing"), TEST) | dict.fromkeys(("validation", "valid", "val", "dev"), VALIDATION)


def open_posts(source: Any, required: Collection[str], part: str | None, whole: bool = True) -> Sheet:
    """Open a user's table, with any escaping of ours undone."""
    try:
        sheet = open_sheet(source, required, part, whole)
    except MissingColumnError as error:
        raise InputError(f"{error}. Name a column by an option such as --data.text") from error
    if not isinstance(source, str):  # only what we write to files is escaped
        return sheet
    rows = ((line, [unescaped(cell) for cell in cells]) for line, cells in sheet.rows)
    return Sheet(sheet.origin, [unescaped(name) for name in sheet.header], rows)


def with_short_texts(sheet: Sheet, place: int) -> Iterator[Row]:
    """Yield the rows, and refuse one whose text is past the limit."""
    for line, cells in sheet.rows:
        if len(cells[place]) > MAX_TEXT_CHARACTERS:
            raise InputError(f"{sheet.origin}, line {line}: the text is over {MAX_TEXT_CHARACTERS:,} characters")
        yield line, cells


def exact_ids(rows: pd.DataFrame, notes: list[str]) -> pd.Series:
    """Return each row's id, or an empty string where it has none that is exact."""
    ids = rows["id"]
    if ids.str.fullmatch(r"(\d+\.0)?").all():  # whole numbers that passed through a float
        ids = ids.str.removesuffix(".0")
    if (rounded := ids.str.fullmatch(ROUNDED_ID)).any():
        notes.append(
            f"A spreadsheet has rounded {rounded.sum():,} ids ({_lines(rounded)}): those posts go by their text."
        )
    return ids.mask(rounded, "")


def post_ids(rows: pd.DataFrame, origin: str) -> pd.Series:
    """Return each row's id, or one that is made from its wording."""
    # The stem will do where it is unique, and a stored run's split depends on its ids.
    stems = rows["wording"].map(wording_stem)
    is_unique = rows["wording"].groupby(stems).transform("nunique").eq(1)
    ids = rows["id"].mask(rows["id"].eq(""), stems.where(is_unique, rows["wording"]))
    shared = ids.duplicated() & ~rows.assign(id=ids).duplicated(["id", "wording"])
    refuse_rows(rows, shared, "id", "belongs to another post too", origin)
    return ids


def post_labels(rows: pd.DataFrame, classes: tuple[str, ...], origin: str, notes: list[str]) -> pd.Series:
    """Return each row's label in its class's spelling, or an empty string."""
    known = dict.fromkeys(NO_LABEL, "") | {label_key(name): name for name in classes}
    labels = rows["label"].map({label: known.get(label_key(label)) for label in rows["label"].unique()})
    refuse_rows(rows, labels.isna(), "label", f"is not one of {', '.join(classes)}", origin)
    if len(blanks := rows["label"][labels.eq("") & rows["label"].ne("")]):
        notes.append(f"{len(blanks)} labels such as {blanks.iloc[0]!r} count as no label.")
    return labels.astype("str")


def post_parts(rows: pd.DataFrame, origin: str, notes: list[str]) -> pd.Series:
    """Return each row's part, from the column ``split``: test, validation, or an empty string for the pool."""
    parts = rows["split"].map({name: PARTS.get(column_key(name)) for name in rows["split"].unique()})
    if parts.isna().any() and not parts.isin([TEST, VALIDATION]).any():
        notes.append("The column split names no test or validation posts, so it is not used.")
        return parts.fillna("").astype("str")
    refuse_rows(rows, parts.isna(), "split", "is not train, validation or test", origin)
    refuse_rows(rows, parts.ne("") & rows["label"].eq(""), "text", "is held out, so it needs a label", origin)
    return parts.astype("str")


def one_post_for_each_wording(rows: pd.DataFrame, target: str, notes: list[str]) -> pd.DataFrame:
    """Keep the target's copy of a text, under its least id, so that the file's order does not matter."""
    complete = rows["label"].ne("").all()
    ours = rows["domain"].eq(target)
    rows = leave_out(rows, ~ours & rows["wording"].isin(rows["wording"][ours]), "a text that the target has", notes)
    labels = rows["label"].mask(rows["label"].eq("")).groupby(rows["wording"])
    disputed = labels.transform("nunique") > 1
    rows = rows.assign(label=labels.transform("first").fillna("").mask(disputed, ""))
    held_out = rows["wording"].isin(rows["wording"][rows["split"].ne("")])
    useless = disputed & (complete | held_out | rows["domain"].ne(target))
    if (disputed & ~useless).any():
        notes.append(f"Copies of one text have different labels, and count as unlabelled: {_lines(disputed)}.")
    rows = leave_out(rows, useless, "copies of one text under different labels", notes)
    require(rows["domain"].eq(target).any() or not len(ours), "Every text has copies under different labels")
    for part in (VALIDATION, TEST):  # a text that is held out anywhere is never learnt
        rows = rows.assign(
            split=rows["split"].mask(rows["wording"].isin(rows["wording"][rows["split"].eq(part)]), part)
        )
    posts = rows.sort_values("id", kind="stable").drop_duplicates("wording").set_index("id")
    if repeats := len(rows) - len(posts):
        notes.append(f"{repeats:,} rows repeat another's text: each text is asked about, and counted, once.")
    return posts


def leave_out(rows: pd.DataFrame, faulty: pd.Series, fault: str, notes: list[str]) -> pd.DataFrame:
    """Return the other rows, and note these."""
    if faulty.any():
        notes.append(f"Left out {faulty.sum():,} rows with {fault}: {_lines(faulty)}.")
    return rows[~faulty]


def _lines(chosen: pd.Series) -> str:
    lines: Iterable[int | str] = chosen.index[chosen][:5]
    return "line " + ", ".join(map(str, lines)) + (" and more" if chosen.sum() > 5 else "")
