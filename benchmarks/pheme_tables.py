"""Print Markdown tables of PHEME runs, with the events that had no part in tuning, and the calibration."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from markdown_tables import format_table
from paper import on_events, target_of
from studies import UNTUNED_EVENTS, with_interval

from rumorsift.reports.arms import Arm
from rumorsift.reports.comparison import Comparison
from rumorsift.reports.intervals import estimate
from rumorsift.reports.multiple import Report
from rumorsift_core.storage import LEDGER

ROUNDS = {"20%": 2, "50%": 8}
OTHER_FIGURES = ("macro_f1", "majority_accuracy", "near_duplicates", "accuracy_without_duplicates")


def calibration_error(arm: Arm) -> float:
    """Return the expected calibration error of the top class in ten bins, pooled over runs and rounds."""
    predictions = pd.concat(pd.read_csv(run.folder / "predictions.csv") for run in arm.results)
    confidence = predictions.filter(like="p_").max(axis=1)
    is_right = predictions["label"].eq(predictions["predicted"])
    bins = np.minimum(9, (10 * confidence).astype(int))
    excess_by_bin = (confidence - is_right).groupby(bins).sum()
    return excess_by_bin.abs().sum() / len(predictions)


def column(arm: Arm, random_arm: Arm | None, round_: int) -> dict[str, str]:
    """Return an arm's figures at one round."""
    parts = {target_of(arm, event): arm.on([event]) for event in arm.runs}
    parts["all events"] = arm
    parts["not tuned on"] = on_events(arm, UNTUNED_EVENTS)
    cells = {name: with_interval(*part.at("accuracy", round_)) for name, part in parts.items() if part.runs}
    if random_arm:
        labels = {event: [counts[round_]] for event, counts in arm.amounts.items()}
        cells["gain over random"] = with_interval(*arm.less(random_arm, labels), form="+.3f")
    for name in OTHER_FIGURES:
        mean = estimate(*arm.at(name, round_)).mean
        cells[name] = f"{mean:.3f}"
    return cells


def report(folder: Path, comparison: Comparison, arm: Arm) -> None:
    """Print one arm's table, at those of the shares that it reached."""
    random_arm = comparison.control(arm)
    reached = {share: round_ for share, round_ in ROUNDS.items() if round_ < arm.points}
    if not reached:
        return
    table = pd.DataFrame({share: column(arm, random_arm, round_) for share, round_ in reached.items()})
    print(f"## {folder}: {arm.name}, {comparison.name}\n")
    print(format_table(["", *reached], table.itertuples()))
    print(f"\n{len(arm.results)} runs. Expected calibration error: {calibration_error(arm):.3f}\n")


def main() -> None:
    """Print a table for each folder, split and strategy."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="sweep folders")
    for folder in parser.parse_args().folders:
        run_folders = [path.parent for path in sorted(folder.rglob(LEDGER))]
        for comparison in Report.read(run_folders).overall:
            for arm in comparison.arms:
                report(folder, comparison, arm)


if __name__ == "__main__":
    main()
