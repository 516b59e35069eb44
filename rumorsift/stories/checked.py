"""Keeping a run's matches with known claims in step with its posts."""

from datamodules.language import ENGLISH_ENCODER, MULTILINGUAL_ENCODER
from rumorsift.store.ledger import Ledger
from rumorsift.stories.matching import ClaimMatcher

CHUNK = 512


class ClaimFinder:
    """Compares each post of a folder with the folder's claims, once.

    Args:
        ledger: The folder's record, which holds some claims.
        encoder: The run's encoder. Unless the user chose it, the matcher takes one that suits the claims too.
        language: The posts'.
    """

    def __init__(self, ledger: Ledger, encoder: str | None, language: str) -> None:
        encoder = "auto" if encoder in (ENGLISH_ENCODER, MULTILINGUAL_ENCODER) else encoder
        self._ledger, self._matcher = ledger, ClaimMatcher(ledger.stories.claims(), encoder, language)
        if ledger.matcher != self._matcher.name:
            with ledger.transaction():
                ledger.stories.forget_matches()
                ledger.matcher = self._matcher.name

    def update(self) -> bool:
        """Compare some more posts, and return whether there were any."""
        done = self._ledger.stories.matched_posts()
        until = min(self._ledger.posts.count(), done + CHUNK)
        if done < until:
            texts = self._ledger.posts.frame(done, until)["text"]
            found = zip(texts.index, self._matcher.match(texts.tolist()), strict=True)
            self._ledger.stories.save_matches({id_: claim.id for id_, claim in found if claim}, until)
        return done < until
