"""Which columns hold labels, and which classes those are."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import PurePath
from typing import NamedTuple

import pandas as pd

from rumorsift_core.labels import (
    VERDICTS,
    Name,
    are_several,
    choose_classes,
    find_class,
    is_group,
    label_key,
    likely_slips,
    none_keys,
    plain_label,
    recognise,
)
from rumorsift_core.options import option
from rumorsift_core.positive import Positive, grouped, with_positive
from rumorsift_core.posts import refuse_rows
from rumorsift_core.reading.layout import Columns
from rumorsift_core.reading.notes import Notes, first_and_more, listed
from rumorsift_core.reading.platforms import MODERATED
from rumorsift_core.reading.rows import Part, Rows
from rumorsift_core.tables.roles import WEAK_NAMES, spelling

MAX_GUESSED_CLASSES = 20
CONFIDENCE = re.compile(r"confidence|probabilit|^proba?s?$")


class Classified(NamedTuple):
    """Rows with each label in its class's spelling, the classes, and the one that is misinformation, if any."""

    rows: pd.DataFrame
    classes: tuple[str, ...]
    positive: str | None


def label_column(columns: Columns) -> str:
    """Return the spelling of the name of a table's column of labels, or an empty string."""
    if "label" not in columns.places:
        return ""
    return spelling(columns.header[columns.places["label"]])


def with_usable_labels(
    rows: Rows, classes: Sequence[Name] | None, notes: Notes, in_use: Collection[str] | None = None
) -> Rows:
    """Do without each table's column that only has a name that labels often have, unless it seems to hold them.

    A run that has begun keeps to the columns ``in_use``.
    """
    labels_by_part = _labels_by_part(rows)
    keys_by_column: defaultdict[str, set[str]] = defaultdict(set)
    for part, part_labels in zip(rows.parts, labels_by_part, strict=True):
        keys_by_column[label_column(part.columns)].update(_labels_by_key(part_labels))

    are_doubted = []
    files_by_note = defaultdict(list)
    for part, part_labels in zip(rows.parts, labels_by_part, strict=True):
        column = label_column(part.columns)
        if column in ("", "label") or column in (in_use or ()):
            doubt = None
        elif column == "labels" and part.platform in MODERATED:
            doubt = "it is the platform's own"
        elif in_use is not None:
            doubt = "the run began without it"
        else:
            # A file may hold one class alone, where the others have the rest.
            keys = keys_by_column[column]
            has_peers = len(keys) > 1 or keys <= keys_by_column["label"]
            doubt = _doubt(part.columns, part_labels, classes, has_peers)
        are_doubted.append(bool(doubt))
        if doubt:
            name = part.columns.header[part.columns.places["label"]]
            note = f"The column {name} is not used, as {doubt}. {option('data.label', name)} uses it."
            files_by_note[note].append(part.name)

    for note, files in files_by_note.items():
        if len(rows.parts) > 1:
            note = f"{first_and_more(PurePath(files[0]).name, len(files))}: {note}"
        notes.add(note)
    return _without_labels(rows, are_doubted)


def without_advice_as_labels(rows: Rows, advice: Collection[str]) -> Rows:
    """Do without each table's column of labels, if it is one of these."""
    columns = set(map(spelling, advice))
    return _without_labels(rows, [label_column(part.columns) in columns for part in rows.parts])


def _without_labels(rows: Rows, are_dropped: Sequence[bool]) -> Rows:
    """Return the rows without the labels of some of their tables."""
    if not any(are_dropped):
        return rows
    parts = []
    labels = []
    for part, part_labels, is_dropped in zip(rows.parts, _labels_by_part(rows), are_dropped, strict=True):
        if is_dropped:
            parts.append(_without_label_role(part))
            labels += [""] * len(part_labels)
        else:
            parts.append(part)
            labels += part_labels
    return replace(rows, parts=parts, frame=rows.frame.assign(label=labels))


def classified(
    rows: pd.DataFrame,
    origin: str,
    names: Sequence[Name] | None,
    positive: Positive | None,
    notes: Notes,
    known: Sequence[Name] | None = None,
    written: Sequence[str] | None = None,
) -> Classified:
    """Give the rows the classes that ``choose_classes`` finds, in the groups that are ``known`` or are ``positive``."""
    if written is None:
        written = rows["label"].tolist()
    classes = grouped(choose_classes(written, names, known), [str(name) for name in known or ()])
    if positive is None:
        positive_class = recognise(classes)
    else:
        classes, positive_class = with_positive(classes, positive, map(plain_label, rows["label"].unique()))
    rows = rows.assign(label=_spelt_as_classes(rows, classes, origin, notes))
    if names is None:
        _ask_about_slips(rows["label"], notes)
    return Classified(rows, classes, positive_class)


def _labels_by_part(rows: Rows) -> list[list[str]]:
    labels = iter(rows.frame["label"].tolist())
    return [list(islice(labels, len(part.cells))) for part in rows.parts]


def _without_label_role(part: Part) -> Part:
    places = {role: place for role, place in part.columns.places.items() if role != "label"}
    return part._replace(columns=Columns(part.columns.header, places))


def _doubt(columns: Columns, labels: list[str], classes: Sequence[Name] | None, has_peers: bool) -> str | None:
    """Return why a column should not be taken for a person's labels, if there is a reason."""
    for place, name in enumerate(columns.header):
        is_beside = abs(place - columns.places["label"]) == 1  # elsewhere, a score is as likely a post's votes
        if CONFIDENCE.search(spelling(name)) or (is_beside and spelling(name).endswith("score")):
            return f"the column {name[:60]} suggests that it holds a model's guesses"
    distinct = list(_labels_by_key(labels).values())
    if classes:
        are_classes = all(_spells_a_class(label, classes) for label in distinct)
    else:
        are_classes = _look_like_classes(labels, label_column(columns), has_peers)
    if are_classes:
        return None
    examples = ", ".join(repr(label[:30]) for label in distinct[:5])
    return f"its values ({examples}) are not the classes"


def _spells_a_class(label: str, classes: Sequence[Name]) -> bool:
    if find_class(label, [str(name) for name in classes]):
        return True
    return any(find_class(name, [label]) for name in classes)  # as YAML reads yes as true


def _look_like_classes(labels: list[str], column: str, has_peers: bool) -> bool:
    keys = _labels_by_key(labels).keys()
    filled_count = len(labels) - labels.count("")
    most_classes = min(MAX_GUESSED_CLASSES, max(3, filled_count // 2))  # classes recur
    if len(keys) > most_classes or any(map(are_several, set(labels))):
        return False
    if len(keys) == 1 and not has_peers and not recognise(keys):
        return False
    return column not in WEAK_NAMES or keys <= VERDICTS


def _labels_by_key(labels: list[str]) -> Mapping[str, str]:
    """Return the labels by their keys, without those that mean no label."""
    by_key = {label_key(label): label for label in dict.fromkeys(labels)}
    markers = none_keys(by_key.values())
    return {key: label for key, label in by_key.items() if key not in markers}


def _spelt_as_classes(rows: pd.DataFrame, classes: tuple[str, ...], origin: str, notes: Notes) -> pd.Series:
    """Return each row's label in its class's spelling, or an empty string."""
    written = rows["label"].unique().tolist()
    several = [label for label in written if are_several(label)]
    refuse_rows(rows, rows["label"].isin(several), "label", "is several, but a post can have only one", origin)

    class_by_key = dict.fromkeys(none_keys([*written, *classes]), "")
    groups = [name for name in classes if is_group(name)]
    for label in written:
        group = find_class(plain_label(label), groups)
        if group:
            class_by_key[label_key(label)] = group
    for name in classes:
        class_by_key[label_key(name)] = name
    labels = rows["label"].map({label: class_by_key.get(label_key(label)) for label in written})
    refuse_rows(rows, labels.isna(), "label", f"is not one of {', '.join(classes)}", origin)

    markers = rows["label"][labels.eq("") & ~rows["label"].isin(["", "[]"])]
    if len(markers):
        examples = ", ".join(map(repr, markers.unique()[:5]))
        notes.add(
            f"{len(markers):,} labels count as no label: {examples}. "
            f"One that {option('data.classes')} names is a class."
        )
    return labels.astype("str")


def _ask_about_slips(labels: pd.Series, notes: Notes) -> None:
    """Note each class that may be a slip of the hand."""
    counts = Counter(labels[labels.ne("")].tolist())
    for slip, meant in likely_slips(counts)[:5]:
        question = f"Is the class {slip[:60]!r} ({listed(labels.index[labels.eq(slip)])}) a slip"
        if meant:
            question += f" for {meant!r}"
        notes.add(f"{question}? It is a class of its own until you correct it.")
