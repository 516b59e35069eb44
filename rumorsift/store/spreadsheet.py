"""CSV files that are safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from datamodules.storage import replacing

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Replace ``path`` in one step. Unknown values are empty, and text that could run as a formula gets a ``'``."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(map(_cell, row) for row in chain([header], rows))


def _cell(value: object) -> object:
    if isinstance(value, float):
        return "" if value != value else f"{value:.7g}"
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value
