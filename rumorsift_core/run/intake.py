"""Adding a table's rows and labels to a run's folder. A table only ever adds, so no change to it can detach a label."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from json.encoder import encode_basestring
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from rumorsift_core.bulk import no_garbage_collection
from rumorsift_core.duplicates import links_of, wording_key, wording_stem
from rumorsift_core.errors import require
from rumorsift_core.labels import find_class
from rumorsift_core.run.answers import THE_TABLE, Answer
from rumorsift_core.run.classes import reconciled_task
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.matching import Matching
from rumorsift_core.run.post_times import corrected_times, earliest_times
from rumorsift_core.run.posts import Post, Row
from rumorsift_core.run.questions import labels_wanted
from rumorsift_core.run.table import PostsTable
from rumorsift_core.tables.times import read_times

Kind = Literal["whole", "appended", "other"]
"""The run's own table, rows that were appended to it, or some other posts.

Only the whole table can withdraw a label, or take an id from an earlier row. An appended row with no id is surely new.
"""
SMALL_ARRIVAL = 50
"""New posts count together with the last arrival while it is smaller than this, or is not yet vouched for."""


class Intake:
    """One table's way into the ledger, in one transaction. Taking the same table twice changes nothing.

    Args:
        ledger: The run's record.
        table: The table.
        kind: What the table is to the run.
    """

    def __init__(self, ledger: Ledger, table: PostsTable, kind: Kind, recovery: tuple[list[Post], list[str]]) -> None:
        self.ledger, self.stored, self.table, self.notes = ledger, ledger.posts, table, list[str]()
        self.is_whole, self._is_appended = kind == "whole", kind == "appended"
        self._answers, self._people, self._disputes = (
            ledger.answers.standing(),
            ledger.answers.by_person(),
            ledger.answers.disputes(),
        )
        self._task = reconciled_task(ledger, table)
        self._recovered, guessed = recovery
        if guessed:
            self.notes.append(
                f"Check {len(guessed)} answers that an earlier version kept for several texts: {_some(guessed)}."
            )
        posts = table.contents.corpus.posts
        self._posts = posts[posts["split"].eq("")]  # held-out posts are never the folder's

    def run(self) -> list[str]:
        """Take the table, and return what a user should know."""
        with no_garbage_collection(), self.ledger.transaction():
            if self.ledger.task != self._task:
                self.ledger.task = self._task
            self._change(self._recovered)
            self._keep_recovered_posts()
            if self.table.has_posts:
                self._take_table()
                self._remember_spelling()
            self._take_source()
        lacking = self.stored.without_text()
        if lost := sum(post.id in self._answers for post in lacking):
            self.notes.append(
                f"{lost:,} answers wait for their posts, which an earlier version did not store: add them."
            )
        elif lacking and not self.table.has_posts:
            self.notes.append(
                f"{len(lacking):,} posts that an earlier version did not store are left out: give their table."
            )
        return self.notes

    def _take_table(self) -> None:
        table = self.table.contents.rows
        texts, wordings = table["text"].tolist(), table["wording"].tolist()
        found = self.stored.all() if self.is_whole else self.stored.find("wording", wordings)
        if self._is_appended and self.table.target is not None:
            events = dict(_values(self._posts, "wording", "domain"))
            is_same = all(events.get(post.wording, post.domain) == post.domain for post in found)
            require(is_same, "Only the whole table says whose a text is that two events have")
        known = {post.wording: post.id for post in found}
        stored = list(self.stored.rows()) if self.is_whole else self._rows_like(table["name"].tolist(), wordings)
        known |= {row.wording: row.post for row in stored if row.post}
        rows = self._rows(texts, wordings, known)

        matching = Matching(rows, texts, stored, needs_id=self._is_appended)
        if matching.unpaired:
            matching.pair_earlier_readings(self.table.contents.rows["written"].tolist())
        if matching.unpaired and matching.unknown():
            before = self._by_id(row.post for row in matching.unpaired.values() if row.post)
            matching.pair_changed_texts({id_: post.text or "" for id_, post in before.items()}, self.is_whole)
        self._correct(matching)
        known = {rows[at].wording: old.post for at, old in matching.pairs.items() if old.post} | known
        if self.is_whole and found:
            self._update_known_posts(known, found, matching)
        arrival = self._arrival()
        if len(matching.pairs) < len(rows):
            self._note_arrival_of_rows(arrival)
        new = self._add_posts(known, arrival)
        known |= new
        # A row stays with its post, and so with its answer, even if it now reads as another post does.
        kept = {at: old.post for at, old in matching.pairs.items() if old.post and texts[at]}
        posts = (kept.get(at) or known.get(row.wording) for at, row in enumerate(rows))
        self._save_rows(list(map(_of_post, rows, posts)), matching)
        labels = {known[wording]: label for wording, label in _values(self._posts, "wording", "label")}
        edited = {old.post for at, old in matching.pairs.items() if old.label != rows[at].label}
        self._import(
            {id_: str(find_class(label, self._task.classes)) for id_, label in labels.items() if label}, edited
        )
        if self.is_whole and self.table.contents.read.has("label"):
            had_labels = {old.post for old in matching.pairs.values() if old.label}
            had_labels |= {post.id for post in self._recovered if any(labels.values())}
            self._withdraw(
                {id_: labels[id_] for id_ in labels if id_ in had_labels}, bool(new), bool(matching.unpaired)
            )

    def _take_source(self) -> None:
        classes, positive, stored = self._task.classes, self._task.positive, self.ledger.source
        if (source := self.table.earlier) is None:
            if stored and self.is_whole:
                count = len(stored.respelt(classes, positive).posts)
                self.notes.append(f"The folder keeps its source {stored.name}, with {count:,} posts of these classes.")
            return
        path = self.table.source_files.first
        is_own = path and Path(path).expanduser().resolve() == self.ledger.path.parent.resolve()
        require(not is_own, "data.source is this run's own folder: give the new event another --run_dir")
        source.require_usable(classes, positive)
        if (source := source.respelt(classes, positive)) != stored:
            self.ledger.source, self.ledger.revision = source, self.ledger.revision + 1

    def _remember_spelling(self) -> None:
        ledger, dialect, encoding = self.ledger, self.table.contents.read.dialect, self.table.encoding
        if self.is_whole and dialect and dialect != ledger.dialect:
            ledger.dialect = dialect
        if self.is_whole and encoding != ledger.encoding:
            ledger.encoding = encoding

    def _rows(self, texts: Sequence[str], wordings: Sequence[str], known: Mapping[str, str]) -> list[Row]:
        contents, parts = self.table.contents, self.table.contents.read.parts
        numbers = [self.stored.number_of(part.columns.header) for part in parts]
        roles = {number: part.columns.places for number, part in zip(numbers, parts, strict=True)}
        if not roles.items() <= self.ledger.roles.items():
            self.ledger.roles |= roles
        stored = ((number, _as_json(own)) for number, part in zip(numbers, parts, strict=True) for own in part.cells)
        spelling = {label: find_class(label, self._task.classes) or "" for label in contents.rows["label"].unique()}
        values = zip(_values(contents.rows, "name", "given", "label"), texts, wordings, stored, strict=True)
        return [
            Row(None, name, given, known.get(wording), wording, links_of(text), spelling[label], *own)
            for (name, given, label), text, wording, own in values
        ]

    def _rows_like(self, ids: Sequence[str], wordings: Sequence[str]) -> list[Row]:
        return sorted({*self.stored.find_rows("id", ids), *self.stored.find_rows("wording", wordings)})

    def _by_id(self, ids: Iterable[str]) -> dict[str, Post]:
        return {post.id: post for post in self.stored.find("id", ids)}

    def _change(self, posts: Sequence[Post]) -> None:
        if posts:
            self.stored.update(posts)
            self.ledger.revision += 1

    def _correct(self, matching: Matching) -> None:
        """Give a post its corrected text, if the row that changed is the copy that people are shown."""
        changed, labelled = [], []
        before = self._by_id(str(matching.pairs[at].post) for at in matching.corrected)
        for at in matching.corrected:
            old, text = matching.pairs[at], matching.texts[at]
            shown = (post := before[str(old.post)]).text or ""
            if (wording_key(shown), links_of(shown)) == (old.wording, old.links):
                changed.append(post._replace(text=text))
                labelled += [matching.rows[at].id] if post.id in self._answers else []
        self._change(changed)
        if labelled:
            self.notes.append(
                f"{len(labelled):,} posts have a corrected text and keep their answers: {_some(labelled)}."
            )

    def _update_known_posts(self, known: Mapping[str, str], stored: Sequence[Post], matching: Matching) -> None:
        """Take times and events from the run's own table, as other settings may now name their columns."""
        copies = self._times_by_wording()
        copies = copies.set_axis([known.get(wording, wording) for wording in copies.index.tolist()])
        stored_times = pd.Series({post.id: post.time for post in stored}, dtype="str")
        with_other_copies = {row.post for row in matching.unpaired.values() if row.post}
        times = corrected_times(stored_times, copies, with_other_copies)
        values = _values(self._posts, "wording", "domain")
        domains = {known[wording]: domain for wording, domain in values if wording in known}
        changed = [post.id for post in stored if post.id in times or domains.get(post.id, post.domain) != post.domain]
        posts = self._by_id(changed).values()  # read again, since a text may have been corrected just now
        self._change(
            [
                post._replace(time=times.get(post.id, post.time), domain=domains.get(post.id, post.domain))
                for post in posts
            ]
        )

    def _times_by_wording(self) -> pd.Series:
        return self.table.contents.unmerged.posts.set_index("wording")["time"]

    def _arrival(self) -> int:
        """Return the number of the arrival that this table's new rows belong to."""
        if not any(answer.label for answer in self._answers.values()):
            return 0
        last, size, answered = self.stored.last_arrival()
        given = [self._answers[id_].label for id_ in answered if id_ in self._answers]
        is_open = size < SMALL_ARRIVAL or labels_wanted(size, given)
        return last if last and is_open else last + 1

    def _note_arrival_of_rows(self, arrival: int) -> None:
        """Record which arrival brings the next rows, since one that repeats an older text makes no new post."""
        if self._recovered:  # format 2 stored no rows, so the old ones cannot be told from the new
            return
        starts = self.ledger.row_arrivals
        latest = starts[-1][1] if starts else 0
        if arrival != latest:
            self.ledger.row_arrivals = [*starts, (self.stored.row_count() + 1, arrival)]

    def _add_posts(self, known: Mapping[str, str], arrival: int) -> dict[str, str]:
        """Store the posts whose wording is new, and return their ids by wording."""
        new = self._posts[[wording not in known for wording in self._posts["wording"].tolist()]]
        if new.empty:
            return {}
        new = new.assign(time=new["wording"].map(earliest_times(self._times_by_wording())))
        taken = self._by_id(new.index.tolist()) if self.stored.count() else {}
        if arrival and not self.ledger.is_live and read_times(new["time"])[0].notna().any():
            self.ledger.is_live = True
            self.notes.append("The new posts have times, which now count too, unless model.use_time is false.")
        posts = [
            Post(f"{id_}#{wording}" if id_ in taken else id_, wording, arrival, text, time, domain)
            for id_, wording, text, time, domain in _values(
                new.reset_index(), "id", "wording", "text", "time", "domain"
            )
        ]
        self.stored.add(posts)
        if arrival and self.is_whole:
            self.notes.append(f"{len(new):,} new posts join the pool, and some need labels first.")
        return {post.wording: post.id for post in posts}

    def _save_rows(self, rows: list[Row], matching: Matching) -> None:
        """Store the rows, so that each id names one post."""
        for at, old in matching.pairs.items():
            row = rows[at]
            named = row if row.given or (self.is_whole and not old.given) else old
            rows[at] = Row._make((old.place, named.id, named.given, *row[3:]))
        posts = {row.id: row.post for row in rows} if matching.unpaired else {}
        clashes = [old for old in matching.unpaired.values() if posts.get(old.id, old.post) != old.post]
        if self.is_whole:
            self.stored.save_rows(_renamed(old) for old in clashes)
        elif ids := {old.id for old in clashes}:
            rows = [_renamed(row) if row.id in ids and row.place is None else row for row in rows]
            if any(row.given in ids for row in rows):
                self.notes.append(f"{len(ids):,} ids were taken by other posts, so the new ones have a suffix after #.")
        self.stored.save_rows(row for at, row in enumerate(rows) if row != matching.pairs.get(at))

    def _import(self, given: Mapping[str, str], edited: Set[str | None]) -> None:
        """Take the table's new and changed labels. None overrules a person, and an added copy's overrules nobody."""
        seen, answers, disputes = self.ledger.answers.last_labels_by(THE_TABLE, given), self._answers, self._disputes
        news = {id_: label for id_, label in given.items() if seen.get(id_) != label}
        standing = {id_ for id_ in news if id_ in disputes or (id_ in answers and answers[id_].label)}
        own = {id_ for id_ in standing if THE_TABLE in disputes.get(id_, [answers[id_].who])}
        standing -= own if self.is_whole else own & edited
        # In a dispute, the table's corrected label is still only one opinion.
        imported = {
            id_: Answer(label, "import", THE_TABLE, None, blind=id_ in disputes)
            for id_, label in news.items()
            if id_ not in standing
        }
        self.ledger.answers.add(imported)
        self._note_change_of_source(imported)
        if imported and self.is_whole:
            self.notes.append(f"Took {len(imported):,} labels from the table.")
        if disputed := sorted(id_ for id_ in standing if answers[id_].label != news[id_]):
            self.notes.append(f"The table disagrees with {len(disputed)} answers, which are kept: {_some(disputed)}.")

    def _withdraw(self, labels: Mapping[str, str], has_new_posts: bool, has_lost_rows: bool) -> None:
        """Undo the labels that were cleared, given what the table now has for the posts that it labelled before."""
        cleared = [id_ for id_, label in labels.items() if not label and THE_TABLE in self._people.get(id_, ())]
        # A new export may come without the labels, or with only a few. Nobody has then cleared the others.
        is_edit = len(cleared) <= sum(map(bool, labels.values()))
        if cleared and (is_edit or not (has_new_posts or (has_lost_rows and len(cleared) > 1))):
            self.ledger.answers.undo(cleared, THE_TABLE)
            self._note_change_of_source(cleared)
            self.notes.append(f"The table no longer has {len(cleared):,} of its labels, so they are undone.")
        elif cleared:
            self.notes.append(f"This export lacks {len(cleared):,} of the table's earlier labels. They are kept.")

    def _note_change_of_source(self, answered: Iterable[str]) -> None:
        if any(post.domain != self._task.target for post in self._by_id(answered).values()):
            self.ledger.revision += 1

    def _keep_recovered_posts(self) -> None:
        """Give a row to each post of format 2 that its table has lost or changed, so that it is still known."""
        in_table = set(self.table.contents.rows["wording"]) if self._recovered else set()
        for post in (post for post in self._recovered if post.wording not in in_table):
            text, header = post.text or "", self.stored.number_of(["text"])
            given = "" if post.id == wording_stem(post.wording) else post.id
            id_ = f"{post.id}#{post.wording}" if self.stored.posts_of([post.id]) else post.id
            row = Row(None, id_, given, post.id, post.wording, links_of(text), "", header, _as_json([text]))
            self.stored.save_rows([row])


def _values(frame: pd.DataFrame, *names: str) -> Iterator[tuple[Any, ...]]:
    """Yield each row's values in these columns, many times as quickly as ``itertuples`` does for strings."""
    return zip(*(frame[name].tolist() for name in names), strict=True)


def _some(ids: Sequence[str]) -> str:
    return ", ".join(ids[:5])


def _of_post(row: Row, post: str | None) -> Row:
    return row if row.post == post else Row._make((*row[:3], post, *row[4:]))  # quicker than _replace


def _renamed(row: Row) -> Row:
    return row._replace(id=f"{row.id}#{row.wording}")


def _as_json(cells: list[str]) -> str:
    return f"[{', '.join(map(encode_basestring, cells))}]"  # as json.dumps, which makes an encoder for each row
