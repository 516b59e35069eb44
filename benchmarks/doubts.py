"""How many wrong labels are among those that the model most doubts.

    python benchmarks/doubts.py [--seeds 0 5]

An ``ActiveLearner`` with no source gets 200 labels for a PHEME event, 20 at a time, and one of each 20 is flipped as it
is given. The figure is the share of the 10 flips among the 20 most doubted labels.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from markdown_tables import print_header, print_row
from pytorch_lightning import seed_everything
from studies import EVENTS, event_groups, mean_over_events

from rumorsift import PHEME, ActiveLearner, KernelDetector, Table, console
from rumorsift_core.run.posts import as_table

BATCHES = 10
BATCH = 20
DOUBTED = 20
OTHER_CLASS = dict(zip(PHEME.classes, reversed(PHEME.classes), strict=True))


def shares_found(event: pd.DataFrame, seed: int) -> dict[str, float]:
    """Return the share of the flips that are doubted, for posts that the learner asks about and for random ones."""
    seed_everything(seed, verbose=False)
    table = Table(event[["text"]].reset_index(), classes=list(PHEME.classes), positive="rumour", language="en")
    learner = ActiveLearner(KernelDetector(), table, say=lambda _: None)
    random = np.random.default_rng(seed)
    choosers = {
        "asked": lambda: learner.query(BATCH),
        "random": lambda: as_table(learner.run.ledger.posts, learner.run.questions.draw(BATCH)),
    }
    shares = {}
    for name, choose_posts in choosers.items():
        flipped_ids = []
        for _ in range(BATCHES):
            posts = choose_posts()
            labels = event["label"][posts.index].to_dict()
            id_ = random.choice(list(labels))
            labels[id_] = OTHER_CLASS[labels[id_]]
            flipped_ids.append(id_)
            learner.teach(labels)
        doubted_ids = learner.doubts(DOUBTED).index
        shares[name] = doubted_ids.isin(flipped_ids).sum() / len(flipped_ids)
        learner.undo(learner.answers.index)
    return shares


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 5], metavar=("FIRST", "STOP"))
    parser.add_argument("--events", nargs="+", default=EVENTS)
    options = parser.parse_args()
    console.prepare()

    posts = PHEME().read(True).posts
    runs = list(product(options.events, range(*options.seeds)))
    shares = [shares_found(posts[posts["domain"].eq(event)], seed) for event, seed in runs]
    table = pd.DataFrame(shares, pd.MultiIndex.from_tuples(runs, names=["event", "seed"]))

    print_header(["Event", "Asked for", "Random"])
    for name, events in event_groups(options.events).items():
        cells = [mean_over_events(table[column].loc[events]) for column in table]
        print_row([name, *cells])


if __name__ == "__main__":
    main()
