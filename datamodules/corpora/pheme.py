"""PHEME: tweets from breaking news, labelled by journalists (Zubiaga et al., 2016; Kochkina et al., 2018)."""

import html
import json
import re
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import pandas as pd

from datamodules.base import PostsDataModule
from rumorsift_core.errors import InputError, require
from rumorsift_core.posts import Corpus, as_posts
from rumorsift_core.storage import Download, data_folder
from rumorsift_core.tables import read_table

CLASSES = ("non-rumour", "rumour")
FIVE_EVENTS = Download(
    "pheme/phemernrdataset.tar.bz2",
    "https://ndownloader.figshare.com/files/6453753",
    "md5:07f004eca867447d69c71e87be242d75",
)
# The first that is present is read.
FORMS = ("pheme.csv", "pheme-rnr-dataset", "all-rnr-annotated-threads", "*.tar*", "*.tgz", "pheme*.csv*")
SOURCE_TWEET = re.compile(
    r"(?:^|/)(?P<event>[^/]+?)(?:-all-rnr-threads)?/(?P<label>(?:non-)?rumour)s/(?P<id>\d+)/source-tweets?/\d+\.json$"
)
ARCHIVE_SUFFIXES = {".tar", ".tgz", ".bz2"}
MAX_TWEET_BYTES = 2**20


class PHEME(PostsDataModule):
    """The source tweets of PHEME.

    Args:
        target: The event to detect rumours in, or the start of its name. All others are the source.
        path: pheme.csv, or either published archive, packed or unpacked. By default it is looked for in the data
            folder, and downloaded if it is missing.
    """

    title = "PHEME"
    classes = CLASSES
    positive = "rumour"

    def __init__(self, target: str = "germanwings-crash", path: str | None = None, **kwargs: Any) -> None:
        super().__init__(target, **kwargs)
        self.path = path

    def read(self, with_source: bool) -> Corpus:
        path = self._locate()
        if path.is_dir():
            return Corpus(_from_tweets(_unpacked(path), path))
        if ARCHIVE_SUFFIXES.intersection(path.suffixes) or tarfile.is_tarfile(path):
            return Corpus(_from_tweets(_packed(path), path))
        return Corpus(read_compact(path))

    def _locate(self) -> Path:
        if self.path is None:
            return _find(data_folder() / "pheme") or FIVE_EVENTS.fetch()
        path = Path(self.path).expanduser()
        require(path.exists(), f"data.path {path} does not exist")
        return _find(path) or path


def read_compact(path: Path) -> pd.DataFrame:
    """Read the one-file form. Its ``veracity`` column gives the label away, so it is never read."""
    rows = read_table(path, ["id", "event", "label", "text"], ["created_at"])
    rows = rows.assign(
        domain=rows["event"].str.lower(),
        time=rows.get("created_at", ""),
        text=rows["text"].map(html.unescape).str.strip(),
    )
    return as_posts(rows, CLASSES, path)


def _find(folder: Path) -> Path | None:
    for form in FORMS:
        for path in sorted(folder.glob(form)):
            if not path.name.startswith("."):
                return path
    return None


def _unpacked(folder: Path) -> Iterator[tuple[str, IO[bytes]]]:
    for path in folder.absolute().glob("**/source-tweet*/*.json"):
        with path.open("rb") as file:
            yield path.as_posix(), file


def _packed(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield the archive's files without unpacking them. The compression is told from the content, not the name."""
    try:
        with tarfile.open(archive) as members:
            for member in members:
                if not member.isfile():
                    continue
                file = members.extractfile(member)
                if file is not None:
                    yield member.name, file
    except (tarfile.TarError, EOFError, OSError, zlib.error) as error:
        raise InputError(f"{archive} is damaged or incomplete: download it again") from error


def _from_tweets(files: Iterable[tuple[str, IO[bytes]]], origin: Path) -> pd.DataFrame:
    rows = {}
    for name, file in files:
        thread = SOURCE_TWEET.search(name)
        if thread is None:
            continue
        try:
            tweet = json.loads(file.read(MAX_TWEET_BYTES))
            text = html.unescape(tweet["text"])
            time = tweet.get("created_at", "")
        except (ValueError, KeyError, TypeError, EOFError, tarfile.TarError, zlib.error) as error:
            raise InputError(f"{origin}: {name} is damaged, or is not a tweet") from error
        text = text.replace("\r\n", "\n").replace("\r", "\n").strip()
        rows[name] = (thread["id"], text, thread["label"], thread["event"].lower(), time)
    require(rows, f"{origin} holds no PHEME threads (<event>/rumours/<id>/source-tweet/<id>.json)")
    columns = ["id", "text", "label", "domain", "time"]
    return as_posts(pd.DataFrame.from_dict(rows, orient="index", columns=columns), CLASSES, origin)
