"""A run and its cycle, as a script or a notebook uses them."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from pandas.api.types import is_list_like

from datamodules.base import PostsDataModule
from datamodules.batches import NO_TIME
from datamodules.corpora.table import Source, Table, Vectors
from lightning_modules import PostClassifier
from lightning_modules.base import require_advice_taker
from lightning_modules.fitting import quiet
from rumorsift import console
from rumorsift.describing.description import Description
from rumorsift.describing.kinds import require_kind
from rumorsift.energy import Energy
from rumorsift.learner.advising import Adviser
from rumorsift.learner.claims import Claims
from rumorsift.learner.cycle import Cycle, Options
from rumorsift.learner.detector import Columns, Detector, as_texts
from rumorsift.learner.doubts import find_doubts
from rumorsift.learner.fitter import Fitter
from rumorsift_core.advice import Opinion
from rumorsift_core.duplicates import wording_key
from rumorsift_core.errors import require
from rumorsift_core.run.advisers import TrackRecord, track_records
from rumorsift_core.run.agreement import Agreement, agreement_of
from rumorsift_core.run.answers import has_two_classes
from rumorsift_core.run.download import CSV, write_scores
from rumorsift_core.run.estimates import in_words
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.forgetting.erasure import Erasure
from rumorsift_core.run.posts import as_table
from rumorsift_core.run.questions import SETTLE, Asking, require_count
from rumorsift_core.run.run import Run
from rumorsift_core.run.scores import score_columns, scored_rows, why_no_scores
from rumorsift_core.splits import about_sizes
from rumorsift_core.tables.times import as_iso, read_times, with_zones
from rumorsift_core.task import Task
from strategies import Strategy


class ActiveLearner:
    """Picks posts to label, learns the answers, and scores the other posts. It refits only when that is needed.

    Args:
        model: Any of rumorsift's models. It is fitted in place.
        data: The posts. A Table's labels are learnt from the start. A built-in corpus's labels stay hidden.
        strategy: How to pick the posts to label. By default, LookAhead.
        adviser: An ``LLM`` to ask for advice, whenever the learner next picks or scores posts.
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

    cycle_class = Cycle

    def __init__(
        self,
        model: PostClassifier,
        data: PostsDataModule,
        strategy: Strategy | None = None,
        *,
        adviser: Adviser | None = None,
        run_dir: str | Path | RunFolder | None = None,
        audit: float | None = None,
        settle: float | None = SETTLE,
        trainer: Mapping[str, Any] | None = None,
        energy: Energy | None = None,
        describe: Callable[[], Description] | None = None,
        say: Callable[[str], None] = console.say,
        hide_labels: bool = False,
        is_simulation: bool = False,
    ) -> None:
        require_kind(model, PostClassifier, "model")
        require(isinstance(data, PostsDataModule), "The second argument is the posts, such as Table(frame)")
        if strategy is not None:
            require_kind(strategy, Strategy, "strategy")
        require(isinstance(adviser, Adviser | None), "The adviser is an LLM. Give other advice as Table(advice=...)")
        if not isinstance(run_dir, RunFolder):
            run_dir = RunFolder(run_dir, *data.paths)
        options = Options(
            folder=run_dir,
            asking=Asking(audit, settle),
            energy=energy or Energy(track=False),
            describe=describe,
            say=say,
            is_benchmark=hide_labels or not isinstance(data, Table),
            is_simulation=is_simulation,
            adviser=adviser,
        )
        self.cycle = self.cycle_class(model, data, strategy, options)
        self.fitter = Fitter(self.cycle, trainer or {})
        self.model = model
        self.data = self.cycle.data
        self._detector: Detector | None = None
        self._detector_rounds = 0
        for note in (about_sizes(self.data.display_name, self.data.split), *self.cycle.notes):
            self.cycle.say(note)

    @property
    def run(self) -> Run:
        return self.cycle.run

    @cached_property
    def claims(self) -> Claims:
        """The claims that the run's people follow."""
        return Claims(self.cycle, self.fitter, self.refit)

    def query(self, count: int = 20) -> pd.DataFrame:
        """Return the posts to label next, indexed by id. It returns the same posts until some are answered."""
        require_count(count)
        cycle = self.cycle
        questions = self.run.questions
        self.fitter.count = int(count)
        with self.run.locked():
            cycle.consult()
            starts_from_source = not self.run.ledger.is_benchmark and cycle.can_score({})
            if not (questions.labels or starts_from_source):
                cycle.pick_first(count, self.fitter.new_trainer)
            elif cycle.has_news() or len(questions.picks()) < len(questions.draw(count)):
                self.fitter.fit()
            ids = questions.picks() or questions.draw(count)
            return as_table(self.run.ledger.posts, ids[:count])

    def teach(self, answers: Mapping[Any, Any] | pd.Series, who: str = "me", blind: bool = False) -> None:
        """Save one person's labels, which are given by post id. Either all are saved, or none is.

        The label None skips a post, and a later answer corrects an earlier one. Set ``blind`` if the person has not
        seen other people's answers. If a blind answer differs from another, the model learns neither.
        """
        require(isinstance(answers, Mapping | pd.Series), 'Give the answers by id, as in {"17": "fake"}')
        self.run.teach(answers, who, blind)

    def advise(self, advice: Mapping[Any, Any] | pd.Series, who: str) -> None:
        """Save one adviser's imperfect answers, which are given by post id. The model learns how far to trust them.

        Each is a class, the probability of the misinformation class, or a dictionary of probabilities by class. None
        takes earlier advice back. Advice never counts as a label.
        """
        require(isinstance(advice, Mapping | pd.Series), 'Give the advice by id, as in {"17": "fake"}')
        require_advice_taker(self.model)
        for note in self.run.advise(advice, who):
            self.cycle.say(note)

    def undo(self, ids: Any, who: str = "me") -> None:
        """Take back one person's answers for an id or a list of ids. Other people's answers are kept."""
        if not is_list_like(ids):
            ids = [ids]
        self.run.undo(ids, who)

    def forget(self, ids: Any = (), author: str | Iterable[str] = ()) -> None:
        """Erase posts for good, by an id or a list of ids, or all of an author's. It does not ask, and has no undo.

        They leave every file of the run and the feature cache, and no later table brings them back. Other authors'
        copies stay. The model is then fitted again.
        """
        if not is_list_like(ids):
            ids = [ids]
        if isinstance(author, str):
            author = [author]
        run = self.run
        with run.locked():
            erasure = Erasure.of(run.ledger, [str(id_) for id_ in ids], list(author))
            had_table = (run.folder.path / CSV).exists()
            self._detector = None
            out_of_reach = run.forget(erasure)
            for sentence in (erasure.in_words(is_done=True), *out_of_reach):
                self.cycle.say(sentence)
            if self.refit() and had_table:
                write_scores(run.folder.path, run.ledger)

    def add(self, posts: Source, vectors: Vectors | None = None) -> None:
        """Add the posts of a DataFrame, a data set or a file to the pool, with any labels that they have.

        A run that reads vectors of your own needs ``vectors``, with a row for each row of ``posts``.
        """
        data = self.data
        is_fixed = self.run.ledger.is_benchmark
        require(not is_fixed, f"{data.title} is a fixed corpus: only a Table's run takes more posts")
        assert isinstance(data, Table)
        if isinstance(posts, pd.DataFrame) and posts.empty:
            return
        table = data.table.more(posts, self.run.classes.task, vectors)
        for note in (*table.contents.corpus.notes, *self.run.add(table, "other")):
            self.cycle.say(note)

    def scores(self) -> pd.DataFrame:
        """Return ``predicted``, ``p_<class>`` and ``status`` for every id.

        The result is empty until two classes have labels, unless there is a source or advice.
        """
        scores = {}
        if self.refit():
            scores = {row.id: values for row, values in scored_rows(self.run.ledger, self.data.classes)}
        return pd.DataFrame(list(scores.values()), pd.Index(scores, "str", name="id"), score_columns(self.data.classes))

    def predict(
        self,
        texts: Iterable[str],
        times: Iterable[str] | None = None,
        advice: Columns | None = None,
        vectors: Vectors | None = None,
    ) -> pd.DataFrame:
        """Return ``predicted`` and ``p_<class>`` for other texts, as ``Detector.predict`` does.

        A text that the pool holds has its post's advice, vector and, in a live pool, time, unless it is given others.
        """
        detector = self._current_detector()
        all_texts = as_texts(texts)
        if not isinstance(texts, pd.Series):  # whose index the scores keep
            texts = all_texts
        if detector.model.takes_times:
            times = _with_pool_times(self.cycle, all_texts, times)
        if times is not None:
            times = list(times)
        vectors = _with_pool_vectors(self.run, all_texts, vectors)
        vectors = detector.checked_vectors(vectors, len(texts))
        scores = detector.predict(texts, times, advice, vectors)
        if advice is not None:
            return scores

        # They are scored apart, since a rule's silence on a text that it never saw says nothing.
        rows, advice = _pool_advice(self.run, detector.model.task, all_texts)
        if rows:
            if times is not None:
                times = [times[row] for row in rows]
            if vectors is not None:
                vectors = vectors[rows]
            scores.iloc[rows] = detector.predict([all_texts[row] for row in rows], times, advice, vectors)
        return scores

    def embed(
        self, texts: Iterable[str], times: Iterable[str] | None = None, vectors: Vectors | None = None
    ) -> np.ndarray:
        """Return the model's vectors for these texts, ``[N, D]``. The arguments are those of ``predict``."""
        texts = as_texts(texts)
        vectors = _with_pool_vectors(self.run, texts, vectors)
        if self.refit():
            return self._current_detector().embed(texts, times, vectors)
        self.prepare()
        return Detector(self.model, self.model.device, self.run.ledger.timezone()).embed(texts, times, vectors)

    def explain(self, text: str, time: str | None = None, vector: ArrayLike | None = None) -> pd.DataFrame:
        """Return how each word moves a text's score, as ``Detector.explain`` does."""
        detector = self._current_detector()
        if detector.model.takes_times:
            [time] = _with_pool_times(self.cycle, [text], [time or ""])
        _, advice = _pool_advice(self.run, detector.model.task, [text])
        if vector is None:
            [vector] = _pool_vectors(self.run, [text])
        return detector.explain(text, time, {name: values[0] for name, values in advice.items()}, vector)

    @property
    def device(self) -> torch.device:
        """The device that the model is fitted on."""
        return self.fitter.device

    @property
    def answers(self) -> pd.DataFrame:
        """Each person's own answer for each post: ``who``, and ``label``, which is missing for a skip."""
        ledger = self.run.ledger
        rows = []
        for post, people in ledger.answers.by_person().items():
            rows += [(post, who, answer.label) for who, answer in people.items()]
        table = pd.DataFrame(rows, columns=["post", "who", "label"], dtype="str")
        posts = table.pop("post").tolist()
        return table.set_axis(as_table(ledger.posts, posts).index)

    @property
    def disagreements(self) -> pd.DataFrame:
        """The ``answers`` for the posts that people disagree on. To settle one, call ``teach`` without ``blind``."""
        ledger = self.run.ledger
        disputed = as_table(ledger.posts, list(ledger.answers.disputes())).index
        answers = self.answers
        return answers[answers.index.isin(disputed)]

    def agreement(self) -> Agreement:
        """Return how well people agreed on the posts that they labelled without sight of each other's answers."""
        return agreement_of(self.run.ledger.answers.first_opinions())

    def advisers(self) -> pd.DataFrame:
        """Return how often each adviser has agreed with the random checks, indexed by its name.

        It has advised on ``posts``. Of those, ``checks`` are random checks, and it ``agreed`` with that many. ``low``
        and ``high`` are a 90% interval for the share of posts on which it agrees, and are missing below ten checks.
        """
        rows = [(*record, *record.interval) for record in track_records(self.run.ledger)]
        return pd.DataFrame(rows, columns=[*TrackRecord._fields, "low", "high"]).set_index("adviser")

    def estimate(self) -> str:
        """Return sentences that say how accurate the predictions for the unlabelled posts are likely to be."""
        if not self.refit():
            return in_words({})
        return in_words(self.run.ledger.rounds.last())

    def settled(self) -> bool:
        """Return whether the stopping rule is met."""
        return self.refit() and bool(self.run.questions.settled())

    def doubts(self, count: int = 20, who: str | None = None) -> pd.DataFrame:
        """Return the labels that are most likely to be wrong, indexed by id.

        The columns are ``text``, ``label``, ``predicted`` and ``probability``. Each label is judged by all the others.
        Teaching a post again, to confirm or to change its label, takes it off the list. With ``who``, the list has only
        that person's labels.
        """
        require(isinstance(count, int | np.integer) and count > 0, f"Ask for 1 label or more, not {count!r}")
        with self.run.locked(), quiet():
            self.cycle.catch_up()
            if has_two_classes(self.run.questions.labels):
                self.prepare()
            doubts = find_doubts(self.cycle, count, who)
            texts = as_table(self.run.ledger.posts, doubts.index.tolist())[["text"]]
            return pd.concat([texts, doubts.set_axis(texts.index)], axis=1)

    def prepare(self) -> None:
        """Compute the features and start the model now, so that the next fit need not."""
        self.fitter.prepare()

    def refit(self) -> bool:
        """Fit again if the labels or the posts have changed. Return whether there is a model."""
        with self.run.locked():
            self.cycle.consult()
            if not self.cycle.can_score(self.run.questions.labels):
                return False
            self.fitter.catch_up()
            if not self.run.ledger.rounds.count():  # a benchmark with no label yet, which goes by its source
                self.fitter.fit()
            return True

    def _current_detector(self) -> Detector:
        require(self.refit(), why_no_scores())
        rounds = self.run.ledger.rounds.count()
        earlier = self._detector
        if self.fitter.holds_last_round:
            if earlier is None or earlier.model is not self.model:
                self._detector = Detector(self.model, self.device, self.run.ledger.timezone())
        elif earlier is None or earlier.model is self.model or rounds != self._detector_rounds:
            self._detector = Detector.load(self.run.folder.path, self.device)
        self._detector_rounds = rounds
        assert self._detector
        return self._detector


def _pool_advice(run: Run, task: Task, texts: list[str]) -> tuple[list[int], dict[str, list[Opinion | None]]]:
    """Return the positions of the texts that the run holds, and each adviser's opinions of those."""
    if not task.advisers:
        return [], {}
    wordings = [wording_key(str(text)) for text in texts]
    posts = {post.wording: post.id for post in run.ledger.posts.find("wording", wordings)}
    if not posts:
        return [], {}
    rows = [row for row, wording in enumerate(wordings) if wording in posts]
    by_post = run.ledger.advice.of(posts.values())
    opinions = [by_post.get(posts[wordings[row]], {}) for row in rows]
    return rows, {name: [by_adviser.get(name) for by_adviser in opinions] for name in task.advisers}


def _pool_vectors(run: Run, texts: list[str]) -> list[np.ndarray | None]:
    """Return the user's own vector for each text, where the run holds the text and has one."""
    ledger = run.ledger
    if not ledger.vector_width:
        return [None] * len(texts)
    wordings = [wording_key(str(text)) for text in texts]
    posts = ledger.posts.find("wording", wordings)
    by_post = ledger.vectors.of(post.id for post in posts)
    by_wording = {post.wording: by_post.get(post.id) for post in posts}
    return [by_wording.get(wording) for wording in wordings]


def _with_pool_vectors(run: Run, texts: list[str], vectors: Vectors | None) -> Vectors | None:
    """Return the vectors that were given, or else the pool's, if it has one for each text."""
    if vectors is not None or not texts:
        return vectors
    found = [vector for vector in _pool_vectors(run, texts) if vector is not None]
    if len(found) < len(texts):
        return None
    return np.stack(found)


def _with_pool_times(cycle: Cycle, texts: list[str], times: Iterable[str] | None) -> list[str]:
    """Return the times in ISO 8601. Where one is missing or unclear, it is that of the pool's post, if any."""
    if times is None:
        times = [""] * len(texts)
    written = pd.Series(list(times), dtype="str").fillna("")
    require(len(written) == len(texts), "Give a time for each text, or none")
    wordings = pd.Series([wording_key(str(text)) for text in texts], dtype="str")
    run = cycle.run
    posts = [post for post in run.ledger.posts.find("wording", wordings) if post.id in run.questions.members]
    pool_times = cycle.data.view.known_times([post.id for post in posts]).tolist()
    by_wording = {post.wording: time for post, time in zip(posts, pool_times, strict=True) if time != NO_TIME}
    timezone = run.ledger.timezone()
    seconds = read_times(written.map(lambda time: with_zones(time, timezone))).seconds
    return as_iso(seconds.fillna(wordings.map(by_wording))).tolist()
