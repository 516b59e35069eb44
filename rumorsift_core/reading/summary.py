"""How a user's tables were understood, in words."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from rumorsift_core.options import option
from rumorsift_core.reading.layout import Columns
from rumorsift_core.reading.notes import SHOWN, first_and_more
from rumorsift_core.reading.rows import Rows
from rumorsift_core.tables.sheet import in_words
from rumorsift_core.tables.times import Times, as_iso


def summary(rows: Rows, posts: int, seconds: pd.Series) -> list[str]:
    """Say what the format is, which columns are used, and how many posts there are and of what period."""
    if not rows.parts:
        return []
    return [*about_tables(about_parts(rows)), about_posts(posts, seconds)]


def about_parts(rows: Rows) -> list[tuple[str, str]]:
    """Return each table's name, with its ``about_table``."""
    return [(Path(part.name).name, about_table(part.format, part.columns)) for part in rows.parts]


def about_tables(tables: Sequence[tuple[str, str]]) -> list[str]:
    """Return a line for each of the commonest kinds of table, given their ``about_parts``."""
    counts = Counter(kind for _, kind in tables)
    first_names: dict[str, str] = {}
    for name, kind in tables:
        first_names.setdefault(kind, name)
    return [f"{first_and_more(first_names[kind], count)}: {kind}" for kind, count in counts.most_common(SHOWN)]


def about_posts(count: int, seconds: pd.Series) -> str:
    """Say how many posts there are, and of what period."""
    return f"There are {count:,} posts{period(seconds)}."


def about_times(written: pd.Series, times: Times) -> list[str]:
    """Count the times that cannot be read, and those that state no zone."""
    sentences = []
    if times.fault:
        count = (times.seconds.isna() & written.ne("")).sum()
        example = f"The post at {in_words(times.fault.post)} {times.fault.fault}."
        sentences.append(f"The time is not understood for {count:,} of the posts. {example}")
    has_clock = times.seconds % 86_400 > 0
    zoneless = (has_clock & ~times.has_zone).sum()
    if zoneless:
        effect = "are shown as they are written"
        if times.has_zone.any():
            effect += ", and may be hours off beside the others"
        sentences.append(f"{zoneless:,} times state no zone, so they {effect}. {option('data.timezone')} gives it.")
    return sentences


def about_table(format: str, columns: Columns) -> str:
    """Return a table's format and the columns that are used."""
    used = []
    for role, place in columns.places.items():
        name = columns.header[place][:60]
        if name == role:
            used.append(role)
        else:
            used.append(f"{name} as {role}")
    return f"{format}. Columns used: {', '.join(used)}."


def period(seconds: pd.Series) -> str:
    """Return the end of a sentence that gives the first and the last day, if there are any times."""
    first, last = as_iso(pd.Series([seconds.min(), seconds.max()], dtype=float))
    if not first:
        return ""
    return f", from {first[:10]} to {last[:10]}"


def about_classes(classes: Sequence[str], positive: str | None) -> str:
    """Name the classes, and the one that is misinformation."""
    names = ", ".join(name[:60] for name in classes[:20])
    if len(classes) > 20:
        names += f" and {len(classes) - 20} more"
    if positive is None:
        lack = f"None is known to be misinformation, so figures are macro averages: set {option('data.positive')}."
        return f"The classes are {names}. {lack}"
    return f"Of the classes {names}, {positive!r} is taken to be misinformation."
