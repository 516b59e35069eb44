"""Which post each browser tab shows, and which changes it has made. Both outlast a restart."""

import json
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

KEPT = ".tabs.json"
LEASE_SECONDS = 90
"""A tab that has been silent this long gives its post back."""
MAX_EDITS = 2000


class Edit(NamedTuple):
    """What a tab did to one post's answer.

    Attributes:
        id: The post.
        after: The answer that it gave, as ``["label", name]`` or ``["skip"]``.
        restore: The person's own answer that an undo brings back, or an empty list if it only takes this one away.
        was_disputed: Whether people disagreed on the post before.
        blind: Whether the person had not seen other people's answers.
    """

    id: str
    after: list[str]
    restore: list[str]
    was_disputed: bool
    blind: bool


class Change(NamedTuple):
    """The edits that one undo takes back, and whether the person had chosen those posts."""

    tab: str
    edits: list[Edit]
    sought: bool


class Tabs:
    """The tabs of one run. None of this is a label, so it stays out of the ledger."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / KEPT
        self._leases: dict[str, tuple[str, float]] = {}
        self._changes = deque[Change]()
        with suppress(OSError, ValueError, TypeError):
            shown, changes = json.loads(self._path.read_bytes())
            self._leases = {id_: (tab, time.monotonic()) for id_, tab in dict(shown).items()}
            self._changes.extend(Change(tab, [Edit(*own) for own in edits], sought) for tab, edits, sought in changes)

    def taken(self, tab: str) -> set[str]:
        """Return the posts that other tabs show."""
        now = time.monotonic()
        self._leases = {id_: lease for id_, lease in self._leases.items() if now - lease[1] < LEASE_SECONDS}
        return {id_ for id_, (other, _) in self._leases.items() if other != tab}

    def show(self, tab: str, id_: str | None) -> None:
        """Give the tab this post, or none, in place of the one that it had."""
        self._leases = {other: lease for other, lease in self._leases.items() if lease[0] != tab}
        if id_ is not None:
            self._leases[id_] = (tab, time.monotonic())
        self._save()

    def keeps(self, tab: str, id_: str) -> bool:
        """Hear from a tab that shows this post. Return False if another tab has been given it meanwhile."""
        if id_ in self.taken(tab):
            return False
        # Its own lease comes first, as this message may be older than its last answer.
        own = next((own for own, (other, _) in self._leases.items() if other == tab), id_)
        self._leases[own] = (tab, time.monotonic())
        return True

    def last_change(self, tab: str) -> Change | None:
        return next((change for change in reversed(self._changes) if change.tab == tab), None)

    def overruled(self, change: Change) -> set[str]:
        """Return the posts that have been changed since, even if back to the same answer. Blind edits don't count."""
        found = set[str]()
        for later in reversed(self._changes):
            if later is change:
                break
            found |= {edit.id for edit in later.edits if not edit.blind}
        return found

    def remember(self, change: Change) -> None:
        self._changes.append(change)
        excess = sum(len(own.edits) for own in self._changes) - MAX_EDITS
        while excess > 0 and len(self._changes) > 1:
            excess -= len(self._changes.popleft().edits)
        self._save()

    def forget(self, change: Change) -> None:
        self._changes = deque(other for other in self._changes if other is not change)
        self._save()

    def _save(self) -> None:
        shown = {id_: tab for id_, (tab, _) in self._leases.items()}
        draft = self._path.with_suffix(".new")  # not ``replacing``, whose wait for the disk would slow each answer
        with suppress(OSError):  # a full disk must not fail an answer that the ledger has taken
            draft.unlink(missing_ok=True)
            draft.write_text(json.dumps([shown, list(self._changes)]), encoding="ascii")
            draft.replace(self._path)
