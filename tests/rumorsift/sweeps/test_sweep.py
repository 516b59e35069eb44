import os
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import yaml

from datamodules.features import lexicons
from lightning_modules.pretraining import pretrain
from rumorsift.cli.grid import read_grid
from rumorsift.cli.settings import Settings
from rumorsift.cli.trainers import Trainers
from tests.support import CONFIGS, run_child, table

pytestmark = pytest.mark.usefixtures("no_run_reports", "no_charts")


@pytest.fixture
def sweep(quick):
    def arguments(config, grid, *extra):
        Path("grid.yaml").write_text(yaml.safe_dump({"config": str(CONFIGS / f"{config}.yaml"), "grid": grid}))
        return ["sweep", "--config", "grid.yaml", *quick(config, *extra, run_dir=None)[2:]]

    return arguments


@pytest.mark.slow
def test_strategies_share_pre_training_and_still_equal_a_run_of_their_own(lightning, quick, sweep, monkeypatch):
    lightning("fit", *quick("demo", "--active.strategy", "Random", "--seed_everything", 1, run_dir=None))
    [alone] = Path("runs").iterdir()
    calls = []
    monkeypatch.setattr("lightning_modules.base.pretrain", lambda *arguments: calls.append(pretrain(*arguments)))
    arguments = sweep("demo", {"active.strategy": ["DualAspect", "Random"], "seed_everything": [0, 1]})
    assert " left" in lightning(*arguments).out
    assert len(calls) == 2
    assert table(Path("runs/grid", alone.name), "predictions").equals(table(alone, "predictions"))
    assert pd.read_csv("runs/grid/report.csv")[["strategy", "seeds"]].values.tolist() == [
        ["DualAspect", 2],
        ["Random", 2],
    ]


def test_a_slip_that_fails_every_run_gets_one_traceback(lightning, sweep, monkeypatch):
    monkeypatch.setattr("strategies.Entropy.query", lambda _, pool, *__: pool.positive)
    outcome = lightning(*sweep("bert", {"seed_everything": [0, 1], "active.strategy": ["Entropy"]}), status=2)
    assert outcome.out.count("'positive' is not there") == 2
    assert outcome.err.count("Traceback") == 1


def test_a_killed_sweep_does_only_the_rounds_that_remain(lightning, sweep, monkeypatch):
    arguments = sweep("bert", {"seed_everything": [0, 1]})
    assert run_child(arguments, "rumorsift.cli.trainers.Trainers.fit", 5) == -9
    assert "has not finished" in (lightning("report", "runs") and Path("report.html").read_text())
    calls = []
    fit = Trainers.fit
    monkeypatch.setattr(Trainers, "fit", lambda *arguments: calls.append(fit(*arguments)))
    lightning(*arguments)
    assert len(calls) == 2


def test_a_sweep_repeated_with_an_override_keeps_its_other_runs_in_the_report(lightning, sweep):
    arguments = sweep("kernel", {"active.strategy": ["Entropy", "Random"]}, "--active.budget", 12)
    assert "from an earlier run" not in lightning(*arguments).out
    assert "from an earlier run" in lightning(*arguments, "--active.strategy", "Random").out
    lightning(*arguments, "--active.strategy", "Margin")
    assert pd.read_csv("runs/grid/report.csv")["strategy"].tolist() == ["Entropy", "Margin", "Random"]


@pytest.mark.parametrize(
    "name", ["report.html", "report.csv", "report-curves.csv", "report-overall.csv", "report.tex", "slurm/jobs.json"]
)
def test_a_sweep_refuses_a_folder_with_the_users_own_file_before_any_run(lightning, sweep, monkeypatch, name):
    Path("bin").mkdir()
    for program in ("sbatch", "sbatch.bat", "srun", "srun.bat"):  # they are only looked for, on any system
        Path("bin", program).touch(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").absolute()), prepend=os.pathsep)
    mine = Path("mine", name)
    mine.parent.mkdir(parents=True)
    mine.write_text('{"mine": 1}')
    options = ["--run_dir", "mine"]
    if "slurm" in name:
        options += ["--slurm", CONFIGS / "cluster/slurm.yaml"]
    arguments = sweep("kernel", {"seed_everything": [0]}, *options)
    assert str(mine) in lightning(*arguments, status=2).err
    assert {path: path.read_text() for path in Path("mine").rglob("*.*")} == {mine: '{"mine": 1}'}


def test_each_stopping_rule_keeps_its_own_run_and_a_cell_that_repeats_another_is_named(lightning, sweep):
    grid = {"active.settle": [0.5, 0.99], "energy.carbon_intensity": [100, 200]}
    out = lightning(*sweep("kernel", grid, "--active.budget", 18, "--active.audit", 0.2)).out
    assert pd.read_csv("runs/grid/report.csv")["strategy"].tolist() == ["active.settle=0.5", "active.settle=0.99"]
    repeat = (
        "active.settle=0.5 energy.carbon_intensity=200 is the same run as active.settle=0.5 energy.carbon_intensity=100"
    )
    assert repeat in out
    assert repeat in Path("runs/grid/report.html").read_text(encoding="utf-8")


def test_failed_runs_are_reported_and_the_others_kept(lightning, sweep):
    outcome = lightning(*sweep("bert", {"active.strategy": ["Guess", "DualAspect", "Entropy"]}), status=2)
    assert "2 of 3 runs failed" in outcome.err
    assert pd.read_csv("runs/grid/report.csv")["strategy"].tolist() == ["Entropy"]
    assert "active.strategy=DualAspect failed" in Path("runs/grid/report.html").read_text()


@pytest.mark.parametrize(
    "path", [*sorted(CONFIGS.glob("sweeps/*.yaml")), CONFIGS / "sweeps/paper/tuning.yaml"], ids=lambda path: path.stem
)
@pytest.mark.slow
def test_every_shipped_sweep_runs(lightning, encoder, path):
    small = ["--model.encoder", encoder, "--trainer.max_epochs", 1, "--seed_everything", 0, "--active.step", 1.0]
    small += ["--energy.track", "false"]
    one = {"data.site": "gossipcop", "data.target": "ferguson", "model.learning_rate": 0.01, "model.target_repeats": 2}
    small += [f"--{name}={value}" for name, value in one.items() if f"  {name}:" in path.read_text()]
    if "ensemble" in path.stem:
        small += ["--model.folds", 2]
    lightning("sweep", "--config", path, *small)
    assert pd.read_csv(f"runs/{path.stem}/report.csv")["seeds"].sum() == len(read_grid(path, list(map(str, small))))


@pytest.mark.slow
def test_workers_side_by_side_give_what_one_does(lightning, sweep):
    arguments = sweep("bert", {"seed_everything": [0, 1, 2]}, "--energy.track", "true")
    lightning(*arguments, "--workers", 2, "--run_dir", "two")
    lightning(*arguments, "--run_dir", "one")
    for run in Path("one").glob("bert-*"):
        assert table(Path("two", run.name), "predictions").equals(table(run, "predictions"))
    assert "counts 50% of the CPU" in Path("two/report.html").read_text(encoding="utf-8")


def test_slurm_resources_are_checked_before_anything_is_submitted(lightning, sweep, monkeypatch):
    monkeypatch.setenv("PATH", "")
    arguments = [*sweep("bert", {"seed_everything": [0]}), "--slurm"]
    assert "no sbatch" in lightning(*arguments, CONFIGS / "cluster/slurm.yaml", status=2).err
    Path("two.yaml").write_text("nodes: 2")
    assert "one process" in lightning(*arguments, "two.yaml", status=2).err


@pytest.mark.parametrize("config", ["ddt", "sweeps/pheme"])
@pytest.mark.quick
def test_fetch_gets_the_lexicons_of_a_config_or_a_sweep(lightning, encoder, monkeypatch, config):
    arguments = ["fetch", "--config", CONFIGS / f"{config}.yaml", "--model.encoder", encoder, "--seed_everything", 0]
    assert "Everything is in" in lightning(*arguments).out
    monkeypatch.setattr(lexicons, "MRC", replace(lexicons.MRC, name="lexicons/absent.csv", url="http://127.0.0.1:0/"))
    assert "absent.csv could not be downloaded" in lightning(*arguments, status=2).err


def test_fetch_gets_both_encoders_for_a_table_that_is_not_named(lightning, encoder, monkeypatch):
    english, other, matcher = (str(shutil.copytree(encoder, name)) for name in ("english", "other", "matcher"))
    monkeypatch.setattr("rumorsift.cli.fetch.MATCHING_ENCODERS", [matcher])
    options = ["--model.auto_encoders", f"[{english}, {other}]", "--matching"]
    out = lightning("fetch", "--config", CONFIGS / "table.yaml", *options).out
    assert all(f"{name} is there" in out for name in (english, other, matcher))


def test_the_benchmark_has_the_papers_grid():
    assert len(read_grid(CONFIGS / "sweeps/benchmark.yaml")) == 2 * 7 * (7 + 1)


def test_the_command_line_does_not_undo_the_all_labels_reference():
    cells = read_grid(CONFIGS / "sweeps/benchmark.yaml", ["--active.budget", "200"])
    assert [repr(Settings(cell.arguments).config.active.budget) for cell in (cells[0], cells[-1])] == ["200", "1.0"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model: DDT", "no grid"),
        ("grid: {a: 1}", "must be a list"),
        ("grid: {}\ngird: 1", "gird"),
        ("grid: [", "not valid YAML"),
        ("grid: {colour: [1, 2]}", "colour"),
    ],
)
def test_a_bad_sweep_file_gets_one_line(lightning, text, message):
    Path("grid.yaml").write_text(text)
    [line] = lightning("sweep", "--config", "grid.yaml", status=2).err.splitlines()
    assert message in line
