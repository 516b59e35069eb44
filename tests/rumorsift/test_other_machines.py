"""What Windows and other versions of Python do differently, simulated."""

import builtins
import io
import multiprocessing
import ntpath
import os
import sqlite3
import sys
import tomllib
from contextlib import closing
from pathlib import Path, PureWindowsPath

import psutil
import pytest
from packaging.requirements import Requirement

from rumorsift.cli.main import main
from rumorsift.processes import end_with_parent
from rumorsift_core.run.ledger import Ledger
from tests.support import (
    ROOT,
    eventually,
    has_ended,
    needs_posix,
    start_process,
    table_rows,
    unpack_released,
    write_rows,
)

pytestmark = pytest.mark.usefixtures("no_charts")

CLASSES = {"fake": "фейк", "real": "правда"}


def test_a_table_on_another_drive_gets_one_folder(lightning, quick, monkeypatch):
    posts = write_rows(Path("posts.csv"), table_rows(40, labelled=False)).resolve()
    relpath = os.path.relpath

    def across_drives(path, *more):
        if path == posts:
            return ntpath.relpath(r"D:\posts.csv", r"C:\work")
        return relpath(path, *more)

    monkeypatch.setattr(os.path, "relpath", across_drives)
    for name in (posts, posts.name):
        lightning("fit", *quick("table", "--data.path", name, "--data.classes", "fake,real", run_dir=None))
    assert len(list(Path("runs").glob("posts-*/labels.sqlite"))) == 1


@needs_posix
def test_a_ledger_opens_on_a_network_share():
    class Shared(PureWindowsPath):
        def absolute(self):
            return self

    path = Shared(r"\\server\share\мітки 100% #1?\labels.sqlite")
    with closing(Ledger(path, create=True)):
        assert [file.name for file in Path().iterdir()] == [str(path)]  # here, backslashes are part of the name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_code_page_spoils_neither_yaml_nor_redirected_output(quick, monkeypatch, encoding):
    write_rows(Path("дописи.csv"), [{"текст": row["text"], "label": CLASSES[row["label"]]} for row in table_rows(60)])
    Path("mine.yaml").write_text("data: {init_args: {path: дописи.csv, text: текст}}", encoding=encoding)
    Path("part.yaml").write_text("init_args: {positive: фейк}", encoding=encoding)
    real_open = io.open

    def open_in_cp1252(file, mode="r", buffering=-1, encoding=None, *more, **options):
        if "b" not in mode and encoding in (None, "locale"):
            encoding = "cp1252"
        return real_open(file, mode, buffering, encoding, *more, **options)

    for module in (builtins, io):
        monkeypatch.setattr(module, "open", open_in_cp1252)
    printed = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed, "cp1252"))
    arguments = quick("table", "--config", "mine.yaml", "--data", "part.yaml", "--active.budget", 12)
    assert main(["fit", *map(str, arguments)]) == 0
    assert main(["predict", "--run_dir", "run", "--input", "дописи.csv", "--output", "out.csv"]) == 0
    assert main(["test", "--run_dir", "run"]) == 0
    assert all(word in printed.getvalue().decode() for word in ("дописи.csv", "правда"))


def test_a_config_in_a_code_page_gets_one_line(lightning, quick):
    Path("mine.yaml").write_text("data: {init_args: {target: київ}}", encoding="cp1251")
    [line] = lightning("fit", *quick("demo", "--config", "mine.yaml"), status=2).err.splitlines()
    assert "mine.yaml is not in UTF-8" in line


def follow_parent_as_on_windows():
    parent = os.getppid()
    os.getppid = lambda: parent
    end_with_parent()
    Path("pid").write_text(str(os.getpid()))
    os.read(os.pipe()[0], 1)


def start_a_worker():
    worker = multiprocessing.get_context("fork").Process(target=follow_parent_as_on_windows)
    worker.start()
    worker.join()


def start_a_rank_through_a_launcher():
    os.environ["RUMORSIFT_STARTER"] = str(os.getpid())
    multiprocessing.parent_process = lambda: None
    if not os.fork() and not os.fork():
        follow_parent_as_on_windows()
    os.wait()
    os._exit(0)


@pytest.mark.parametrize("start", [start_a_worker, start_a_rank_through_a_launcher])
def test_a_child_ends_with_its_parent_though_it_keeps_the_parents_id(start):
    parent = start_process(start)
    try:
        child = psutil.Process(int(eventually(lambda: Path("pid").exists() and Path("pid").read_text())))
        assert not has_ended(child)
    finally:
        parent.kill()
    try:
        assert eventually(lambda: has_ended(child), 30)
    finally:
        if not has_ended(child):
            child.kill()


def test_sqlite_gets_its_options_by_keyword_as_python_3_15_requires(lightning, monkeypatch):
    unpack_released("format-2")
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda database, /, **options: connect(database, **options))
    assert "Report" in lightning("report", "runs").out


def test_the_river_that_cannot_import_its_drift_module_is_never_installed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    [river] = [package for package in map(Requirement, project["dependencies"]) if package.name == "river"]
    assert list(river.specifier.filter(["0.25.0", "0.26.0", "0.26.1"])) == ["0.25.0", "0.26.1"]
