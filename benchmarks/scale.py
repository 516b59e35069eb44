"""One query round over up to a million cached posts, with its time and its memory beyond the mapped files.

The vectors are synthetic: two 384-wide layers a post, written to a real feature cache. The round is BertBaseline's,
as the loop makes it: plan, score the pool, and pick. Each strategy has a process of its own. Its opening
is that of a corpus. With ``--table``, a user's own table is also opened in a new run's folder, and opened again.
"""

import argparse
import multiprocessing
import os
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
import psutil
import torch
from markdown_tables import print_header, print_row

import strategies
from datamodules.corpora import Demo, Table
from datamodules.features.cache import Entry, text_key
from datamodules.features.encoder import Encoding
from lightning_modules import BertBaseline
from rumorsift import ActiveLearner, Corpus
from rumorsift.learner.scoring import Scorer

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
LABELS = 500
PICKS = 100
POSTS_PER_FILE = 1000
CLUSTERS = 50
WIDTH = 384
CPU = torch.device("cpu")


class Synthetic(Demo):
    """A corpus whose posts are made beforehand, so that making them is no part of its opening."""

    made_up: pd.DataFrame

    def read(self, with_source: bool) -> Corpus:
        """Return those posts."""
        return Corpus(self.made_up, ())


class PeakMemory:
    """Watches for the most memory that this process holds and that no file backs."""

    def __init__(self) -> None:
        self.gigabytes = 0.0
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        process = psutil.Process()
        while True:
            memory = process.memory_info()
            self.gigabytes = max(self.gigabytes, (memory.rss - memory.shared) / 1e9)
            time.sleep(0.02)


def texts(count: int) -> list[str]:
    """Return the names under which the vectors are cached."""
    return [f"synthetic {number}" for number in range(count)]


def fill_cache(count: int) -> None:
    """Write clustered vectors, in files of the size that encoding on a CPU leaves."""
    keys = [text_key(text) for text in texts(count)]
    encoding = Encoding(BertBaseline(ENCODER).encoder.frozen, CPU)
    for cache in encoding.caches.values():
        centres = torch.randn(CLUSTERS, 1, WIDTH)
        for start in range(0, count, POSTS_PER_FILE):
            file_keys = keys[start : start + POSTS_PER_FILE]
            clusters = torch.randint(CLUSTERS, (len(file_keys),))
            noise = torch.randn(len(file_keys), 1, WIDTH)
            vectors = (centres[clusters] + noise).half()
            cache.add({key: Entry(vector, False) for key, vector in zip(file_keys, vectors, strict=True)})


def synthetic_corpus(count: int) -> Synthetic:
    """Return a corpus of the cached posts, with random labels and one test post."""
    data = Synthetic(test=1 / count)
    labels = np.random.default_rng(0).choice(data.classes, count)
    posts = pd.DataFrame({"text": texts(count), "label": labels, "domain": data.target})
    data.made_up = posts.rename(index=str)
    return data


def seconds(work: Callable[[], Any]) -> float:
    """Return how long the work takes."""
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def open_learner(data: Demo | Table, strategy_name: str, run_dir: str | None = None) -> ActiveLearner:
    """Return a learner that has its labels and its features."""
    strategy = getattr(strategies, strategy_name)()
    learner = ActiveLearner(BertBaseline(ENCODER), data, strategy, run_dir=run_dir, say=lambda _: None)
    questions = learner.run.questions
    if not questions.labels:
        ids = questions.draw(LABELS)
        learner.teach({id_: learner.data.classes[turn % 2] for turn, id_ in enumerate(ids)})
    learner.prepare()
    return learner


def measure_strategy(count: int, name: str, rounds: int) -> tuple[float, float, float]:
    """Return the seconds to open the posts, the median of the rounds', and the most GB held that no file backs."""
    peak = PeakMemory()
    BertBaseline(ENCODER)  # its imports are no part of the opening
    data = synthetic_corpus(count)
    started = time.perf_counter()
    learner = open_learner(data, name)
    opening_seconds = time.perf_counter() - started

    model = learner.model
    assert isinstance(model, BertBaseline)
    scorer = Scorer(model, learner.data.view, learner.fitter.new_trainer())
    torch.nn.init.normal_(model.head[1].weight, std=0.05)  # in place of a fit, whose cost the pool does not change

    def play_round() -> None:
        plan = learner.run.questions.plan(PICKS)
        picks = scorer.pick(learner.cycle.strategy, plan.candidates, plan.labels, PICKS, torch.Generator())
        assert len(set(picks)) == PICKS

    round_seconds = median(seconds(play_round) for _ in range(rounds))
    return opening_seconds, round_seconds, peak.gigabytes


def measure_table(count: int) -> dict[str, float]:
    """Return the seconds to open a DataFrame in a new folder, and to open it there again."""
    BertBaseline(ENCODER)  # its imports are no part of the opening
    frame = pd.DataFrame({"id": range(count), "text": texts(count)})
    with tempfile.TemporaryDirectory() as folder:

        def open_table() -> None:
            open_learner(Table(frame, classes=["fake", "real"], language="en"), "Entropy", folder)

        first_seconds = seconds(open_table)
        second_seconds = seconds(open_table)
    return {"Opening a table": first_seconds, "Opening it again": second_seconds}


def in_new_process(work: Callable[..., Any], *arguments: Any) -> Any:
    """Return the work's result."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(work, arguments)


def measure_size(count: int, options: argparse.Namespace) -> tuple[dict[str, float], dict[str, float]]:
    """Return each step's median seconds for this many posts, and each round's GB."""
    times = defaultdict(list)
    gigabytes = {}
    with tempfile.TemporaryDirectory() as cache:
        os.environ["RUMORSIFT_CACHE"] = cache
        fill_cache(count)
        for name in options.strategies:
            opening_seconds, round_seconds, peak = in_new_process(measure_strategy, count, name, options.rounds)
            times["Opening a corpus"].append(opening_seconds)
            times[f"{name} round"].append(round_seconds)
            gigabytes[f"{name} round"] = peak
        if options.table:
            for step, table_seconds in in_new_process(measure_table, count).items():
                times[step].append(table_seconds)
    return {step: median(values) for step, values in times.items()}, gigabytes


def main() -> None:
    """Print a Markdown table, with how many times as long each step takes for the most posts as for the fewest."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--strategies", nargs="+", default=["Entropy", "LookAhead", "CoreSet", "BADGE"])
    parser.add_argument("--rounds", type=int, default=5, help="rounds of which the median is shown")
    parser.add_argument("--table", action="store_true", help="also time a user's own table")
    options = parser.parse_args()

    counts = sorted(set(options.posts))
    times = {}
    gigabytes = {}
    for count in counts:
        times[count], gigabytes[count] = measure_size(count, options)

    titles = [f"{count:,} posts" for count in counts]
    print_header(["Step", *titles, "Times as long"])
    for step in times[counts[0]]:
        cells = []
        for count in counts:
            cell = f"{times[count][step]:.2f} s"
            if step in gigabytes[count]:
                cell += f", {gigabytes[count][step]:.1f} GB"
            cells.append(cell)
        ratio = times[counts[-1]][step] / times[counts[0]][step]
        print_row([step, *cells, f"{ratio:.1f}"])


if __name__ == "__main__":
    main()
