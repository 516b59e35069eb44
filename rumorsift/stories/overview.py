"""A run's stories as they stand, apart from its folder."""

from pathlib import Path

import pandas as pd

from rumorsift.learner.own_posts import pool_posts
from rumorsift.learner.sentences import in_words
from rumorsift.store.ledger import Ledger
from rumorsift.stories.copies import Copies
from rumorsift.stories.sentences import as_title
from rumorsift.stories.summary import described_rows, period_of, summarise

POST_COLUMNS = ["story", "claim", "text", "author", "time", "shares", "url", "label", "guess", "chance"]
STORY_COLUMNS = ["title", "size", "authors", "main_authors", "began", "recent", "before", "growth", "rising"]
STORY_COLUMNS += ["share", "labelled", "found", "scored", "flagged", "claim", "repeats", "timeline"]


class Stories:
    """What ``find_stories`` returns. It reads the folder once, and changes nothing there.

    Attributes:
        title: The name of the posts' file.
        claims: The known claims that some post repeats, by id.
        period: When the posts start and end, if any has a time.
    """

    def __init__(self, folder: Path, ledger: Ledger, copies: Copies, title: str) -> None:
        stored, task = ledger.stories, ledger.task
        assert task
        stories = pd.Series(stored.by_post(), dtype=int)
        copies.update()
        texts = pool_posts(ledger, 0, ledger.posts.count())["text"]
        rows = described_rows(folder, ledger, copies.frame, stories[stories.index.isin(texts.index)])
        self.rows = rows.assign(text=rows["post"].map(texts).astype("str"))
        self.period = period_of(rows)
        summary = summarise(rows, stored.typical_posts(), task.positive, self.period)
        self.summary = summary.assign(title=summary["typical"].map(texts).map(as_title))
        self.title, self.positive, self.encoder = title, task.positive, ledger.story_encoder
        self.claims, self.claim_count = stored.find_claims(rows["claim"].dropna()), stored.claim_count()
        self.unmatched = ledger.posts.count() - stored.matched_posts() if self.claim_count else 0
        self.answers = {id_: answer for id_, answer in ledger.answers().items() if id_ in texts.index}
        self.disputes, self.notes = len(ledger.disputes()), ledger.post_notes()
        self.estimate = in_words(last) if (last := ledger.current_round()) else ""
        self.unlearnt = ledger.unlearnt()
        self.is_benchmark = bool(ledger.is_benchmark)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each story by its id, the largest first."""
        return self.summary.assign(began=_as_times(self.summary["began"]))[STORY_COLUMNS]

    @property
    def posts(self) -> pd.DataFrame:
        """A row for each id in the table, including the ids of copies."""
        return self.rows.assign(time=_as_times(self.rows["seconds"])).set_index("id")[POST_COLUMNS]


def _as_times(seconds: pd.Series) -> pd.Series:
    return pd.to_datetime(seconds.round(), unit="s", utc=True, errors="coerce")
