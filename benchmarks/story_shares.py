"""How often a story's range holds its true share of misinformation, after 100 labels by the default learner.

The corpora are PHEME's events, and MiDe22's topics in ``wide/mide22-en.csv`` and ``wide/mide22-tr.csv`` in the data
folder. MiDe22 is run with its three classes, and with all that is not misinformation as one. Only stories of ten posts
or more count. Each run's folder is kept, so the same command goes on after a stop, and scores a new method with no fit.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from estimates import TUNING_EVENTS
from pytorch_lightning import seed_everything

from rumorsift import PHEME, ActiveLearner, KernelDetector, Table, console, find_stories
from rumorsift.reports.intervals import estimate
from rumorsift_core.storage import data_folder
from rumorsift_core.tables import read_table

LABELS, BATCH, MIN_POSTS = 100, 20, 10
TUNING = [*TUNING_EVENTS, "en-ukraine-2", "en-ukraine-3"]


class Corpus(NamedTuple):
    """Posts with an ``id``, a ``text``, a ``time`` and a ``label``, and the class that is misinformation."""

    name: str
    posts: pd.DataFrame
    positive: str


def corpora() -> Iterator[Corpus]:
    """Yield PHEME's events, then MiDe22's topics by language, topic and number of classes."""
    for event, posts in PHEME().read(True).posts.groupby("domain"):
        yield Corpus(event, posts[["text", "time", "label"]].reset_index(), "rumour")
    for language in ("en", "tr"):
        table = read_table(data_folder() / f"wide/mide22-{language}.csv", ["id", "text", "time", "label", "event"])
        for topic, posts in table.drop(columns="event").groupby(table["event"].str.lower()):
            merged = posts.assign(label=posts["label"].replace("accurate", "other"))
            yield Corpus(f"{language}-{topic}-2", merged, "misinformation")
            yield Corpus(f"{language}-{topic}-3", posts, "misinformation")


def label(corpus: Corpus, seed: int, run: Path) -> None:
    """Answer the learner's questions, and leave its scores and stories in the run's folder."""
    seed_everything(seed, verbose=False)
    truth = corpus.posts.set_index("id")["label"]
    table = Table(corpus.posts.drop(columns="label"), classes=sorted(set(truth)), positive=corpus.positive)
    learner = ActiveLearner(KernelDetector(), table, run_dir=run, say=lambda _: None)
    while len(learner.run.questions.labels) < LABELS:
        learner.teach(truth[learner.query(BATCH).index])
    find_stories(learner)


def outcomes(corpus: Corpus, run: Path) -> pd.DataFrame:
    """Return whether each large story is ``given`` a range and, if so, its ``width`` and whether it ``held``."""
    stories = find_stories(run, say=lambda _: None)
    is_positive = corpus.posts.set_index("id")["label"].eq(corpus.positive)
    table = stories.table[stories.table["size"] >= MIN_POSTS]
    truth = is_positive.groupby(stories.posts["story"]).mean().loc[table.index].to_numpy()
    given = table["share"].notna()
    held = (table["share_low"] <= truth + 1e-9) & (truth - 1e-9 <= table["share_high"])
    width = table["share_high"] - table["share_low"]
    return pd.DataFrame({"given": given, "held": held.astype(float).where(given), "width": width})


def row(name: str, stories: pd.DataFrame) -> str:
    """Return a line of the table. The intervals are over seeds."""
    by_seed = stories.groupby("seed")
    cells = [name, f"{by_seed.size().mean():.0f}"]
    for figure in ("given", "held", "width"):
        mean, _, high = estimate(by_seed[figure].mean())
        cells.append(f"{mean:.2f} ± {high - mean:.2f}")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 5], metavar=("FIRST", "STOP"))
    parser.add_argument("--folder", type=Path, default=Path("runs/story-shares"))
    options = parser.parse_args()
    console.prepare()

    print("| Corpus | Stories | Have a range | The range holds | Mean width |\n| --- |" + " ---: |" * 4)
    found = {}
    for corpus in corpora():
        runs = []
        for seed in range(*options.seeds):
            run = options.folder / f"{corpus.name}-{seed}"
            if not (run / "done").exists():
                label(corpus, seed, run)
                (run / "done").touch()
            runs.append(outcomes(corpus, run).assign(seed=seed))
        found[corpus.name] = pd.concat(runs)
        print(row(corpus.name, found[corpus.name]), flush=True)
    print(row("All", pd.concat(found.values())))
    print(row("Untuned", pd.concat(stories for name, stories in found.items() if name not in TUNING)))


if __name__ == "__main__":
    main()
