"""How soon there are results, beside an earlier release. It prints a Markdown table for each part.

``fit`` times kernel.yaml with a warm cache and no source. The releases take turns, and each figure is a median.
``page`` opens the page on PHEME's tweets, repeated with a number, of which 20 have labels. The cache starts empty and
nobody answers. It times the first round whose scores come from each encoder.
"""

import argparse
import json
import shutil
import statistics
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
from huggingface_hub import snapshot_download
from releases import HERE, add_earlier, seconds_to_run, start

from datamodules.corpora import PHEME
from rumorsift_core.language import ENGLISH_ENCODER, SMALL_ENGLISH_ENCODER

LABELS = 20


def warm_fits(checkouts: list[Path], repeats: int) -> list[float]:
    """Return each checkout's seconds."""
    with tempfile.TemporaryDirectory() as name:
        seconds, folder = {checkout: [] for checkout in checkouts}, Path(name)
        for _ in range(1 + repeats):
            for checkout, own in seconds.items():
                settings = ["--config", checkout / "configs/kernel.yaml", "--model.use_source=false", "--run_dir=run"]
                own.append(seconds_to_run(checkout, folder, "-m", "rumorsift", "fit", *settings))
                shutil.rmtree(folder / "run")
    return [statistics.median(own[1:]) for own in seconds.values()]  # the first filled the cache


def page(checkout: Path, posts: pd.DataFrame) -> dict[str | None, float]:
    """Return the seconds until each encoder's first scores. Those of None are from the wording alone."""
    with tempfile.TemporaryDirectory() as name:
        posts.to_csv(Path(name, "posts.csv"), index=False)
        started, seconds = time.perf_counter(), {}
        server = start(checkout, Path(name), "-m", "rumorsift", "label", "posts.csv", "--port=0", "--run_dir=run")
        try:
            while ENGLISH_ENCODER not in seconds:
                assert server.poll() is None, "the page has stopped"
                with suppress(FileNotFoundError):
                    saved = json.loads(Path(name, "run/model/model.json").read_bytes())
                    seconds.setdefault(saved["init_args"]["encoder"], time.perf_counter() - started)
                time.sleep(0.25)
        finally:
            for process in (*psutil.Process(server.pid).children(), server):
                process.kill()
            server.wait()
    return seconds


def numbered_tweets(count: int) -> pd.DataFrame:
    """Return that many distinct posts."""
    tweets = PHEME().read(True).posts.sample(count, replace=True, random_state=0).reset_index(drop=True)
    return pd.DataFrame({"text": tweets["text"] + " " + tweets.index.astype("str"), "label": tweets["label"][:LABELS]})


def main() -> None:
    """Print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["fit", "page"])
    add_earlier(parser)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--posts", type=int, default=20_000)
    options = parser.parse_args()
    if options.part == "fit":
        ours, theirs = warm_fits([HERE, options.earlier], options.repeats)
        print("| This release | The earlier one | Times as fast |\n| ---: | ---: | ---: |")
        return print(f"| {ours:.1f} s | {theirs:.1f} s | {theirs / ours:.2f} |")
    for name in (ENGLISH_ENCODER, SMALL_ENGLISH_ENCODER):  # so that no time is a download's
        snapshot_download(name, allow_patterns=["*.json", "vocab.txt", "model.safetensors"])
    print("| Release | The wording | MiniLM | The full encoder |\n| --- | ---: | ---: | ---: |")
    for name, checkout in (("This one", HERE), ("The earlier one", options.earlier)):
        seconds = page(checkout, numbered_tweets(options.posts))
        cells = (
            f"{seconds[own]:.0f} s" if own in seconds else "" for own in (None, SMALL_ENGLISH_ENCODER, ENGLISH_ENCODER)
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
