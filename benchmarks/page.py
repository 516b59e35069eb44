"""The labelling page in a real browser: the wait for its first post from a cold start, and for each next one.

The table is PHEME's tweets, repeated with a number until it is long enough. The feature cache starts empty, so the
encoder works in the background throughout. It needs Chromium and the dev extra.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from playwright.sync_api import sync_playwright

from datamodules.corpora import PHEME

# From the key to the first frame that shows another post.
PRESS = """key => new Promise(done => {
    const started = performance.now();
    const observer = new MutationObserver(() => {
        observer.disconnect();
        requestAnimationFrame(() => done(performance.now() - started));
    });
    observer.observe(document.getElementById("post-id"), { childList: true });
    document.dispatchEvent(new KeyboardEvent("keydown", { key }));
})"""


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, default=20_000)
    parser.add_argument("--labels", type=int, default=200)
    parser.add_argument("--pause", type=float, default=0.4, help="seconds between answers")
    options = parser.parse_args()
    tweets = PHEME().read(True).posts
    rows = pd.concat([tweets] * (options.posts // len(tweets) + 1))[: options.posts].reset_index(drop=True)
    rows["text"] = rows["text"] + " " + rows.index.astype(str)

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        rows[["text"]].to_csv(Path(folder, "posts.csv"), index_label="id")
        quiet = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        page = driver.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
        page.set_default_timeout(600_000)
        command = [sys.executable, "-m", "rumorsift", "label", "posts.csv", "--port=0"]
        environment, started = os.environ | {"RUMORSIFT_CACHE": f"{folder}/cache"}, time.perf_counter()
        server = psutil.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True)
        try:
            page.goto(next(line for line in server.stdout if line.startswith("Open")).split()[1])
            page.wait_for_selector("#post-id:not(:empty)")
            first, waits = time.perf_counter() - started, []
            for _ in range(options.labels):
                waits.append(page.evaluate(PRESS, "12"[rows["label"][int(page.inner_text("#post-id"))] != "rumour"]))
                time.sleep(options.pause)
            started = time.perf_counter()
            with page.expect_download() as download:
                page.click("#download")
            scored, seconds = pd.read_csv(download.value.path())["predicted"].count(), time.perf_counter() - started
            memory = sum(process.memory_info().rss for process in (server, *server.children())) / 1e9
        finally:
            server.kill()

    print("| Posts | First post | Next post, median | 95th percentile | Longest | Download | Memory |")
    print("| ---: |" + " ---: |" * 6)
    next_post = " | ".join(f"{wait:.0f} ms" for wait in np.quantile(waits, [0.5, 0.95, 1]))
    print(f"| {scored:,} | {first:.1f} s | {next_post} | {seconds:.0f} s | {memory:.1f} GB |")


if __name__ == "__main__":
    main()
