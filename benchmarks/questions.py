"""The wait for the next question about a claim, in a real browser, beside a request that does no work.

The posts are those of ``page.py``, and the claims are the titles of PHEME's largest stories. A person goes from claim
to claim and answers five questions about each, once the encoder has read the posts. With ``--arriving``, more posts
are added every second. It needs Chromium and the dev extra.
"""

import argparse
import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import httpx2
import numpy as np
from markdown_tables import print_header, print_row
from page import PRESS, QUIET, Feed, printed_addresses, start_server
from playwright.sync_api import sync_playwright
from studies import true_stories

from datamodules.corpora import PHEME

KEYS = "qynyny"
WAITS = {"q": "a claim's first question", "y": "the next question", "n": "the next question"}


def wait_until(is_so: Callable[[], bool]) -> float:
    """Return the seconds that it took."""
    started = time.perf_counter()
    while not is_so():
        time.sleep(0.2)
    return time.perf_counter() - started


def make_claims(client: httpx2.Client, count: int) -> float:
    """Make them once the stories go by the encoder. Return the seconds until each has its figures."""

    def has_stories() -> bool:
        stories = client.get("/api/stories").json()
        return stories["count"] and not stories["news"]

    wait_until(has_stories)
    run = client.get("/api/status").json()["run"]
    started = time.perf_counter()
    for wording in true_stories().value_counts().index[:count]:
        client.post("/api/claim/add", json={"tab": "", "run": run, "fields": {"wording": wording}}).raise_for_status()
    wait_until(lambda: "being sought" not in client.get("/api/claims").text)
    return time.perf_counter() - started


def answer(address: str, claims: int, pause: float) -> dict[str, list[float]]:
    """Return the milliseconds of each kind of wait."""
    waits: dict[str, list[float]] = {kind: [] for kind in WAITS.values()}
    idle_waits = []
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
        page.goto(address)
        for claim in range(1, claims + 1):
            page.focus(f".claim[data-claim='{claim}'] > summary")
            page.evaluate("scrollTo(0, 0)")
            for key in KEYS:
                wait, idle_wait = page.evaluate(PRESS, key)
                waits[WAITS[key]].append(wait)
                idle_waits.append(idle_wait)
                time.sleep(pause)
    return waits | {"a request that does no work": idle_waits}


def keep_adding(feed: Feed, posts: int, stop: threading.Event) -> None:
    """Add that many each second."""
    while not stop.wait(1):
        feed.append(posts)


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, default=20_000, help="at the start")
    parser.add_argument("--claims", type=int, default=100)
    parser.add_argument("--asked", type=int, default=30, help="how many of the claims get answers")
    parser.add_argument("--arriving", type=int, default=0, help="posts a second")
    parser.add_argument("--pause", type=float, default=0.3, help="seconds between the answers")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        feed = Feed(folder / "posts/posts.jsonl", PHEME().read(True).posts["text"].tolist(), options.posts)
        server = start_server(folder, 1)
        stop = threading.Event()
        try:
            [address] = printed_addresses(server, 1)
            seconds = make_claims(httpx2.Client(base_url=address, timeout=900, trust_env=False), options.claims)
            threading.Thread(target=keep_adding, args=[feed, options.arriving, stop]).start()
            waits = answer(address, options.asked, options.pause)
            memory = sum(child.memory_info().rss for child in server.children()) / 1e9
        finally:
            stop.set()
            server.kill()

    print(f"{options.claims} new claims had their figures after {seconds:.1f} s. The model took {memory:.2f} GB.\n")
    print_header(["Wait", "Median", "95th percentile", "Longest"])
    for kind, values in waits.items():
        print_row([kind, *(f"{wait:.0f} ms" for wait in np.quantile(values, [0.5, 0.95, 1]))])


if __name__ == "__main__":
    main()
