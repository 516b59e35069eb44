"""Time core-set and BADGE beside scikit-activeml's, on synthetic vectors, and print a Markdown table.

Every measurement has a process of its own, so that its peak memory is its own. Linux and macOS only.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

Query = Callable[[], list[int]]


class Result(NamedTuple):
    """One query: its time, its peak memory beyond the inputs, and the pool positions that it chose."""

    seconds: float
    megabytes: float
    picks: list[int]


def synthetic(rows: int, width: int, topics: int) -> tuple[np.ndarray, np.ndarray]:
    """Return ``[rows, width]`` vectors from a mixture of Gaussians, and ``[rows, 2]`` probabilities."""
    random = np.random.default_rng(0)
    centres = random.standard_normal((topics, width), dtype=np.float32)
    vectors = random.standard_normal((rows, width), dtype=np.float32)
    # In place, since a passing copy would raise the peak and hide what the query uses.
    for start in range(0, rows, 100):
        chunk = vectors[start : start + 100]
        chunk += centres[random.integers(topics, size=len(chunk))]
    positive = 1 / (1 + np.exp(vectors @ random.standard_normal(width, dtype=np.float32) / width**0.5))
    return vectors, np.stack([1 - positive, positive], axis=1)


def ours(name: str, vectors: np.ndarray, probabilities: np.ndarray, labelled: int, count: int) -> Query:
    """Prepare rumorsift's query. The first ``labelled`` rows have labels."""
    import torch

    import strategies

    pool = strategies.Pool(
        len(vectors) - labelled,
        embeddings=torch.from_numpy(vectors[labelled:]),
        labelled_embeddings=torch.from_numpy(vectors[:labelled]),
        probabilities=torch.from_numpy(probabilities[labelled:]),
    )
    return lambda: getattr(strategies, name)().query(pool, count, torch.Generator().manual_seed(0)).tolist()


def theirs(name: str, vectors: np.ndarray, probabilities: np.ndarray, labelled: int, count: int) -> Query:
    """Prepare scikit-activeml's query, which is handed the same probabilities and fits no model."""
    from skactiveml.base import SkactivemlClassifier
    from skactiveml.pool import Badge, CoreSet

    class Fitted(SkactivemlClassifier):
        def fit(self, *data: np.ndarray) -> "Fitted":
            return self

        def predict_proba(self, unlabelled: np.ndarray) -> np.ndarray:
            return probabilities[labelled:]

    labels = np.full(len(vectors), np.nan)
    labels[:labelled] = np.arange(labelled) % 2
    strategy = (Badge if name == "BADGE" else CoreSet)(random_state=0)
    model = {"clf": Fitted(classes=[0, 1]), "fit_clf": False} if name == "BADGE" else {}
    return lambda: [int(row) - labelled for row in strategy.query(vectors, labels, batch_size=count, **model)]


def peak_megabytes() -> float:
    """Return the most memory that this process has held so far."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def measure(library: Callable[..., Query], name: str, rows: int, options: argparse.Namespace) -> Result:
    """Run one query on a pool of ``rows``, after a tiny one that loads the library's code."""
    library(name, *synthetic(50, options.width, options.topics), 10, 5)()
    inputs = synthetic(options.labelled + rows, options.width, options.topics)
    query = library(name, *inputs, options.labelled, options.picks)
    before, start = peak_megabytes(), time.perf_counter()
    picks = query()
    return Result(time.perf_counter() - start, peak_megabytes() - before, picks)


def fastest(library: Callable[..., Query], name: str, rows: int, options: argparse.Namespace) -> Result:
    """Return the fastest of several measurements, each in a fresh process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as processes:
        return min(processes.submit(measure, library, name, rows, options).result() for _ in range(options.repeats))


def main() -> None:
    """Print the table, and fail if the two libraries' core-set picks differ."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--rows", type=int, default=50_000, help="pool size for both libraries")
    parser.add_argument("--scaling", type=int, nargs="*", default=[5_000, 500_000], help="sizes for ours alone")
    parser.add_argument("--width", type=int, default=768, help="length of a vector")
    parser.add_argument("--topics", type=int, default=50, help="Gaussians in the mixture")
    parser.add_argument("--labelled", type=int, default=500, help="labelled rows, beside the pool")
    parser.add_argument("--picks", type=int, default=100, help="rows to choose")
    parser.add_argument("--repeats", type=int, default=3, help="measurements of which the fastest is shown")
    options = parser.parse_args()

    print(
        f"{options.picks} picks from synthetic {options.width}-wide vectors, {options.labelled} labelled; "
        f"fastest of {options.repeats}; scikit-activeml {version('scikit-activeml')}.\n"
    )
    print("| Strategy | Library | Pool | Seconds | MB beyond the inputs | Times as fast |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")

    def show(name: str, library: str, rows: int, result: Result, ratio: str = "") -> None:
        print(
            f"| {name} | {library} | {rows:,} | {result.seconds:.2f} | {result.megabytes:.0f} | {ratio} |", flush=True
        )

    same = {}
    for name in ("CoreSet", "BADGE"):
        peer, result = (fastest(library, name, options.rows, options) for library in (theirs, ours))
        same[name] = result.picks == peer.picks
        show(name, "scikit-activeml", options.rows, peer)
        show(name, "rumorsift", options.rows, result, f"{peer.seconds / result.seconds:.1f}")
        for rows in options.scaling:
            show(name, "rumorsift", rows, fastest(ours, name, rows, options))
    if not same["CoreSet"]:
        sys.exit("The two libraries' core-set picks differ.")
    print("\nThe two libraries' core-set picks are the same, in the same order.")


if __name__ == "__main__":
    main()
