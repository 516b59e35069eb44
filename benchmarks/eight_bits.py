"""Whether the kernel detector is as accurate with its encoder in 8 bits as in float32, on the same splits of PHEME.

Random picks give both the same labels. Look-ahead picks are the default, and soon differ between the two. Each run is
kept, so the same command goes on after a stop. Other options go to every run.
"""

import argparse
from itertools import product
from pathlib import Path

import pandas as pd
from markdown_tables import print_header, print_row
from studies import EVENTS, TUNING_EVENTS, Simulation, config_option, with_interval

from datamodules.memo import Memo
from rumorsift import console

SETTINGS = [config_option("kernel"), "--active.step=0.1", "--energy.track=false"]
AXES = ("data.target", "seed_everything", "model.encoder_precision", "active.strategy")


def mean_accuracy(settings: list[str], folder: Path, memo: Memo) -> float:
    """Return a run's test accuracy, as the mean of its rounds."""
    simulation = Simulation(settings, folder, memo)
    simulation.fit()
    return simulation.active.rounds["accuracy"].mean()


def mean_gain(gains: pd.Series) -> str:
    """Return the mean of the events' means, with its interval."""
    by_event = [event_gains for _, event_gains in gains.groupby("data.target")]
    return with_interval(*by_event, form="+.4f")


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--run_dir", type=Path, default=Path("runs/eight-bits"))
    options, run_options = parser.parse_known_args()
    console.prepare()

    memo = Memo()
    accuracy = {}
    for cell in product(EVENTS, range(options.seeds), ("float32", "int8"), ("Random", "LookAhead")):
        cell_settings = [f"--{name}={value}" for name, value in zip(AXES, cell, strict=True)]
        accuracy[cell] = mean_accuracy([*SETTINGS, *run_options, *cell_settings], options.run_dir, memo)
    table = pd.Series(accuracy).rename_axis(AXES).unstack("model.encoder_precision")

    print_header(["Picks", "float32", "8 bits", "Difference", "On the other three"])
    for strategy, runs in table.groupby("active.strategy"):
        means = [f"{runs[precision].mean():.4f}" for precision in ("float32", "int8")]
        gains = runs["int8"] - runs["float32"]
        print_row([strategy, *means, mean_gain(gains), mean_gain(gains.drop(TUNING_EVENTS))])


if __name__ == "__main__":
    main()
