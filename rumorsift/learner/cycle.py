"""What a learner is made of: a model, its posts, and the folder that records them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from pytorch_lightning import Trainer

from datamodules.base import PostsDataModule
from datamodules.corpora import Table
from datamodules.features.arithmetic import Arithmetic, fastest_arithmetic
from lightning_modules import PostClassifier, Task
from rumorsift.energy import Cost, Energy
from rumorsift_core.run.intake import Intake, Kind
from rumorsift_core.run.pools import OwnPosts
from rumorsift_core.run.questions import Questions
from rumorsift.learner.scoring import require_needs
from rumorsift_core.run.answers import has_two_classes
from rumorsift.describing.code import code_checksums
from rumorsift.describing.description import Description
from rumorsift_core.run.facts import Sizes
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.identity import Identity, short_hash
from rumorsift_core.run.ledger import Ledger
from rumorsift.learner.saved import load_weights, read_weights, save_weights
from rumorsift_core.run.posts import Post
from rumorsift.store.recipe import KEPT, has_first_recipe, in_first_recipe
from rumorsift_core.errors import require
from strategies import Entropy, LookAhead, Strategy


class LearnerState:
    """Opens a run's folder for a model and its posts, and keeps the three in step.

    Every rank has one and calls the same methods. Only rank 0 has the ``ledger`` and the ``questions``.
    The arguments are those of ``ActiveLearner``.
    """

    ledger: Ledger
    questions: Questions
    is_stand_in = False
    """Whether its model only stands in for one whose encoder is not ready, and so must not replace that one."""

    def __init__(
        self,
        model: PostClassifier,
        data: PostsDataModule,
        strategy: Strategy | None,
        folder: RunFolder,
        audit: float | None,
        settle: float | None,
        energy: Energy,
        describe: Callable[[], Description] | None,
        say: Callable[[str], None],
        hide_labels: bool,
        is_simulation: bool,
    ) -> None:
        self.model, self.data, self.folder = model, data, folder
        self._is_simulation = is_simulation
        self.has_first_recipe = data.ranks.on_first(lambda: has_first_recipe(folder))
        self.strategy = strategy = strategy or (Entropy() if self.has_first_recipe else LookAhead())
        self.audit, self.settle, self.energy = audit, settle, energy
        self.say = say if not data.ranks.rank else lambda _: None
        self._describe = describe or (lambda: Description.of(model, data, strategy=strategy, settle=settle))
        self._own = OwnPosts(data, model.uses_source) if isinstance(data, Table) and not hide_labels else None
        self._seed, self._has_started, self.is_registered = data.take_seed(), False, False
        if not self._own:
            data.load(model.uses_source, is_new_run=True)
            require_needs(strategy, model, data)
            model.localise(data.language)
        self.notes = data.ranks.on_first(self._open)
        self.catch_up()
        self.notes = [*data.notes, *self.notes, *([KEPT] if self.has_first_recipe and model.first_recipe else [])]
        if is_simulation:
            self.notes += [f"Your own code has {name}={checksum}." for name, checksum in self._code.items()]
        if isinstance(data, Table) and data.earlier and not model.uses_source:
            self.notes.append(f"{type(model).__name__} learns nothing from that source with these settings.")
        require_needs(strategy, model, data)

    @cached_property
    def config(self) -> dict[str, Any]:
        """The run's settings."""
        return self._description.config

    @cached_property
    def identity(self) -> Identity:
        identity = Identity.of(*self._description, {} if self._own else self.data.checksums(self.model.uses_time))
        if self._is_simulation:
            return identity.with_code(self.config)
        return identity

    @property
    def basis(self) -> str:
        """A name for the posts, the settings and the user's own code, where those may change under the same labels."""
        parts: list[object] = []
        if self._own:
            parts += [self.identity.hash, repr(self._own.mark)]
        if self._own and self.data.is_live:  # where null and false differ
            parts.append(self.model.hparams.get("use_time"))
        code = self._unrecorded_code("model", "data", "active.strategy")
        if code:
            parts.append(code)
        return short_hash(parts) if parts else ""

    @property
    def sizes(self) -> Sizes:
        split = self.data.split
        return Sizes(self.data.display_name, split.target_size, len(split.pool), len(split.test))

    @property
    def summary(self) -> str:
        name, split = self.data.display_name, self.data.split
        return f"{name}: {len(split.pool)} pool, {len(split.test)} test and {len(split.source)} source posts."

    @property
    def has_news(self) -> bool:
        """Whether there is something to learn that no committed round has seen."""

        def is_behind() -> bool:
            has_work = bool(self.questions.labels) or (
                self.can_score({}) and bool(self._own or self.ledger.round_count())
            )
            return has_work and self.ledger.fitted != (self.ledger.entries(), self.basis)

        return self.data.ranks.on_first(is_behind)

    def can_score(self, labels: Mapping[str, str]) -> bool:
        """Return whether the model's scores mean anything: these labels hold two classes, or a source does."""
        return has_two_classes(labels) or (self.model.starts_from_source and bool(self.data.split.source))

    def arithmetic(self, device: torch.device) -> Arithmetic:
        """Return what a precision of auto means in this run. The first device to ask decides, unless a model has."""
        arithmetic = self.ledger.arithmetic
        if arithmetic is None:
            inherited = self.model.arithmetic if self.model.is_loaded else None
            arithmetic = inherited or fastest_arithmetic(device, self.model.suits_eight_bits)
            self.ledger.arithmetic = arithmetic
        return arithmetic

    def take(self, table: Table, kind: Kind) -> list[str]:
        """Add a table's posts and labels to the folder, and return what a user should know."""
        with self.folder.locked():
            return Intake(self.ledger, table, kind).run()

    def keep_split(self) -> None:
        """Give the DataModule this run's seed and split again, should another run have used it since."""
        self.data.seed = self._seed
        if not self._own:
            self.data.load(self.model.uses_source)

    def catch_up(self) -> None:
        """Take in the posts that the folder has gained."""
        self.keep_split()
        data, own = self.data, self._own
        if own and (update := data.ranks.on_first(lambda: own.news(self.ledger))):
            own.apply(update)
        elif hasattr(self, "questions"):
            return
        if data.ranks.rank:
            return
        if own and update and not update.is_whole:
            self.questions.extend(data.split.pool, data.classes, update.posts["arrival"].map(int).to_dict(), data.seed)
        else:
            audit = (0 if data.split.test else 0.2) if self.audit is None else self.audit
            self.questions = Questions(self.ledger, data.split.pool, data.classes, audit, self.settle)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Have rank 0 hold the folder's lock."""
        with ExitStack() as stack:
            self.data.ranks.on_first(lambda: stack.enter_context(self.folder.locked()))
            yield

    def register(self, keep_config: bool = False) -> None:
        """Record the settings, unless earlier ones are to be kept, and bring the folder's files up to date."""
        if not self.is_registered:
            self.model.localise(self.data.language)
            self.data.ranks.on_first(lambda: self._register(keep_config))
            self.is_registered = True

    def start(self, trainer: Trainer) -> None:
        """Have the model ready for a fit: features, scaling and pre-training. No pool label has a part in this."""
        with self.energy.running(trainer), self.data.teaching({}):
            self._start(trainer)

    def restore(self, trainer: Trainer) -> None:
        """Give the model the weights of the last committed round."""
        with self.locked():
            self.start(trainer)
            self.model.reset()  # so that a loaded one knows its start, should it be fitted again
            load_weights(self.model, self.data.ranks.on_first(lambda: self.folder.latest_weights(self.ledger)))

    @cached_property
    def _code(self) -> dict[str, str]:
        return code_checksums(self.config)

    def _unrecorded_code(self, *parts: str) -> list[str]:
        """Return the checksums of the user's own code for these parts, where the run's identity has none."""
        if self._is_simulation:
            return []
        return [checksum for name, checksum in self._code.items() if name.startswith(parts)]

    @cached_property
    def _description(self) -> Description:
        self.model.localise(self.data.language)
        self.model.follow_recipe(self.has_first_recipe)
        return in_first_recipe(self._describe(), self.model) if self.has_first_recipe else self._describe()

    def _open(self) -> list[str]:
        with self.folder.locked():
            self.ledger = ledger = self.folder.open_ledger()
            if ledger.entries() or (ledger.posts.count() and not ledger.is_benchmark):
                kind = "a simulated run" if ledger.is_benchmark else "a person's labels"
                require(
                    bool(ledger.is_benchmark) != bool(self._own),
                    f"{self.folder.path} holds {kind}: give another --run_dir",
                )
            if not self._own:
                self._open_benchmark()
                return []
            if ledger.is_benchmark is not False:
                with ledger.transaction():
                    if ledger.is_benchmark:  # a simulation that never got its first labels
                        ledger.posts.replace([])
                    ledger.is_benchmark = False
            table = self._own.table
            # One with no posts of its own, as the page's process has, changes nothing in a folder that is in use.
            return self.take(table, "whole") if table.has_posts or not (self.folder.is_locked and ledger.task) else []

    def _open_benchmark(self) -> None:
        ledger, pool = self.ledger, self.data.split.pool
        if ledger.entries() and (stored := ledger.identity):
            # Until a round has finished the Trainer has decided nothing, so a slip in its settings can be mended.
            self.identity.require_same(stored, self.folder.path, () if ledger.round_count() else ("trainer",))
        if not (ledger.entries() and ledger.posts.count()):
            posts = self.data.posts_of(pool)
            values = zip(pool, *(posts[name].tolist() for name in ("text", "time", "domain")), strict=True)
            with ledger.transaction():
                ledger.posts.replace(Post(id_, "", 0, *own) for id_, *own in values)
                ledger.is_benchmark, ledger.identity = True, self.identity
                ledger.task, ledger.first_picks = Task.of(self.data), []

    def _register(self, keep_config: bool) -> None:
        with self.folder.locked():
            with self.ledger.transaction():
                self.ledger.data = self.sizes
                if not (keep_config and self.ledger.config):
                    self.ledger.identity, self.ledger.config = self.identity, self.config
            self.folder.publish(self.ledger)

    def _start(self, trainer: Trainer) -> None:
        model, data, energy, device = self.model, self.data, self.energy, trainer.strategy.root_device
        task = Task.of(data)
        # A pool that grows is scaled afresh each time that it doubles.
        growth = [task.classes, task.domains, data.digests, len(data.split.pool).bit_length()]
        key = short_hash([self.identity.start_key, growth]) if self._own else self.identity.start_key
        code = self._unrecorded_code("model", "data")
        if code:
            key = short_hash([key, code])
        costs, saved = dict[str, Cost](), self.folder.pretrained(key)
        arithmetic = data.ranks.on_first(lambda: self.arithmetic(device))
        # Weights that were fitted for anything else may know labels that this run has not been given.
        purpose = key, self._own and self.folder.path, self.has_first_recipe, arithmetic
        if is_new := not model.is_loaded and model.started_for != purpose:
            if model.version and not self._has_started:
                self.say("The model has been fitted for something else, so it starts again from new weights.")
            energy.start()
            model.follow_recipe(self.has_first_recipe)
            model.arithmetic = arithmetic
            model.featurize(data, device)
            costs["Features"] = Cost.together(data.ranks.on_each(energy.stop))
            energy.start()
            model.start(data, device)
            model.started_for = purpose
            if weights := data.ranks.on_first(lambda: read_weights(saved) if saved.exists() else None):
                load_weights(model, weights)
                model.is_pretrained = True
        self._has_started = True
        model.require_classes(data)
        model.task = replace(model.task, positive=task.positive)
        if model.pretrain(data, trainer):
            data.ranks.on_first(lambda: save_weights(model, saved))
        data.prepare_for(model.to(device), device)
        if is_new:
            model.reset()  # so that it knows its start, whatever fits it next
            costs["Scaling and pre-training"] = Cost.together(data.ranks.on_each(energy.stop))
        data.ranks.on_first(lambda: self._announce(costs))

    def _announce(self, costs: dict[str, Cost]) -> None:
        new = [note for note in self.model.notes if note not in self.notes]
        for note in new:
            self.say(note)
        self.notes += new
        with self.ledger.transaction():
            if self.ledger.notes != self.notes:
                self.ledger.notes = self.notes
            if costs and not (self.ledger.setup and self.ledger.round_count()):
                self.ledger.setup = costs
