"""Take Germanwings to 20% labelled with small-text and with the kernel detector, and print a Markdown table.

Both get the same schedule of labels, and neither uses source events. small-text has one seed, whose split is that of
the first of our three. Each run is timed as a process of its own, imports included, with its model already downloaded
and nothing else cached. Ours also write their reports.
"""

import argparse
import json
import tempfile
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from markdown_tables import print_header, print_row
from processes import seconds_to_run

BERT = "google-bert/bert-base-uncased"
SEEDS = 3
DEFAULT = "`kernel.yaml`"

# Each library is imported inside its functions, so that the other's process does not pay for it.


class Outcome(NamedTuple):
    """A run's last accuracy, its seconds, and the labels of each of its rounds."""

    accuracy: float
    seconds: float
    counts: list[int]


def run_small_text(task_path: Path) -> None:
    """Run small-text at its defaults on the task in a JSON file, and write its last accuracy beside it."""
    import numpy as np
    import small_text as st
    import torch
    from transformers import AutoTokenizer

    task = json.loads(task_path.read_text())
    np.random.seed(task["seed"])
    torch.manual_seed(task["seed"])
    tokenizer = AutoTokenizer.from_pretrained(BERT)

    def data_set(part: str) -> st.TransformersDataset:
        texts, labels = task[part]
        return st.TransformersDataset.from_arrays(
            texts, np.array(labels), tokenizer, np.arange(2), max_length=task["tokens"]
        )

    pool = data_set("pool")
    test = data_set("test")
    factory = st.TransformerBasedClassificationFactory(st.TransformerModelArguments(BERT), 2)
    learner = st.PoolBasedActiveLearner(factory, st.PredictionEntropy(), pool)
    learner.initialize(np.arange(task["counts"][0]))
    for count in np.diff(task["counts"]):
        picks = learner.query(num_samples=int(count))
        learner.update(pool.y[picks])
    accuracy = (learner.classifier.predict(test) == test.y).mean()
    task_path.with_suffix(".out").write_text(str(accuracy))


def measure_small_text(task: dict[str, Any]) -> Outcome:
    """Run small-text in a process of its own."""
    with tempfile.TemporaryDirectory() as folder:
        task_path = Path(folder, "task.json")
        task_path.write_text(json.dumps(task))
        seconds = seconds_to_run(Path(folder), __file__, "--peer", task_path)
        accuracy = float(task_path.with_suffix(".out").read_text())
    return Outcome(accuracy, seconds, task["counts"])


def measure_rumorsift(settings: list[str], seed: int) -> Outcome:
    """Run the kernel detector in a process of its own."""
    import pandas as pd
    from studies import config_option

    arguments = [
        config_option("kernel"),
        "--run_dir=run",
        *settings,
        "--model.use_source=false",
        "--active.budget=0.2",
        f"--seed_everything={seed}",
    ]
    with tempfile.TemporaryDirectory() as folder:
        seconds = seconds_to_run(Path(folder), "-m", "rumorsift", "fit", *arguments)
        rounds = pd.read_csv(Path(folder, "run/rounds.csv"))
    return Outcome(rounds["accuracy"].iloc[-1], seconds, rounds["labels"].tolist())


def download(name: str) -> None:
    """Fetch a model now, so that no run's time includes that."""
    from transformers import AutoModel, AutoTokenizer

    AutoModel.from_pretrained(name)
    AutoTokenizer.from_pretrained(name)


def peer_task(seed: int) -> dict[str, Any]:
    """Return the texts and labels of this seed's pool and test posts, and the length to pad them to."""
    from transformers import AutoTokenizer

    from rumorsift import PHEME

    data = PHEME()
    data.seed = seed
    data.load(with_source=False)
    task: dict[str, Any] = {"seed": seed}
    for part, ids in (("pool", data.split.pool), ("test", data.split.test)):
        texts = data.posts.loc[ids, "text"].tolist()
        labels = data.class_indices([data.labels[id_] for id_ in ids]).tolist()
        task[part] = (texts, labels)
    # small-text pads every text to this length, so it gets the least that cuts none.
    tokenizer = AutoTokenizer.from_pretrained(BERT)
    token_ids = tokenizer(data.posts["text"].tolist())["input_ids"]
    task["tokens"] = max(map(len, token_ids))
    return task


def report(peer: Outcome, outcomes: dict[str, list[Outcome]]) -> None:
    """Print small-text's row, and one for each way to run the kernel detector."""
    print_header(["Library", "Accuracy for each seed", "Mean", "Seconds", "Times as fast"])
    print(f"| small-text {version('small-text')}, bert-base | {peer.accuracy:.3f} | | {peer.seconds:.0f} | |")
    for name, runs in outcomes.items():
        accuracies = ", ".join(f"{run.accuracy:.3f}" for run in runs)
        accuracy = fmean(run.accuracy for run in runs)
        seconds = fmean(run.seconds for run in runs)
        print_row([name, accuracies, f"{accuracy:.3f}", f"{seconds:.1f}", f"{peer.seconds / seconds:.0f}"])


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--peer", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        run_small_text(options.peer)
        return

    from rumorsift_core.language import QUICK_ENGLISH_ENCODER

    for name in (BERT, QUICK_ENGLISH_ENCODER):
        download(name)
    task = peer_task(options.seed)
    ways = {DEFAULT: [], "with the wording alone": ["--model.encoder=null"]}
    seeds = range(options.seed, options.seed + SEEDS)
    outcomes = {}
    for name, settings in ways.items():
        outcomes[name] = [measure_rumorsift(settings, seed) for seed in seeds]
    task["counts"] = outcomes[DEFAULT][0].counts
    peer = measure_small_text(task)

    test_texts, _ = task["test"]
    print(f"Germanwings, from seed {options.seed}, {peer.counts[-1]} labels, {len(test_texts)} test posts.\n")
    report(peer, outcomes)


if __name__ == "__main__":
    main()
