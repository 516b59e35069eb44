"""Finding the texts of a person's posts from format 2, which stored no rows, and only the stem of each wording.

This waits until a run is opened with its table, as the table's row of a post's id is the surest sign of its text.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from rumorsift_core.duplicates import links_of, wording_key, wording_stem
from rumorsift_core.errors import InputError
from rumorsift_core.reading.contents import Contents
from rumorsift_core.reading.fingerprints import fingerprints_of
from rumorsift_core.run.answers import THE_TABLE
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.posts import POSTS, Post, Row
from rumorsift_core.tables.formats import open_file
from rumorsift_core.tables.sheet import Request
from rumorsift_core.tables.text import File


class Candidate(NamedTuple):
    """A row of the table that format 2 would have read with a post's stem. The least is the likeliest."""

    has_other_id: bool
    id: str
    position: int
    text: str
    fingerprint: str


def recover_texts(ledger: Ledger, table: Contents, is_whole: bool) -> list[str]:
    """Store the texts that can now be found, with rows for the table to replace. Return what a user should know.

    Different posts can share a stem, and a label must stay with the text that was shown for it. That is the table's
    row of the same id. With no such id, it is the text in the folder's batches or scores, even if the table has lost
    it. Failing those it is the table's first row with the least id, which is the one that format 2 would show.
    With no table at all, the folder's files give every text that they have.
    """
    waiting = {post.wording: post for post in map(Post._make, ledger.select(f"{POSTS} WHERE text IS NULL"))}
    if not waiting:
        return []
    answers = ledger.answers.standing()
    answered = {stem for stem, post in waiting.items() if post.id in answers}
    file_rows = _file_rows(table)
    candidates = _candidates(table, file_rows, waiting)
    likeliest = {stem: min(rows) for stem, rows in candidates.items()}
    unsure = {stem for stem in answered if stem not in likeliest or likeliest[stem].has_other_id}
    if len(table.unmerged.posts):
        shown = _shown_texts(ledger.path.parent, unsure)
    else:
        shown = _shown_texts(ledger.path.parent, waiting)

    texts = {stem: candidate.text for stem, candidate in likeliest.items()} | shown
    posts = [waiting[stem]._replace(wording=wording_key(text), text=text) for stem, text in texts.items()]
    if posts:
        ledger.posts.update(posts)
        ledger.revision += 1
        _add_rows_of_lost_posts(ledger, table, posts, candidates)
        if is_whole:
            _add_rows_of_table(ledger, file_rows, posts)

    notes = []
    guessed = sorted(waiting[stem].id for stem in unsure - shown.keys() if _are_several(candidates.get(stem, [])))
    if guessed:
        examples = ", ".join(guessed[:5])
        notes.append(f"Check {len(guessed)} answers that an earlier version kept for several texts: {examples}.")
    lacking = waiting.keys() - texts.keys()
    if lacking & answered:
        count = len(lacking & answered)
        notes.append(f"{count:,} answers wait for their posts, which an earlier version did not store: add them.")
    elif lacking and not table.read.parts:
        notes.append(f"{len(lacking):,} posts that an earlier version did not store are left out: give their table.")
    return notes


def _candidates(table: Contents, file_rows: pd.DataFrame, waiting: Mapping[str, Post]) -> dict[str, list[Candidate]]:
    """Return the table's rows for each waiting stem."""
    written_texts = file_rows["written"].to_dict()
    fingerprints = file_rows["fingerprint"].to_dict()
    rows = table.unmerged.posts[["wording", "text", "place"]]
    candidates = defaultdict(list)
    for position, (id_, wording, text, place) in enumerate(rows.itertuples()):
        if id_ in (wording_stem(wording), wording):  # the table gave it none
            id_ = ""
        for reading in (text, *_readings_of_format_2(written_texts.get(place, ""))):
            stem = wording_stem(wording_key(reading))
            if stem in waiting:
                candidate = Candidate(id_ != waiting[stem].id, id_, position, reading, fingerprints.get(place, ""))
                candidates[stem].append(candidate)
                break
    return candidates


def _file_rows(table: Contents) -> pd.DataFrame:
    """Return the table's rows, each also with its ``fingerprint`` and its text as it is ``written``."""
    fingerprints: list[str] = []
    written_texts = []
    for part in table.read.parts:
        fingerprints += fingerprints_of(part)
        place = part.file_columns.places.get("text")
        if place is None:
            written_texts += [""] * len(part.cells)
        else:
            written_texts += [cells[place] for cells in part.file_cells]
    return table.rows.assign(fingerprint=fingerprints, written=written_texts)


def _readings_of_format_2(written: str) -> list[str]:
    """It took a text as it is written, less a first apostrophe, and with a workbook's code for a carriage return."""
    written = written.strip()
    if not written:
        return []
    return [written, written.removeprefix("'").strip(), written.replace("\r", "_x000D_")]


def _are_several(candidates: list[Candidate]) -> bool:
    return len({wording_key(candidate.text) for candidate in candidates}) > 1


def _shown_texts(folder: Path, stems: Collection[str]) -> dict[str, str]:
    """Return the first text of each of these stems in the folder's batches and scores."""
    if not stems:
        return {}
    texts: dict[str, str] = {}
    for path in [*sorted(folder.glob("batches/batch-*.csv")), folder / "scores.csv"]:
        for text in _cells(path):
            stem = wording_stem(wording_key(text))
            if stem in stems:
                texts.setdefault(stem, text)
    return texts


def _cells(path: Path) -> Iterator[str]:
    sure_column = "text"
    if path.name == "scores.csv":
        sure_column = "status"
    with suppress(InputError):  # a person may have deleted or spoilt it
        for _, cells in open_file(File(path), Request([sure_column])).rows:
            for cell in cells:
                yield cell.removeprefix("'").strip()  # as format 2 escaped it


def _add_rows_of_lost_posts(
    ledger: Ledger, table: Contents, posts: list[Post], candidates: Mapping[str, list[Candidate]]
) -> None:
    """Give a row to each post that the table has lost, or that it now reads otherwise, so that it is still known."""
    wordings = set(table.rows["wording"])
    for post in posts:
        if post.wording in wordings:
            continue
        stem = wording_stem(post.wording)
        given = post.id
        if post.id == stem:
            given = ""
        id_ = post.id
        if ledger.posts.posts_of([post.id]):
            id_ = f"{post.id}#{post.wording}"
        row = _row_of_text(ledger.posts.number_of(["text"]), id_, given, post.id, post.text or "")
        for candidate in candidates.get(stem, []):
            if wording_key(candidate.text) == post.wording:
                row = row._replace(fingerprint=candidate.fingerprint)
                break
        ledger.posts.save_rows([row])


def _add_rows_of_table(ledger: Ledger, file_rows: pd.DataFrame, posts: list[Post]) -> None:
    """Store the table's rows as format 2 would have last seen them.

    No row then counts as a late copy, and a label that has been cleared since is undone.
    """
    stored = list(ledger.posts.rows())
    stored_ids = {row.id for row in stored}
    stored_wordings = {row.wording for row in stored}
    stored_fingerprints = {row.fingerprint for row in stored if row.fingerprint}
    post_by_wording = {post.wording: post.id for post in posts}
    labels = {}
    if file_rows["label"].ne("").any():  # or this may be another export, whose labels nobody has cleared
        labels = ledger.answers.last_labels_by(THE_TABLE, post_by_wording.values())

    header = ledger.posts.number_of(["text"])
    rows = []
    for row in file_rows.itertuples():
        if row.name in stored_ids or row.wording in stored_wordings or row.fingerprint in stored_fingerprints:
            continue
        post = post_by_wording.get(row.wording)
        label = labels.get(post or "") or row.label
        plain_row = _row_of_text(header, row.name, row.given, post, row.text)
        rows.append(plain_row._replace(label=label, fingerprint=row.fingerprint))
    ledger.posts.save_rows(rows)


def _row_of_text(header: int, id_: str, given: str, post: str | None, text: str) -> Row:
    cells = json.dumps([text], ensure_ascii=False)
    return Row(None, id_, given, post, wording_key(text), links_of(text), "", header, cells)
