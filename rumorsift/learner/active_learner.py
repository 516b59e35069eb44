"""The learner that a notebook, the callback and the page all work through."""

import copy
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from pandas.api.types import is_list_like
from pytorch_lightning import Callback, Trainer

from datamodules.base import PostsDataModule
from datamodules.batches import NO_TIME
from datamodules.corpora.table import Source
from datamodules.randomness import derive_seed
from lightning_modules import PostClassifier
from lightning_modules.fitting import interruptible, quiet, require_precision
from rumorsift import console
from rumorsift.energy import Energy
from rumorsift_core.run.agreement import Agreement, agreement_of
from rumorsift.learner.detector import Detector
from rumorsift.learner.doubts import find_doubts
from rumorsift.learner.round import Round
from rumorsift.learner.scoring import needs_a_classifier, pick
from rumorsift_core.run.estimates import in_words
from rumorsift.learner.cycle import LearnerState
from rumorsift_core.run.answers import THE_TABLE, has_two_classes
from rumorsift.describing.description import Description
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.scores import NO_SCORES, has_scores, score_columns, scored_rows
from rumorsift_core.duplicates import wording_key
from rumorsift_core.errors import InputError, require
from rumorsift_core.labels import find_class
from rumorsift_core.tables.times import as_iso, read_times
from strategies import Strategy

TRAINER = {"devices": 1, "max_epochs": 10, "num_sanity_val_steps": 0, "logger": False}
TRAINER |= dict.fromkeys(("enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)


class ActiveLearner(LearnerState):
    """Picks posts to label, learns the answers, and scores the other posts. It refits only when that is needed.

    Args:
        model: Any of rumorsift's models. It is fitted in place.
        data: The posts. A Table's labels are learnt from the start. A built-in corpus's labels stay hidden.
        strategy: How to pick the posts to label. By default, LookAhead.
        run_dir: The folder that keeps the posts, the answers and the model. With none, nothing is kept.
        audit: The share of the questions that are random checks. By default a fifth, unless there are test posts.
        settle: How steady the predictions must be for ``settled``, from 0 to 1.
        trainer: Arguments for each fit's Trainer, such as ``{"max_epochs": 5}``.
        energy: An ``Energy`` that measures each round. Without one, only the time is measured.
        describe: A function that returns the settings to record for the run. By default they are taken from the
            objects.
        say: A function that is called with each message for the user.
        hide_labels: Whether to treat a fully labelled Table as a benchmark, by holding out test posts and hiding its
            labels.
        is_simulation: Whether it is a benchmark that no person labels. Its folder is then refused once your own classes
            have changed. Otherwise the answers are kept, and the model is fitted again.
    """

    def __init__(
        self,
        model: PostClassifier,
        data: PostsDataModule,
        strategy: Strategy | None = None,
        *,
        run_dir: str | Path | RunFolder | None = None,
        audit: float | None = None,
        settle: float | None = 0.93,
        trainer: Mapping[str, Any] | None = None,
        energy: Energy | None = None,
        describe: Callable[[], Description] | None = None,
        say: Callable[[str], None] = console.say,
        hide_labels: bool = False,
        is_simulation: bool = False,
    ) -> None:
        require(isinstance(model, PostClassifier), "The first argument is a model, such as KernelDetector()")
        require(isinstance(data, PostsDataModule), "The second argument is the posts, such as Table(frame)")
        require(isinstance(strategy, Strategy | None), "The third argument is a strategy, such as LookAhead()")
        check_shares(audit or 0, settle)
        folder = run_dir if isinstance(run_dir, RunFolder) else RunFolder(run_dir, *data.paths)
        energy = energy or Energy(track=False)
        super().__init__(
            model, data, strategy, folder, audit, settle, energy, describe, say, hide_labels, is_simulation
        )
        self._trainer_arguments = TRAINER | dict(trainer or {})
        self._count = 20
        self._detector: tuple[int, Detector] | None = None
        self._fitted_by: Trainer | None = None
        for note in (self.summary, *self.notes):
            self.say(note)

    def query(self, count: int = 20) -> pd.DataFrame:
        """Return the posts to label next, indexed by id. It returns the same posts until some are answered."""
        require(isinstance(count, int | np.integer) and count > 0, f"Ask for 1 post or more, not {count!r}")
        with self.folder.locked():
            self.catch_up()
            self._count, questions = int(count), self.questions
            if not (questions.labels or (self._own and self.can_score({}))):
                self.pick_first(self._count, self.new_trainer)
            elif self.has_news or len(questions.picks()) < len(questions.draw(self._count)):
                self.fit(self._count)
            return self.ledger.posts.as_table((questions.picks() or questions.draw(self._count))[:count])

    def teach(self, answers: Mapping[Any, Any] | pd.Series, who: str = "me", blind: bool = False) -> None:
        """Save one person's labels, which are given by post id. Either all are saved, or none is.

        The label None skips a post, and a later answer corrects an earlier one. Set ``blind`` if the person has not
        seen other people's answers. If a blind answer differs from another, the model learns neither.
        """
        require(who and who != THE_TABLE, f"who must name a person, and cannot be {who!r}")
        require(isinstance(answers, Mapping | pd.Series), 'Give the answers by id, as in {"17": "fake"}')
        with self.folder.locked():
            self.catch_up()
            posts, labels = self._posts_of(answers.keys()), dict[str, str | None]()
            for id_, label in answers.items():
                name = None if pd.isna(label) else find_class(label, self.data.classes)
                require(
                    name or pd.isna(label),
                    f"Post {id_} got {label!r}, which is not one of {', '.join(self.data.classes)}",
                )
                require(
                    labels.setdefault(posts[str(id_)], name) == name,
                    f"Post {id_} and a copy of it got different labels",
                )
            # A skip says nothing of a post, so it never hides another person's label.
            people = self.ledger.answers_by_person()
            skips = (post for post, label in labels.items() if label is None)
            judged = {
                post for post in skips if any(own.label for name, own in people.get(post, {}).items() if name != who)
            }
            self.questions.record(
                {post: label for post, label in labels.items() if post not in judged},
                who,
                blind=labels if blind else (),
            )
            self.ledger.undo(judged, who)

    def undo(self, ids: Any, who: str = "me") -> None:
        """Take back one person's answers for an id or a list of ids. Other people's answers are kept."""
        with self.folder.locked():
            self.ledger.undo(set(self._posts_of(ids if is_list_like(ids) else [ids]).values()), who)

    def add(self, posts: Source) -> None:
        """Add the posts of a DataFrame, a data set or a file to the pool, with any labels that they have."""
        require(self._own, f"{self.data.title} is a fixed corpus: only a Table's run takes more posts")
        if isinstance(posts, pd.DataFrame) and posts.empty:
            return
        assert self._own
        table = self._own.table.more(posts)
        for note in (*table.contents.corpus.notes, *self.take(table, "other")):
            self.say(note)

    def scores(self) -> pd.DataFrame:
        """Return ``predicted``, ``p_<class>`` and ``status`` for every id.

        The result is empty until two classes have labels, unless there is a source.
        """
        classes = self.data.classes
        rows = scored_rows(self.folder.path, self.ledger, classes) if self.refit() else ()
        scores = {row.id: values for row, values in rows}
        return pd.DataFrame(list(scores.values()), pd.Index(scores, "str", name="id"), score_columns(classes))

    def predict(self, texts: Iterable[str], times: Iterable[str] | None = None) -> pd.DataFrame:
        """Return ``predicted`` and ``p_<class>`` for other texts, as ``Detector.predict`` does.

        In a live pool, a text that the pool holds has its post's time unless it is given another.
        """
        detector = self._current_detector()
        if detector.model.takes_times and not isinstance(texts, str | pd.DataFrame):
            texts = texts if isinstance(texts, pd.Series) else list(texts)
            times = self._with_pool_times(list(texts), times)
        return detector.predict(texts, times)

    def embed(self, texts: Iterable[str], times: Iterable[str] | None = None) -> np.ndarray:
        """Return the model's vectors for these texts, ``[N, D]``."""
        if self.refit():
            return self._current_detector().embed(texts, times)
        self.prepare()
        return Detector(self.model, self.model.device).embed(texts, times)

    def explain(self, text: str, time: str | None = None) -> pd.DataFrame:
        """Return how each word moves a text's score, as ``Detector.explain`` does."""
        detector = self._current_detector()
        return detector.explain(
            text, self._with_pool_times([text], [time or ""])[0] if detector.model.takes_times else time
        )

    @cached_property
    def device(self) -> torch.device:
        """The device that the model is fitted on."""
        return self.new_trainer().strategy.root_device

    @property
    def answers(self) -> pd.DataFrame:
        """Each person's own answer for each post: ``who``, and ``label``, which is missing for a skip."""
        people = self.ledger.answers_by_person()
        rows = [(post, who, answer.label) for post, own in people.items() for who, answer in own.items()]
        table = pd.DataFrame(rows, columns=["post", "who", "label"], dtype="str")
        return table.set_axis(self.ledger.posts.as_table(table.pop("post").tolist()).index)

    @property
    def disagreements(self) -> pd.DataFrame:
        """The ``answers`` for the posts that people disagree on. To settle one, call ``teach`` without ``blind``."""
        disputed = self.ledger.posts.as_table(list(self.ledger.disputes())).index
        return (answers := self.answers)[answers.index.isin(disputed)]

    def agreement(self) -> Agreement:
        """Return how well people agreed on the posts that they labelled without sight of each other's answers."""
        return agreement_of(self.ledger.first_opinions())

    def estimate(self) -> str:
        """Return sentences that say how accurate the predictions for the unlabelled posts are likely to be."""
        return in_words((self.refit() and self.ledger.last_round()) or {})

    def settled(self) -> bool:
        """Return whether the stopping rule is met."""
        return self.refit() and bool(self.questions.settled())

    def doubts(self, count: int = 20, who: str | None = None) -> pd.DataFrame:
        """Return the labels that are most likely to be wrong, indexed by id.

        The columns are ``text``, ``label``, ``predicted`` and ``probability``. Each label is judged by all the others.
        Teaching a post again, to confirm or to change its label, takes it off the list. With ``who``, the list has only
        that person's labels.
        """
        require(isinstance(count, int | np.integer) and count > 0, f"Ask for 1 label or more, not {count!r}")
        with self.folder.locked(), quiet():
            self.catch_up()
            if has_two_classes(self.questions.labels):
                self.prepare()
            found = find_doubts(self, count, who)
            texts = self.ledger.posts.as_table(found.index.tolist())[["text"]]
            return pd.concat([texts, found.set_axis(texts.index)], axis=1)

    def pick_first(self, count: int, trainer: Callable[[], Trainer] | None) -> None:
        """Choose posts while none has a label.

        The strategy picks them if it needs no classifier or a source gives it one, and there is a ``trainer`` to start
        the model under. Otherwise they are random.
        """
        strategy, data, ranks = self.strategy, self.data, self.data.ranks
        if not trainer or not strategy.needs or (needs_a_classifier(strategy) and not self.can_score({})):
            ranks.on_first(lambda: self.questions.offer_first(self.questions.draw(count), None))
        elif ranks.on_first(lambda: len(self.questions.picks()) < len(self.questions.draw(count))):
            self._start_under(trainer())
            self.model.reset()  # another run may have fitted it since it started
            with data.teaching({}):
                pool = ranks.on_first(lambda: self.questions.draw(len(data.split.pool)))
                generator = torch.Generator().manual_seed(derive_seed(data.seed, "first"))
                even = None if self.can_score({}) else torch.ones(len(pool), len(data.classes)) / len(data.classes)
                ids = pick(strategy, self.model, data, pool, {}, min(count, len(pool)), generator, even)
            ranks.on_first(lambda: self.questions.offer_first(ids, type(strategy).__name__))

    def prepare(self) -> None:
        """Compute the features and start the model now, so that the next fit need not."""
        with self.folder.locked(), quiet():
            self.catch_up()
            require(self.data.split.pool, "There are no posts yet: add some")
            last = self._fitted_by  # under that Trainer, the fitted model still serves predict
            self._start_under(last if last and self.model.trainer is last else self.new_trainer())

    def fit(self, count: int) -> None:
        """Run a round now, and pick ``count`` posts. The other methods call this when they need to."""
        with self.folder.locked(), quiet():
            trainer = self.new_trainer(round_ := Round(self, count))
            if round_.plan.labels:
                with interruptible(trainer):
                    trainer.fit(self.model, datamodule=self.data)
            else:
                self.model.trainer = self.data.trainer = trainer
                round_.run_without_fit(trainer)
            detector = self._detector[1] if self._detector and self._fitted_by else Detector(self.model)
            detector.model.to(trainer.strategy.root_device)  # the same Detector, whose encoder stays loaded
            self._detector, self._fitted_by = (self.ledger.round_count(), detector), trainer

    def refit(self) -> bool:
        """Fit again if the labels or the posts have changed. Return whether there is a model."""
        with self.folder.locked():
            self.catch_up()
            if not self.can_score(self.questions.labels):
                return False
            if self.has_news or not has_scores(self.folder.path):
                self.fit(self._count)
            return True

    def _current_detector(self) -> Detector:
        if not self.refit():
            raise InputError(NO_SCORES)
        # The folder's model serves if another learner fitted it, or has since used this one's model object.
        rounds = self.ledger.round_count()
        is_taken = self._fitted_by and self.model.trainer is not self._fitted_by
        if not self._detector or self._detector[0] != rounds or is_taken:
            self._detector, self._fitted_by = (rounds, Detector.load(self.folder.path)), None
        return self._detector[1]

    def _with_pool_times(self, texts: list[str], times: Iterable[str] | None) -> list[str]:
        """Return the times in ISO 8601. Where one is missing or unclear, it is that of the pool's post, if any."""
        written = pd.Series([""] * len(texts) if times is None else list(times), dtype="str").fillna("")
        require(len(written) == len(texts), "Give a time for each text, or none")
        wordings = pd.Series([wording_key(str(text)) for text in texts], dtype="str")
        posts = [post for post in self.ledger.posts.find("wording", wordings) if post.id in self.questions.members]
        known = pd.Series(self.data.known_times([post.id for post in posts]).numpy(), [post.wording for post in posts])
        return as_iso(read_times(written)[0].fillna(wordings.map(known[known != NO_TIME].to_dict()))).tolist()

    def _start_under(self, trainer: Trainer) -> None:
        self.start(trainer)
        self.model.trainer = trainer  # by which any other learner that uses this model knows that it has changed

    def new_trainer(self, *callbacks: Callback) -> Trainer:
        """Return a Trainer for one fit."""
        arguments: dict[str, Any] = dict(self._trainer_arguments)
        own = [copy.deepcopy(callback) for callback in arguments.pop("callbacks", ())]  # an old one remembers its fit
        with quiet():
            trainer = Trainer(**arguments, callbacks=[*own, *callbacks])
        require(
            trainer.world_size == 1, "An ActiveLearner fits in one process: for more, use the ActiveLearning callback"
        )
        require_precision(trainer)
        return trainer

    def _posts_of(self, ids: Iterable[Any]) -> dict[str, str]:
        """Return the post that each of a user's ids names."""
        names = [str(id_) for id_ in ids]
        found = {name: name for name in names} if self.ledger.is_benchmark else self.ledger.posts.posts_of(names)
        for name in names:
            require(found.get(name) in self.questions.members, f"No post in the pool has the id {name!r}")
        return found


def check_shares(audit: float, settle: float | None) -> None:
    """Refuse an ``audit`` or a ``settle`` that is out of range."""
    require(0 <= audit <= 1, f"active.audit is a share from 0 to 1, not {audit}")
    require(settle is None or 0 < settle <= 1, f"active.settle must be above 0 and up to 1, not {settle}")
