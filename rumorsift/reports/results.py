"""Runs, as a comparison reads them."""

import math
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

from datamodules.errors import InputError, require
from rumorsift.console import one_line
from rumorsift.reports.names import shown
from rumorsift.store.facts import Sizes
from rumorsift.store.identity import flattened
from rumorsift.store.ledger import LEDGER, Ledger
from rumorsift.store.recipe import comparable_identity

SEED, STRATEGY, SETTLE = "seed_everything", "active.strategy", "active.settle"
NOISE, TIME = "active.oracle.error_rate", "model.use_time"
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
        rounds: Each round's figures.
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
        run = cls(folder, data, identity.settings, set(identity.changed), identity.digests, files, notes, rounds)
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
    def test_bed(self) -> dict[str, Any]:
        """Equal for runs on the same posts, split in the same way. Time changes the task, so it counts too."""
        split = {name: value for name, value in self.settings.items() if name.startswith("data")}
        name = self.data.name + (", with time" if self.settings.get(TIME) else "")
        return split | {"name": name, "checksum": self.digests["target"]}

    @property
    def method(self) -> dict[str, Any]:
        """Everything else that decides its results, but for the seed."""
        method = {name: value for name, value in self.settings.items() if name != SEED and not name.startswith("data")}
        return method | {name: digest for name, digest in self.digests.items() if name != "target"}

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
    return bool(last and (ledger.stopped or last["labels"] >= (ledger.budget or math.inf)))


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


def _as_text(files: str | list[str]) -> str:
    return files if isinstance(files, str) else " ".join(files)
