"""Kills the labelling server again and again while it is at work, and checks what it kept.

Three people answer, one of them changes claims, and posts arrive with a column of advice. After each kill, a copy of
the ledger must have every answer and change that the server acknowledged, and as many posts as it had counted, each
with its advice. Most lives are too short for the model to start. So every tenth one waits for a refit, and is killed
while a local stand-in for an LLM is being asked. The replies that the page had counted must then be there too.

    python -m benchmarks.soak --kills 1000
"""

import argparse
import json
import random
import re
import shutil
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Any

import httpx2
from tqdm import trange

from rumorsift_core.run.ledger import Ledger
from rumorsift_core.storage import LEDGER
from tests.llm_server import LLMServer, stall
from tests.support import demo_rows, eventually, fork_the_learner, read_rows, serving, start_no_learner

TEAM = ["ann", "bo", "cy"]
LONG_LIVES = 10
LIVES_OF_A_FOLDER = 100
"""After these it starts a new run, since a large one spends each life on opening."""
COLUMN = "rule"
LLM_SECONDS = 0.2


def advice_on(text: str) -> str:
    """Return what both advisers say of a text."""
    return ("fake", "real")[len(text) % 2]


def replies_in(status: dict[str, Any]) -> int:
    """Return how many of the LLM's replies the page has counted."""
    replies = re.search(r"replied on ([\d,]+)", status["llm"])
    if replies is None:
        return 0
    return int(replies[1].replace(",", ""))


def is_at_work(client: httpx2.Client, learnt: int, replies: int) -> bool:
    """Return whether the model has learnt another number of labels, and the LLM has given more replies."""
    status = client.get("/api/status").json()
    assert "stopped" not in status["model"], status["model"]
    return status["learnt"] != learnt and replies_in(status) > replies


class Soak:
    """A folder of posts that grows, and a record of what the server has acknowledged."""

    def __init__(self, home: Path, llm: LLMServer, seed: int = 0) -> None:
        self.home = home
        self.random = random.Random(seed)
        self.texts = [row["text"] for row in demo_rows()]
        self.command = ["label", home / "posts", "--run_dir", home / "run", "--team", ",".join(TEAM)]
        self.command += ["--overlap", 0.3, "--model.encoder", "null", "--data.classes", "fake,real"]
        self.command += ["--data.advice", COLUMN]
        self.asking = ["--llm.url", llm.url, "--llm.model", "mock", "--llm.question", "Is it false?"]
        llm.fault = stall(LLM_SECONDS)  # so that it always has posts left
        self.replies = 0
        self.claims: dict[int, dict[str, Any]] = {}
        self.claim_answers: dict[tuple[int, str], bool] = {}
        self.written = 0
        self.counted = 0
        self.answers: dict[tuple[str, str], str] = {}
        self.tally: Counter[str] = Counter()
        (home / "posts").mkdir(parents=True)
        self.write(40)

    def write(self, posts: int) -> None:
        with (self.home / f"posts/{self.written // 500}.jsonl").open("a", encoding="utf-8") as file:
            for n in range(self.written, self.written + posts):
                text = f"{self.texts[n % len(self.texts)]} ({n})"
                post = {"id": f"p{n}", "text": text, "time": 1_700_000_000 + n, COLUMN: advice_on(text)}
                file.write(json.dumps(post) + "\n")
        self.written += posts

    def life(self, refits: bool) -> None:
        """Start the server, work with it, and kill it at a random moment."""
        step = start_no_learner
        command = self.command
        if refits:
            step = fork_the_learner
            command = [*command, *self.asking]
        page = serving(command, prepare=[step], RUMORSIFT_CACHE=str(self.home / "cache"))
        with ThreadPoolExecutor(2 + len(TEAM)) as threads, page as (client, server):
            status = client.get("/api/status").json()
            if refits:
                eventually(lambda: is_at_work(client, status["learnt"], self.replies), seconds=600)
            jobs = [threads.submit(self.feed, client), threads.submit(self.change_claims, client, status["run"])]
            for who in TEAM:
                jobs.append(threads.submit(self.answer, who, client.teammates[who], status["run"]))
            time.sleep(self.random.uniform(0.8, 1.4))  # around the moment at which it takes in new posts
            for process in (server, *server.children()):
                process.kill()
            for job in jobs:
                job.result()
        self.check()

    def feed(self, client: httpx2.Client) -> None:
        with suppress(httpx2.TransportError):
            while True:
                self.write(2)
                status = client.get("/api/status").json()
                self.counted = status["posts"]
                self.replies = max(self.replies, replies_in(status))
                time.sleep(0.05)

    def answer(self, who: str, client: httpx2.Client, run: str) -> None:
        with suppress(httpx2.TransportError):
            for turn in count():
                time.sleep(0.05)
                post = client.post("/api/next", json={"tab": "t"}).json()["post"]
                if post:
                    label = ("fake", "real")[turn % 2]
                    new = {"tab": "t", "run": run, "before": {post["id"]: []}, "after": ["label", label]}
                    self.tally["sent"] += 1
                    if client.post("/api/answer", json=new).is_success:
                        self.answers[post["id"], who] = label

    def change_claims(self, client: httpx2.Client, run: str) -> None:
        """Take claims through their whole life. What is acknowledged is never changed again, so it must stay."""

        def send(action: str, **request: Any) -> int:
            time.sleep(0.05)
            response = client.post(f"/api/claim/{action}", json={"tab": "claims", "run": run, **request})
            assert response.is_success, response.text
            self.tally["claim changes"] += 1
            return response.json()["claim"]

        def add() -> int:
            wording = self.random.choice(self.texts)
            claim = send("add", fields={"wording": wording})
            self.claims[claim] = {"wording": " ".join(wording.split())}
            return claim

        with suppress(httpx2.TransportError):
            while True:
                claim = add()
                send("edit", claim=claim, fields={"verdict": "False"}, before={"verdict": ""})
                self.claims[claim]["verdict"] = "False"
                for post, is_about in (("p0", True), ("p1", False)):
                    send("answer", claim=claim, post=post, is_about=is_about)
                    self.claim_answers[claim, post] = is_about
                other = add()
                send("answer", claim=other, post="p2", is_about=True)
                send("merge", claim=claim, other=other)
                self.claim_answers[claim, "p2"] = True
                self.claims[other]["is_deleted"] = True
                send("delete", claim=claim)
                self.claims[claim]["is_deleted"] = True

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
                self.check_advice(ledger)
                self.check_claims(ledger)

    def check_advice(self, ledger: Ledger) -> None:
        texts = {post.id: post.text for post in ledger.posts.all()}
        advice = ledger.advice.of(texts)
        replies = 0
        for post, text in texts.items():
            assert COLUMN in advice.get(post, {}), "a post has lost its advice"
            replies += len(advice[post]) - 1
            for opinion in advice[post].values():
                assert max(opinion, key=opinion.get) == advice_on(text), "a post has another's advice"
        assert replies >= self.replies, "a reply that the page had counted is lost"

    def check_claims(self, ledger: Ledger) -> None:
        records = ledger.claims.with_deleted()
        for claim, fields in self.claims.items():
            assert fields.items() <= records[claim]._asdict().items(), "an acknowledged change to a claim is lost"
        for (claim, post), is_about in self.claim_answers.items():
            assert ledger.claims.answers(claim)[post].is_about == is_about, "an answer about a claim is lost"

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
        with closing(Ledger(self.home / "run" / LEDGER)) as ledger:
            self.check_advice(ledger)
        self.tally.update(answers=len(self.answers), posts=self.written, replies=self.replies)


def main() -> None:
    """Print what came of the kills."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=1000)
    kills = parser.parse_args().kills
    tally: Counter[str] = Counter()
    for first in trange(0, kills, LIVES_OF_A_FOLDER):
        with tempfile.TemporaryDirectory() as scratch, LLMServer(advice_on) as llm:
            soak = Soak(Path(scratch), llm, seed=first)
            for number in range(first, min(kills, first + LIVES_OF_A_FOLDER)):
                soak.life(refits=(number + 1) % LONG_LIVES == 0)
            soak.finish()
        tally += soak.tally
    print(f"{tally['kills']:,} kills, {tally['within a transaction']} of them within a transaction.")
    print(f"{tally['answers']:,} of {tally['sent']:,} answers were acknowledged, and none of those is lost.")
    print(f"Nor is any of {tally['claim changes']:,} changes to claims, or of {tally['replies']:,} replies of the LLM.")
    print(f"Each of the {tally['posts']:,} posts is there once, with its advice.")


if __name__ == "__main__":
    main()
