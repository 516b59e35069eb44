"""Labels from earlier events, as the source of a new one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import pandas as pd
from pydantic import Field

from rumorsift_core.duplicates import wording_key
from rumorsift_core.errors import require
from rumorsift_core.labels import Name, find_class
from rumorsift_core.positive import Positive, names_in
from rumorsift_core.posts import one_spelling
from rumorsift_core.reading.contents import ContentsReader
from rumorsift_core.reading.files import Files
from rumorsift_core.reading.forgotten import Forgotten, contents_of
from rumorsift_core.reading.sources import Reading

MAX_POSTS = 20_000


@dataclass(frozen=True)
class EarlierLabels:
    """What ``data.source`` holds.

    Attributes:
        name: The table's or the folder's name, for messages.
        posts: Each post's text, label and event.
        positive: The class that is misinformation, if that is known.
        order: The classes as its run had them, which are the keys that people are used to. It is not stored.
    """

    name: str
    posts: list[tuple[str, str, str]]
    positive: str | None
    order: Annotated[tuple[str, ...], Field(exclude=True)] = ()

    @property
    def classes(self) -> list[str]:
        labels = {label for _, label, _ in self.posts}
        ordered = [name for name in self.order if name in labels]
        others = sorted(labels.difference(ordered))
        return ordered + others

    def spelling(self, classes: Sequence[str], positive: str | None) -> dict[str, str]:
        """Return the new event's class for each of these that it has."""
        return matched_classes(self.classes, self.positive, classes, positive)

    def respelt(self, classes: Sequence[str], positive: str | None) -> "EarlierLabels":
        """Return the labels that the new event has classes for, under its names."""
        spelling = self.spelling(classes, positive)
        posts = [(text, spelling[label], event) for text, label, event in self.posts if label in spelling]
        return EarlierLabels(self.name, posts, spelling.get(self.positive or ""))

    def without(self, forgotten: Forgotten) -> "EarlierLabels":
        """Return the labels of the posts that are not forgotten."""
        if not forgotten:
            return self
        posts = [(text, label, event) for text, label, event in self.posts if not forgotten.covers(contents_of(text))]
        return replace(self, posts=posts)

    def require_usable(self, classes: Sequence[str], positive: str | None) -> None:
        """Refuse labels that cannot teach a model these classes."""
        require(len(self.classes) > 1, f"The source {self.name} needs labelled posts of two classes or more")
        require(
            len(set(self.spelling(classes, positive).values())) > 1,
            f"The source {self.name} has the classes {', '.join(self.classes[:10])}, but these posts have "
            f"{', '.join(classes[:10])}: give them the same names",
        )

    def note(self, classes: Sequence[str], positive: str | None) -> str:
        """Say how the labels will be used."""
        spelling = self.spelling(classes, positive)
        count = sum(label in spelling for _, label, _ in self.posts)
        opening = f"The source {self.name} has {count:,} labelled posts"
        if count > MAX_POSTS:
            opening += f", of which a random {MAX_POSTS:,} are used"
        renamed = [f"Its {old!r} counts as {new!r}." for old, new in spelling.items() if not find_class(old, [new])]
        lost = [f"Its {old!r} is no class here, and is left out." for old in self.classes if old not in spelling]
        sentences = [f"{opening}.", *renamed, *lost]
        return " ".join(sentences[:10])

    def as_posts(self, classes: Sequence[str], positive: str | None) -> pd.DataFrame:
        """Return the posts under the new event's classes, with ids and domains that are not its own."""
        posts = pd.DataFrame(self.respelt(classes, positive).posts, columns=["text", "label", "domain"], dtype="str")
        # A model learns from the contrast within each domain, and a publisher's posts may all be of one class.
        domains = posts["domain"].where(posts.groupby("domain")["label"].transform("nunique") > 1, "")
        posts = posts.assign(wording=posts["text"].map(wording_key), domain="source " + domains)
        # A wording is a hash, so the first ones are a random sample.
        posts = posts.drop_duplicates("wording").sort_values("wording")[:MAX_POSTS]
        return posts.assign(time="", split="").set_axis("source#" + posts["wording"].rename(None))


def matched_classes(
    labels: Sequence[str], positive_label: str | None, classes: Sequence[str], positive: str | None
) -> dict[str, str]:
    """Return the class for each of another event's labels that has one. Two classes may go by other names there."""
    by_name = {}
    for name in labels:
        namesake = find_class(name, classes)
        if namesake:
            by_name[name] = namesake
    are_pairs = len(labels) == len(classes) == 2
    if are_pairs and len(by_name) < 2 and positive_label and positive_label in labels and positive:
        other = next(name for name in classes if name != positive)
        return dict.fromkeys(labels, other) | {positive_label: positive}
    return by_name


def labels_of_table(
    files: Files, reading: Reading, classes: Sequence[Name] | None, positive: Positive | None
) -> EarlierLabels:
    """Return a table's labels. ``classes`` and ``positive`` are the new event's, if they are known."""
    contents = ContentsReader(files, reading, known_classes=classes).read()
    require(contents.read.has("label"), f"The source {files.title} has no column called label")
    rows = contents.unmerged.posts
    posts = contents.corpus.posts.assign(domain=one_spelling(rows["domain"][~rows.index.duplicated()]))
    labelled = posts.loc[posts["label"].ne(""), ["text", "label", "domain"]]
    named = None
    if positive is not None:
        namesakes = [find_class(name, contents.classes) for name in names_in(positive, contents.classes)]
        named = next(filter(None, namesakes), None)
    return EarlierLabels(files.title, list(labelled.itertuples(index=False, name=None)), named or contents.positive)


def about_unused_source(model: str) -> str:
    """Say that the model of this name ignores an earlier event's labels."""
    return f"{model} learns nothing from that source with these settings."
