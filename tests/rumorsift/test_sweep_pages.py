"""Every shipped sweep's page, from its real settings and invented scores."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import yaml

from rumorsift.cli.grid import read_grid
from rumorsift.cli.settings import Settings
from rumorsift.oracles.schedule import Schedule
from rumorsift.store.facts import Sizes
from rumorsift.store.identity import Identity
from tests.pages import needs_chromium
from tests.reports import inspect_page, write_run
from tests.support import CONFIGS

EVENT, POOL, SEEDS = 1000, 800, 3


def write_sweep(path, most_events=2):
    """Write a run for each of the sweep's arms, on its first events. Only the first event has energy figures."""
    grid, dice = yaml.safe_load(path.read_text())["grid"], np.random.default_rng(0)
    axis = next((name for name in ("data.target", "data.site") if name in grid), None)
    events = grid[axis][:most_events] if axis else [None]
    # Parsing is slow, so each arm is parsed once.
    cells = read_grid(path, ["--seed_everything=0", *([f"--{axis}={events[0]}"] if axis else [])])
    for number, cell in enumerate(
        cell for cell in cells if "seed_everything=" not in cell.name or "everything=0" in cell.name
    ):
        description = Settings(cell.arguments).description()
        arm, active, skill = Identity.of(*description, {}), description.config["active"], dice.normal(0, 0.02)
        schedule = Schedule.of(active["initial"], active["step"], active["budget"], EVENT, POOL)
        counts = [min(POOL, schedule.after(0))]
        while counts[-1] < schedule.budget:
            counts.append(min(schedule.budget, schedule.after(counts[-1])))
        for event, seed in product(events, range(SEEDS)):
            settings = arm.settings | {"seed_everything": seed} | ({axis: event} if axis else {})
            target = event or settings.get("data.target", "all")
            data = Sizes(f"{settings['data']}, {target}, {settings['data.split']} split", EVENT, POOL, EVENT - POOL)
            scores = {count: 0.9 + skill - 10 / count + dice.normal(0, 0.005) for count in counts}
            identity = Identity(settings, sorted({*arm.changed, *filter(None, [axis])}), {"target": target})
            kwh = dice.uniform(1e-4, 1e-3) if event == events[0] else None
            write_run(f"runs/{number}-{event}-{seed}", identity, data, scores, description.config, kwh)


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
