"""No command replaces a run's input, or a file that the user did not name and rumorsift did not write."""

import os
import shutil
import signal
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import psutil
import pytest

from rumorsift import Detector
from tests.support import (
    CONFIGS,
    DEMO_POSTS,
    contents,
    eventually,
    needs_posix,
    read_rows,
    run_child,
    start_child,
    table_rows,
    unpack_released,
    write_rows,
)

pytestmark = pytest.mark.usefixtures("no_charts")

PARTLY_LABELLED = [row | {"label": row["label"] * (n < 30)} for n, row in enumerate(table_rows(60))]
SCORING = "rumorsift.learner.detector.Detector.score"


@pytest.fixture
def refused(lightning):
    """Run a command that must say one line and change nothing, and return the line."""

    def run(*arguments):
        before = contents()
        [line] = lightning(*arguments, status=2).err.splitlines()
        assert contents() == before
        return line

    return run


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.fixture
def run():
    return unpack_released("format-2")[0]


@pytest.fixture
def predict(run):
    return ["predict", "--run_dir", run, "--input", DEMO_POSTS, "--output"]


@pytest.fixture
def stream(encoder):
    write_rows(Path("timed.csv"), [row | {"time": 1_700_000_000 + n} for n, row in enumerate(table_rows(40))])
    small = ["--model.encoder", encoder, "--stream.first", 20, "--run_dir", "runs/stream"]
    return ["stream", "--config", CONFIGS / "stream.yaml", *small, "--data", "Table", "--data.path"]


@pytest.mark.parametrize("name", ["run/scores.csv", "link.csv"])
@needs_posix
def test_fit_refuses_an_input_that_it_would_replace(lightning, refused, quick, name):
    write_rows(Path("posts.csv"), PARTLY_LABELLED)
    lightning("fit", *quick("table", "--data.path", "posts.csv"))
    Path("link.csv").symlink_to("run/scores.csv")
    assert "replace its own input" in refused("fit", *quick("table", "--data.path", name))


def test_a_streams_input_and_files_are_safe_too(lightning, refused, stream, predict):
    lightning(*stream, "timed.csv")
    assert "input of the run" in refused(*predict, "timed.csv")
    assert "belongs to its run" in refused(*predict, "runs/stream/predictions.csv")
    shutil.copy("timed.csv", "runs/stream/predictions.csv")
    assert "replace its own input" in refused(*stream, "runs/stream/predictions.csv")


@pytest.mark.parametrize(
    ("mine", "options"),
    [
        ("posts.csv", ["--output", "posts.html"]),
        ("posts-curves.csv", ["--output", "posts.html"]),
        ("report.html", []),
        ("report.csv", []),
    ],
)
@pytest.mark.usefixtures("run")
def test_report_keeps_a_file_that_the_user_did_not_name(refused, mine, options):
    Path(mine).write_text("data,strategy\nmine,mine\n")
    assert f"would replace {mine}" in refused("report", "runs", *options)


def test_report_keeps_a_runs_own_files(lightning, refused, run, monkeypatch):
    monkeypatch.chdir(run)
    for options in ([], ["--output", "report.html"], ["--output", "rounds.html"], ["--output", "scores.html"]):
        assert "belongs to its run" in refused("report", ".", *options)
    assert "Report: compared.html" in lightning("report", ".", "--output", "compared.html").out


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
@needs_posix
def test_report_replaces_what_any_release_wrote_and_keeps_its_permissions(lightning, release):
    unpack_released("comparisons")
    written = contents(f"runs/{release}")
    for path in written:
        shutil.copy(path, path.name)
        Path(path.name).chmod(0o600)
    unpack_released("format-2")
    for _ in range(2):
        lightning("report", "runs")
    assert [(Path(path.name).read_bytes() != old, mode(path.name)) for path, old in written.items()] == [
        (True, 0o600)
    ] * 3


@needs_posix
def test_predict_keeps_the_table_however_it_is_named(lightning, refused, quick, predict, monkeypatch, tmp_path):
    write_rows(Path("data/posts.csv"), PARTLY_LABELLED)
    oracle = ["--active.oracle", "FileOracle", "--active.oracle.folder", "team"]
    lightning("fit", *quick("table", "--data.path", "data/posts.csv", *oracle, run_dir="deep/down/run"))
    answers = shutil.copy(next(Path("team").iterdir()), "team/anna.csv")
    Path("link.csv").symlink_to("data/posts.csv")
    Path("config.csv").symlink_to("deep/down/run/config.yaml")
    monkeypatch.chdir("data")
    for folder in ("../deep/down/run", "../deep/down/run/model"):
        command = ["predict", "--run_dir", folder, "--input", DEMO_POSTS, "--output"]
        for name in ("posts.csv", "../link.csv", tmp_path / "data/posts.csv"):
            assert "input of the run" in refused(*command, name)
    assert "batches and answers" in refused(*command, f"../{answers}")
    assert "belongs to its run" in refused(*command, "../config.csv")


@needs_posix
def test_predict_keeps_the_files_of_another_run_that_has_been_moved(lightning, refused, predict, data_folder):
    unpack_released("format-2-person")
    [other] = Path("runs").glob("posts-*")
    assert "input of the run" in refused(*predict, "posts.csv")
    for path in (other / "scores.csv", next(other.glob("batches/*")), other / "batches/new.csv"):
        assert "belongs to its run" in refused(*predict, path)
    Path("corpus.csv").symlink_to(data_folder / "pheme/pheme.csv")
    assert "a corpus" in refused(*predict, "corpus.csv")
    for _ in range(2):
        lightning(*predict, other / "posts.csv")
    assert len(read_rows(other / "posts.csv")) == 360


def test_label_studios_setup_gains_a_class_while_the_batch_stays_the_same(lightning, quick):
    write_rows(Path("posts.csv"), table_rows(30, labelled=False))
    oracle = ["--active.oracle", "FileOracle", "--active.oracle.format", "label-studio"]
    for classes in ("fake,real", "fake,real,satire"):
        lightning("fit", *quick("table", "--data.path", "posts.csv", "--data.classes", classes, *oracle))
    assert len(list(Path("run/batches").glob("batch-*"))) == 1
    assert "satire" in Path("run/batches/label-studio.xml").read_text()


def test_a_users_label_studio_setup_stays(lightning, quick):
    write_rows(Path("posts.csv"), PARTLY_LABELLED)
    oracle = [
        "--active.oracle",
        "FileOracle",
        "--active.oracle.format",
        "label-studio",
        "--active.oracle.folder",
        "team",
    ]
    command = ["fit", *quick("table", "--data.path", "posts.csv", *oracle)]
    setup = Path("team/label-studio.xml")
    lightning(*command)
    lightning(*command, "--data.classes", 'fake,real,"satire"')
    assert "satire" in setup.read_text()
    mine = setup.read_text().replace("<Choice value", '<Choice hotkey="f" value', 1)
    setup.write_text(mine)
    assert f"Kept your {setup}" in lightning(*command, "--run_dir", "another", "--seed_everything", 1).out
    assert setup.read_text() == mine
    [written] = Path("team").glob("batch-*.xml")
    assert '<Choice value="fake"/>' in written.read_text()


@needs_posix
def test_a_runs_files_keep_their_permissions_and_its_folder_the_users_drafts(lightning, quick):
    lightning("fit", *quick("kernel", "--active.budget", 12))
    left = Path(f"run/.scores.csv.{'0a' * 16}.draft")
    for path in (Path("run/.notes.v2.draft"), left):
        path.write_text("words")
    kept = [path for path in contents("run") if path != left]
    for path in kept:
        path.chmod(0o640)
    lightning("fit", *quick("kernel", "--active.budget", 18))
    assert {path: mode(path) for path in contents("run")} == dict.fromkeys(kept, 0o640)


@pytest.mark.parametrize("before", [0o600, 0o444, 0o664])
@needs_posix
def test_a_draft_is_never_more_open_than_the_file(lightning, predict, monkeypatch, before):
    output = Path("out.csv")
    seen = set()
    score = Detector.score

    def noting_the_drafts(*arguments):
        seen.update(map(mode, Path().glob(".*.draft")))
        return score(*arguments)

    output.touch()
    output.chmod(before)
    if os.geteuid() == 0:
        os.chown(output, 1234, 5678)
    owner = output.stat()[4:6]
    monkeypatch.setattr(Detector, "score", noting_the_drafts)
    lightning(*predict, output)
    assert (seen, mode(output), output.stat()[4:6]) == ({0o600}, before, owner)


@needs_posix
def test_a_named_link_is_followed_and_a_pipe_is_written_to(lightning, refused, predict):
    Path("latest.tsv").symlink_to("results/first")
    lightning(*predict, "latest.tsv")
    assert Path("latest.tsv").is_symlink()
    assert len(pd.read_csv("results/first", sep="\t")) == 360

    os.mkfifo("pipe.tsv")
    held = os.open("pipe.tsv", os.O_RDWR)  # so that the reader ends even if nothing comes
    with Path("pipe.tsv").open() as pipe, ThreadPoolExecutor() as reader:
        received = reader.submit(pipe.read)
        try:
            lightning(*predict, "pipe.tsv")
        finally:
            os.close(held)
        assert received.result() == Path("results/first").read_text()
    Path("folder.csv").mkdir()
    assert "folder.csv" in refused(*predict, "folder.csv")


@needs_posix
def test_a_link_in_a_runs_folder_does_not_lead_to_the_users_file(lightning, run):
    Path("mine.csv").write_text("mine")
    (run / "rounds.csv").unlink()
    (run / "rounds.csv").symlink_to(Path("mine.csv").absolute())
    lightning("fit", "--config", run / "config.yaml", "--run_dir", run, "--tsne", "false")
    assert Path("mine.csv").read_text() == "mine"


@needs_posix
def test_a_killed_writers_draft_goes_and_a_live_ones_stays(lightning, predict):
    live = start_child([*predict, "out.csv"], SCORING, 1, signal.SIGSTOP)
    try:
        eventually(lambda: psutil.Process(live.pid).status() == psutil.STATUS_STOPPED)
        live_drafts = set(Path().glob(".*"))
        assert run_child([*predict, "killed.csv"], SCORING) == -signal.SIGKILL
        assert set(Path().glob(".*")) > live_drafts
        lightning(*predict, "out.csv")
        assert set(Path().glob(".*")) == live_drafts
    finally:
        os.kill(live.pid, signal.SIGCONT)
        live.join(120)
    assert (live.exitcode, len(read_rows("out.csv")), list(Path().glob(".*"))) == (0, 360, [])
