"""How often the page's intervals hold the truth, and what the stopping rule saves, in simulated runs on PHEME.

Each run is ``configs/table.yaml`` on one event with no source, as a fact-checker would have it.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from datamodules.memo import Memo
from rumorsift import console
from rumorsift.cli.experiment import Experiment
from rumorsift.cli.init import packaged_configs
from rumorsift.cli.settings import Settings
from rumorsift.reports.intervals import estimate
from rumorsift_core.run.scores import read_saved_scores, scores_path

EVENTS = ["charliehebdo", "ferguson", "germanwings-crash", "ottawashooting", "sydneysiege"]
TUNING_EVENTS = ["ferguson", "germanwings-crash"]
FIGURES = ("accuracy", "recall", "unfound")


def rounds_of(settings: list[str], memo: Memo, root: Path) -> Iterator[dict[str, float]]:
    """Yield each round's estimates, beside what is true of the posts that had no label."""
    run = Experiment(Settings(settings), root, memo, lambda _: None)
    model, data, active = run.model, run.data, run.active
    active.open(model, data, run.trainers.first)
    while not active.done:
        unlabelled = [id_ for id_ in data.split.pool if id_ not in active.learner.run.ledger.answers.standing()]
        run.trainers.fit(model, data, active, root)
        figures = active.learner.run.ledger.rounds.last()
        row = {name: figures[name] for name in ("labels", "accuracy", "agreement")}
        row["bar"] = active.learner.run.questions.nearness()[0]
        if figures["estimate"]:
            flagged = read_saved_scores(scores_path(active.learner.run.ledger))["predicted"][unlabelled].eq("rumour")
            truth = pd.Series(data.labels)[unlabelled].eq("rumour")
            actual = dict(zip(FIGURES, (flagged.eq(truth).mean(), flagged[truth].mean(), truth.sum()), strict=True))
            for name, (middle, low, high) in figures["estimate"].items():
                row |= {f"{name}_held": low <= actual[name] <= high, f"{name}_error": middle - actual[name]}
                row[f"{name}_width"] = high - low
        yield row


def simulate(event: str, seed: int, more: list[str], memo: Memo, scratch: Path) -> pd.DataFrame:
    """Return a run's rounds, with the accuracy that the whole pool's labels give."""
    settings = [f"--config={packaged_configs() / 'table.yaml'}", "--data=PHEME", f"--data.target={event}"]
    settings += [f"--seed_everything={seed}", "--model.use_source=false", "--energy.track=false", *more]
    with TemporaryDirectory(dir=scratch) as folder:
        rows = list(rounds_of(settings, memo, Path(folder)))
        [everything] = rounds_of([*settings, "--active.initial=1.0", "--active.budget=1.0"], memo, Path(folder))
    return pd.DataFrame(rows).assign(event=event, seed=seed, pool=everything["labels"], best=everything["accuracy"])


def begin_study(description: str, seeds: int, folder: Path) -> tuple[argparse.Namespace, list[str]]:
    """Make the study's folder. Return its own options, and those that go to each run."""
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, seeds], metavar=("FIRST", "STOP"))
    parser.add_argument("--events", nargs="+", default=EVENTS)
    parser.add_argument("--folder", type=Path, default=folder)
    options, more = parser.parse_known_args()
    console.prepare()
    options.folder.mkdir(parents=True, exist_ok=True)
    return options, more


def main() -> None:
    """Print Markdown tables. Runs are kept, so the same command goes on after a stop."""
    options, more = begin_study(__doc__, seeds=40, folder=Path("runs/estimates"))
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

    print("\n| Events | The bar minus the share of a run's labels | Mean size of that | Largest |")
    print("| --- |" + " ---: |" * 3)
    gaps = pd.concat(run.assign(gap=run["bar"] - run["labels"] / run["labels"].max())[:-1] for run in parts)
    for name, rows in {"All": gaps, "Other three": gaps[~gaps["event"].isin(TUNING_EVENTS)]}.items():
        mean, _, high = estimate(rows.groupby("seed")["gap"].mean())
        print(
            f"| {name} | {mean:+.2f} ± {high - mean:.2f} | {rows['gap'].abs().mean():.2f} | {rows['gap'].max():+.2f} |"
        )

    print("\n| Event | Pool | Labels at the stop | Saved | Accuracy there | Gain over all labels |")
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
