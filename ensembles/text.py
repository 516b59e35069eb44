"""From texts to vectors, as scikit-learn transformers."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Self

import numpy as np
import simplemma
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

# A word keeps its apostrophes, which Ukrainian spells three ways, and each mark or emoji is a token.
TOKEN = re.compile(r"\w+(?:'\w+)*|[^\w\s]")
PLAIN_WORD = re.compile(r"\w\w+")
APOSTROPHES = str.maketrans("\u2019\u02bc`", "'''")
MAX_CHARACTERS, OPENING = 20_000, 1000
BUCKETS = 2**22
LEMMATISED = ("en", "uk")


class Tfidf(TransformerMixin, BaseEstimator):
    """TF-IDF of words or of characters. It hashes them, so what it learns is two arrays and no vocabulary.

    Args:
        unit: What to count. Characters keep their case, and come from a text's opening.
        longest: The longest run of them.
        min_posts: Runs in fewer posts than this are dropped.
        tokens: Whether punctuation, emoji and one-letter words count, and apostrophes stay in their words.
        lemmas: The language in whose dictionary forms words are counted, if any.
    """

    def __init__(
        self, unit: str = "word", longest: int = 1, min_posts: int = 1, tokens: bool = True, lemmas: str | None = None
    ) -> None:
        self.unit, self.longest, self.min_posts, self.tokens, self.lemmas = unit, longest, min_posts, tokens, lemmas

    def fit(self, texts: Iterable[str], labels: Any = None) -> Self:
        self.fit_transform(texts)
        return self

    def fit_transform(self, texts: Iterable[str], labels: Any = None) -> sparse.csr_matrix:
        counts = self._counts(texts)
        posts = np.bincount(counts.indices, minlength=1)
        self.buckets_ = np.flatnonzero(posts >= min(self.min_posts, posts.max())).astype(np.int32)
        self.weigh_ = TfidfTransformer(sublinear_tf=True)
        return self.weigh_.fit_transform(counts[:, self.buckets_])

    def transform(self, texts: Iterable[str]) -> sparse.csr_matrix:
        return self.weigh_.transform(self._counts(texts)[:, self.buckets_])

    def words(self, text: str) -> list[str]:
        """Return the words of a text that is in lower case."""
        found = TOKEN.findall(text.translate(APOSTROPHES)) if self.tokens else PLAIN_WORD.findall(text)
        return [_lemma(word, self.lemmas) for word in found] if self.lemmas else found

    def _counts(self, texts: Iterable[str]) -> sparse.csr_matrix:
        by_word = self.unit == "word"
        hasher = HashingVectorizer(
            analyzer=self.unit,
            ngram_range=(1, self.longest),
            lowercase=by_word,
            tokenizer=self.words if by_word else None,
            token_pattern=None,
            n_features=BUCKETS,
            alternate_sign=False,
            norm=None,
            dtype=np.float32,
        )
        return hasher.transform(text[: MAX_CHARACTERS if by_word else OPENING] for text in texts)


@lru_cache(2**16)
def _lemma(word: str, language: str) -> str:
    return simplemma.lemmatize(word, lang=language).lower()
