"""Finding the known claim that a post repeats."""

import hashlib
import html
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from datamodules.features.encoder import Encoding, FrozenEncoder
from datamodules.features.pretrained import describe
from datamodules.language import ENGLISH, MULTILINGUAL_ENCODER, detect_language
from datamodules.links import LINK
from rumorsift.store.claims import Claim

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
PICTURE = re.compile(r"pic\.twitter\.com/\w+")
TAG = re.compile(r"[#@](\w+)")
JOINT = re.compile(r"(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=\d)(?=[A-Za-z])|_")


def plain(text: str) -> str:
    """Return a text without its links, and with its hashtags and handles as words."""
    text = PICTURE.sub(" ", LINK.sub(" ", html.unescape(text)))
    return " ".join(TAG.sub(lambda tag: " " + JOINT.sub(" ", tag[1]), text).split())


class ClaimMatcher:
    """Finds the claim that a post repeats."""

    def __init__(self, claims: Sequence[Claim], encoder: str | None = "auto", language: str = ENGLISH) -> None:
        self.claims, texts = list(claims), [plain(f"{claim.text} {claim.title}") for claim in claims]
        if encoder == "auto":
            encoder = ENGLISH_ENCODER if language == ENGLISH == detect_language(texts) else MULTILINGUAL_ENCODER
        self._encoding, version = None, ""
        if encoder:
            version, depth, _ = describe(encoder := str(Path(encoder).expanduser()), None)
            self._encoding = Encoding(FrozenEncoder(encoder, version, None, (depth,)), torch.device("cpu"))
        self.name = hashlib.sha256(repr((0, version, self.claims)).encode()).hexdigest()[:16]
        self._tfidf = TfidfVectorizer(analyzer="char_wb", ngram_range=(4, 4), binary=True)
        self._wording, self._meaning = self._tfidf.fit_transform(texts).T.tocsr(), self._encode(texts)

    def match(self, texts: Sequence[str]) -> list[Claim | None]:
        """Return the claim that each text repeats, or None."""
        return [self.claims[own.argmax()] if own.max() >= 0.6 else None for own in self._scores(texts)]

    def rank(self, texts: Sequence[str], k: int) -> list[list[Claim]]:
        """Return each text's ``k`` likeliest claims, the likeliest first."""
        return [[self.claims[at] for at in (-own).argsort()[:k]] for own in self._scores(texts)]

    def _encode(self, texts: Sequence[str]) -> np.ndarray | None:
        if not self._encoding:
            return None
        return normalize(self._encoding(texts).columns["pooled"][torch.arange(len(texts))][:, 0].float().numpy())

    def _scores(self, texts: Sequence[str]) -> Iterator[np.ndarray]:
        for start in range(0, len(texts), 256):
            own = [plain(text) for text in texts[start : start + 256]]
            wording = (self._tfidf.transform(own) @ self._wording).toarray()
            yield from wording if self._meaning is None else (wording + self._encode(own) @ self._meaning.T) / 2
