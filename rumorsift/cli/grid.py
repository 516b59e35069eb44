"""A sweep file: a config, and a grid of settings to vary."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from rumorsift.cli import report_terms
from rumorsift.cli.corpus_events import CorpusEvents
from rumorsift.cli.llm_options import STORED_URL
from rumorsift.cli.parsing import as_written
from rumorsift.cli.settings import read_yaml
from rumorsift.reports.terms import is_under
from rumorsift.sweeps.cells import Cell
from rumorsift_core.errors import require

KEYS = ("config", "settings", "grid", "also", *report_terms.KEYS)
EVENTS = ("data.target", "data.site")
ALL = "all"
RATES = "active.rates"
MAX_RUNS = 100_000
Grid = dict[str, Any]


def read_grid(path: Path, overrides: Sequence[str] = ()) -> list[Cell]:
    """Return a sweep's runs. ``overrides`` go to every run, and replace any axis of that name in the main grid."""
    fixed, main_grid, extra_grids = _read_sweep_file(path)
    overridden = _option_names(overrides) - {"config"}
    if overridden & {*EVENTS}:
        overridden |= {name for name in EVENTS if main_grid.get(name) == ALL}
    main_grid = {name: values for name, values in main_grid.items() if name not in overridden}

    corpus_events = CorpusEvents()
    cells: dict[tuple[str, ...], Cell] = {}
    for extra_grid in [{}, *extra_grids]:
        grid = main_grid | extra_grid
        listed_grid = {name: values for name, values in grid.items() if name not in EVENTS or values != ALL}
        for varied in _combinations(listed_grid, path):
            require(len(cells) < MAX_RUNS, f"{path} has more than {MAX_RUNS:,} runs")
            # What makes an extra grid what it is, such as a budget of all labels, outranks the command line.
            kept = {name: value for name, value in varied.items() if name in extra_grid and name != "config"}
            arguments = (*_arguments(fixed | varied, path.parent), *overrides, *_arguments(kept, path.parent))
            title = " ".join(f"{name}={as_written(value)}" for name, value in varied.items())
            new_cells = [Cell(title, arguments)]
            if listed_grid != grid:
                new_cells = corpus_events.on_each(new_cells[0])
            for cell in new_cells:
                cells.setdefault(cell.arguments, cell)
    return list(cells.values())


def read_terms(path: Path) -> report_terms.Given:
    """Return the terms that a sweep file gives its report."""
    _read_sweep_file(path)
    return {key: value for key, value in read_yaml(path).items() if key in report_terms.KEYS and value is not None}


def _read_sweep_file(path: Path) -> tuple[dict[str, Any], Grid, list[Grid]]:
    """Return the settings that every run has, the main grid, and the extra grids."""
    sweep = read_yaml(path)
    require(isinstance(sweep, dict) and "grid" in sweep, f"{path} has no grid, so it is not a sweep file")
    unknown = ", ".join(str(key) for key in sweep if key not in KEYS)
    require(not unknown, f"{path} has {unknown}, but a sweep file takes only {', '.join(KEYS)}")
    fixed = sweep.get("settings") or {}
    extra_grids = sweep.get("also") or []
    require(
        isinstance(extra_grids, list) and all(isinstance(part, dict) for part in (fixed, sweep["grid"], *extra_grids)),
        f"In {path}, settings and grid map names to values, and also is a list of such grids",
    )
    require(not any("llm.url" in part for part in (fixed, sweep["grid"], *extra_grids)), STORED_URL)
    if "config" in sweep:
        fixed = {"config": sweep["config"]} | fixed
    return fixed, sweep["grid"], extra_grids


def _option_names(arguments: Sequence[str]) -> set[str]:
    options = [argument for argument in arguments if argument.startswith("--")]
    return {option.removeprefix("--").partition("=")[0].replace(".init_args", "") for option in options}


def _combinations(grid: Grid, path: Path) -> Iterator[dict[str, Any]]:
    """Yield each way to choose one value from every axis."""
    for name, values in grid.items():
        require(isinstance(values, list) and values, f"In {path}, {name} must be a list of one value or more")
        require(
            len(values) == 1 or not is_under(str(name), RATES),
            f"In {path}, give one value of {name}: other rates only price the same run again",
        )
    require(
        len(grid.get("active.budget", ())) < 2,
        f"In {path}, give one active.budget: the curve of the largest already has the results of the smaller ones",
    )
    for choice in product(*grid.values()):
        yield dict(zip(grid, choice, strict=True))


def _arguments(settings: Mapping[str, Any], folder: Path) -> list[str]:
    """Put the config first and a class before its own settings, since each argument overrides those before it."""
    arguments = []
    for name in sorted(settings, key=lambda name: (name != "config", str(name).count("."))):
        value = as_written(settings[name])
        if name == "config":
            value = str(folder / value)
        arguments.append(f"--{name}={value}")
    return arguments
