"""Real processes over loopback, started as users start them."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest
import torch

from datamodules.batches import Batches, Share
from tests.llm_server import LLMServer
from tests.support import CONFIGS, asked, eventually, free_port, needs_linux, start_child, table, table_rows, write_rows

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_charts")]

LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1"}
TWO = ["--trainer.accelerator", "cpu", "--trainer.devices", 2]


@pytest.fixture
def start():
    started = []

    def launch(*arguments):
        environment = os.environ | LOOPBACK
        command = [sys.executable, "-m", "rumorsift", *map(str, arguments)]
        started.append(
            psutil.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        )
        return started[-1]

    yield launch
    for process in started:
        if process.poll() is None:
            process.kill()


def finished(process):
    out, err = process.communicate(timeout=240)
    assert process.returncode == 0, err
    return out


def on_two_nodes(*arguments):
    """Run a command as two one-process nodes, and return what each printed."""
    meeting = LOOPBACK | {"MASTER_PORT": str(free_port())}
    command = [*arguments, "--trainer.num_nodes", 2]
    nodes = [start_child(command, NODE_RANK=rank, CHILD_OUTPUT=f"node-{rank}", **meeting) for rank in "01"]
    for node in nodes:
        node.join(120)
        node.kill()
    assert [node.exitcode for node in nodes] == [0, 0]
    return [Path(f"node-{rank}").read_text() for rank in "01"]


def assert_each_test_post_is_scored_once(run, alone):
    columns = ["round", "id"]
    assert table(run, "predictions")[columns].equals(table(alone, "predictions")[columns])
    assert table(run)["labels"].equals(table(alone)["labels"])
    assert asked(run)["id"].is_unique


@needs_linux
def test_two_processes_end_when_one_is_killed_and_resume_in_a_batch_script(lightning, quick, start, monkeypatch):
    # The last round has one post to choose from, and one training batch has a single post.
    whole_pool = ["--active.initial", 1, "--active.step", 47, "--active.budget", 1.0, "--model.trainable_layers", 1]
    whole_pool += ["--trainer.max_epochs", 8]
    lightning("fit", *quick("demo", *whole_pool, run_dir="alone"))
    monkeypatch.setenv("RUMORSIFT_CACHE", "cache")
    job = start("fit", *quick("demo", *whole_pool, *TWO))
    eventually(lambda: Path("run/rounds.csv").exists() or job.poll() is not None)
    [other] = job.children()
    other.kill()
    assert job.wait(60) != 0
    assert len(table("run")) < 4
    assert len({path.name.partition("-")[2] for path in Path("cache").glob("*/*.arrow")}) == 2  # each rank's own

    # It resumes in a batch script, where it must start its own ranks though SLURM's variables speak of four tasks.
    for name, value in {"JOB_ID": "7", "NTASKS": "4", "PROCID": "0", "LOCALID": "0", "NODEID": "0"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert finished(start("fit", *quick("demo", *whole_pool, *TWO))).count("Report:") == 1
    assert table("run")["labels"].tolist() == [1, 48, 95, 96]
    assert_each_test_post_is_scored_once("run", "alone")


@needs_linux
def test_two_nodes_pick_what_one_process_does_for_a_fixed_model(lightning, quick):
    # Tiny scoring batches, so that each node scores a part, and a model that training leaves as it is.
    Path("small.py").write_text(
        "from rumorsift import DDT\n"
        "class Small(DDT):\n"
        "    scoring_batch_size = 5\n"
        "    def configure_optimizers(self):\n"
        "        return self.adam(0.0, {})\n"
    )
    fixed = ["--model", "small.Small", "--model.encoder_precision", "float32", "--energy.track", "true"]
    fixed += ["--data.validation", 0.1, "--active.budget", "330 words"]
    lightning("fit", *quick("demo", *fixed, run_dir="alone"))
    first, second = on_two_nodes("fit", *quick("demo", *fixed))
    assert "sum of 2 nodes" in first
    assert second == ""
    assert asked("run").equals(asked("alone"))
    pd.testing.assert_frame_equal(table("run", "predictions"), table("alone", "predictions"), atol=1e-5)
    figures = ["labels", "words", "val_loss"]
    pd.testing.assert_frame_equal(table("run")[figures], table("alone")[figures], atol=1e-5)


@needs_linux
def test_ranks_save_and_exit_for_a_person_and_share_predict(lightning, quick):
    rows = [row | {"label": row["label"] if n < 33 else ""} for n, row in enumerate(table_rows(60))]
    source = ["--data", "Table", "--data.path", write_rows(Path("posts.csv"), rows), "--model.batch_size", 11]
    options = [*source, "--model.trainable_layers", "all", "--model.dropout", 0, "--energy.track", "true"]
    out, _ = on_two_nodes("fit", *quick("bert", *options))
    assert "Waiting for 6 labels" in out
    assert len(list(Path("run/batches").iterdir())) == 1

    scoring = ["predict", "--run_dir", "run", "--input", "posts.csv", "--output"]
    lightning(*scoring, "one.csv")
    assert "".join(on_two_nodes(*scoring, "two.csv")).count("Scored 60 posts") == 1
    pd.testing.assert_frame_equal(pd.read_csv("two.csv"), pd.read_csv("one.csv"), atol=1e-5)


@pytest.mark.parametrize(("posts", "ranks"), [(1, 3), (10, 3), (23, 4)])
def test_the_ranks_weighted_means_are_the_whole_batchs_mean(posts, ranks):
    values = torch.arange(posts).float() ** 2
    whole = Batches({"x": values}, torch.arange(posts), 8, shuffle=True)
    steps = list(zip(*(whole.shared(Share(rank, ranks, 7)) for rank in range(ranks)), strict=True))
    real = [torch.cat([part["x"] for part in step if part["weight"]]) for step in steps]
    assert torch.cat(real).sort().values.equal(values)
    for step, batch in zip(steps, real, strict=True):
        assert sum(part["weight"] * part["x"].mean() for part in step) / ranks == pytest.approx(batch.mean())


@needs_linux
def test_only_the_first_rank_asks_an_llm(start, monkeypatch, tmp_path):
    monkeypatch.setenv("RUMORSIFT_CACHE", str(tmp_path / "cache"))
    rows = table_rows(50)
    write_rows(Path("posts.csv"), rows[:40])
    write_rows(Path("new.csv"), rows[40:])
    labels = {row["text"]: row["label"] for row in rows}
    fit = ["fit", "--config", CONFIGS / "table.yaml", "--data.path", "posts.csv", "--model.encoder", "null"]
    fit += ["--active.budget", 20, "--tsne", "false", "--llm.model", "mock", "--llm.question", "Is it false?"]
    predict = ["predict", "--input", "new.csv", "--output", "scores.csv"]
    with LLMServer(labels.get) as server:
        for command, count in ((fit, 40), (predict, 10)):
            out = finished(start(*command, *TWO, "--run_dir", "run", "--llm.url", server.url))
            assert out.count("will go to") == 1 and f"Calls to mock: {count}." in out
    assert sorted(server.texts) == sorted(labels)


@needs_linux
def test_each_rank_has_the_ids_and_texts_of_its_posts():
    arguments = ["--model", "tests.rumorsift.test_own_features.Knowing", "--data", "Demo", "--trainer.max_epochs", 1]
    arguments += ["--active.budget", 18, "--energy.track", "false", "--tsne", "false", "--run_dir", "run"]
    on_two_nodes("fit", *arguments)
    assert table("run")["labels"].tolist() == [12, 18]
