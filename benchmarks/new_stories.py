"""How many of an event's stories have a labelled post after 100 labels, and what looking for them costs in accuracy.

Each run is ``configs/table.yaml`` on a PHEME event, with the other events as its source: five rounds of 20, of which a
fifth are random checks. Only the stories that have a post in the pool count, since a fifth of the posts are held out.
It needs ``stories/pheme.csv`` in the data folder, with the columns ``id,story``. Other options go to every run.
"""

from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from markdown_tables import print_header, print_row
from studies import Simulation, begin_study, config_option, true_stories, with_interval, without_tuning_events

from datamodules.memo import Memo

STRATEGIES = ["NewStories", "MostLikely", "LookAhead", "Random"]
LABELS = 100


def simulate(settings: list[str], stories: pd.Series, memo: Memo, folder: Path) -> dict[str, float]:
    """Return the share of the pool's stories that a run found, its rumours, and its test accuracy."""
    simulation = Simulation(settings, folder, memo)
    simulation.fit()
    labelled_ids = list(simulation.ledger.answers.labels())
    labelled_rumours = stories[stories.index.isin(labelled_ids)]
    pool_rumours = stories[stories.index.isin(simulation.data.split.pool)]
    return {
        "stories": labelled_rumours.nunique() / pool_rumours.nunique(),
        "rumours": len(labelled_rumours),
        "accuracy": simulation.ledger.rounds.last()["accuracy"],
    }


def report(runs: pd.DataFrame) -> None:
    """Print each strategy's means over the events, and then its share of the stories by event."""
    means = runs.groupby(["strategy", "seed"]).mean(numeric_only=True)
    untuned_means = without_tuning_events(runs).groupby(["strategy", "seed"]).mean(numeric_only=True)
    print_header(["Strategy", "Stories found", "Other three", "Rumours labelled", "Accuracy", "Gain over LookAhead"])
    for strategy in STRATEGIES:
        seeds = means.loc[strategy]
        untuned_stories = ""
        if len(untuned_means):
            untuned_stories = with_interval(untuned_means.loc[strategy]["stories"])
        gains = seeds["accuracy"] - means.loc["LookAhead"]["accuracy"]
        cells = [
            with_interval(seeds["stories"]),
            untuned_stories,
            f"{seeds['rumours'].mean():.0f}",
            with_interval(seeds["accuracy"]),
            with_interval(gains, form="+.3f"),
        ]
        print_row([f"`{strategy}`", *cells])
    print()
    print(runs.pivot_table("stories", "event", "strategy").round(3))


def main() -> None:
    """Print Markdown tables. Runs are kept, so the same command goes on after a stop."""
    options, run_options = begin_study(__doc__, seeds=5, folder=Path("runs/new_stories"))
    stories = true_stories()
    memo = Memo()
    runs = []
    for seed, event, strategy in product(range(*options.seeds), options.events, STRATEGIES):
        path = options.folder / f"{event}-{strategy}-{seed}.csv"
        if not path.exists():
            settings = [
                config_option("table"),
                "--data=PHEME",
                f"--data.target={event}",
                f"--seed_everything={seed}",
                f"--active.strategy={strategy}",
                f"--active.budget={LABELS}",
                "--active.settle=null",
                "--energy.track=false",
                *run_options,
            ]
            with TemporaryDirectory(dir=options.folder) as scratch:
                figures = simulate(settings, stories, memo, Path(scratch))
            pd.DataFrame([figures]).to_csv(path, index=False)
        runs.append(pd.read_csv(path).assign(event=event, strategy=strategy, seed=seed))
    report(pd.concat(runs))


if __name__ == "__main__":
    main()
