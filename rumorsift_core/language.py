"""Which language a corpus is in, and which encoder reads it."""

import re
from collections import Counter
from collections.abc import Sequence

from rumorsift_core.links import LINK, UNSPACED

ENGLISH = "en"
MIXED = "mixed"
ENGLISH_ENCODER = "sentence-transformers/all-mpnet-base-v2"
SMALL_ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
"""It is five times as fast, and about a point less accurate."""
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

SAMPLE = 500
MAIN_SHARE = 0.8
NOT_WORDS = re.compile(rf"{LINK.pattern}|[@#][^\W{UNSPACED}]+", re.IGNORECASE)


def detect_language(texts: Sequence[str]) -> str:
    """Return the ISO 639-1 code of the language that four fifths of the text is in, or else ``mixed``."""
    import py3langid

    votes: Counter[str] = Counter()
    step = max(1, len(texts) // SAMPLE)
    for text in texts[::step]:
        # Short texts are often misjudged, so a vote grows with the text, up to a sentence or two.
        words = NOT_WORDS.sub("", text[:400]).lower().strip()[:200]
        language, _ = py3langid.classify(words)
        votes[language] += len(words)
    main_language, count = votes.most_common(1)[0]
    if count >= MAIN_SHARE * votes.total():
        return main_language
    return MIXED


def encoder_for(language: str) -> str:
    """Return the default encoder for posts in that language."""
    if language == ENGLISH:
        return ENGLISH_ENCODER
    return MULTILINGUAL_ENCODER
