"""A run's stories as they stand, apart from its folder."""

from collections.abc import Mapping, Set
from itertools import chain

import pandas as pd

from rumorsift.stories.claims.queue import in_queue_order
from rumorsift.stories.claims.tally import Tally
from rumorsift.stories.copies import Copies
from rumorsift.stories.period import as_times, period_of
from rumorsift.stories.summary import described_rows, summarise
from rumorsift_core.run.advisers import track_records
from rumorsift_core.run.estimates import in_words
from rumorsift_core.run.fact_checks import FactCheck
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.nearness import unscored_posts
from rumorsift_core.run.pools import pool_posts
from rumorsift_core.run.scores import has_lost_scores
from rumorsift_core.titles import as_title

SHORT_LIST = 50
"""Up to this many known fact-checks were probably chosen for these posts, so one that none repeats is news."""
POST_COLUMNS = ["story", "claim", "text", "author", "time", "shares", "url", "label", "disputed", "guess", "chance"]
STORY_COLUMNS = [
    "title",
    "size",
    "authors",
    "main_authors",
    "began",
    "recent",
    "before",
    "growth",
    "rising",
    "new",
    "share",
    "share_low",
    "share_high",
    "labelled",
    "found",
    "scored",
    "flagged",
    "claim",
    "repeats",
    "timeline",
]


class Stories:
    """What ``find_stories`` returns. It reads the folder once, and changes nothing there.

    Args:
        hidden: Posts whose labels, notes and scores the reader may not see. They count as having none. If there
            are any, all of the model's guesses are left out too, since it has learnt those labels.

    Attributes:
        title: The name of the posts' file.
        claims: The known claims that some post repeats, by id. Each is the latest of its ``checks``.
        period: When the posts start and end, if any has a time.
        queue: The records of the desk's own claims, those that are unchecked and spreading first.
        reaches: Each of those claims' ``Reach``, by its id.
    """

    def __init__(self, ledger: Ledger, copies: Copies, title: str, hidden: Set[str] = frozenset()) -> None:
        stored = ledger.stories
        stories = pd.Series(stored.by_post(), dtype=int)
        copies.update()
        texts = pool_posts(ledger)["text"]
        rows = described_rows(ledger, copies.frame, stories[stories.index.isin(texts.index)], hidden)
        if hidden:  # with few labels, the guesses in any story can hint at a hidden one
            rows = rows.assign(guess=None, chance=float("nan"), vouched=False).astype({"guess": "str"})
        self.rows = rows.assign(text=rows["post"].map(texts).astype("str"))
        self.period = period_of(rows)
        summary = summarise(rows, stored.typical_posts(), ledger.positive, self.period)
        self.summary = summary.assign(title=summary["typical"].map(texts).map(as_title))
        self.title = title
        self.positive = ledger.positive
        self.encoder = ledger.story_encoder
        self.is_benchmark = bool(ledger.is_benchmark)

        self.checks = stored.checks_of(rows["claim"].dropna().unique())
        self.claims = {id_: checks[0] for id_, checks in self.checks.items()}
        self.claim_count = stored.fact_check_count()
        self.unmatched = 0
        if self.claim_count:
            self.unmatched = ledger.posts.count() - stored.matched_posts()

        tally = Tally(rows, ledger.positive, self.period)
        records = ledger.claims.records()
        counted = {claim: tally.count(ledger, claim) for claim in records}
        self.reaches = {claim: one.reach for claim, one in counted.items()}
        self.queue = in_queue_order(records.values(), self.reaches)
        self.examples = {claim: tally.example(one) for claim, one in counted.items()}
        self.covered = tally.covered_stories(counted.values())
        self.unrepeated = _unrepeated(ledger, self.checks)

        self.hidden = len(hidden)
        self.answers = {id_: answer for id_, answer in ledger.answers.standing().items() if id_ not in hidden}
        self.notes = {id_: notes for id_, notes in ledger.post_notes.all().items() if id_ not in hidden}
        self.disputes = dict(ledger.answers.disputes())
        self.estimate = _estimate_in_words(ledger, len(texts), hidden)
        self.advisers = track_records(ledger, hidden)
        self.has_lost_scores = not rows["guess"].count() and has_lost_scores(ledger)
        self.unlearnt = ledger.unlearnt()

    @property
    def table(self) -> pd.DataFrame:
        """A row for each story by its id, the largest first."""
        return self.summary.assign(began=as_times(self.summary["began"], self.period))[STORY_COLUMNS]

    @property
    def posts(self) -> pd.DataFrame:
        """A row for each id in the table, including the ids of copies."""
        return self.rows.assign(time=as_times(self.rows["seconds"], self.period)).set_index("id")[POST_COLUMNS]


def _unrepeated(ledger: Ledger, repeated: Mapping[str, list[FactCheck]]) -> list[FactCheck]:
    """Return the known fact-checks that no post was matched with, if the list is short."""
    if ledger.stories.fact_check_count() > SHORT_LIST:
        return []
    found = set(chain.from_iterable(repeated.values()))
    return [check for check in ledger.stories.fact_checks() if check not in found]


def _estimate_in_words(ledger: Ledger, pool_size: int, hidden: Set[str]) -> str:
    last_round = ledger.current_round()
    if not last_round:
        return ""
    unscored = 0
    if not ledger.is_benchmark:
        unscored = unscored_posts(last_round, pool_size)
    return in_words(last_round, unscored, is_awaited=bool(ledger.picks.checks(hidden)))
