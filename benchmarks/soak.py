"""Kills the labelling server again and again, while three people answer and posts arrive, and checks what it kept.

After each kill, a copy of the ledger must have every answer that the server acknowledged, and as many posts as it had
counted. Most lives are too short for the model to start, so every twentieth one begins with a refit.

    python -m benchmarks.soak --kills 200
"""

import argparse
import json
import random
import shutil
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import httpx
from tqdm import trange

from rumorsift_core.run.folder import LEDGER
from rumorsift_core.run.ledger import Ledger
from tests.support import demo_rows, eventually, fork_the_learner, read_rows, serving, start_no_learner

TEAM = ["ann", "bo", "cy"]
LONG_LIVES = 20


def has_refitted(client: httpx.Client, learnt: int) -> bool:
    """Return whether the model has learnt another number of labels. It must not have stopped."""
    status = client.get("/api/status").json()
    assert "stopped" not in status["model"], status["model"]
    return status["learnt"] != learnt


class Soak:
    """A folder of posts that grows, and a record of what the server has acknowledged."""

    def __init__(self, home: Path, seed: int = 0) -> None:
        self.home = home
        self.random = random.Random(seed)
        self.texts = [row["text"] for row in demo_rows()]
        self.command = ["label", home / "posts", "--run_dir", home / "run", "--team", ",".join(TEAM)]
        self.command += ["--overlap", 0.3, "--model.encoder", "null", "--data.classes", "fake,real"]
        self.written = 0
        self.counted = 0
        self.answers: dict[tuple[str, str], str] = {}
        self.tally: Counter[str] = Counter()
        (home / "posts").mkdir(parents=True)
        self.write(40)

    def write(self, posts: int) -> None:
        with (self.home / f"posts/{self.written // 500}.jsonl").open("a", encoding="utf-8") as file:
            for n in range(self.written, self.written + posts):
                post = {"id": f"p{n}", "text": f"{self.texts[n % len(self.texts)]} ({n})", "time": 1_700_000_000 + n}
                file.write(json.dumps(post) + "\n")
        self.written += posts

    def life(self, refits: bool) -> None:
        """Start the server, work with it, and kill it at a random moment."""
        step = start_no_learner
        if refits:
            step = fork_the_learner
        with serving(self.command, prepare=[step]) as (client, server):
            status = client.get("/api/status").json()
            if refits:
                eventually(lambda: has_refitted(client, status["learnt"]), seconds=600)
            threads = [threading.Thread(target=self.feed, args=[client])]
            for who in TEAM:
                threads.append(threading.Thread(target=self.answer, args=[who, client.teammates[who], status["run"]]))
            for thread in threads:
                thread.start()
            time.sleep(self.random.uniform(0.8, 1.4))  # around the moment at which it takes in new posts
            for process in (server, *server.children()):
                process.kill()
            for thread in threads:
                thread.join()
        self.check()

    def feed(self, client: httpx.Client) -> None:
        with suppress(httpx.TransportError):
            while True:
                self.write(2)
                self.counted = client.get("/api/status").json()["posts"]
                time.sleep(0.05)

    def answer(self, who: str, client: httpx.Client, run: str) -> None:
        with suppress(httpx.TransportError):
            for turn in count():
                time.sleep(0.05)
                post = client.post("/api/next", json={"tab": "t"}).json()["post"]
                if post:
                    label = ("fake", "real")[turn % 2]
                    new = {"tab": "t", "run": run, "before": {post["id"]: []}, "after": ["label", label]}
                    self.tally["sent"] += 1
                    if client.post("/api/answer", json=new).is_success:
                        self.answers[post["id"], who] = label

    def check(self) -> None:
        """Look at a copy, so that it is the next server that has to recover the real one."""
        with tempfile.TemporaryDirectory() as folder:
            for path in self.home.glob(f"run/{LEDGER}*"):
                shutil.copy(path, folder)
            self.tally["kills"] += 1
            self.tally["within a transaction"] += Path(folder, f"{LEDGER}-journal").exists()
            with closing(Ledger(Path(folder, LEDGER))) as ledger:
                kept = {}
                for id_, people in ledger.answers.by_person().items():
                    kept |= {(id_, who): answer.label for who, answer in people.items()}
                assert ledger.value("PRAGMA integrity_check") == "ok"
                assert self.answers.items() <= kept.items(), "an acknowledged answer is lost"
                assert ledger.posts.count() >= self.counted, "a post that the page had counted is lost"

    def finish(self) -> None:
        """Check that the download has every post that was written, once, with its score unless that is hidden."""
        path = self.home / "scores.csv"
        with serving(self.command, prepare=[fork_the_learner]) as (client, _):
            path.write_bytes(client.get("/scores.csv").raise_for_status().content)
        rows = read_rows(path)
        assert sorted(row["id"] for row in rows) == sorted(f"p{n}" for n in range(self.written))
        for row in rows:
            is_hidden = row["status"] == "awaits your second opinion"
            assert bool(row["predicted"]) != is_hidden, row


def main() -> None:
    """Print what came of the kills."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    with tempfile.TemporaryDirectory() as scratch:
        soak = Soak(Path(scratch))
        for number in trange(1, parser.parse_args().kills + 1):
            soak.life(refits=number % LONG_LIVES == 0)
        soak.finish()
    tally = soak.tally
    print(f"{tally['kills']} kills, {tally['within a transaction']} of them within a transaction.")
    print(f"{len(soak.answers):,} of {tally['sent']:,} answers were acknowledged, and none of those is lost.")
    print(f"Each of the {soak.written:,} posts is there once.")


if __name__ == "__main__":
    main()
