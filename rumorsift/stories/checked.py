"""Keeping a run's matches with known claims in step with its posts."""

from pathlib import Path

from rumorsift.store.ledger import Ledger
from rumorsift.stories.matching import ClaimMatcher, Matches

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
            stored.save_matches({self._ids[place]: claim.id for place, claim in found.items()}, until)
        return True

    def _start(self, basis: str) -> None:
        ledger = self._ledger
        if ledger.matcher != basis:
            with ledger.transaction():
                ledger.stories.save_matches({}, 0)
                ledger.matcher = basis
        self._matches, self._basis, self._ids, self._read = Matches(self._matcher), basis, [], 0
