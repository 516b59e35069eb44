"""Whether the kernel detector is as accurate with its encoder in 8 bits as in float32, on the same splits of PHEME.

Random picks give both the same labels. Look-ahead picks are the default, and soon differ between the two. Each run is
kept, so the same command goes on after a stop. Other options go to every run.
"""

import argparse
from itertools import product
from pathlib import Path

import pandas as pd
from estimates import EVENTS, TUNING_EVENTS

from datamodules.memo import Memo
from rumorsift import console
from rumorsift.cli.experiment import Experiment
from rumorsift.cli.init import packaged_configs
from rumorsift.cli.settings import Settings
from rumorsift.reports.intervals import estimate

SETTINGS = [f"--config={packaged_configs() / 'kernel.yaml'}", "--active.step=0.1", "--energy.track=false"]
AXES = ("data.target", "seed_everything", "model.encoder_precision", "active.strategy")


def mean_accuracy(settings: list[str], folder: Path, memo: Memo) -> float:
    """Return a run's test accuracy, as the mean of its rounds."""
    run = Experiment(Settings(settings), folder, memo, lambda _: None)
    run.active.open(run.model, run.data, run.trainers.first)
    while not run.active.done:
        run.trainers.fit(run.model, run.data, run.active, folder)
    return run.active.rounds["accuracy"].mean()


def with_interval(values: pd.Series) -> str:
    """Return the mean of the events' means."""
    mean, _, high = estimate(*(own for _, own in values.groupby("data.target")))
    return f"{mean:+.4f} ± {high - mean:.4f}"


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--run_dir", type=Path, default=Path("runs/eight-bits"))
    options, more = parser.parse_known_args()
    console.prepare()
    memo, accuracy = Memo(), {}
    for cell in product(EVENTS, range(options.seeds), ("float32", "int8"), ("Random", "LookAhead")):
        own = [f"--{name}={value}" for name, value in zip(AXES, cell, strict=True)]
        accuracy[cell] = mean_accuracy([*SETTINGS, *more, *own], options.run_dir, memo)
    table = pd.Series(accuracy).rename_axis(AXES).unstack("model.encoder_precision")
    print("| Picks | float32 | 8 bits | Difference | On the other three |\n| --- |" + " ---: |" * 4)
    for strategy, own in table.groupby("active.strategy"):
        gain = own["int8"] - own["float32"]
        gains = f"{with_interval(gain)} | {with_interval(gain.drop(list(TUNING_EVENTS)))}"
        print(f"| {strategy} | {own['float32'].mean():.4f} | {own['int8'].mean():.4f} | {gains} |")


if __name__ == "__main__":
    main()
