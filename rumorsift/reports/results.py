"""Runs, as a comparison reads them."""

import inspect
import math
from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

from pytorch_lightning import callbacks

from rumorsift.console import one_line
from rumorsift.learner.round import LIMITS
from rumorsift.learner.saved import is_closed_form
from rumorsift.oracles.budget import Budget
from rumorsift.reports.intervals import ROUNDING
from rumorsift.reports.names import shown
from rumorsift_core.arguments import as_list
from rumorsift_core.costs import Rates
from rumorsift_core.errors import InputError, require
from rumorsift_core.run.choices import REVISION, STRATEGY
from rumorsift_core.run.facts import Sizes
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.identity import CALLBACKS, Identity, flattened
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.opening import reading_ledger
from rumorsift_core.run.table import named_advice

SEED = "seed_everything"
EPOCHS = "trainer.max_epochs"
INITIAL = "active.initial"
STEP = "active.step"
BUDGET = "active.budget"
SETTLE = "active.settle"
NOISE = "active.oracle.error_rate"
TIME = "model.use_time"
ADVICE = "data.advice"
NONE = "none"
FIRST = "first"
"""The place that every curve starts at."""
DECLINED = "Questions that the oracle declined cost budget, so they are counted among the labels."
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Result:
    """One finished run with test posts.

    Attributes:
        folder: Where it is.
        data: Its data's name and sizes.
        settings: Those that decide its figures, by their dotted names.
        changed: The names of those that the user chose.
        digests: Checksums of its ``target`` posts, and of any ``source``, ``time``, ``advice`` and ``vectors``.
        files: Its ``data.path`` and ``data.source``, where it has them.
        notes: What it said of its data and its energy figures.
        rounds: Each round's figures. Their ``labels`` count every question, whether or not it was answered.
        arithmetic: What its encoder's precision of auto came to, if it has that.
        advisers: Each adviser's own scores on the test posts, and on how many ``posts``.
        rates: What its labelling costs.
        budget: Its budget, if that names a unit.
        tuned: Its values of the settings for which it was chosen on the validation posts.
    """

    folder: Path
    data: Sizes
    settings: dict[str, Any]
    changed: set[str]
    digests: dict[str, str]
    files: dict[str, str]
    notes: list[str]
    rounds: list[dict[str, Any]]
    arithmetic: str | None = None
    advisers: dict[str, dict[str, float]] = field(default_factory=dict)
    rates: Rates = field(default_factory=Rates)
    budget: Budget | None = None
    tuned: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Refuse a run that cannot be compared, and say why."""
        with reading_ledger(RunFolder(folder)) as ledger:
            rounds = ledger.rounds.figures()
            identity = identity_with_trainer(ledger)
            data = ledger.data
            # A person's own posts have no checksum, and so cannot be compared with another run's.
            if data and not (data.test and "target" in identity.digests):
                raise InputError(f"{folder} has no test posts")
            if not data or not has_finished(ledger):
                raise InputError(f"{folder} has not finished: resume it, or delete it")
            config = flattened(ledger.config)
            notes = list(ledger.notes)
            advisers = ledger.findings.advisers
            rates = ledger.rounds.rates()
            arithmetic = None
            if config.get(REVISION) and config.get("model.encoder_precision") == "auto":
                arithmetic = ledger.arithmetic

        notes += dict.fromkeys(row["basis"] for row in rounds)
        if any("questions" in row for row in rounds):
            notes.append(DECLINED)
            rounds = [_counting_questions(row) for row in rounds]

        budget = None
        if isinstance(config.get(BUDGET), str):
            budget = Budget.read(config[BUDGET], rates)

        run = cls.of(folder, identity, config, data, rounds)
        run = replace(run, notes=notes, arithmetic=arithmetic, advisers=advisers, rates=rates, budget=budget)
        require(_is_whole(run), f"{folder} is damaged")
        return run

    @classmethod
    def of(
        cls, folder: Path, identity: Identity, config: dict[str, Any], data: Sizes, rounds: list[dict[str, Any]]
    ) -> Self:
        """Make one from what a run records, or will. ``config`` has all its settings, by their dotted names."""
        settings = dict(identity.with_callbacks_apart().settings)
        changed = {*identity.changed, *_chosen_for_callbacks(settings)}
        # A run may be resumed with another stopping rule, so its identity has none. But the rule decides where it ends.
        settings[SETTLE] = config.get(SETTLE) or None
        if settings[SETTLE]:
            changed.add(SETTLE)
        if TIME in settings:  # null differs from false only in a live pool
            settings[TIME] = bool(settings[TIME])
        # The same columns can be written in several ways, and so can having none.
        settings[ADVICE] = ",".join(sorted(named_advice(settings.get(ADVICE)) or [NONE]))
        if settings[ADVICE] == NONE:
            changed.discard(ADVICE)
        settings.setdefault("llm.model", NONE)  # so that an arm's name can say that it has none
        return cls(folder, data, settings, changed, identity.digests, _files(config), [], rounds)

    @cached_property
    def by_labels(self) -> dict[int, dict[str, float]]:
        """The figures at each label count, without those that are unknown."""
        by_labels = {}
        for row in self.rounds:
            figures = {name: value for name, value in row.items() if isinstance(value, int | float)}
            by_labels[int(row["labels"])] = figures
        return by_labels

    def has(self, figure: str) -> bool:
        """Return whether any round has a figure."""
        return any(not math.isnan(figures.get(figure, math.nan)) for figures in self.by_labels.values())

    def rounds_afforded(self, cost: str, amount: float) -> list[dict[str, float]]:
        """Return the figures of the rounds that an amount pays for. ``cost`` is the figure that it is an amount of."""
        rounds = list(self.by_labels.values())
        count = bisect_right(rounds, amount + ROUNDING, key=lambda figures: figures[cost])
        return rounds[:count]

    def afforded(self, figure: str, cost: str, amounts: Iterable[float]) -> list[float]:
        """Return a figure of the last round that each amount pays for, or NaN. No later round has a part in it."""
        values = []
        for amount in amounts:
            rounds = self.rounds_afforded(cost, amount) or [{}]
            values.append(rounds[-1].get(figure, math.nan))
        return values

    @property
    def seed(self) -> int:
        return self.settings[SEED] or 0

    @property
    def budget_unit(self) -> str:
        if self.budget is None:
            return "labels"
        return self.budget.unit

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
        """Those that decide its posts. Advice is part of a method, so that arms with and without it are paired."""
        return {name: value for name, value in self.settings.items() if name.startswith("data") and name != ADVICE}

    @property
    def advice_settings(self) -> dict[str, Any]:
        """Those that choose its advisers."""
        return {name: value for name, value in self.settings.items() if name == ADVICE or name.startswith("llm.")}

    @property
    def method(self) -> dict[str, Any]:
        """All that decides its results, but for its data and its seed."""
        ignored = {SEED, *self.data_settings}
        if self.is_reference:  # it has no schedule
            ignored |= {INITIAL, STEP}
        method = {name: value for name, value in self.settings.items() if name not in ignored}
        digests = {name: digest for name, digest in self.digests.items() if name != "target"}
        # Advice that did not come with the posts has no checksum.
        digests.setdefault("advice", ",".join(self.advisers) or NONE)
        return method | digests

    @cached_property
    def chosen(self) -> dict[str, Any]:
        """The settings that the user chose."""
        return {name: value for name, value in self.settings.items() if name in self.changed and value is not None}

    def place(self, count: int) -> str:
        """Return where a label count lies along the schedule, as a name that is the same on an event of any size."""
        if count == self.rounds[0]["labels"]:
            return FIRST
        initial = self.settings.get(INITIAL) or 0
        step = self.settings.get(STEP) or 0
        if not isinstance(initial, float) and not isinstance(step, float):
            return f"{count} labels"
        first = in_posts(initial, self.data)
        step = max(in_posts(step, self.data), 1)
        steps = round((count - first) / step)
        if abs(first + steps * step - count) < 1:
            return f"step {steps}"
        return f"{count / self.data.event:.0%}"  # a budget that fell between two steps

    @property
    def is_reference(self) -> bool:
        """Whether it was given the whole pool at once."""
        return self.rounds[0]["labels"] == self.data.pool


def has_finished(ledger: Ledger) -> bool:
    """Return whether a run has its last round. A kill may have come before it noted why it stopped."""
    last = ledger.rounds.last()
    if not last:
        return False
    spent = last.get("questions", last["labels"])
    return bool(ledger.stopped) or spent >= (ledger.budget or math.inf)


def read_each(folders: Iterable[Path], read: Callable[[Path], T]) -> tuple[list[T], list[str]]:
    """Return what can be read, and a sentence on each folder that cannot."""
    results = []
    reasons = []
    for folder in folders:
        try:
            results.append(read(folder))
        except (InputError, OSError) as error:
            reasons.append(f"{one_line(error)}.")
        except Exception as error:  # damage can show as any error of SQLite, of JSON or of a missing value
            reasons.append(f"{shown(folder)} is damaged ({type(error).__name__}).")
    return results, reasons


def identity_with_trainer(ledger: Ledger) -> Identity:
    """Return a run's identity. One from Python has no Trainer among its settings, but its rounds have the limits."""
    identity = ledger.identity or Identity({}, [], {})
    if EPOCHS in identity.settings:
        return identity
    if is_closed_form(identity.settings.get("model")):
        return identity.with_choices({EPOCHS: 1})
    given = {}
    for name, value in ledger.rounds.last().get("limits", {}).items():
        if value is not None and repr(value) != repr(LIMITS[name]):  # one batch, 1, is not all of them, 1.0
            given[f"trainer.{name}"] = value
    return identity.with_choices(given)


def _is_whole(run: Result) -> bool:
    if not {SEED, STRATEGY, "model"}.issubset(run.settings):
        return False
    return all(0 <= figures["accuracy"] <= 1 for figures in run.by_labels.values())


def _counting_questions(row: dict[str, Any]) -> dict[str, Any]:
    """Return a round whose ``labels`` count the declined questions too, and whose ``answered`` do not."""
    return row | {"answered": row["labels"], "labels": row.get("questions", row["labels"])}


def in_posts(amount: float, data: Sizes) -> float:
    """Return an amount of a schedule, where a float is a share of the event, as a number of posts."""
    if isinstance(amount, float):
        return amount * data.event
    return amount


def _chosen_for_callbacks(settings: dict[str, Any]) -> list[str]:
    """Return the names of the callbacks' settings, but for those that are at the defaults of Lightning's classes."""
    chosen = []
    for name, value in settings.items():
        if not name.startswith(f"{CALLBACKS}."):
            continue
        kind, _, argument = name.removeprefix(f"{CALLBACKS}.").partition(".")
        callback_class = getattr(callbacks, kind, callbacks.Callback)
        parameter = inspect.signature(callback_class).parameters.get(argument)
        if parameter is None or parameter.default != value:
            chosen.append(name)
    return chosen


def _files(config: dict[str, Any]) -> dict[str, str]:
    """Return the settings that name the run's files, each as one text."""
    names = [name for name in ("data.path", "data.source") if config.get(name)]
    return {name: " ".join(as_list(config[name])) for name in names}
