"""What a user should know of how their tables were read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import pandas as pd

from rumorsift_core.tables.sheet import Place, in_words

SHOWN = 5


@dataclass
class Notes:
    """What has come up while reading.

    Attributes:
        lines: Sentences for the user.
        left_out: The places of every row that was left out, by the reason.
        other_files: The names of the files in a folder that are not tables.
        copies: How many rows repeat another's text.
    """

    lines: list[str] = field(default_factory=list)
    left_out: dict[str, list[Place]] = field(default_factory=dict)
    other_files: list[str] = field(default_factory=list)
    copies: int = 0

    def add(self, *lines: str) -> None:
        self.lines += lines

    def lose(self, places: Iterable[Place], reason: str) -> None:
        """Note that these rows are left out."""
        if places := list(places):
            self.left_out.setdefault(reason, []).extend(places)

    def leave_out(self, rows: pd.DataFrame, faulty: pd.Series, reason: str) -> pd.DataFrame:
        """Return the other rows, and note these."""
        self.lose(rows.index[faulty], reason)
        return rows[~faulty]

    def sentences(self, shown: int | None = SHOWN) -> tuple[str, ...]:
        """Return them all, with that many places for each reason."""
        lost = [
            f"Left out {len(places):,} {'row' if len(places) == 1 else 'rows'} with {reason}: {listed(places, shown)}."
            for reason, places in self.left_out.items()
        ]
        sentences = [*lost, *about_other_files(self.other_files, shown), *self.lines]
        if self.copies:
            sentences.append(
                f"{self.copies:,} rows repeat another's text: each text is asked about, and counted, once."
            )
        return tuple(sentences)


def about_other_files(names: Sequence[str], shown: int | None = SHOWN) -> list[str]:
    """Return a sentence that names the files which are not tables, if there are any."""
    if not names:
        return []
    files = "1 file that is not a table" if len(names) == 1 else f"{len(names):,} files that are not tables"
    some = names[:shown]
    more = " and more" if len(names) > len(some) else ""
    return [f"Left out {files}: {', '.join(some)}{more}."]


def listed(places: Sequence[Place] | pd.Index, shown: int | None = SHOWN) -> str:
    """Return rows' places in words, such as ``line 2, 7 and more``."""
    some = list(places[:shown])
    are_lines = all(str(place).isdecimal() for place in some)
    words = "line " + ", ".join(map(str, some)) if are_lines else "; ".join(map(in_words, some))
    return words + (" and more" if len(places) > len(some) else "")
