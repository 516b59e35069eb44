"""``lightning copy``."""

import itertools
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from rumorsift import ActiveLearner, Detector, KernelDetector, Random, Table
from rumorsift_core.run.scores import read_saved_scores
from tests.support import (
    CONFIGS,
    SIGKILL,
    asked,
    contents,
    eventually,
    needs_posix,
    run_child,
    start_child,
    start_process,
    table,
    table_rows,
    unpack_released,
    write_posts,
    write_rows,
)

pytestmark = pytest.mark.usefixtures("no_charts")

SECRETS = [".address", ".team.json", ".tabs.json", ".scores.xlsx", "wandb/settings", "key.pem", "batches/~$batch.xlsx"]
MODEL = "model/model.safetensors"


def files_of(folder):
    return {path.relative_to(folder).as_posix(): content for path, content in contents(folder).items()}


def is_sound(database):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.fixture
def persons_fit(quick):
    write_posts(60)
    return ["fit", *quick("table", "--data.path", "posts.csv", "--model.encoder", "null", "--active.budget", 60)]


def test_a_copy_has_the_runs_files_and_no_secret_and_goes_on_from_its_answers(lightning, persons_fit):
    lightning(*persons_fit)
    [batch] = Path("run/batches").iterdir()
    pd.read_csv(batch, dtype=str).assign(label="real").to_csv(batch, index=False)
    expected = files_of("run")
    for name in SECRETS:
        Path("run", name).parent.mkdir(exist_ok=True)
        Path("run", name).write_text("secret")
    before = files_of("run")
    lightning("copy", "run", "backups/copy")
    assert files_of("run") == before
    assert [path.name for path in Path("backups").iterdir()] == ["copy"]

    copied = files_of("backups/copy")
    assert copied.keys() == expected.keys() - {".lock"}
    assert [name for name in copied if copied[name] != expected[name]] in ([], ["labels.sqlite"])
    lightning(*persons_fit, "--run_dir", "backups/copy")
    assert table("backups/copy")["labels"].tolist() == [20, 26]


@needs_posix
def test_a_copy_is_private_and_follows_no_link_out_of_the_run(lightning, persons_fit):
    lightning(*persons_fit)
    Path("run/batches/link.csv").symlink_to(Path("posts.csv").absolute())
    Path("copy").mkdir(0o755)
    lightning("copy", "run", "copy")
    assert Path("copy").stat().st_mode & 0o777 == 0o700
    assert Path("copy/labels.sqlite").stat().st_mode & 0o777 == 0o600
    assert not Path("copy/batches/link.csv").exists()


def test_an_empty_working_folder_is_filled_and_not_replaced(lightning, persons_fit, monkeypatch):
    lightning(*persons_fit)
    Path("here").mkdir()
    monkeypatch.chdir("here")
    lightning("copy", "../run", ".")
    assert files_of(".").keys() == files_of("../run").keys() - {".lock"}


def test_the_run_can_save_whenever_the_destination_is_being_written_to(lightning, persons_fit, monkeypatch):
    lightning(*persons_fit)
    written = []

    def after_a_commit(write):
        def checked(*arguments):
            with closing(sqlite3.connect("run/labels.sqlite", timeout=0)) as ledger:
                ledger.execute("BEGIN EXCLUSIVE")
            written.append(write.__name__)
            return write(*arguments)

        return checked

    for name in ("copyfile", "copyfileobj"):
        monkeypatch.setattr(shutil, name, after_a_commit(getattr(shutil, name)))
    lightning("copy", "run", "copy")
    assert set(written) == {"copyfile", "copyfileobj"}


def test_a_copy_needs_a_run_and_a_free_place_outside_it(lightning, persons_fit):
    lightning(*persons_fit)
    write_rows(Path("mine/posts.csv"), table_rows(2))
    before = files_of(".")
    assert "There is no run in mine" in lightning("copy", "mine", "copy", status=2).err
    for destination in ("mine", "posts.csv"):
        assert "is not an empty folder" in lightning("copy", "run", destination, status=2).err
    for destination in ("run", "run/backups/copy"):
        assert "is inside run" in lightning("copy", "run", destination, status=2).err
    assert files_of(".") == before
    with closing(sqlite3.connect("run/labels.sqlite")) as ledger:
        ledger.execute("PRAGMA user_version = 99")
    assert "later rumorsift" in lightning("copy", "run", "copy", status=2).err
    assert not list(Path().glob("*copy*"))


@needs_posix
def test_a_killed_copy_leaves_no_half_of_one_and_the_next_clears_up(lightning, persons_fit):
    lightning(*persons_fit)
    assert run_child(["copy", "run", "copy"], "rumorsift_core.run.derived.DerivedFiles.publish") == -SIGKILL
    assert [path.parent.name for path in Path().glob("*/labels.sqlite")] == ["run"]
    lightning("copy", "run", "copy")
    assert [path.name for path in Path().glob("*copy*")] == ["copy"]


@needs_posix
@pytest.mark.parametrize(
    ("step", "rounds"),
    [
        ("derived.DerivedFiles.stage_weights", 1),
        ("rounds.StoredRounds.add", 1),
        ("derived.DerivedFiles.publish_last_round", 2),
    ],
)
def test_a_copy_from_the_middle_of_a_commit_holds_one_round(lightning, quick, monkeypatch, step, rounds):
    monkeypatch.setattr("rumorsift_core.run.copying.PAUSE_SECONDS", 0)
    fit = ["fit", *quick("kernel", "--active.audit", 0.2)]
    lightning(*fit, "--active.budget", 6 + 6 * rounds, "--run_dir", "expected")
    assert run_child(fit, f"rumorsift_core.run.{step}", 2) == -SIGKILL
    out = lightning("copy", "run", "copy").out
    copied = files_of("copy")
    expected = files_of("expected")
    assert copied[MODEL] == expected[MODEL]
    assert copied["predictions.csv"] == expected["predictions.csv"]
    if rounds == 2:
        assert copied[".scores.parquet"] == expected[".scores.parquet"]
    else:  # the run has only the scores of a round that it never committed
        assert ".scores.parquet" not in copied
        assert "makes them again" in out

    for run in ("copy", "run"):
        lightning(*fit, "--run_dir", run)
    assert table("copy", "predictions").equals(table("run", "predictions"))


def label_for_ever(folder):
    os.chdir(folder)
    learner = ActiveLearner(KernelDetector(None), Table("posts.csv"), Random(), run_dir="run", say=lambda _: None)
    ids = [row["id"] for row in table_rows(60)[20:]]
    for label in itertools.cycle(["fake", "real"]):
        for id_ in ids:
            learner.teach({id_: label})
            learner.refit()


@needs_posix
def test_every_copy_of_a_busy_run_is_whole(lightning, persons_fit):
    posts = pd.DataFrame(table_rows(60)).set_index("id")["text"]
    writer = start_process(label_for_ever, Path.cwd())
    try:
        eventually(Path("run/rounds.csv").exists)
        for number in range(40):
            lightning("copy", "run", f"copies/{number}")
        assert writer.is_alive()
    finally:
        writer.kill()
        writer.join()

    round_counts = set()
    for copy in Path("copies").iterdir():
        assert is_sound(copy / "labels.sqlite")
        scores = read_saved_scores(copy / ".scores.parquet")
        assert scores.attrs["round"] == table(copy)["round"].iloc[-1]
        predicted = Detector.load(copy).predict(posts[scores.index])
        assert predicted["p_fake"].tolist() == pytest.approx(scores["p_fake"].tolist(), abs=1e-3)
        round_counts.add(len(table(copy)))
    assert len(round_counts) > 3


@needs_posix
def test_a_copy_of_a_busy_stream_goes_on_to_the_same_result(lightning, encoder):
    stream = ["stream", "--config", CONFIGS / "stream.yaml", "--model.encoder", encoder]
    stream += ["--stream.first", 50, "--stream.block", 10, "--run_dir"]
    writer = start_child([*stream, "run"])
    try:
        eventually(Path("run/predictions.csv").exists)
        for number in range(10):
            lightning("copy", "run", f"copy-{number}")
            assert is_sound(f"copy-{number}/stream.sqlite")
    finally:
        writer.join(120)
        writer.kill()
    lightning(*stream, "copy-5")
    assert table("copy-5", "predictions").equals(table("run", "predictions"))


@pytest.mark.parametrize("name", ["format-1", "format-2-person", "format-4-person", "format-7-team"])
def test_a_folder_of_an_earlier_format_stays_as_it_is_and_its_copy_scores_alike(lightning, name):
    run, *_ = unpack_released(name)
    before = files_of(run)
    assert "makes them again" not in lightning("copy", run, "copy").out
    assert files_of(run) == before
    assert asked("copy").equals(asked(run))
    texts = ["The dam has burst", "The north road is open"]
    assert Detector.load("copy").predict(texts).equals(Detector.load(run).predict(texts))
    assert not Path("copy/.team.json").exists()


def test_copy_imports_no_torch():
    script = "import sys, rumorsift.cli.copy; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_run_that_begins_in_the_destination_meanwhile_is_not_replaced(lightning, persons_fit, monkeypatch):
    lightning(*persons_fit)
    Path("copy").mkdir()
    write = shutil.copyfile

    def begin_a_run(*arguments):
        Path("copy/labels.sqlite").write_text("answers")
        return write(*arguments)

    monkeypatch.setattr(shutil, "copyfile", begin_a_run)
    assert "not an empty folder" in lightning("copy", "run", "copy", status=2).err
    assert Path("copy/labels.sqlite").read_text() == "answers"
