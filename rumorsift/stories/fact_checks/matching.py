"""Finding the known claim that a post repeats."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from sklearn.preprocessing import normalize

from datamodules.features.encoder import Encoding, FrozenEncoder
from datamodules.features.pretrained import describe
from rumorsift.stories.fact_checks.evidence import WORDING_SHARE, ClaimIndex, Crowds, Rule
from rumorsift.stories.neutral import NEUTRAL_TEXTS
from rumorsift.stories.passages import Passages, words
from rumorsift_core.arithmetic import Arithmetic
from rumorsift_core.errors import require
from rumorsift_core.language import (
    ENGLISH,
    MULTILINGUAL_ENCODER,
    QUICK_ENGLISH_ENCODER,
    QUICK_MULTILINGUAL_ENCODER,
    SMALL_ENGLISH_ENCODER,
    detect_language,
)
from rumorsift_core.run.fact_checks import FactCheck
from rumorsift_core.text_forms import plain

log = logging.getLogger(__name__)

EDITION = 1
"""Part of a matcher's name. Raise it when texts are compared in another way."""


class Method(NamedTuple):
    """How claims are matched with one encoder. The rule holds only for the settings that it was fitted with.

    Attributes:
        rule: When a claim is shown.
        wording_share: The share of a score that the wording gives. The meaning gives the rest.
        is_centred: Whether cosines are taken about the neutral texts' mean, since the plain ones are all high.
        pooling: How the last layer's tokens become one vector.
        prompt: It goes before each text.
    """

    rule: Rule
    wording_share: float = WORDING_SHARE
    is_centred: bool = False
    pooling: str = "mean"
    prompt: str = ""


METHODS = {
    Path(QUICK_ENGLISH_ENCODER).name: Method(
        Rule(weights=(-0.1, 1.5, 3.6, 15.4), threshold=14.3, floor=0.3, sure=0.6, apart=0.64, crowd=0.31),
        wording_share=0.45,
        is_centred=True,
        prompt="query: ",
    ),
    Path(SMALL_ENGLISH_ENCODER).name: Method(
        Rule(weights=(3.8, 0.2, 3.6, 12.3), threshold=16.1, floor=0.3, sure=0.58, apart=0.66, crowd=0.25)
    ),
    Path(MULTILINGUAL_ENCODER).name: Method(
        Rule(
            weights=(3.7, 1.6, 3.3, 10.0), threshold=15.3, floor=0.3, sure=0.56, apart=0.62, crowd=0.18, translated=0.73
        )
    ),
    # It finds few translations, so it serves only a run that has it as a folder, and may have no network.
    Path(QUICK_MULTILINGUAL_ENCODER).name: Method(
        Rule(
            weights=(-0.1, 1.8, 3.6, 12.2), threshold=14.4, floor=0.3, sure=0.59, apart=0.64, crowd=0.23, translated=0.8
        ),
        is_centred=True,
        pooling="cls",
    ),
}
"""By the last part of an encoder's name, which a downloaded folder has too."""
BY_WORDING = Method(
    Rule(weights=(0.0, 2.9, 4.4, 10.7), threshold=17.1, floor=0.15, sure=0.53, apart=0.51, crowd=0.06), wording_share=1
)
POSTS_AT_ONCE = 4096
SCORES_AT_ONCE = 2**22


class FactCheckMatcher:
    """Finds the known claim that a post repeats, or none. A post that denies a claim repeats it too.

    Args:
        claims: The fact-checks. Of those that have the same words, the first is the one that is matched.
        encoder: A name on the Hugging Face hub, a folder, auto to suit the languages, or None to compare wording
            alone. Every encoder's cosines have a scale of their own, so one that has no rule is not used.
        language: The posts' ISO 639-1 code, or ``mixed``.
        arithmetic: The run's, so that an encoder which it has loaded serves here too.
        english_encoder: What auto means if the posts and the claims are in English.

    Attributes:
        encoder: The one in use, if any.
        name: Changes whenever the matches could.
        rechecked: The fact-checks of each claim that has several, in the order of the list.
    """

    def __init__(
        self,
        claims: Sequence[FactCheck],
        encoder: str | None = "auto",
        language: str = ENGLISH,
        arithmetic: Arithmetic | None = None,
        english_encoder: str = QUICK_ENGLISH_ENCODER,
    ) -> None:
        require(claims, "There are no claims to match")
        self.claims = list(claims)
        by_words: dict[str, list[FactCheck]] = {}
        for claim in claims:
            by_words.setdefault(_words_of(claim.text), []).append(claim)
        self.distinct = [checks[0] for checks in by_words.values()]
        self.rechecked = [checks for checks in by_words.values() if len(checks) > 1]
        self._by_words = {key: checks[0] for key, checks in by_words.items() if key}

        if encoder == "auto":
            encoder = _suitable_encoder(self.distinct, language, english_encoder)
        self.encoder: str | None = None
        self._encoding: Encoding | None = None
        self._method = BY_WORDING
        version = None
        if encoder and Path(encoder).name in METHODS:
            self.encoder = _absolute_if_a_folder(encoder)
            method = METHODS[Path(encoder).name]
            version, depth, _ = describe(self.encoder, None)
            frozen = FrozenEncoder(self.encoder, version, None, (depth,), method.pooling, prompt=method.prompt)
            self._encoding = Encoding(frozen.within(arithmetic), torch.device("cpu"))
            self._method = method
        elif encoder:
            log.warning(f"Claims are matched by their wording alone: only {', '.join(METHODS)} have safe thresholds.")

        self.rule = self._method.rule
        self._centre: np.ndarray | None = None
        if self._method.is_centred:
            self._centre = Passages.of(NEUTRAL_TEXTS, self._encoding).vectors.mean(axis=0)
        basis = repr((EDITION, version, self.rule, self.claims))
        self.name = hashlib.sha256(basis.encode()).hexdigest()[:16]
        texts = [f"{claim.text} {claim.title}" for claim in self.distinct]
        self.index = self.index_of(self.passages(texts))

    def passages(self, texts: Sequence[str]) -> Passages:
        """Return posts or claims as this matcher compares them."""
        passages = Passages.of(texts, self._encoding)
        if self._centre is None:
            return passages
        return passages._replace(vectors=normalize(passages.vectors - self._centre))

    def index_of(self, claims: Passages) -> ClaimIndex:
        """Return an index that scores these claims as this matcher does its own."""
        return ClaimIndex(claims, self._method.wording_share)

    def repeated_exactly(self, text: str) -> FactCheck | None:
        """Return the claim that has just these words. A long headline can lower even its score."""
        return self._by_words.get(_words_of(text))

    def compare(self, texts: Sequence[str]) -> Iterator[tuple[Passages, np.ndarray]]:
        """Yield a few posts at a time, with their ``[n, claims]`` scores for the ``distinct`` claims."""
        step = max(1, SCORES_AT_ONCE // len(self.distinct))
        for first in range(0, len(texts), POSTS_AT_ONCE):
            posts = self.passages(texts[first : first + POSTS_AT_ONCE])
            for start in range(0, len(posts.texts), step):
                block = posts.take(slice(start, start + step))
                yield block, self.index.scores(block)


class Matches:
    """The claims that a growing list of posts repeat."""

    def __init__(self, matcher: FactCheckMatcher) -> None:
        self._matcher = matcher
        self._count = 0
        self._crowds = Crowds(len(matcher.distinct))
        self._sure: dict[int, FactCheck] = {}
        self._standing_out: dict[int, int] = {}

    def add(self, texts: Sequence[str]) -> None:
        matcher = self._matcher
        for posts, scores in matcher.compare(texts):
            evidence = matcher.index.evidence(posts, scores)
            is_accepted = matcher.rule.accepts(evidence, posts, matcher.index.claims)
            stands_out = matcher.rule.stands_out(evidence)
            for row, text in enumerate(posts.texts):
                exact_claim = matcher.repeated_exactly(text)
                if exact_claim:
                    self._sure[self._count] = exact_claim
                elif is_accepted[row]:
                    self._sure[self._count] = matcher.distinct[evidence.claim[row]]
                elif stands_out[row]:
                    self._standing_out[self._count] = evidence.claim[row]
                self._count += 1
            self._crowds.add(scores)

    def by_position(self, is_whole: bool = True) -> dict[int, FactCheck]:
        """Return the claims by the posts' positions. Until the list ``is_whole``, any claim may yet draw a crowd."""
        claims = dict(self._sure)
        if not is_whole:
            return claims
        has_no_crowd = self._crowds.scores < self._matcher.rule.crowd
        for position, nearest in self._standing_out.items():
            if has_no_crowd[nearest]:
                claims[position] = self._matcher.distinct[nearest]
        return claims


def closest(claim: FactCheck, texts: Sequence[str]) -> int:
    """Return the position of the text whose wording is most like the claim's."""
    wording = normalize(Passages.of([claim.text, *texts], None).ngrams)
    cosines = (wording[1:] @ wording[:1].T).toarray()
    return int(cosines.argmax())


def _suitable_encoder(claims: Sequence[FactCheck], language: str, english_encoder: str) -> str:
    """Return the English encoder if both the posts and the claims are in English."""
    if language == ENGLISH and detect_language([claim.text for claim in claims]) == ENGLISH:
        return english_encoder
    return MULTILINGUAL_ENCODER


def _absolute_if_a_folder(encoder: str) -> str:
    folder = Path(encoder).expanduser()
    if folder.is_dir():
        return str(folder.absolute())
    return encoder


def _words_of(text: str) -> str:
    return " ".join(words(plain(text)))
