"""Who labels, and which posts go to a second person."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from rumorsift_core.errors import require
from rumorsift_core.options import option
from rumorsift_core.run.answers import THE_TABLE, Answer
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.questions import SOUGHT

OVERLAP = 0.1
MAX_PEOPLE = 100
MAX_NAME = 60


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
        require(0 <= self.overlap <= 1, f"{option('overlap')} is a share from 0 to 1, not {self.overlap}")
        require(len(self.names) <= MAX_PEOPLE, f"A team has at most {MAX_PEOPLE} people")
        require(
            len({name.casefold() for name in self.names}) == len(self.names), f"{option('team')} names someone twice"
        )
        for name in self.names:
            require(name.strip() and name.isprintable() and len(name) <= MAX_NAME, f"{name[:MAX_NAME]!r} is not a name")
            require(name != THE_TABLE, f"A name cannot be {THE_TABLE}, which stands for the table's own labels")

    @property
    def is_several(self) -> bool:
        return len(self.names) > 1

    def awaits(self, id_: str, people: Mapping[str, Answer], who: str) -> bool:
        """Return whether a post with these answers is one that this person may be the second to label, unseen."""
        if not self.is_several or who in people or not self._is_overlapping(id_):
            return False
        # A second person may have skipped it.
        answers = [answer for answer in people.values() if answer.label or not answer.blind]
        if len(answers) != 1:
            return False
        [first] = answers
        return bool(first.label) and first.who in self.names and first.strategy != SOUGHT

    def waiting(self, ledger: Ledger) -> set[str]:
        """Return the posts whose label is hidden from somebody."""
        posts: set[str] = set()
        for who in self.names:
            posts.update(self.second_posts(ledger, who))
        return posts

    def second_posts(self, ledger: Ledger, who: str) -> Iterator[str]:
        """Yield the posts that wait for this person's second label, the oldest first."""
        if not self.is_several:
            return
        for id_, people in ledger.answers.by_person().items():
            if self.awaits(id_, people, who):
                yield id_

    def _is_overlapping(self, id_: str) -> bool:
        return zlib.crc32(id_.encode()) < self.overlap * 2**32
