"""Keeping a run's matches with known claims in step with its posts."""

from pathlib import Path

import pandas as pd

from rumorsift.store.claims import Claim
from rumorsift.store.ledger import Ledger
from rumorsift.stories.matching import ClaimMatcher, Matches
from rumorsift_core.tables.times import read_times

CHUNK = 512


class ClaimFinder:
    """Compares a folder's posts with its claims. A match depends on the other posts, so new ones may withdraw it.

    Args:
        ledger: The folder's record, which holds some claims.
        encoder: The run's encoder. Unless it is none or a folder, the matcher takes one that suits the claims too.
        language: The posts'.
    """

    def __init__(self, ledger: Ledger, encoder: str | None, language: str) -> None:
        encoder = encoder if not encoder or Path(encoder).expanduser().is_dir() else "auto"
        self._ledger = ledger
        self._matcher = ClaimMatcher(ledger.stories.claims(), encoder, language, ledger.arithmetic)
        self._checks = _latest_first(self._matcher)
        self._basis, self._ids, self._read = "", list[str](), 0

    def update(self) -> bool:
        """Compare some more posts, and return whether there were any."""
        posts, stored = self._ledger.posts, self._ledger.stories
        if (basis := f"{self._matcher.name} {self._ledger.revision}") != self._basis:  # a text may have been corrected
            self._start(basis)
        if stored.matched_posts() == (count := posts.count()):
            return False
        texts = posts.frame(self._read, until := min(count, self._read + CHUNK))["text"]
        self._matches.add(texts.tolist())
        self._ids, self._read = self._ids + texts.index.tolist(), until
        if until > stored.matched_posts():
            found = self._matches.found(is_whole=until == count)
            stored.save_matches({self._ids[place]: self._latest(claim) for place, claim in found.items()}, until)
        return True

    def _latest(self, claim: Claim) -> str:
        return self._checks.get(claim.id, [claim.id])[0]

    def _start(self, basis: str) -> None:
        ledger = self._ledger
        if ledger.matcher != basis:
            with ledger.transaction():
                ledger.stories.save_earlier_checks({ids[0]: ids[1:] for ids in self._checks.values()})
                ledger.stories.save_matches({}, 0)
                ledger.matcher = basis
        self._matches, self._basis, self._ids, self._read = Matches(self._matcher), basis, [], 0


def _latest_first(matcher: ClaimMatcher) -> dict[str, list[str]]:
    """Return the ids of each rechecked claim, by its first one. Where dates do not decide, the later row is later."""
    # Any claim's date may say whether the day or the month comes first.
    dates = pd.Series({claim.id: claim.date for claim in matcher.claims}, dtype="str")
    seconds = read_times(dates)[0].fillna(float("-inf")).to_dict()
    ordered = {}
    for group in matcher.rechecked:
        oldest_first = sorted((check.id for check in group), key=seconds.__getitem__)
        ordered[group[0].id] = oldest_first[::-1]
    return ordered
