"""Erasing rows from the ledger's tables and facts."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pandas as pd

from rumorsift_core.duplicates import wording_stem
from rumorsift_core.run.forgetting.erasure import Erasure
from rumorsift_core.run.forgetting.quotations import Quotations
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.post_times import earliest_times
from rumorsift_core.run.posts import Post, Row

POST_COLUMNS = {
    "posts": "id",
    "rows": "post",
    "vectors": "post",
    "labels": "id",
    "post_notes": "post",
    "advice": "post",
    "predictions": "id",
    "picks": "id",
    "checks": "id",
    "story_posts": "post",
    "matches": "post",
    "claim_answers": "post",
    "claim_guesses": "post",
}
"""The tables whose rows each belong to one post, with the column that names it."""


class TableEraser:
    """Call ``run`` in a transaction that has begun, so that a kill leaves the ledger as it was or without the rows.

    Args:
        ledger: The run's record.
        erasure: What goes.
        quotations: What is taken out of notes.
    """

    def __init__(self, ledger: Ledger, erasure: Erasure, quotations: Quotations) -> None:
        self._ledger = ledger
        self._erasure = erasure
        self._quotations = quotations
        self._gone = {post.id for post in erasure.posts if not erasure.heirs_of(post)} | self._held_out_ids()
        self._new_ids: dict[str, str] = {}

    def run(self) -> None:
        ledger = self._ledger
        ledger.forgotten = ledger.forgotten.with_marks(self._erasure.marks())
        ledger.write("DELETE FROM rows WHERE place = ?", ([row.place] for row in self._erasure.rows))
        with self._without_triggers():
            self._delete_posts()
            self._hand_posts_over()
        self._mend_stories()
        self._mend_picks()
        self._mend_changes()
        self._remove_quotations()
        self._mend_numbers()
        self._mend_facts()
        ledger.revision += 1
        ledger.erasures += 1

    def _held_out_ids(self) -> set[str]:
        """Return the ids that test and validation posts may have. They have rows, but are not among the posts."""
        ids = set()
        for row in self._erasure.rows:
            if not row.post:
                ids |= {row.id, f"{row.id}#test", row.wording, wording_stem(row.wording)}
        return ids - {post.id for post in self._ledger.posts.find("id", ids)}

    @contextmanager
    def _without_triggers(self) -> Iterator[None]:
        """They keep the labels append-only. If the block fails, the rollback brings them back."""
        triggers = self._ledger.select("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'")
        for name, _ in triggers:
            self._ledger.connection.execute(f"DROP TRIGGER {name}")
        yield
        for _, definition in triggers:
            self._ledger.connection.execute(definition)

    def _delete_posts(self) -> None:
        for table, column in POST_COLUMNS.items():
            self._ledger.delete_in(table, column, self._gone)

    def _hand_posts_over(self) -> None:
        """Have each post that other authors have copied go on with what their rows say."""
        ledger = self._ledger
        for post in self._erasure.posts:
            heirs = self._erasure.heirs_of(post)
            if not heirs:
                continue
            ledger.posts.update([self._inherited(post, heirs)])
            if all(row.id != post.id for row in heirs):
                self._rename(post.id, heirs[0])

    def _inherited(self, post: Post, heirs: list[Row]) -> Post:
        erasure = self._erasure
        if all(erasure.text_of(row) != post.text for row in heirs):
            post = post._replace(text=erasure.text_of(heirs[0]))
        if all(row.wording != post.wording for row in heirs):
            post = post._replace(wording=heirs[0].wording)
        times = [erasure.time_of(row) for row in heirs]
        if post.time not in times:
            post = post._replace(time=earliest_times(pd.Series(times, [post.id] * len(times), "str"))[post.id])
        return post

    def _rename(self, old_id: str, heir: Row) -> None:
        new_id = heir.id
        while self._ledger.posts.find("id", [new_id]):
            new_id = f"{new_id}#{heir.wording}"
        self._new_ids[old_id] = new_id
        for table, column in POST_COLUMNS.items():
            self._ledger.write(f"UPDATE OR REPLACE {table} SET {column} = ? WHERE {column} = ?", [(new_id, old_id)])

    def _mend_stories(self) -> None:
        """A story that has lost all of its posts stays as a number, so that no other gets that."""
        another = "SELECT min(post) FROM story_posts WHERE story = stories.story"
        has_left = "typical NOT IN (SELECT id FROM posts)"
        self._ledger.write(f"UPDATE stories SET typical = coalesce(({another}), '') WHERE {has_left}", [()])

    def _mend_picks(self) -> None:
        ledger = self._ledger
        rounds = ledger.select("SELECT round, picks FROM rounds")
        rows = [(json.dumps(self._present_ids(json.loads(picks))), number) for number, picks in rounds]
        ledger.write("UPDATE rounds SET picks = ? WHERE round = ?", rows)
        ledger.first_picks = self._present_ids(ledger.first_picks)
        ledger.asked_again = self._present_ids(ledger.asked_again)

    def _mend_changes(self) -> None:
        """What was changed of other posts can still be undone."""
        ledger = self._ledger
        for number, *saved in ledger.select("SELECT change, asked, way_back FROM changes"):
            asked, way_back = map(json.loads, saved)
            if asked["kind"] in ("answer", "note"):
                asked["seen"] = self._by_present_id(asked["seen"])
                way_back = self._by_present_id(way_back)
            if asked["kind"] == "note":
                asked["seen"] = self._quotations.removed_from(asked["seen"])
                asked["after"] = self._quotations.removed_from(asked["after"])
                way_back = self._quotations.removed_from(way_back)
            mended = [json.dumps(asked), json.dumps(way_back)]
            if not asked["seen"]:
                ledger.write("DELETE FROM changes WHERE change = ?", [[number]])
            elif mended != saved:
                ledger.write("UPDATE changes SET asked = ?, way_back = ? WHERE change = ?", [[*mended, number]])

    def _remove_quotations(self) -> None:
        ledger = self._ledger
        removed_from = self._quotations.removed_from
        notes = ledger.select("SELECT rowid, text FROM post_notes")
        rows = [(removed_from(text), number) for number, text in notes]
        ledger.write("UPDATE post_notes SET text = ? WHERE rowid = ?", rows)

    def _mend_numbers(self) -> None:
        """Close the gaps among the posts, whose last place is their count. Have no mark point past the end."""
        ledger = self._ledger
        places = [place for [place] in ledger.select("SELECT place FROM posts ORDER BY place")]
        moves = [(new, old) for new, old in enumerate(places, 1) if new != old]
        ledger.write("UPDATE posts SET place = ? WHERE place = ?", moves)

        last_matched = ledger.stories.matched_posts()
        ledger.stories.save_matches(ledger.stories.matches(), sum(place <= last_matched for place in places))
        next_row = ledger.posts.row_count() + 1
        ledger.row_arrivals = [(min(start, next_row), arrival) for start, arrival in ledger.row_arrivals]
        learnt = ledger.learnt_entries
        if learnt is not None:
            ledger.learnt_entries = min(learnt, ledger.answers.entry_count())

    def _mend_facts(self) -> None:
        ledger = self._ledger
        ledger.notes = []  # they give ids as examples
        ledger.guesses = []
        ledger.map = None
        source = ledger.source
        if source:
            ledger.source = source.without(ledger.forgotten)

    def _present_ids(self, ids: Iterable[str]) -> list[str]:
        return list(self._by_present_id(dict.fromkeys(ids)))

    def _by_present_id(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {self._new_ids.get(id_, id_): value for id_, value in values.items() if id_ not in self._gone}
