"""Links in a post's text."""

import re

# Scripts in which a word may follow a link with no space between.
UNSPACED = (
    "\u0e00-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Burmese and Khmer
    "\u1100-\u11ff\uac00-\ud7af"  # Korean
    "\u2e80-\ua4cf\uf900-\ufaff\U00020000-\U0003ffff"  # Chinese and Japanese
    "\ufe30-\ufe4f\uff00-\uffef"  # their punctuation
)
LINK = re.compile(rf"https?://[^\s{UNSPACED}]+", re.IGNORECASE)
LINK_TO_SPACE = re.compile(r"https?://\S+", re.IGNORECASE)
"""A link, and any text that follows it before the next space."""


def without_links(text: str) -> str:
    """Replace each link by one word. A shortened link is a dozen random tokens that say only that it exists."""
    return " ".join(LINK.sub("http ", text).split())
