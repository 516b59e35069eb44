"""From the ledger's guesses and answers to each claim's reach. It needs no model."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rumorsift.stories.claims.chart import chart_of
from rumorsift.stories.claims.counts import Count, about_chances, class_chances, count_of
from rumorsift.stories.claims.reach import MIN_ANSWERS, Need, Reach
from rumorsift.stories.growth import MIN_BURST, WINDOWS, Period
from rumorsift_core.duplicates import links_of
from rumorsift_core.run.claim_records import UNKEPT_LEANING, ClaimAnswer, leanings_of
from rumorsift_core.run.details import details_of
from rumorsift_core.run.ledger import Ledger

NAMED_SPREADERS = 10


class Counted(NamedTuple):
    """A claim's reach, and the positions and leanings of its listed posts."""

    reach: Reach
    listed: np.ndarray
    leanings: np.ndarray


class Tally:
    """The pool's rows as arrays, in which any claim is counted quickly.

    Args:
        rows: Some ``described_rows``. Those that have no story are not of the pool.
        positive: The misinformation class.
        period: That of the rows.
    """

    def __init__(self, rows: pd.DataFrame, positive: str | None, period: Period | None) -> None:
        rows = rows.dropna(subset="story")
        self._has_positive = positive is not None
        self._period = period
        self._row_posts, ids = pd.factorize(rows["post"])
        self._ids = ids.astype(object)
        self._row_authors, self._authors = pd.factorize(rows["author"].replace("", None))
        self._row_stories = rows["story"].to_numpy(int)
        self._row_seconds = rows["seconds"].to_numpy(float)
        self._copies = np.bincount(self._row_posts).astype(float)

        posts = rows.drop_duplicates("post")
        self._is_labelled = posts["label"].notna().to_numpy()
        self._is_hidden = posts["hidden"].to_numpy(bool)
        self._is_found = posts["label"].eq(positive).to_numpy()
        self._is_known = self._is_labelled | posts["vouched"].to_numpy(bool)
        self._chances = np.where(self._is_labelled, self._is_found, posts["chance"].fillna(0.5))

    def count(self, ledger: Ledger, claim: int) -> Counted:
        """Count a claim as the ledger has it."""
        claims = ledger.claims
        answers = claims.answers(claim)
        leanings = self._leanings(claims.guesses(claim), answers)
        is_listed = leanings > 0
        judged = [answer.is_about for answer in answers.values() if answer.is_judged]
        needs: Need | None = "time"
        if claims.is_sought(claim):
            needs = self._needs(leanings, judged)

        about = None
        spreading = None
        chances_about = is_listed.astype(float)
        if needs in ("a class", "labels", None):
            about, chances_about = self._count(leanings, np.ones(len(leanings), bool), np.ones(len(leanings)), 0)
        chances = chances_about
        if needs is None:
            labels = int((self._is_labelled & is_listed).sum())
            spreading, chances = self._count(leanings, self._is_labelled, self._chances, labels)

        reach = Reach(
            posts=int(self._copies[is_listed].sum()),
            about=about,
            spreading=spreading,
            accounts=self._accounts(chances, spreading or about),
            spreaders=self._spreaders(ledger, answers),
            needs=needs,
            answers=len(judged),
            awaited=int((self._is_hidden & is_listed).sum()),
            **self._times(is_listed, chances_about, chances, spreading),
        )
        return Counted(reach, np.flatnonzero(is_listed), leanings[is_listed])

    def example(self, claim: Counted) -> str | None:
        """Return the post that most surely spreads a claim or, if none seems to, is most surely about it."""
        if not len(claim.listed):
            return None
        chances = self._chances[claim.listed]
        spreading = claim.leanings.clip(max=1) * np.where(chances > 0.5, chances, 0)
        order = np.lexsort([claim.leanings, spreading])
        return self._ids[claim.listed[order[-1]]]

    def covered_stories(self, claims: Iterable[Counted]) -> list[int]:
        """Return the stories of which at least half the rows are about some claim."""
        is_covered = np.zeros(len(self._ids), bool)
        for claim in claims:
            is_covered[claim.listed] = True
        shares = pd.Series(is_covered[self._row_posts]).groupby(self._row_stories).mean()
        return shares.index[shares >= 0.5].tolist()

    def _leanings(self, guesses: Mapping[str, float], answers: Mapping[str, ClaimAnswer]) -> np.ndarray:
        """Return each post's, ``[N]``. It is infinite where a person has decided, and above 0 if it is listed."""
        leanings = np.full(len(self._ids), float(UNKEPT_LEANING))
        self._put(leanings, leanings_of(guesses, answers))
        return leanings

    def _put(self, values: np.ndarray, by_post: Mapping[str, float]) -> None:
        places = self._ids.get_indexer(list(by_post))
        given = np.array(list(by_post.values()))
        values[places[places >= 0]] = given[places >= 0]

    def _needs(self, leanings: np.ndarray, judged: list[bool | None]) -> Need | None:
        is_listed = leanings > 0
        if len(judged) < MIN_ANSWERS and np.isfinite(leanings).any():
            return "answers"
        # The questions seek the claim's edge, so nothing but yes shows that they have not reached it.
        if all(judged) and (np.isfinite(leanings) & ~is_listed).any():
            return "a no"
        if not self._has_positive:
            return "a class"
        is_known = 2 * self._copies[is_listed & self._is_known].sum() >= self._copies[is_listed].sum()
        if is_listed.any() and not (is_known and self._is_labelled[is_listed].any()):
            return "labels"
        return None

    def _count(
        self, leanings: np.ndarray, is_certain: np.ndarray, chances: np.ndarray, labels: int
    ) -> tuple[Count, np.ndarray]:
        """Count the claim's posts that have these ``[N]`` chances of some kind. Return each one's joint chance too."""
        is_kept = leanings > UNKEPT_LEANING
        about = about_chances(leanings[is_kept])
        kind = class_chances(chances[is_kept], is_certain[is_kept], labels)
        least = self._copies[(leanings == np.inf) & (chances == 1) & is_certain].sum()
        most = self._copies[(leanings > -np.inf) & ((chances > 0) | ~is_certain)].sum()
        joint = np.zeros(len(leanings))
        joint[is_kept] = np.median(about, axis=0) * np.median(kind, axis=0)
        return count_of(about, kind, self._copies[is_kept], least, most), joint

    def _accounts(self, chances: np.ndarray, posts: Count | None) -> int | None:
        """Return how many authors are expected to have a post that counts, given each post's chance of that."""
        if not len(self._authors):
            return None
        has_author = self._row_authors >= 0
        log_misses = np.log1p(-chances[self._row_posts[has_author]].clip(max=1 - 1e-9))
        accounts = round(-np.expm1(np.bincount(self._row_authors[has_author], log_misses)).sum())
        if posts:
            return min(accounts, posts.estimate)
        return accounts

    def _spreaders(self, ledger: Ledger, answers: Mapping[str, ClaimAnswer]) -> list[str]:
        """Name the authors of what people have judged. A copy that has another link may well be a debunk."""
        confirmed = pd.Index([post for post, answer in answers.items() if answer.is_confirmed], object)
        found = confirmed.intersection(self._ids[self._is_found]).tolist()
        links = {post: links_of(text) for post, text in ledger.posts.texts(found).items()}
        rows = [row for row in ledger.posts.find_rows("post", found) if row.links == links.get(row.post or "")]
        roles = ledger.roles
        authors = Counter(details_of(row, roles)["author"] for row in rows)
        authors.pop("", None)
        return [author for author, _ in authors.most_common(NAMED_SPREADERS)]

    def _times(
        self, is_listed: np.ndarray, about: np.ndarray, counted: np.ndarray, spreading: Count | None
    ) -> dict[str, Any]:
        """Return the fields of a ``Reach`` that rest on the times.

        Args:
            is_listed: Whether each post is listed, ``[N]``.
            about: Each post's chance of being about the claim, ``[N]``.
            counted: Its chance of spreading it, or ``about`` again if there is no count of those.
            spreading: That count.
        """
        period = self._period or Period(np.nan, np.nan, None)
        seconds = self._row_seconds
        is_timed = (seconds >= period.start) & (seconds <= period.end)
        is_row_listed = is_listed[self._row_posts]
        spanned = seconds[is_timed & is_row_listed]
        is_shown = (seconds >= spanned.min(initial=np.inf)) & (seconds <= spanned.max(initial=-np.inf))
        shown = np.flatnonzero(is_shown & (about[self._row_posts] > 0))
        posts = self._row_posts[shown]
        recent = 0
        before = 0
        if period.window:
            ages = (period.end - seconds[shown]) // WINDOWS[period.window]
            recent = round(counted[posts][ages == 0].sum())
            before = round(counted[posts][ages == 1].sum())
        chart = chart_of(seconds[shown], about[posts], counted[posts] * (spreading is not None), period.has_zone)
        # With a wide range, middling scores add up on the busiest day, which may have no spreader at all.
        if chart and spreading and spreading.high - spreading.low < spreading.estimate:
            chart = chart._replace(peaks_by_spread=True)
        return {
            "recent": recent,
            "before": before,
            "window": period.window,
            "is_rising": recent >= max(MIN_BURST, 2 * before),
            "untimed": int((is_row_listed & ~is_timed).sum()),
            "chart": chart,
        }
