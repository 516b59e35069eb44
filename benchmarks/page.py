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

import httpx
import numpy as np
import pandas as pd
import psutil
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


def label(address: str, keys: list[str], seconds: float, pause: float) -> list[list[float]]:
    """Be one person in a browser of their own, and return the two waits in milliseconds for each answer."""
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
        page.set_default_timeout(600_000)
        page.goto(address)
        waits, end = [], time.monotonic() + seconds
        while time.monotonic() < end:
            id_ = page.wait_for_selector("#post-id:not(:empty)", state="attached").text_content()
            waits.append(page.evaluate(PRESS, keys[int(id_) % len(keys)]))
            time.sleep(pause)
        return waits


def append(path: Path, texts: list[str], numbers: range, started: float) -> None:
    """Add posts that are a tenth of a second apart."""
    posts = ({"id": n, "text": f"{texts[n % len(texts)]} {n}", "time": int(started + n / 10)} for n in numbers)
    with path.open("a", encoding="utf-8") as file:
        file.write("".join(json.dumps(post) + "\n" for post in posts))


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
    texts, keys = tweets["text"].tolist(), ["12"[name != "rumour"] for name in tweets["label"]]

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "posts/posts.jsonl")).parent.mkdir()
        append(path, texts, range(written := options.posts), first_time := time.time() - written / 10)
        team = ",".join(f"person{n}" for n in range(options.people))
        command = [sys.executable, "-m", "rumorsift", "label", "posts", "--port=0", "--run_dir=run", f"--team={team}"]
        environment, started = os.environ | {"RUMORSIFT_CACHE": f"{folder}/cache"}, time.perf_counter()
        server = psutil.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True)
        try:
            links = (found[1] for line in server.stdout if (found := re.match(r"person\d+: (\S+)", line)))
            addresses = [next(links) for _ in range(options.people)]
            client = httpx.Client(base_url=addresses[0], timeout=900, trust_env=False)
            client.get("/api/status").raise_for_status()
            first, course = time.perf_counter() - started, []
            with ProcessPoolExecutor(options.people, multiprocessing.get_context("spawn")) as browsers:
                people = [browsers.submit(label, own, keys, options.seconds, options.pause) for own in addresses]
                started = time.monotonic()
                for second in range(1, options.seconds + 1):
                    time.sleep(max(0, started + second - time.monotonic()))
                    append(path, texts, range(written, written := written + options.arriving), first_time)
                    if not second % (options.seconds // 5):
                        scores = Path(folder, "run/.scores.parquet")
                        scored = len(pd.read_parquet(scores, columns=[])) if scores.exists() else 0
                        memory = [own.memory_info().rss / 1e9 for own in (server, *server.children())]
                        course.append((second, written, written - scored, memory[0], sum(memory[1:])))
                waits = np.concatenate([person.result() for person in people])
            started = time.perf_counter()
            client.get("/scores.csv").raise_for_status()
            download = time.perf_counter() - started
        finally:
            server.kill()

    print(f"The page opened after {first:.1f} s, took {len(waits):,} answers, and gave the scores in {download:.0f} s.")
    print("\n| Wait | Median | 95th percentile | Longest |\n| --- | ---: | ---: | ---: |")
    for name, own in zip(("the next post", "a request that does no work"), waits.T, strict=True):
        print(f"| {name} | {' | '.join(f'{wait:.0f} ms' for wait in np.quantile(own, [0.5, 0.95, 1]))} |")
    print("\n| Seconds | Posts | Not yet scored | The server's memory | The model's |\n|" + " ---: |" * 5)
    for second, posts, waiting, own, others in course:
        print(f"| {second} | {posts:,} | {waiting:,} | {own:.2f} GB | {others:.2f} GB |")


if __name__ == "__main__":
    main()
