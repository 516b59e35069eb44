"""How soon there are results.

``fit`` times kernel.yaml with a warm cache and no source.
``page`` opens the page on PHEME's tweets, repeated with a number, of which 20 have labels. The cache starts empty and
nobody answers. It times the first scores from the wording, and the first from the run's own encoder.
``opening`` opens the page on the same posts in a new folder. It times the first post from the start of the command,
and takes the server's resident memory once the model has scored the posts.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx2
import pandas as pd
import psutil
from huggingface_hub import snapshot_download
from processes import seconds_to_run, start
from studies import config_option

from datamodules.corpora import PHEME
from rumorsift_core.language import QUICK_ENGLISH_ENCODER

LABELS = 20


class Opening(NamedTuple):
    """The seconds until the page's first post, and the server's memory in MB."""

    seconds: float
    memory: float


def warm_fit(repeats: int) -> float:
    """Return the median seconds."""
    settings = [config_option("kernel"), "--model.use_source=false", "--run_dir=run"]
    seconds = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for _ in range(1 + repeats):
            seconds.append(seconds_to_run(folder, "-m", "rumorsift", "fit", *settings))
            shutil.rmtree(folder / "run")
    return statistics.median(seconds[1:])  # the first filled the cache


@contextmanager
def labelling(posts: pd.DataFrame) -> Iterator[tuple[subprocess.Popen[bytes], Path, float]]:
    """Run ``lightning label`` in a new folder. Yield its process, its run's folder, and when it was started."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        posts.to_csv(folder / "posts.csv", index=False)
        started = time.perf_counter()
        server = start(folder, "-m", "rumorsift", "label", "posts.csv", "--port=0", "--run_dir=run")
        try:
            yield server, folder / "run", started
        finally:
            for process in (*psutil.Process(server.pid).children(), server):
                process.kill()
            server.wait()


def first_scores(posts: pd.DataFrame) -> dict[str, float]:
    """Return the seconds until the ``first`` scores, and until the ``final`` encoder's."""
    seconds: dict[str, float] = {}
    with labelling(posts) as (server, run, started):
        while "final" not in seconds:
            assert server.poll() is None, "the page has stopped"
            with suppress(FileNotFoundError):
                saved = json.loads((run / "model/model.json").read_bytes())
                seconds.setdefault("first", time.perf_counter() - started)
                if not saved.get("stand_in"):
                    seconds["final"] = time.perf_counter() - started
            time.sleep(0.25)
    return seconds


def opening(posts: pd.DataFrame) -> Opening:
    """Ask for what a browser's tab does: the page, its status and a post, and later its stories."""
    with httpx2.Client(timeout=600, trust_env=False) as client, labelling(posts) as (server, run, started):
        client.base_url = wait_for_address(server, run)
        client.get("/").raise_for_status()
        client.get("/api/status").raise_for_status()
        assert client.post("/api/next", json={"tab": "a"}).json()["post"]
        seconds = time.perf_counter() - started
        while not (client.get("/api/status").json()["learnt"] and client.get("/api/stories").json()["count"]):
            time.sleep(0.5)
        return Opening(seconds, psutil.Process(server.pid).memory_info().rss / 1e6)


def wait_for_address(server: subprocess.Popen[bytes], run: Path) -> str:
    """Return the page's address as soon as its folder has it."""
    while True:
        assert server.poll() is None, "the page has stopped"
        with suppress(FileNotFoundError):
            address = (run / ".address").read_text(encoding="ascii")
            if address.endswith("\n"):
                return address.strip()
        time.sleep(0.01)


def numbered_tweets(count: int) -> pd.DataFrame:
    """Return that many distinct posts."""
    tweets = PHEME().read(True).posts.sample(count, replace=True, random_state=0).reset_index(drop=True)
    return pd.DataFrame({"text": tweets["text"] + " " + tweets.index.astype("str"), "label": tweets["label"][:LABELS]})


def main() -> None:
    """Print one part's figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["fit", "page", "opening"])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--posts", type=int, default=20_000)
    options = parser.parse_args()
    snapshot_download(QUICK_ENGLISH_ENCODER, allow_patterns=["*.json", "vocab.txt", "model.safetensors"])
    if options.part == "fit":
        print(f"A warm run takes {warm_fit(options.repeats):.1f} s.")
    elif options.part == "page":
        seconds = first_scores(numbered_tweets(options.posts))
        print(f"The wording's scores take {seconds['first']:.0f} s, and the encoder's {seconds['final']:.0f} s.")
    else:
        posts = numbered_tweets(options.posts)
        medians = pd.DataFrame(opening(posts) for _ in range(options.repeats)).median()
        print(f"The first post takes {medians.seconds:.2f} s, and the server {medians.memory:.0f} MB.")


if __name__ == "__main__":
    main()
