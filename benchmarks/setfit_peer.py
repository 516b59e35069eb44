"""Reach 100 labels with small-text's SetFit and with an ActiveLearner, and print a Markdown table.

Both read MiniLM, and get the same posts, split and rounds, with no source events. SetFit has random first labels and
then entropy, and its own defaults except that it trains on a sample of the pairs of posts. Each run is a process
of its own with an empty cache, and is timed in processor seconds, imports included. Results are kept, so the same
command goes on after a stop.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from markdown_tables import print_header, print_row

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
ROUNDS = (20, 30, 50)
PAIRS = 10
"""Like and unlike pairs for each post. All pairs, the default, take three times as long at 100 labels."""
EVENTS = ("germanwings-crash", "ottawashooting")
PEER = "small-text's SetFit"
RESULT_PREFIXES = {PEER: "setfit", "rumorsift": "ours"}
"""How each library's kept results are named."""

# Each library is imported inside its functions, so that the other's process does not pay for it.


def setfit_predictions(pool: pd.DataFrame, test: pd.DataFrame, seed: int) -> np.ndarray:
    """Return small-text's predictions for the test posts."""
    # SetFit would report to both, and CodeCarbon's default tracker contacts outside hosts.
    sys.modules.update(codecarbon=None, wandb=None)
    import small_text as st

    def data_set(posts: pd.DataFrame) -> st.TextDataset:
        return st.TextDataset.from_arrays(posts["text"].tolist(), posts["label"].to_numpy(), target_labels=np.arange(2))

    np.random.seed(seed)
    pool_set = data_set(pool)
    test_set = data_set(test)
    arguments = st.SetFitModelArguments(ENCODER, num_iterations=PAIRS, seed=seed, trainer_kwargs={"report_to": "none"})
    factory = st.SetFitClassificationFactory(arguments, 2)
    learner = st.PoolBasedActiveLearner(factory, st.PredictionEntropy(), pool_set)
    learner.initialize(np.arange(ROUNDS[0]))
    for count in ROUNDS[1:]:
        picks = learner.query(num_samples=count)
        learner.update(pool_set.y[picks])
    return learner.classifier.predict(test_set)


def rumorsift_predictions(pool: pd.DataFrame, test: pd.DataFrame, seed: int) -> np.ndarray:
    """Return an ActiveLearner's predictions for the test posts."""
    from pytorch_lightning import seed_everything

    from rumorsift import ActiveLearner, KernelDetector, Table

    seed_everything(seed)
    learner = ActiveLearner(KernelDetector(ENCODER), Table(pool[["text"]], classes=["0", "1"], positive="1"))
    for count in ROUNDS:
        picks = learner.query(count).index.astype(int)
        learner.teach(pool["label"][picks])
    return learner.predict(test["text"])["predicted"].astype(int).to_numpy()


def measure(library: str, seed: str, posts_path: str, result_path: str) -> None:
    """Run one library on a file of posts."""
    posts = pd.read_csv(posts_path)
    pool = posts[posts["part"].eq("pool")].reset_index()
    test = posts[posts["part"].eq("test")].reset_index()
    if library == PEER:
        predicted = setfit_predictions(pool, test, int(seed))
    else:
        predicted = rumorsift_predictions(pool, test, int(seed))
    accuracy = (predicted == test["label"]).mean()
    Path(result_path).write_text(json.dumps({"accuracy": accuracy, "seconds": time.process_time()}))


def write_posts(event: str, seed: int, path: Path) -> None:
    """Write an event's pool in its random order, and its test posts. Both libraries read a link as one word."""
    from rumorsift import PHEME
    from rumorsift_core.links import without_links

    data = PHEME(event)
    data.seed = seed
    data.load(with_source=False)
    ids = data.split.pool + data.split.test
    posts = {
        "text": data.posts["text"][ids].map(without_links),
        "label": data.class_indices([data.labels[id_] for id_ in ids]).tolist(),
        "part": ["pool"] * len(data.split.pool) + ["test"] * len(data.split.test),
    }
    pd.DataFrame(posts).to_csv(path, index=False)


def measure_in_new_process(library: str, event: str, seed: int, result_path: Path) -> None:
    """Run one library on an event, offline and with an empty cache."""
    with tempfile.TemporaryDirectory() as scratch:
        posts_path = Path(scratch, "posts.csv")
        write_posts(event, seed, posts_path)
        script = Path(__file__).absolute()
        command = [sys.executable, str(script), "--measure", library, str(seed), str(posts_path), str(result_path)]
        environment = os.environ | {"RUMORSIFT_CACHE": scratch, "HF_HUB_OFFLINE": "1"}
        subprocess.run(command, check=True, cwd=scratch, env=environment, stdout=sys.stderr)


def report(runs: pd.DataFrame) -> None:
    """Print each library's accuracy and time, and the paired gain."""
    from studies import with_interval

    print_header(["Library", *EVENTS, "Mean", "Processor seconds"])
    for library, rows in runs.groupby("library", sort=False):
        by_event = [f"{mean:.3f}" for mean in rows.groupby("event")["accuracy"].mean()]
        print_row([library, *by_event, f"{rows['accuracy'].mean():.3f}", f"{rows['seconds'].mean():.0f}"])
    paired = runs.pivot_table("accuracy", ["seed", "event"], "library")
    gain = with_interval(paired["rumorsift"] - paired[PEER], form="+.3f")
    print(f"\nPaired by event and seed, ours gains {gain}.")


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path("runs/setfit"))
    parser.add_argument("--measure", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        measure(*options.measure)
        return

    from huggingface_hub import snapshot_download

    snapshot_download(ENCODER, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    options.folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for library, seed, event in product(RESULT_PREFIXES, range(options.seeds), EVENTS):
        path = options.folder.absolute() / f"{RESULT_PREFIXES[library]}-{event}-{seed}.json"
        if not path.exists():
            measure_in_new_process(library, event, seed, path)
        figures = json.loads(path.read_text())
        rows.append({"library": library, "seed": seed, "event": event, **figures})
    report(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
