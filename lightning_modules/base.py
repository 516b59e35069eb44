"""A LightningModule that builds itself for a corpus of posts."""

import uuid
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.utilities import rank_zero_info
from pytorch_lightning.utilities.model_helpers import is_overridden
from torch import Tensor, nn

from datamodules.base import PostsDataModule
from datamodules.batches import Batch, Batches, Column, Featurizer
from datamodules.columns import resident
from datamodules.features.arithmetic import fastest_arithmetic
from datamodules.features.reader import Reader
from datamodules.randomness import reseed
from datamodules.ranks import Ranks
from datamodules.view import View
from lightning_modules.divided import prepare_divided, take_first_buffers
from lightning_modules.internals import spawns_processes
from lightning_modules.pretraining import pretrain
from lightning_modules.settings import WithSettings
from lightning_modules.steps import WithSteps
from rumorsift_core.advice import NO_ADVICE
from rumorsift_core.errors import require
from rumorsift_core.options import option
from rumorsift_core.run.opening import current_checkpoint
from rumorsift_core.run.schema import FORMAT
from rumorsift_core.task import Task
from rumorsift_core.vectors import require_width

DRAWS = 16
"""How many draws of a model make up ``samples``."""
MAX_OBSERVED = 50_000
MAX_ADVISED = 10_000
DEVICE_SHARE = 0.25
"""The share of a GPU's free memory that cached features may take."""


class PostClassifier(WithSettings, WithSteps, Reader):
    """A classifier of posts. In ``setup`` it takes its task from the DataModule, builds itself and pre-trains."""

    supplies: Set[str] = frozenset({"probabilities", "embeddings"})
    """The signals that it can give a strategy."""
    pretrain_epochs = 0
    """Passes over the source before the first fit, made with ``pretraining`` set."""
    pretraining = False
    warm_start = False
    """Whether a round goes on from the last round's weights."""
    is_calibrated = False
    """Whether its probabilities are fitted to scores that never saw their labels."""
    threshold: float | None = None
    """The probability from which a post counts as misinformation. With None the likeliest class is taken."""
    takes_times = False
    """Whether it was fitted on a live pool's times. Its batches then need ``time``, which a post may lack."""
    takes_advice = False
    """Whether it reads a batch's ``advice``."""
    suits_eight_bits = False
    """Whether it has been shown to be as accurate on vectors that were encoded in 8 bits."""

    def __init__(self) -> None:
        super().__init__()
        self.version = None
        self.is_pretrained = False
        self.is_loaded = False
        """Whether its weights came from a file. A learner starts from those, and otherwise from new ones."""
        self.started_for: object = None
        """What a learner last started it for."""
        self.weight_changes: int = getattr(self, "weight_changes", 0) + 1
        """Rises whenever it is built, reset, loaded or fitted."""

    @property
    @abstractmethod
    def featurizers(self) -> list[Featurizer]:
        """The featurizers that compute the columns of this model's batches. ``task`` is set before this is read."""

    def expect_vectors(self, has_vectors: bool) -> None:
        """Be ready for posts whose ``pooled`` ``[B, 1, task.vector_width]`` is the user's own, or for those without.

        It is called before ``localise``, and perhaps many times. As it is, it refuses such vectors.
        """
        require(
            not has_vectors,
            f"{type(self).__name__} cannot read vectors of your own: use KernelDetector, "
            f"or give {option('data.vectors', 'none')}",
        )

    def build(self, task: Task) -> None:
        """Make the layers."""
        self.task = task
        self.version = uuid.uuid4().hex
        self.is_loaded = False
        self.started_for = None
        self.observed_advice: object = NO_ADVICE
        self.weight_changes += 1
        self._starting_weights: dict[str, Tensor] | None = None

    def observe(self, target: Batches, source: Batches) -> None:
        """Learn what needs no target label, such as scaling, from the pool and the labelled source."""

    def observe_advice(self, pool: Batches) -> None:
        """Learn what needs no label from some of the pool's prepared posts, which have ``task.advisers``' advice."""

    def setup(self, stage: str) -> None:
        data = getattr(self.trainer, "datamodule", None)
        known_notes = len(self.notes)
        if stage == "fit":
            self.weight_changes += 1
        if self.version is None:
            _start_alone(self, data)
        if not isinstance(data, PostsDataModule):
            return
        require_classes(self, data.view)
        require_vectors(self, data.view)
        if stage == "fit":
            pretrain_once(self, data.view, self.trainer)
            if data.view.advice:
                data.view.prepare_for(self, self.trainer.strategy.root_device, Ranks.of(self.trainer))
            study_advice(self, data.view)
            self.train()
        if len(self.notes) > known_notes:
            for note in [*data.notes, *self.notes]:
                rank_zero_info(note)

    def reset(self) -> None:
        """Restore the starting weights. The first call takes the current weights as those."""
        if self._starting_weights is None:
            self._starting_weights = {name: value.to("cpu", copy=True) for name, value in self.state_dict().items()}
        self.load_state_dict(self._starting_weights)
        self.weight_changes += 1

    @torch.no_grad()
    def columns_for(self, posts: Batches, device: torch.device) -> Mapping[str, Column]:
        was_training = self.training
        self.to(device).eval()
        if posts.ranks.size == 1:
            columns = self.prepare(posts)
        else:
            columns = prepare_divided(self, posts)
        self.train(was_training)
        room = room_for_features(device)
        if not room:
            return columns
        return resident(columns, len(posts.rows), device, room)

    @abstractmethod
    def signals(self, batch: Batch, needs: Set[str]) -> dict[str, Tensor]:
        """Return ``probabilities`` ``[B, C]`` and any other of ``supplies`` that is in ``needs``."""

    def forward(self, batch: Batch) -> Tensor:
        """Return the probabilities, ``[B, C]``."""
        return self.signals(batch, frozenset())["probabilities"]

    def decide(self, probabilities: Tensor) -> Tensor:
        """Return the predicted classes ``[B]`` for ``[B, C]`` probabilities."""
        positive = self.task.positive_index
        if self.threshold is None or positive is None:
            return probabilities.argmax(dim=1)
        others = probabilities.index_fill(1, probabilities.new_tensor([positive], dtype=torch.long), -1).argmax(dim=1)
        return others.masked_fill(probabilities[:, positive] >= self.threshold, positive)

    def covariance(self, batch: Batch) -> Tensor | None:
        """Return its scores' posterior covariance ``[B, B]``, where a label's noise is 1, if it has a posterior."""
        return None

    def held_out(self, labelled: Batches) -> Tensor | None:
        """Return the posts' probabilities ``[N, C]``, each from the other labels alone, if it can give those."""
        return None

    def describe_members(self) -> tuple[dict[str, float], str]:
        """Return the weight of each of an ensemble's members by name, and a sentence that says what a weight means.

        Only a model that supplies the signal ``members``, its M members' probabilities ``[B, M, C]``, needs this.
        """
        raise NotImplementedError

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint |= {"format": FORMAT.version, "task": asdict(self.task), "arithmetic": self.arithmetic}
        checkpoint["base_settings"] = self.base_settings
        checkpoint["class_path"] = f"{type(self).__module__}.{type(self).__name__}"

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        bring_up_to_date(checkpoint)
        self.adopt(checkpoint.get("base_settings", {}))
        self.arithmetic = checkpoint["arithmetic"]
        self.build(Task(**checkpoint["task"]))
        self.is_pretrained = True
        self.is_loaded = True

    def on_device(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Yield batches on the model's device."""
        return (self.transfer_batch_to_device(batch, self.device, 0) for batch in batches)


def featurize(model: PostClassifier, view: View, language: str, trainer: Trainer) -> None:
    """Give a model its task, and have the features computed that it reads."""
    require_training_methods(model)
    model.expect_vectors(bool(view.task.vector_width))
    model.localise(language)
    model.task = replace(view.task, language=language)
    features = view.featurize(model, trainer.strategy.root_device, Ranks.of(trainer))
    model.note(*features.notes)


@torch.no_grad()
def start(model: PostClassifier, view: View, trainer: Trainer) -> None:
    """After ``featurize``, build new layers and have them ``observe`` the posts."""
    reseed(view.seed, "start")
    model.build(model.task)
    model.is_pretrained = False
    target = view.batches(view.split.pool[:MAX_OBSERVED], model.scoring_batch_size)
    source = view.batches(view.split.source, model.scoring_batch_size, view.labels)
    model.to(trainer.strategy.root_device).eval().observe(target, source)
    if trainer.world_size > 1:
        take_first_buffers(model, Ranks.of(trainer))
    if model.uses_source and not view.split.source:
        note = "No other event has labels, so the model learns from this one alone"
        if model.pretrain_epochs:
            note += ", and there is no domain loss"
        model.note(f"{note}.")


@torch.no_grad()
def study_advice(model: PostClassifier, view: View) -> None:
    """Have a started model ``observe_advice`` on its prepared posts, unless it has observed the same."""
    if view.advice is model.observed_advice or not (view.advice or model.task.advisers):
        return
    require_advice_taker(model)
    model.task = replace(model.task, advisers=view.task.advisers, rules=view.task.rules)
    ids = dict.fromkeys([*view.advised_pool()[:MAX_ADVISED], *view.split.pool[:MAX_ADVISED]])
    model.observe_advice(view.batches(list(ids), model.scoring_batch_size))
    model.observed_advice = view.advice
    model.weight_changes += 1


def require_training_methods(model: PostClassifier) -> None:
    """Refuse a model that Lightning could not fit, before its features are computed."""
    kind = type(model).__name__
    for name in ("training_step", "configure_optimizers"):
        is_defined = name in vars(model) or is_overridden(name, model, LightningModule)
        require(is_defined, f"A subclass of rumorsift.PostClassifier must define {name}, which {kind} lacks")


def require_advice_taker(model: PostClassifier) -> None:
    """Refuse advice for a model that would ignore it."""
    require(model.takes_advice, f"{type(model).__name__} takes no advice: use KernelDetector, or give none")


def pretrain_once(model: PostClassifier, view: View, trainer: Trainer) -> bool:
    """Pre-train on the labelled source and the unlabelled pool, unless that is done. Return whether this call did."""
    if model.is_pretrained or not (model.uses_source and model.pretrain_epochs and view.split.source):
        return False
    if model._starting_weights:  # a fast_dev_run has trained it since it was built
        model.reset()
        model._starting_weights = None
    device = trainer.strategy.root_device
    ranks = Ranks.of(trainer)
    view.prepare_for(model, device, ranks)
    batches = view.training_batches(model, view.split.source, view.labels, view.split.pool, ranks)
    pretrain(model, batches.loader(), model.pretrain_epochs, trainer)
    model.to(device)
    model.is_pretrained = not getattr(trainer, "fast_dev_run", False)
    return model.is_pretrained


def require_classes(model: PostClassifier, view: View) -> None:
    """Refuse posts that have other classes than a model was built for."""
    require(
        model.task.classes == view.task.classes,
        f"The model's classes are {', '.join(model.task.classes)}, but the posts' are {', '.join(view.task.classes)}",
    )


def require_vectors(model: PostClassifier, view: View) -> None:
    """Refuse posts whose own vectors, or whose lack of them, a model was not built for."""
    require_width(model.task.vector_width, view.task.vector_width)


def ready_for(model: PostClassifier, data: PostsDataModule) -> None:
    """Tell a model whether these posts have vectors of their own. One with loaded weights stays as it was fitted."""
    if not model.is_loaded:
        model.expect_vectors(data.has_vectors)


def bring_up_to_date(checkpoint: dict[str, Any]) -> None:
    """Change a checkpoint that was just read into one of this release's format."""
    if checkpoint.get("format") == FORMAT.version:
        return
    state = checkpoint["state_dict"]
    # NumPy has no bfloat16, and a module may keep any object in its state.
    plain = [name for name in state if isinstance(state[name], Tensor) and state[name].dtype != torch.bfloat16]
    arrays = {name: state.pop(name).numpy(force=True) for name in plain}
    checkpoint |= current_checkpoint(checkpoint | {"state_dict": arrays})
    state.update({name: torch.tensor(array) for name, array in checkpoint["state_dict"].items()})
    checkpoint["state_dict"] = state


def _start_alone(model: PostClassifier, data: object) -> None:
    """Start a model under a plain Trainer, where no learner has done so."""
    trainer = model.trainer
    require(isinstance(data, PostsDataModule), "A model builds itself from its posts: give them as datamodule=")
    require(
        not spawns_processes(trainer),
        "Layers that are built in spawned processes would be lost with them: use strategy='ddp' in a script",
    )
    assert isinstance(data, PostsDataModule)
    model.follow({})  # a learner may have opened a run with it
    data.load(model.uses_source, is_new_run=True)
    model.arithmetic = fastest_arithmetic(trainer.strategy.root_device, model.suits_eight_bits)
    featurize(model, data.view, data.language, trainer)
    start(model, data.view, trainer)


def room_for_features(device: torch.device) -> int:
    """Return the bytes that features may take on a device. Only CUDA's memory is apart from the CPU's."""
    if device.type != "cuda":
        return 0
    free, _ = torch.cuda.mem_get_info(device)
    return int(DEVICE_SHARE * free)


@contextmanager
def dropout_on(model: nn.Module) -> Iterator[None]:
    """Switch a model's dropout layers on, and afterwards back to the mode that each was in."""
    modes = {module: module.training for module in model.modules() if isinstance(module, nn.Dropout)}
    try:
        for module in modes:
            module.train()
        yield
    finally:
        for module, training in modes.items():
            module.train(training)
