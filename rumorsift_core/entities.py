"""HTML's codes for characters, which many exports leave in their texts."""

import html
import re

ENTITY = re.compile(r"&#?\w{1,30};")
"""Only with its semicolon, or a link's ``&copy=1`` would count."""


def without_entities(text: str) -> str:
    """Return a text with ``&`` for ``&amp;``, and so on. The result is plain text, which a page must still escape."""
    return ENTITY.sub(lambda match: html.unescape(match[0]), text)
