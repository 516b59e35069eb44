"""Ukrainian Telegram news from 2022: the corpus of the OLTW-TEC paper (Lipianina-Honcharenko et al.)."""

from pathlib import Path
from typing import Literal

from datamodules.base import PostsDataModule
from rumorsift_core.duplicates import wording_key
from rumorsift_core.errors import require
from rumorsift_core.posts import Corpus, as_posts
from rumorsift_core.splits import SplitName
from rumorsift_core.storage import Download
from rumorsift_core.tables import read_table

CLASSES = ("real", "fake")
PUBLISHED = Download(
    "telegram/data_set_4.csv",
    "https://raw.githubusercontent.com/soph-ma/fake_news_ua/ea6afb1888da00b0bee98503c6c1414e3d09d5f4"
    "/src/data/data_set_4.csv",
    "sha256:a877fd69c7e613a1be4a6df9536fcc4c060e8cabed513c57aed2f8b00b596805",
)
FACT_CHECKER = r"(?i)(https?://)?([\w-]+\.)*voxukraine\.org(/|$)"


class Telegram(PostsDataModule):
    """Posts from Ukrainian news channels, and claims that were called fake.

    Args:
        labels: With checked, the only fakes are those that VoxCheck checked. With published, the set is used as it is.
            Most of its fakes are then whatever a pro-Kremlin channel called fake, which includes true reports.
        path: data_set_4.csv. By default it is looked for in the data folder, and downloaded if it is missing.
        split: Whether the test posts are drawn within each class, or at random. The posts have no dates.
        test: The share held out for scoring.
        validation: The share held out for early stopping. Its labels are not counted in the budget.
    """

    title = "Telegram"
    classes = CLASSES
    positive = "fake"
    language = "uk"

    def __init__(
        self,
        labels: Literal["checked", "published"] = "checked",
        path: str | None = None,
        split: SplitName = "stratified",
        test: float = 0.2,
        validation: float = 0.0,
    ) -> None:
        super().__init__(f"{labels} labels", split, test, validation)
        require(split != "chronological", "The Telegram posts have no dates, so data.split cannot be chronological")
        self.path = path
        self.checked = labels == "checked"

    def read(self, with_source: bool) -> Corpus:
        path = self._locate()
        rows = read_table(path, ["link", "text", "label"])
        labels = rows["label"].str.lower().replace({"true": "real", "false": "fake"})
        # Only fakes start with a colon, and the link names the label's source: a model sees neither.
        rows = rows.assign(text=rows["text"].str.replace(r"^[\s:]+", "", regex=True), label=labels)
        unchecked = labels.eq("fake") & ~rows["link"].str.match(FACT_CHECKER)
        if self.checked:
            rows = rows[~unchecked]
            warning = f"Left out {unchecked.sum()} rows marked fake that no fact-checker judged."
        else:
            warning = (
                f"No fact-checker judged {unchecked.sum()} of the rows marked fake, and some are true reports of war "
                "crimes. Use this model to reproduce the paper, never to flag posts."
            )
        filled = rows[rows["text"].ne("")]
        filled = filled.assign(id=filled["text"].map(wording_key), domain=self.target, time="")
        disputed = filled.groupby("id")["label"].transform("nunique") > 1
        kept = filled[~disputed].sort_values("text").drop_duplicates("id")
        require(kept["label"].nunique() > 1, f"{path} does not have both real posts and fakes that count")
        empty_count = len(rows) - len(filled)
        duplicate_count = len(filled) - disputed.sum() - len(kept)
        note = (
            f"Read {len(kept)} posts, {kept['label'].eq('fake').sum()} of them fake. Left out: "
            f"{empty_count} empty, {disputed.sum()} under both labels, {duplicate_count} duplicates."
        )
        return Corpus(as_posts(kept, CLASSES, path), (warning, note))

    def _locate(self) -> Path:
        if self.path is None:
            return PUBLISHED.fetch()
        return Path(self.path).expanduser()
