"""Keeping a spreadsheet from running text as a formula, in a way that can be undone."""

import re

RISKY = re.compile(r"[\t\r\n']|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
NUMBER = re.compile(r"-\d+([.,]\d+)?([eE][+-]?\d+)?")


def escaped(text: str) -> str:
    """Put ``'`` before text that could run as a formula, or that starts with one already."""
    return f"'{text}" if RISKY.match(text) and not NUMBER.fullmatch(text) else text


def unescaped(text: str) -> str:
    """Undo ``escaped``."""
    return text[1:] if text.startswith("'") and escaped(text[1:]) == text else text
