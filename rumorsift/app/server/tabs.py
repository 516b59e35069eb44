"""Which post each browser tab shows. That outlasts a restart."""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from rumorsift_core.run.changes import Author
from rumorsift_core.run.folder import TABS, TABS_DRAFT

LEASE_SECONDS = 90
"""A tab that has been silent this long gives its post back."""


class Lease(NamedTuple):
    """A tab's post, and when the tab was last heard from."""

    post: str
    heard_at: float


class Tabs:
    """The tabs of one run. Nothing is lost with this, so it stays out of the ledger."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / TABS
        self._leases: dict[Author, Lease] = {}
        with suppress(OSError, ValueError):
            shown = TypeAdapter(dict[str, Author]).validate_json(self._path.read_bytes())
            self._leases = {tab: Lease(id_, time.monotonic()) for id_, tab in shown.items()}

    def taken(self, tab: Author) -> set[str]:
        """Return the posts that other tabs show."""
        oldest = time.monotonic() - LEASE_SECONDS
        self._leases = {other: lease for other, lease in self._leases.items() if lease.heard_at > oldest}
        return {lease.post for other, lease in self._leases.items() if other != tab}

    def show(self, tab: Author, id_: str | None) -> None:
        """Give the tab this post, or none, in place of the one that it had."""
        if id_ is None:
            self._leases.pop(tab, None)
        else:
            self._leases[tab] = Lease(id_, time.monotonic())
        self._save()

    def keeps(self, tab: Author, id_: str) -> bool:
        """Hear from a tab that shows this post. Return False if another tab has been given it meanwhile."""
        if id_ in self.taken(tab):
            return False
        if tab in self._leases:  # its lease comes first, as this message may be older than its last answer
            id_ = self._leases[tab].post
        self._leases[tab] = Lease(id_, time.monotonic())
        return True

    def _save(self) -> None:
        shown = {lease.post: tab for tab, lease in self._leases.items()}
        draft = self._path.with_name(TABS_DRAFT)  # not ``replacing``, whose wait for the disk would slow each answer
        with suppress(OSError):  # a full disk must not fail an answer that the ledger has taken
            draft.unlink(missing_ok=True)
            draft.write_text(json.dumps(shown), encoding="ascii")
            draft.replace(self._path)
