import json
import struct
from pathlib import Path

import pytest
import wandb
import yaml
from wandb.proto.wandb_internal_pb2 import Record

from tests.support import CONFIGS, asked, demo_rows, table

BLOCK, HEADER = 32768, 7


def records(path):
    """Read an offline run. Its file is a LevelDB log: blocks of fragments, of which kinds 1 and 4 end a record."""
    content, position, fragments = path.read_bytes(), HEADER, b""
    while position + HEADER <= len(content):
        if BLOCK - position % BLOCK < HEADER:
            position += BLOCK - position % BLOCK
            continue
        _, length, kind = struct.unpack_from("<IHB", content, position)
        fragments += content[position + HEADER : (position := position + HEADER + length)]
        if kind in (1, 4):
            yield Record.FromString(fragments)
            fragments = b""


def recorded(folder):
    wandb.teardown()
    runs = []
    for path in sorted(Path(folder).glob("wandb/offline-run-*/*.wandb")):
        found = list(records(path))
        history = [
            {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in record.history.item}
            for record in found
            if record.HasField("history")
        ]
        axes = {record.metric.glob_name: record.metric.step_metric for record in found if record.HasField("metric")}
        tables = {file.name.split("_")[0]: json.loads(file.read_text()) for file in path.parent.rglob("*.table.json")}
        runs.append((next(record.run for record in found if record.HasField("run")), history, axes, tables))
    return runs


def test_an_experiment_is_one_run_with_labels_on_the_x_axis_and_no_text(lightning, quick):
    lightning("fit", *quick("bert", "--active.budget", 12))
    assert not list(Path().rglob("wandb"))
    for budget in (18, 24):
        lightning("fit", *quick("bert", "--wandb.project", "trial", "--active.budget", budget))
    (first, early, axes, _), (second, late, _, _) = recorded("run")
    assert (first.run_id, first.project, first.run_group) == (second.run_id, "trial", "Entropy")
    assert axes["round/*"] == "labels"
    assert [row["labels"] for row in early + late] == [12, 18, 24]
    assert [row["round/accuracy"] for row in early + late] == pytest.approx(table("run")["accuracy"].tolist())
    sent = b"".join(path.read_bytes() for path in Path("run/wandb").rglob("*") if path.is_file())
    assert not [row for row in demo_rows() if row["text"][:30].encode() in sent]


def test_a_sweep_logs_a_run_each_and_a_comparison_and_posts_on_request(lightning, quick):
    Path("grid.yaml").write_text(
        yaml.safe_dump({"config": str(CONFIGS / "bert.yaml"), "grid": {"active.strategy": ["Entropy", "Random"]}})
    )
    lightning(
        "sweep", "--config", "grid.yaml", *quick("bert", "--wandb.project", "trial", "--wandb.log_posts", "true")[2:]
    )
    groups = {}
    for folder in Path("run").glob("bert-*"):
        [(run, _, _, tables)] = recorded(folder)
        groups[run.run_id] = run.run_group
        assert [row[1] for row in tables["queried"]["data"]] == asked(folder)["id"].tolist()[12:]
    assert sorted(groups.values()) == ["Entropy", "Random"]
    [(run, _, _, tables)] = recorded("run")
    assert [row[1] for row in tables["comparison"]["data"]] == ["Entropy", "Random"]
    assert len(tables["1"]["data"]) == 2 * 3
    assert "visualize" in str([*records(next(Path("run/wandb").glob("offline*/*.wandb")))])
