"""A run goes on by the settings that it recorded, when a default has changed or a setting has been added since."""

from pathlib import Path

import pandas as pd
import pytest
import yaml

from rumorsift import TQS, ActiveLearner, ActiveLearning, KernelDetector, Random, Table
from rumorsift.cli.experiment import Experiment
from rumorsift.cli.settings import TRAINER_DEFAULTS, Settings
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.identity import flattened
from rumorsift_core.run.opening import recorded_identity
from tests.support import CONFIGS, change_default, table, table_rows, write_posts, write_rows

pytestmark = pytest.mark.usefixtures("no_charts", "no_run_reports")

NOTE = "This run began under other defaults"


def forget_parsers(monkeypatch):
    """Have the next command read the classes' signatures again, as a new process would."""
    monkeypatch.setattr("rumorsift.cli.settings._CLI._parsers", {})
    monkeypatch.setattr("jsonargparse._typehints._cached_class_parsers", {})


@pytest.fixture
def new_default(monkeypatch):
    """Return a function that changes a default of a class, as a later release might."""

    def change(kind, name, value):
        change_default(monkeypatch, kind, name, value)
        forget_parsers(monkeypatch)

    return change


@pytest.fixture
def kernel(quick):
    def arguments(*extra, budget=12, run_dir=None):
        return quick("kernel", "--active.budget", budget, *extra, run_dir=run_dir)

    return arguments


def runs(root="runs"):
    return sorted(ledger.parent for ledger in Path(root).glob("*/labels.sqlite"))


def identity_of(run):
    return recorded_identity(RunFolder(run))


@pytest.mark.parametrize("run_dir", [None, "runs/named"])
def test_a_simulation_goes_on_as_it_would_have(lightning, kernel, new_default, run_dir):
    lightning("fit", *kernel(budget=24, run_dir="unbroken"))
    lightning("fit", *kernel(run_dir=run_dir))
    [run] = runs()
    new_default(KernelDetector, "neighbours", 3)
    out = lightning("fit", *kernel(budget=24, run_dir=run_dir)).out
    assert out.count(NOTE) == 1
    assert "model.neighbours=32" in out
    assert runs() == [run]
    assert table(run, "predictions").equals(table("unbroken", "predictions"))
    assert "model.neighbours" not in identity_of(run).changed
    for command in ("test", "validate"):
        assert lightning(command, *kernel(run_dir=run_dir)).out.count(NOTE) == 1
        lightning(command, "--run_dir", run)


def test_the_defaults_of_the_data_the_trainer_and_the_loop_are_inherited(lightning, new_default, monkeypatch):
    write_rows(Path("posts.csv"), table_rows(80))
    command = ["fit", "--model", "KernelDetector", "--model.encoder", "null", "--data", "Table"]
    command += ["--data.path", "posts.csv", "--energy.track", "false", "--tsne", "false", "--active.budget"]
    lightning(*command, 16, "--run_dir", "unbroken")
    lightning(*command, 8)
    [run] = runs()
    monkeypatch.setitem(TRAINER_DEFAULTS, "max_epochs", 3)
    monkeypatch.setattr("rumorsift.cli.settings.Entropy", TQS)
    new_default(ActiveLearning, "step", 7)
    new_default(Table, "test", 0.5)
    out = lightning(*command, 16).out
    assert 'active.step=0.05, active.strategy="Entropy", data.test=0.2, trainer.max_epochs=10' in out
    assert runs() == [run]
    assert table(run, "predictions").equals(table("unbroken", "predictions"))


@pytest.mark.parametrize("way", ["option", "config"])
def test_a_setting_that_is_given_is_never_inherited(lightning, kernel, new_default, way):
    Path("more.yaml").write_text("model: {init_args: {neighbours: 3}}")
    choice = {"option": ["--model.neighbours", 3], "config": ["--config", "more.yaml"]}[way]
    lightning("fit", *kernel())
    [first] = runs()
    new_default(KernelDetector, "neighbours", 3)
    assert "model.neighbours is 32 there and 3 here" in lightning("fit", *kernel(*choice, run_dir=first), status=2).err
    assert NOTE not in lightning("fit", *kernel(*choice)).out
    [second] = set(runs()) - {first}
    assert "model.neighbours" in identity_of(second).changed

    # Each command stays with its own folder.
    assert str(first) in lightning("fit", *kernel()).out
    assert str(second) in lightning("fit", *kernel(*choice)).out


def test_a_new_setting_makes_another_run_only_if_it_is_changed(lightning, kernel, monkeypatch):
    random = ["--active.strategy", "Random"]
    lightning("fit", *kernel(*random))
    [run] = runs()

    def later(self, sharpness: float = 1.0):
        pass

    monkeypatch.setattr(Random, "__init__", later)
    forget_parsers(monkeypatch)
    assert NOTE not in lightning("fit", *kernel(*random, budget=18)).out
    assert runs() == [run]
    assert table(run)["labels"].tolist() == [12, 18]
    lightning("fit", *kernel(*random, "--active.strategy.sharpness", 2))
    assert len(runs()) == 2


def test_a_persons_folder_keeps_its_model_until_another_is_asked_for(lightning, quick, new_default):
    write_posts(40)
    command = ["fit", *quick("table", "--data.path", "posts.csv", run_dir=None)]
    lightning(*command)
    [run] = runs()
    new_default(KernelDetector, "neighbours", 3)
    assert lightning(*command).out.count(NOTE) == 1
    assert len(table(run)) == 1
    assert NOTE not in lightning(*command, "--model.neighbours", 3).out
    assert len(table(run)) == 2
    assert flattened(yaml.safe_load((run / "config.yaml").read_bytes()))["model.neighbours"] == 3


def test_a_command_takes_up_a_folder_that_python_began(lightning):
    write_posts(40)
    ActiveLearner(KernelDetector(None), Table("posts.csv"), run_dir="run").scores()
    arguments = ["--model", "KernelDetector", "--model.encoder", "null", "--data", "Table", "--data.path", "posts.csv"]
    out = lightning("fit", *arguments, "--run_dir", "run", "--energy.track", "false").out
    assert 'active.strategy="LookAhead"' in out


def test_a_sweep_resumes_its_runs_and_a_cell_that_names_the_new_default_gets_a_folder(lightning, kernel, new_default):
    def sweep(grid):
        Path("grid.yaml").write_text(yaml.safe_dump({"config": str(CONFIGS / "kernel.yaml"), "grid": grid}))
        return lightning("sweep", "--config", "grid.yaml", *kernel()[2:]).out

    sweep({"active.strategy": ["Entropy", "Random"]})
    earlier = runs("runs/grid")
    new_default(KernelDetector, "neighbours", 3)
    out = sweep({"active.strategy": ["Entropy", "Random"]})
    assert out.count("from an earlier run") == 2
    assert out.count(NOTE) == 1
    assert runs("runs/grid") == earlier

    out = sweep({"active.strategy": ["Entropy"], "model.neighbours": [3, 32]})
    assert out.count("from an earlier run") == 1
    assert "is the same run as" not in out
    assert len(pd.read_csv("runs/grid/report.csv")) == 3


def test_a_thousand_neighbours_of_other_seeds_need_no_slow_comparison(lightning, kernel, monkeypatch):
    lightning("fit", *kernel())
    [run] = runs()
    identity = identity_of(run)
    neighbours = [(Path(f"runs/{seed}"), identity.with_choices({"seed_everything": seed})) for seed in range(2, 1002)]
    monkeypatch.setattr("rumorsift.cli.setups.folders_named", lambda *_: neighbours)
    compared = []
    monkeypatch.setattr(type(identity), "differences", lambda *pair: compared.append(pair))
    Experiment(Settings([str(argument) for argument in kernel("--seed_everything", 1)]))
    assert not compared
