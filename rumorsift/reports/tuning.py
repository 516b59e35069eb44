"""Choosing among settings on the validation posts, so that the test posts score only the choice."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rumorsift.reports.baseline import RANDOM
from rumorsift.reports.comparable import comparable
from rumorsift.reports.costs import Axis, Cost
from rumorsift.reports.names import alike, all_in_words, as_key, in_natural_order, listed, varied
from rumorsift.reports.results import SEED, TIME, Result
from rumorsift.reports.terms import METRICS, Terms, is_under, on_validation
from rumorsift_core.errors import InputError
from rumorsift_core.run.choices import REVISION, STRATEGY
from rumorsift_core.run.identity import CODE

CHOSEN = "chosen"
"""The value that an arm has for a setting that was chosen."""
DECIMALS = 6
"""Scores that agree this far are tied."""


class Tuning:
    """The runs that compete, and the choices among them.

    Each event and seed has its own choice. With random splits one seed's validation posts are another's test posts, so
    a choice that was shared between seeds would have seen them.

    Args:
        runs: All the runs. One that has none of the settings to choose competes with no other.
        terms: The settings to choose, and the metric that decides.
    """

    def __init__(self, runs: Sequence[Result], terms: Terms) -> None:
        self._terms = terms
        runs = comparable(runs)
        self._candidates = [run for run in runs if to_choose(run, terms)]
        self._others = [run for run in runs if not to_choose(run, terms)]
        self._telling = self._telling_settings()
        self._following = self._following_settings()

    def require_rivals(self) -> None:
        """Refuse candidates that never meet. Each would win alone, and all their test scores would pass for chosen."""
        if len(self._names(self._candidates)) < 2:
            return
        if any(len(self._names(rivals)) > 1 for rivals in alike(self._candidates, self._contest)):
            return
        message = f"{listed(self._terms.choose)} cannot be chosen, because no two candidates' runs are otherwise alike"
        of_the_candidates = self._following.union(*[self._open(run) for run in self._candidates])
        obstacles = sorted(self._tied_to_candidates(self._candidates) - of_the_candidates)
        if obstacles:
            message += f". They also differ in {listed(obstacles)}: give each one value, or choose it too"
        raise InputError(message)

    def as_if_made(self) -> list[Result]:
        """Return every run with the settings that it would have if it were chosen."""
        return self._others + [self._as_chosen(run, [run]) for run in self._candidates]

    def made(self, cost: Cost) -> tuple[list[Result], list[str]]:
        """Return the runs that remain after the choices, and a sentence on each choice that lacked a candidate."""
        on_offer = defaultdict(set)
        for run in self._candidates:
            on_offer[self._family(run)].add(self._name(run))
        winners = []
        gaps = []
        for rivals in alike(self._candidates, self._contest):
            winner = self._as_chosen(self._best(rivals, cost), rivals)
            winners.append(winner)
            missing = on_offer[self._family(rivals[0])] - self._names(rivals)
            if missing:
                gaps.append(
                    f"The choice for {winner.data.name}, seed {winner.seed} and {winner.settings[STRATEGY]} picks was "
                    f"made without {'; '.join(sorted(missing, key=in_natural_order))}, for want of a finished run "
                    "with the same other settings."
                )
        return self._others + winners, gaps

    def notes(self) -> list[str]:
        """Say how the choices are made, and among what."""
        if not self._candidates:
            return []
        names = sorted(self._names(self._candidates), key=in_natural_order)
        return [
            f"Each event and seed has its own choice of {listed(self._terms.choose)}: the candidate with the highest "
            f"mean validation {METRICS[self._terms.metric]} over its curve. Only that run is reported, and the choice "
            f"flatters its validation scores. The candidates: {'; '.join(names)}."
        ]

    def _best(self, rivals: Sequence[Result], cost: Cost) -> Result:
        """Return the one with the best validation curve. A tie goes to the first by name, and then to the longest."""
        amounts = list(Axis(cost, [(None, rivals)]).points(None, rivals))
        figure = on_validation(self._terms.metric)
        curves = np.array([run.afforded(figure, cost.figure, amounts) for run in rivals])
        are_known = ~np.isnan(curves).any(axis=0)
        totals = dict(zip(rivals, curves[:, are_known].sum(axis=1), strict=True))

        def rank(run: Result) -> tuple[Any, ...]:
            mean = totals[run] / max(1, are_known.sum())
            return -round(mean, DECIMALS), in_natural_order(self._name(run)), -len(run.rounds), run.folder

        return min(rivals, key=rank)

    def _as_chosen(self, run: Result, rivals: Sequence[Result]) -> Result:
        """Return a run with nothing in its settings that tells which candidate it is."""
        chosen = dict.fromkeys(to_choose(run, self._terms), CHOSEN)
        digests = {name: digest for rival in rivals for name, digest in rival.digests.items()}
        settings = self._rest(run) | chosen
        return replace(run, settings=settings, changed={*run.changed, *chosen}, digests=digests, tuned=self._tuned(run))

    def _contest(self, run: Result) -> list[Any]:
        """Return what is equal for runs that compete. Only some of them may read the source posts, or have a time."""
        digests = {name: digest for name, digest in run.digests.items() if name != "source"}
        settings = self._rest(run) | {TIME: bool(run.settings.get(TIME))}
        return [settings, digests, run.files.get("data.source"), run.is_reference]

    def _family(self, run: Result) -> str:
        """Return what is equal for runs that should all have had the same rivals."""
        return as_key([self._rest(run).get("model"), to_choose(run, self._terms)])

    def _name(self, run: Result) -> str:
        return all_in_words(self._tuned(run), longest=None)

    def _names(self, runs: Sequence[Result]) -> set[str]:
        return {self._name(run) for run in runs}

    def _tuned(self, run: Result) -> dict[str, Any]:
        return {name: value for name, value in sorted(self._open(run).items()) if name in self._telling}

    def _rest(self, run: Result) -> dict[str, Any]:
        """Return the settings that are no part of the choice."""
        excluded = self._following.union(self._open(run))
        return {name: value for name, value in run.settings.items() if name not in excluded}

    def _open(self, run: Result) -> dict[str, Any]:
        """Return the settings that are left to the choice. A class comes with its own, but for its use of time."""
        owners = to_choose(run, self._terms)
        names = [name for name in run.settings if any(is_under(name, owner) for owner in owners)]
        return {name: run.settings[name] for name in names if name != TIME}

    def _telling_settings(self) -> set[str]:
        """Return those that name a candidate: the ones to choose, and any that differ within one of their classes."""
        names = set(self._terms.choose)
        for runs in alike(self._candidates, lambda run: [run.settings.get(name) for name in self._terms.choose]):
            names.update(varied([self._open(run) for run in runs]))
        return names

    def _following_settings(self) -> set[str]:
        """Return those that nobody varied, and that differ only as the candidates do, such as an encoder's revision."""
        following = set()
        for runs in alike(self._candidates, lambda run: [run.settings["model"], run.settings[STRATEGY]]):
            given = {name for run in runs for name in run.changed if name != REVISION and not name.endswith(CODE)}
            names = self._tied_to_candidates(runs) - given - {SEED, TIME}
            following |= {name for name in names if not is_under(name, "data")}
        return following

    def _tied_to_candidates(self, runs: Sequence[Result]) -> set[str]:
        """Return the settings that differ between the runs' candidates, and never within one."""
        names = _unequal(runs)
        for namesakes in alike(runs, self._name):
            names -= _unequal(namesakes)
        return names


def to_choose(run: Result, terms: Terms) -> list[str]:
    """Return those of the settings to choose that a run has.

    The baseline stays out of a choice of strategy, and so does a fit on every label, which picks nothing.
    """
    names = [name for name in terms.choose if name in run.settings]
    baseline = terms.baseline or RANDOM.name
    if run.settings[STRATEGY] == baseline or run.is_reference:
        return [name for name in names if name != STRATEGY]
    return names


def require_settings(runs: Sequence[Result], names: Sequence[str]) -> None:
    """Refuse to choose a setting that no run has."""
    for name in names:
        if not any(name in run.settings for run in runs):
            others = ", ".join(varied([run.method for run in runs])) or "none"
            raise InputError(f"{name} cannot be chosen, because no run has it. The settings that are varied: {others}")


def _unequal(runs: Sequence[Result]) -> set[str]:
    """Return the settings that the runs differ in, or that only some of them have."""
    names = {name for run in runs for name in run.settings}
    return {name for name in names if len({as_key(run.settings.get(name)) for run in runs}) > 1}
