"""An LLM in runs, as the adviser and as the oracle, through the command line and Python."""

import json
import os
import signal
import time
from pathlib import Path

import pytest
import yaml
from pytorch_lightning import Trainer

from rumorsift import LLM, ActiveLearner, ActiveLearning, InputError, KernelDetector, Oracle, Table
from rumorsift.cli.own_table import OwnTableParser
from rumorsift.cli.settings import Settings
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.opening import look_up
from tests.llm_server import LLMServer, err, ramble, stall
from tests.support import CONFIGS, asked, eventually, read_rows, start_child, table_rows, write_rows

pytestmark = pytest.mark.usefixtures("no_charts")

ROWS = table_rows(60)
TRUTH = {row["text"]: row["label"] for row in ROWS}
LABELS = {row["id"]: row["label"] for row in ROWS}
QUESTION = "Answer this: is the post false?"
MEANINGS = {"fake": "it states: a false claim", "real": "anything else, such as news"}
ASKING = ["--llm.model", "mock", "--llm.question", QUESTION]
ASKING += ["--llm.classes", "; ".join(f"{name}={meaning}" for name, meaning in MEANINGS.items())]
NAME = LLM(None, "mock", QUESTION, MEANINGS).name
KEY = "sk-very-secret-key"
SMALL = ["--model.encoder", "null", "--active.initial", 8, "--active.step", 4, "--active.budget", 16]
SMALL += ["--active.settle", "null", "--energy.track", "false", "--tsne", "false"]


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setenv("RUMORSIFT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("RUMORSIFT_LLM_KEY", KEY)
    monkeypatch.setenv("RUMORSIFT_SWEEP_URL", "")  # so that it is put back
    monkeypatch.setattr("rumorsift.oracles.llm.server.FIRST_WAIT", 0.001)
    write_rows(Path("posts.csv"), ROWS)
    write_rows(Path("unlabelled.csv"), table_rows(60, labelled=False))
    with LLMServer(lambda text: TRUTH.get(text, "real")) as server:
        yield server


def fit(*extra, path="posts.csv"):
    return ["fit", "--config", CONFIGS / "table.yaml", "--data.path", path, *SMALL, *extra]


def advised(run="run"):
    query = "SELECT count(nullif(opinion, '{}')) FROM advice WHERE adviser = ?"
    return look_up(RunFolder(run), lambda ledger: ledger.value(query, NAME))


def assert_no_secret_is_stored(server):
    for path in Path().rglob("*"):
        if path.is_file():
            content = path.read_bytes()
            assert KEY.encode() not in content and f"127.0.0.1:{server.port}".encode() not in content, path


def study(**options):
    active = ActiveLearning(**({"initial": 8, "step": 4, "budget": 16, "run_dir": "run"} | options))
    model = KernelDetector(None)
    data = Table("posts.csv")
    while not active.done:
        trainer = Trainer(max_epochs=1, callbacks=[active], logger=False, enable_checkpointing=False)
        trainer.fit(model, datamodule=data)
    return active


def test_fit_takes_advice_and_its_folder_never_sends(lightning, server):
    out = lightning(*fit(*ASKING, "--llm.url", server.url, "--run_dir", "run", "--wandb.project", "p")).out
    assert f"Up to {len(TRUTH)} posts will go to 127.0.0.1, on this machine" in out
    assert f"Calls to mock: {len(TRUTH)}. Tokens: {10 * len(TRUTH)}." in out
    assert advised() == len(server.requests) == len(TRUTH)
    recorded = yaml.safe_load(Path("run/config.yaml").read_text())["llm"]
    assert recorded == {"model": "mock", "question": QUESTION, "classes": MEANINGS, "budget": None}

    again = ["fit", "--config", "run/config.yaml"]
    assert "Nothing ran" in lightning(*again, "--run_dir", "run").out
    lightning(*again, "--run_dir", "from-the-cache")
    assert asked("from-the-cache").equals(asked("run"))
    Path("run/model/model.safetensors").unlink()
    lightning("test", "--run_dir", "run")
    lightning("report", "run")
    assert "name the server as --llm.url" in lightning(*again, "--llm.question", "Is it true?", status=2).err
    assert len(server.requests) == len(TRUTH)
    assert_no_secret_is_stored(server)


def test_a_simulation_is_known_by_its_question_and_not_by_its_address(lightning, server):
    lightning(*fit(*ASKING, "--llm.url", server.url))
    assert "Nothing ran" in lightning(*fit(*ASKING, f"--llm.url={server.url}/other")).out
    [run] = Path("runs").iterdir()
    for other in ([], [*ASKING, "--llm.budget", 30], [*ASKING, "--llm.classes", "fake=false; real=true"]):
        assert "holds another run: llm." in lightning(*fit(*other, "--run_dir", run), status=2).err
    assert "llm" not in Settings([str(word) for word in fit()[1:]]).description().config


def test_a_budget_is_kept_to(lightning, server):
    assert "Up to 20 posts" in lightning(*fit(*ASKING, "--llm.url", server.url, "--llm.budget", 20)).out
    assert 10 < len(server.requests) <= 20


def test_a_table_with_no_classes_takes_the_llms(lightning, server):
    command = fit(*ASKING, "--run_dir", "run", path="unlabelled.csv")
    assert "with fake, real or skip" in lightning(*command, "--llm.url", server.url).out
    assert "Without --llm.url, mock is asked nothing more" in lightning(*command).out
    assert advised() == len(server.requests) == len(TRUTH)


def test_label_takes_all_but_the_address_from_a_config(server):
    Path("llm.yaml").write_text(json.dumps({"llm": {"model": "mock", "question": QUESTION, "classes": MEANINGS}}))
    parser = OwnTableParser("label", None)
    parser.add_argument("--run_dir")
    assert parser.parse(["unlabelled.csv", "-c", "llm.yaml"]).llm is None
    own_table = parser.parse(["unlabelled.csv", "-c", "llm.yaml", "--llm.url", server.url])
    assert own_table.llm.name == NAME
    assert own_table.fit.values["data.classes"] == ["fake", "real"]
    assert server.url not in repr(own_table.fit.arguments)


def test_slips_are_one_line_and_send_nothing(lightning, server):
    Path("llm.yaml").write_text(f"llm:\n  url: {server.url}")
    Path("grid.yaml").write_text(f"grid:\n  llm.url: [{server.url}]")
    typed = [*ASKING, "--llm.url", server.url]
    for command, message in [
        (fit(*ASKING, "--config", "llm.yaml"), "No file may name"),
        (["label", "posts.csv", "-c", "llm.yaml"], "No file may name"),
        (["sweep", "-c", "grid.yaml"], "No file may name"),
        (["label", "posts.csv", *ASKING], "each command needs it"),
        (fit("--llm.url", server.url), "--llm.model"),
        (fit("--llm.question", QUESTION), "--llm.model"),
        (fit(*typed, "--llm.classes", "rumour,other"), "has rumour, but the classes are"),
        (fit("--active.oracle", "LLM"), "The oracle LLM needs"),
        (fit(*typed, "--active.oracle", "LLM", "--llm.budget", 10), "its oracle's budget is 10"),
    ]:
        error = lightning(*command, status=2).err
        assert message in error and error.count("\n") == 1 and server.url not in error
    assert not server.requests


def test_a_killed_run_pays_for_no_post_twice(lightning, server):
    command = fit(*ASKING, "--llm.url", server.url, "--run_dir", "run")
    server.faults += [stall(0)] * 20
    server.fault = stall()
    child = start_child(command)
    eventually(lambda: len(server.requests) == 24, 30)  # each thread has saved a reply before it sends another request
    child.kill()
    child.join()
    paid = set(server.answered)
    server.fault = None
    lightning(*command)
    assert len(paid) == 20 and paid.isdisjoint(server.texts[24:])
    assert advised() == len(TRUTH)


def test_ctrl_c_does_not_wait_for_a_stalled_server(server):
    server.fault = stall()
    child = start_child(fit(*ASKING, "--llm.url", server.url))
    eventually(lambda: server.requests, 30)
    start = time.monotonic()
    os.kill(child.pid, signal.SIGINT)
    child.join(60)
    assert child.exitcode == 130 and time.monotonic() - start < 30


def test_a_run_goes_on_once_its_server_is_back(lightning, server):
    command = fit(*ASKING, "--llm.url", server.url, "--run_dir", "run", "--active.oracle", "LLM")
    server.faults += [stall(0)] * 10
    server.fault = err(503)
    assert "server is down" in lightning(*command, status=2).err
    server.fault = None
    assert "Stopped at 16 labels" in lightning(*command).out
    assert len(server.answered) == 16


def test_a_sweep_pays_once_for_all_its_seeds(lightning, server, no_run_reports):
    grid = {"seed_everything": [0, 1], "llm.model": [None, "mock"]}
    settings = {"data.path": "posts.csv", "llm.question": QUESTION, "llm.classes": MEANINGS}
    Path("grid.yaml").write_text(
        json.dumps({"config": str(CONFIGS / "table.yaml"), "settings": settings, "grid": grid})
    )
    out = lightning("sweep", "-c", "grid.yaml", "--workers", 1, *SMALL, "--llm.url", server.url).out
    assert out.startswith("Posts will go to 127.0.0.1, on this machine: up to all the posts of each run that has")
    assert sorted(advised(run) for run in Path("runs/grid").glob("table-*")) == [0, 0, len(TRUTH), len(TRUTH)]
    assert len(server.requests) == len(TRUTH)
    assert_no_secret_is_stored(server)


def test_the_oracle_answers_and_gives_no_advice(lightning, server):
    server.faults.append(ramble())
    out = lightning(*fit(*ASKING, "--llm.url", server.url, "--active.oracle", "LLM", "--run_dir", "run")).out
    assert "Up to 16 posts will go to 127.0.0.1" in out
    assert "Replies that were no class: 1." in out and "no label for 1 of its 16 questions" in out
    assert len(server.requests) == 16
    assert look_up(RunFolder("run"), lambda ledger: ledger.advice.reply_count(NAME)) == 0
    assert "An LLM gave the labels" in Path("run/report.html").read_text()
    answers = look_up(RunFolder("run"), lambda ledger: ledger.answers.labels())
    assert len(answers) == 15 and answers.items() <= LABELS.items()
    assert_no_secret_is_stored(server)


def test_one_llm_is_a_learners_adviser_and_then_a_studys_oracle(lightning, server):
    llm = LLM(server.url, "mock", QUESTION, MEANINGS)
    learner = ActiveLearner(KernelDetector(None), Table("unlabelled.csv", classes=["fake", "real"]), adviser=llm)
    learner.query(2)
    assert len(server.requests) == len(TRUTH)

    labels = study(oracle=llm).learner.run.questions.labels
    assert len(labels) == 16 and labels.items() <= LABELS.items()
    assert len(server.requests) == len(TRUTH)
    assert_no_secret_is_stored(server)
    lightning("test", "--run_dir", "run")
    with pytest.raises(InputError, match=r"llm\.question"):
        study(oracle=LLM(server.url, "mock", "Is it true?", MEANINGS))


def test_a_study_records_both_of_its_llms(lightning, server):
    adviser = LLM(server.url, "mock", QUESTION, MEANINGS)
    study(adviser=adviser, oracle=LLM(server.url, "larger", QUESTION))
    assert len(server.requests) == len(TRUTH) + 16
    lightning("test", "--run_dir", "run")
    assert "given in Python" in lightning("fit", "--config", "run/config.yaml", status=2).err
    with pytest.raises(InputError, match=r"active\.oracle\.name"):
        study(adviser=adviser, oracle=LLM(server.url, "another", QUESTION))


def test_an_oracle_is_given_the_posts_without_their_labels(server):
    given = []

    class Reader(Oracle):
        def answer_posts(self, posts):
            given.append(posts)
            return posts["text"].map(TRUTH).to_dict()

    labels = study(oracle=Reader(), run_dir=None).learner.run.questions.labels
    assert {post for posts in given for post in posts.index} == labels.keys()
    assert len(labels) == 16 and not any("label" in posts for posts in given)


def chances(path):
    return [float(row["p_fake"] or -1) for row in read_rows(path)]


def test_predict_takes_advice_from_a_column_or_from_a_named_server(lightning, server, monkeypatch):
    lightning(*fit(*ASKING, "--llm.url", server.url, "--run_dir", "run"))
    server.requests.clear()
    monkeypatch.setattr("rumorsift.cli.scored_file.CHUNK", 4)
    rows = [{"text": "", "answer": ""}]
    rows += [{"text": f"New post {number}", "answer": ["fake", "real"][number % 2]} for number in range(10)]
    server.rule = {row["text"]: row["answer"] for row in rows}.get
    write_rows(Path("plain.csv"), [{"id": number, "text": row["text"]} for number, row in enumerate(rows)])
    advised = [{"id": number, "text": row["text"], NAME: row["answer"]} for number, row in enumerate(rows)]
    write_rows(Path("advised.csv"), advised)
    for row in (advised[1], advised[9]):
        row[NAME] = "perhaps"
    write_rows(Path("partly.csv"), advised)

    def predict(name, *extra, status=0):
        return lightning("predict", "--run_dir", "run", "--input", name, "--output", "out.csv", *extra, status=status)

    assert f"no column of advice from {NAME}" in predict("plain.csv").out
    without_advice = chances("out.csv")
    assert f"{NAME} advised on 10 of the posts" in predict("advised.csv").out
    with_advice = chances("out.csv")
    gains = [after - before for before, after in zip(without_advice, with_advice, strict=True)]
    assert min(gains[1::2]) > max(gains[2::2])
    assert "neither a class nor a probability: 2, as 'perhaps'" in predict("partly.csv").out
    assert "nothing was sent" in predict("plain.csv", "--llm.url", server.url, "--llm.model", "other", status=2).err
    assert not server.requests

    predict("partly.csv", "--llm.url", server.url)
    assert sorted(server.texts) == ["New post 0", "New post 8"]
    assert chances("out.csv") == pytest.approx(with_advice)
    out = predict("plain.csv", "--llm.url", server.url, "--llm.budget", 5).out
    assert out.startswith("Up to 5 posts will go to 127.0.0.1") and f"{NAME} advised on 5 of" in out
    predict("plain.csv", "--llm.url", server.url, *ASKING)
    assert chances("out.csv") == pytest.approx(with_advice)
    assert len(server.requests) == 10
