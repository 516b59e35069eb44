"""Keeping a run's matches with known claims in step with its posts."""

from pathlib import Path

import pandas as pd

from rumorsift.stories.fact_checks.matching import FactCheckMatcher, Matches
from rumorsift.stories.run_encoder import encoder_name, model_settings
from rumorsift_core.language import QUICK_ENGLISH_ENCODER, SMALL_ENGLISH_ENCODER
from rumorsift_core.run.fact_checks import FactCheck
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.tables.times import read_times

CHUNK = 512


class FactCheckFinder:
    """Compares a folder's posts with its claims. A match depends on the other posts, so new ones may withdraw it.

    Args:
        ledger: The folder's record, which holds some claims.
        encoder: The run's encoder. Unless it is none or a folder, the matcher takes one that suits the claims too.
        language: The posts'.
    """

    def __init__(self, ledger: Ledger, encoder: str | None, language: str) -> None:
        english_encoder = _english_encoder(ledger, encoder, language)
        if encoder and not Path(encoder).expanduser().is_dir():
            encoder = "auto"
        self.language = language
        self._ledger = ledger
        self._matcher = FactCheckMatcher(
            ledger.stories.fact_checks(), encoder, language, ledger.arithmetic, english_encoder
        )
        self._checks = _latest_first(self._matcher)
        self._basis = ""
        self._ids: list[str] = []
        self._posts_read = 0

    def update(self) -> bool:
        """Compare some more posts, and return whether there were any."""
        ledger = self._ledger
        basis = f"{self._matcher.name} {ledger.revision}"  # a text may have been corrected
        if basis != self._basis:
            self._start(basis)
        count = ledger.posts.count()
        if ledger.stories.matched_posts() == count:
            return False

        until = min(count, self._posts_read + CHUNK)
        texts = ledger.posts.frame(self._posts_read, until)["text"]
        self._matches.add(texts.tolist())
        self._ids.extend(texts.index.tolist())
        self._posts_read = until
        if until > ledger.stories.matched_posts():
            claims = self._matches.by_position(is_whole=until == count)
            matches = {self._ids[position]: self._latest_check(claim) for position, claim in claims.items()}
            ledger.stories.save_matches(matches, until)
        return True

    def _latest_check(self, claim: FactCheck) -> str:
        return self._checks.get(claim.id, [claim.id])[0]

    def _start(self, basis: str) -> None:
        ledger = self._ledger
        # A list that was replaced and then given again has the same matcher, but has lost its earlier checks.
        if ledger.matcher != basis or not ledger.stories.matched_posts():
            with ledger.transaction():
                ledger.stories.save_earlier_checks({ids[0]: ids[1:] for ids in self._checks.values()})
                ledger.stories.save_matches({}, 0)
                ledger.matcher = basis
        self._matches = Matches(self._matcher)
        self._basis = basis
        self._ids = []
        self._posts_read = 0


def _english_encoder(ledger: Ledger, run_encoder: str | None, language: str) -> str:
    """Return the quick encoder if the run has it anyway. Other runs keep MiniLM."""
    if run_encoder == "auto":
        run_encoder = encoder_name(model_settings(ledger), language)
    if run_encoder == QUICK_ENGLISH_ENCODER:
        return QUICK_ENGLISH_ENCODER
    return SMALL_ENGLISH_ENCODER


def _latest_first(matcher: FactCheckMatcher) -> dict[str, list[str]]:
    """Return the ids of each rechecked claim, by its first one. Where dates do not decide, the later row is later."""
    # Any claim's date may say whether the day or the month comes first.
    dates = pd.Series({claim.id: claim.date for claim in matcher.claims}, dtype="str")
    seconds = read_times(dates).seconds.fillna(float("-inf")).to_dict()
    ordered = {}
    for group in matcher.rechecked:
        oldest_first = sorted((check.id for check in group), key=seconds.__getitem__)
        ordered[group[0].id] = oldest_first[::-1]
    return ordered
