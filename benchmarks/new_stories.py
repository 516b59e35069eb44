"""How many of an event's stories have a labelled post after 100 labels, and what looking for them costs in accuracy.

Each run is ``configs/table.yaml`` on a PHEME event, with the other events as its source: five rounds of 20, of which a
fifth are random checks. Only the stories that have a post in the pool count, since a fifth of the posts are held out.
It needs ``stories/pheme.csv`` in the data folder, with the columns ``id,story``. Other options go to every run.
"""

from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from estimates import TUNING_EVENTS, begin_study
from labels import shown

from datamodules.memo import Memo
from rumorsift.cli.experiment import Experiment
from rumorsift.cli.init import packaged_configs
from rumorsift.cli.settings import Settings
from rumorsift_core.storage import data_folder
from rumorsift_core.tables import read_table

STRATEGIES = ["NewStories", "MostLikely", "LookAhead", "Random"]
LABELS = 100


def simulate(settings: list[str], stories: pd.Series, memo: Memo, folder: Path) -> dict[str, float]:
    """Return the share of the pool's stories that a run found, its rumours, and its test accuracy."""
    run = Experiment(Settings(settings), folder, memo, lambda _: None)
    run.active.open(run.model, run.data, run.trainers.first)
    while not run.active.done:
        run.trainers.fit(run.model, run.data, run.active, folder)
    ledger = run.active.learner.run.ledger
    found, pool = (stories[stories.index.isin(ids)] for ids in (list(ledger.answers.labels()), run.data.split.pool))
    figures = {"stories": found.nunique() / pool.nunique(), "rumours": len(found)}
    return figures | {"accuracy": ledger.rounds.last()["accuracy"]}


def main() -> None:
    """Print Markdown tables. Runs are kept, so the same command goes on after a stop."""
    options, more = begin_study(__doc__, seeds=5, folder=Path("runs/new_stories"))
    stories = read_table(data_folder() / "stories/pheme.csv", ["id", "story"]).set_index("id")["story"]
    memo, parts = Memo(), []
    for seed, event, strategy in product(range(*options.seeds), options.events, STRATEGIES):
        if not (path := options.folder / f"{event}-{strategy}-{seed}.csv").exists():
            settings = [f"--config={packaged_configs() / 'table.yaml'}", "--data=PHEME", f"--data.target={event}"]
            settings += [f"--seed_everything={seed}", f"--active.strategy={strategy}", f"--active.budget={LABELS}"]
            settings += ["--active.settle=null", "--energy.track=false", *more]
            with TemporaryDirectory(dir=options.folder) as scratch:
                pd.DataFrame([simulate(settings, stories, memo, Path(scratch))]).to_csv(path, index=False)
        parts.append(pd.read_csv(path).assign(event=event, strategy=strategy, seed=seed))
    runs = pd.concat(parts)

    print("| Strategy | Stories found | Other three | Rumours labelled | Accuracy | Gain over LookAhead |")
    print("| --- |" + " ---: |" * 5)
    five, three = (
        own.groupby(["strategy", "seed"]).mean(numeric_only=True)
        for own in (runs, runs[~runs["event"].isin(TUNING_EVENTS)])
    )
    for strategy in STRATEGIES:
        own, untuned = five.loc[strategy], shown(three.loc[strategy]["stories"]) if len(three) else ""
        cost = shown(own["accuracy"] - five.loc["LookAhead"]["accuracy"], "+.3f")
        cells = shown(own["stories"]), untuned, f"{own['rumours'].mean():.0f}", shown(own["accuracy"]), cost
        print(f"| `{strategy}` | {' | '.join(cells)} |")
    print(f"\n{runs.pivot_table('stories', 'event', 'strategy').round(3)}")


if __name__ == "__main__":
    main()
