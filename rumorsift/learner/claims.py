"""A run's claims, as a script or a notebook uses them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from rumorsift.learner.cycle import Cycle
from rumorsift.learner.fitter import Fitter
from rumorsift.learner.story_keeper import StoryKeeper
from rumorsift.stories.claims.export import claims_table
from rumorsift.stories.claims.model import ClaimModel
from rumorsift.stories.claims.reach import Reach
from rumorsift.stories.claims.tally import Tally
from rumorsift.stories.period import as_times, period_of
from rumorsift_core.errors import InputError, require
from rumorsift_core.run.claim_records import ClaimChange, ClaimRecord
from rumorsift_core.run.posts import as_table
from rumorsift_core.run.questions import require_count
from rumorsift_core.run.run import Run

POST_COLUMNS = ["text", "author", "time", "url", "confirmed", "label", "guess", "story"]


class Claims:
    """The claims that a run's people follow. It is ``learner.claims``.

    Going through it gives each ``Claim``, the oldest first, and ``claims[3]`` gives the one with that id.
    """

    def __init__(self, cycle: Cycle, fitter: Fitter, refit: Callable[[], bool]) -> None:
        self._cycle = cycle
        self._keeper = StoryKeeper(cycle, fitter.device, refit)

    def __iter__(self) -> Iterator["Claim"]:
        return iter([Claim(self._keeper, id_) for id_ in self._cycle.run.ledger.claims.records()])

    def __len__(self) -> int:
        return len(self._cycle.run.ledger.claims.records())

    def __getitem__(self, id_: int) -> "Claim":
        return Claim(self._keeper, self._cycle.run.claims.record(id_).id)

    def add(
        self,
        wording: str | None = None,
        *,
        verdict: str | None = None,
        url: str | None = None,
        notes: str | None = None,
        story: int | None = None,
        fact_check: str | None = None,
        who: str = "me",
    ) -> "Claim":
        """Make a claim, and return it.

        Args:
            wording: What it claims. By default it is the story's title, or the fact-check's claim.
            verdict: Its rating, as free text.
            url: Where its fact-check is published.
            notes: Anything else.
            story: The id of a story, whose posts are attached to it.
            fact_check: The id of a known fact-check, which gives whatever is left out above.
            who: The person who makes it.
        """
        with _changing(self._cycle.run) as run:
            posts = []
            if story is not None:
                posts = self._keeper.posts_in(story)
                if wording is None and fact_check is None:
                    wording = self._keeper.stories().summary.loc[story, "title"]
            fields = _given(wording=wording, verdict=verdict, url=url, notes=notes)
            change = run.claims.add(fields, who, fact_check, posts)
        return Claim(self._keeper, change.claim)

    def table(self) -> pd.DataFrame:
        """Return each claim's record and figures by its id, in the order of the queue."""
        if not len(self):
            return claims_table([], {})
        stories = self._keeper.stories()
        return claims_table(stories.queue, stories.reaches)

    def history(self) -> pd.DataFrame:
        """Return every change by its number, with its ``claim``, ``action``, ``who``, ``when`` and ``is_undone``."""
        changes = pd.DataFrame(self._cycle.run.ledger.claims.changes(), columns=ClaimChange._fields)
        return changes.set_index("number")

    def undo(self, change: int | None = None, who: str = "me") -> None:
        """Take back one person's last change to any claim, or the change with that number in the ``history``."""
        with _changing(self._cycle.run) as run:
            changes = run.ledger.claims.changes()
            if change is None:
                made = [change for change in changes if change.who == who and not change.is_undone]
                require(made, f"{who} has made no change to a claim that could be undone")
                change = made[-1].number
            numbers = [change.number for change in changes]
            require(change in numbers, f"There is no change {change!r:.60}")
            run.claims.undo(int(change))


class Claim:
    """One of ``learner.claims``. It always shows the claim as it is now. Each change is saved under the name ``who``.

    Attributes:
        id: Its number, which never changes.
    """

    def __init__(self, keeper: StoryKeeper, id_: int) -> None:
        self.id = id_
        self._keeper = keeper

    def __repr__(self) -> str:
        record = self._run.ledger.claims.with_deleted().get(self.id)
        if record is None or record.is_deleted:
            return f"Claim({self.id}, deleted)"
        return f"Claim({self.id}, {record.wording!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Claim) and (other._keeper, other.id) == (self._keeper, self.id)

    def __hash__(self) -> int:
        return self.id

    @property
    def wording(self) -> str:
        """What it claims."""
        return self._record.wording

    @property
    def verdict(self) -> str:
        """Its rating, or an empty string while it is unchecked."""
        return self._record.verdict

    @property
    def url(self) -> str:
        """Where its fact-check is published."""
        return self._record.url

    @property
    def notes(self) -> str:
        """What people have noted of it."""
        return self._record.notes

    @property
    def done(self) -> bool:
        """Whether the desk has finished with it."""
        return self._record.done

    def query(self, count: int = 1) -> pd.DataFrame:
        """Return the posts to ask about next, indexed by id: is each about this claim?

        One at a time teaches most, since each answer then has a say in the next question.
        """
        require_count(count)
        run = self._run
        with run.locked():
            model = ClaimModel(self._keeper.pool(), self._record, run.ledger.claims.answers(self.id))
            return as_table(run.ledger.posts, model.questions(int(count)))

    def teach(self, answers: Mapping[Any, bool | None] | pd.Series, who: str = "me") -> None:
        """Say, by post id, whether each post is about this claim. One that denies it is about it too.

        True attaches a post, False detaches it, and None skips it. These answers are not labels.
        """
        require(isinstance(answers, Mapping | pd.Series), 'Give the answers by id, as in {"17": True}')
        with _changing(self._run) as run:
            by_post = run.by_post(answers, _as_answer, "answers")
            if by_post:
                run.claims.answer(self.id, by_post, who)

    def posts(self) -> pd.DataFrame:
        """Return the posts that are about it, with their copies, indexed by id and the earliest first.

        A post is ``confirmed`` if a person has said so of that very post. Its ``label``, or else the model's
        ``guess``, says whether it is misinformation.
        """
        ledger = self._run.ledger
        rows = self._rows()
        period = period_of(rows)
        rows = rows[rows["post"].isin(ledger.claims.posts(self.id)) & rows["story"].notna()]
        rows = rows.sort_values("seconds", kind="stable")
        texts = ledger.posts.texts(rows["post"].unique())
        confirmed = [post for post, answer in ledger.claims.answers(self.id).items() if answer.is_confirmed]
        rows = rows.assign(
            text=rows["post"].map(texts).astype("str"),
            time=as_times(rows["seconds"], period),
            confirmed=rows["post"].isin(confirmed),
        )
        return rows.set_index("id")[POST_COLUMNS]

    def reach(self) -> Reach:
        """Return how many posts spread it, with a range, and when. If too little is known, it says what would tell."""
        ledger = self._run.ledger
        rows = self._rows()
        return Tally(rows, ledger.positive, period_of(rows)).count(ledger, self.id).reach

    def update(
        self,
        wording: str | None = None,
        *,
        verdict: str | None = None,
        url: str | None = None,
        notes: str | None = None,
        done: bool | None = None,
        who: str = "me",
    ) -> None:
        """Rename it, or change any other part that is given. An empty string removes a verdict, a link or the notes."""
        with _changing(self._run) as run:
            run.claims.edit(self.id, _given(wording=wording, verdict=verdict, url=url, notes=notes, done=done), who)

    def attach(self, story: int, who: str = "me") -> None:
        """Give it the posts that a story has now, apart from any that somebody has said are not about it."""
        with _changing(self._run) as run:
            run.claims.attach(self.id, self._keeper.posts_in(story), who)

    def detach(self, story: int, who: str = "me") -> None:
        """Take from it the posts that a story has now."""
        with _changing(self._run) as run:
            run.claims.detach(self.id, self._keeper.posts_in(story), who)

    def merge(self, other: "Claim", who: str = "me") -> None:
        """Make another claim part of this one, with its wording, answers and notes."""
        require(isinstance(other, Claim) and other._keeper is self._keeper, "Give another of this learner's claims")
        with _changing(self._run) as run:
            self._keeper.seek([self.id, other.id])  # a no to one must not take a post from the other
            run.claims.merge(self.id, other.id, who)

    def delete(self, who: str = "me") -> None:
        """Delete it. Its posts stay in the pool."""
        with _changing(self._run) as run:
            run.claims.delete(self.id, who)

    @property
    def _run(self) -> Run:
        return self._keeper.run

    @property
    def _record(self) -> ClaimRecord:
        return self._run.claims.record(self.id)

    def _rows(self) -> pd.DataFrame:
        """Bring the scores and its guesses up to date, and return the pool's ``described_rows``."""
        self._keeper.refit()
        return self._keeper.rows_for(self._record.id)


@contextmanager
def _changing(run: Run) -> Iterator[Run]:
    with run.locked():
        run.catch_up()
        yield run


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _as_answer(id_: Any, written: Any) -> bool | None:
    if pd.api.types.is_scalar(written) and pd.isna(written):
        return None
    if isinstance(written, bool | int | float | np.bool_ | np.number) and written in (0, 1):
        return bool(written)
    raise InputError(f"Post {id_} got {written!r:.60}: give True, False, or None to skip it")
