"""Which columns hold labels, and which classes those are."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import PurePath

import pandas as pd

from rumorsift_core.labels import (
    VERDICTS,
    Name,
    are_several,
    choose_classes,
    find_class,
    label_key,
    likely_slips,
    none_keys,
    recognise,
)
from rumorsift_core.posts import refuse_rows
from rumorsift_core.reading.layout import Columns
from rumorsift_core.reading.notes import Notes, listed
from rumorsift_core.reading.rows import Rows
from rumorsift_core.tables.roles import WEAK_NAMES, spelling

MAX_GUESSED_CLASSES = 20
CONFIDENCE = re.compile(r"confidence|probabilit|^proba?s?$")


def label_column(columns: Columns) -> str:
    """Return the spelling of the name of a table's column of labels, or an empty string."""
    return spelling(columns.header[columns.places["label"]]) if "label" in columns.places else ""


def with_usable_labels(
    rows: Rows, classes: Sequence[Name] | None, notes: Notes, in_use: Collection[str] | None = None
) -> Rows:
    """Do without each table's column that only has a name that labels often have, unless it seems to hold them.

    A run that has begun keeps to the columns ``in_use``.
    """
    parts, labels, unused = rows.parts.copy(), rows.frame["label"].tolist(), defaultdict[str, list[str]](list)
    spans = [
        slice(end - len(part.cells), end)
        for part, end in zip(parts, accumulate(len(p.cells) for p in parts), strict=True)
    ]
    by_name = defaultdict[str, set[str]](set)
    for part, span in zip(parts, spans, strict=True):
        by_name[label_column(part.columns)] |= _values(labels[span]).keys()
    for at, (part, span) in enumerate(zip(rows.parts, spans, strict=True)):
        if (key := label_column(part.columns)) in ("", "label", *(in_use or ())):
            continue
        # A file may hold one class alone, where the others have the rest.
        has_peers = len(by_name[key]) > 1 or by_name[key] <= by_name["label"]
        doubt = (
            "the run began without it" if in_use is not None else _doubt(part.columns, labels[span], classes, has_peers)
        )
        if doubt:
            places = part.columns.places.copy()
            name = part.columns.header[places.pop("label")]
            parts[at] = part._replace(columns=part.columns._replace(places=places))
            labels[span] = [""] * len(part.cells)
            unused[f"The column {name} is not used, as {doubt}. --data.label {name} uses it."].append(part.name)
    for note, (first, *more) in unused.items():
        files = f"{PurePath(first).name}{f' and {len(more):,} more' if more else ''}: "
        notes.add(files * (len(parts) > 1) + note)
    return replace(rows, parts=parts, frame=rows.frame.assign(label=labels)) if unused else rows


def classified(
    rows: pd.DataFrame,
    origin: str,
    names: Sequence[Name] | None,
    notes: Notes,
    known: Sequence[Name] | None = None,
    written: Sequence[str] | None = None,
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Return the rows with each label in its class's spelling, and the classes, as ``choose_classes`` finds them."""
    classes = choose_classes(rows["label"].tolist() if written is None else written, names, known)
    rows = rows.assign(label=_spelt_as_classes(rows, classes, origin, notes))
    if names is None:
        _ask_about_slips(rows["label"], notes)
    return rows, classes


def _doubt(columns: Columns, labels: list[str], classes: Sequence[Name] | None, has_peers: bool) -> str | None:
    """Return why a column should not be taken for a person's labels, if there is a reason."""
    for place, name in enumerate(columns.header):
        is_beside = abs(place - columns.places["label"]) == 1  # elsewhere, a score is as likely a post's votes
        if CONFIDENCE.search(spelling(name)) or (is_beside and spelling(name).endswith("score")):
            return f"the column {name[:60]} suggests that it holds a model's guesses"
    values = _values(labels)
    if classes:
        fit = all(any(find_class(name, [label]) for name in classes) for label in values.values())
    else:
        most = min(MAX_GUESSED_CLASSES, max(3, sum(map(bool, labels)) // 2))  # classes recur
        fit = len(values) <= most and not any(map(are_several, set(labels)))
        fit &= len(values) != 1 or has_peers or bool(recognise(values))
        fit &= label_column(columns) not in WEAK_NAMES or values.keys() <= VERDICTS
    some = ", ".join(repr(label[:30]) for label in [*values.values()][:5])
    return None if fit else f"its values ({some}) are not the classes"


def _values(labels: list[str]) -> Mapping[str, str]:
    """Return the labels by their keys, without those that mean no label."""
    none = none_keys(written := dict.fromkeys(labels))
    return {key: label for label in written if (key := label_key(label)) not in none}


def _spelt_as_classes(rows: pd.DataFrame, classes: tuple[str, ...], origin: str, notes: Notes) -> pd.Series:
    """Return each row's label in its class's spelling, or an empty string."""
    written = rows["label"].unique().tolist()
    several = [label for label in written if are_several(label)]
    refuse_rows(rows, rows["label"].isin(several), "label", "is several, but a post can have only one", origin)
    known = dict.fromkeys(none_keys([*written, *classes]), "") | {label_key(name): name for name in classes}
    labels = rows["label"].map({label: known.get(label_key(label)) for label in written})
    refuse_rows(rows, labels.isna(), "label", f"is not one of {', '.join(classes)}", origin)
    if len(blanks := rows["label"][labels.eq("") & ~rows["label"].isin(["", "[]"])]):
        some = ", ".join(map(repr, blanks.unique()[:5]))
        notes.add(f"{len(blanks):,} labels count as no label: {some}. One that --data.classes names is a class.")
    return labels.astype("str")


def _ask_about_slips(labels: pd.Series, notes: Notes) -> None:
    """Note each class that may be a slip of the hand."""
    for slip, meant in likely_slips(Counter(labels[labels.ne("")].tolist()))[:5]:
        question = f"Is the class {slip[:60]!r} ({listed(labels.index[labels.eq(slip)])}) a slip"
        notes.add(question + (f" for {meant!r}" if meant else "") + "? It is a class of its own until you correct it.")
