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
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import torch
from markdown_tables import print_header, print_row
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
    from rumorsift_core.links import without_links  # here, since an earlier release also runs this file

    corpus = PHEME().read(True).posts.sample(frac=1, random_state=0)
    copies = count // len(corpus) + 1
    corpus = pd.concat([corpus] * copies)[:count]
    texts = corpus["text"].map(without_links).tolist()
    features = KernelDetector().encoder.frozen(texts, CPU)
    pooled = features.columns["pooled"][torch.arange(count)]
    labels = torch.tensor(corpus["label"].eq("rumour").tolist()).long()
    return {"texts": texts, "pooled": pooled, "label": labels}


def refit_detector(model: KernelDetector, pool: Batches, count: int) -> None:
    """Learn the pool's first labels, and score all of it."""
    model.learn(pool.gather(pool.rows[:count]))
    for batch in pool:
        model(batch)


def refit_kernel_ridge(vectors: np.ndarray, labels: torch.Tensor, count: int) -> None:
    """Do the same with scikit-learn, on ``[N, D]`` vectors."""
    ridge = KernelRidge(0.2, kernel="rbf", gamma=0.25)
    ridge.fit(vectors[:count], labels[:count])
    ridge.predict(vectors)


@torch.no_grad()
def measure(posts: dict[str, Any], counts: list[int]) -> pd.DataFrame:
    """Return the seconds that a fit and the pool's scores take, ours and scikit-learn's, by the number of labels."""
    model = KernelDetector(use_source=False)
    model.build(Task(["non-rumour", "rumour"], "rumour", []))
    labels = posts["label"]
    ngrams = Ngrams()(posts["texts"], CPU)
    columns = {"pooled": posts["pooled"], "label": labels, **ngrams.columns}
    pool = Batches(columns, torch.arange(len(labels)), model.scoring_batch_size)

    started = time.perf_counter()
    model.observe(pool, pool)
    pool = Batches(model.prepare(pool), pool.rows, pool.size)
    preparing_seconds = time.perf_counter() - started

    vectors = pool.columns["vectors"].flatten(1).numpy()
    seconds: dict[int | str, dict[str, float]] = {}
    for count in counts:
        seconds[count] = {
            "ours": median_seconds(partial(refit_detector, model, pool, count)),
            "scikit-learn": median_seconds(partial(refit_kernel_ridge, vectors, labels, count)),
        }
    seconds["once, before any fit"] = {"ours": preparing_seconds}
    return pd.DataFrame(seconds)


def measure_earlier(checkout: Path, posts: dict[str, Any], counts: list[int]) -> list[float]:
    """Return the detector's seconds in another release, which runs this file in a process of its own."""
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "posts.pt")
        torch.save(posts, path)
        command = [sys.executable, __file__, f"--measure={path}", "--labels", *map(str, counts)]
        environment = os.environ | {"PYTHONPATH": str(checkout)}
        output = subprocess.check_output(command, env=environment, text=True)
    last_line = output.splitlines()[-1]
    return [float(word) for word in last_line.split()]


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, default=10_000)
    parser.add_argument("--labels", type=int, nargs="+", default=[300, 3000])
    parser.add_argument("--earlier", type=Path, help="a checkout of the release to compare with")
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        seconds = measure(torch.load(options.measure), options.labels)
        print(*seconds.loc["ours"])
        return

    posts = encoded_posts(options.posts)
    seconds = measure(posts, options.labels)
    if options.earlier:
        seconds.loc["earlier"] = measure_earlier(options.earlier, posts, options.labels)

    print(f"Seconds to refit and to score {options.posts:,} posts; median of {REPEATS}.\n")
    print_header(["Labels", *seconds.index], words=0)
    for count, column in seconds.items():
        cells = [f"{value:.2f}" for value in column]
        print_row([count, *cells])


if __name__ == "__main__":
    main()
