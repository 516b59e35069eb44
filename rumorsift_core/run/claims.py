"""What people can do to a run's claims. Each change is one transaction, belongs to a person, and can be undone."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any
from urllib.parse import urlsplit

from rumorsift_core.entities import without_entities
from rumorsift_core.errors import InputError, require
from rumorsift_core.run.claim_records import NO_ANSWER, Action, ClaimAnswer, ClaimChange, ClaimRecord
from rumorsift_core.run.details import web_address
from rumorsift_core.run.fact_checks import FactCheck
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.tables.sheet import as_text

MAX_CLAIMS = 1000
MAX_CHARACTERS = {"wording": 2000, "verdict": 200, "url": 2000, "notes": 20_000}
"""Of each text that a person can write."""


class ClaimChanges:
    """Checks each change and records it. Posts go by their ids in the ledger."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._stored = ledger.claims

    def record(self, claim: int) -> ClaimRecord:
        """Return a claim, which must be there."""
        record = self._stored.with_deleted().get(claim)
        if record is None:
            raise InputError(f"There is no claim {claim}")
        require(not record.is_deleted, f"Claim {claim} has been deleted, or merged into another")
        return record

    def fields_from(self, fact_check: str) -> dict[str, Any]:
        """Return what a claim starts with that is made from a known fact-check."""
        checks = self._ledger.stories.checks_of([str(fact_check)])
        require(checks, f"No known fact-check has the id {fact_check!r}")
        return _fields_of(checks[str(fact_check)][0])

    def add(
        self,
        fields: Mapping[str, Any],
        who: str,
        fact_check: str | None = None,
        posts: Iterable[str] = (),
        confirmed: str | None = None,
    ) -> ClaimChange:
        """Add a claim. What the ``fields`` leave out comes from any known fact-check.

        The ``posts`` are attached, and a person has read the ``confirmed`` one.
        """
        require(len(self._stored.records()) < MAX_CLAIMS, f"A run has at most {MAX_CLAIMS:,} claims: delete some")
        start = ClaimRecord(self._stored.next_id(), "")
        known = {}
        if fact_check is not None:
            known = self.fields_from(fact_check)
        fields = known | _changed(start._replace(**known), fields)
        require(fields.get("wording"), "A claim needs a wording")
        answers = dict.fromkeys(posts, ClaimAnswer(True, is_bulk=True))
        if confirmed is not None:
            answers[confirmed] = ClaimAnswer(True)
        return self._save(start.id, "add", who, fields, answers)

    def edit(self, claim: int, fields: Mapping[str, Any], who: str) -> ClaimChange | None:
        """Change a claim's wording, verdict, link or notes, or whether it is done. Return None for no change."""
        record = self.record(claim)
        changed = _changed(record, fields)
        if not changed:
            return None
        require(changed.get("wording") != "", "A claim needs a wording")
        with self._ledger.transaction():
            change = self._save(claim, "edit", who, changed, {})
            self._drop_guesses_unless_worded(claim, record.wordings)
        return change

    def answer(self, claim: int, answers: Mapping[str, bool | None], who: str) -> ClaimChange:
        """Say of single posts whether they are about a claim."""
        self.record(claim)
        return self._save(claim, "answer", who, {}, {post: ClaimAnswer(value) for post, value in answers.items()})

    def attach(self, claim: int, posts: Iterable[str], who: str) -> ClaimChange:
        """Give a claim many posts at once. One that somebody has judged by itself keeps that answer."""
        self.record(claim)
        judged = {post for post, answer in self._stored.answers(claim).items() if answer.is_judged}
        answers = {post: ClaimAnswer(True, is_bulk=True) for post in posts if post not in judged}
        return self._save(claim, "attach", who, {}, answers)

    def detach(self, claim: int, posts: Iterable[str], who: str) -> ClaimChange:
        """Take many posts from a claim at once."""
        self.record(claim)
        standing = self._stored.answers(claim)
        refused = {post for post, answer in standing.items() if answer.is_judged and not answer.is_about}
        answers = {post: ClaimAnswer(False, is_bulk=True) for post in posts if post not in refused}
        return self._save(claim, "detach", who, {}, answers)

    def merge(self, claim: int, other: int, who: str) -> ClaimChange:
        """Make another claim part of this one, which keeps its number and wording. Nothing written is lost."""
        require(claim != other, "A claim cannot be merged with itself")
        require(not self._stored.telling() & {claim, other}, "First edit out the words that only a forgotten post had")
        record = self.record(claim)
        fields = _merged_fields(record, self.record(other))
        answers = self._merged_answers(claim, other)
        with self._ledger.transaction():
            change = self._save(claim, "merge", who, fields, answers)
            self._stored.add_fields(change.number, other, {"is_deleted": True})
        return change

    def delete(self, claim: int, who: str) -> ClaimChange:
        self.record(claim)
        return self._save(claim, "delete", who, {"is_deleted": True}, {})

    def undo(self, number: int) -> ClaimChange:
        """Take back a change, unless that would lose or contradict a later one."""
        change = self._stored.change(number)
        if change is None:
            raise InputError(f"There is no change {number}")
        require(not change.is_undone, "That has been undone already")
        require(not self._stored.is_overtaken(change), f"Claim {change.claim} has been changed again since")
        wordings = self._stored.with_deleted()[change.claim].wordings
        with self._ledger.transaction():
            self._stored.mark_undone(number)
            self._stored.erase_past_telling()
            self._drop_guesses_unless_worded(change.claim, wordings)
            self._ledger.claims_pool = None  # a merged claim comes back with the guesses that it had
        return change

    def _merged_answers(self, claim: int, other: int) -> dict[str, ClaimAnswer]:
        """Return what changes for the claim that stays. A post that is about either claim is about the merged one."""
        own_answers = self._stored.answers(claim)
        answers = {}
        for post, answer in self._stored.answers(other).items():
            if post not in own_answers or _strength(answer) > _strength(own_answers[post]):
                answers[post] = answer
        listed = self._stored.posts(claim) | self._stored.posts(other)
        for post, answer in (own_answers | answers).items():
            if answer.is_about is False and post in listed:  # which was a no to only one of them
                answers[post] = NO_ANSWER
        return answers

    def _drop_guesses_unless_worded(self, claim: int, wordings: list[str]) -> None:
        """They were found by these wordings, and may be quite other posts than the present ones would find."""
        record = self._stored.with_deleted().get(claim)
        if record is None or not set(wordings) <= set(record.wordings):
            self._stored.drop_guesses(claim)

    def _save(
        self, claim: int, action: Action, who: str, fields: Mapping[str, Any], answers: Mapping[str, ClaimAnswer]
    ) -> ClaimChange:
        require(
            isinstance(who, str) and who.strip() and who.isprintable(), f"who must name a person, and cannot be {who!r}"
        )
        with self._ledger.transaction():
            number = self._stored.add_change(claim, action, who)
            self._stored.add_fields(number, claim, fields)
            self._stored.add_answers(number, claim, answers)
            self._stored.erase_past_telling()
        change = self._stored.change(number)
        assert change
        return change


def _fields_of(check: FactCheck) -> dict[str, Any]:
    wording = without_entities(check.text)[: MAX_CHARACTERS["wording"]]
    verdict = without_entities(check.verdict)[: MAX_CHARACTERS["verdict"]]
    url = _link(check.url)
    fields = {"wording": _clean("wording", wording), "url": url, "is_url_borrowed": True, "fact_checks": (check.id,)}
    if not verdict:
        return fields
    if check.is_headline:  # which often denies the claim, so that the verdict beside it would say the opposite
        return fields | {"notes": f"The wording is a fact-check's headline. Its verdict on the claim: {verdict}"}
    return fields | {"verdict": _clean("verdict", verdict), "checked_by": check.publisher, "checked_on": check.date}


def _changed(record: ClaimRecord, fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of a person's fields that differ from the record's, with what follows from them."""
    cleaned = {name: _clean(name, value) for name, value in fields.items()}
    changed = {name: value for name, value in cleaned.items() if value != getattr(record, name)}
    if "url" in changed:
        changed["is_url_borrowed"] = False
    # A publisher's verdict was on its own wording, so with another it is the desk's.
    if "verdict" in changed or ("wording" in changed and record.checked_by is not None):
        changed |= {"checked_by": None, "checked_on": ""}
        if changed.get("verdict", record.verdict):
            changed["checked_on"] = date.today().isoformat()
    return changed


def _clean(name: str, value: Any) -> Any:
    if name == "done":
        require(isinstance(value, bool), f"done is True or False, not {value!r}")
        return value
    require(name in MAX_CHARACTERS, f"A claim has no {name}: it has {', '.join(MAX_CHARACTERS)} and done")
    require(isinstance(value, str), f"A claim's {name} is a text, not {value!r:.60}")
    require(len(value) <= MAX_CHARACTERS[name], f"A claim's {name} has at most {MAX_CHARACTERS[name]:,} characters")
    text = as_text(value).strip()
    if name != "notes":
        text = " ".join(text.split())
    if name == "url":
        require(text == _link(text), "A claim's link is a web address, which starts with https:// or http://")
    return text


def _link(url: str) -> str:
    """Return a web address that can be kept and taken apart, or else an empty string."""
    try:
        urlsplit(url)
    except ValueError:
        return ""
    if len(url) > MAX_CHARACTERS["url"]:
        return ""
    return web_address(url)


def _strength(answer: ClaimAnswer) -> tuple[bool, bool, bool]:
    """Rank two claims' answers for one post."""
    return answer.is_about is True, answer.is_about is not None, not answer.is_bulk


def _merged_fields(record: ClaimRecord, other: ClaimRecord) -> dict[str, Any]:
    wordings = dict.fromkeys([record.wording, *record.other_wordings, other.wording, *other.other_wordings])
    merged = record._replace(
        other_wordings=tuple(wordings)[1:],
        fact_checks=tuple(dict.fromkeys(record.fact_checks + other.fact_checks)),
        done=record.done and other.done,
    )
    if other.verdict and not record.verdict:
        merged = merged._replace(verdict=other.verdict, checked_on=date.today().isoformat())
    if other.url and not record.url and other.verdict in ("", merged.verdict):
        merged = merged._replace(url=other.url, is_url_borrowed=other.is_url_borrowed)

    notes = [record.notes, other.notes]
    if other.verdict not in ("", merged.verdict):
        notes.append(f"Claim {other.id}, which was merged into this one, had the verdict: {other.verdict}")
    if other.url not in ("", merged.url):
        notes.append(f"Claim {other.id}, which was merged into this one, had the link: {other.url}")
    merged = merged._replace(notes=_clean("notes", "\n\n".join(dict.fromkeys(filter(None, notes)))))
    return {name: value for name, value in merged._asdict().items() if value != getattr(record, name)}
