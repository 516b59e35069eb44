"""How many wrong labels are among those that the model most doubts.

    python benchmarks/doubts.py [--seeds 0 5]

An ``ActiveLearner`` with no source gets 200 labels for a PHEME event, 20 at a time, and one of each 20 is flipped as it
is given. The figure is the share of the 10 flips among the 20 most doubted labels.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from estimates import EVENTS
from live import groups_of, mean_and_interval
from pytorch_lightning import seed_everything

from rumorsift import PHEME, ActiveLearner, KernelDetector, Table, console
from rumorsift_core.run.posts import as_table

BATCHES, BATCH, DOUBTED = 10, 20, 20
OTHER = dict(zip(PHEME.classes, reversed(PHEME.classes), strict=True))


def shares_found(event: pd.DataFrame, seed: int) -> dict[str, float]:
    """Return the share of the flips that are doubted, for posts that the learner asks about and for random ones."""
    seed_everything(seed, verbose=False)
    table = Table(event[["text"]].reset_index(), classes=list(PHEME.classes), positive="rumour", language="en")
    learner = ActiveLearner(KernelDetector(), table, say=lambda _: None)
    random, shares = np.random.default_rng(seed), {}
    choices = {
        "asked": lambda: learner.query(BATCH),
        "random": lambda: as_table(learner.run.ledger.posts, learner.run.questions.draw(BATCH)),
    }
    for name, choose in choices.items():
        flipped = []
        for _ in range(BATCHES):
            labels = event["label"][choose().index].to_dict()
            flipped.append(id_ := random.choice(list(labels)))
            learner.teach(labels | {id_: OTHER[labels[id_]]})
        shares[name] = learner.doubts(DOUBTED).index.isin(flipped).sum() / len(flipped)
        learner.undo(learner.answers.index)
    return shares


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 5], metavar=("FIRST", "STOP"))
    parser.add_argument("--events", nargs="+", default=EVENTS)
    options = parser.parse_args()
    console.prepare()
    posts, runs = PHEME().read(True).posts, list(product(options.events, range(*options.seeds)))
    shares = [shares_found(posts[posts["domain"].eq(event)], seed) for event, seed in runs]
    table = pd.DataFrame(shares, pd.MultiIndex.from_tuples(runs, names=["event", "seed"]))
    print("| Event | Asked for | Random |\n| --- | ---: | ---: |")
    for name, events in groups_of(options.events).items():
        print(f"| {name} | {' | '.join(mean_and_interval(table[column].loc[events]) for column in table)} |")


if __name__ == "__main__":
    main()
