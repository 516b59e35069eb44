"""Helpers that tests share, and that their child processes can import."""

import csv
import gettext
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
from dataclasses import is_dataclass
from functools import cache
from pathlib import Path

import httpx2
import pandas as pd
import psutil
import pytest

from datamodules.resources import RESOURCES
from rumorsift.cli.main import main

ROOT = Path(__file__).parents[1]
CONFIGS = ROOT / "configs"
DEMO_POSTS = RESOURCES / "demo_posts.csv"

IS_POSIX = os.name == "posix"
needs_posix = pytest.mark.skipif(not IS_POSIX, reason="needs POSIX's signals, links, permissions or limits")
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's loopback interface, lo")
# Windows lacks this name, and must still be able to collect the tests that it skips.
SIGKILL = getattr(signal, "SIGKILL", None)


def start_process(target, *arguments):
    """Start a real process that can be killed, without the seconds that it would spend on imports."""
    if not IS_POSIX:
        pytest.skip("needs processes that fork and take signals")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.support", "tests.startup.preload"])
    (process := context.Process(target=target, args=arguments)).start()
    return process


def cache_lookups():
    """Have libraries remember each Trainer's plug-ins, argparse's translations, and the language of a text."""
    import py3langid
    from lightning_fabric.utilities import registry

    registry.entry_points = cache(registry.entry_points)
    gettext.dgettext = cache(gettext.dgettext)
    py3langid.classify = cache(py3langid.classify)


@contextmanager
def room_for(size):
    """Simulate a full disk, by a limit on the size of this process's files."""
    resource = pytest.importorskip("resource", reason="needs POSIX's limit on the size of files")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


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


def write_posts(count):
    """Write posts.csv, in which only the first 20 posts have labels."""
    write_rows(Path("posts.csv"), table_rows(20) + table_rows(count, labelled=False)[20:])


def contents(folder="."):
    """Return every file's bytes, by its path."""
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


def zero_a_part(path):
    quarter = path.stat().st_size // 4
    with path.open("r+b") as file:
        file.seek(quarter)
        file.write(bytes(quarter))


def change_default(monkeypatch, kind, name, value):
    """Have a class take another default, as it might in a later release."""
    function = kind.__init__
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    defaults = dict(zip(reversed(names), reversed(function.__defaults__), strict=False))
    assert defaults[name] != value
    defaults[name] = value
    monkeypatch.setattr(function, "__defaults__", tuple(reversed(defaults.values())))
    if is_dataclass(kind):
        monkeypatch.setattr(kind.__dataclass_fields__[name], "default", value)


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


def start_child(arguments, trap=None, call=1, number=SIGKILL, prepare=(), **environment):
    """Run the command line in a process that signals itself on the given call of the function named by ``trap``.

    It first calls the steps in ``prepare``. What it prints goes to the file that ``CHILD_OUTPUT`` names, if any.
    """
    arguments = [str(argument) for argument in arguments]
    return start_process(_child, os.environ | environment, Path.cwd(), arguments, trap, call, number, prepare)


def run_child(*arguments, **options):
    child = start_child(*arguments, **options)
    child.join(120)
    return child.exitcode


def _child(environment, folder, arguments, trap, call, number, prepare):
    # The fork server keeps the environment in which it began, whose W&B service has ended with its test.
    os.environ.pop("WANDB_SERVICE", None)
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
    # Each window would draw its address bar's pop-ups in a process of their own, which doubles its cost.
    unused = ["WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "SpareRendererForSitePerProcess"]
    # This list replaces Playwright's, so it repeats those that would disturb a test or look for the network.
    unused += ["AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose", "HttpsUpgrades", "PaintHolding"]
    unused += ["AimEnabled", "HttpsFirstBalancedModeAutoEnable", "LensOverlay", "MediaRouter", "OptimizationHints"]
    unused += ["NetworkTimeServiceQuerying", "PreconnectToSearch", "ThirdPartyStoragePartitioning"]
    options = [*quiet, only_loopback, f"--disable-features={','.join(unused)}"]
    return driver.chromium.launch(executable_path=shutil.which("chromium"), args=options)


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
            return clients.enter_context(httpx2.Client(base_url=address, timeout=120, trust_env=False, verify=verify))

        def printed():
            assert child.is_alive()
            return re.findall(r"^(\w+):? (http\S+)\n", Path(output.name).read_text(), re.MULTILINE)

        try:
            [(_, first_address), *_] = eventually(printed)
            connect(first_address).get("/api/status").raise_for_status()
            # Only now that it answers has it printed them all.
            teammates = {name: connect(address) for name, address in printed()}
            client, *_ = teammates.values()
            client.teammates = teammates
            yield client, psutil.Process(child.pid)
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in (*psutil.Process(child.pid).children(), child):
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
            child.join()
