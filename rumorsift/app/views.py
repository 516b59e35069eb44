"""Posts as the page shows them to one person."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import pandas as pd

from datamodules.entities import without_entities
from datamodules.tables.times import read_times
from rumorsift.app.team import Team
from rumorsift.store.answers import Answer
from rumorsift.store.claims import Claim
from rumorsift.store.details import DETAILS, details_of, shown_time, web_address
from rumorsift.store.ledger import Ledger

PREVIEW, LONG_PREVIEW = 600, 100_000
DISPUTED = ["disputed"]


class View(NamedTuple):
    """What ``who`` may see of a ledger. A post that waits for their second label shows nothing of its first."""

    ledger: Ledger
    team: Team
    who: str

    def hidden(self, ids: Sequence[str]) -> set[str]:
        people = self.ledger.answers_by_person()
        return {id_ for id_ in ids if self.team.awaits(id_, people.get(id_, {}), self.who)}

    def answers(self, ids: Sequence[str]) -> dict[str, list[str]]:
        """Return what stands for each post: nothing, ``["label", name]``, ``["skip"]`` or ``["disputed"]``."""
        hidden, answers, disputes = self.hidden(ids), self.ledger.answers(), self.ledger.disputes()
        return {id_: [] if id_ in hidden else DISPUTED if id_ in disputes else as_sent(answers.get(id_)) for id_ in ids}

    def posts(self, ids: Sequence[str], length: int = PREVIEW) -> list[dict[str, Any]]:
        """Return each post with its answers, its row's details, its notes and the known claim that it repeats."""
        ledger, hidden, answers = self.ledger, self.hidden(ids), self.answers(ids)
        stored = {post.id: post.text or "" for post in ledger.posts.find("id", ids)}
        texts = {id_: without_entities(text) for id_, text in stored.items()}
        details, copies, people = self._details(stored), ledger.posts.copies(ids), ledger.answers_by_person()
        matches, notes = ledger.stories.matches(ids), ledger.post_notes(ids)
        claims = ledger.stories.checks_of(matches.values())

        def others(id_: str) -> list[list[str]]:
            own = {} if id_ in hidden else people.get(id_, {})
            shown = self.team.is_several or answers[id_] == DISPUTED
            return [[who, answer.label or "skip"] for who, answer in own.items()] if shown else []

        def noted(id_: str) -> list[tuple[str, str]]:
            return [(who, text) for who, text in notes.get(id_, {}).items() if who == self.who or id_ not in hidden]

        return [
            {"id": id_, "text": texts[id_][:length], "cut": len(texts[id_]) > length, "answer": answers[id_]}
            | {"about": details[id_], "copies": copies.get(id_, 1) - 1, "people": others(id_)}
            | {"claim": shown_claim(claims.get(matches.get(id_, ""))), "notes": noted(id_)}
            for id_ in ids
        ]

    def _details(self, texts: dict[str, str]) -> dict[str, dict[str, str]]:
        roles, rows = self.ledger.roles, {id_: self.ledger.posts.shown_row(id_, text) for id_, text in texts.items()}
        details = {id_: details_of(row, roles) if row else dict.fromkeys(DETAILS, "") for id_, row in rows.items()}
        return {
            id_: own | {"time": _shown(own["time"]), "url": web_address(own["url"])} for id_, own in details.items()
        }


@lru_cache(4096)
def _shown(time: str) -> str:
    """Return a time in the page's spelling or, if it cannot be read by itself, as it is written."""
    seconds = read_times(pd.Series([time]))[0].iloc[0] if time else float("nan")
    return time if pd.isna(seconds) else shown_time(seconds)


def as_sent(answer: Answer | None) -> list[str]:
    """Return an answer as the page and the server write it."""
    return [] if answer is None else ["skip"] if answer.label is None else ["label", answer.label]


def shown_claim(checks: Sequence[Claim] | None) -> dict[str, Any] | None:
    """Return what the page shows of a known claim, given its fact-checks."""
    if not checks:
        return None
    text = without_entities(checks[0].text)[:PREVIEW]
    return {"text": text, "is_headline": checks[0].is_headline, "checks": [_shown_check(check) for check in checks]}


def _shown_check(check: Claim) -> dict[str, str]:
    shown = {"verdict": check.verdict, "date": check.date, "publisher": check.publisher}
    return {name: without_entities(text)[:PREVIEW] for name, text in shown.items()} | {"url": web_address(check.url)}
