"""The record of a run: one SQLite file, from which the folder's other files are derived."""

from pathlib import Path
from typing import Any

from rumorsift_core.arithmetic import Arithmetic
from rumorsift_core.database import Fact, Record
from rumorsift_core.reading.earlier import EarlierLabels
from rumorsift_core.reading.forgotten import Forgotten
from rumorsift_core.run.advice import StoredAdvice
from rumorsift_core.run.answers import StoredAnswers
from rumorsift_core.run.changes import StoredChanges
from rumorsift_core.run.choices import ENCODER
from rumorsift_core.run.claim_records import StoredClaims
from rumorsift_core.run.facts import (
    Basis,
    Cost,
    Findings,
    Guesses,
    Leftovers,
    Logged,
    Map,
    PoolMark,
    Sizes,
    StoryEncoder,
)
from rumorsift_core.run.identity import Identity
from rumorsift_core.run.model import SavedModel
from rumorsift_core.run.notes import StoredNotes
from rumorsift_core.run.picks import StoredPicks
from rumorsift_core.run.posts import StoredPosts
from rumorsift_core.run.rounds import StoredRounds
from rumorsift_core.run.schema import FORMAT
from rumorsift_core.run.stories import StoredStories
from rumorsift_core.run.vectors import StoredVectors
from rumorsift_core.tables.sheet import Dialect
from rumorsift_core.task import Task


class Ledger(Record):
    """A run's tables and its single facts. Anyone may read it, but posts, classes and answers change through a Run."""

    # The settings
    config = Fact[dict[str, Any]](dict[str, Any], {})
    """All of them, in the form of a config."""
    identity = Fact[Identity | None](Identity | None)
    choices = Fact[dict[str, Any]](dict[str, Any], {})
    """Those that the user last asked for, by their dotted names. See ``choices.py``."""
    arithmetic = Fact[Arithmetic | None](Arithmetic | None)
    """What a precision of auto means for its encoders, as chosen where it first encoded."""
    budget = Fact[int | None](int | None)

    # The posts and their classes
    is_benchmark = Fact[bool | None](bool | None)
    """Whether the posts are a fixed corpus whose labels are hidden, or a user's own, which can grow."""
    data = Fact[Sizes | None](Sizes | None)
    task = Fact[Task | None](Task | None)
    added_classes = Fact[list[str]](list[str], [])
    """The classes that people added on the page, which no table or setting need name."""
    source = Fact[EarlierLabels | None](EarlierLabels | None)
    """The last ``data.source`` that a user's own run was given."""
    revision = Fact[int](int, 0)
    """Rises whenever a stored post, its vector, the source or a source post's label changes, or a post is forgotten."""
    row_arrivals = Fact[list[tuple[int, int]]](list[tuple[int, int]], [])
    """Pairs of a row's place and an arrival, which brought the rows from that place on."""
    is_live = Fact[bool](bool, False)
    """Whether posts with times have joined since the first label."""
    vector_width = Fact[int](int, 0)
    """How many numbers each post's own vector has, or 0 if the user has given none."""
    vector_revision = Fact[int](int, 0)
    """The ``revision`` at which a stored post last got another vector."""

    # Forgetting
    forgotten = Fact[Forgotten](Forgotten, {})
    erasures = Fact[int](int, 0)
    """How many times it has forgotten. Nothing that was read before this rose still holds."""
    leftovers = Fact[Leftovers | None](Leftovers | None)
    """It is there from when posts leave the ledger's tables until they have left every file."""

    # How its table is read
    roles = Fact[dict[int, dict[str, int]]](dict[int, dict[str, int]], {})
    """For each stored header's number, the position of each role's column."""
    dialect = Fact[Dialect](Dialect, Dialect())
    encoding = Fact[str | None](str | None)
    """The last ``data.encoding`` that it was given."""
    columns = Fact[dict[str, str]](dict[str, str], {})
    """The columns to read as if the user had named them, by role, if a benchmark's checksum depends on that."""

    # The last round
    model = Fact[SavedModel | None](SavedModel | None)
    learnt_entries = Fact[int | None](int | None)
    """How many entries of answers it had seen."""
    basis = Fact[Basis | None](Basis | None)
    guesses = Fact[list[Guesses]](list[Guesses], [])
    """Those of earlier rounds with the same basis."""
    first_picks = Fact[list[str]](list[str], [])
    """The posts to ask about before there is any round."""
    advice_columns = Fact[list[str]](list[str], [])
    """The columns of a user's own table that were last named as advice."""
    asked_again = Fact[list[str]](list[str], [])
    """The posts whose answers an edit has undone. They come before any pick, until they have another."""
    seeks_stories = Fact[bool](bool, False)
    """Whether the page asks about new stories, and not about what would teach the model most."""

    # For reports
    stopped = Fact[str | None](str | None)
    """Why the run ended, if it has."""
    notes = Fact[list[str]](list[str], [])
    setup = Fact[dict[str, Cost]](dict[str, Cost], {})
    """What each stage before the first round cost."""
    findings = Fact[Findings](Findings, {})
    map = Fact[Map | None](Map | None)
    logged = Fact[dict[str, Logged]](dict[str, Logged], {})
    """By W&B's entity and project."""

    # For stories
    story_encoder = Fact[StoryEncoder | None](StoryEncoder | None)
    claims_pool = Fact[PoolMark | None](PoolMark | None)
    """The posts among which every claim was last sought, if those were the same for all."""
    matcher = Fact[str](str, "")
    """A name for what matched the posts with the known claims."""

    def __init__(self, path: Path, create: bool = False) -> None:
        super().__init__(path, FORMAT, create)
        self.posts = StoredPosts(self)
        self.vectors = StoredVectors(self)
        self.answers = StoredAnswers(self)
        self.advice = StoredAdvice(self)
        self.post_notes = StoredNotes(self)
        self.changes = StoredChanges(self)
        self.picks = StoredPicks(self)
        self.rounds = StoredRounds(self)
        self.stories = StoredStories(self)
        self.claims = StoredClaims(self)

    @property
    def positive(self) -> str | None:
        """The class that is misinformation, if one is named."""
        task = self.task
        if task is None:
            return None
        return task.positive

    @property
    def target(self) -> str | None:
        """The event whose posts are the pool, if one is named."""
        task = self.task
        if task is None:
            return None
        return task.target

    @property
    def wanted_encoder(self) -> str | None:
        """The encoder that was last asked for, though a stand-in may have another."""
        return self.choices.get(ENCODER, "auto")

    def arguments(self, part: str) -> dict[str, Any]:
        """Return the recorded arguments of the ``model`` or the ``data``."""
        return self.config.get(part, {}).get("init_args", {})

    def timezone(self) -> str | None:
        """Return the ``data.timezone`` of the last round."""
        return self.arguments("data").get("timezone")

    def unlearnt(self) -> int:
        """Return how many labels, skips and undos have come since the last round, if there has been one."""
        learnt = self.learnt_entries
        if learnt is None:
            return 0
        return self.answers.count_after(learnt)

    def pool_mark(self) -> PoolMark:
        """Return how far the posts have come, for stories and claims."""
        return PoolMark(self.posts.count(), self.revision, self.target, self.story_encoder)

    def has_sought_claims(self) -> bool:
        """Return whether every post has its story, and every claim has guesses for these posts and its own answers."""
        return self.claims_pool == self.pool_mark() and all(map(self.claims.is_sought, self.claims.records()))

    def current_round(self) -> dict[str, Any]:
        """Return the last round's figures, unless they are of another misinformation class than the present one."""
        last = self.rounds.last()
        if last.get("positive") != self.positive:
            return {}
        return last
