"""A reader who does all that a page of the manual says, with tiny encoders and loopback servers for the real ones."""

import argparse
import io
import os
import re
import runpy
import shlex
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pytest
from markdown_it import MarkdownIt

from rumorsift.cli.grid import read_grid
from rumorsift.cli.main import main
from rumorsift.cli.settings import Settings
from rumorsift_core.language import AUTO_ENCODERS, QUICK_ENCODERS, SMALL_ENGLISH_ENCODER
from tests.feeds import feed_server, numbered, rss
from tests.llm_server import LLMServer
from tests.pages import label_next
from tests.support import CONFIGS, ROOT, eventually, fork_the_learner, serving, start_no_learner, table_rows, write_rows

PAGES = ["README.md", *(f"docs/{page.name}" for page in sorted(ROOT.glob("docs/*.md")) if page.stem != "reference")]
ENCODERS = [*AUTO_ENCODERS, *QUICK_ENCODERS, SMALL_ENGLISH_ENCODER, "FacebookAI/roberta-base"]
FEED = "https://news.example/rss.xml"
LLM = "http://localhost:11434/v1"
NEVER_FETCHED = ("https://checks.example/", "https://desk.example.org")
"""A claim's link, and the address of a proxy. Any other address must have a stand-in."""
NO_EXTRAS = ["--energy.track", "false", "--tsne", "false"]
ADDED = {
    "fit": NO_EXTRAS,
    "sweep": [*NO_EXTRAS, "--workers", "1"],
    "collect": ["--once"],
    "forget": ["--yes"],
    "stream": ["--stream.first", "50"],
}
"""What each command gets besides the page's words, so that it ends soon."""
ACTIVATE = ["source", ".venv/bin/activate"]


class Block(NamedTuple):
    language: str
    code: str
    saved_as: str | None


def blocks(page):
    """Return a page's code, each block with any name that the paragraph before it says to save it as."""
    found = []
    paragraph = ""
    for token in MarkdownIt("commonmark").parse(page.read_text(encoding="utf-8")):
        assert token.type != "code_block", f"{page.name} has indented code, which nothing runs: {token.content}"
        if token.type == "inline":
            paragraph = " ".join(token.content.split())
        elif token.type == "fence" and token.info != "text":
            name = re.search(r"[Ss]ave this as `(\S+)`:$", paragraph)
            found.append(Block(token.info, token.content, name and name[1]))
            paragraph = ""
    return found


def commands_in(code):
    """Return the commands of a shell's block, each as its words."""
    lines = code.replace("\\\n", " ").replace("|\n", "| ").splitlines()
    return [shlex.split(line, comments=True) for line in lines if line.strip()]


def hub_of_tiny_encoders(folder, encoder):
    """Fill a cache of the Hugging Face hub, in which every default encoder is the tiny one."""
    for number, name in enumerate(dict.fromkeys(ENCODERS)):
        commit = f"{number:040}"
        home = folder / f"models--{name.replace('/', '--')}"
        shutil.copytree(encoder, home / "snapshots" / commit)
        (home / "refs").mkdir()
        (home / "refs/main").write_text(commit)
    return folder


def write_stand_ins(page):
    """Write the files and the runs that a page takes its reader to have."""
    rows = [row | {"id": number, "llm_label": row["label"]} for number, row in enumerate(table_rows(140))]
    posts = [row | {"author": f"user{row['id']}"} for row in rows[:60]]
    for post in posts[12:]:
        post["label"] = ""
    posts[30]["author"] = "@somebody"
    write_rows(Path("posts.csv"), posts)
    write_rows(Path("more.csv"), [{"id": row["id"], "text": row["text"]} for row in rows[60:80]])
    write_rows(Path("labelled.csv"), rows[:60])
    write_rows(Path("other.csv"), rows[120:])
    write_rows(Path("floods.csv"), [row | {"event": ["river", "coast"][row["id"] % 2]} for row in rows[:120]])
    np.save("labelled.npy", np.random.default_rng(0).normal(size=(60, 8)))
    shutil.copy(ROOT / "examples/desk/checks.csv", ".")
    shutil.copytree(CONFIGS, "configs")

    code = "".join(block.code for block in blocks(page))
    if "my-run" in code:
        assert main(["fit", "--config=configs/kernel.yaml", "--active.budget=0.3", "--run_dir=my-run", *NO_EXTRAS]) == 0
    if re.search(r"lightning \w+ my-labels", code):
        fit = ["fit", "--config=configs/table.yaml", "--data.path=posts.csv", "--run_dir=my-labels", *NO_EXTRAS]
        assert main(fit) == 0
        with serving(["label", "my-labels"], prepare=[start_no_learner]) as (client, _):
            _add_claim(client)


class Reader(ExitStack):
    """It keeps the ``names`` that the page's Python has made, and all that its commands have ``printed``."""

    def __init__(self, lightning):
        super().__init__()
        self._lightning = lightning
        self.names = {"__name__": "manual"}
        self.printed = ""
        feeds = self.enter_context(feed_server())
        feeds.routes["/rss.xml"] = rss(*numbered(range(30), "The river has risen by inches:"))
        self._llm = self.enter_context(LLMServer(lambda text: ("fake", "real")[len(text) % 2]))
        self._stand_ins = {FEED: f"{feeds.url}/rss.xml", LLM: self._llm.url}

    def follow(self, page):
        for block in blocks(page):
            code = block.code
            for address in set(re.findall(r"\w+://[^\s\"]+", code)):
                if not address.startswith(NEVER_FETCHED):
                    assert address in self._stand_ins, f"{address} has no stand-in"
                    code = code.replace(address, self._stand_ins[address])
            assert "localhost" not in code, "an address has no stand-in"
            if block.saved_as:
                Path(block.saved_as).write_text(code, encoding="utf-8")
            elif block.language == "python":
                exec(code, self.names)
            else:
                assert block.language == "sh", f"nothing runs this: {code}"
                for words in commands_in(code):
                    self._run(words)

    def _run(self, words):
        if "|" in words:
            pipe = words.index("|")
            piped = self._run_lightning(words[1:pipe])
            with patch("sys.stdin", io.TextIOWrapper(io.BytesIO(piped.encode()))):
                assert '"ask"' in self._run_lightning(words[pipe + 2 :])
        elif words[0] in ("lightning", "rumorsift"):
            self.printed += self._run_lightning(words[1:])
        elif words[0] == "make":
            assert re.search(rf"^{words[1]}:", (ROOT / "Makefile").read_text(encoding="utf-8"), re.MULTILINE)
        elif words != ACTIVATE:
            assert words[0] == "python", f"nothing runs {words}"
            _parse_script(words[1:])

    def _run_lightning(self, arguments):
        command = arguments[0]
        if command == "label" and "--withdraw" not in arguments:
            return _label(arguments, self._llm)
        if command == "sweep" and arguments[2].startswith("configs/sweeps/") and "--data.path" not in arguments:
            return _parse_sweep(arguments)
        if "--trainer.devices" in arguments:
            Settings(arguments[1:])
            return ""
        added = ADDED.get(command, [])
        if "-" in arguments:
            added = []
        return self._lightning(*arguments, *added).out


def _use_the_tiny_hub():
    """The page's process was forked before the variable was set."""
    sys.modules["huggingface_hub.constants"].HF_HUB_CACHE = os.environ["HF_HUB_CACHE"]


def _add_claim(client):
    run = client.get("/api/status").json()["run"]
    claim = {"tab": "t", "run": run, "fields": {"wording": "A claim", "verdict": "False"}}
    client.post("/api/claim/add", json=claim).raise_for_status()


def _label(arguments, llm):
    """Open the page, give a few labels, make a claim and download the scores."""
    if "--public-url" in arguments:  # its links lead to the proxy, which the tests of teams have
        with pytest.raises(SystemExit, match="0"):
            main([*arguments, "--print_config"])
        return ""
    with serving(arguments, prepare=[_use_the_tiny_hub, fork_the_learner]) as (client, _):
        for label in ("fake", "real") * 3:
            label_next(client, label)
        _add_claim(client)
        if "--llm.url" in arguments:
            eventually(lambda: llm.texts)
        assert "predicted" in client.get("/scores.csv").raise_for_status().text
    return ""


def _parse_sweep(arguments):
    """A shipped sweep takes long, and ``test_sweep.py`` runs each at a small size."""
    _, _, path, *options = arguments
    settings = dict(zip(options[::2], options[1::2], strict=True))
    settings.pop("--run_dir", None)
    assert Path(settings.pop("--slurm", path)).is_file()
    first_cell, *_ = read_grid(Path(path), [f"{name}={value}" for name, value in settings.items()])
    Settings(first_cell.arguments)
    return ""


class _ParsedError(Exception):
    pass


def _parse_script(arguments):
    """A benchmark takes long and needs real corpora, so it is stopped once it has taken its options."""
    if arguments[0] == "-m":
        arguments = [arguments[1].replace(".", "/") + ".py", *arguments[2:]]
    parse = argparse.ArgumentParser.parse_known_args

    def parse_and_stop(parser, *given):
        _, unknown = parse(parser, *given)
        assert not unknown
        raise _ParsedError

    with ExitStack() as stack:
        stack.enter_context(patch("argparse.ArgumentParser.parse_known_args", parse_and_stop))
        stack.enter_context(patch("sys.argv", arguments))
        stack.enter_context(patch("sys.path", [str(ROOT / "benchmarks"), *sys.path]))
        stack.enter_context(pytest.raises(_ParsedError))
        runpy.run_path(str(ROOT / arguments[0]), run_name="__main__")
