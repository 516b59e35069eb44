"""Run the default learner to 100 labels on fourteen corpora in seven languages, and print a Markdown table.

Each figure is kept, so the same command goes on after a stop. docs/data.md says where to get the corpora.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import pandas as pd
from markdown_tables import print_header, print_row
from pytorch_lightning import seed_everything
from sklearn.metrics import accuracy_score, average_precision_score, f1_score
from sklearn.model_selection import train_test_split
from studies import EVENTS, TUNING_EVENTS, with_interval

from rumorsift import PHEME, ActiveLearner, FakeNewsNet, KernelDetector, Table, Telegram, console
from rumorsift_core.run.identity import short_hash
from rumorsift_core.storage import data_folder
from rumorsift_core.tables import read_table

CLASSES = ["sought", "other"]
LABELS = 100
STEP = 20
TEST_SHARE = 0.3
MAX_POSTS = 2500
SITES = ["politifact", "gossipcop"]
SOUGHT = {
    "mide22-en": "misinformation",
    "mide22-tr": "misinformation",
    "weibo-ced-zh": "rumor",
    "germeval21-de": "claim",
    "checkthat24-es": "checkworthy",
    "fakewhatsapp-pt": "misinformation",
}
"""The files in the data folder's ``wide``, each with the class that is sought."""
ENGLISH = [*EVENTS, *SITES, "mide22-en"]
CORPORA = [*EVENTS, *SITES, *SOUGHT, "telegram"]
TUNED = [*TUNING_EVENTS, "mide22-en", "weibo-ced-zh", "germeval21-de"]


def posts_of(corpus: str) -> pd.DataFrame:
    """Return a fixed sample of a corpus's distinct texts, each labelled as ``sought`` or ``other``."""
    if corpus in SOUGHT:
        posts = read_table(data_folder() / f"wide/{corpus}.csv", ["id", "text", "label"]).set_index("id")
        sought = SOUGHT[corpus]
    else:
        data = Telegram()
        if corpus in EVENTS:
            data = PHEME(corpus)
        elif corpus in SITES:
            data = FakeNewsNet(corpus)
        posts = data.read(False).posts
        sought = data.positive
        if corpus != "telegram":
            posts = posts[posts["domain"].eq(corpus)]
    posts = posts.drop_duplicates("text").sample(frac=1, random_state=0).head(MAX_POSTS)
    labels = posts["label"].eq(sought).map({True: "sought", False: "other"})
    return posts[["text"]].assign(label=labels).rename_axis("id")


def new_learner(posts: pd.DataFrame, settings: dict[str, Any]) -> ActiveLearner:
    """Return a learner with ``table.yaml``'s settings, which has these posts' texts and none of their labels."""
    table = Table(posts[["text"]], classes=CLASSES, positive="sought")
    return ActiveLearner(KernelDetector(**{"encoder": "auto", **settings}), table, audit=0.2, say=lambda _: None)


def measure(posts: pd.DataFrame, seed: int, settings: dict[str, Any]) -> dict[str, float]:
    """Label some of a random pool, and score the other posts."""
    pool, test = train_test_split(posts, test_size=TEST_SHARE, random_state=seed, stratify=posts["label"])
    seed_everything(seed, verbose=False)
    learner = new_learner(pool, settings)
    for _ in range(LABELS // STEP):
        learner.teach(pool["label"][learner.query(STEP).index])

    truth = test["label"]
    constant = [pool["label"].mode()[0]] * len(test)
    scores = pd.DataFrame({"predicted": constant, "p_sought": 0.0})
    if learner.answers["label"].nunique() > 1:
        scores = learner.predict(test["text"])
    return {
        "macro_f1": f1_score(truth, scores["predicted"], average="macro"),
        "average_precision": average_precision_score(truth.eq("sought"), scores["p_sought"]),
        "accuracy": accuracy_score(truth, scores["predicted"]),
        "constant_macro_f1": f1_score(truth, constant, average="macro"),
        "constant_average_precision": truth.eq("sought").mean(),
    }


def figures_of(folder: Path, corpora: list[str], seeds: range, settings: dict[str, Any]) -> pd.DataFrame:
    """Return the figures by corpus and seed, measuring any that the folder lacks."""
    rows = {}
    for corpus in corpora:
        paths = {seed: folder / f"{corpus}-{seed}.json" for seed in seeds}
        lacking = [seed for seed in seeds if not paths[seed].exists()]
        if lacking:
            posts = posts_of(corpus)
            new_learner(posts, settings).prepare()  # so that every text is encoded once, and cached
            for seed in lacking:
                paths[seed].write_text(json.dumps(measure(posts, seed, settings)))
        for seed in seeds:
            rows[corpus, seed] = json.loads(paths[seed].read_bytes())
    return pd.DataFrame.from_dict(rows, orient="index")


def groups_of(corpora: list[str]) -> dict[str, list[str]]:
    """Return the corpora of each row of a table."""
    groups = {}
    for corpus in corpora:
        name = corpus
        if corpus in TUNED:
            name += " (tuned on)"
        groups[name] = [corpus]
    groups["All"] = corpora
    groups["Untuned"] = [corpus for corpus in corpora if corpus not in TUNED]
    groups["English"] = [corpus for corpus in corpora if corpus in ENGLISH]
    groups["Other languages"] = [corpus for corpus in corpora if corpus not in ENGLISH]
    return {name: members for name, members in groups.items() if members}


def print_table(header: list[str], figures: pd.DataFrame, corpora: list[str]) -> None:
    """Print each group's mean of each column, with its 95% interval over the seeds."""
    print_header(["Corpus", *header])
    for name, members in groups_of(corpora).items():
        cells = []
        for column in figures:
            by_corpus = [figures[column][corpus] for corpus in members]
            if column.startswith("constant"):
                cells.append(f"{pd.concat(by_corpus).mean():.3f}")
            else:
                cells.append(with_interval(*by_corpus))
        print_row([name, *cells])


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", nargs="+", default=CORPORA, choices=CORPORA)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 10], metavar=("FIRST", "STOP"))
    parser.add_argument("--model", type=json.loads, default={}, help="arguments for KernelDetector, as JSON")
    parser.add_argument("--folder", type=Path, default=Path("runs/wide"))
    options = parser.parse_args()
    corpora = options.corpora
    seeds = range(*options.seeds)
    console.prepare()
    folder = options.folder / short_hash(options.model)
    folder.mkdir(parents=True, exist_ok=True)

    figures = figures_of(folder, corpora, seeds, options.model)
    columns = ["macro_f1", "constant_macro_f1", "average_precision", "constant_average_precision", "accuracy"]
    header = ["Macro F1", "A constant answer's", "Average precision", "A constant answer's", "Accuracy"]
    print_table(header, figures[columns], corpora)


if __name__ == "__main__":
    main()
