"""Links in a post's text."""

import re

THAI_AND_ITS_LIKE = "\u0e00-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Burmese and Khmer
CHINESE_AND_JAPANESE = "\u2e80-\ua4cf\uf900-\ufaff\U00020000-\U0003ffff"
# Scripts in which a word may follow a link with no space between.
UNSPACED = (
    f"{THAI_AND_ITS_LIKE}"
    "\u1100-\u11ff\uac00-\ud7af"  # Korean
    f"{CHINESE_AND_JAPANESE}"
    "\ufe30-\ufe4f\uff00-\uffef"  # their punctuation
)
LINK = re.compile(rf"https?://[^\s{UNSPACED}]+", re.IGNORECASE)
LINK_TO_SPACE = re.compile(r"https?://\S+", re.IGNORECASE)
"""A link, and any text that follows it before the next space."""


def without_links(text: str) -> str:
    """Replace each link by one word. A shortened link is a dozen random tokens that say only that it exists."""
    return " ".join(LINK.sub("http ", text).split())
