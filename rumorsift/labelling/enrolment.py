"""Matching a table that may have changed to the ledger of its labels.

A post is known by its wording, so labels stay with their posts when rows are added, sorted or renumbered.
"""

from typing import NamedTuple

import pandas as pd

from datamodules.base import PostsDataModule
from datamodules.corpora import Table
from datamodules.errors import require
from datamodules.labels import find_class
from rumorsift.labelling.copies import complete_format_2, texts_to_show
from rumorsift.store.ledger import THE_TABLE, Answer, Ledger


class Enrolment(NamedTuple):
    """The ledger's ids and texts where they differ from the table's, its classes, and what a user should know."""

    renamed: dict[str, str]
    texts: dict[str, str]
    classes: tuple[str, ...]
    positive: str | None
    notes: list[str]

    def apply(self, table: Table) -> tuple[pd.DataFrame, list[str]]:
        """Give the table the ledger's classes. Return its posts under the ledger's names, and all notes."""
        table.classes, table.positive = self.classes, self.positive
        posts, notes = table.read(with_source=True)
        spelling = {label: find_class(label, self.classes) or "" for label in posts["label"].unique()}
        posts = posts.assign(label=posts["label"].map(spelling)).rename(index=self.renamed).sort_index()
        posts.loc[list(self.texts), "text"] = list(self.texts.values())
        return posts, [*notes, *self.notes]


def enrol(ledger: Ledger, table: PostsDataModule) -> Enrolment:
    """Register the table's new posts and import its labels. Doing it twice changes nothing."""
    folder = ledger.path.parent
    require(isinstance(table, Table), f"Every post of {table.title} must have a label")
    assert isinstance(table, Table)
    posts, rows = table.contents.corpus.posts, table.contents.unmerged.posts
    target = posts[posts["domain"].eq(table.target)]
    complete_format_2(ledger, rows)
    known, labelled = ledger.posts(), ledger.labels()
    require(known or not ledger.entries(), f"{folder} holds a simulated run: give another --run_dir")
    wordings = dict(zip(target["wording"].tolist(), target.index.tolist(), strict=True))
    lost = labelled.keys() - {known[wording] for wording in wordings.keys() & known.keys()}
    require(
        not labelled or wordings.keys() & known.keys(),
        f"{folder} holds the labels of other posts than those in {table.path}: give another --run_dir",
    )
    classes, positive = _classes(ledger, table, set(labelled.values()))

    taken = set(known.values())
    new = {wording: f"{id_}#{wording}" if id_ in taken else id_ for wording, id_ in wordings.items()}
    new = {wording: id_ for wording, id_ in new.items() if wording not in known}
    ledger.add_posts(new, dict(zip(wordings, target["links"].tolist(), strict=True)), late=bool(labelled))
    ids = {id_: known.get(wording) or new[wording] for wording, id_ in wordings.items()}
    renamed = {id_: own for id_, own in ids.items() if own != id_}
    renamed |= {id_: f"{id_}#source" for id_ in posts.index.difference(target.index) if id_ in taken}

    notes = [f"{len(new):,} new posts join the pool, and some need labels first."] if new and labelled else []
    if lost:
        notes.append(f"{len(lost):,} labelled posts are gone or reworded. Their labels are kept, but are not used.")
    ledger.update(task={"classes": classes, "positive": positive})
    given = target["label"][target["label"].ne("")]
    notes += _import(ledger, {ids[id_]: str(find_class(label, classes)) for id_, label in given.items()})
    answers = ledger.answers()
    blank = [ids[id_] for id_ in target.index.difference(given.index)] if len(given) else []
    if withdrawn := [id_ for id_ in blank if id_ in answers and answers[id_].who == THE_TABLE]:
        ledger.undo(withdrawn, THE_TABLE)
        notes.append(f"The table no longer has {len(withdrawn):,} of its labels, so they are undone.")
    return Enrolment(renamed, texts_to_show(ledger, target, rows), classes, positive, notes)


def _classes(ledger: Ledger, table: Table, used: set[str]) -> tuple[tuple[str, ...], str | None]:
    """Keep the names and the order that the labels so far were given under."""
    task, own, written = ledger["task"], table.contents.classes, table.contents.corpus.posts["label"].unique()
    if not task or (not used and (table.names_classes or any(written))):
        stored = task and task["positive"] and find_class(task["positive"], own)
        return own, table.contents.positive or stored or None
    if table.names_classes:
        kept = [name for name in task["classes"] if find_class(name, own) or name in used]
        classes = (*kept, *(name for name in own if not find_class(name, kept)))
        strange = [name for name in used if not find_class(name, own)]
    else:
        classes = tuple(task["classes"])
        strange = [name for name in written if name and not find_class(name, classes)]
    require(
        not strange,
        f"The labels in {ledger.path.parent} are {', '.join(task['classes'])}, but those here are {', '.join(own)}: "
        "name them all as --data.classes, or give another --run_dir",
    )
    wanted = [table.contents.positive, task["positive"]]
    found = [find_class(name, classes) for name in (wanted if table.names_positive else wanted[::-1]) if name]
    return classes, next(filter(None, found), None)


def _import(ledger: Ledger, given: dict[str, str]) -> list[str]:
    """Take the table's labels that are new or edited, unless a person has answered otherwise."""
    seen, answers = ledger.last_labels_by(THE_TABLE), ledger.answers()
    news = {id_: label for id_, label in given.items() if seen.get(id_) != label}
    personal = {id_ for id_ in news if id_ in answers and answers[id_].who != THE_TABLE and answers[id_].label}
    imported = {id_: Answer(label, "import", THE_TABLE, None) for id_, label in news.items() if id_ not in personal}
    ledger.add_labels(imported)
    notes = [f"Took {len(imported):,} labels from the table."] if imported else []
    if disputed := sorted(id_ for id_ in personal if answers[id_].label != news[id_]):
        notes.append(f"The table disagrees with {len(disputed)} answers, which stand: {', '.join(disputed[:5])}.")
    return notes
