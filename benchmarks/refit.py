"""Time the kernel detector's refit and entropy query beside scikit-learn's KernelRidge, on the same features.

The posts are PHEME's, repeated to fill the pool, as one event with no source.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import pandas as pd
import torch
from sklearn.kernel_ridge import KernelRidge

from rumorsift import PHEME, Entropy, KernelDetector
from rumorsift.learner.scoring import describe_pool


def median_seconds(work: Callable[[], object], repeats: int = 9) -> float:
    """Return the median time of several calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


@torch.no_grad()
def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, default=10_000, help="unlabelled posts")
    parser.add_argument("--labels", type=int, default=500)
    options = parser.parse_args()

    data, model = PHEME("all", test=0.001), KernelDetector(use_source=False)
    corpus, size = (
        data.read(True).posts.sample(frac=1, random_state=0),
        round(1.01 * (options.posts + options.labels)),
    )
    posts = pd.concat([corpus] * (size // len(corpus) + 1))[:size].assign(domain="all")
    data.divide(posts.set_axis([str(row) for row in range(size)]), with_source=False)
    model.featurize(data, model.device)
    model.start(data, model.device)
    data.prepare_for(model, model.device)
    labels = {id_: data.labels[id_] for id_ in data.split.pool[: options.labels]}
    pool = data.split.pool[options.labels :][: options.posts]

    def ours() -> None:
        model.learn(next(iter(data.batches(list(labels), model.batch_size, labels))))
        Entropy().query(describe_pool(model, data, pool, labels, Entropy.needs), 20, torch.Generator())

    known, unknown = (next(iter(data.batches(ids, len(ids)))) for ids in (list(labels), pool))
    inputs, candidates = (batch["vectors"].flatten(1).numpy() for batch in (known, unknown))
    targets = 2 * data.class_indices(list(labels.values())).numpy() - 1

    def theirs() -> None:
        abs(KernelRidge(0.3, kernel="rbf", gamma=0.25).fit(inputs, targets).predict(candidates)).argsort()

    print(f"{options.labels} labels and {len(pool):,} unlabelled posts; median of 9.\n")
    print("| Refit and query | Seconds |\n| --- | ---: |")
    print(f"| `KernelDetector`: two layers and n-grams, ridge chosen, calibrated | {median_seconds(ours):.3f} |")
    print(f"| scikit-learn `KernelRidge`: one RBF kernel, fixed ridge | {median_seconds(theirs):.3f} |")


if __name__ == "__main__":
    main()
