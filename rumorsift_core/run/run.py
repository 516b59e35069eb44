"""The one owner of a run's posts, classes, answers, claims and questions."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import pandas as pd

from rumorsift_core.advice import Advice, opinions_in
from rumorsift_core.arithmetic import Arithmetic
from rumorsift_core.errors import require
from rumorsift_core.labels import find_class
from rumorsift_core.options import option
from rumorsift_core.run.advice import as_opinions
from rumorsift_core.run.answers import THE_TABLE
from rumorsift_core.run.claims import ClaimChanges
from rumorsift_core.run.classes import Classes
from rumorsift_core.run.derived import DerivedFiles
from rumorsift_core.run.facts import Basis, Findings, Guesses, Sizes
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.forgetting.erasure import Erasure
from rumorsift_core.run.forgetting.steps import finish_forgetting, forget
from rumorsift_core.run.identity import Identity
from rumorsift_core.run.intake import Intake, Kind
from rumorsift_core.run.model import SavedModel
from rumorsift_core.run.opening import finish_upgrade, open_ledger
from rumorsift_core.run.picks import Pick
from rumorsift_core.run.pools import FixedPosts, GrowingPosts, Posts
from rumorsift_core.run.posts import Post
from rumorsift_core.run.questions import Asking, Questions
from rumorsift_core.run.rounds import Prediction
from rumorsift_core.run.table import Habits, PostsTable
from rumorsift_core.snapshot import Snapshot

T = TypeVar("T")


class Outcome(NamedTuple):
    """All that a round leaves behind.

    Attributes:
        figures: Its number, label count, scores, steps and cost.
        entries: How many entries of answers it had seen.
        basis: What else its model rests on.
        sizes: How many posts it had.
        model: How to build its model, or None if the folder is to keep the one that it has.
        weights: That model's weights, as safetensors.
        strategy: What picked the next posts.
        picks: Those posts, the most wanted first, each with the class that is predicted for it.
        scores: The whole pool's ``scores_table``, if anything reads that.
        checks: The probabilities of those of the picks that are random checks.
        guesses: The predictions that the stopping rule will compare with later ones.
        predictions: Those for the test posts.
        findings: How the members of an ensemble did on the test posts.
    """

    figures: dict[str, Any]
    entries: int
    basis: Basis
    sizes: Sizes
    model: SavedModel | None
    weights: bytes
    strategy: str
    picks: dict[str, str | None]
    scores: pd.DataFrame | None
    checks: dict[str, dict[str, float]]
    guesses: list[Guesses]
    predictions: list[Prediction]
    findings: Findings


class Run:
    """An open run. Opening makes its folder, or upgrades one that an earlier release wrote.

    It has a ``snapshot`` and ``questions`` once it has been told which posts it holds, by ``hold_table`` or
    ``hold_benchmark``. Other processes may change the folder between two calls, and ``catch_up`` takes that in.

    Args:
        folder: Where it is kept.
        asking: How many questions are random checks, and when asking can stop.

    Attributes:
        ledger: Its record, for reading.
        classes: Changes its classes.
        claims: Changes its claims.
        files: The files that are derived from the ledger.
        snapshot: Its posts at the last ``catch_up``.
        advice: Its advice then.
        questions: Which of them to ask about, and what came of asking.
    """

    snapshot: Snapshot
    advice: Advice
    questions: Questions
    _posts: Posts

    def __init__(self, folder: RunFolder, asking: Asking | None = None) -> None:
        self.folder = folder
        self._asking = asking or Asking()
        with folder.locked():
            self.ledger = open_ledger(folder)
            self.classes = Classes(self.ledger)
            self.claims = ClaimChanges(self.ledger)
            self.files = DerivedFiles(folder, self.ledger)
            if not folder.is_locked:  # or the holder of the lock has done so, and a round may be under way
                self._recover()

    def close(self) -> None:
        self.ledger.close()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only process that changes the run."""
        with self.folder.locked() as is_new:
            if is_new:
                self._recover()
            yield

    def hold_table(self, table: PostsTable, seed: int, with_source: bool) -> tuple[PostsTable, list[str]]:
        """Hold a user's own posts: those of the folder, and any that the table adds.

        Return the table as this run reads it, and what a user should know.
        """
        ledger = self.ledger
        notes = []
        with self.locked():
            self._require_kind(is_benchmark=False)
            if ledger.is_benchmark is not False:
                with ledger.transaction():
                    if ledger.is_benchmark:  # a simulation that never got its first labels
                        ledger.posts.replace([])
                    ledger.is_benchmark = False
            self.classes.restore()
            table = table.with_habits(Habits.of(ledger))
            # Where a parent process holds the lock, it has taken the table, and people may have changed the classes.
            if not self.folder.is_locked or table.has_posts or not ledger.task:
                notes = self._take(table, "whole")
            self._hold(GrowingPosts(ledger, table.held_out, seed, with_source))
        return table, notes

    def hold_benchmark(self, snapshot: Snapshot, identity: Identity) -> None:
        """Hold a fixed corpus. A folder that has answers must be of the same posts and settings."""
        ledger = self.ledger
        with self.locked():
            self._require_kind(is_benchmark=True)
            has_answers = ledger.answers.entry_count() > 0
            recorded = ledger.identity
            if has_answers and recorded:
                # Until a round has finished the Trainer has decided nothing, so a slip in its settings can be mended.
                but_for = () if ledger.rounds.count() else ("trainer",)
                identity.require_same(recorded, self.folder.path, but_for)
            if not (has_answers and ledger.posts.count()):
                with ledger.transaction():
                    ledger.posts.replace(_pool_of(snapshot))
                    ledger.is_benchmark = True
                    ledger.task = snapshot.task
                    ledger.first_picks = []
                    if not (has_answers and recorded):
                        ledger.identity = identity
            with ledger.transaction():
                ledger.advice.keep_columns(snapshot.advice.advisers)
                for name in snapshot.advice.advisers:
                    ledger.advice.save(name, "column", as_opinions(snapshot.advice.by_adviser[name]))
            self._hold(FixedPosts(snapshot))

    def add(self, table: PostsTable, kind: Kind) -> list[str]:
        """Add a table's posts and labels to a user's own run, and return what the user should know."""
        with self.locked():
            self.classes.restore()
            habits = Habits.of(self.ledger)
            if kind != "whole":
                habits = habits._replace(label_columns=table.habits.label_columns, encoding=table.habits.encoding)
            return self._take(table.with_habits(habits), kind)

    def catch_up(self) -> Snapshot:
        """Take in the posts, classes and advice that the folder has gained, and return the ``snapshot``."""
        snapshot = self._posts.snapshot()
        if snapshot is not self.snapshot:
            self.questions.move_to(snapshot)
            self.snapshot = snapshot
        self._take_in_advice()
        return snapshot

    def teach(self, answers: Mapping[Any, Any] | pd.Series, who: str, blind: bool) -> None:
        """Save one person's labels and skips, which are given by the ids that a user knows. Save all or none."""
        require(who and who != THE_TABLE, f"who must name a person, and cannot be {who!r}")
        with self.locked():
            self.catch_up()
            labels = self._labels_by_post(answers)
            # A skip says nothing of a post, so it never hides another person's label.
            people = self.ledger.answers.by_person()
            judged = []
            for post, label in labels.items():
                others = [answer.label for name, answer in people.get(post, {}).items() if name != who]
                if label is None and any(others):
                    judged.append(post)
            for post in judged:
                del labels[post]
            with self.ledger.transaction():
                self.questions.record(labels, who, blind=labels if blind else ())
                self.ledger.answers.undo(judged, who)

    def advise(self, values: Mapping[Any, Any] | pd.Series, who: str) -> list[str]:
        """Save one adviser's advice, by the ids that a user knows. Return what the user should know of it."""
        require(isinstance(who, str) and who.strip(), f"who must name the adviser, and cannot be {who!r}")
        with self.locked():
            self.catch_up()
            is_free = self.ledger.advice.kinds().get(who, "given") == "given"
            require(is_free, f"{who} is already a column or a model that advises: give another name")
            names = [str(id_) for id_ in values.keys()]  # noqa: SIM118 - a Series would give its values
            held_out = {*self.snapshot.split.test, *self.snapshot.split.validation}.intersection(names)
            posts = self.posts_named(name for name in names if name not in held_out)
            ids = [posts.get(name, name) for name in names]
            written = pd.Series([value for _, value in values.items()], pd.Index(ids, "str"), dtype=object)
            opinions, notes = opinions_in(written, self.snapshot.task, who)
            self.ledger.advice.save(who, "given", dict.fromkeys(ids) | as_opinions(opinions))
        return notes

    def undo(self, ids: Iterable[Any], who: str) -> None:
        """Take back one person's answers for the ids that a user knows. Other people's answers are kept."""
        with self.locked():
            self.catch_up()
            self.ledger.answers.undo(set(self.posts_named(ids).values()), who)

    def forget(self, erasure: Erasure) -> list[str]:
        """Erase rows for good, with the model that has learnt them. Return sentences on what is out of reach.

        The caller has held the lock since it made the ``erasure``.
        """
        return forget(self.folder, self.ledger, erasure)

    def posts_named(self, ids: Iterable[Any]) -> dict[str, str]:
        """Return the post that each of a user's ids names."""
        names = [str(id_) for id_ in ids]
        if self.ledger.is_benchmark:  # its posts came from no table, and have no other names
            posts = dict(zip(names, names, strict=True))
        else:
            posts = self.ledger.posts.posts_of(names)
        for name in names:
            require(posts.get(name) in self.questions.members, f"No post in the pool has the id {name!r}")
        return posts

    def by_post(self, answers: Mapping[Any, Any] | pd.Series, read: Callable[[Any, Any], T], noun: str) -> dict[str, T]:
        """Return what ``read`` makes of each of a user's ids and its answer, by post. Copies of a post must agree."""
        posts = self.posts_named(answers.keys())
        by_post: dict[str, T] = {}
        for id_, written in answers.items():
            answer = read(id_, written)
            answer_of_copy = by_post.setdefault(posts[str(id_)], answer)
            require(answer_of_copy == answer, f"Post {id_} and a copy of it got different {noun}")
        return by_post

    def record_settings(self, config: dict[str, Any], identity: Identity) -> None:
        """Record the settings that the run goes on with."""
        with self.ledger.transaction():
            self.ledger.config = config
            self.ledger.identity = identity
            if self.ledger.is_benchmark:
                self.ledger.encoding = self.ledger.arguments("data").get("encoding")

    def record_choices(self, choices: dict[str, Any]) -> None:
        """Record what the user has asked for, even if no round has used it yet."""
        self.ledger.choices = choices

    def arithmetic(self, preferred: Arithmetic) -> Arithmetic:
        """Return what a precision of auto means in this run. Whoever asks first decides."""
        arithmetic = self.ledger.arithmetic
        if arithmetic is None:
            arithmetic = preferred
            self.ledger.arithmetic = arithmetic
        return arithmetic

    def basis(self, identity: Identity, code: list[str]) -> Basis:
        """Return what a model that is fitted on the present ``snapshot`` with these settings would rest on."""
        return Basis(self._posts.mark, identity, code, self._advice_version)

    def commit(self, outcome: Outcome) -> None:
        """Save a round, whole or not at all. The repeat of a round that the ledger has gives only its files back."""
        ledger = self.ledger
        number = outcome.figures["round"]
        if outcome.scores is not None:
            self.files.save_scores(outcome.scores, number)
        if outcome.model:
            self.files.stage_weights(outcome.weights, number)
        if number < ledger.rounds.count():
            ledger.model = outcome.model or ledger.model
            self.files.publish()
            return
        with ledger.transaction():
            ledger.rounds.add(outcome.figures, list(outcome.picks), outcome.strategy)
            ledger.rounds.add_predictions(number, outcome.predictions)
            ledger.picks.add({id_: Pick(outcome.strategy, guess) for id_, guess in outcome.picks.items()})
            ledger.picks.add_checks(outcome.checks)
            ledger.learnt_entries = outcome.entries
            ledger.basis = outcome.basis
            ledger.guesses = outcome.guesses
            ledger.data = outcome.sizes
            ledger.findings = outcome.findings
            ledger.model = outcome.model or ledger.model
        self.files.publish_last_round()

    def _recover(self) -> None:
        """Finish whatever a kill has cut short."""
        finish_forgetting(self.folder, self.ledger)
        self.files.recover()

    def _take(self, table: PostsTable, kind: Kind) -> list[str]:
        intake = Intake(self.ledger, table, kind)
        with self.ledger.transaction():
            notes = finish_upgrade(self.ledger, table.contents, is_whole=kind == "whole")
            return notes + intake.run()

    def _hold(self, posts: Posts) -> None:
        self._posts = posts
        self.snapshot = posts.snapshot()
        self.questions = Questions(self.ledger, self.snapshot, self._asking)
        self._take_in_advice()

    def _take_in_advice(self) -> None:
        if self.ledger.connection.in_transaction:  # which may yet be rolled back
            return
        self._advice_version = self.ledger.advice.version()  # first, so that any that comes meanwhile counts as news
        self.advice = self.ledger.advice.current()

    def _require_kind(self, is_benchmark: bool) -> None:
        """Refuse a folder that holds the other kind of posts, unless nothing in it could be lost."""
        ledger = self.ledger
        has_answers = ledger.answers.entry_count() > 0
        if ledger.is_benchmark:
            require(
                is_benchmark or not has_answers,
                f"{self.folder.path} holds a simulated run: give another {option('run_dir')}",
            )
        elif has_answers or ledger.posts.count():
            require(not is_benchmark, f"{self.folder.path} holds a person's labels: give another {option('run_dir')}")

    def _labels_by_post(self, answers: Mapping[Any, Any] | pd.Series) -> dict[str, str | None]:
        classes = self.questions.classes

        def as_label(id_: Any, written: Any) -> str | None:
            if pd.api.types.is_scalar(written) and pd.isna(written):
                return None
            label = find_class(written, classes)
            require(label, f"Post {id_} got {written!r}, which is not one of {', '.join(classes)}")
            return label

        return self.by_post(answers, as_label, "labels")


def _pool_of(snapshot: Snapshot) -> Iterator[Post]:
    pool = snapshot.pool_posts()
    columns = [pool[name].tolist() for name in ("text", "time", "domain")]
    for id_, text, time, domain in zip(pool.index.tolist(), *columns, strict=True):
        yield Post(id_, "", 0, text, time, domain)
