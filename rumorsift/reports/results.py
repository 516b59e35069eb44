"""Finished runs, sorted into those that may be pooled."""

import json
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from rumorsift.store.ledger import LEDGER, Ledger

SEED, STRATEGY = "seed_everything", "active.strategy"


@dataclass(frozen=True, eq=False)
class Result:
    """One run, as its ledger has it."""

    folder: Path
    data: dict[str, Any]
    settings: dict[str, Any]
    digests: dict[str, str]
    notes: list[str]
    rounds: pd.DataFrame
    finished: bool

    @classmethod
    def read(cls, folder: Path) -> "Result":
        with closing(Ledger(folder / LEDGER)) as ledger:
            rounds, identity = ledger.rounds(), ledger["identity"] or {"settings": {}, "digests": {}}
            finished = bool(rounds) and rounds[-1]["labels"] >= ledger["budget"]
            return cls(
                folder,
                ledger["data"],
                **{key: identity[key] for key in ("settings", "digests")},
                notes=ledger["notes"],
                rounds=pd.DataFrame(rounds),
                finished=finished,
            )

    @property
    def test_bed(self) -> str:
        """Equal for runs on the same posts, split in the same way."""
        split = {name: value for name, value in self.settings.items() if name.startswith("data")}
        return json.dumps([self.digests["target"], split], sort_keys=True)

    @property
    def method(self) -> dict[str, Any]:
        """Everything else that decides its results, but for the seed."""
        method = {name: value for name, value in self.settings.items() if name != SEED and not name.startswith("data")}
        return method | ({"source": self.digests["source"]} if "source" in self.digests else {})


@dataclass(frozen=True, eq=False)
class Arm:
    """Runs that differ in their seed alone."""

    name: str
    runs: Sequence[Result]

    def table(self, figure: str) -> pd.DataFrame:
        """Return a figure by label count (rows) and seed (columns), at the counts that every seed reached."""
        columns = {run.settings[SEED]: run.rounds.set_index("labels")[figure].astype(float) for run in self.runs}
        return pd.concat(columns, axis=1, join="inner").sort_index()

    @property
    def strategy(self) -> str:
        return self.runs[0].settings[STRATEGY]

    @property
    def is_reference(self) -> bool:
        """Whether it was given the whole pool at once."""
        return self.runs[0].rounds["labels"].iloc[0] == self.runs[0].data["pool"]

    @property
    def apart_from_strategy(self) -> str:
        method = self.runs[0].method
        return json.dumps(
            {name: value for name, value in method.items() if not name.startswith(STRATEGY)}, sort_keys=True
        )


def group(results: Iterable[Result]) -> dict[str, list[Arm]]:
    """Sort runs into arms, under the name of their data and split. Of two runs with the same settings and seed, the longer counts."""
    beds: dict[str, dict[str, dict[int, Result]]] = {}
    for result in sorted(results, key=lambda result: len(result.rounds)):
        arms = beds.setdefault(result.test_bed, {})
        arms.setdefault(json.dumps(result.method, sort_keys=True), {})[result.settings[SEED]] = result

    studies = {}
    examples = {bed: next(iter(next(iter(arms.values())).values())) for bed, arms in beds.items()}
    for bed, arms in beds.items():
        runs = [[seeds[seed] for seed in sorted(seeds)] for seeds in arms.values()]
        named = [Arm(_arm_name(arm[0], [other[0] for other in runs]), arm) for arm in runs]
        studies[_study_name(examples[bed], list(examples.values()))] = sorted(
            named, key=lambda arm: (arm.is_reference, arm.name)
        )
    return dict(sorted(studies.items()))


def _study_name(run: Result, all_runs: Sequence[Result]) -> str:
    def facts(result: Result) -> dict[str, Any]:
        settings = {name: value for name, value in result.settings.items() if name.startswith("data")}
        return settings | {"checksum": result.digests["target"][:8]}

    namesakes = [facts(other) for other in all_runs if other.data["name"] == run.data["name"]]
    return ", ".join([run.data["name"], *_distinguishing(facts(run), namesakes)])


def _arm_name(run: Result, all_runs: Sequence[Result]) -> str:
    def whole_pool(result: Result) -> bool:
        return Arm("", [result]).is_reference

    def facts(result: Result) -> dict[str, Any]:
        hidden = ("active.initial", "active.step") if whole_pool(result) else (STRATEGY,)
        return {name: value for name, value in result.method.items() if name not in hidden}

    # A setting is named only beside runs of the same model; other models differ in all of theirs.
    kin = [
        facts(other)
        for other in all_runs
        if other.settings["model"] == run.settings["model"] and whole_pool(other) == whole_pool(run)
    ]
    model = [run.settings["model"]] if len({other.settings["model"] for other in all_runs}) > 1 else []
    return ", ".join(
        ["All labels" if whole_pool(run) else run.settings[STRATEGY], *model, *_distinguishing(facts(run), kin)]
    )


def _distinguishing(own: dict[str, Any], others: Sequence[dict[str, Any]]) -> list[str]:
    """Return ``name=value`` for each of its settings that another has too, with another value."""
    return [
        f"{name}={value}"
        for name, value in own.items()
        if any(repr(other.get(name, value)) != repr(value) for other in others)
    ]
