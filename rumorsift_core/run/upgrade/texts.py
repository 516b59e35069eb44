"""Finding the texts of a person's posts from format 2, which stored only the stem of each one's wording."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import pandas as pd

from rumorsift_core.duplicates import wording_key, wording_stem
from rumorsift_core.errors import InputError
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.matching import earlier_readings
from rumorsift_core.run.posts import Post
from rumorsift_core.tables.formats import open_file
from rumorsift_core.tables.sheet import Request
from rumorsift_core.tables.text import File


def recover_texts(ledger: Ledger, rows: pd.DataFrame) -> tuple[list[Post], list[str]]:
    """Return the posts whose text can now be found, and the ids of any answered ones for which that is a guess.

    Different posts can share a stem, and a label must stay with the text that was shown for it. That is the table's
    row of the same id. With no such id, it is the text in the folder's batches or scores, even if the table has lost
    it. Failing those it is the table's first row with the least id, which is the one that format 2 would show.
    With no table at all, the folder's files give every text that they have.
    """
    if not (waiting := {post.wording: post for post in ledger.posts.without_text()}):
        return [], []
    candidates: dict[str, list[tuple[bool, str, int, str]]] = {}
    for line, (id_, wording, text, written) in enumerate(rows[["wording", "text", "written"]].itertuples()):
        given = "" if id_ in (wording_stem(wording), wording) else id_
        for own in (text, *earlier_readings(written)):
            if post := waiting.get(stem := wording_stem(wording_key(own))):
                candidates.setdefault(stem, []).append((given != post.id, given, line, own))
                break
    texts = {stem: min(own)[-1] for stem, own in candidates.items()}
    answers = ledger.answers.standing()
    answered = {stem for stem, post in waiting.items() if post.id in answers}
    unsure = {stem for stem in answered if stem not in candidates or min(candidates[stem])[0]}
    shown = _shown(ledger.path.parent, unsure if len(rows) else set(waiting))
    texts |= shown
    guessed = [
        stem for stem in unsure - shown.keys() if len({wording_key(own[-1]) for own in candidates.get(stem, ())}) > 1
    ]
    posts = [waiting[stem]._replace(wording=wording_key(text), text=text) for stem, text in texts.items()]
    return posts, sorted(waiting[stem].id for stem in guessed)


def _shown(folder: Path, stems: set[str]) -> Mapping[str, str]:
    found: dict[str, str] = {}
    for text in _cells([*sorted(folder.glob("batches/batch-*.csv")), folder / "scores.csv"]) if stems else ():
        if (stem := wording_stem(wording_key(text))) in stems:
            found.setdefault(stem, text)
    return found


def _cells(paths: list[Path]) -> Iterator[str]:
    for path in paths:
        with suppress(InputError):  # a person may have deleted or spoilt it
            for _, cells in open_file(File(path), Request(["status" if path.name == "scores.csv" else "text"])).rows:
                yield from (cell.removeprefix("'").strip() for cell in cells)  # as format 2 escaped it
