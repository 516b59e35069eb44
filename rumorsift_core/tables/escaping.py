"""Keeping a spreadsheet from running text as a formula, in a way that can be undone."""

import re
from collections.abc import Sequence

from rumorsift_core.tables.sheet import column_key

RISKY = re.compile(r"'*+([\t\r\n]|\s*+[=+\-@\uff1d\uff0b\uff0d\uff20])")
NUMBER = re.compile(r"'*+-\d++([.,]\d++)?([eE][+-]?\d++)?")
CLEAN_TABLE = ["id", "text", "label", "time", "author", "url"]
"""The columns that ``lightning read`` writes."""
EXACT_ID, EXACT_ID_PREFIX = "id_as_text", "id:"
"""The download's column for ids that a spreadsheet would take for numbers, and what keeps it from doing so."""


def escaped(text: str) -> str:
    """Put ``'`` before text that could run as a formula, or that looks as if it had been given one."""
    return f"'{text}" if RISKY.match(text) and not NUMBER.fullmatch(text) else text


def unescaped(text: str) -> str:
    """Undo ``escaped``."""
    return text[1:] if text.startswith("'") and escaped(text[1:]) == text else text


def is_download(header: Sequence[str]) -> bool:
    """Return whether a table is a run's scores, with the answers in ``label``."""
    return {"label", "predicted", "status"} <= set(map(column_key, header))


def is_ours(header: Sequence[str]) -> bool:
    """Return whether rumorsift wrote a table, and so escaped its cells: scores, a batch or a clean table."""
    keys = [column_key(name) for name in header]
    has_scores = "predicted" in keys and any(key.startswith("p_") for key in keys)
    return has_scores or {"ref", "text", "label"} <= set(keys) or keys[: len(CLEAN_TABLE)] == CLEAN_TABLE
