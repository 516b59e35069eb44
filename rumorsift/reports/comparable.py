"""Making runs' settings comparable, so that two runs are alike just where their settings are equal."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rumorsift.reports.names import alike, as_key, varied
from rumorsift.reports.results import SEED, Result
from rumorsift_core.run.choices import ENCODER, REVISION

OF_THE_ENCODER = (ENCODER, REVISION, "model.max_length", "model.encoder_precision", "model.depths")


def comparable(results: Sequence[Result]) -> list[Result]:
    """Return the runs with the gaps in their settings filled, and without the settings that had no effect.

    A run that lacks a setting takes the value that the other runs of the same classes have by default.
    """
    runs = [replace(run, settings=dict(run.settings)) for run in results]
    names = {name for run in runs for name in run.settings}
    for name in sorted(names):  # a class comes before its settings
        if any(name not in run.settings for run in runs):
            _fill_gaps(runs, name)
    return [replace(run, settings=_in_effect(run.settings)) for run in runs]


def _fill_gaps(runs: Sequence[Result], name: str) -> None:
    parts = name.split(".")
    owners = [".".join(parts[:length]) for length in range(1, len(parts))]
    for peers in alike(runs, lambda run: [run.settings.get(owner) for owner in owners]):
        at_default = [run for run in peers if name in run.settings and name not in run.changed]
        lacking = [run for run in peers if name not in run.settings]
        has_one_default = _has_one_value(at_default, name)
        for run in lacking:
            examples = at_default
            if not has_one_default:  # so only a run that is otherwise the same can tell
                examples = [other for other in at_default if _agree(run, other)]
            if _has_one_value(examples, name):
                run.settings[name] = examples[0].settings[name]


def _has_one_value(runs: Sequence[Result], name: str) -> bool:
    return len({as_key(run.settings[name]) for run in runs}) == 1


def _agree(run: Result, other: Result) -> bool:
    """Return whether two runs are the same in every setting that both have, but for their seeds."""
    return set(varied([run.settings, other.settings])) <= {SEED}


def _in_effect(settings: dict[str, Any]) -> dict[str, Any]:
    """Leave out the encoder of a stack whose members read none. Only an encoder that is read gets a revision."""
    if "model.members" in settings and settings.get(REVISION) is None:
        return {name: value for name, value in settings.items() if name not in OF_THE_ENCODER}
    return settings
