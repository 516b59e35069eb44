"""What a user should know of how their tables were read."""

from collections.abc import Iterable, Sequence

import pandas as pd

from datamodules.tables.sheet import Place, in_words

SHOWN = 5


class Notes:
    """Sentences for the user, and the places of every row that was left out, by the reason."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.left_out: dict[str, list[Place]] = {}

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
        return *lost, *self.lines


def listed(places: Sequence[Place] | pd.Index, shown: int | None = SHOWN) -> str:
    """Return rows' places in words, such as ``line 2, 7 and more``."""
    some = list(places[:shown])
    are_lines = all(str(place).isdecimal() for place in some)
    words = "line " + ", ".join(map(str, some)) if are_lines else "; ".join(map(in_words, some))
    return words + (" and more" if len(places) > len(some) else "")
