"""How often the page's intervals hold the truth, and what the stopping rule saves, in simulated runs on PHEME.

Each run is ``configs/table.yaml`` on one event with no source, as a fact-checker would have it.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from rumorsift import console
from rumorsift.commands.init import packaged_configs
from rumorsift.labelling.experiment import Plan
from rumorsift.loop.keeper import Keeper, Outcome
from rumorsift.loop.memo import Memo
from rumorsift.loop.run import Run
from rumorsift.reports.comparison import estimate
from rumorsift.settings import Settings

EVENTS = ["charliehebdo", "ferguson", "germanwings-crash", "ottawashooting", "sydneysiege"]
TUNING_EVENTS = ["ferguson", "germanwings-crash"]
FIGURES = ("accuracy", "recall", "unfound")


def simulate(event: str, seed: int, more: list[str], memo: Memo, scratch: Path) -> pd.DataFrame:
    """Return a row for each round: its estimates, and what is true of the posts that had no label."""
    settings = [f"--config={packaged_configs() / 'table.yaml'}", "--data=PHEME", f"--data.target={event}"]
    settings += [f"--seed_everything={seed}", "--model.use_source=false", "--energy.track=false", *more]
    rows, commit = [], Keeper.commit

    def watched(keeper: Keeper, plan: Plan, outcome: Outcome) -> None:
        commit(keeper, plan, outcome)
        figures = keeper.ledger.last_round()
        rows.append({name: figures[name] for name in ("labels", "accuracy", "agreement")})
        if figures["estimate"]:
            flagged = outcome.scores.loc[plan.unlabelled, "rumour"] > 0.5
            truth = pd.Series(keeper.setup.hidden_labels)[plan.unlabelled].eq("rumour")
            actual = (flagged.eq(truth).mean(), flagged[truth].mean(), truth.sum())
            for name, value in zip(FIGURES, actual, strict=True):
                if name in figures["estimate"]:
                    middle, low, high = figures["estimate"][name]
                    rows[-1] |= {f"{name}_held": low <= value <= high, f"{name}_error": middle - value}
                    rows[-1][f"{name}_width"] = high - low

    Keeper.commit = watched
    try:
        with TemporaryDirectory(dir=scratch) as folder:
            run = Run(Settings(settings), memo, Path(folder), lambda _: None)
            run.fit()
            Run(
                Settings([*settings, "--active.initial=1.0", "--active.budget=1.0"]), memo, Path(folder), lambda _: None
            ).fit()
    finally:
        Keeper.commit = commit
    everything = rows.pop()
    return pd.DataFrame(rows).assign(event=event, seed=seed, pool=everything["labels"], best=everything["accuracy"])


def main() -> None:
    """Print Markdown tables. Runs are kept, so the same command goes on after a stop."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 40], metavar=("FIRST", "STOP"))
    parser.add_argument("--events", nargs="+", default=EVENTS)
    parser.add_argument("--folder", type=Path, default=Path("runs/estimates"))
    options, more = parser.parse_known_args()
    console.prepare()
    options.folder.mkdir(parents=True, exist_ok=True)
    memo, parts = Memo(), []
    for event in options.events:
        for seed in range(*options.seeds):
            if not (path := options.folder / f"{event}-{seed}.csv").exists():
                simulate(event, seed, more, memo, options.folder).to_csv(path, index=False)
            parts.append(pd.read_csv(path))
    rounds = pd.concat(parts).dropna(subset="accuracy_held")
    ends = pd.concat(parts).groupby(["event", "seed"]).tail(1)
    untuned = rounds[~rounds["event"].isin(TUNING_EVENTS)]

    print(f"{len(ends)} runs, {len(rounds)} rounds with an estimate.\n")
    print("| Estimate | Holds, all rounds | Other three | Holds at the stop | Mean width | Mean error |")
    print("| --- |" + " ---: |" * 5)
    for name in FIGURES:
        held = [f"{rows[f'{name}_held'].astype(float).mean():.1%}" for rows in (rounds, untuned, ends)]
        sizes = f"{rounds[f'{name}_width'].mean():.3g} | {rounds[f'{name}_error'].mean():+.2g}"
        print(f"| {name} | {' | '.join(held)} | {sizes} |")

    print("\n| Event | Pool | Labels at the stop | Saved | Accuracy there | Less that of all labels |")
    print("| --- |" + " ---: |" * 5)
    groups = {
        **dict(list(ends.groupby("event"))),
        "Mean": ends,
        "Other three": ends[~ends["event"].isin(TUNING_EVENTS)],
    }
    for name, rows in groups.items():
        cost, _, high = estimate((rows["accuracy"] - rows["best"]).groupby(rows["seed"]).mean())
        saved = 1 - (rows["labels"] / rows["pool"]).mean()
        counts = f"{rows['pool'].mean():.0f} | {rows['labels'].mean():.0f} | {saved:.0%}"
        print(f"| {name} | {counts} | {rows['accuracy'].mean():.3f} | {cost:+.3f} ± {high - cost:.3f} |")


if __name__ == "__main__":
    main()
