"""One experiment, from its settings to its report."""

import copy
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from datamodules.base import PostsDataModule
from datamodules.batches import Batches, Column
from datamodules.errors import require
from lightning_modules import PostClassifier, Task
from rumorsift import console
from rumorsift.loop.callback import ActiveLearning, Context
from rumorsift.loop.examiner import Examiner
from rumorsift.loop.experiment import Experiment
from rumorsift.loop.memo import Memo
from rumorsift.loop.randomness import reseed
from rumorsift.loop.schedule import Schedule
from rumorsift.loop.scoring import featurize, unmet_needs
from rumorsift.loop.trainers import Trainers
from rumorsift.reports.single import write_run_report
from rumorsift.settings import Settings
from rumorsift.store.folder import RunFolder
from rumorsift.store.identity import Identity
from rumorsift.store.ledger import Ledger
from rumorsift.store.model import load_weights, read_weights, save_weights
from rumorsift.tracking.energy import Cost, Energy
from rumorsift.tracking.weights_and_biases import WeightsAndBiases


class Start(NamedTuple):
    """What every round begins from, and what it cost to make. No target label has a part in it."""

    model: PostClassifier
    columns: Mapping[str, Column]
    notes: list[str]
    costs: dict[str, Cost]


class Run:
    """An experiment whose settings and data have been checked.

    Args:
        settings: The parsed settings.
        memo: Work to share with other runs.
        root: Where its folder goes, unless the settings name one.
        say: Where its notes and table go.
    """

    def __init__(
        self,
        settings: Settings,
        memo: Memo | None = None,
        root: Path = Path("runs"),
        say: Callable[[str], None] = console.say,
    ) -> None:
        self.settings, self.memo, self.say = settings, memo or Memo(), say
        self.active: ActiveLearning = settings.build("active")
        self.energy: Energy = settings.build("energy")
        self.wandb: WeightsAndBiases = settings.build("wandb")
        self.trainers = Trainers(settings)
        self.data: PostsDataModule = settings.build("data")
        self.model: PostClassifier = settings.build("model")
        data, model, active = self.data, self.model, self.active

        reading = (repr(settings.config.data), model.uses_source)
        posts, self.notes = self.memo.get("corpus", reading, lambda: data.read(model.uses_source))
        self.hidden_labels = data.divide(posts, settings.seed, model.uses_source)
        self.times = {"time": data.times()} if model.uses_time else {}
        self.task = Task(list(data.classes), data.positive, data.domains)
        self.schedule = Schedule.of(
            active.initial, active.step, active.budget, data.split.target_size, len(data.split.pool)
        )
        unmet = unmet_needs(set(active.strategy.needs), model, data)
        require(
            not unmet,
            f"{type(active.strategy).__name__} needs {' and '.join(unmet)}, which {type(model).__name__} cannot "
            "supply with these settings: choose another active.strategy",
        )
        require(
            data.split.validation or not self.trainers.stops_on_validation,
            "Early stopping needs validation posts: set data.validation to a share such as 0.1",
        )

        settings.pin("model", model.exact_settings)
        settings.pin("data", data.exact_settings)
        self.config = settings.resolved()
        self.identity = Identity.of(self.config, settings.resolved(only_changed=True), data.digests)
        self.folder = RunFolder(
            Path(settings.config.run_dir or root / f"{settings.name}-{self.identity.hash}").expanduser()
        )

    def fit(self) -> bool:
        """Run the rounds that remain, and write the report. Return whether any did remain."""
        with self.folder.writing() as ledger:
            self._open(ledger)
            experiment = Experiment(ledger, self.data.split.pool, self.data.classes, self.schedule)
            examiner = Examiner(self.data, self.hidden_labels)
            self.active.context = Context(experiment, self.data, examiner, self.folder, self.energy, self.settings.seed)
            pool_labels = {id_: self.hidden_labels[id_] for id_ in self.data.split.pool}
            self.active.oracle.begin(pool_labels, self.data.classes, self.settings.seed)

            with self.energy.running(self.trainers.device), self._logging(ledger) as log_rounds:
                start = self._start(ledger) if experiment.has_new_labels or experiment.propose() else None
                self.say(console.table_header())
                for row in ledger.rounds():
                    self.say(console.table_row(row))
                self.active.ask()
                while start and experiment.has_new_labels:
                    self._fit_round(start.model, experiment)
                    self.say(console.table_row(ledger.rounds()[-1]))
                    log_rounds()
            reason = "the budget is spent" if experiment.unlabelled else "the whole pool is labelled"
            if len(experiment.labels) > self.schedule.budget:
                reason = "the run was already past this budget"
            self.say(f"Stopped at {len(experiment.labels)} labels: {reason}. {ledger.rounds()[-1]['basis']}")
            write_run_report(ledger, self.folder.report)
        return start is not None

    def restore(self, weights: Mapping[str, Tensor]) -> None:
        """Give the model trained weights, and the data the columns that it reads."""
        self._featurize()
        self.model.build(self.task)
        load_weights(self.model, weights)
        self.data.columns = self._prepared(self.model)

    def _open(self, ledger: Ledger) -> None:
        """Check that the folder is this run's, and bring its files up to date."""
        if ledger.labels():
            self.identity.require_same(Identity(**ledger["identity"]), self.folder.path)
        split = self.data.split
        name = f"{self.data.title}, {self.data.target}, {self.data.split_name} split"
        if self.schedule.budget >= len(ledger.labels()):  # a smaller one would not repeat the rounds on record
            ledger.update(
                identity=vars(self.identity),
                config=self.config,
                budget=self.schedule.budget,
                task=vars(self.task),
                data={"name": name, "event": split.target_size, "pool": len(split.pool), "test": len(split.test)},
            )
        self.folder.publish(ledger)
        self.say(f"{name}: {len(split.pool)} pool, {len(split.test)} test and {len(split.source)} source posts.")

    def _logging(self, ledger: Ledger) -> AbstractContextManager[Callable[[], None]]:
        return self.wandb.logging(ledger, self.folder.path, self.data.posts["text"], self.trainers.loggers)

    def _start(self, ledger: Ledger) -> Start:
        for note in self.notes:
            self.say(note)
        start = self.memo.get("start", self.identity.start_key, self._make_start)
        self.data.columns = start.columns
        for note in start.notes:
            self.say(note)
        ledger.update(notes=[*self.notes, *start.notes])
        if ledger["setup"] is None or not ledger.rounds():
            ledger.update(setup={stage: cost._asdict() for stage, cost in start.costs.items()})
        return start

    def _make_start(self) -> Start:
        model, data, costs = self.model, self.data, {}
        self.energy.start()
        notes = self._featurize()
        costs["Features"] = self.energy.stop()

        self.energy.start()
        reseed(self.settings.seed, "start")
        model.build(self.task)
        saved = self.folder.pretrained(self.identity.start_key)
        if saved.exists():
            load_weights(model, read_weights(saved))
        else:
            size = model.scoring_batch_size
            with torch.no_grad():
                source = data.batches(data.split.source, size, data.given_labels)
                model.to(self.trainers.device).eval().observe(data.batches(data.split.pool, size), source)
        data.columns = self._prepared(model)
        if model.uses_source and not data.split.source:
            notes.append("There are no other events, so nothing is learnt from a source.")
        elif model.pretrain_epochs and not saved.exists():
            model.pretraining = True
            batches = self._training_batches(data.split.source, data.given_labels, data.split.pool)
            self.trainers.pretrain(model, batches, model.pretrain_epochs, self.folder.path / "pre-training")
            model.pretraining = False
            save_weights(model, saved)
        costs["Scaling and pre-training"] = self.energy.stop()
        return Start(model.cpu(), data.columns, notes, costs)

    def _featurize(self) -> list[str]:
        """Give the data its columns, and return the featurizers' notes."""
        model, texts, notes = self.model, self.data.posts["text"].tolist(), list[str]()
        columns: dict[str, Column] = dict(self.times)
        for featurizer in model.featurizers:
            key = (featurizer, model.keep_links, repr(self.data.digests))
            make = partial(featurize, featurizer, texts, model.keep_links, self.trainers.device)
            features = self.memo.get(type(featurizer), key, make)
            columns |= features.columns
            notes += features.notes
        self.data.columns = columns
        return notes

    @torch.no_grad()
    def _prepared(self, model: PostClassifier) -> Mapping[str, Column]:
        posts = self.data.batches(self.data.posts.index.tolist(), model.scoring_batch_size)
        return model.to(self.trainers.device).eval().prepare(posts)

    def _fit_round(self, start: PostClassifier, experiment: Experiment) -> None:
        self.energy.start()
        number, labels, data = experiment.round, experiment.labels, self.data
        model = copy.deepcopy(start)
        if model.warm_start and number:
            load_weights(model, self.folder.latest_weights(experiment.ledger))
        reseed(self.settings.seed, "training", number)
        batches = self._training_batches(list(labels), labels, experiment.unlabelled)
        validation = data.batches(data.split.validation, model.scoring_batch_size, data.given_labels)
        self.trainers.fit(model, batches, validation or None, self.active, self.folder.path / f"round-{number}")
        require(experiment.round > number, "The trainer's settings let no training start")

    def _training_batches(self, ids: list[str], labels: Mapping[str, Any], unlabelled: list[str]) -> Batches:
        return self.data.batches(ids, self.model.batch_size, labels, True, unlabelled, self.model.unlabelled_per_batch)
