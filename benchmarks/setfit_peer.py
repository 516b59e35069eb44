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
from pathlib import Path

import numpy as np
import pandas as pd

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
ROUNDS = (20, 30, 50)
PAIRS = 10
"""Like and unlike pairs for each post. All pairs, the default, take three times as long at 100 labels."""
EVENTS = ("germanwings-crash", "ottawashooting")


def setfit(pool: pd.DataFrame, test: pd.DataFrame, seed: int) -> np.ndarray:
    """Return small-text's predictions for the test posts."""
    # SetFit would report to both, and CodeCarbon's default tracker contacts outside hosts.
    sys.modules.update(codecarbon=None, wandb=None)
    import small_text as st

    np.random.seed(seed)
    known, unknown = (
        st.TextDataset.from_arrays(part["text"].tolist(), part["label"].to_numpy(), target_labels=np.arange(2))
        for part in (pool, test)
    )
    arguments = st.SetFitModelArguments(ENCODER, num_iterations=PAIRS, seed=seed, trainer_kwargs={"report_to": "none"})
    factory = st.SetFitClassificationFactory(arguments, 2)
    learner = st.PoolBasedActiveLearner(factory, st.PredictionEntropy(), known)
    learner.initialize(np.arange(ROUNDS[0]))
    for count in ROUNDS[1:]:
        learner.update(known.y[learner.query(num_samples=count)])
    return learner.classifier.predict(unknown)


def ours(pool: pd.DataFrame, test: pd.DataFrame, seed: int) -> np.ndarray:
    """Return an ActiveLearner's predictions for the test posts."""
    from pytorch_lightning import seed_everything

    from rumorsift import ActiveLearner, KernelDetector, Table

    seed_everything(seed)
    learner = ActiveLearner(KernelDetector(ENCODER), Table(pool[["text"]], classes=["0", "1"], positive="1"))
    for count in ROUNDS:
        learner.teach(pool["label"][learner.query(count).index.astype(int)])
    return learner.predict(test["text"])["predicted"].astype(int).to_numpy()


LIBRARIES = {"small-text's SetFit": setfit, "rumorsift": ours}


def measure(library: str, seed: str, posts: str, result: str) -> None:
    """Run one library on a file of posts."""
    table = pd.read_csv(posts)
    pool, test = (table[table["part"].eq(part)].reset_index() for part in ("pool", "test"))
    accuracy = (LIBRARIES[library](pool, test, int(seed)) == test["label"]).mean()
    Path(result).write_text(json.dumps({"accuracy": accuracy, "seconds": time.process_time()}))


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


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path("runs/setfit"))
    parser.add_argument("--measure", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return measure(*options.measure)

    from huggingface_hub import snapshot_download

    from rumorsift.reports.intervals import estimate

    snapshot_download(ENCODER, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    options.folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for library, seed, event in pd.MultiIndex.from_product([list(LIBRARIES), range(options.seeds), EVENTS]):
        result = options.folder.absolute() / f"{LIBRARIES[library].__name__}-{event}-{seed}.json"
        if not result.exists():
            with tempfile.TemporaryDirectory() as scratch:
                write_posts(event, seed, posts := Path(scratch, "posts.csv"))
                command = [sys.executable, Path(__file__).absolute(), "--measure", library, str(seed), posts, result]
                offline = {"RUMORSIFT_CACHE": scratch, "HF_HUB_OFFLINE": "1"}
                subprocess.run(command, check=True, cwd=scratch, env=os.environ | offline, stdout=sys.stderr)
        rows.append({"library": library, "seed": seed, "event": event, **json.loads(result.read_text())})
    runs = pd.DataFrame(rows)

    print(f"| Library | {' | '.join(EVENTS)} | Mean | Processor seconds |\n| --- |" + " ---: |" * 4)
    for library, own in runs.groupby("library", sort=False):
        events = " | ".join(f"{mean:.3f}" for mean in own.groupby("event")["accuracy"].mean())
        print(f"| {library} | {events} | {own['accuracy'].mean():.3f} | {own['seconds'].mean():.0f} |")
    paired = runs.pivot_table("accuracy", ["seed", "event"], "library")
    mean, _, high = estimate(paired["rumorsift"] - paired["small-text's SetFit"])
    print(f"\nPaired by event and seed, ours gains {mean:+.3f} ± {high - mean:.3f}.")


if __name__ == "__main__":
    main()
