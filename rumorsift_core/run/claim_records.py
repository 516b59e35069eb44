"""The claims that a run's people follow, as the changes that made them. An undo only marks a change as undone."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from rumorsift_core.database import Database, now

Action = Literal["add", "edit", "answer", "attach", "detach", "merge", "delete"]
FORGOTTEN = "[a forgotten post]"
"""What takes the place of a quotation of one."""
VERSION = "count(*) + sum(is_undone)"
STANDING = "JOIN claim_changes USING (change) WHERE NOT is_undone"
ATTACHED_LEANING = 0.2
"""The least that a post leans which was attached with its story. It is listed, but nobody need have read it."""
UNKEPT_LEANING = -1000
"""For a post that has no guess. Unlike an answer, it leaves open that the post is about the claim."""


class ClaimRecord(NamedTuple):
    """What people have written of a claim.

    Attributes:
        id: Its number, which no other claim of the run ever gets.
        wording: What it claims.
        verdict: The desk's rating, as free text. A claim that has none is unchecked.
        url: Where its fact-check is published.
        notes: Anything else.
        done: Whether the desk has finished with it.
        other_wordings: Those of the claims that were merged into it.
        fact_checks: The ids of the known fact-checks that it, or a claim that was merged into it, was made from.
        checked_by: If the verdict came from a known fact-check, its publisher, which may be an empty string.
        is_url_borrowed: Whether the link is still that of a known fact-check.
        checked_on: When the verdict was given.
        is_deleted: Whether it has been deleted, or merged into another.
    """

    id: int
    wording: str
    verdict: str = ""
    url: str = ""
    notes: str = ""
    done: bool = False
    other_wordings: tuple[str, ...] = ()
    fact_checks: tuple[str, ...] = ()
    checked_by: str | None = None
    is_url_borrowed: bool = False
    checked_on: str = ""
    is_deleted: bool = False

    @property
    def wordings(self) -> list[str]:
        """Those by which to look for its posts."""
        wordings = [wording.replace(FORGOTTEN, "").strip() for wording in (self.wording, *self.other_wordings)]
        return list(filter(None, wordings))


class ClaimAnswer(NamedTuple):
    """Whether a post is about a claim.

    Attributes:
        is_about: None if nobody has been able to tell.
        is_bulk: Whether it was given to a whole story or search at once, so that nobody need have read the post.
        is_skipped: Whether somebody has since passed the post over, which leaves the answer as it is.
    """

    is_about: bool | None
    is_bulk: bool = False
    is_skipped: bool = False

    @property
    def is_judged(self) -> bool:
        """Whether a person has read this very post, and has said yes or no."""
        return self.is_about is not None and not self.is_bulk

    @property
    def is_confirmed(self) -> bool:
        return self.is_judged and bool(self.is_about)

    @property
    def is_attached(self) -> bool:
        """Whether the post only came with its story or search."""
        return bool(self.is_about) and self.is_bulk

    @property
    def is_open(self) -> bool:
        """Whether the post is still worth a question."""
        return self.is_attached and not self.is_skipped


NO_ANSWER = ClaimAnswer(None, is_bulk=True)
"""Takes back whatever stands for a post."""


class ClaimChange(NamedTuple):
    """One thing that a person did to a claim. A merge is a change of the claim that stays."""

    number: int
    claim: int
    action: Action
    who: str
    when: str
    is_undone: bool


def leanings_of(guesses: Mapping[str, float], answers: Mapping[str, ClaimAnswer]) -> dict[str, float]:
    """Return how far each post leans to a claim. That is infinite if a person has decided, and above 0 if listed."""
    leanings = dict(guesses)
    for post, answer in answers.items():
        if answer.is_attached:
            leanings[post] = max(guesses.get(post, UNKEPT_LEANING), ATTACHED_LEANING)
        elif answer.is_about:
            leanings[post] = math.inf
        elif answer.is_about is not None:
            leanings[post] = -math.inf
    return leanings


class StoredClaims:
    """The ledger's tables of claims. ``Run.claims`` checks what is written here."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def versions(self) -> dict[int, int]:
        """Return, by claim, a number that rises with each of its changes and undos."""
        return dict(self._database.select(f"SELECT claim, {VERSION} FROM claim_changes GROUP BY claim"))

    def records(self) -> dict[int, ClaimRecord]:
        """Return the claims by id, the oldest first."""
        return {id_: record for id_, record in self.with_deleted().items() if not record.is_deleted}

    def with_deleted(self) -> dict[int, ClaimRecord]:
        query = f"SELECT claim_fields.claim, field, value FROM claim_fields {STANDING} ORDER BY change"
        fields: dict[int, dict[str, Any]] = {}
        for claim, field, saved in self._database.select(query):
            value = json.loads(saved)
            if isinstance(value, list):
                value = tuple(value)
            fields.setdefault(claim, {})[field] = value
        return {claim: ClaimRecord(claim, **values) for claim, values in fields.items()}

    def answers(self, claim: int) -> dict[str, ClaimAnswer]:
        """Return the answer that stands for each post, the latest last."""
        query = f"SELECT post, is_about, is_bulk FROM claim_answers {STANDING} AND claim_answers.claim = ?"
        answers: dict[str, ClaimAnswer] = {}
        for post, is_about, is_bulk in self._database.select(f"{query} ORDER BY change, claim_answers.rowid", claim):
            earlier = answers.pop(post, ClaimAnswer(None))
            if is_about is not None:
                answers[post] = ClaimAnswer(bool(is_about), bool(is_bulk))
            elif not is_bulk:
                answers[post] = earlier._replace(is_skipped=True)
        return answers

    def changes(self, claim: int | None = None) -> list[ClaimChange]:
        """Return those of every claim, or of one, the oldest first."""
        query = "SELECT * FROM claim_changes WHERE claim = coalesce(?, claim) ORDER BY change"
        return [_as_change(row) for row in self._database.select(query, claim)]

    def change(self, number: int) -> ClaimChange | None:
        rows = self._database.select("SELECT * FROM claim_changes WHERE change = ?", number)
        return next(map(_as_change, rows), None)

    def is_overtaken(self, change: ClaimChange) -> bool:
        """Return whether a later change would be lost with this one, or has replaced one of its fields."""
        if change.action != "delete" and change.claim not in self.records():
            return True
        if change.action == "add":
            return any(other.number > change.number and not other.is_undone for other in self.changes(change.claim))
        own_fields = "SELECT claim, field FROM claim_fields WHERE change = ?1"
        is_replacing = f"change > ?1 AND (claim_fields.claim, field) IN ({own_fields})"
        return bool(self._database.value(f"SELECT 1 FROM claim_fields {STANDING} AND {is_replacing}", change.number))

    def next_id(self) -> int:
        return (self._database.value("SELECT max(claim) FROM claim_changes") or 0) + 1

    def add_change(self, claim: int, action: Action, who: str) -> int:
        """Begin a change, in the caller's transaction, and return its number."""
        self._database.write("INSERT INTO claim_changes VALUES (NULL, ?, ?, ?, ?, 0)", [(claim, action, who, now())])
        return self._database.value("SELECT max(change) FROM claim_changes")

    def add_fields(self, change: int, claim: int, fields: Mapping[str, Any]) -> None:
        rows = [(change, claim, field, json.dumps(value)) for field, value in fields.items()]
        self._database.write("INSERT INTO claim_fields VALUES (?, ?, ?, ?, 0)", rows)

    def add_answers(self, change: int, claim: int, answers: Mapping[str, ClaimAnswer]) -> None:
        rows = [(change, claim, post, answer.is_about, answer.is_bulk) for post, answer in answers.items()]
        self._database.write("INSERT INTO claim_answers VALUES (?, ?, ?, ?, ?)", rows)

    def mark_undone(self, change: int) -> None:
        self._database.write("UPDATE claim_changes SET is_undone = 1 WHERE change = ?", [(change,)])

    def telling(self) -> set[int]:
        """Return the claims whose wording or notes still have words that only a forgotten post had."""
        return {claim for [claim] in self._database.select("SELECT claim FROM claim_fields WHERE is_telling")}

    def erase_past_telling(self) -> None:
        """Erase each such text that its claim no longer has, so that editing a claim leaves none in its history."""
        rows = self._database.select("SELECT rowid, claim, field, value FROM claim_fields WHERE is_telling")
        if not rows:
            return
        records = self.records()
        self._database.value("PRAGMA secure_delete = ON")
        for number, claim, field, saved in rows:
            if claim not in records or getattr(records[claim], field) != json.loads(saved):
                statement = "UPDATE claim_fields SET value = ?, is_telling = 0 WHERE rowid = ?"
                self._database.write(statement, [(json.dumps(FORGOTTEN), number)])

    def withdraw(self, posts: Iterable[str]) -> None:
        """Drop all that was said or guessed of posts whose texts have been rewritten."""
        ids = list(posts)
        for table in ("claim_answers", "claim_guesses"):
            self._database.delete_in(table, "post", ids)

    def posts(self, claim: int) -> set[str]:
        """Return the posts that are about a claim: as people have said, or else as they were last guessed."""
        leanings = leanings_of(self.guesses(claim), self.answers(claim))
        return {post for post, leaning in leanings.items() if leaning > 0}

    def by_post(self) -> dict[str, list[ClaimRecord]]:
        """Return the claims that each post is about."""
        claims: dict[str, list[ClaimRecord]] = {}
        for record in self.records().values():
            for post in self.posts(record.id):
                claims.setdefault(post, []).append(record)
        return claims

    def guesses(self, claim: int) -> dict[str, float]:
        """Return how far each post that is near a claim leans to it. Above 0, it seems to be about the claim."""
        return dict(self._database.select("SELECT post, leaning FROM claim_guesses WHERE claim = ?", claim))

    def is_sought(self, claim: int) -> bool:
        """Return whether a claim's guesses are for its present version."""
        query = f"SELECT version = (SELECT {VERSION} FROM claim_changes WHERE claim = ?1) FROM claim_searches"
        return bool(self._database.value(f"{query} WHERE claim = ?1", claim))

    def drop_guesses(self, claim: int) -> None:
        self._database.write("DELETE FROM claim_guesses WHERE claim = ?", [(claim,)])

    def save_guesses(self, claim: int, version: int, leanings: Mapping[str, float]) -> None:
        """Hold these guesses for that version of a claim, and no others."""
        stored = self.guesses(claim)
        gone = [(claim, post) for post in stored.keys() - leanings.keys()]
        changed = [(claim, post, leaning) for post, leaning in leanings.items() - stored.items()]
        with self._database.transaction():
            self._database.write("DELETE FROM claim_guesses WHERE claim = ? AND post = ?", gone)
            self._database.write("REPLACE INTO claim_guesses VALUES (?, ?, ?)", changed)
            self._database.write("REPLACE INTO claim_searches VALUES (?, ?)", [(claim, version)])


def _as_change(row: tuple[Any, ...]) -> ClaimChange:
    change = ClaimChange(*row)
    return change._replace(is_undone=bool(change.is_undone))
