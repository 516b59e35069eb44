"""Checking, before any run starts, that a sweep's runs can be compared on its terms."""

from collections.abc import Sequence
from pathlib import Path

from datamodules.memo import Memo
from rumorsift.cli.settings import Settings
from rumorsift.cli.setups import set_up
from rumorsift.describing.code import code_checksums
from rumorsift.oracles.budget import NEEDED_RATES
from rumorsift.reports.baseline import Baseline
from rumorsift.reports.costs import COSTS, PRICED
from rumorsift.reports.grouping import group
from rumorsift.reports.names import varied
from rumorsift.reports.results import INITIAL, Result, in_posts, read_each
from rumorsift.reports.terms import Terms, is_under
from rumorsift.reports.tuning import Tuning, require_settings, to_choose
from rumorsift_core.errors import InputError, require
from rumorsift_core.run.facts import Sizes
from rumorsift_core.run.identity import flattened


def check_terms(terms: Terms, runs: Sequence[Settings], root: Path, earlier_folders: Sequence[Path]) -> None:
    """Refuse terms that neither these runs nor the folder's earlier ones could be reported on."""
    if terms.cost and COSTS[terms.cost] in PRICED:
        _require_rates(terms.cost, runs)
    if terms.baseline is None and not terms.choose:
        return
    planned, failures = _planned(runs, terms, root)
    earlier, _ = read_each(earlier_folders, Result.read)
    # A run that has been made stands for itself.
    made = {run.folder for run in earlier}
    results = [run for run in planned if run.folder not in made] + earlier
    try:
        _require_choice_and_baseline(results, terms)
    except InputError as error:
        if not failures:
            raise
        raise InputError(f"{error}. Some runs cannot start: {failures[0]}") from None


def _require_choice_and_baseline(results: Sequence[Result], terms: Terms) -> None:
    require_settings(results, terms.choose)
    differing = varied([run.settings for run in results])
    for name in terms.choose:
        require(
            any(is_under(other, name) for other in differing),
            f"{name} cannot be chosen, because every run has the same value: give it several in the grid",
        )
    tuning = Tuning(results, terms)
    tuning.require_rivals()
    Baseline.among(group(tuning.as_if_made()).arms, terms.baseline)


def _require_rates(unit: str, runs: Sequence[Settings]) -> None:
    for settings in runs:
        price = getattr(settings.build("active").rates, unit)
        require(
            price and any(price),
            f"A comparison in {unit} needs labelling to have a cost above 0: give {NEEDED_RATES[unit]}",
        )


def _planned(runs: Sequence[Settings], terms: Terms, root: Path) -> tuple[list[Result], list[InputError]]:
    """Return the runs as a report will know them, with no scores, and why any cannot start. One seed stands for all."""
    memo = Memo()
    distinct: dict[str, Settings] = {}
    for settings in runs:
        config = settings.config.clone()
        config.seed_everything = 0
        distinct.setdefault(repr(config), settings)

    results = []
    failures = []
    for settings in sorted(distinct.values(), key=lambda settings: settings.start):
        try:
            setup, folder = set_up(settings, root, memo)
        except InputError as error:  # the run will fail by itself, and stop no other
            failures.append(error)
            continue
        split = setup.data.split
        require(setup.is_benchmark, "A sweep needs every post's label")
        sizes = Sizes(setup.data.display_name, split.target_size, len(split.pool), len(split.test))
        config = flattened(setup.description.config)
        first_round = {"labels": min(sizes.pool, round(in_posts(config[INITIAL], sizes)))}
        identity = setup.identity.with_choices(code_checksums(setup.description.config))
        result = Result.of(folder, identity, config, sizes, [first_round])
        require(
            split.validation or not to_choose(result, terms),
            "Choosing among settings needs validation posts: set data.validation to a share such as 0.1",
        )
        results.append(result)
    if not results:
        raise failures[0]
    return results, failures
