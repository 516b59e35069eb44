"""How a user's tables were understood, in words."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from datamodules.reading.layout import Columns
from datamodules.reading.rows import Rows
from datamodules.tables.times import as_iso, read_times

SHOWN = 5


def summary(rows: Rows, posts: int) -> list[str]:
    """Say what the format is, which columns are used, and how many posts there are and of what period."""
    if not rows.parts:
        return []
    kinds = Counter(about_table(part.format, part.columns) for part in rows.parts)
    names = {about_table(part.format, part.columns): Path(part.name).name for part in reversed(rows.parts)}
    lines = [
        f"{names[kind]}{f' and {count - 1:,} more' if count > 1 else ''}: {kind}"
        for kind, count in kinds.most_common(SHOWN)
    ]
    return [*lines, f"There are {posts:,} posts{period(read_times(rows.frame['time'])[0])}."]


def about_table(format: str, columns: Columns) -> str:
    """Return a table's format and the columns that are used."""
    names = {role: columns.header[place][:60] for role, place in columns.places.items()}
    used = (role if name == role else f"{name} as {role}" for role, name in names.items())
    return f"{format}. Columns used: {', '.join(used)}."


def period(seconds: pd.Series) -> str:
    """Return the end of a sentence that gives the first and the last day, if there are any times."""
    first, last = as_iso(pd.Series([seconds.min(), seconds.max()], dtype=float))
    return f", from {first[:10]} to {last[:10]}" if first else ""


def about_classes(classes: Sequence[str], positive: str | None) -> str:
    """Name the classes, and the one that is misinformation."""
    names = ", ".join(name[:60] for name in classes[:20]) + (f" and {len(classes) - 20} more" if classes[20:] else "")
    if positive is None:
        lack = "None is known to be misinformation, so figures are macro averages: set --data.positive."
        return f"The classes are {names}. {lack}"
    return f"Of the classes {names}, {positive!r} is taken to be misinformation."
