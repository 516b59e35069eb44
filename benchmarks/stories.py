"""How well and how quickly posts are grouped into stories.

``quality`` groups all of each PHEME event's posts, and scores the rumours' stories against those that its journalists
filed them under, which are in ``stories/pheme.csv`` in the data folder. HDBSCAN is given the same likenesses, and the
settings that do best on Germanwings and Ferguson. Neither method draws anything at random, so the interval is over
resamples of the journalists' stories.

``speed`` groups pairs of PHEME tweets, each size in a process of its own, once they are in the feature cache. So that
filling it takes minutes and not hours, their vectors are the means of their two tweets'.
"""

import argparse
import multiprocessing
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from estimates import TUNING_EVENTS
from sklearn.cluster import HDBSCAN

from datamodules.features.arithmetic import fastest_arithmetic
from datamodules.features.cache import Entry, text_key
from datamodules.features.encoder import Encoding
from rumorsift import PHEME, ActiveLearner, KernelDetector, Table, find_stories
from rumorsift.stories.copies import Copies
from rumorsift.stories.find import story_encoder
from rumorsift.stories.finder import StoryFinder
from rumorsift.stories.grouping import nearness
from rumorsift.stories.vectors import PostVectors
from rumorsift_core.links import without_links
from rumorsift_core.run.facts import StoryEncoder
from rumorsift_core.storage import data_folder
from rumorsift_core.tables import read_table
from rumorsift_core.tables.times import parse_times

CPU = torch.device("cpu")
HDBSCAN_SETTINGS = list(product((2, 3, 5, 8), (1, 2), ("eom", "leaf")))
ARRIVING, RESAMPLES, PEER_POSTS = 20, 100, 20_000


def default_encoder() -> StoryEncoder:
    """Return the one that a new run has on this machine."""
    return story_encoder({}, "en", fastest_arithmetic(CPU, with_eight_bits=True))


def b_cubed(truth: pd.Series, found: pd.Series, random: np.random.Generator | None = None) -> float:
    """Return the F1 of the mean precision and recall of the posts that have a true story."""
    shared = pd.crosstab(truth, found).to_numpy(float)
    sizes = shared.sum(axis=1)
    sums = np.stack([(shared**2 / shared.sum(axis=0)).sum(axis=1), (shared**2).sum(axis=1) / sizes])
    drawn = random.integers(len(sizes), size=len(sizes)) if random else np.arange(len(sizes))
    precision, recall = sums[:, drawn].sum(axis=1) / sizes[drawn].sum()
    return 2 * precision * recall / (precision + recall)


def as_they_arrive(posts: pd.DataFrame) -> pd.Series:
    """Return the stories of posts that join a run a few at a time."""
    learner = ActiveLearner(KernelDetector(None), Table(posts[:ARRIVING]), say=lambda _: None)
    finder = StoryFinder(learner.run.ledger, default_encoder(), Copies(learner.run.ledger), CPU)
    for start in range(ARRIVING, len(posts) + ARRIVING, ARRIVING):
        finder.update()
        learner.add(posts[start : start + ARRIVING])
    return pd.Series(learner.run.ledger.posts.posts_of(posts["id"])).map(finder.stories)


def distances(posts: pd.DataFrame) -> np.ndarray:
    """Return one less the likenesses that rumorsift groups by, ``[N, N]``."""
    vectors, seconds = PostVectors(default_encoder(), CPU), parse_times(posts["time"]).to_numpy()
    vectors.extend(posts["text"].tolist())
    vectors.observe(posts["text"].tolist())
    own = vectors[np.arange(len(posts))]
    apart = (1 - own @ own.T * nearness(seconds, seconds)).clip(0).astype(float)
    return (apart + apart.T) / 2 * (1 - np.eye(len(apart)))


def hdbscan(apart: np.ndarray, size: int, samples: int, method: str) -> np.ndarray:
    """Return its clusters. Each post that it calls noise is a story of its own."""
    found = HDBSCAN(size, samples, metric="precomputed", cluster_selection_method=method, copy=True).fit_predict(apart)
    return np.where(found < 0, -1 - np.arange(len(found)), found)


def quality() -> None:
    """Print a Markdown table."""
    truth = read_table(data_folder() / "stories/pheme.csv", ["id", "story"]).set_index("id")["story"]
    tweets = PHEME().read(True).posts
    tweets = tweets.loc[parse_times(tweets["time"]).sort_values(kind="stable").index]
    events = {event: own[["text", "time"]].reset_index() for event, own in tweets.groupby("domain")}
    apart = {event: distances(posts) for event, posts in events.items()}

    def ours(posts: pd.DataFrame, encoder: str | None = "auto") -> pd.Series:
        return find_stories(posts, encoder=encoder, say=lambda _: None).posts["story"]

    def peer(event: str, settings: tuple) -> pd.Series:
        return pd.Series(hdbscan(apart[event], *settings), events[event]["id"])

    best = max(HDBSCAN_SETTINGS, key=lambda own: sum(b_cubed(truth, peer(event, own)) for event in TUNING_EVENTS))
    methods = {
        "rumorsift": lambda event: ours(events[event]),
        "with no times": lambda event: ours(events[event].drop(columns="time")),
        f"as posts arrive, {ARRIVING} at a time": lambda event: as_they_arrive(events[event]),
        "by the wording alone": lambda event: ours(events[event], None),
        "HDBSCAN, with its defaults": lambda event: peer(event, (5, None, "eom")),
        f"HDBSCAN, tuned to {best}": lambda event: peer(event, best),
    }
    print(f"| B-cubed F1 | {' | '.join(events)} | Mean | Other three |\n| --- |" + " ---: |" * (len(events) + 2))
    for name, method in methods.items():
        found, random = {event: method(event) for event in events}, np.random.default_rng(0)
        scores = pd.Series({event: b_cubed(truth, own) for event, own in found.items()})
        means = [np.mean([b_cubed(truth, own, random) for own in found.values()]) for _ in range(RESAMPLES)]
        cells = [f"{score:.3f}" for score in scores] + [f"{scores.mean():.3f} ± {1.96 * np.std(means):.3f}"]
        print(f"| {name} | {' | '.join(cells)} | {scores.drop(TUNING_EVENTS).mean():.3f} |", flush=True)


def cached_pairs(count: int, cache: Path) -> pd.DataFrame:
    """Return posts of two tweets each, ten seconds apart, and put vectors for them in a new feature cache."""
    tweets = [without_links(text) for text in PHEME().read(True).posts["text"]]
    encoder = PostVectors(default_encoder(), CPU).encoder
    pooled = encoder(tweets, CPU).columns["pooled"][torch.arange(len(tweets))]
    pairs = np.random.default_rng(0).integers(len(tweets), size=(count, 2))
    texts = [
        f"{tweets[first][:80].strip()} {tweets[second][:60].strip()} {n}" for n, (first, second) in enumerate(pairs)
    ]
    os.environ["RUMORSIFT_CACHE"] = str(cache)
    for view, store in enumerate(Encoding(encoder, CPU).caches.values()):
        vectors = pooled[pairs[:, 0], view] / 2 + pooled[pairs[:, 1], view] / 2
        with store.writing([]):
            store.add({text_key(text): Entry(vectors[n, None], False) for n, text in enumerate(texts)})
    return pd.DataFrame({"text": texts, "time": 1_700_000_000 + 10 * np.arange(count)})


def timed(path: Path, is_peer: bool) -> tuple[float, float, int, float]:
    """Return the seconds of reading the file and of grouping it, the stories, and the peak memory in GB."""
    started = time.perf_counter()
    learner = ActiveLearner(KernelDetector(), Table(path), say=lambda _: None)
    opened = time.perf_counter()
    if is_peer:
        count = len(set(hdbscan(distances(learner.data.posts), 2, 1, "eom")))
    else:
        count = len(find_stories(learner).table)
    return opened - started, time.perf_counter() - opened, count, resource.getrusage(0).ru_maxrss / 2**20


def speed(sizes: list[int]) -> None:
    """Print a Markdown table."""
    print("| Method | Posts | Reading the file | Grouping | Stories | Peak memory |\n| --- |" + " ---: |" * 5)
    with tempfile.TemporaryDirectory() as folder:
        posts = cached_pairs(max(sizes), Path(folder, "cache"))
        for size, is_peer in [*((size, False) for size in sizes), (min(PEER_POSTS, *sizes), True)]:
            posts[:size].to_csv(path := Path(folder, "posts.csv"), index=False)
            with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
                reading, grouping, count, memory = process.submit(timed, path, is_peer).result()
            name = "HDBSCAN" if is_peer else "rumorsift"
            print(
                f"| {name} | {size:,} | {reading:.0f} s | {grouping:.0f} s | {count:,} | {memory:.1f} GB |", flush=True
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["quality", "speed"])
    parser.add_argument("--posts", type=int, nargs="+", default=[20_000, 60_000, 200_000])
    options = parser.parse_args()
    quality() if options.part == "quality" else speed(options.posts)
