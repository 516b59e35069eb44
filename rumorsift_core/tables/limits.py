"""How much a table may hold. A small packed file can hold far more than its size."""

from rumorsift_core.errors import InputError

MAX_BYTES = 2**30
MAX_ROWS = 2_000_000
MAX_LINES = 20_000_000
MAX_CELLS = 100_000_000
MAX_COLUMNS = 10_000
MAX_ROW_CHARACTERS = 2**24
MAX_TEXT_CHARACTERS = 1_000_000


def over_limit(origin: object, limit: int, unit: str) -> InputError:
    """Return the refusal of something that has more than ``limit`` of these."""
    return InputError(f"{origin} is over the limit of {limit:,} {unit}")


def require_within(origin: object, size: int = 0, rows: int = 0, cells: int = 0, lines: int = 0) -> None:
    """Refuse a table that is too large to hold."""
    if size > MAX_BYTES:
        raise over_limit(origin, MAX_BYTES // 2**20, "MiB, unpacked")
    if rows > MAX_ROWS:
        raise over_limit(origin, MAX_ROWS, "rows")
    if cells > MAX_CELLS:
        raise over_limit(origin, MAX_CELLS, "cells")
    if lines > MAX_LINES:
        raise over_limit(origin, MAX_LINES, "lines")
