"""Sweeps that name their report's terms, choose among settings, and go over all events."""

from pathlib import Path

import pandas as pd
import pytest
import yaml

from rumorsift.cli.grid import read_grid
from rumorsift.cli.settings import Settings
from tests.support import CONFIGS, demo_rows, table, write_rows

pytestmark = pytest.mark.usefixtures("no_run_reports", "no_charts")
SMALL = {"data": "Demo", "model.encoder": None, "active.initial": 12, "active.step": 6, "active.budget": 18}
RIDGES = {"model.ridge": [0.01, 10.0]}


def write_sweep(grid, settings=None, **keys):
    settings = SMALL | {"energy.track": False} | (settings or {})
    sweep = {"config": str(CONFIGS / "kernel.yaml"), "settings": settings, "grid": grid, **keys}
    Path("grid.yaml").write_text(yaml.safe_dump(sweep))
    return ["sweep", "--config", "grid.yaml"]


def test_a_sweep_shows_and_logs_only_what_it_chose_and_a_later_report_does_too(lightning, monkeypatch):
    logged = []
    wandb = "rumorsift.reports.weights_and_biases.WeightsAndBiases"
    monkeypatch.setattr(f"{wandb}.start", lambda *_, **__: pytest.fail("a run was logged before the choice"))
    monkeypatch.setattr(f"{wandb}.log_finished", lambda _, folder, *__: logged.append(folder))
    monkeypatch.setattr(f"{wandb}.log_comparison", lambda *_: None)
    grid = RIDGES | {"active.strategy": ["Entropy", "Random"]}
    settings = {"data.validation": 0.2, "active.budget": "400 words"}
    sweep = write_sweep(grid, settings, metric="f1", baseline="Entropy", choose=["model.ridge"])
    out = lightning(*sweep, "--metric", "average_precision", "--wandb.project", "trial").out

    rows = pd.read_csv("runs/grid/report.csv").set_index("strategy")
    terms = rows[["metric", "baseline", "cost_unit", "cost"]].drop_duplicates()
    assert terms.values.tolist() == [["average_precision", "Entropy", "words", 400]]
    assert sorted(map(str, logged)) == sorted(rows["folders"])
    assert rows["accuracy"].tolist() == pytest.approx(
        [table(folder, "rounds")["accuracy"].iloc[-1] for folder in rows["folders"]], abs=1e-5
    )
    for folder in Path("runs/grid").glob("kernel-*"):
        score = table(folder, "rounds")["val_average_precision"].iloc[-1]
        assert f": validation average precision {score:.3f} at" in out

    assert "--choose model.ridge" in lightning("report", "runs").out
    assert Path("report.csv").read_text() == Path("runs/grid/report.csv").read_text()
    lightning("report", "runs", "--choose", "none")
    assert len(pd.read_csv("report.csv")) == 4


def test_an_arm_can_be_the_baseline_of_a_sweep(lightning):
    lightning(*write_sweep(RIDGES, baseline="model.ridge=10.0"))
    assert pd.read_csv("runs/grid/report.csv")["pairs"].tolist() == [1, 0]
    lightning(*write_sweep(RIDGES))
    assert not Path("runs/grid/report-options.json").exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"metric": "F1"}, "The metric cannot be F1"),
        ({"metric": ["f1"]}, "The metric cannot be"),
        ({"cost": "money"}, "give active.rates.money_per_post"),
        ({"baseline": "Entropy"}, "They have: LookAhead; model.ridge=0.01; model.ridge=10.0"),
        ({"baseline": ["Entropy"]}, "one strategy or of one arm"),
        ({"choose": ["model.ridge"]}, "needs validation posts"),
        ({"choose": ["ridge"]}, "The settings that are varied: model.ridge"),
        ({"choose": {"model.ridge": [1, 2]}}, "names of settings"),
        ({"choose": "data.target"}, "decides the posts"),
    ],
)
def test_a_slip_in_the_terms_is_refused_before_any_run(lightning, keys, message):
    [line] = lightning(*write_sweep(RIDGES, **keys), status=2).err.splitlines()
    assert message in line
    assert not Path("runs").exists()


def test_a_setting_with_one_value_cannot_be_chosen(lightning):
    sweep = write_sweep(RIDGES, {"data.validation": 0.2}, choose=["model.neighbours"])
    assert "every run has the same value" in lightning(*sweep, status=2).err


def test_a_refusal_of_the_terms_names_a_run_that_cannot_start(lightning):
    sweep = write_sweep({"model.ridge": [-1.0, 0.1]}, {"data.validation": 0.2}, choose=["model.ridge"])
    [line] = lightning(*sweep, status=2).err.splitlines()
    assert "Some runs cannot start: " in line and "ridge must" in line


@pytest.mark.parametrize(
    "rates", [{"active.rates.money_per_post": [1, 2]}, {"active.rates": [{"money_per_post": 1}, {"money_per_word": 1}]}]
)
def test_rates_are_no_axis_since_they_make_no_other_run(lightning, rates):
    assert "give one value of active.rates" in lightning(*write_sweep(rates), status=2).err


def test_a_cost_that_is_free_is_refused_before_any_run(lightning):
    sweep = write_sweep(RIDGES, {"active.rates.money_per_post": 0}, cost="money")
    assert "give active.rates.money_per_post" in lightning(*sweep, status=2).err
    assert not Path("runs").exists()


def test_candidates_that_differ_in_more_than_the_choice_are_refused_before_any_run(lightning):
    also = [{"model.ridge": [10.0], "model.neighbours": [3]}]
    sweep = write_sweep({"model.ridge": [0.01]}, {"data.validation": 0.2}, choose=["model.ridge"], also=also)
    assert "They also differ in model.neighbours:" in lightning(*sweep, status=2).err
    assert not Path("runs").exists()


def targets(*overrides):
    configs = [Settings(cell.arguments).config.data.init_args for cell in read_grid(Path("grid.yaml"), overrides)]
    return [config.get("target") or config.get("site") for config in configs]


def test_all_stands_for_the_events_of_any_corpus():
    write_sweep({"data": ["Demo", "FakeNewsNet"], "data.target": "all"})
    assert targets() == ["dam-warning", "harbour-fire", "metro-blackout", "politifact", "gossipcop"]
    write_sweep({"data.target": "all"})
    assert len(targets("--data", "PHEME")) == 5
    assert targets("--data", "FakeNewsNet") == ["politifact", "gossipcop"]
    assert targets("--data.target", "dam") == targets("--data.init_args.target", "dam") == ["dam"]
    assert targets("--data", "FakeNewsNet", "--data.site", "gossipcop") == ["gossipcop"]


def test_a_sweep_goes_over_the_events_of_a_table_on_the_command_line(lightning):
    names = {"dam-warning": "2020", "harbour-fire": "no", "metro-blackout": "Kyiv: [day 1]"}
    rows = [row | {"event": names[row["event"]]} for row in demo_rows()]
    sweep = write_sweep({"data.target": "all"}, {"data": "Table", "active.budget": 12})
    assert "--data.path" in lightning(*sweep, status=2).err
    sweep += ["--data.path", write_rows(Path("posts.csv"), rows), "--data.domain", "event"]
    lightning(*sweep)
    events = pd.read_csv("runs/grid/report.csv")["data"].tolist()
    assert events == [f"posts.csv, {name}, random split" for name in sorted(names.values())]
    assert pd.read_csv("runs/grid/report-overall.csv")["events"].tolist() == [3]


def test_posts_without_events_have_none_to_go_over(lightning):
    sweep = write_sweep({"data.target": "all"})
    assert "Telegram has no events" in lightning(*sweep, "--data", "Telegram", status=2).err
    path = write_rows(Path("posts.csv"), [{"text": row["text"], "label": row["label"]} for row in demo_rows()])
    sweep += ["--data", "Table", "--data.path", path]
    assert "no column of events" in lightning(*sweep, status=2).err
    write_rows(path, [{"text": row["text"], "label": row["label"], "domain": "null"} for row in demo_rows()])
    assert "an event called null" in lightning(*sweep, status=2).err
