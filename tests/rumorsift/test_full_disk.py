"""A full disk, simulated by a limit on the size of files, or on a database's pages."""

import os
import pkgutil
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from rumorsift_core.run.answers import Answer
from rumorsift_core.run.ledger import Ledger
from tests.support import CONFIGS, DEMO_POSTS, asked, room_for, table, table_rows, unpack_released, write_rows

pytestmark = pytest.mark.usefixtures("no_charts")


@contextmanager
def no_more_pages(ledger):
    ledger.connection.execute("PRAGMA max_page_count = 1")
    yield
    ledger.connection.execute("PRAGMA max_page_count = 100000")


@pytest.mark.parametrize(
    "full",
    [no_more_pages, lambda ledger: room_for(0), lambda ledger: room_for(ledger.path.stat().st_size)],
    ids=["statement", "journal", "commit"],
)
def test_a_ledger_that_cannot_grow_names_its_file_and_goes_on(full):
    answer = Answer("fake", "query", "page", None)
    with closing(Ledger(Path("labels.sqlite"), create=True)) as ledger:
        ledger.answers.add({"first": answer})
        with full(ledger), pytest.raises(OSError, match=r"^labels.sqlite could not be .*disk"):
            ledger.answers.add(dict.fromkeys(map(str, range(1000)), answer))
        ledger.answers.add({"second": answer})
        assert list(ledger.answers.labels()) == ["first", "second"]


@pytest.fixture
def fills_up(lightning, monkeypatch):
    """Run a command whose disk is full during one call of a function, and then run it again."""

    def run(arguments, trap, call, file):
        owner, _, name = trap.rpartition(".")
        original = getattr(pkgutil.resolve_name(owner), name)
        calls = iter(range(1, 10**9))

        def trapped(*args, **kwargs):
            if next(calls) != call:
                return original(*args, **kwargs)
            with room_for(16):
                return original(*args, **kwargs)

        monkeypatch.setattr(trap, trapped)
        [line] = lightning(*arguments, status=2).err.splitlines()
        assert f"{file} could not be" in line
        assert not list(Path().rglob(".*.draft*"))
        lightning(*arguments)

    return run


@pytest.fixture(scope="module")
def unbroken():
    return []


@pytest.mark.parametrize(
    ("trap", "call", "file"),
    [
        ("rumorsift_core.database.Record.__init__", 1, "run/labels.sqlite"),
        ("rumorsift_core.run.rounds.StoredRounds.add", 2, "run/labels.sqlite"),
        ("rumorsift_core.run.derived.write_config", 1, "run/config.yaml"),
        ("datamodules.features.cache.FeatureCache.add", 1, ".arrow"),
        ("rumorsift_core.run.derived.write_weights", 2, "run/.round-1.safetensors"),
        ("rumorsift_core.run.derived.append_csv", 2, "run/predictions.csv"),
        ("pytorch_lightning.Trainer.save_checkpoint", 2, "run/round-1"),
        ("rumorsift.cli.experiment.write_run_report", 1, "run/report.html"),
    ],
)
def test_fit_says_one_line_and_goes_on_to_the_same_result(
    lightning, quick, fills_up, unbroken, monkeypatch, trap, call, file
):
    def outcome(run):
        return [asked(run).to_csv(), table(run, "predictions").to_csv(), Path(run, "report.html").exists()]

    arguments = ["fit", *quick("kernel", "--active.budget", 18, "--trainer.callbacks+", "ModelCheckpoint")]
    if not unbroken:
        lightning(*arguments, "--run_dir", "unbroken")
        unbroken += outcome("unbroken")
    if file == ".arrow":
        monkeypatch.setenv("RUMORSIFT_CACHE", "cache")
    fills_up(arguments, trap, call, file)
    assert outcome("run") == unbroken


@pytest.mark.parametrize(
    ("trap", "file"),
    [
        ("rumorsift_core.run.derived.write_saved_scores", "parquet"),
        ("rumorsift.oracles.files.write_setup", "studio.xml"),
        ("rumorsift.oracles.files.write_tasks", ".json"),
    ],
)
def test_a_persons_run_still_gets_its_batch_and_scores(quick, fills_up, trap, file):
    write_rows(Path("posts.csv"), [row | {"label": row["label"] * (n < 30)} for n, row in enumerate(table_rows(60))])
    oracle = ["--active.oracle", "FileOracle", "--active.oracle.format", "label-studio"]
    fills_up(["fit", *quick("table", "--data.path", "posts.csv", *oracle)], trap, 1, file)
    assert sorted(path.suffix for path in Path("run/batches").iterdir()) == [".json", ".xml"]
    assert len(table("run", "scores")) == 60


def test_a_stream_goes_on_from_its_journal(lightning, encoder, fills_up):
    arguments = ["stream", "--config", CONFIGS / "stream.yaml", "--model.encoder", encoder, "--stream.first", 50]
    arguments += ["--stream.block", 30, "--stream.stop_after", 110]
    fills_up([*arguments, "--run_dir", "run"], "rumorsift_core.run.journal.Journal.add", 2, "run/stream.sqlite")
    lightning(*arguments, "--run_dir", "unbroken")
    assert table("run", "predictions").equals(table("unbroken", "predictions"))


def test_predict_and_report_keep_their_earlier_output(lightning):
    run, *_ = unpack_released("format-2")
    lightning("copy", run, "run")  # reading an earlier format takes room too
    for *command, name in (
        ["predict", "--run_dir", "run", "--input", DEMO_POSTS, "--output", "out.jsonl"],
        ["report", "run", "--output", "out.html"],
    ):
        Path(name).write_text("earlier")
        with room_for(1000):
            [line] = lightning(*command, name, status=2).err.splitlines()
        assert f"{name} could not be saved" in line
        assert Path(name).read_text() == "earlier"


def test_a_copy_that_does_not_fit_leaves_nothing(lightning):
    run, *_ = unpack_released("format-4-person")
    with room_for(1000):
        [line] = lightning("copy", run, "backups/copy", status=2).err.splitlines()
    assert "runs/mine/labels.sqlite could not be copied to" in line
    assert not list(Path("backups").iterdir())


def test_a_ledger_that_was_left_empty_does_not_stop_a_report(lightning):
    unpack_released("format-2")
    Path("runs/new").mkdir()
    Path("runs/new/labels.sqlite").touch()
    lightning("report", "runs")
    assert f"{Path('runs/new/labels.sqlite')} is not a run" in Path("report.html").read_text()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_that_goes_to_a_full_disk_gets_one_line_too():
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "rumorsift", "init"]
        buffered = os.environ | {"PYTHONUNBUFFERED": ""}
        ended = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, env=buffered)
    assert (ended.returncode, len(ended.stderr.splitlines())) == (2, 1)
