"""The claims in the order in which a desk takes them, and their figures as the page's worker last saved them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from rumorsift.stories.claims.reach import Reach
from rumorsift_core.run.claim_records import ClaimRecord
from rumorsift_core.run.folder import CLAIM_SUMMARY
from rumorsift_core.storage import changed_at, replacing


class ClaimSummary(NamedTuple):
    """All that takes the whole pool to work out.

    Attributes:
        reaches: By claim.
        covered: The stories that the claims cover.
        circulating: How many rows seem to repeat each known fact-check, by its id, the commonest first.
    """

    reaches: dict[int, Reach]
    covered: list[int]
    circulating: dict[str, int]


SUMMARY = TypeAdapter(ClaimSummary)


def in_queue_order(records: Iterable[ClaimRecord], reaches: Mapping[int, Reach]) -> list[ClaimRecord]:
    """Put unchecked claims first and finished ones last. Within each kind, those that spread now come first."""

    def rank(record: ClaimRecord) -> tuple[float, ...]:
        reach = reaches.get(record.id)
        if reach is None:  # it has only just been made
            return record.done, bool(record.verdict), -float("inf")
        return record.done, bool(record.verdict), -reach.is_rising, -reach.recent, -reach.posts

    return sorted(records, key=rank)


def save_claim_summary(folder: Path, summary: ClaimSummary) -> None:
    """Replace the saved one in one step."""
    with replacing(folder / CLAIM_SUMMARY) as draft:
        draft.write_bytes(SUMMARY.dump_json(summary))


def summary_stamp(folder: Path) -> int | None:
    """Return a number that changes whenever the file does, or None if there is no file."""
    return changed_at(folder / CLAIM_SUMMARY)


def read_claim_summary(folder: Path) -> ClaimSummary | None:
    """Return the saved one, unless it is missing or damaged."""
    with suppress(OSError, ValueError):
        return SUMMARY.validate_json((folder / CLAIM_SUMMARY).read_bytes())
    return None
