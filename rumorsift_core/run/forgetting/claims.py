"""Taking forgotten posts out of the claims, whose history no person can edit."""

import json
import re
from functools import cache, cached_property
from typing import Any

from rumorsift_core.run.claim_records import FORGOTTEN
from rumorsift_core.run.claims import ClaimChanges
from rumorsift_core.run.forgetting.erasure import Erasure
from rumorsift_core.run.forgetting.quotations import Quotations
from rumorsift_core.run.ledger import Ledger

TELLING_WORDS = 2
"""A text that has this many words which only the forgotten posts had probably tells of them."""


class ClaimMender:
    """Call ``run`` once the posts have left their table, in the same transaction.

    A verdict stays whatever it says, since a post may happen to say no more than "False".
    """

    def __init__(self, ledger: Ledger, erasure: Erasure, quotations: Quotations) -> None:
        self._ledger = ledger
        self._quotations = quotations
        self._words = _words_of(" ".join(erasure.texts))
        self._authors = erasure.authors
        self._is_in_a_post = cache(self._search_posts)

    def run(self) -> None:
        ledger = self._ledger
        earlier = ledger.claims.records()
        for number, field, saved in ledger.select("SELECT rowid, field, value FROM claim_fields"):
            value = self._mended(field, json.loads(saved))
            is_telling = field in ("wording", "notes") and self._is_telling(value)
            statement = "UPDATE claim_fields SET value = ?, is_telling = max(is_telling, ?) WHERE rowid = ?"
            ledger.write(statement, [(json.dumps(value), is_telling, number)])
        ledger.claims.erase_past_telling()
        for claim, record in ledger.claims.records().items():
            if record.wording != earlier[claim].wording:  # by which it had found its posts
                ClaimChanges(ledger).attach(claim, ledger.claims.posts(claim), "forget")

    def _mended(self, field: str, value: Any) -> Any:
        if field == "url" and self._quotations.leads_to_one(value):
            return ""
        if field == "notes":
            return self._quotations.removed_from(value)
        if field == "wording":
            return self._mended_wording(value)
        if field == "other_wordings":  # which no person can edit either
            return [text for text in value if self._mended_wording(text) == text and not self._is_telling(text)]
        return value

    def _mended_wording(self, wording: str) -> str:
        wording = self._quotations.removed_from(wording)
        if self._quotations.has_within(wording) and not self._is_in_a_post(wording.casefold()):
            return FORGOTTEN
        return wording

    def _is_telling(self, text: str) -> bool:
        words = _words_of(text.replace(FORGOTTEN, ""))
        if any(_words_of(author) and _words_of(author) <= words for author in self._authors):
            return True
        return sum(not self._is_in_a_post(word) for word in words & self._words) >= TELLING_WORDS

    def _search_posts(self, folded_words: str) -> bool:
        return folded_words in self._staying_texts

    @cached_property
    def _staying_texts(self) -> str:
        return "\n".join(post.text or "" for post in self._ledger.posts.all()).casefold()


def about_claims(ledger: Ledger) -> list[str]:
    """Return sentences on the claims that forgetting has left for a person to edit."""
    telling = ledger.claims.telling()
    sentences = []
    for claim, record in ledger.claims.records().items():
        if FORGOTTEN in record.wording:
            sentences.append(f"Claim {claim} quoted a forgotten post, and needs a new wording.")
        if claim in telling:
            sentences.append(
                f"The wording or the notes of claim {claim} still have a forgotten author's name, or words that only a "
                "forgotten post had. Edit those out, and they are erased too."
            )
    return sentences


def _words_of(text: str) -> set[str]:
    return set(re.findall(r"\w{3,}", text.casefold()))
