"""Who labels, and which posts go to a second person."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from rumorsift_core.errors import require
from rumorsift_core.run.answers import THE_TABLE, Answer
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.questions import SOUGHT

OVERLAP = 0.1
MAX_PEOPLE, MAX_NAME = 100, 60


@dataclass(frozen=True)
class Team:
    """The people who have a link to the page.

    Attributes:
        names: Their names in the ledger.
        overlap: The share of the posts that are asked about which go to a second person.
    """

    names: Sequence[str]
    overlap: float = OVERLAP

    def __post_init__(self) -> None:
        require(0 <= self.overlap <= 1, f"--overlap is a share from 0 to 1, not {self.overlap}")
        require(len(self.names) <= MAX_PEOPLE, f"A team has at most {MAX_PEOPLE} people")
        require(len({name.casefold() for name in self.names}) == len(self.names), "--team names someone twice")
        for name in self.names:
            require(name.strip() and name.isprintable() and len(name) <= MAX_NAME, f"{name[:MAX_NAME]!r} is not a name")
            require(name != THE_TABLE, f"A name cannot be {THE_TABLE}, which stands for the table's own labels")

    @property
    def is_several(self) -> bool:
        return len(self.names) > 1

    def awaits(self, id_: str, people: Mapping[str, Answer], who: str) -> bool:
        """Return whether a post with these answers is one that this person may be the second to label, unseen."""
        if not self.is_several or who in people or zlib.crc32(id_.encode()) >= self.overlap * 2**32:
            return False
        given = [answer for answer in people.values() if answer.label or not answer.blind]  # a second may have skipped
        return len(given) == 1 and bool(given[0].label) and given[0].who in self.names and given[0].strategy != SOUGHT

    def waiting(self, ledger: Ledger) -> set[str]:
        """Return the posts whose label is hidden from somebody."""
        return {id_ for who in self.names for id_ in self.second_posts(ledger, who)}

    def second_posts(self, ledger: Ledger, who: str) -> Iterator[str]:
        """Yield the posts that wait for this person's second label, the oldest first."""
        people = ledger.answers.by_person() if self.is_several else {}
        return (id_ for id_, own in people.items() if self.awaits(id_, own, who))
