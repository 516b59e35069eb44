"""One query round over up to a million cached posts, with its time and its memory beyond the mapped files.

The vectors are synthetic: two 384-wide layers a post, written to a real feature cache. The round is BertBaseline's,
as the loop makes it: plan, score the pool, and pick. Each measurement has a process of its own.
"""

import argparse
import multiprocessing
import os
import tempfile
import threading
import time

import numpy as np
import pandas as pd
import psutil
import torch

import strategies
from datamodules.corpora import Demo
from datamodules.features.cache import Entry, text_key
from datamodules.features.encoder import Encoding
from lightning_modules import BertBaseline
from rumorsift import ActiveLearner
from rumorsift.learner.scoring import pick

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
LABELS, PICKS, POSTS_PER_FILE, CLUSTERS = 500, 100, 1000, 50
CPU = torch.device("cpu")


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


def measure(count: int, name: str) -> tuple[float, float, float]:
    """Return the seconds to open the posts, those of the round, and the most GB held that no file backs."""
    process, peak = psutil.Process(), [0]

    def watch() -> None:
        while True:
            peak[0] = max(peak[0], process.memory_info().rss - process.memory_info().shared)
            time.sleep(0.02)

    threading.Thread(target=watch, daemon=True).start()
    started, data, model = time.perf_counter(), Demo(test=1 / count), BertBaseline(ENCODER)
    labels = np.random.default_rng(0).choice(data.classes, count)
    posts = pd.DataFrame({"text": texts(count), "label": labels, "domain": data.target}).rename(index=str)
    data.divide(posts, with_source=False)
    strategy = getattr(strategies, name)()
    learner = ActiveLearner(model, data, strategy, say=lambda _: None)
    learner.teach({id_: data.labels[id_] for id_ in learner.questions.draw(LABELS)})
    learner.prepare()
    torch.nn.init.normal_(model.head[1].weight, std=0.05)  # in place of a fit, whose cost the pool does not change

    opened, plan = time.perf_counter(), learner.questions.plan(PICKS)
    assert len(set(pick(strategy, model, data, plan.candidates, plan.labels, PICKS, torch.Generator()))) == PICKS
    return opened - started, time.perf_counter() - opened, peak[0] / 1e9


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, nargs="+", default=[100_000, 1_000_000])
    print("| Posts | Strategy | Opening, once | Round | Memory |\n| ---: | --- | ---: | ---: | ---: |")
    for count in parser.parse_args().posts:
        with tempfile.TemporaryDirectory() as cache:
            os.environ["RUMORSIFT_CACHE"] = cache
            fill_cache(count)
            for name in ("Entropy", "LookAhead", "CoreSet", "BADGE"):
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    opening, seconds, memory = pool.apply(measure, (count, name))
                print(f"| {count:,} | {name} | {opening:.1f} s | {seconds:.1f} s | {memory:.1f} GB |", flush=True)


if __name__ == "__main__":
    main()
