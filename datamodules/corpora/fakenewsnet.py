"""FakeNewsNet: articles labelled by PolitiFact and GossipCop (Shu et al., 2020)."""

import json
from pathlib import Path
from typing import Literal, get_args

import pandas as pd

from datamodules.base import PostsDataModule
from rumorsift_core.errors import InputError, require
from rumorsift_core.links import LINK
from rumorsift_core.posts import Corpus, as_posts
from rumorsift_core.storage import Download, data_folder
from rumorsift_core.tables import read_table, read_text

Site = Literal["politifact", "gossipcop"]

CLASSES = ("real", "fake")
TITLES_URL = "https://raw.githubusercontent.com/KaiDMML/FakeNewsNet/654361e1c8d5baa751baf1dac5032df621652280/dataset"
# The address names a commit, which fixes the content of the three files whose sums are not known.
CHECKSUMS = {"politifact_fake.csv": "sha256:abe7fe7aad801b1e2ab5fc963cbd0881d9670190262ae3df85e91c3380bd004c"}


class FakeNewsNet(PostsDataModule):
    """The titles and bodies of one site's articles. For a model that uses a source, that is the other site.

    Args:
        site: The fact-checking site whose articles are the target.
        path: A folder with the compact files, the crawler's folders or the titles-only files; or one compact
            file. By default the data folder is used, and the titles are downloaded if it has nothing.
        test: The share of the articles held out for scoring.
        validation: The share held out for early stopping. Its labels are not counted in the budget.
        split: Whether the test articles are drawn at random or within each class. There is no chronological split,
            because the dates give the labels away.
    """

    title = "FakeNewsNet"
    classes = CLASSES
    positive = "fake"

    def __init__(
        self,
        site: Site = "politifact",
        path: str | None = None,
        test: float = 0.1,
        validation: float = 0.0,
        split: Literal["random", "stratified"] = "random",
    ) -> None:
        super().__init__(site, split, test, validation)
        self.path = path

    def read(self, with_source: bool) -> Corpus:
        if self.path is None:
            root = data_folder() / "fakenewsnet"
        else:
            root = Path(self.path).expanduser()
            require(root.exists(), f"data.path {root} does not exist")
        posts, notes = self._read_site(self.target, root)
        if not with_source or root.is_file() or _is_crawl(root):
            return Corpus(posts, notes)
        other = _other(self.target)
        source, source_notes = self._read_site(other, root)
        repeats = _wording(source["text"]).isin(_wording(posts["text"])) | source.index.isin(posts.index)
        if repeats.any():
            source_notes += (f"{other}: left out {repeats.sum()} articles that {self.target} has too.",)
        return Corpus(pd.concat([posts, source[~repeats]]).sort_index(), notes + source_notes)

    def _read_site(self, site: str, root: Path) -> Corpus:
        rows, origin, form = self._find_rows(site, root)
        other = _other(site)
        is_other_site = len(rows) > 0 and rows["id"].str.lower().str.startswith(other).all()
        require(not is_other_site, f"{origin} holds {other} articles: set data.site")
        # Only the wording goes on: ids, addresses and dates each tell the label.
        texts = rows["title"] + "\n" + rows["text"]
        texts = texts.map(lambda text: LINK.sub("http", text).strip())
        rows = rows.assign(text=texts, label=rows["label"].str.lower(), domain=site, time="")
        filled = rows[texts.ne("")].sort_values("id", kind="stable")
        wording = _wording(filled["text"])
        disputed = _has_both_labels(filled, wording) | _has_both_labels(filled, filled["id"])
        kept = filled[~disputed & ~wording.duplicated()]
        require(len(kept), f"{origin} has no usable {site} articles")
        empty_count = len(rows) - len(filled)
        duplicate_count = len(filled) - disputed.sum() - len(kept)
        note = (
            f"{site}: read {len(kept)} articles from {form}. Left out: {empty_count} empty, "
            f"{disputed.sum()} under both labels, {duplicate_count} duplicates."
        )
        return Corpus(as_posts(kept, CLASSES, origin), (note,))

    def _find_rows(self, site: str, root: Path) -> tuple[pd.DataFrame, Path, str]:
        """Return the columns ``id``, ``label``, ``title`` and ``text``, where they were, and in what form."""
        for path in (root / f"{site}.csv.gz", root / f"{site}.csv", root):
            if path.is_file():
                return read_table(path, ["id", "label", "title", "text"]), path, "a compact file, with bodies"
        for folder in (root / site, root / "fakenewsnet_dataset" / site, root):
            if _is_crawl(folder):
                return _read_crawl(folder), folder, "the crawler's folders, with bodies"
        titles = pd.concat([self._read_titles(site, label, root) for label in CLASSES])
        return titles, root, "the titles-only files, with no bodies"

    def _read_titles(self, site: str, label: str, root: Path) -> pd.DataFrame:
        name = f"{site}_{label}.csv"
        if self.path is None:
            Download(f"fakenewsnet/{name}", f"{TITLES_URL}/{name}", CHECKSUMS.get(name)).fetch()
        require((root / name).exists(), f"{root} has no {site}.csv.gz, no {site}/{label} folder and no {name}")
        titles = read_table(root / name, ["id", "title"]).assign(label=label, text="")
        return titles.rename(index=lambda line: f"{name}, line {line}")


def _is_crawl(folder: Path) -> bool:
    return any((folder / label).is_dir() for label in CLASSES)


def _read_crawl(folder: Path) -> pd.DataFrame:
    rows = {}
    for label in CLASSES:
        require((folder / label).is_dir(), f"{folder} has no {label} folder")
        for article in sorted(path for path in (folder / label).iterdir() if path.is_dir()):
            title, text = _read_article(article / "news content.json")
            rows[f"{label}/{article.name}"] = (article.name, label, title, text)
    return pd.DataFrame.from_dict(rows, orient="index", columns=["id", "label", "title", "text"], dtype="str")


def _read_article(path: Path) -> tuple[str, str]:
    """Return a crawled article's title and body."""
    if not path.exists():  # the crawler leaves no file for a page that it could not fetch
        return "", ""
    try:
        content = json.loads(read_text(path))
        title = content.get("title") or ""
        text = content.get("text") or ""
        return title.strip(), text.strip()
    except (ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or is not a crawled article") from error


def _has_both_labels(rows: pd.DataFrame, keys: pd.Series) -> pd.Series:
    """Return, for each row, whether the rows with its key disagree."""
    return rows.groupby(keys)["label"].transform("nunique") > 1


def _other(site: str) -> str:
    return next(other for other in get_args(Site) if other != site)


def _wording(texts: pd.Series) -> pd.Series:
    return texts.map(lambda text: " ".join(text.casefold().split()))
