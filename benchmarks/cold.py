"""Time whole commands on posts that no cache holds, and print a Markdown table.

``fit`` simulates table.yaml to 100 labels on all of PHEME's posts, and on 1,000 posts in each of three other languages.
``commands`` gives that many new posts to ``predict``, to ``stories``, and to ``add`` in a learner that has 100 labels.
Each is a process of its own, with the encoders already downloaded. Only ``add`` is timed without starting Python.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from huggingface_hub import snapshot_download
from markdown_tables import print_header, print_row
from processes import seconds_to_run
from studies import config_option
from wide import posts_of

from rumorsift import PHEME
from rumorsift_core.language import QUICK_ENCODERS

OTHER_LANGUAGES = ["mide22-tr", "fakewhatsapp-pt", "telegram"]
POOL = 500
ADD = """
import time
from pathlib import Path
from rumorsift import ActiveLearner, KernelDetector, Table

learner = ActiveLearner(KernelDetector("auto"), Table("pool.csv", classes=["sought", "other"]), run_dir="run")
learner.scores()
if Path("new.csv").exists():
    started = time.perf_counter()
    learner.add("new.csv")
    learner.scores()
    Path("seconds").write_text(str(time.perf_counter() - started))
"""


def pheme() -> pd.DataFrame:
    """Return all of its posts as one table, in a fixed random order."""
    posts = PHEME().read(True).posts.sample(frac=1, random_state=0)
    labels = posts["label"].map({"rumour": "sought", "non-rumour": "other"})
    return posts[["text"]].assign(label=labels).rename_axis("id")


def fit_seconds(posts: pd.DataFrame) -> float:
    """Return how long the simulation takes."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        posts.to_csv(folder / "posts.csv")
        settings = [config_option("table"), "--data.path=posts.csv", "--data.positive=sought"]
        return seconds_to_run(folder, "-m", "rumorsift", "fit", *settings, "--active.budget=100")


def command_seconds(count: int) -> dict[str, float]:
    """Return how long each command takes."""
    posts = pheme()
    pool = posts[:POOL].assign(label=posts["label"][:100])
    new_posts = posts[POOL : POOL + count][["text"]]
    seconds = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pool.to_csv(folder / "pool.csv")
        seconds_to_run(folder, "-c", ADD)
        new_posts.to_csv(folder / "new.csv")
        scoring = ["--run_dir=run", "--input=new.csv", "--output=scores.csv"]
        seconds["predict"] = seconds_to_run(folder, "-m", "rumorsift", "predict", *scoring)
        seconds_to_run(folder, "-c", ADD)
        seconds["add"] = float((folder / "seconds").read_text())
    with tempfile.TemporaryDirectory() as name:
        new_posts.to_csv(Path(name, "new.csv"))
        seconds["stories"] = seconds_to_run(Path(name), "-m", "rumorsift", "stories", "new.csv")
    return seconds


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["fit", "commands"])
    parser.add_argument("--posts", type=int, nargs="+", default=[50, 5000], help="for commands")
    options = parser.parse_args()
    for name in QUICK_ENCODERS:
        snapshot_download(name, allow_patterns=["*.json", "vocab.txt", "model.safetensors"])

    print_header(["Work", "Seconds"])
    if options.part == "fit":
        tables = {"PHEME": pheme()} | {corpus: posts_of(corpus)[:1000] for corpus in OTHER_LANGUAGES}
        for corpus, posts in tables.items():
            print_row([f"{corpus}, {len(posts):,} posts", f"{fit_seconds(posts):.1f}"])
        return
    for count in options.posts:
        for command, seconds in command_seconds(count).items():
            print_row([f"`{command}`, {count:,} posts", f"{seconds:.1f}"])


if __name__ == "__main__":
    main()
