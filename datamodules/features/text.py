"""Text clean-up that comes before any feature."""

import re

LINK = re.compile(r"https?://\S+", re.IGNORECASE)


def without_links(text: str) -> str:
    """Replace each link by one word. A shortened link is a dozen random tokens that say only that it exists."""
    return " ".join(LINK.sub("http", text).split())
