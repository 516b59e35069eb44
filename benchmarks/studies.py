"""What the studies of simulated runs on PHEME have in common."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from datamodules.memo import Memo
from rumorsift import PHEME, console
from rumorsift.cli.experiment import Experiment
from rumorsift.cli.init import packaged_configs
from rumorsift.cli.settings import Settings
from rumorsift.reports.intervals import estimate
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.storage import data_folder
from rumorsift_core.tables import read_table
from rumorsift_core.tables.times import parse_times

EVENTS = ["charliehebdo", "ferguson", "germanwings-crash", "ottawashooting", "sydneysiege"]
TUNING_EVENTS = ["ferguson", "germanwings-crash"]
UNTUNED_EVENTS = [event for event in EVENTS if event not in TUNING_EVENTS]


class Simulation:
    """An experiment that is fitted a round at a time, and writes no report."""

    def __init__(self, settings: list[str], root: Path, memo: Memo) -> None:
        self.root = root
        self.experiment = Experiment(Settings(settings), root, memo, say=lambda _: None)
        self.model = self.experiment.model
        self.data = self.experiment.data
        self.active = self.experiment.active
        self.active.open(self.model, self.data, self.experiment.trainers.first)

    @property
    def ledger(self) -> Ledger:
        return self.active.learner.run.ledger

    def unlabelled(self) -> list[str]:
        """Return the ids of the pool's posts that have no answer."""
        answered = self.ledger.answers.standing()
        return [id_ for id_ in self.data.split.pool if id_ not in answered]

    def fit_round(self) -> None:
        """Run the next round."""
        self.experiment.trainers.fit(self.model, self.data, self.active, self.root)

    def fit(self) -> None:
        """Run the rounds that remain."""
        while not self.active.done:
            self.fit_round()


def config_option(name: str) -> str:
    """Return the option that names a shipped config."""
    return f"--config={packaged_configs() / name}.yaml"


def begin_study(description: str, seeds: int, folder: Path) -> tuple[argparse.Namespace, list[str]]:
    """Make the study's folder. Return the study's options, and those that go to each run."""
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, seeds], metavar=("FIRST", "STOP"))
    parser.add_argument("--events", nargs="+", default=EVENTS)
    parser.add_argument("--folder", type=Path, default=folder)
    options, run_options = parser.parse_known_args()
    console.prepare()
    options.folder.mkdir(parents=True, exist_ok=True)
    return options, run_options


def pheme_in_time_order() -> pd.DataFrame:
    """Return the posts of all the events, from the earliest."""
    posts = PHEME().read(True).posts
    times = parse_times(posts["time"])
    return posts.loc[times.sort_values(kind="stable").index]


def true_stories() -> pd.Series:
    """Return the story that PHEME's journalists filed each rumour under, by id."""
    table = read_table(data_folder() / "stories/pheme.csv", ["id", "story"])
    return table.set_index("id")["story"]


def without_tuning_events(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows whose ``event`` had no part in choosing the settings."""
    return rows[~rows["event"].isin(TUNING_EVENTS)]


def event_groups(events: list[str]) -> dict[str, list[str]]:
    """Return the events of each row of a table."""
    groups = {event: [event] for event in events}
    groups["Mean"] = events
    untuned = [event for event in events if event not in TUNING_EVENTS]
    if untuned:
        groups["Other three"] = untuned
    return groups


def with_margin(mean: float, high: float, form: str = ".3f") -> str:
    """Return a mean and, if there were several seeds, the half-width of its interval."""
    if pd.isna(high):
        return f"{mean:{form}}"
    return f"{mean:{form}} ± {high - mean:{form.lstrip('+')}}"


def with_interval(*events: pd.Series | np.ndarray, form: str = ".3f") -> str:
    """Return the mean of the events' means and the half-width of its 95% interval, given each event's seeds."""
    mean, _, high = estimate(*events)
    return with_margin(mean, high, form)


def mean_over_events(figures: pd.Series) -> str:
    """Return the mean of figures that are indexed by event and seed, with its 95% interval over seeds."""
    return with_interval(figures.groupby("seed").mean())
