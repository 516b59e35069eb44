"""Time strategies beside other libraries', on synthetic vectors, and print a Markdown table.

Every measurement has a process of its own, so that its peak memory is its own. Linux and macOS only.

EPIG and UncertaintyHerding choose within a sample of the pool, and their peers are handed the same sample.
scikit-activeml 1.0 has only MaxHerding, so UncertaintyHerding is set to be that, with a radius of 1 and equal doubts.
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
DRAWS = 256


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


def synthetic_draws(vectors: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return ``[rows, DRAWS, 2]`` probabilities, from linear models that scatter around the one that gave these."""
    width = vectors.shape[1]
    directions = np.random.default_rng(1).standard_normal((width, DRAWS), dtype=np.float32)
    odds = probabilities[:, :1] / probabilities[:, 1:] * np.exp(vectors @ directions / width**0.5)
    positive = 1 / (1 + odds)
    return np.stack([1 - positive, positive], axis=2)


def sample_of(name: str, rows: int, count: int) -> np.ndarray:
    """Return the pool positions among which one of rumorsift's strategies chooses."""
    import torch

    import strategies
    from strategies.base import samples_with_shares

    limit = getattr(strategies, name)().sample_size
    [(sample, _)] = samples_with_shares(rows, limit, count, torch.Generator().manual_seed(0))
    return sample.numpy()


def rumorsift_query(name: str, vectors: np.ndarray, probabilities: np.ndarray, labelled: int, count: int) -> Query:
    """Prepare rumorsift's query. The first ``labelled`` rows have labels."""
    import torch

    import strategies

    strategy = getattr(strategies, name)()
    pool = strategies.Pool(
        len(vectors) - labelled,
        embeddings=torch.from_numpy(vectors[labelled:]),
        labelled_embeddings=torch.from_numpy(vectors[:labelled]),
        probabilities=torch.from_numpy(probabilities[labelled:]),
        labelled_probabilities=torch.from_numpy(probabilities[:labelled]),
    )
    if name == "EPIG":
        sample = labelled + sample_of(name, pool.size, count)
        draws = torch.from_numpy(synthetic_draws(vectors[sample], probabilities[sample]))
        pool.joint_samples = lambda rows, generator: draws
    if name == "UncertaintyHerding":
        strategy.radius = 1.0
        pool.probabilities = torch.full((pool.size, 2), 0.5)
    return lambda: strategy.query(pool, count, torch.Generator().manual_seed(0)).tolist()


def activeml_query(name: str, vectors: np.ndarray, probabilities: np.ndarray, labelled: int, count: int) -> Query:
    """Prepare scikit-activeml's query, which is handed the same probabilities and fits no model."""
    from skactiveml.base import SkactivemlClassifier
    from skactiveml.pool import Badge, ContrastiveAL, CoreSet, MaxHerding

    class Fitted(SkactivemlClassifier):
        def fit(self, *data: np.ndarray) -> "Fitted":
            return self

        def predict_proba(self, posts: np.ndarray) -> np.ndarray:
            if np.array_equal(posts[0], vectors[0]):
                return probabilities[:labelled]
            return probabilities[labelled:]

    labels = np.full(len(vectors), np.nan)
    labels[:labelled] = np.arange(labelled) % 2
    model = {"clf": Fitted(classes=[0, 1]), "fit_clf": False}
    if name == "BADGE":
        choose_rows = partial(Badge(random_state=0).query, **model)
    elif name == "CAL":
        choose_rows = partial(ContrastiveAL({"n_neighbors": 10}, random_state=0).query, **model)
    elif name == "UncertaintyHerding":
        sample = labelled + sample_of(name, len(vectors) - labelled, count)
        choose_rows = partial(MaxHerding(metric_dict={"gamma": 1.0}, random_state=0).query, candidates=sample)
    else:
        choose_rows = CoreSet(random_state=0).query

    def query() -> list[int]:
        rows = choose_rows(vectors, labels, batch_size=count)
        return [int(row) - labelled for row in rows]

    return query


def small_text_query(name: str, vectors: np.ndarray, probabilities: np.ndarray, labelled: int, count: int) -> Query:
    """Prepare small-text's CAL. It seeks neighbours among all the posts, where the paper has the labelled ones."""
    from small_text import ContrastiveActiveLearning

    strategy = ContrastiveActiveLearning(normalize=False, pbar=None)
    unlabelled = np.arange(labelled, len(vectors))
    return lambda: strategy.sample(None, vectors, unlabelled, None, None, count, vectors, probabilities).tolist()


def baal_query(name: str, vectors: np.ndarray, probabilities: np.ndarray, labelled: int, count: int) -> Query:
    """Prepare baal's EPIG, which is handed the same draws."""
    from baal.active.heuristics import EPIG

    sample = sample_of(name, len(vectors) - labelled, count)
    draws = synthetic_draws(vectors[labelled + sample], probabilities[labelled + sample]).transpose(0, 2, 1).copy()
    return lambda: sample[np.argsort(-EPIG().compute_score(draws, draws))[:count]].tolist()


class Peer(NamedTuple):
    """Another library's form of a strategy, and whether it should pick the same posts."""

    library: str
    prepare: Callable[..., Query]
    agrees: bool


PEERS = {
    "CoreSet": [Peer("scikit-activeml", activeml_query, agrees=True)],
    "BADGE": [Peer("scikit-activeml", activeml_query, agrees=False)],
    "CAL": [Peer("scikit-activeml", activeml_query, agrees=True), Peer("small-text", small_text_query, agrees=False)],
    "EPIG": [Peer("baal", baal_query, agrees=True)],
    "UncertaintyHerding": [Peer("scikit-activeml", activeml_query, agrees=True)],
}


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


def show(name: str, library: str, rows: int, result: Result, ratio: str = "", same: str = "") -> None:
    """Print a row of the table."""
    print_row([name, library, f"{rows:,}", f"{result.seconds:.3f}", f"{result.megabytes:.0f}", ratio, same])


def compare(name: str, options: argparse.Namespace) -> bool:
    """Print a strategy's rows, and return whether the libraries that should pick the same posts did."""
    result = fastest(rumorsift_query, name, options.rows, options)
    show(name, "rumorsift", options.rows, result)
    all_agree = True
    for peer in PEERS[name]:
        if peer.library not in options.peers:
            continue
        peer_result = fastest(peer.prepare, name, options.rows, options)
        same = ""
        if peer.agrees:
            same = str(len(set(result.picks) & set(peer_result.picks)))
            all_agree &= sorted(result.picks) == sorted(peer_result.picks)  # rounding may swap two of them
        library = f"{peer.library} {version(peer.library)}"
        show(name, library, options.rows, peer_result, f"{peer_result.seconds / result.seconds:.1f}", same)
    for rows in options.scaling:
        show(name, "rumorsift", rows, fastest(rumorsift_query, name, rows, options))
    return all_agree


def main() -> None:
    """Print the table, and fail if a peer with the same method picks other posts."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--strategies", nargs="+", choices=list(PEERS), default=list(PEERS), help="those to time")
    libraries = ["scikit-activeml", "small-text", "baal"]
    parser.add_argument("--peers", nargs="*", choices=libraries, default=libraries, help="libraries to time as well")
    parser.add_argument("--rows", type=int, default=50_000, help="pool size for all libraries")
    parser.add_argument("--scaling", type=int, nargs="*", default=[5_000, 500_000], help="sizes for ours alone")
    parser.add_argument("--width", type=int, default=768, help="length of a vector")
    parser.add_argument("--topics", type=int, default=50, help="Gaussians in the mixture")
    parser.add_argument("--labelled", type=int, default=500, help="labelled rows, beside the pool")
    parser.add_argument("--picks", type=int, default=100, help="rows to choose")
    parser.add_argument("--repeats", type=int, default=3, help="measurements of which the fastest is shown")
    options = parser.parse_args()

    print(
        f"{options.picks} picks from synthetic {options.width}-wide vectors, {options.labelled} labelled; "
        f"fastest of {options.repeats}.\n"
    )
    columns = ["Strategy", "Library", "Pool", "Seconds", "MB beyond the inputs", "Times as long", "Same picks"]
    print_header(columns, words=2)
    differing = [name for name in options.strategies if not compare(name, options)]
    if differing:
        sys.exit(f"The libraries' picks differ for {', '.join(differing)}.")


if __name__ == "__main__":
    main()
