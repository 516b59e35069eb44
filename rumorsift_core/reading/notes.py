"""What a user should know of how their tables were read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import pandas as pd

from rumorsift_core.figures import counted
from rumorsift_core.tables.sheet import Place, in_words

SHOWN = 5


@dataclass
class Notes:
    """What has come up while reading.

    Attributes:
        lines: Sentences for the user.
        left_out: The places of every row that was left out, by the reason.
        empty_rows: The lines of the rows that have only empty cells. They are not worth a sentence.
        empty_lines: Those that have not even a separator.
        other_files: The names of the files in a folder that are not tables.
        file_faults: Why each of the folder's tables that has no posts was left out.
        copies: How many rows repeat another's text.
    """

    lines: list[str] = field(default_factory=list)
    left_out: dict[str, list[Place]] = field(default_factory=dict)
    empty_rows: list[Place] = field(default_factory=list)
    empty_lines: list[Place] = field(default_factory=list)
    other_files: list[str] = field(default_factory=list)
    file_faults: list[str] = field(default_factory=list)
    copies: int = 0

    def add(self, *lines: str) -> None:
        self.lines += lines

    def lose(self, places: Iterable[Place], reason: str) -> None:
        """Note that these rows are left out."""
        places = list(places)
        if places:
            self.left_out.setdefault(reason, []).extend(places)

    def leave_out(self, rows: pd.DataFrame, faulty: pd.Series, reason: str) -> pd.DataFrame:
        """Return the other rows, and note these."""
        self.lose(rows.index[faulty], reason)
        return rows[~faulty]

    def sentences(self, shown: int | None = SHOWN) -> tuple[str, ...]:
        """Return them all, with that many places for each reason."""
        sentences = []
        for reason, places in self.left_out.items():
            sentences.append(f"Left out {counted(len(places), 'row')} with {reason}: {listed(places, shown)}.")
        sentences += about_other_files(self.other_files, shown)
        shown_faults = self.file_faults[:shown]
        sentences += [f"A file is left out: {fault}." for fault in shown_faults]
        if len(self.file_faults) > len(shown_faults):
            more = counted(len(self.file_faults) - len(shown_faults), "more file is", "more files are")
            sentences.append(f"{more} left out, which lightning read names.")
        sentences += self.lines
        if self.copies:
            sentences.append(
                f"{self.copies:,} rows repeat another's text: each text is asked about, and counted, once."
            )
        return tuple(sentences)


def about_other_files(names: Sequence[str], shown: int | None = SHOWN) -> list[str]:
    """Return a sentence that names the files which are not tables, if there are any."""
    if not names:
        return []
    files = counted(len(names), "file that is not a table", "files that are not tables")
    shown_names = names[:shown]
    words = ", ".join(shown_names)
    if len(names) > len(shown_names):
        words += " and more"
    return [f"Left out {files}: {words}."]


def listed(places: Sequence[Place] | pd.Index, shown: int | None = SHOWN) -> str:
    """Return rows' places in words, such as ``line 2, 7 and more``."""
    shown_places = list(places[:shown])
    if all(str(place).isdecimal() for place in shown_places):
        words = "line " + ", ".join(map(str, shown_places))
    else:
        words = "; ".join(map(in_words, shown_places))
    if len(places) > len(shown_places):
        words += " and more"
    return words


def first_and_more(first_name: str, count: int) -> str:
    """Return words for several files, such as ``a.csv and 3 more``."""
    if count == 1:
        return first_name
    return f"{first_name} and {count - 1:,} more"
