"""Finished runs, sorted into those that may be pooled."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from rumorsift.store.facts import Sizes
from rumorsift.store.ledger import LEDGER, Ledger
from rumorsift.store.recipe import comparable_identity

SEED, STRATEGY = "seed_everything", "active.strategy"


@dataclass(frozen=True, eq=False)
class Result:
    """One run, as its ledger has it."""

    folder: Path
    data: Sizes
    settings: dict[str, Any]
    digests: dict[str, str]
    notes: list[str]
    rounds: pd.DataFrame
    finished: bool
    changed: set[str]

    @classmethod
    def read(cls, folder: Path) -> "Result":
        with closing(Ledger(folder / LEDGER)) as ledger:
            rounds, identity = ledger.rounds(), comparable_identity(ledger)
            finished = bool(rounds and (ledger.stopped or rounds[-1]["labels"] >= (ledger.budget or math.inf)))
            # A person's own posts have no checksum, and so cannot be compared with another run's.
            data = ledger.data or Sizes("", 0, 0, 0)
            data = data if "target" in identity.digests else replace(data, test=0)
            about = data, identity.settings, identity.digests, ledger.notes
            return cls(folder, *about, pd.DataFrame(rounds), finished, set(identity.changed))

    @property
    def name(self) -> str:
        """Its data and split, in words. Time changes the task, so figures with it stand apart."""
        return self.data.name + (", with time" if self.settings.get("model.use_time") else "")

    @property
    def test_bed(self) -> dict[str, Any]:
        """Equal for runs on the same posts, split in the same way."""
        split = {name: value for name, value in self.settings.items() if name.startswith("data")}
        return split | {"name": self.name, "checksum": self.digests["target"]}

    @property
    def method(self) -> dict[str, Any]:
        """Everything else that decides its results, but for the seed."""
        method = {name: value for name, value in self.settings.items() if name != SEED and not name.startswith("data")}
        return method | {name: digest for name, digest in self.digests.items() if name != "target"}

    def curve(self, figure: str) -> pd.Series:
        """Return a figure by label count. It is unknown where the run did not record it."""
        return self.rounds.reindex(columns=["labels", figure]).groupby("labels")[figure].last().astype(float)

    def essentials(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Leave out the settings that are at their defaults, since a run of an earlier release lacks the newer ones."""
        return {name: value for name, value in settings.items() if name in self.changed or name not in self.settings}

    @property
    def is_reference(self) -> bool:
        """Whether it was given the whole pool at once."""
        return self.rounds["labels"].iloc[0] == self.data.pool


@dataclass(frozen=True, eq=False)
class Arm:
    """Runs that differ in their seed alone."""

    name: str
    runs: Sequence[Result]

    def table(self, figure: str) -> pd.DataFrame:
        """Return a figure by label count (rows) and seed (columns), at the counts that every seed reached."""
        columns = {run.settings[SEED]: run.curve(figure) for run in self.runs}
        return pd.concat(columns, axis=1, join="inner").sort_index().sort_index(axis=1)

    @property
    def strategy(self) -> str:
        return self.runs[0].settings[STRATEGY]

    @property
    def is_reference(self) -> bool:
        return self.runs[0].is_reference

    @property
    def apart_from_strategy(self) -> str:
        method = self.runs[0].essentials(self.runs[0].method)
        return _key({name: value for name, value in method.items() if not name.startswith(STRATEGY)})


def group(results: Iterable[Result]) -> dict[str, list[Arm]]:
    """Sort runs into arms, under the name of their data and split."""
    beds = _alike(results, lambda run: run.test_bed)
    studies = {}
    for runs in beds:
        namesakes = [bed[0].test_bed for bed in beds if bed[0].name == runs[0].name]
        arms = [Arm(_arm_name(arm[0], runs), _one_for_each_seed(arm)) for arm in _alike(runs, lambda run: run.method)]
        name = ", ".join([runs[0].name, *_distinguishing(runs[0].test_bed, namesakes)])
        studies[name] = sorted(arms, key=lambda arm: (arm.is_reference, arm.name))
    return dict(sorted(studies.items()))


def _key(settings: dict[str, Any]) -> str:
    return json.dumps(settings, sort_keys=True)  # as text, 1 and 1.0 stay apart


def _alike(runs: Iterable[Result], aspect: Callable[[Result], dict[str, Any]]) -> list[list[Result]]:
    groups = defaultdict(list)
    for run in runs:
        groups[_key(run.essentials(aspect(run)))].append(run)
    return list(groups.values())


def _one_for_each_seed(runs: Iterable[Result]) -> list[Result]:
    """A copy of a run is no new evidence: keep the longest."""
    return list({run.settings[SEED]: run for run in sorted(runs, key=lambda run: len(run.rounds))}.values())


def _arm_name(run: Result, all_runs: Sequence[Result]) -> str:
    """Name the strategy, and whatever else sets the run apart from the others."""
    model = run.settings["model"]
    implied = ("active.initial", "active.step") if run.is_reference else (STRATEGY,)
    own = {name: value for name, value in run.method.items() if name not in implied}
    # Another model differs in all of its settings, and another strategy in all of its own: their names say so.
    kin = [other for other in all_runs if (other.settings["model"], other.is_reference) == (model, run.is_reference)]
    same_strategy = [other.method for other in kin if other.settings[STRATEGY] == run.settings[STRATEGY]]
    of_strategy = {name: own.pop(name) for name in list(own) if name.startswith(f"{STRATEGY}.")}
    parts = ["All labels" if run.is_reference else run.settings[STRATEGY]]
    parts += [model] if any(other.settings["model"] != model for other in all_runs) else []
    parts += _distinguishing(of_strategy, same_strategy) + _distinguishing(own, [other.method for other in kin])
    return ", ".join(parts)


def _distinguishing(own: dict[str, Any], others: Sequence[dict[str, Any]]) -> list[str]:
    """Return ``name=value`` for each of its settings that another has too, with another value."""
    return [
        f"{name}={value}"
        for name, value in own.items()
        if any(repr(other.get(name, value)) != repr(value) for other in others)
    ]
