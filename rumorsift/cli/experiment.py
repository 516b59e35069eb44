"""One experiment, from its settings to its report."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from pytorch_lightning.cli import LightningCLI, instantiate_class

from datamodules.base import PostsDataModule
from datamodules.corpora import Table
from datamodules.memo import Memo
from lightning_modules import PostClassifier
from rumorsift import console
from rumorsift.callback import ActiveLearning, as_its_run_reads, is_benchmark
from rumorsift.cli.settings import Settings
from rumorsift.cli.trainers import Trainers
from rumorsift.describing.code import code_checksums
from rumorsift.oracles.query_map import lacks_map, map_queries
from rumorsift.reports.single import write_run_report
from rumorsift.reports.weights_and_biases import WeightsAndBiases
from rumorsift_core.errors import require
from rumorsift_core.run.download import write_scores
from rumorsift_core.run.finding import folder_for_table, folders_named, new_folder
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.identity import Identity
from rumorsift_core.run.scores import NO_SCORES


class Experiment:
    """The objects that some settings describe, checked against each other before any work starts.

    Args:
        settings: The parsed settings.
        root: Where its folder goes, unless the settings name one.
        memo: Work to share with other experiments: the corpus, its features, and the pre-trained model.
        say: Where its notes and its table of rounds go.
    """

    def __init__(
        self,
        settings: Settings,
        root: Path = Path("runs"),
        memo: Memo | None = None,
        say: Callable[[str], None] = console.say,
    ) -> None:
        self.settings, self.say, memo = settings, say, memo or Memo()
        arguments, self.energy = vars(settings.build("active")), settings.build("energy")
        self.wandb: WeightsAndBiases = settings.build("wandb")
        self.trainers = Trainers(settings)
        self.model, self.data = model, data = memo.get(
            "objects", settings.start, lambda: _objects(settings, memo, root)
        )
        settings.pin("model", model.localised_settings)
        settings.pin("data", data.exact_settings)
        require(
            data.split.validation or not self.trainers.monitors_validation,
            "A monitor of a validation score needs validation posts: set data.validation to a share such as 0.1",
        )
        description, run_dir = settings.description(), settings.config.run_dir
        self.is_simulated = is_benchmark(data, run_dir)
        checksums = data.checksums(model.uses_time) if self.is_simulated else {}
        self.identity = Identity.of(*description, checksums)
        if not run_dir and self.is_simulated:
            identity = self.identity
            if not arguments["oracle"].is_person:
                identity = identity.with_choices(code_checksums(description.config))
            candidates = folders_named(root, settings.name, identity)
            same = (path for path, recorded in candidates if not identity.differences(recorded))
            run_dir = next(same, None) or new_folder(root, settings.name, identity)
        elif not run_dir:
            run_dir = folder_for_table(data.files if isinstance(data, Table) else [str(data.path)], root)
        self.folder = RunFolder(run_dir, *data.paths)
        self.active = ActiveLearning(
            **arguments, run_dir=self.folder.path, energy=self.energy, describe=lambda: description, say=say
        )
        self.active.check(model, data)

    def fit(self, with_map: bool = False) -> bool:
        """Run the rounds that remain, and write the report. Return whether any remained."""
        model, data, active, trainers = self.model, self.data, self.active, self.trainers
        data.ranks = ranks = trainers.join()
        if trainers.is_trial:
            trainers.fit(model, data, active, None)
            self.say("The trial round ran, and nothing was kept.")
            return True
        with ExitStack() as stack:
            ranks.on_first(lambda: stack.enter_context(self.folder.locked()))
            active.open(model, data, trainers.first)
            wandb = WeightsAndBiases() if ranks.rank else self.wandb
            log = stack.enter_context(wandb.logging(self.folder, [] if ranks.rank else trainers.loggers))
            had_work, shown = not active.done, 0
            while not active.done:
                trainers.fit(model, data, active, self.folder.path / f"round-{len(active.rounds)}")
                shown = self._show_rounds(shown)
                ranks.on_first(log)
            self._show_rounds(shown)
            if with_map and ranks.on_first(lambda: lacks_map(active.learner)):
                if not had_work:
                    active.learner.cycle.restore(trainers.first)
                model.to(trainers.device)
                ranks.on_first(lambda: map_queries(active.learner))
            ranks.on_first(self._finish)
        return had_work

    def _show_rounds(self, shown: int) -> int:
        rounds = self.active.rounds.to_dict("records") if self.data.split.test else []
        for line in [
            *([console.table_header()] if rounds and not shown else []),
            *map(console.table_row, rounds[shown:]),
        ]:
            self.say(line)
        return len(rounds)

    def _finish(self) -> None:
        learner = self.active.learner
        for line in self.active.conclusion():
            self.say(line)
        if not learner.run.ledger.rounds.count():
            return
        write_run_report(self.folder)
        if not self.is_simulated and learner.cycle.can_score(learner.run.questions.labels):
            self.say(f"Every post's score: {write_scores(self.folder.path, learner.run.ledger)}")
            if learner.run.ledger.positive is None:
                self.say(
                    "It is in the table's order. To have misinformation first, name that class as --data.positive."
                )
        elif not self.is_simulated:
            self.say(f"{NO_SCORES}.")


def _objects(settings: Settings, memo: Memo, root: Path) -> tuple[PostClassifier, PostsDataModule]:
    data: PostsDataModule = settings.build("data")
    require(not isinstance(data, Table) or data.table.has_posts, "Name the table of posts as --data.path")
    data = as_its_run_reads(data, settings.config.run_dir, root)
    model: PostClassifier = settings.build("model")
    data.seed, data.follows_seed, data.extractor.memo = settings.seed, False, memo
    data.load(model.uses_source)
    model.localise(data.language)
    require(settings.config.optimizer or not settings.config.lr_scheduler, "--lr_scheduler needs an --optimizer")
    if settings.config.optimizer:
        config = settings.description().config
        optimizer, scheduler = config["optimizer"], config.get("lr_scheduler")
        require(model.automatic_optimization, f"{type(model).__name__} fits in one step, and takes no --optimizer")
        model.configure_optimizers = partial(_configure_optimizers, model, optimizer, scheduler)  # type: ignore[method-assign]
    return model, data


def _configure_optimizers(model: PostClassifier, optimizer: dict[str, Any], scheduler: dict[str, Any] | None) -> Any:
    made = instantiate_class(model.parameters(), optimizer)
    return LightningCLI.configure_optimizers(model, made, instantiate_class(made, scheduler) if scheduler else None)
