"""Every shipped sweep's page, from its real settings and invented scores."""

from collections import defaultdict
from functools import cache

import numpy as np
import pandas as pd
import pytest
import yaml

from rumorsift.cli.grid import read_grid
from rumorsift.cli.settings import Settings
from rumorsift.oracles.schedule import Schedule
from rumorsift.store.facts import Sizes
from rumorsift.store.identity import Identity, flattened
from tests.pages import needs_chromium
from tests.reports import inspect_page, write_run
from tests.support import CONFIGS

EVENT, POOL, SEEDS = 1000, 800, 3
CLASSES = ("--config=", "--data=", "--active.strategy=")


@cache
def parsed(arguments):
    return flattened(Settings(arguments).description().config)


def settings_of(cell):
    """Parsing is slow, so only what chooses a class is parsed, and the other options are laid over it."""
    classes = tuple(own for own in cell.arguments if own.startswith(CLASSES))
    others = (own[2:].partition("=") for own in cell.arguments if not own.startswith(CLASSES))
    return parsed(classes) | {name: yaml.safe_load(value) for name, _, value in others}


def write_sweep(path):
    """Write three seeds of each of the sweep's arms: on two events if it is a small sweep, and otherwise on one."""
    dice, runs = np.random.default_rng(0), defaultdict(list)
    for settings in map(settings_of, read_grid(path, ["--seed_everything=0"])):
        if settings["seed_everything"] == 0:
            runs[settings.get("data.site") or settings.get("data.target", "all")].append(settings)
    for target, arms in list(runs.items())[: 2 if path.stem in ("ensemble_text", "pheme") else 1]:
        for number, settings in enumerate(arms):
            schedule = Schedule.of(*(settings[f"active.{name}"] for name in ("initial", "step", "budget")), EVENT, POOL)
            counts, skill = [min(POOL, schedule.after(0))], dice.normal(0, 0.02)
            while counts[-1] < schedule.budget:
                counts.append(min(schedule.budget, schedule.after(counts[-1])))
            data = Sizes(f"{settings['data']}, {target}, {settings['data.split']} split", EVENT, POOL, EVENT - POOL)
            for seed in range(SEEDS):
                own = settings | {"seed_everything": seed}
                scores = {count: 0.9 + skill - 10 / count + dice.normal(0, 0.005) for count in counts}
                identity = Identity.of(own, own, {"target": target})
                write_run(f"runs/{target}-{number}-{seed}", identity, data, scores, kwh=dice.uniform(1e-4, 1e-3))


@needs_chromium
@pytest.mark.parametrize("path", sorted(CONFIGS.glob("sweeps/**/*.yaml")), ids=lambda path: path.stem)
def test_every_shipped_sweeps_page_is_readable(lightning, browser, path, monkeypatch):
    monkeypatch.setattr("matplotlib.backends.backend_pdf.FigureCanvasPdf.print_pdf", lambda *_, **__: None)  # for speed
    write_sweep(path)
    lightning("report", "runs")
    faults, charts = inspect_page(browser, "report.html")
    assert not faults
    rows = pd.read_csv("report-overall.csv")
    assert rows["strategy"].str.len().max() <= 80
    first = rows[rows["data"] == rows["data"][0]]["strategy"].str.replace(" ", "")
    assert first.is_unique
    assert set(first) <= set(charts[0])
