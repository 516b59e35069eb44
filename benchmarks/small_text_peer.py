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

from releases import HERE, seconds_to_run

BERT = "google-bert/bert-base-uncased"
SEEDS = 3


def small_text(task: Path) -> None:
    """Run small-text at its defaults on the task in a JSON file, and write its last accuracy beside it."""
    import numpy as np
    import small_text as st
    import torch
    from transformers import AutoTokenizer

    given = json.loads(task.read_text())
    np.random.seed(given["seed"])
    torch.manual_seed(given["seed"])
    tokenizer = AutoTokenizer.from_pretrained(BERT)
    pool, test = (
        st.TransformersDataset.from_arrays(texts, np.array(labels), tokenizer, np.arange(2), max_length=given["tokens"])
        for texts, labels in (given["pool"], given["test"])
    )
    factory = st.TransformerBasedClassificationFactory(st.TransformerModelArguments(BERT), 2)
    learner = st.PoolBasedActiveLearner(factory, st.PredictionEntropy(), pool)
    learner.initialize(np.arange(given["counts"][0]))
    for count in np.diff(given["counts"]):
        learner.update(pool.y[learner.query(num_samples=int(count))])
    task.with_suffix(".out").write_text(str((learner.classifier.predict(test) == test.y).mean()))


def ours(settings: list[str], seed: int) -> tuple[float, float, list[int]]:
    """Return a run's last accuracy, its seconds, and the labels of each of its rounds."""
    import pandas as pd

    with tempfile.TemporaryDirectory() as name:
        settings = [*settings, "--model.use_source=false", "--active.budget=0.2", f"--seed_everything={seed}"]
        command = ["-m", "rumorsift", "fit", "--config", HERE / "configs/kernel.yaml", "--run_dir=run", *settings]
        seconds, rounds = seconds_to_run(HERE, Path(name), *command), pd.read_csv(Path(name, "run/rounds.csv"))
    return rounds["accuracy"].iloc[-1], seconds, rounds["labels"].tolist()


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--peer", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        return small_text(options.peer)

    from transformers import AutoModel, AutoTokenizer

    from rumorsift import PHEME
    from rumorsift_core.language import ENGLISH_ENCODER, SMALL_ENGLISH_ENCODER

    for name in (BERT, ENGLISH_ENCODER, SMALL_ENGLISH_ENCODER):
        AutoModel.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    data = PHEME()
    data.seed = options.seed
    data.load(with_source=False)
    task = {
        part: (data.posts.loc[ids, "text"].tolist(), data.class_indices([data.labels[id_] for id_ in ids]).tolist())
        for part, ids in (("pool", data.split.pool), ("test", data.split.test))
    }
    # small-text pads every text to this length, so it gets the least that cuts none.
    tokens = max(map(len, AutoTokenizer.from_pretrained(BERT)(data.posts["text"].tolist())["input_ids"]))

    ways = {
        "`kernel.yaml`": [],
        "with all-MiniLM-L6-v2": [f"--model.encoder={SMALL_ENGLISH_ENCODER}"],
        "with the wording alone": ["--model.encoder=null"],
    }
    runs = {name: [ours(own, options.seed + n) for n in range(SEEDS)] for name, own in ways.items()}
    counts = runs["`kernel.yaml`"][0][2]
    with tempfile.TemporaryDirectory() as name:
        task_file = Path(name, "task.json")
        task_file.write_text(json.dumps(task | {"counts": counts, "seed": options.seed, "tokens": tokens}))
        theirs = seconds_to_run(HERE, Path(name), __file__, "--peer", task_file)
        accuracy = float(task_file.with_suffix(".out").read_text())

    print(f"Germanwings, from seed {options.seed}, {counts[-1]} labels, {len(data.split.test)} test posts.\n")
    print("| Library | Accuracy for each seed | Mean | Seconds | Times as fast |\n| --- |" + " ---: |" * 4)
    print(f"| small-text {version('small-text')}, bert-base | {accuracy:.3f} | | {theirs:.0f} | |")
    for name, own in runs.items():
        accuracies, seconds = [run[0] for run in own], fmean(run[1] for run in own)
        each = ", ".join(f"{value:.3f}" for value in accuracies)
        print(f"| {name} | {each} | {fmean(accuracies):.3f} | {seconds:.1f} | {theirs / seconds:.0f} |")


if __name__ == "__main__":
    main()
