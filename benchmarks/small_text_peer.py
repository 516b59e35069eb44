"""Take Germanwings to 20% labelled with small-text and with the kernel detector, and print a Markdown table.

Both get the same split, first labels, schedule and query rule, and neither uses source events or neighbours. Each is
timed as a process of its own, imports included, with its model already downloaded and nothing else cached.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

BERT = "google-bert/bert-base-uncased"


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


def seconds_to_run(*arguments: object, **environment: str) -> float:
    """Run Python with these arguments, and return how long it took."""
    start = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], check=True, env=os.environ | environment, stdout=sys.stderr)
    return time.perf_counter() - start


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--peer", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        return small_text(options.peer)

    import pandas as pd
    from transformers import AutoModel, AutoTokenizer

    from rumorsift import PHEME, KernelDetector

    for name in (BERT, KernelDetector().encoder.frozen.name):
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

    with tempfile.TemporaryDirectory() as name:
        folder, config = Path(name), Path(__file__).parents[1] / "configs/kernel.yaml"
        settings = ["--model.use_source=false", "--active.budget=0.2", f"--seed_everything={options.seed}"]
        settings += ["--active.strategy=Entropy", "--model.neighbours=0", "--model.ridge=null"]
        settings += ["--model.adapt_to_rarity=false"]
        ours = seconds_to_run(
            "-m", "rumorsift", "fit", "-c", config, "--run_dir", folder / "run", *settings, RUMORSIFT_CACHE=name
        )
        rounds = pd.read_csv(folder / "run/rounds.csv")
        task_file = folder / "task.json"
        task_file.write_text(
            json.dumps(task | {"counts": rounds["labels"].tolist(), "seed": options.seed, "tokens": tokens})
        )
        theirs = seconds_to_run(__file__, "--peer", task_file)
        accuracy = float(task_file.with_suffix(".out").read_text())

    print(f"Germanwings, seed {options.seed}, {rounds['labels'].iloc[-1]} labels, {len(data.split.test)} test posts.\n")
    print("| Library | Accuracy | Seconds | Times as fast |\n| --- | ---: | ---: | ---: |")
    print(f"| small-text {version('small-text')}, bert-base | {accuracy:.3f} | {theirs:.0f} | |")
    print(f"| rumorsift, `kernel.yaml` | {rounds['accuracy'].iloc[-1]:.3f} | {ours:.0f} | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main()
