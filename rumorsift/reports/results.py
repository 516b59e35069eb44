"""Runs, as a comparison reads them."""

import inspect
import math
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

from pytorch_lightning import callbacks

import lightning_modules
from rumorsift.console import one_line
from rumorsift.reports.names import shown
from rumorsift.store.facts import Sizes
from rumorsift.store.identity import CALLBACKS, flattened
from rumorsift.store.ledger import LEDGER, Ledger
from rumorsift.store.recipe import comparable_identity
from rumorsift_core.errors import InputError, require

SEED, STRATEGY, SETTLE = "seed_everything", "active.strategy", "active.settle"
NOISE, TIME = "active.oracle.error_rate", "model.use_time"
INITIAL, STEP = "active.initial", "active.step"
ENCODER, REVISION = "model.encoder", "model.revision"
OF_THE_ENCODER = (ENCODER, REVISION, "model.max_length", "model.encoder_precision", "model.depths")
DECLINED = "Questions that the oracle declined cost budget, so they are counted among the labels."
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Result:
    """One finished run with test posts.

    Attributes:
        folder: Where it is.
        data: Its data's name and sizes.
        settings: Those that decide its figures, by their dotted names.
        changed: The names of those that are not at their defaults.
        digests: Checksums of its ``target`` posts, and of its ``source`` and ``time`` if it reads them.
        files: Its ``data.path`` and ``data.source``, where it has them.
        notes: What it said of its data and its energy figures.
        rounds: Each round's figures. Their ``labels`` count every question, whether or not it was answered.
    """

    folder: Path
    data: Sizes
    settings: dict[str, Any]
    changed: set[str]
    digests: dict[str, str]
    files: dict[str, str]
    notes: list[str]
    rounds: list[dict[str, Any]]

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Refuse a run that cannot be compared, and say why."""
        with closing(Ledger(folder / LEDGER)) as ledger:
            rounds, identity, data = ledger.rounds(), comparable_identity(ledger), ledger.data
            # A person's own posts have no checksum, and so cannot be compared with another run's.
            require(not data or (data.test and "target" in identity.digests), f"{folder} has no test posts")
            require(data and has_finished(ledger), f"{folder} has not finished")
            config, notes = flattened(ledger.config), [*ledger.notes, *dict.fromkeys(row["basis"] for row in rounds)]
        assert data
        files = {name: _as_text(config[name]) for name in ("data.path", "data.source") if config.get(name)}
        if any("questions" in row for row in rounds):
            notes.append(DECLINED)
            rounds = [
                row | {"answered": row["labels"], "labels": row.get("questions", row["labels"])} for row in rounds
            ]
        settings = _in_effect(identity.with_callbacks_apart().settings)
        changed = {*identity.changed, *_chosen_for_callbacks(settings)}
        run = cls(folder, data, settings, changed, identity.digests, files, notes, rounds)
        is_whole = {SEED, STRATEGY, "model"} <= run.settings.keys() and all(
            0 <= row["accuracy"] <= 1 for row in run.by_labels.values()
        )
        require(is_whole, f"{folder} is damaged")
        # A run may be resumed with another stopping rule, so its identity has none. But the rule decides where it ends.
        changed = run.changed | ({SETTLE} if config.get(SETTLE) else set())
        return replace(run, settings=run.settings | {SETTLE: config.get(SETTLE)}, changed=changed)

    @cached_property
    def by_labels(self) -> dict[int, dict[str, float]]:
        """The figures at each label count, without those that are unknown."""
        return {
            int(row["labels"]): {name: value for name, value in row.items() if isinstance(value, int | float)}
            for row in self.rounds
        }

    @property
    def seed(self) -> int:
        return self.settings[SEED] or 0

    @property
    def kind(self) -> tuple[str, bool]:
        """Equal for runs whose settings can be set side by side."""
        return self.settings["model"], self.is_reference

    @property
    def corpus(self) -> str:
        """The name of its corpus or its table."""
        return self.data.name.partition(", ")[0]

    @property
    def data_class(self) -> str:
        return self.settings.get("data", self.corpus)

    @property
    def data_settings(self) -> dict[str, Any]:
        return {name: value for name, value in self.settings.items() if name.startswith("data")}

    @property
    def method(self) -> dict[str, Any]:
        """All that decides its results, but for its data and its seed."""
        ignored = {SEED, *self.data_settings}
        if self.is_reference:  # it has no schedule
            ignored |= {INITIAL, STEP}
        method = {name: value for name, value in self.settings.items() if name not in ignored}
        return method | {name: digest for name, digest in self.digests.items() if name != "target"}

    @cached_property
    def chosen(self) -> dict[str, Any]:
        """The settings that are not at their defaults."""
        # A run from Python counts every setting as changed.
        defaults = _model_defaults(self.settings["model"])
        changed = {name: value for name, value in self.settings.items() if name in self.changed}
        return {name: value for name, value in changed.items() if value is not None and value != defaults.get(name)}

    def place(self, count: int) -> str:
        """Return where a label count lies along the schedule, as a name that is the same on an event of any size."""
        if count == self.rounds[0]["labels"]:
            return "first"
        amounts = [self.settings.get(INITIAL) or 0, self.settings.get(STEP) or 0]
        if not any(isinstance(amount, float) for amount in amounts):
            return f"{count} labels"
        first, step = (amount * self.data.event if isinstance(amount, float) else amount for amount in amounts)
        step = max(step, 1)
        steps = round((count - first) / step)
        if abs(first + steps * step - count) < 1:
            return f"step {steps}"
        return f"{count / self.data.event:.0%}"  # a budget that fell between two steps

    def essentials(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Leave out the settings that are at their defaults, since a run of an earlier release lacks the newer ones."""
        return {name: value for name, value in settings.items() if name in self.changed or name not in self.settings}

    @property
    def is_reference(self) -> bool:
        """Whether it was given the whole pool at once."""
        return self.rounds[0]["labels"] == self.data.pool


def has_finished(ledger: Ledger) -> bool:
    """Return whether a run has its last round. The earliest releases recorded no reason to stop."""
    last = ledger.last_round()
    if not last:
        return False
    spent = last.get("questions", last["labels"])
    return bool(ledger.stopped) or spent >= (ledger.budget or math.inf)


def read_each(folders: Iterable[Path], read: Callable[[Path], T]) -> tuple[list[T], list[str]]:
    """Return what can be read, and a sentence on each folder that cannot."""
    found, reasons = [], []
    for folder in folders:
        try:
            found.append(read(folder))
        except (InputError, OSError) as error:
            reasons.append(f"{one_line(error)}.")
        except Exception as error:  # damage can show as any error of SQLite, of JSON or of a missing value
            reasons.append(f"{shown(folder)} is damaged ({type(error).__name__}).")
    return found, reasons


def _in_effect(settings: dict[str, Any]) -> dict[str, Any]:
    """Leave out the encoder of a stack whose members read none. Only an encoder that is read gets a revision."""
    if "model.members" in settings and settings.get(REVISION) is None:
        return {name: value for name, value in settings.items() if name not in OF_THE_ENCODER}
    return settings


def _chosen_for_callbacks(settings: dict[str, Any]) -> list[str]:
    """Return the names of the callbacks' settings, but for those that are at the defaults of Lightning's own."""
    chosen = []
    for name, value in settings.items():
        if not name.startswith(f"{CALLBACKS}."):
            continue
        kind, _, argument = name.removeprefix(f"{CALLBACKS}.").partition(".")
        parameter = inspect.signature(getattr(callbacks, kind, callbacks.Callback)).parameters.get(argument)
        if parameter is None or parameter.default != value:
            chosen.append(name)
    return chosen


@cache
def _model_defaults(model: str) -> dict[str, Any]:
    """Return a built-in model's default settings, by their dotted names."""
    defaults: dict[str, Any] = {}
    for kind in reversed(getattr(lightning_modules, model, object).__mro__):
        parameters = inspect.signature(kind.__init__).parameters  # type: ignore[misc]
        defaults |= {f"model.{name}": parameter.default for name, parameter in parameters.items()}
    return defaults


def _as_text(files: str | list[str]) -> str:
    return files if isinstance(files, str) else " ".join(files)
