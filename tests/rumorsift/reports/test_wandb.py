"""What Weights & Biases is sent, and what is kept from it."""

import json
import socket
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

import pytest
import wandb
import yaml
from sklearn.metrics import precision_recall_curve
from wandb.proto.wandb_internal_pb2 import Record

from rumorsift.reports.weights_and_biases import WeightsAndBiases
from tests.read_only import run_read_only
from tests.reports import save
from tests.support import CONFIGS, asked, demo_rows, table, unpack_released, write_rows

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
    axes = {record.metric.glob_name: record.metric.step_metric for record in entries if record.HasField("metric")}
    tables = {file.name.split("_")[0]: json.loads(file.read_text()) for file in path.parent.rglob("*.table.json")}
    return Recording(run, history, axes, tables)


def recorded(folder):
    wandb.teardown()
    return [recording_in(path) for path in record_files(folder)]


def logged(recording, name):
    return [row[name] for row in recording.history]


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
    assert first.run.run_group == "Entropy"
    assert first.axes["round/*"] == "labels"
    history = first.history + second.history
    assert [row["labels"] for row in history] == [12, 18, 24]
    assert [row["round/accuracy"] for row in history] == pytest.approx(table("run")["accuracy"].tolist())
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
    assert sorted(groups.values()) == ["Entropy", "Random"]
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
    for more in ([], ["--wandb.log_model", "true", "--wandb.log_predictions", "true"], ["--wandb.log_model", "true"]):
        lightning("report", run, "--wandb.project", "trial", *more)
    first, second = recorded(run)
    assert first.run.run_id == second.run.run_id
    assert second.history == []
    assert logged(first, "round/accuracy") == pytest.approx(table(run)["accuracy"].tolist())
    assert first.tables.keys() == {"confusion", "precision"}
    assert artifacts(run)["model"] == ["model.json", "model.safetensors"]
    assert artifacts(run)["predictions"] == ["predictions.csv"]


def test_a_read_only_run_is_logged_with_its_record_beside_the_report():
    [run] = unpack_released("format-5-kernel")
    options = ["--wandb.project", "trial", "--wandb.log_predictions", "true", "--output", "out/report.html"]
    assert "cannot note what W&B has had" in run_read_only(run, "report", run, *options)
    [recording] = [recording for recording in recorded("out") if recording.run.display_name == run.name]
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


@pytest.mark.usefixtures("no_run_reports")
@pytest.mark.parametrize(
    "data",
    [
        ["--data", "Table", "--data.path", "posts.csv"],
        ["--data", "PHEME", "--data.path", "posts.csv", "--data.target", "harbour"],
        ["--data", "private_corpus.Mine"],
    ],
    ids=["table", "path", "class"],
)
def test_the_model_of_a_users_own_posts_is_never_sent(lightning, quick, data):
    write_rows(Path("posts.csv"), demo_rows())
    Path("private_corpus.py").write_text(PRIVATE_CORPUS)
    asked_for = ["--wandb.project", "trial", "--wandb.log_model", "true"]
    fitted = lightning("fit", *quick("kernel", *data, "--active.budget", 12), *asked_for)
    WeightsAndBiases("trial", log_model=True).log_finished(Path("run"))  # as report does
    assert recorded("run")
    assert "model" not in artifacts("run")
    assert "is not sent to W&B" in fitted.out


def test_nor_may_lightnings_own_logger_send_their_checkpoints(lightning, quick):
    data = ["--data", "Table", "--data.path", write_rows(Path("posts.csv"), demo_rows()[:60])]
    logger = ["--trainer.logger", "WandbLogger", "--trainer.logger.log_model", "true"]
    assert "leave the logger's log_model out" in lightning("fit", *quick("kernel", *data, *logger), status=2).err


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


@pytest.mark.filterwarnings("ignore:Pydantic V1 style")  # in W&B's library
def test_the_dashboard_plots_what_runs_log_against_labels_and_energy_by_strategy(lightning, views, monkeypatch):
    save("a", "Random", 0, [0.5, 0.6])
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
    assert recording.run.run_group == "Random"
    spec = json.loads(view["spec"])["section"]
    plots = [panel["config"] for section in spec["panelBankConfig"]["sections"] for panel in section["panels"]]
    assert {plot["xAxis"] for plot in plots} == {"labels", "spent/percent_labelled", "spent/wh"}
    for plot in plots:
        assert {plot["xAxis"], *plot["metrics"]} <= recording.history[0].keys()
    assert {(plot["groupBy"], plot["aggregate"]) for plot in plots} == {("group", True)}
    assert spec["runSets"][0]["grouping"] == [{"section": "run", "name": "group"}]
    assert all(word in json.dumps(spec["runSets"][0]["filters"]) for word in ("jobType", "!=", "comparison"))
