import filecmp
import os
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pandas as pd
import psutil
import pytest

from rumorsift import ActiveLearner, Detector, InputError, KernelDetector, Table
from rumorsift.cli.experiment import Experiment
from rumorsift.cli.settings import Settings
from tests.support import (
    SIGKILL,
    asked,
    demo_rows,
    needs_posix,
    run_child,
    start_child,
    table,
    table_rows,
    write_posts,
    write_rows,
)

pytestmark = pytest.mark.usefixtures("no_charts")

ADD_ROUND = "rumorsift_core.run.rounds.StoredRounds.add"
PUBLISH_ROUND = "rumorsift_core.run.derived.DerivedFiles.publish_last_round"
WARM = ("--model.warm_start", "true")  # the hardest case: a round needs the last one's weights


def outcome(run):
    files = [Path(run, name).read_bytes() for name in ("predictions.csv", "model/model.safetensors")]
    return asked(run).to_csv(), table(run).drop(columns="seconds").to_csv(), *files


@pytest.fixture(scope="module")
def unbroken():
    return {}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trap", "call", "number"),
    [
        ("datamodules.features.cache.FeatureCache.add", 2, SIGKILL),
        ("lightning_modules.DDT.training_step", 5, SIGKILL),  # in pre-training
        ("lightning_modules.DDT.training_step", 20, SIGKILL),  # in round 1
        ("lightning_modules.DDT.training_step", 19, signal.SIGTERM),
        ("lightning_modules.DDT.training_step", 19, signal.SIGINT),
        (ADD_ROUND, 2, SIGKILL),  # weights staged, round not committed
        (PUBLISH_ROUND, 2, SIGKILL),  # committed, files not yet derived
        ("rumorsift_core.run.answers.StoredAnswers.add", 2, SIGKILL),  # picks made, oracle not yet asked
        ("rumorsift_core.run.derived.append_csv", 4, SIGKILL),  # the last round's files half written
    ],
)
@needs_posix
def test_a_killed_run_resumes_to_the_same_result(lightning, quick, unbroken, monkeypatch, trap, call, number):
    monkeypatch.setenv("RUMORSIFT_CACHE", "cache")
    if not unbroken:
        lightning("fit", *quick("demo", *WARM, run_dir="unbroken"))
        unbroken["outcome"] = outcome("unbroken")
        unbroken["cache"] = Path("cache").rename("warm").absolute()
    if "FeatureCache" not in trap:  # every other kill comes after the encoding
        monkeypatch.setenv("RUMORSIFT_CACHE", str(unbroken["cache"]))
    status = run_child(["fit", *quick("demo", *WARM)], trap, call, number)
    assert status == {SIGKILL: -number}.get(number, 130)
    lightning("fit", *quick("demo", *WARM))
    assert outcome("run") == unbroken["outcome"]


@pytest.mark.parametrize("config", ["demo", "kernel"])
def test_a_larger_budget_continues_a_run_and_a_smaller_one_changes_nothing(lightning, quick, config):
    lightning("fit", *quick(config, run_dir="whole"))
    for budget in (18, 24, 12):
        lightning("fit", *quick(config, "--active.budget", budget, run_dir=None))
    [run] = Path("runs").iterdir()
    assert run.name.startswith(f"{config}-")
    assert outcome(run) == outcome("whole")

    lightning("fit", "--config", run / "config.yaml", "--run_dir", "repeated")
    assert outcome("repeated") == outcome("whole")
    assert "rumorsift." not in (run / "config.yaml").read_text()


@needs_posix
def test_a_second_process_on_the_folder_is_refused(lightning, quick):
    first = start_child(["fit", *quick("bert")], ADD_ROUND, 1, signal.SIGSTOP)
    try:
        while first.is_alive() and psutil.Process(first.pid).status() != psutil.STATUS_STOPPED:
            time.sleep(0.05)
        assert "in use by another process" in lightning("fit", *quick("bert"), status=2).err
    finally:
        os.kill(first.pid, signal.SIGCONT)
    first.join(120)
    assert len(table("run")) == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (["--seed_everything", 1], "seed_everything is 0 there and 1 here"),
        (["--model.dropout", 0.1], "model.dropout is 0.3 there and 0.1 here"),
        (["--active.step", 1.0], "active.step is 1 there and 1.0 here"),
    ],
)
def test_other_settings_are_refused_in_a_named_folder_and_start_afresh_otherwise(lightning, quick, change, message):
    base = ["--active.step", 1, "--active.budget", 12]
    lightning("fit", *quick("bert", *base, run_dir=None))
    [run] = Path("runs").iterdir()
    assert message in lightning("fit", *quick("bert", *base, *change, run_dir=run), status=2).err
    lightning("fit", *quick("bert", *base, *change, run_dir=None))
    assert len(list(Path("runs").iterdir())) == 2


def test_data_may_move_but_not_change(lightning, quick, tmp_path):
    def arguments(name, rows):
        return quick("kernel", "--data.target", "dam", "--data.path", write_rows(tmp_path / name, rows))

    lightning("fit", *arguments("here.csv", demo_rows()))
    lightning("fit", *arguments("there.csv", demo_rows()[::-1]))
    assert "have changed" in lightning("fit", *arguments("there.csv", demo_rows()[1:]), status=2).err


def test_a_folder_of_other_files_or_of_a_later_release_is_left_alone(lightning, quick):
    Path("config.yaml").write_text("mine")
    assert "not a run's folder" in lightning("fit", *quick("bert", run_dir="."), status=2).err
    assert Path("config.yaml").read_text() == "mine"
    lightning("fit", *quick("bert"))
    with closing(sqlite3.connect("run/labels.sqlite")) as ledger:
        ledger.execute("PRAGMA user_version = 99")
    assert "later rumorsift" in lightning("fit", *quick("bert"), status=2).err


def test_times_belong_to_a_run_that_uses_them_and_to_its_model(lightning, quick, tmp_path):
    def arguments(rows):
        path = write_rows(tmp_path / "posts.csv", rows)
        return quick("kernel", "--model.use_time", "true", "--data.target", "dam", "--data.path", path)

    lightning("fit", *arguments(demo_rows()))
    last = table("run", "predictions").query("round == 2")
    posts = pd.DataFrame(demo_rows()).set_index("id").loc[last["id"]]
    predicted = Detector.load("run").predict(posts["text"], posts["created_at"])
    assert predicted["p_rumour"].tolist() == pytest.approx(last["p_rumour"].tolist(), abs=1e-3)
    moved = [row | {"created_at": "2020-01-01"} for row in demo_rows()]
    assert "have changed" in lightning("fit", *arguments(moved), status=2).err


@pytest.mark.parametrize("model", ["DDT", "BertBaseline", "KernelDetector"])
def test_default_settings_are_not_recorded_as_choices(encoder, model):
    run = Experiment(Settings(["--model", model, "--model.encoder", encoder, "--data", "Demo"]))
    assert set(run.identity.changed) == {"data", "model", "model.encoder", "model.revision"}


@pytest.mark.slow
@needs_posix
@pytest.mark.parametrize("opener", ["stories", "predict"])
def test_opening_a_folder_finishes_a_commit_that_a_kill_cut_short(lightning, opener):
    rows = table_rows(60)
    write_rows(Path("all.csv"), rows)
    stories = ["stories", "posts.csv", "--model.encoder", "null", "--run_dir"]
    for labels in (10, 40):
        write_rows(Path("posts.csv"), [*rows[:labels], *(row | {"label": ""} for row in rows[labels:])])
        lightning(*stories, "unbroken")
        if labels == 10:
            lightning(*stories, "run")
    assert run_child([*stories, "run"], PUBLISH_ROUND, 1) == -SIGKILL
    if opener == "stories":
        lightning(*stories, "run")
    else:
        lightning("predict", "--run_dir", "run", "--input", "all.csv", "--output", "scored.csv")
    assert filecmp.cmp("run/model/model.safetensors", "unbroken/model/model.safetensors", shallow=False)
    assert not list(Path("run").glob(".round-*"))


def test_an_emptied_ledger_is_refused_and_the_last_copy_of_the_answers_stays(lightning, quick):
    write_posts(40)
    command = ["fit", *quick("table", "--data.path", "posts.csv", "--model.encoder", "null")]
    lightning(*command)
    scores = Path("run/scores.csv").read_bytes()
    Path("run/labels.sqlite").write_bytes(b"")
    assert "labels.sqlite is empty" in lightning(*command, status=2).err
    with pytest.raises(InputError, match="is empty"):
        ActiveLearner(KernelDetector(None), Table("posts.csv"), run_dir="run")
    assert Path("run/scores.csv").read_bytes() == scores
