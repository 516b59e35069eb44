"""The word lists behind the affect features."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from datamodules.resources import RESOURCES
from rumorsift_core.errors import require
from rumorsift_core.storage import Download, data_folder
from rumorsift_core.tables import read_table, read_text

MORAL_FOUNDATIONS = Download(
    "lexicons/mfd1.dic",
    "https://raw.githubusercontent.com/bilalghanem/fake_flow/4b65cac1ca712ab3e88ff0a6d094ff0fd7d49c56"
    "/features/morality/moral%20foundations%20dictionary.dic",
    "sha256:4401e37d2ae1806524b65183327f9aa4dba0e630ed84825eb5cc359ef3d977f0",
)
MRC = Download(
    "lexicons/mrc.csv",
    "https://raw.githubusercontent.com/naist-nlp/tubelex/2a0fc6eaf19498f70f78f9e721858cb31cfb5b80/data/mrc.csv",
    "sha256:9ac304bea71313eb2491d550e3d5d026df94cd9b8fd037eeeade21f1931332ab",
)
UKRAINIAN_TONE = Download(
    "lexicons/tone-dict-uk.tsv",
    "https://raw.githubusercontent.com/lang-uk/tone-dict-uk/34a6007b1e4cf26640b035466f12523856741d31/tone-dict-uk.tsv",
    "sha256:d18c8a3ee641093ec9b3401e88541f6e9e5dda3704b929bd91cb2b76cf0046fc",
)
EMOTIONS = ("anger", "fear", "anticipation", "trust", "surprise", "sadness", "joy", "disgust")
MORAL_CATEGORIES = range(1, 11)  # five foundations, each as virtue and vice; the 11th is "general"


@dataclass(frozen=True)
class MoralDictionary:
    """Category numbers by entry, where an entry that ends in ``*`` matches any word that it begins."""

    entries: dict[str, set[int]]

    def categories(self, word: str) -> set[int]:
        categories = set(self.entries.get(word, ()))
        for end in range(1, len(word) + 1):
            categories.update(self.entries.get(f"{word[:end]}*", ()))
        return categories


def read_moral_foundations() -> MoralDictionary:
    """Read the Moral Foundations Dictionary, whose entries follow the second ``%``."""
    path = MORAL_FOUNDATIONS.fetch()
    entries: dict[str, set[int]] = {}
    body = read_text(path).rpartition("%")[2]
    for line in body.lower().splitlines():
        if line.strip():
            entry, *numbers = line.split()
            categories = [int(number) for number in numbers if number.isdecimal()]
            entries.setdefault(entry, set()).update(categories)
    all_categories = set().union(*entries.values())
    is_whole = all_categories.issuperset(MORAL_CATEGORIES)
    require(is_whole, f"{path} is not the whole dictionary: delete it to download it again")
    return MoralDictionary(entries)


def read_imageability() -> dict[str, float]:
    """Read the MRC database's imageability ratings, rescaled from 1-7 to 0-1."""
    path = MRC.fetch()
    rated = read_table(path, ["word", "imag"]).query("imag != ''")
    ratings = pd.to_numeric(rated["imag"].str.replace(",", "."), errors="coerce")
    require(len(ratings) and ratings.between(1, 7).all(), f"{path} must have IMAG ratings from 1 to 7")
    return dict(zip(rated["word"].str.lower(), (ratings - 1) / 6, strict=True))


def read_hyperbole() -> set[str]:
    """Read the list of overstating words that comes with the package."""
    lines = (RESOURCES / "hyperbole.txt").read_text(encoding="utf-8").splitlines()
    return {line for line in lines if not line.startswith("#")}


def read_ukrainian_tone() -> dict[str, set[str]]:
    """Read lang-uk's lemmas, each with a score from -2 to 2, as positive or negative."""
    path = UKRAINIAN_TONE.fetch()
    entries = [line.lower().rsplit(maxsplit=1) for line in read_text(path).splitlines() if line.strip()]
    scores = pd.to_numeric(pd.Series([entry[-1] for entry in entries]), errors="coerce")
    require(len(scores) and scores.between(-2, 2).all(), f"{path} must have a word and a score from -2 to 2 a line")
    tones = {}
    for entry, score in zip(entries, scores, strict=True):
        lemma = entry[0].strip()
        if score > 0:
            tones[lemma] = {"positive"}
        elif score < 0:
            tones[lemma] = {"negative"}
    return tones


def ukrainian_emotions_path() -> Path:
    """Return where users put NRC's Ukrainian translation, which may not be passed on."""
    return data_folder() / "lexicons/Ukrainian-NRC-EmoLex.txt"


def ukrainian_emotions_remedy() -> str:
    """Say how to get it."""
    return f"For emotion, get NRC's Ukrainian lexicon from NRC and save it as {ukrainian_emotions_path()}"


def read_ukrainian_emotions() -> dict[str, set[str]]:
    """Read NRC's translation, where one word may stand for several English ones."""
    require(ukrainian_emotions_path().exists(), ukrainian_emotions_remedy())
    emotions: dict[str, set[str]] = {}
    for word, *flags in read_table(ukrainian_emotions_path(), ["Ukrainian Word", *EMOTIONS]).to_numpy():
        flagged = [emotion for emotion, flag in zip(EMOTIONS, flags, strict=True) if flag == "1"]
        emotions.setdefault(word.lower(), set()).update(flagged)
    return emotions
