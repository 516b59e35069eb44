"""Keeping the ledger's guesses of each claim's posts in step with the pool and with people's answers."""

from collections.abc import Container

import numpy as np

from rumorsift.stories.claims.likeness import Pool
from rumorsift.stories.claims.model import ClaimModel
from rumorsift_core.run.claim_records import ClaimRecord
from rumorsift_core.run.ledger import Ledger

LEAST_LEANING = -0.75
"""A post that leans further from a claim is not kept. In a large pool, such posts' tiny chances would add up."""


class ClaimFollower:
    """Works a claim out again only if it or the pool has changed."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._claims = ledger.claims
        self._pool: Pool | None = None
        self._sought_in_pool: set[int] = set()

    def update(self, pool: Pool, claims: Container[int] | None = None, most: int | None = None) -> list[int]:
        """Save the guesses of these claims or of all, or of the ``most`` urgent. Return those that were out of date."""
        if pool is not self._pool:
            self._pool = pool
            self._sought_in_pool.clear()
        versions = self._claims.versions()  # first, so that a change that comes meanwhile counts as news
        all_stale = self._stale()
        stale = [record for record in all_stale if claims is None or record.id in claims][:most]
        if stale and self._ledger.claims_pool not in (None, pool.mark):
            self._ledger.claims_pool = None  # a kill may leave only some of them sought in this pool
        for record in stale:
            leanings = ClaimModel(pool, record, self._claims.answers(record.id)).leanings.numpy()
            kept = np.flatnonzero(leanings > LEAST_LEANING)
            rounded = np.ceil(100 * leanings[kept].astype(float)) / 100  # so that a small change rewrites few rows
            guesses = dict(zip(pool.ids[kept], rounded.tolist(), strict=True))
            self._claims.save_guesses(record.id, versions.get(record.id, 0), guesses)
            self._sought_in_pool.add(record.id)
        if stale and stale == all_stale and self._ledger.claims_pool is None:
            self._ledger.claims_pool = pool.mark
        return [record.id for record in stale]

    def _stale(self) -> list[ClaimRecord]:
        """Return first the claims that people have changed, and then those that have yet to see this pool."""
        records = self._claims.records()
        changed = [claim for claim in records if not self._claims.is_sought(claim)]
        behind = [claim for claim in records if claim not in self._sought_in_pool]
        return [records[claim] for claim in dict.fromkeys(changed + behind)]
