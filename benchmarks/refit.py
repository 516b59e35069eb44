"""Time the kernel detector's refit beside an earlier release's and scikit-learn's KernelRidge, on the same posts.

The posts are PHEME's, repeated to fill the pool, as one event with no source. ``--earlier`` names a checkout of another
release, such as the one that ``git worktree add ../earlier 70c7c64`` makes of 0.2.0.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import torch
from sklearn.kernel_ridge import KernelRidge

# These names are the same in every release.
from datamodules.batches import Batches
from datamodules.corpora import PHEME
from datamodules.features.ngrams import Ngrams
from lightning_modules import KernelDetector, Task

REPEATS = 3
CPU = torch.device("cpu")


def median_seconds(work: Callable[[], object]) -> float:
    """Return the median time of several calls."""
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def encoded_posts(count: int) -> dict[str, Any]:
    """Return the posts' texts, vectors and labels, which every release is given alike."""
    from rumorsift_core.links import without_links

    corpus = PHEME().read(True).posts.sample(frac=1, random_state=0)
    corpus = pd.concat([corpus] * (count // len(corpus) + 1))[:count]
    texts = corpus["text"].map(without_links).tolist()
    pooled = KernelDetector().encoder.frozen(texts, CPU).columns["pooled"][torch.arange(count)]
    return {"texts": texts, "pooled": pooled, "label": torch.tensor(corpus["label"].eq("rumour").tolist()).long()}


@torch.no_grad()
def measure(posts: dict[str, Any], counts: list[int]) -> pd.DataFrame:
    """Return the seconds that a fit and the pool's scores take, ours and scikit-learn's, by the number of labels."""
    model, labels = KernelDetector(use_source=False), posts["label"]
    model.build(Task(["non-rumour", "rumour"], "rumour", []))
    columns = {"pooled": posts["pooled"], "label": labels, **Ngrams()(posts["texts"], CPU).columns}
    pool = Batches(columns, torch.arange(len(labels)), model.scoring_batch_size)
    start = time.perf_counter()
    model.observe(pool, pool)
    pool = Batches(model.prepare(pool), pool.rows, pool.size)
    once = {"ours": time.perf_counter() - start}
    vectors, seconds = pool.columns["vectors"].flatten(1).numpy(), dict[object, Any]()
    for count in counts:

        def ours(count: int = count) -> None:
            model.learn(pool.gather(pool.rows[:count]))
            for batch in pool:
                model(batch)

        def theirs(count: int = count) -> None:
            KernelRidge(0.2, kernel="rbf", gamma=0.25).fit(vectors[:count], labels[:count]).predict(vectors)

        seconds[count] = {"ours": median_seconds(ours), "scikit-learn": median_seconds(theirs)}
    return pd.DataFrame(seconds | {"once, before any fit": once})


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, default=10_000)
    parser.add_argument("--labels", type=int, nargs="+", default=[300, 3000])
    parser.add_argument("--earlier", type=Path, help="a checkout of the release to compare with")
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return print(*measure(torch.load(options.measure), options.labels).loc["ours"])
    seconds = measure(posts := encoded_posts(options.posts), options.labels)
    if options.earlier:
        with TemporaryDirectory() as scratch:
            torch.save(posts, file := Path(scratch, "posts.pt"))
            command = [sys.executable, __file__, f"--measure={file}", "--labels", *map(str, options.labels)]
            output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(options.earlier)}, text=True)
        seconds.loc["earlier"] = [float(word) for word in output.splitlines()[-1].split()]
    print(f"Seconds to refit and to score {options.posts:,} posts; median of {REPEATS}.\n")
    print(f"| Labels | {' | '.join(seconds.index)} |\n|" + " ---: |" * (1 + len(seconds)))
    for count, own in seconds.items():
        print(f"| {count} | {' | '.join(f'{value:.2f}' for value in own)} |")


if __name__ == "__main__":
    main()
