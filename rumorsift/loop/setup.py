"""From an experiment's settings to its parts, checked against each other before any work starts."""

import pkgutil
from pathlib import Path

import pandas as pd
import torch

from datamodules.base import PostsDataModule
from datamodules.errors import require
from datamodules.posts import digest
from lightning_modules import PostClassifier, Task
from rumorsift.labelling.file_oracle import FileOracle
from rumorsift.labelling.oracles import Oracle
from rumorsift.labelling.schedule import Schedule
from rumorsift.loop.callback import ActiveLearning
from rumorsift.loop.memo import Memo
from rumorsift.loop.scoring import unmet_needs
from rumorsift.loop.trainers import Trainers
from rumorsift.settings import Settings
from rumorsift.store.folder import RunFolder, folder_for_table
from rumorsift.store.identity import Identity
from rumorsift.tracking.energy import Energy
from rumorsift.tracking.weights_and_biases import WeightsAndBiases


class Setup:
    """An experiment's parts.

    Args:
        settings: The parsed settings.
        memo: Work to share with other runs.
        root: Where its folder goes, unless the settings name one.
        data: A table that has been read already, all of whose posts are for a person to label.
    """

    def __init__(self, settings: Settings, memo: Memo, root: Path, data: PostsDataModule | None = None) -> None:
        self.settings, self.memo = settings, memo
        self.active: ActiveLearning = settings.build("active")
        self.energy: Energy = settings.build("energy")
        self.wandb: WeightsAndBiases = settings.build("wandb")
        self.trainers = Trainers(settings)
        self.data: PostsDataModule = data or settings.build("data")
        self.model, self.model_notes = localised_model(settings, self.data.language)
        reading = (repr(settings.config.data), self.model.uses_source)
        corpus = memo.get("corpus", reading, lambda: self.data.read(self.model.uses_source))
        self.notes = list(corpus.notes)
        settings.pin("model", self.model.exact_settings)
        self.divide(corpus.posts, hold_out=data is None)

        simulated = bool(self.data.split.test)
        self.oracle: Oracle = self.active.oracle if simulated or self.active.oracle.is_person else FileOracle()
        self.schedule = Schedule.of(
            *(self.active.initial, self.active.step, self.active.budget),
            *(self.data.split.target_size, len(self.data.split.pool)),
            full_batches=self.oracle.is_person,
        )
        self._check()
        default = root / f"{settings.name}-{self.identity.hash}" if simulated else folder_for_table(self.data, root)
        self.folder = RunFolder(Path(settings.config.run_dir or default).expanduser(), self.data.path)

    def divide(self, posts: pd.DataFrame, hold_out: bool) -> None:
        """Split the posts, and work out what follows from them."""
        data, settings = self.data, self.settings
        self.hidden_labels = data.divide(posts, settings.seed, self.model.uses_source, hold_out)
        self.times, digests = {}, dict(data.digests)
        if self.model.uses_time:
            seconds = data.times()
            digests["time"] = digest(seconds.to_frame())
            self.times["time"] = torch.tensor(seconds.reindex(data.posts.index, fill_value=0).to_numpy()).long()
        self.model.task = self.task = Task(list(data.classes), data.positive, data.domains, data.target, data.language)
        self.name = f"{data.title}, {data.target}" + (f", {data.split_name} split" if data.split.test else "")
        settings.pin("data", data.exact_settings)
        self.config = settings.resolved()
        self.identity = Identity.of(self.config, settings.resolved(only_changed=True), digests)

    def _check(self) -> None:
        strategy, model = self.active.strategy, type(self.model).__name__
        unmet = unmet_needs(set(strategy.needs), self.model, self.data)
        require(
            not unmet,
            f"{type(strategy).__name__} needs {' and '.join(unmet)}, which {model} cannot "
            "supply with these settings: choose another active.strategy",
        )
        require(
            self.data.split.validation or not self.trainers.stops_on_validation,
            "Early stopping needs validation posts: set data.validation to a share such as 0.1",
        )
        require(
            self.model.shares_training or self.trainers.processes == 1,
            f"{model} fits in one step and gains nothing from {self.trainers.processes} processes: "
            "set trainer.devices and trainer.num_nodes to 1, and spread a sweep's runs over the devices instead",
        )


def localised_model(settings: Settings, language: str) -> tuple[PostClassifier, list[str]]:
    """Build the model for posts in that language. Return it, and what the user should know of the choice."""
    kind: type[PostClassifier] = pkgutil.resolve_name(settings.config.model.class_path)
    changed, notes = kind.localised(dict(settings.config.model.get("init_args", {})), language)
    settings.pin("model", changed)
    return settings.build("model"), notes
