"""Print Markdown tables of PHEME runs, with the events that had no part in tuning, and the calibration."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from paper import UNTUNED, markdown, on_events, target_of

from rumorsift.reports.arms import Arm
from rumorsift.reports.intervals import estimate
from rumorsift.reports.multiple import Report
from rumorsift_core.run.folder import LEDGER

ROUNDS = {"20%": 2, "50%": 8}
OTHER_FIGURES = ("macro_f1", "majority_accuracy", "near_duplicates", "accuracy_without_duplicates")


def with_interval(by_event: list[np.ndarray], sign: str = "") -> str:
    """Return a mean and the half-width of its 95% interval."""
    mean, _, high = estimate(*by_event)
    return f"{mean:{sign}.3f}" + (f" ± {high - mean:.3f}" if pd.notna(high) else "")


def calibration_error(arm: Arm) -> float:
    """Return the expected calibration error of the top class in ten bins, pooled over runs and rounds."""
    predictions = pd.concat(pd.read_csv(run.folder / "predictions.csv") for run in arm.results)
    confidence = predictions.filter(like="p_").max(axis=1)
    excess = confidence - predictions["label"].eq(predictions["predicted"])
    return excess.groupby(np.minimum(9, (10 * confidence).astype(int))).sum().abs().sum() / len(excess)


def column(arm: Arm, random: Arm | None, round_: int) -> dict[str, str]:
    """Return an arm's figures at one round."""
    parts = {target_of(arm, event): arm.on([event]) for event in arm.runs}
    parts |= {"all events": arm, "not tuned on": on_events(arm, UNTUNED)}
    found = {name: with_interval(part.at("accuracy", round_)) for name, part in parts.items()}
    if random:
        counts = {event: [own[round_]] for event, own in arm.counts.items()}
        found["gain over random"] = with_interval(arm.less(random, counts), "+")
    return found | {name: f"{estimate(*arm.at(name, round_)).mean:.3f}" for name in OTHER_FIGURES}


def main() -> None:
    """Print a table for each folder, split and strategy."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="sweep folders")
    for folder in parser.parse_args().folders:
        for comparison in Report.read([ledger.parent for ledger in sorted(folder.rglob(LEDGER))]).overall:
            for arm in comparison.arms:
                table = pd.DataFrame({share: column(arm, comparison.control(arm), at) for share, at in ROUNDS.items()})
                print(f"## {folder}: {arm.name}, {comparison.name}\n")
                print(markdown(["", *ROUNDS], table.reset_index().to_numpy().tolist()))
                print(f"\n{len(arm.results)} runs. Expected calibration error: {calibration_error(arm):.3f}\n")


if __name__ == "__main__":
    main()
