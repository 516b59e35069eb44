"""A sweep file: a config, and a grid of settings to vary."""

import json
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from rumorsift.cli.settings import read_yaml
from rumorsift.sweeps.cells import Cell
from rumorsift_core.errors import require

KEYS = ("config", "settings", "grid", "also")
MAX_RUNS = 100_000


def read_grid(path: Path, overrides: Sequence[str] = ()) -> list[Cell]:
    """Return a sweep's runs. ``overrides`` go to every run, and replace any axis of that name in the main grid."""
    sweep = read_yaml(path)
    require(isinstance(sweep, dict) and "grid" in sweep, f"{path} has no grid, so it is not a sweep file")
    unknown = ", ".join(str(key) for key in sweep if key not in KEYS)
    require(not unknown, f"{path} has {unknown}, but a sweep file takes only {', '.join(KEYS)}")
    fixed, also = sweep.get("settings") or {}, sweep.get("also") or []
    require(
        isinstance(also, list) and all(isinstance(part, dict) for part in (fixed, sweep["grid"], *also)),
        f"In {path}, settings and grid map names to values, and also is a list of such grids",
    )
    fixed = ({"config": sweep["config"]} if "config" in sweep else {}) | fixed
    overridden = {argument[2:].partition("=")[0] for argument in overrides if argument.startswith("--")} - {"config"}

    main = {name: values for name, values in sweep["grid"].items() if name not in overridden}

    cells: dict[tuple[str, ...], Cell] = {}
    for own in [dict[str, Any](), *also]:
        grid = main | own
        for name, values in grid.items():
            require(isinstance(values, list) and values, f"In {path}, {name} must be a list of one value or more")
        require(
            len(grid.get("active.budget", ())) < 2,
            f"In {path}, give one active.budget: the curve of the largest already has the results of the smaller ones",
        )
        for values in product(*grid.values()):
            require(len(cells) < MAX_RUNS, f"{path} has more than {MAX_RUNS:,} runs")
            varied = dict(zip(grid, values, strict=True))
            # What makes an extra grid what it is, such as a budget of all labels, outranks the command line.
            kept = {name: varied[name] for name in own if name != "config"}
            arguments = (*_arguments(fixed | varied, path.parent), *overrides, *_arguments(kept, path.parent))
            name = " ".join(f"{name}={_text(value)}" for name, value in varied.items())
            cells.setdefault(arguments, Cell(name, arguments))
    return list(cells.values())


def _arguments(settings: Mapping[str, Any], folder: Path) -> list[str]:
    """Put the config first and a class before its own settings, since each argument overrides those before it."""
    names = sorted(settings, key=lambda name: (name != "config", str(name).count(".")))
    return [
        f"--{name}={folder / _text(settings[name]) if name == 'config' else _text(settings[name])}" for name in names
    ]


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)
