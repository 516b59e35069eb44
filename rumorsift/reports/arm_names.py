"""Naming arms by what was varied among them."""

from collections.abc import Collection, Mapping
from typing import Any

from rumorsift.reports.names import alike, all_in_words, differences, in_words, numbered, usual, varied
from rumorsift.reports.results import Result
from rumorsift_core.run.choices import ENCODER, REVISION, STRATEGY
from rumorsift_core.run.identity import CODE

EDITED = (
    "A code_checksum is a version of your own code, and fit and sweep print the present one. Every version here counts "
    "among the comparisons, so move the folders of those that you have abandoned."
)


def name_arms(methods: Mapping[Result, dict[str, Any]]) -> tuple[list[str], list[str]]:
    """Name one run of each arm, given its method. Return the names, and notes of the values that they take as read."""
    runs = list(methods)
    compared = {run: _compared(run, methods) for run in runs}
    parts = {run: _leading_parts(run, runs) for run in runs}
    notes = []
    # Another model differs in all of its settings, and so does another strategy: their names already say so.
    by_strategy = alike(runs, lambda run: [run.kind, run.settings[STRATEGY]])
    by_model = alike(runs, lambda run: run.kind)
    for owner, groups in ((STRATEGY, by_strategy), ("model", by_model)):
        for group in groups:
            settings = [_of_owner(compared[run], owner) for run in group]
            for run, words in zip(group, differences(settings), strict=True):
                parts[run] += words
            usual_settings = all_in_words(usual(settings))
            if usual_settings:
                notes.append(f"Unless a name says otherwise, {group[0].settings[owner]} has {usual_settings}.")

    for namesakes in alike(runs, lambda run: _name(run, parts[run])):
        for run in namesakes:
            parts[run] += _not_in_all(compared[run], [compared[other] for other in namesakes])

    names = [_name(run, parts[run]) for run in runs]
    if any(CODE.lstrip(".") in name for name in names):
        notes.append(EDITED)
    return numbered(names), notes


def _name(run: Result, parts: list[str]) -> str:
    if parts:
        return ", ".join(parts)
    if run.is_reference:
        return run.settings["model"]
    return run.settings[STRATEGY]


def _not_in_all(settings: dict[str, Any], group: list[dict[str, Any]]) -> list[str]:
    """Return ``name=value`` for each of the settings that another of the group lacks."""
    common_names = set(settings).intersection(*group)
    return [in_words(name, value) for name, value in settings.items() if name not in common_names]


def _leading_parts(run: Result, runs: Collection[Result]) -> list[str]:
    """Return the run's strategy and its model, each only if the runs have several."""
    parts = []
    if len({_picks(other) for other in runs}) > 1:
        parts.append(_picks(run))
    if len({other.settings["model"] for other in runs}) > 1:
        parts.append(run.settings["model"])
    return parts


def _picks(run: Result) -> str:
    if run.is_reference:
        return "All labels"
    return run.settings[STRATEGY]


def _compared(run: Result, methods: Mapping[Result, dict[str, Any]]) -> dict[str, Any]:
    """Return the settings that a name may show as ``name=value``."""
    settings = {name: value for name, value in methods[run].items() if name != STRATEGY}
    if "source" in settings:  # a path says more than a checksum
        settings["source"] = run.files.get("data.source", settings["source"])
    # An encoder's revision follows from its name, unless the same name has several.
    on_its_encoder = [method for method in methods.values() if method.get(ENCODER) == settings.get(ENCODER)]
    if REVISION not in varied(on_its_encoder):
        settings.pop(REVISION, None)
    return settings


def _of_owner(settings: dict[str, Any], owner: str) -> dict[str, Any]:
    """Return the strategy's settings if that is the owner, and otherwise all the others."""
    of_the_strategy = {name: value for name, value in settings.items() if name.startswith(f"{STRATEGY}.")}
    if owner == STRATEGY:
        return of_the_strategy
    return {name: value for name, value in settings.items() if name not in of_the_strategy}
