"""Labels from earlier events, as the source of a new one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from rumorsift_core.duplicates import wording_key
from rumorsift_core.errors import require
from rumorsift_core.labels import Name, find_class
from rumorsift_core.posts import one_spelling
from rumorsift_core.reading.contents import ContentsReader
from rumorsift_core.reading.files import Files
from rumorsift_core.reading.sources import Reading

MAX_POSTS = 20_000


@dataclass(frozen=True)
class EarlierLabels:
    """What ``data.source`` holds.

    Attributes:
        name: The table's or the folder's name, for messages.
        posts: Each post's text, label and event.
        positive: The class that is misinformation, if that is known.
    """

    name: str
    posts: list[tuple[str, str, str]]
    positive: str | None

    @property
    def classes(self) -> list[str]:
        return sorted({label for _, label, _ in self.posts})

    def spelling(self, classes: Sequence[str], positive: str | None) -> dict[str, str]:
        """Return the new event's class for each of these that it has. Two classes may go by other names there."""
        own = self.classes
        by_name = {name: found for name in own if (found := find_class(name, classes))}
        if len(by_name) < len(own) == len(classes) == 2 and self.positive in own and positive:
            other = next(name for name in classes if name != positive)
            return {name: positive if name == self.positive else other for name in own}
        return by_name

    def respelt(self, classes: Sequence[str], positive: str | None) -> "EarlierLabels":
        """Return the labels that the new event has classes for, under its names."""
        spelling = self.spelling(classes, positive)
        posts = [(text, spelling[label], event) for text, label, event in self.posts if label in spelling]
        return EarlierLabels(self.name, posts, spelling.get(self.positive or ""))

    def notes(self, classes: Sequence[str], positive: str | None) -> list[str]:
        """Say how the labels will be used, or refuse them if they cannot be."""
        spelling = self.spelling(classes, positive)
        require(len(self.classes) > 1, f"The source {self.name} needs labelled posts of two classes or more")
        require(
            len(set(spelling.values())) > 1,
            f"The source {self.name} has the classes {', '.join(self.classes[:10])}, but these posts have "
            f"{', '.join(classes[:10])}: give them the same names",
        )
        count = sum(label in spelling for _, label, _ in self.posts)
        sample = f", of which a random {MAX_POSTS:,} are used" if count > MAX_POSTS else ""
        notes = [f"The source {self.name} has {count:,} labelled posts{sample}."]
        notes += [f"Its {old!r} counts as {new!r}." for old, new in spelling.items() if not find_class(old, [new])]
        notes += [f"Its {old!r} is no class here, and is left out." for old in self.classes if old not in spelling]
        return [" ".join(notes[:10])]

    def as_posts(self, classes: Sequence[str], positive: str | None) -> pd.DataFrame:
        """Return the posts under the new event's classes, with ids and domains that are not its own."""
        posts = pd.DataFrame(self.respelt(classes, positive).posts, columns=["text", "label", "domain"], dtype="str")
        # A model learns from the contrast within each domain, and a publisher's posts may all be of one class.
        domains = posts["domain"].where(posts.groupby("domain")["label"].transform("nunique") > 1, "")
        posts = posts.assign(wording=posts["text"].map(wording_key), domain="source " + domains)
        # A wording is a hash, so the first ones are a random sample.
        posts = posts.drop_duplicates("wording").sort_values("wording")[:MAX_POSTS]
        return posts.assign(time="", split="").set_axis("source#" + posts["wording"].rename(None))


RunReader = Callable[[Path], EarlierLabels | None]
"""Returns the labels of a run's folder, or None if the path is no such folder."""


def read_earlier(
    files: Files, reading: Reading, classes: Sequence[Name] | None, positive: Name | None, read_run: RunReader
) -> EarlierLabels:
    """Return the labels of a run's folder or of a table. ``classes`` and ``positive`` are the new event's, if known."""
    if files.first and (run := read_run(Path(files.first).expanduser())):
        return run
    contents = ContentsReader(files, reading, known_classes=classes).read()
    require(contents.read.has("label"), f"The source {files.title} has no column called label")
    posts, rows = contents.corpus.posts, contents.unmerged.posts
    posts = posts.assign(domain=one_spelling(rows["domain"][~rows.index.duplicated()]))[posts["label"].ne("")]
    named = None if positive is None else find_class(positive, contents.classes)
    found = posts[["text", "label", "domain"]].itertuples(index=False, name=None)
    return EarlierLabels(files.title, list(found), named or contents.positive)
