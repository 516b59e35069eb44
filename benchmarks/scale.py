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
from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
import psutil
import torch

import strategies
from datamodules.corpora import Demo, Table
from datamodules.features.cache import Entry, text_key
from datamodules.features.encoder import Encoding
from lightning_modules import BertBaseline
from rumorsift import ActiveLearner, Corpus
from rumorsift.learner.scoring import Scorer

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
LABELS, PICKS, POSTS_PER_FILE, CLUSTERS = 500, 100, 1000, 50
CPU = torch.device("cpu")


class Synthetic(Demo):
    """A corpus whose posts are made beforehand, so that making them is no part of its opening."""

    made_up: pd.DataFrame

    def read(self, with_source: bool) -> Corpus:
        """Return those posts."""
        return Corpus(self.made_up, ())


def texts(count: int) -> list[str]:
    """Return the names under which the vectors are cached."""
    return [f"synthetic {number}" for number in range(count)]


def fill_cache(count: int) -> None:
    """Write clustered vectors, in files of the size that encoding on a CPU leaves."""
    keys = [text_key(text) for text in texts(count)]
    for cache in Encoding(BertBaseline(ENCODER).encoder.frozen, CPU).caches.values():
        centres = torch.randn(CLUSTERS, 1, 384)
        for start in range(0, count, POSTS_PER_FILE):
            own = keys[start : start + POSTS_PER_FILE]
            vectors = (centres[torch.randint(CLUSTERS, (len(own),))] + torch.randn(len(own), 1, 384)).half()
            cache.add({key: Entry(vector, False) for key, vector in zip(own, vectors, strict=True)})


def seconds(work: Callable[[], Any]) -> float:
    """Return how long the work takes."""
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def opened(data: Demo | Table, strategy: str, run_dir: str | None = None) -> ActiveLearner:
    """Return a learner that has its labels and its features."""
    learner = ActiveLearner(
        BertBaseline(ENCODER), data, getattr(strategies, strategy)(), run_dir=run_dir, say=lambda _: None
    )
    if not learner.run.questions.labels:
        learner.teach({id_: data.classes[turn % 2] for turn, id_ in enumerate(learner.run.questions.draw(LABELS))})
    learner.prepare()
    return learner


def measure(count: int, name: str, rounds: int) -> tuple[dict[str, float], float]:
    """Return the seconds to open the posts, the median of the rounds', and the most GB held that no file backs."""
    process, peak = psutil.Process(), [0]

    def watch() -> None:
        while True:
            peak[0] = max(peak[0], process.memory_info().rss - process.memory_info().shared)
            time.sleep(0.02)

    threading.Thread(target=watch, daemon=True).start()
    BertBaseline(ENCODER)  # its imports are no part of the opening
    data = Synthetic(test=1 / count)
    labels = np.random.default_rng(0).choice(data.classes, count)
    data.made_up = pd.DataFrame({"text": texts(count), "label": labels, "domain": data.target}).rename(index=str)
    started = time.perf_counter()
    learner = opened(data, name)
    opening = time.perf_counter() - started
    model = learner.model
    scorer = Scorer(model, learner.data.view, learner.fitter.new_trainer())
    torch.nn.init.normal_(model.head[1].weight, std=0.05)  # in place of a fit, whose cost the pool does not change

    def round_() -> None:
        plan = learner.run.questions.plan(PICKS)
        picks = scorer.pick(learner.cycle.strategy, plan.candidates, plan.labels, PICKS, torch.Generator())
        assert len(set(picks)) == PICKS

    return {"Opening a corpus": opening, f"{name} round": median(seconds(round_) for _ in range(rounds))}, peak[0] / 1e9


def measure_table(count: int) -> dict[str, float]:
    """Return the seconds to open a DataFrame in a new folder, and to open it there again."""
    BertBaseline(ENCODER)
    frame = pd.DataFrame({"id": range(count), "text": texts(count)})
    with tempfile.TemporaryDirectory() as folder:
        return {
            step: seconds(lambda: opened(Table(frame, classes=["fake", "real"], language="en"), "Entropy", folder))
            for step in ("Opening a table", "Opening it again")
        }


def in_new_process(work: Callable[..., Any], *arguments: Any) -> Any:
    """Return the work's result."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(work, arguments)


def main() -> None:
    """Print a Markdown table, with how many times as long each step takes for the most posts as for the fewest."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--strategies", nargs="+", default=["Entropy", "LookAhead", "CoreSet", "BADGE"])
    parser.add_argument("--rounds", type=int, default=5, help="rounds of which the median is shown")
    parser.add_argument("--table", action="store_true", help="also time a user's own table")
    options = parser.parse_args()
    counts, times, memory = sorted(set(options.posts)), dict[str, dict[int, list[float]]](), {}
    for count in counts:
        with tempfile.TemporaryDirectory() as cache:
            os.environ["RUMORSIFT_CACHE"] = cache
            fill_cache(count)
            found = []
            for name in options.strategies:
                own, gigabytes = in_new_process(measure, count, name, options.rounds)
                memory[f"{name} round", count] = f", {gigabytes:.1f} GB"
                found += own.items()
            for step, took in [*found, *(in_new_process(measure_table, count).items() if options.table else ())]:
                times.setdefault(step, {}).setdefault(count, []).append(took)
    print("| Step |", *(f"{count:,} posts |" for count in counts), "Times as long |")
    print("| --- |" + " ---: |" * (len(counts) + 1))
    for step, own in times.items():
        cells = (f"{median(own[count]):.2f} s{memory.get((step, count), '')} |" for count in counts)
        print(f"| {step} |", *cells, f"{median(own[counts[-1]]) / median(own[counts[0]]):.1f} |")


if __name__ == "__main__":
    main()
