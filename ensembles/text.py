"""From texts to vectors, as scikit-learn transformers."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np
import simplemma
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.preprocessing import normalize

# A word keeps its apostrophes, which Ukrainian spells three ways, and each mark or emoji is a token.
TOKEN = re.compile(r"\w+(?:'\w+)*|[^\w\s]")
PLAIN_WORD = re.compile(r"\w\w+")
APOSTROPHES = str.maketrans("\u2019\u02bc`", "'''")
MAX_CHARACTERS = 20_000
OPENING = 1000
BUCKETS = 2**22
WORD_WEIGHT = 0.6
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

    learnt = ("buckets_", "idf_")

    def __init__(
        self, unit: str = "word", longest: int = 1, min_posts: int = 1, tokens: bool = True, lemmas: str | None = None
    ) -> None:
        self.unit = unit
        self.longest = longest
        self.min_posts = min_posts
        self.tokens = tokens
        self.lemmas = lemmas

    def fit(self, texts: Iterable[str], labels: Any = None) -> Self:
        self.fit_transform(texts)
        return self

    def fit_transform(self, texts: Iterable[str], labels: Any = None) -> sparse.csr_matrix:
        counts = self._counts(texts)
        posts = np.bincount(counts.indices, minlength=1)
        self.buckets_ = np.flatnonzero(posts >= min(self.min_posts, posts.max())).astype(np.int32)
        counts = counts[:, self.buckets_]
        self.idf_ = TfidfTransformer().fit(counts).idf_
        return self._weighed(counts)

    def transform(self, texts: Iterable[str]) -> sparse.csr_matrix:
        return self._weighed(self._counts(texts)[:, self.buckets_])

    def words(self, text: str) -> list[str]:
        """Return the words of a text that is in lower case."""
        if self.tokens:
            words = TOKEN.findall(text.translate(APOSTROPHES))
        else:
            words = PLAIN_WORD.findall(text)
        if self.lemmas:
            return [_lemma(word, self.lemmas) for word in words]
        return words

    def _weighed(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        counts.data = (np.log(counts.data) + 1) * self.idf_[counts.indices]
        return normalize(counts, copy=False)

    def _counts(self, texts: Iterable[str]) -> sparse.csr_matrix:
        if self.unit == "word":
            tokenizer = self.words
            length = MAX_CHARACTERS
        else:
            tokenizer = None
            length = OPENING
        hasher = HashingVectorizer(
            analyzer=self.unit,
            ngram_range=(1, self.longest),
            lowercase=self.unit == "word",
            tokenizer=tokenizer,
            token_pattern=None,
            n_features=BUCKETS,
            alternate_sign=False,
            norm=None,
            dtype=np.float32,
        )
        return hasher.transform(text[:length] for text in texts)


class Ngrams(TransformerMixin, BaseEstimator):
    """The TF-IDF of characters beside that of words."""

    learnt = ("characters.buckets_", "characters.idf_", "words.buckets_", "words.idf_")

    def __init__(self, characters: Tfidf, words: Tfidf) -> None:
        self.characters = characters
        self.words = words

    def fit_transform(self, texts: Sequence[str], labels: Any = None) -> sparse.csr_matrix:
        parts = [self.characters.fit_transform(texts), WORD_WEIGHT * self.words.fit_transform(texts)]
        return sparse.hstack(parts, format="csr")

    def transform(self, texts: Sequence[str]) -> sparse.csr_matrix:
        parts = [self.characters.transform(texts), WORD_WEIGHT * self.words.transform(texts)]
        return sparse.hstack(parts, format="csr")


@lru_cache(2**16)
def _lemma(word: str, language: str) -> str:
    return simplemma.lemmatize(word, lang=language).lower()
