"""Which language a corpus is in, and which encoder reads it."""

import re
from collections import Counter
from collections.abc import Sequence

from rumorsift_core.links import LINK, UNSPACED

ENGLISH = "en"
MIXED = "mixed"
ENGLISH_ENCODER = "sentence-transformers/all-mpnet-base-v2"
SMALL_ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
QUICK_ENGLISH_ENCODER = "intfloat/e5-small-v2"
QUICK_MULTILINGUAL_ENCODER = "ibm-granite/granite-embedding-97m-multilingual-r2"

AUTO_ENCODERS = [ENGLISH_ENCODER, MULTILINGUAL_ENCODER]
"""What auto means, for English and for the other languages. The papers' models were tuned on these."""
QUICK_ENCODERS = [QUICK_ENGLISH_ENCODER, QUICK_MULTILINGUAL_ENCODER]
"""What it means for the kernel detector and for stories.

XLM-RoBERTa classifies a little better, but is five times as large, is distorted by 8 bits, and does not suit stories.
"""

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


def encoder_for(language: str, encoders: Sequence[str] = AUTO_ENCODERS) -> str:
    """Return the first of two encoders for posts in English, and the second for any others."""
    english, multilingual = encoders
    if language == ENGLISH:
        return english
    return multilingual
