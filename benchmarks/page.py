"""The labelling page in real browsers: the wait for its first post from a cold start, and for each next one.

The posts are PHEME's tweets, repeated with a number until there are enough. The feature cache starts empty, so the
encoder works in the background throughout. With ``--arriving``, more posts are added to the folder every second.
Beside the page's own wait is that of a request which does no work. It needs Chromium and the dev extra.
"""

import argparse
import json
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import httpx2
import numpy as np
import pandas as pd
import psutil
from markdown_tables import print_header, print_row
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
# From the key to the first frame that shows another post, and then the same for the icon's file.
PRESS = """async key => {
    const timed = async (work) => {
        const started = performance.now();
        await work();
        await new Promise(requestAnimationFrame);
        return performance.now() - started;
    };
    const press = () => new Promise(done => {
        const observer = new MutationObserver(() => done(observer.disconnect()));
        observer.observe(document.getElementById("post-id"), { childList: true });
        document.dispatchEvent(new KeyboardEvent("keydown", { key }));
    });
    return [await timed(press), await timed(() => fetch("icon.svg"))];
}"""
STEPS = 5
"""How many times the posts and the memory are noted."""


class Moment(NamedTuple):
    """The state of the page after that many seconds. Memory is in GB."""

    second: int
    posts: int
    unscored: int
    server_memory: float
    model_memory: float


class Feed:
    """A file of posts that are a tenth of a second apart. The first ones end now."""

    def __init__(self, path: Path, texts: list[str], posts: int) -> None:
        self.written = 0
        self._path = path
        self._texts = texts
        self._first_time = time.time() - posts / 10
        path.parent.mkdir()
        self.append(posts)

    def append(self, posts: int) -> None:
        lines = []
        for number in range(self.written, self.written + posts):
            text = f"{self._texts[number % len(self._texts)]} {number}"
            lines.append(json.dumps({"id": number, "text": text, "time": int(self._first_time + number / 10)}) + "\n")
        with self._path.open("a", encoding="utf-8") as file:
            file.write("".join(lines))
        self.written += posts


def label(address: str, keys: list[str], seconds: float, pause: float) -> list[list[float]]:
    """Be one person in a browser of their own, and return the two waits in milliseconds for each answer."""
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
        page.set_default_timeout(600_000)
        page.goto(address)
        waits = []
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            id_ = page.wait_for_selector("#post-id:not(:empty)", state="attached").text_content()
            waits.append(page.evaluate(PRESS, keys[int(id_) % len(keys)]))
            time.sleep(pause)
        return waits


def start_server(folder: Path, people: int) -> psutil.Popen:
    """Start the page for a team, with an empty feature cache."""
    team = ",".join(f"person{number}" for number in range(people))
    command = [sys.executable, "-m", "rumorsift", "label", "posts", "--port=0", "--run_dir=run", f"--team={team}"]
    environment = os.environ | {"RUMORSIFT_CACHE": str(folder / "cache")}
    return psutil.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True)


def printed_addresses(server: psutil.Popen, people: int) -> list[str]:
    """Return each person's link, once the server has printed it."""
    addresses = []
    for line in server.stdout:
        match = re.match(r"person\d+: (\S+)", line)
        if match:
            addresses.append(match[1])
        if len(addresses) == people:
            return addresses
    sys.exit("The page did not start")


def follow(server: psutil.Popen, feed: Feed, folder: Path, seconds: int, arriving: int) -> list[Moment]:
    """Add posts each second, and note now and then how the page keeps up."""
    moments = []
    scores = folder / "run/.scores.parquet"
    started = time.monotonic()
    for second in range(1, seconds + 1):
        time.sleep(max(0, started + second - time.monotonic()))
        feed.append(arriving)
        if second % (seconds // STEPS) == 0:
            unscored = feed.written
            if scores.exists():
                unscored -= len(pd.read_parquet(scores, columns=[]))
            model_memory = sum(child.memory_info().rss for child in server.children())
            moments.append(Moment(second, feed.written, unscored, server.memory_info().rss / 1e9, model_memory / 1e9))
    return moments


def print_tables(waits: np.ndarray, moments: list[Moment]) -> None:
    """Print the ``[answers, 2]`` waits, and the course of the run."""
    print()
    print_header(["Wait", "Median", "95th percentile", "Longest"])
    for name, column in zip(("the next post", "a request that does no work"), waits.T, strict=True):
        print_row([name, *(f"{wait:.0f} ms" for wait in np.quantile(column, [0.5, 0.95, 1]))])
    print()
    print_header(["Seconds", "Posts", "Not yet scored", "The server's memory", "The model's"], words=0)
    for second, posts, unscored, server_memory, model_memory in moments:
        print_row([second, f"{posts:,}", f"{unscored:,}", f"{server_memory:.2f} GB", f"{model_memory:.2f} GB"])


def main() -> None:
    """Print Markdown tables."""
    from datamodules.corpora import PHEME  # not in each browser's process

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, default=20_000, help="at the start")
    parser.add_argument("--people", type=int, default=1)
    parser.add_argument("--arriving", type=int, default=0, help="posts a second")
    parser.add_argument("--seconds", type=int, default=90)
    parser.add_argument("--pause", type=float, default=0.4, help="seconds between a person's answers")
    options = parser.parse_args()
    tweets = PHEME().read(True).posts
    keys = tweets["label"].map({"rumour": "1", "non-rumour": "2"}).tolist()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        feed = Feed(folder / "posts/posts.jsonl", tweets["text"].tolist(), options.posts)
        started = time.perf_counter()
        server = start_server(folder, options.people)
        try:
            addresses = printed_addresses(server, options.people)
            client = httpx2.Client(base_url=addresses[0], timeout=900, trust_env=False)
            client.get("/api/status").raise_for_status()
            opening = time.perf_counter() - started
            with ProcessPoolExecutor(options.people, multiprocessing.get_context("spawn")) as browsers:
                people = [browsers.submit(label, link, keys, options.seconds, options.pause) for link in addresses]
                moments = follow(server, feed, folder, options.seconds, options.arriving)
                waits = np.concatenate([person.result() for person in people])
            started = time.perf_counter()
            client.get("/scores.csv").raise_for_status()
            download = time.perf_counter() - started
        finally:
            server.kill()

    answers = len(waits)
    print(f"The page opened after {opening:.1f} s, took {answers:,} answers, and gave the scores in {download:.0f} s.")
    print_tables(waits, moments)


if __name__ == "__main__":
    main()
