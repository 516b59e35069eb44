"""Print Markdown tables of PHEME runs: each event, and the means over events that ``lightning report`` never takes.

A mean over events is taken for each seed, and its interval is over those seeds.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from rumorsift.reports.comparison import estimate
from rumorsift.reports.results import Result

TUNING_EVENTS = ("ferguson", "germanwings-crash")
ROUNDS = {"20%": 2, "50%": 8}
OTHER_FIGURES = ("macro_f1", "majority_accuracy", "near_duplicates", "accuracy_without_duplicates")


def with_interval(by_seed: pd.Series, sign: str = "") -> str:
    """Return a mean and the half-width of its 95% interval."""
    mean, _, high = estimate(by_seed)
    return f"{mean:{sign}.3f}" + (f" ± {high - mean:.3f}" if len(by_seed) > 1 else "")


def calibration_error(runs: list[Result]) -> float:
    """Return the expected calibration error of the top class in ten bins, pooled over runs and rounds."""
    predictions = pd.concat(pd.read_csv(run.folder / "predictions.csv") for run in runs)
    confidence = predictions.filter(like="p_").max(axis=1)
    excess = confidence - predictions["label"].eq(predictions["predicted"])
    return excess.groupby(np.minimum(9, (10 * confidence).astype(int))).sum().abs().sum() / len(excess)


def figure(runs: list[Result], name: str, round_: int) -> pd.DataFrame:
    """Return one round's figure by seed (rows) and event (columns)."""
    values = {(run.settings["seed_everything"], run.settings["data.target"]): run.rounds[name][round_] for run in runs}
    return pd.Series(values).unstack()


def print_table(runs: list[Result], random: list[Result]) -> None:
    """Print the accuracy of runs that differ only in event and seed."""
    columns = {}
    for share, round_ in ROUNDS.items():
        accuracy = figure(runs, "accuracy", round_)
        columns[share] = {event: with_interval(accuracy[event]) for event in accuracy}
        columns[share]["all events"] = with_interval(accuracy.mean(axis=1))
        columns[share]["not tuned on"] = with_interval(
            accuracy.drop(columns=list(TUNING_EVENTS), errors="ignore").mean(axis=1)
        )
        if random and random is not runs:
            gain = (accuracy - figure(random, "accuracy", round_)).mean(axis=1, skipna=False).dropna()
            columns[share]["less random"] = with_interval(gain, "+")
        columns[share] |= {name: f"{figure(runs, name, round_).mean(axis=None):.3f}" for name in OTHER_FIGURES}
    print("| | " + " | ".join(columns) + " |\n| --- |" + " ---: |" * len(columns))
    for name, row in pd.DataFrame(columns).iterrows():
        print(f"| {name} | " + " | ".join(row) + " |")
    print(f"\n{len(runs)} runs. Expected calibration error: {calibration_error(runs):.3f}\n")


def main() -> None:
    """Print a table for each folder, split and strategy."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="sweep folders, each of one model's runs")
    for folder in parser.parse_args().folders:
        groups = defaultdict(list)
        for run in (Result.read(ledger.parent) for ledger in folder.rglob("labels.sqlite")):
            if run.finished:
                groups[run.settings["data.split"], run.settings["active.strategy"]].append(run)
        for (split, strategy), runs in sorted(groups.items()):
            print(f"## {folder}: {strategy}, {split} split\n")
            print_table(runs, groups.get((split, "Random"), []))


if __name__ == "__main__":
    main()
