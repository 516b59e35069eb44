"""Helpers that tests share, and that their child processes can import."""

import csv
import multiprocessing
import os
import pkgutil
import re
import shutil
import signal
import socket
import sqlite3
import sys
import tarfile
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import httpx
import pandas as pd
import psutil

from datamodules.storage import RESOURCES
from rumorsift.cli.main import main

ROOT = Path(__file__).parents[1]
CONFIGS = ROOT / "configs"
DEMO_POSTS = RESOURCES / "demo_posts.csv"

# Real processes that can be killed, without the seconds that each would spend on imports.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["tests.support", "tests.startup.preload"])


def demo_rows():
    with DEMO_POSTS.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows, **dialect):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def unpack_released(name):
    """Unpack an archive of ``tests/released`` into the working folder, and return its runs."""
    with tarfile.open(ROOT / f"tests/released/{name}.tar.xz") as files:
        files.extractall(filter="data")
    return sorted(Path("runs").iterdir())


def asked(run):
    with closing(sqlite3.connect(Path(run) / "labels.sqlite")) as ledger:
        return pd.read_sql("SELECT id, label, origin, round, strategy FROM labels ORDER BY entry", ledger)


def table(run, name="rounds"):
    return pd.read_csv(Path(run) / f"{name}.csv", dtype={"id": str})


def start_child(arguments, trap=None, call=1, number=signal.SIGKILL, prepare=(), **environment):
    """Run the command line in a process that signals itself on the given call of the function named by ``trap``.

    It first calls the steps in ``prepare``. What it prints goes to the file that ``CHILD_OUTPUT`` names, if any.
    """
    arguments = [str(argument) for argument in arguments]
    child = processes.Process(
        target=_child, args=(os.environ | environment, Path.cwd(), arguments, trap, call, number, prepare)
    )
    child.start()
    return child


def run_child(*arguments, **options):
    child = start_child(*arguments, **options)
    child.join(120)
    return child.exitcode


def _child(environment, folder, arguments, trap, call, number, prepare):
    os.environ.update(environment)
    os.chdir(folder)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job inherits it as ignored
    for step in prepare:
        step()
    if "CHILD_OUTPUT" in environment:
        sys.stdout = Path(environment["CHILD_OUTPUT"]).open("w")  # noqa: SIM115
    if trap:
        owner, _, name = trap.rpartition(".")
        owner = pkgutil.resolve_name(owner)
        original, calls = getattr(owner, name), iter(range(1, 10**9))

        def trapped(*args, **kwargs):
            if next(calls) == call:
                os.kill(os.getpid(), number)
            return original(*args, **kwargs)

        setattr(owner, name, trapped)
    sys.exit(main(arguments))


def table_rows(count=120, labelled=True):
    """Demo posts as a user's table, with long ids."""
    return [
        {"id": str(552783238415265792 + n), "text": row["text"]}
        | ({"label": "fake" if row["label"] == "rumour" else "real"} if labelled else {})
        for n, row in enumerate(demo_rows()[:count])
    ]


def read_rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(check, seconds=120):
    """Return the check's first true result."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.1)
    return result


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def open_browser(driver):
    quiet = ["--disable-background-networking", "--disable-component-update"]
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    return driver.chromium.launch(executable_path=shutil.which("chromium"), args=[*quiet, only_loopback])


def start_no_learner():
    """A step for ``prepare`` that saves a page's test the seconds of that process's imports."""
    multiprocessing.get_context("spawn").Process.start = lambda _: None


def fork_the_learner():
    """A step for ``prepare`` that gives a page a real learner without those seconds, where its start is not tested."""
    spawn, fork = map(multiprocessing.get_context, ("spawn", "fork"))
    spawn.Process = fork.Process


def break_the_learners_start():
    """A step for ``prepare`` after which that process exits before it has read its arguments."""
    multiprocessing.set_executable(shutil.which("false"))


@contextmanager
def serving(command, port=0, verify=False, **options):
    """Run a label command, and end it with SIGKILL. Yield a client of the first printed address, and its process.

    The client's ``teammates`` are the clients of all the addresses, by name.
    """
    with tempfile.NamedTemporaryFile() as output, ExitStack() as clients:
        child = start_child(
            [*command, *(["--port", port] if port is not None else [])], CHILD_OUTPUT=output.name, **options
        )

        def connect(address):
            return clients.enter_context(httpx.Client(base_url=address, timeout=120, trust_env=False, verify=verify))

        def printed():
            assert child.is_alive()
            return re.findall(r"^(\w+):? (http\S+)\n", Path(output.name).read_text(), re.MULTILINE)

        try:
            client, *_ = (teammates := {name: connect(address) for name, address in eventually(printed)}).values()
            client.teammates = teammates
            client.get("/api/status").raise_for_status()
            yield client, psutil.Process(child.pid)
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in (*psutil.Process(child.pid).children(), child):
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
            child.join()
