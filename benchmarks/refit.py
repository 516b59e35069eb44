"""Time the kernel detector's refit beside scikit-learn's KernelRidge, on the same posts.

The posts are PHEME's, repeated to fill the pool, as one event with no source.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from markdown_tables import print_header, print_row
from sklearn.kernel_ridge import KernelRidge

from datamodules.batches import Batches
from datamodules.corpora import PHEME
from datamodules.features.ngrams import Ngrams
from lightning_modules import KernelDetector, Task
from rumorsift_core.links import without_links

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
    """Return the posts' texts, vectors and labels."""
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


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, default=10_000)
    parser.add_argument("--labels", type=int, nargs="+", default=[300, 3000])
    options = parser.parse_args()
    seconds = measure(encoded_posts(options.posts), options.labels)
    print(f"Seconds to refit and to score {options.posts:,} posts; median of {REPEATS}.\n")
    print_header(["Labels", *seconds.index], words=0)
    for count, column in seconds.items():
        cells = [f"{value:.2f}" for value in column]
        print_row([count, *cells])


if __name__ == "__main__":
    main()
