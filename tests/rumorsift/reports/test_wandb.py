"""What Weights & Biases is sent, and what is kept from it."""

import json
import re
import socket
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from signal import SIGINT
from typing import Any, NamedTuple

import numpy as np
import pytest
import wandb
import yaml
from sklearn.metrics import precision_recall_curve
from wandb.proto.wandb_internal_pb2 import Record

from rumorsift.reports.wandb_names import names_of
from rumorsift.reports.weights_and_biases import WeightsAndBiases
from rumorsift_core.run.facts import Sizes
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.opening import reading_ledger
from tests.read_only import run_read_only
from tests.reports import save
from tests.support import CONFIGS, asked, demo_rows, run_child, table, unpack_released, write_rows

pytestmark = pytest.mark.usefixtures("no_charts")
BLOCK = 32768
HEADER = 7


class Recording(NamedTuple):
    """What one offline record holds."""

    run: Any
    history: list
    axes: dict
    tables: dict


def records(path):
    """Read an offline run. Its file is a LevelDB log: blocks of fragments, of which kinds 1 and 4 end a record."""
    content = path.read_bytes()
    position = HEADER
    fragments = b""
    while position + HEADER <= len(content):
        if BLOCK - position % BLOCK < HEADER:
            position += BLOCK - position % BLOCK
            continue
        _, length, kind = struct.unpack_from("<IHB", content, position)
        start = position + HEADER
        position = start + length
        fragments += content[start:position]
        if kind in (1, 4):
            yield Record.FromString(fragments)
            fragments = b""


def record_files(folder):
    return sorted(Path(folder).glob("wandb/offline-run-*/*.wandb"))


def logged_values(record):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in record.history.item}


def recording_in(path):
    entries = list(records(path))
    run = next(record.run for record in entries if record.HasField("run"))
    history = [logged_values(record) for record in entries if record.HasField("history")]
    metrics = [record.metric for record in entries if record.HasField("metric")]
    axes = {metric.glob_name or metric.name: metric.step_metric for metric in metrics}
    tables = {file.name.split("_")[0]: json.loads(file.read_text()) for file in path.parent.rglob("*.table.json")}
    return Recording(run, history, axes, tables)


def recorded(folder):
    wandb.teardown()
    return [recording_in(path) for path in record_files(folder)]


def logged(recording, name):
    return [row[name] for row in recording.history if name in row]


def artifacts(folder):
    files = {}
    for path in record_files(folder):
        for record in records(path):
            files[record.artifact.type] = sorted(entry.path for entry in record.artifact.manifest.contents)
    return files


@pytest.mark.usefixtures("no_run_reports")
def test_an_experiment_is_one_run_with_labels_on_the_x_axis_and_no_text(lightning, quick):
    lightning("fit", *quick("bert", "--active.budget", 12))
    assert not list(Path().rglob("wandb"))
    for budget in (18, 24):
        lightning("fit", *quick("bert", "--wandb.project", "trial", "--active.budget", budget))
    first, second = recorded("run")
    assert first.run.run_id == second.run.run_id
    assert first.run.project == "trial"
    assert first.run.run_group.startswith("BertBaseline, Entropy, ")
    assert first.axes["round/*"] == "labels"
    history = [row for row in first.history + second.history if "labels" in row]
    assert [row["labels"] for row in history] == [12, 18, 24]
    assert [row["round/accuracy"] for row in history] == pytest.approx(table("run")["accuracy"].tolist())
    assert [row["spent/words"] for row in history] == table("run")["words"].tolist()
    tables = second.tables
    last = table("run", "predictions").query("round == 2")
    counts = {(label, predicted): count for label, predicted, count in tables["confusion"]["data"] if count}
    assert counts == last.value_counts(["label", "predicted"]).to_dict()
    curve = [row[1:] for row in tables["precision"]["data"] if row[0] == "fake"]
    expected = precision_recall_curve(last["label"], last["p_fake"], pos_label="fake")[:2]
    assert curve == [list(point) for point in zip(*expected, strict=True)]
    assert not artifacts("run").keys() & {"model", "predictions"}
    sent = b"".join(path.read_bytes() for path in Path("run/wandb").rglob("*") if path.is_file())
    assert not [row for row in demo_rows() if row["text"][:30].encode() in sent]


@pytest.mark.usefixtures("no_run_reports")
def test_a_sweep_logs_a_run_each_and_a_comparison_and_posts_on_request(lightning, quick):
    Path("grid.yaml").write_text(
        yaml.safe_dump({"config": str(CONFIGS / "bert.yaml"), "grid": {"active.strategy": ["Entropy", "Random"]}})
    )
    lightning(
        "sweep", "--config", "grid.yaml", *quick("bert", "--wandb.project", "trial", "--wandb.log_posts", "true")[2:]
    )
    groups = {}
    for folder in Path("run").glob("bert-*"):
        [recording] = recorded(folder)
        groups[recording.run.run_id] = recording.run.run_group
        assert [row[1] for row in recording.tables["queried"]["data"]] == asked(folder)["id"].tolist()[12:]
    assert sorted(group.split(", ")[1] for group in groups.values()) == ["Entropy", "Random"]
    [comparison] = recorded("run")
    tables = comparison.tables
    assert [row[1] for row in tables["comparison"]["data"]] == ["Entropy", "Random"]
    assert [row[1] for row in tables["overall"]["data"]] == ["Entropy", "Random"]
    assert "folders" not in tables["overall"]["columns"] + tables["comparison"]["columns"]
    charts = {
        path.parent.name: len(json.loads(path.read_text())["data"]) for path in Path("run/wandb").rglob("1_table*.json")
    }
    assert charts == {"curves": 2 * 3, "overall_curves": 2 * 3, "overall_differences": 3}
    assert "visualize" in str(list(records(record_files("run")[0])))


def test_report_logs_a_finished_run_once_and_its_files_on_request(lightning):
    run = unpack_released("format-3")[0]
    for more in ([], ["--wandb.log_predictions", "true"], ["--wandb.log_predictions", "true"]):
        lightning("report", run, "--wandb.project", "trial", *more)
    first, second = recorded(run)
    assert first.run.run_id == second.run.run_id
    assert second.history == []
    assert logged(first, "round/accuracy") == pytest.approx(table(run)["accuracy"].tolist())
    assert first.tables.keys() == {"confusion", "precision"}
    assert artifacts(run)["predictions"] == ["predictions.csv"]


@pytest.mark.slow
def test_a_read_only_run_is_logged_with_its_record_beside_the_report():
    [run] = unpack_released("format-5-kernel")
    options = ["--wandb.project", "trial", "--wandb.log_predictions", "true", "--output", "out/report.html"]
    assert "cannot note what W&B has had" in run_read_only(run, "report", run, *options)
    [recording] = [recording for recording in recorded("out") if recording.run.job_type != "comparison"]
    assert logged(recording, "round/accuracy") == pytest.approx(table(run)["accuracy"].tolist())
    assert artifacts("out")["predictions"] == ["predictions.csv"]


def pretend_to_be_online(monkeypatch):
    """Have the product act as it does with a key and the network, while W&B's runs still go to disk."""
    start = wandb.init
    monkeypatch.setattr(wandb, "init", lambda *arguments, **named: start(*arguments, **named | {"mode": "offline"}))
    monkeypatch.setattr(WeightsAndBiases, "_asked_mode", "online")
    monkeypatch.setattr("rumorsift.reports.weights_and_biases._has_key", lambda: True)


def test_a_run_of_the_first_release_gets_its_charts_too():
    run = unpack_released("format-1")[0]
    WeightsAndBiases("trial").log_finished(run)
    [recording] = recorded(run)
    assert recording.tables.keys() == {"confusion", "precision"}


def test_what_was_logged_only_to_disk_is_still_sent_to_the_server_with_its_energy(monkeypatch):
    save("a", "Random", 0, [0.5, 0.6])
    WeightsAndBiases("trial", offline=True).log_finished(Path("runs/a"))
    pretend_to_be_online(monkeypatch)
    for _ in range(2):
        WeightsAndBiases("trial").log_finished(Path("runs/a"))
    recordings = recorded("runs/a")
    assert len({recording.run.run_id for recording in recordings}) == 1
    assert [logged(recording, "spent/wh") for recording in recordings] == [[1, 2], [1, 2]]


def test_rounds_that_were_synced_are_not_sent_again_and_the_rest_are_sent_once(lightning, quick, monkeypatch):
    for budget in (12, 18):
        lightning("fit", *quick("kernel", "--wandb.project", "trial", "--active.budget", budget))
    wandb.teardown()
    first, second = record_files("run")
    Path(f"{first}.synced").touch()  # as 'wandb sync' does
    pretend_to_be_online(monkeypatch)
    WeightsAndBiases("trial").log_finished(Path("run"))
    assert [logged(recording, "labels") for recording in recorded("run")] == [[12], [18], [18]]
    assert Path(f"{second}.synced").exists()  # so that 'wandb sync' does not send its round again


def test_the_hosts_name_is_withheld(monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "newsroom-laptop")
    wandb.teardown()
    save("a", "Random", 0, [0.5, 0.6])
    WeightsAndBiases("trial").log_finished(Path("runs/a"))
    [recording] = recorded("runs/a")
    assert recording.run.host == ""
    assert b"newsroom-laptop" not in record_files("runs/a")[0].read_bytes()


PRIVATE_CORPUS = """
from rumorsift import Demo


class Mine(Demo):
    pass
"""


@pytest.mark.parametrize(
    "data",
    [
        ["--data", "Table", "--data.path", "posts.csv"],
        ["--data", "PHEME", "--data.path", "posts.csv", "--data.target", "harbour"],
        ["--data", "private_corpus.Mine"],
    ],
    ids=["table", "path", "class"],
)
def test_lightnings_own_logger_may_not_send_checkpoints_of_a_users_own_posts(lightning, quick, data):
    write_rows(Path("posts.csv"), demo_rows())
    Path("private_corpus.py").write_text(PRIVATE_CORPUS)
    logger = ["--trainer.logger", "WandbLogger", "--trainer.logger.log_model", "true"]
    assert "leave the logger's log_model out" in lightning("fit", *quick("kernel", *data, *logger), status=2).err


@pytest.mark.usefixtures("no_run_reports")
def test_the_export_of_a_users_own_posts_is_sent_once(lightning, quick):
    write_rows(Path("posts.csv"), demo_rows()[:60])
    log_model = ["--wandb.project", "trial", "--wandb.log_model", "true"]
    lightning("fit", *quick("table", "--data.path", "posts.csv", "--active.budget", 12), *log_model)
    lightning("report", "run", *log_model)
    assert len(recorded("run")) == 1
    assert sorted(artifacts("run")["model"]) == ["README.md", "model.json", "model.safetensors"]


def test_a_model_that_cannot_be_exported_is_only_said_to_be_kept_back(capsys):
    save("a", "Random", 0, [0.5, 0.6])
    WeightsAndBiases("trial", log_model=True).log_finished(Path("runs/a"))
    assert "is not sent to W&B: " in capsys.readouterr().out
    assert "model" not in artifacts("runs/a")


TALKATIVE = """
from rumorsift import BertBaseline


class Talkative(BertBaseline):
    def on_train_epoch_end(self):
        self.log_dict({"mine/twice": 2.0 * self.current_epoch, "labels": -1.0})
"""


@pytest.mark.usefixtures("no_run_reports")
def test_what_a_model_logs_is_sent_once_on_steps_that_go_on_across_rounds_and_a_kill(lightning, quick):
    Path("talkative.py").write_text(TALKATIVE)
    fit = ["fit", *quick("bert", "--model", "talkative.Talkative", "--data.validation", 0.1)]
    fit += ["--trainer.logger", "CSVLogger", "--trainer.logger.save_dir", "logs", "--wandb.project", "trial"]
    # Round 1 has been fitted by then, and is fitted again.
    assert run_child(fit, "rumorsift_core.run.rounds.StoredRounds.add", 2, SIGINT)
    lightning(*fit)
    first, second = recorded("run")
    whole = Recording(second.run, first.history + second.history, second.axes, {})
    assert first.run.run_id == second.run.run_id
    assert logged(whole, "labels") == [12, 18, 24]
    assert logged(whole, "round/val_macro_f1") == pytest.approx(table("run")["val_macro_f1"].tolist())
    assert logged(whole, "mine/twice") == [0, 2] * 3
    assert len(logged(whole, "val_loss")) == 6
    steps = [row["trainer/global_step"] for row in whole.history if "train_loss" in row]
    assert len(steps) >= 6
    assert steps == list(range(len(steps)))
    assert whole.axes["train_loss"] == whole.axes["mine/twice"] == "trainer/global_step"
    assert "train_loss" in next(Path("logs").rglob("metrics.csv")).read_text()


@pytest.mark.usefixtures("no_run_reports")
def test_a_users_own_wandb_logger_keeps_a_run_apart(lightning, quick):
    logger = ["--trainer.logger", "WandbLogger", "--trainer.logger.project", "mine"]
    lightning("fit", *quick("bert", *logger, "--wandb.project", "trial", "--active.budget", 12))
    [ours] = recorded("run")
    [theirs] = recorded(".")
    assert (ours.run.project, theirs.run.project) == ("trial", "mine")
    assert logged(ours, "train_loss") == logged(theirs, "train_loss") != []


@pytest.mark.usefixtures("no_run_reports")
def test_other_rates_make_another_wandb_run_with_every_round(lightning, quick):
    for rate, budget in ((1, 12), (2, 18)):
        more = ["--active.rates.money_per_post", rate, "--active.budget", budget, "--wandb.project", "trial"]
        lightning("fit", *quick("kernel", *more))
    recordings = sorted(recorded("run"), key=lambda recording: len(recording.history))
    assert [logged(recording, "spent/money") for recording in recordings] == [[12], [24, 36]]
    assert len({recording.run.run_id for recording in recordings}) == 2
    assert len({recording.run.run_group for recording in recordings}) == 2


def names(folder, strategy="Entropy", seed=0, **settings):
    save(folder, strategy, seed, [0.5], **settings)
    with reading_ledger(RunFolder(Path("runs", folder))) as ledger:
        return names_of(ledger)


@pytest.mark.quick
def test_seeds_and_events_share_a_group_and_methods_never_do():
    first = names("a")
    other_event = names("b", seed=3, checksum="bbbb", data=Sizes("PHEME, ferguson", 9, 6, 3), **{"data.target": "f"})
    assert re.fullmatch(r"DDT, Entropy, initial=10 \([0-9a-f]{8}\)", first["group"])
    assert other_event["name"] == f"{first['group']}: PHEME, ferguson, seed 3"
    methods = [
        {"model": "EANN"},
        {"model": "mine.DDT"},
        {"strategy": "Random"},
        {"model.learning_rate": 0.1},
        {"model.layers": [1, 2]},
        {"model.code_checksum": "abc"},
        {"data.advice": "llm"},
        {"config": {"active": {"settle": 0.9}}},
        {"config": {"data": {"source": "/one/earlier.csv"}}},
        {"config": {"data": {"source": "/two/earlier.csv"}}},
        {"model.encoder": "/home/ann/one/encoder"},
        {"model.encoder": "C:\\Users\\ann\\encoder"},
    ]
    groups = [names(f"method-{number}", **method)["group"] for number, method in enumerate(methods)]
    assert len({first["group"], *groups}) == len(methods) + 1
    assert "learning_rate=0.1" in groups[3]
    assert all(group.startswith("DDT, Entropy, encoder=encoder, ") for group in groups[-2:])


def test_vectors_of_one_width_from_two_files_are_two_groups(lightning, quick):
    rows = demo_rows()
    table_options = ["--data", "Table", "--data.path", write_rows(Path("posts.csv"), rows), "--data.domain", "event"]
    for seed, name in enumerate(("one.npy", "two.npy")):
        np.save(name, np.random.default_rng(seed).normal(size=(len(rows), 4)))
    groups = []
    for name, target in (("one.npy", "dam-warning"), ("one.npy", "harbour-fire"), ("two.npy", "dam-warning")):
        folder = Path(f"run-{len(groups)}")
        options = [*table_options, "--data.vectors", name, "--data.target", target, "--active.budget", 12]
        lightning("fit", *quick("kernel", *options, run_dir=folder))
        with reading_ledger(RunFolder(folder)) as ledger:
            groups.append(names_of(ledger)["group"])
    assert groups[0] == groups[1] != groups[2]


@pytest.mark.quick
def test_names_keep_to_wandbs_limits():
    settings = {f"model.setting_{number}": "слово" * 30 for number in range(20)}
    found = names("a", "S" * 200, 2**32 - 1, data=Sizes("таблица" * 40, 9, 6, 3), **settings)
    assert len(found["name"].encode()) <= 128
    assert len(found["job_type"].encode()) <= 64
    assert found["name"].startswith(found["group"])
    assert found["name"].endswith(f"таблица, seed {2**32 - 1}")


@pytest.fixture
def views(monkeypatch):
    """Stand in for W&B's server, and yield the views that it is asked to save."""
    saved = []

    class Server(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            data = {"viewer": {"id": "1", "entity": "team", "username": "me"}}
            if "upsertView" in request["query"]:
                saved.append(request["variables"])
                data = {"upsertView": {"view": {"id": "1", "name": saved[-1]["name"]}, "inserted": True}}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"data": data}).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        wandb.teardown()  # which has it read those again
        yield saved
        wandb.teardown()
        server.shutdown()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Pydantic V1 style")  # in W&B's library
def test_the_dashboard_plots_what_runs_log_against_labels_and_costs_by_arm(lightning, quick, views, monkeypatch):
    lightning("fit", *quick("kernel", "--energy.track", "true", "--active.budget", 12, run_dir="runs/a"))
    command = ["report", "runs", "--wandb.project", "trial", "--wandb.dashboard", "true"]
    assert "leave wandb.offline and WANDB_MODE out" in lightning(*command, status=2).err
    assert "need a wandb.project" in lightning("report", "runs", "--wandb.dashboard", "true", status=2).err
    with monkeypatch.context() as keyless:
        pretend_to_be_online(keyless)
        keyless.setattr("rumorsift.reports.weights_and_biases._has_key", lambda: False)
        assert "has no key or is set to work offline" in lightning(*command, status=2).err
    assert not views
    pretend_to_be_online(monkeypatch)
    assert "/team/trial?nw=" in lightning(*command).out
    [view] = views
    recording = recorded("runs/a")[-1]
    assert view["entityName"] == "team"
    assert view["projectName"] == "trial"
    assert recording.run.run_group.startswith("KernelDetector, LookAhead, ")
    spec = json.loads(view["spec"])["section"]
    plots = [panel["config"] for section in spec["panelBankConfig"]["sections"] for panel in section["panels"]]
    assert {plot["xAxis"] for plot in plots} == {"labels", "spent/percent_labelled", "spent/words", "spent/wh"}
    for plot in plots:
        assert {plot["xAxis"], *plot["metrics"]} <= recording.history[0].keys()
    assert {(plot["groupBy"], plot["aggregate"]) for plot in plots} == {("group", True)}
    assert spec["runSets"][0]["grouping"] == [{"section": "run", "name": "group"}]
    assert all(word in json.dumps(spec["runSets"][0]["filters"]) for word in ("jobType", "!=", "comparison"))
