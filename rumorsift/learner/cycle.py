"""A model and a strategy at work on a run."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from pytorch_lightning import Trainer

from datamodules.base import PostsDataModule, detached, order_classes
from datamodules.corpora import Table
from datamodules.features.arithmetic import fastest_arithmetic
from datamodules.features.extraction import Extractor
from datamodules.randomness import derive_seed, global_seed
from lightning_modules import PostClassifier
from lightning_modules.base import ready_for, require_advice_taker, study_advice
from rumorsift.describing.description import Description
from rumorsift.energy import Energy
from rumorsift.learner.advising import Adviser, consult, posts_left
from rumorsift.learner.saved import description_of
from rumorsift.learner.scoring import Scorer, needs_a_classifier, require_needs
from rumorsift.learner.settings import (
    RunSettings,
    about_inherited,
    changes_of_model,
    choices_of,
    default_strategy,
    inherited_settings,
    learner_description,
)
from rumorsift.learner.starting import Starter
from rumorsift_core.advice import LABELS_TO_TEST_ADVICE, NO_ADVICE, Advice
from rumorsift_core.arithmetic import Arithmetic
from rumorsift_core.reading.earlier import about_unused_source
from rumorsift_core.run.answers import has_two_classes
from rumorsift_core.run.derived import latest_weights
from rumorsift_core.run.facts import Basis, Cost, Sizes
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.identity import Identity, short_hash
from rumorsift_core.run.model import SavedModel, read_weights
from rumorsift_core.run.opening import look_up, recorded_identity
from rumorsift_core.run.questions import Asking
from rumorsift_core.run.run import Run
from rumorsift_core.run.table import Habits
from rumorsift_core.snapshot import Snapshot
from strategies import Strategy


class Options(NamedTuple):
    """How a cycle opens its run. ``ActiveLearner`` describes each of these.

    Attributes:
        is_benchmark: Whether the posts are a fixed corpus whose labels are hidden, or a Table's, which can grow.
    """

    folder: RunFolder
    asking: Asking
    energy: Energy
    describe: Callable[[], Description] | None
    say: Callable[[str], None]
    is_benchmark: bool
    is_simulation: bool
    adviser: Adviser | None = None


class Cycle:
    """Fits, scores and picks. It only computes: all that is known belongs to its ``run``.

    Every rank has one and calls the same methods, but only rank 0 has the ``run``.

    Attributes:
        data: A DataModule of its own, which serves the run's latest snapshot.
        notes: What the user has been told of how the posts are read.
    """

    run: Run
    _snapshot: Snapshot

    def __init__(
        self, model: PostClassifier, data: PostsDataModule, strategy: Strategy | None, options: Options
    ) -> None:
        self.model = model
        self.folder = options.folder
        self.energy = options.energy
        self.ranks = data.ranks
        self.say = options.say
        if self.ranks.rank:
            self.say = lambda _: None
        self.is_recorded = False
        self.adviser = options.adviser
        self._has_begun_asking = False
        self._unanswered: set[str] = set()
        self._advice = NO_ADVICE
        self._known_rules: set[str] = set()
        self._is_benchmark = options.is_benchmark
        if options.adviser or data.has_advice:
            require_advice_taker(model)

        recorded = self.ranks.on_first(lambda: recorded_identity(self.folder))
        inherited = inherited_settings(model, recorded)
        if not model.is_loaded:
            model.follow(inherited)
        ready_for(model, data)  # now, so that a model which refuses vectors leaves none in the folder
        self.strategy = strategy or default_strategy(recorded)
        self._starter = Starter(model, inherited, self.energy, lambda message: self.say(message))

        def describe() -> Description:
            ready_for(model, self.data)
            model.localise(self.data.language)
            if options.describe:
                return options.describe()
            return learner_description(model, self.data, self.strategy, strategy is None, options.asking.settle)

        def digests() -> dict[str, str]:
            return self.data.checksums(model.uses_time) if options.is_benchmark else {}

        self.settings = RunSettings(describe, digests, recorded, options.is_simulation)
        if options.is_benchmark:
            self.notes = self._open_benchmark(data, options.asking)
        else:
            assert isinstance(data, Table)
            self.notes = self._open_table(data, options.asking)
        if inherited:
            self.notes.append(about_inherited({f"model.{name}": value for name, value in inherited.items()}))
        if options.is_simulation:
            for name, checksum in self.settings.code.items():
                self.notes.append(f"Your own code has {name}={checksum}, so an edit of it makes another run.")
        if isinstance(self.data, Table) and self.data.table.earlier and not model.uses_source:
            self.notes.append(about_unused_source(type(model).__name__))
        self._erasures = self.ranks.on_first(lambda: self.run.ledger.erasures)
        self._take_advice()
        if self.ranks.on_first(lambda: bool(self.run.advice)) and not model.takes_advice:
            self.notes.append(f"{type(model).__name__} takes no advice, so the folder's is not used.")

    def catch_up(self) -> None:
        """Take in the posts and the advice that the run has gained."""

        def news() -> Snapshot | None:
            snapshot = self.run.catch_up()
            if self._is_benchmark or snapshot is self._snapshot:
                return None
            self._snapshot = snapshot
            return snapshot

        snapshot = self.ranks.on_first(news)
        if snapshot:
            self.data.show(snapshot, self.model.uses_source)
        self._take_advice()

    def consult(self) -> None:
        """Have any adviser give the advice that is wanted now, and then ``catch_up``."""
        adviser = self.adviser

        def ask() -> None:
            assert adviser
            if not self._has_begun_asking:
                adviser.begin(self.run.questions.classes, posts_left(self.run, adviser), self.say)
                self._has_begun_asking = True
            failed = consult(self.run, adviser, self._unanswered)
            self._unanswered |= failed
            if failed:
                self.say(f"{adviser.name} failed on {len(failed):,} of the posts. The next command asks again.")

        if adviser:
            self.ranks.on_first(ask)
        self.catch_up()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Have rank 0 hold the folder's lock."""
        with ExitStack() as stack:
            self.ranks.on_first(lambda: stack.enter_context(self.run.locked()))
            yield

    @property
    def basis(self) -> Basis:
        """What a model that is fitted now would rest on, beside the answers. Only rank 0 may ask."""
        code = self.settings.unrecorded_code("model", "data", "active.strategy")
        return self.run.basis(self.settings.identity, code)

    @property
    def sizes(self) -> Sizes:
        split = self.data.split
        return Sizes(self.data.display_name, split.target_size, len(split.pool), len(split.test))

    def can_score(self, labels: Mapping[str, str]) -> bool:
        """Return whether the model's scores mean anything: these labels hold two classes, or it has a start."""
        has_source = self.model.starts_from_source and bool(self.data.split.source)
        return has_two_classes(labels) or has_source or bool(self._advice)

    def doubts_advice(self, labels: Mapping[str, str]) -> bool:
        """Return whether picks must ignore the scores. Posts that an adviser is unsure of would not show its worth."""
        return bool(self._advice) and len(labels) < LABELS_TO_TEST_ADVICE

    def even_odds(self, count: int) -> torch.Tensor:
        """Return ``[count, C]`` probabilities that favour no class."""
        classes = len(self.data.view.task.classes)
        return torch.ones(count, classes) / classes

    def has_news(self) -> bool:
        """Return whether there is something to learn that no committed round has seen."""

        def is_behind() -> bool:
            ledger = self.run.ledger
            # A benchmark starts from its first labels, unless a strategy has picked those by the source.
            may_start = not self._is_benchmark or ledger.rounds.count() > 0
            if not self.run.questions.labels and not (may_start and self.can_score({})):
                return False
            return ledger.learnt_entries != ledger.answers.entry_count() or not self.basis.matches(ledger.basis)

        return self.ranks.on_first(is_behind)

    def has_lost_files(self, needs_scores: bool) -> bool:
        """Return whether the last round must be repeated, because its weights or its scores are missing or damaged."""

        def has_lost() -> bool:
            files = self.run.files
            if not self.run.ledger.rounds.count():
                return False
            return not files.has_weights() or (needs_scores and not files.has_scores())

        return self.ranks.on_first(has_lost)

    def record_settings(self, keep_earlier: bool = False) -> None:
        """Record the settings, unless the folder's are to be kept, and bring its files up to date."""
        if self.is_recorded:
            return
        config = self.settings.config
        identity = self.settings.identity
        choices = choices_of(self.settings.description, self.model)

        def record() -> None:
            with self.run.locked():
                with self.run.ledger.transaction():
                    self.run.ledger.data = self.sizes
                    if not (keep_earlier and self.run.ledger.config):
                        for change in changes_of_model(self.run.ledger, identity):
                            self.say(change)
                        self.run.record_settings(config, identity)
                    if not keep_earlier:
                        self.run.record_choices(choices)
                self.run.files.publish()

        self.ranks.on_first(record)
        self.is_recorded = True

    def arithmetic(self, device: torch.device) -> Arithmetic:
        """Return what a precision of auto means in this run. The first device to ask decides, unless a model has."""
        model = self.model
        if model.is_loaded and model.arithmetic:
            return self.run.arithmetic(model.arithmetic)
        return self.run.arithmetic(fastest_arithmetic(device, model.suits_eight_bits))

    def start(self, trainer: Trainer) -> None:
        """Have the model ready for a fit: features, scaling and pre-training."""
        identity = self.settings.identity
        view = self.data.view
        view.advise(self._advice)  # another run may share the view
        key = identity.start_key
        owner = None
        if not self._is_benchmark:
            # A pool that grows is scaled afresh each time that it doubles.
            growth = [view.task.classes, view.task.domains, view.digests, len(view.split.pool).bit_length()]
            key = short_hash([key, growth])
            owner = self.folder.path
        code = self.settings.unrecorded_code("model", "data")
        if code:
            key = short_hash([key, code])
        arithmetic = self.ranks.on_first(lambda: self.arithmetic(trainer.strategy.root_device))
        purpose = (key, owner, view.task.classes, _model_settings(identity), arithmetic)
        with self.energy.running(trainer):
            costs = self._starter.start(self.data, trainer, purpose, arithmetic, self.folder.pretrained(key))
            study_advice(self.model, view)
        self.ranks.on_first(lambda: self._announce(costs))

    def load_last_weights(self, trainer: Trainer) -> None:
        """Give the started model the weights of the last committed round."""
        weights = self.ranks.on_first(lambda: read_weights(latest_weights(self.folder, self.run.ledger)))
        self._starter.load(weights, self.data, trainer)

    def restore(self, trainer: Trainer) -> None:
        """Give the model the weights of the last committed round."""
        with self.locked():
            self.start(trainer)
            self.model.reset()  # so that a loaded one knows its start, should it be fitted again
            self.load_last_weights(trainer)

    def pick_first(self, count: int, new_trainer: Callable[[], Trainer] | None) -> None:
        """Choose posts while none has a label.

        The strategy picks them if it needs no classifier or a source gives it one, and there is a Trainer to start the
        model under. Otherwise they are random.
        """
        strategy = self.strategy
        has_scores = self.can_score({}) and not self.doubts_advice({})
        can_pick = bool(strategy.needs) and (has_scores or not needs_a_classifier(strategy))
        if new_trainer is None or not can_pick:
            self.ranks.on_first(lambda: self.run.questions.offer_first(self.run.questions.draw(count), None))
            return
        if self.ranks.on_first(lambda: len(self.run.questions.picks()) >= len(self.run.questions.draw(count))):
            return
        trainer = new_trainer()
        self.start(trainer)
        self.model.reset()  # another run may have fitted it since it started
        view = self.data.view
        pool = self.ranks.on_first(lambda: self.run.questions.draw(len(view.split.pool)))
        probabilities = None
        if not has_scores:
            probabilities = self.even_odds(len(pool))
        generator = torch.Generator().manual_seed(derive_seed(view.seed, "first"))
        ids = Scorer(self.model, view, trainer).pick(
            strategy, pool, {}, min(count, len(pool)), generator, probabilities
        )
        self.ranks.on_first(lambda: self.run.questions.offer_first(ids, type(strategy).__name__))

    def model_to_save(self, labels: Mapping[str, str]) -> SavedModel | None:
        """Return how to build the model that has learnt these labels, or None if the folder is to keep its own."""
        one_class = not self._is_benchmark and not self.can_score(labels)
        return description_of(self.model, self.settings.config["model"], one_class)

    def _open_benchmark(self, data: PostsDataModule, asking: Asking) -> list[str]:
        data.load(self.model.uses_source, is_new_run=True)
        recorded = self.ranks.on_first(lambda: look_up(self.folder, lambda ledger: ledger.task))
        order_classes(data, recorded)
        self.data: PostsDataModule = detached(data)
        require_needs(self.strategy, self.model, self.data.positive is not None)
        identity = self.settings.identity

        def open_run() -> None:
            self.run = Run(self.folder, asking)
            self.run.hold_benchmark(self.data.snapshot, identity)

        self.ranks.on_first(open_run)
        return self.data.notes

    def _open_table(self, data: Table, asking: Asking) -> list[str]:
        seed = global_seed() if data.follows_seed else data.seed
        with_source = self.model.uses_source

        def open_run() -> tuple[Habits, list[str], Snapshot]:
            self.run = Run(self.folder, asking)
            table, notes = self.run.hold_table(data.table, seed, with_source)
            tables.append(table)
            self._snapshot = self.run.snapshot
            return table.habits, notes, self._snapshot

        tables = [data.table]  # rank 0 has read the run's own, which need not travel to the others
        habits, notes, snapshot = self.ranks.on_first(open_run)
        self.data = data.with_table(tables[-1].with_habits(habits))
        self.data.seed = seed
        self.data.extractor = Extractor(keep_encoders=True)  # more posts may come
        self.data.show(snapshot, with_source)
        ready_for(self.model, self.data)
        require_needs(self.strategy, self.model, self.data.positive is not None)
        return [*self.data.notes, *notes]

    def _take_advice(self) -> None:
        def news() -> Advice | None:
            if self.run.advice is self._advice or not self.model.takes_advice:
                return None
            self._advice = self.run.advice
            return self._advice

        advice = self.ranks.on_first(news)
        if advice is not None and self.ranks.rank:
            self._advice = advice
        self.data.view.advise(self._advice)
        task = self.data.view.task
        for name in set(task.rules) - self._known_rules:
            self._known_rules.add(name)
            self.say(f"{name} only ever says {task.positive}, so its silence on a post is taken to say another class.")

    def _announce(self, costs: dict[str, Cost]) -> None:
        ledger = self.run.ledger
        if ledger.erasures != self._erasures:  # those on the table may name a forgotten post
            self._erasures = ledger.erasures
            self.notes = [note for note in self.notes if note in self.model.notes]
        new = [note for note in self.model.notes if note not in self.notes]
        for note in new:
            self.say(note)
        self.notes += new
        with ledger.transaction():
            if ledger.notes != self.notes:
                ledger.notes = self.notes
            if costs and not (ledger.setup and ledger.rounds.count()):
                ledger.setup = costs


def _model_settings(identity: Identity) -> dict[str, Any]:
    return {name: value for name, value in identity.settings.items() if name.startswith("model")}
