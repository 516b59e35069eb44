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
from functools import partial
from importlib.metadata import version
from typing import NamedTuple

import numpy as np
from markdown_tables import print_header, print_row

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
    direction = random.standard_normal(width, dtype=np.float32)
    positive = 1 / (1 + np.exp(vectors @ direction / width**0.5))
    return vectors, np.stack([1 - positive, positive], axis=1)


def rumorsift_query(name: str, vectors: np.ndarray, probabilities: np.ndarray, labelled: int, count: int) -> Query:
    """Prepare rumorsift's query. The first ``labelled`` rows have labels."""
    import torch

    import strategies

    pool = strategies.Pool(
        len(vectors) - labelled,
        embeddings=torch.from_numpy(vectors[labelled:]),
        labelled_embeddings=torch.from_numpy(vectors[:labelled]),
        probabilities=torch.from_numpy(probabilities[labelled:]),
    )

    def query() -> list[int]:
        strategy = getattr(strategies, name)()
        return strategy.query(pool, count, torch.Generator().manual_seed(0)).tolist()

    return query


def peer_query(name: str, vectors: np.ndarray, probabilities: np.ndarray, labelled: int, count: int) -> Query:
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
    if name == "BADGE":
        choose_rows = partial(Badge(random_state=0).query, clf=Fitted(classes=[0, 1]), fit_clf=False)
    else:
        choose_rows = CoreSet(random_state=0).query

    def query() -> list[int]:
        rows = choose_rows(vectors, labels, batch_size=count)
        return [int(row) - labelled for row in rows]

    return query


def peak_megabytes() -> float:
    """Return the most memory that this process has held so far."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if sys.platform == "darwin":  # which counts bytes, where Linux counts kibibytes
        return peak / 1e6
    return peak * 1024 / 1e6


def measure(prepare: Callable[..., Query], name: str, rows: int, options: argparse.Namespace) -> Result:
    """Run one query on a pool of ``rows``, after a tiny one that loads the library's code."""
    vectors, probabilities = synthetic(50, options.width, options.topics)
    warm_up = prepare(name, vectors, probabilities, labelled=10, count=5)
    warm_up()

    vectors, probabilities = synthetic(options.labelled + rows, options.width, options.topics)
    query = prepare(name, vectors, probabilities, options.labelled, options.picks)
    megabytes_before = peak_megabytes()
    started = time.perf_counter()
    picks = query()
    return Result(time.perf_counter() - started, peak_megabytes() - megabytes_before, picks)


def fastest(prepare: Callable[..., Query], name: str, rows: int, options: argparse.Namespace) -> Result:
    """Return the fastest of several measurements, each in a fresh process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as processes:
        return min(processes.submit(measure, prepare, name, rows, options).result() for _ in range(options.repeats))


def show(name: str, library: str, rows: int, result: Result, ratio: str = "") -> None:
    """Print a row of the table."""
    print_row([name, library, f"{rows:,}", f"{result.seconds:.2f}", f"{result.megabytes:.0f}", ratio])


def compare(name: str, options: argparse.Namespace) -> bool:
    """Print a strategy's rows, and return whether the two libraries made the same picks."""
    peer_result = fastest(peer_query, name, options.rows, options)
    result = fastest(rumorsift_query, name, options.rows, options)
    show(name, "scikit-activeml", options.rows, peer_result)
    show(name, "rumorsift", options.rows, result, f"{peer_result.seconds / result.seconds:.1f}")
    for rows in options.scaling:
        show(name, "rumorsift", rows, fastest(rumorsift_query, name, rows, options))
    return result.picks == peer_result.picks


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
    print_header(["Strategy", "Library", "Pool", "Seconds", "MB beyond the inputs", "Times as fast"], words=2)
    core_sets_agree = compare("CoreSet", options)
    compare("BADGE", options)
    if not core_sets_agree:
        sys.exit("The two libraries' core-set picks differ.")
    print("\nThe two libraries' core-set picks are the same, in the same order.")


if __name__ == "__main__":
    main()
