"""A run's derived files are made again when they are lost, and a folder that cannot be written to can be read."""

import shutil
import sys
from pathlib import Path

import pytest

from rumorsift.describing.class_names import unimported_modules
from tests.read_only import run_read_only
from tests.support import (
    DEMO_POSTS,
    SIGKILL,
    asked,
    cut_short,
    needs_posix,
    run_child,
    table,
    unpack_released,
    write_posts,
    zero_a_part,
)

pytestmark = pytest.mark.usefixtures("no_charts")

MODEL_FILES = ["model/model.safetensors", "model/model.json"]
PREDICT = ["predict", "--run_dir", "run", "--input", DEMO_POSTS, "--output", "out.csv"]


DAMAGES = [Path.unlink, cut_short, zero_a_part]


def contents(names):
    return {name: Path("run", name).read_bytes() for name in names}


@pytest.fixture
def persons_fit(quick):
    write_posts(60)
    return ["fit", *quick("table", "--data.path", "posts.csv")]


@pytest.mark.parametrize("damage", DAMAGES)
def test_fit_mends_each_of_a_simulations_files(lightning, quick, damage):
    fit = ["fit", *quick("demo", "--active.budget", 18, "--active.audit", 0.2)]
    lightning(*fit)
    names = [*MODEL_FILES, ".scores.parquet", "config.yaml", "rounds.csv", "predictions.csv"]
    whole = contents(names)
    answers = asked("run")
    for name in names:
        damage(Path("run", name))
        lightning(*fit)
        assert contents(names) == whole, name
    assert asked("run").equals(answers)


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGES)
def test_lost_pre_training_is_done_again_when_it_is_needed(lightning, quick, damage):
    lightning("fit", *quick("demo", run_dir="unbroken"))
    lightning("fit", *quick("demo", "--active.budget", 18))
    [pretrained] = Path("run").glob("pretrained-*")
    whole = pretrained.read_bytes()
    damage(pretrained)
    lightning("test", "--run_dir", "run")
    lightning("fit", *quick("demo"))
    assert pretrained.read_bytes() == whole
    assert table("run", "predictions").equals(table("unbroken", "predictions"))


@pytest.mark.parametrize("damage", DAMAGES)
def test_fit_mends_each_of_a_persons_files(lightning, persons_fit, damage):
    lightning(*persons_fit)
    names = [*MODEL_FILES, ".scores.parquet", "config.yaml", "rounds.csv", "scores.csv"]
    whole = contents(names)
    batches = sorted(Path("run/batches").iterdir())
    for name in names:
        damage(Path("run", name))
        lightning(*persons_fit)
        assert contents(names) == whole, name
    assert sorted(Path("run/batches").iterdir()) == batches


@pytest.mark.slow
@pytest.mark.parametrize("config", ["demo", "kernel"])
@pytest.mark.parametrize("damage", DAMAGES)
def test_the_commands_that_score_mend_a_simulations_model(lightning, quick, config, damage):
    lightning("fit", *quick(config, "--active.budget", 18))
    names = [*MODEL_FILES, "config.yaml", "rounds.csv", "predictions.csv"]
    whole = contents(names)
    for command in (PREDICT, ["test", "--run_dir", "run"], ["validate", "--run_dir", "run"]):
        expected = lightning(*command).out
        for name in ("config.yaml", *MODEL_FILES):
            damage(Path("run", name))
        assert lightning(*command).out == expected
        assert contents(names) == whole


def test_predict_mends_a_persons_model(lightning, persons_fit):
    lightning(*persons_fit)
    lightning(*PREDICT)
    expected = Path("out.csv").read_bytes()
    whole = contents([*MODEL_FILES, "config.yaml", "rounds.csv"])
    shutil.rmtree("run/model")
    lightning(*PREDICT)
    assert Path("out.csv").read_bytes() == expected
    assert contents(whole) == whole


@needs_posix
def test_a_round_is_not_repeated_on_answers_that_came_after_it(lightning, quick):
    assert run_child(["fit", *quick("kernel")], "rumorsift_core.run.rounds.StoredRounds.add", 2) == -SIGKILL
    shutil.rmtree("run/model")
    assert "fit with the same settings" in lightning(*PREDICT, status=2).err
    lightning("fit", *quick("kernel"))
    lightning(*PREDICT)


def test_predict_imports_no_module_that_a_folder_names(lightning, quick, monkeypatch):
    Path("picker.py").write_text("from rumorsift import Random\nclass Picker(Random):\n    pass\n")
    lightning("fit", *quick("kernel", "--active.budget", 12, "--active.strategy", "picker.Picker"))
    monkeypatch.delitem(sys.modules, "picker")
    shutil.rmtree("run/model")
    assert "fit with the same settings" in lightning(*PREDICT, status=2).err
    assert "picker" not in sys.modules
    lightning(*PREDICT, "--import", "picker")


@pytest.mark.parametrize("path", ["xgboost.XGBClassifier", "sklearn.svm.SVC", "Entropy"])
def test_a_folder_may_name_a_librarys_class_that_is_not_imported_yet(path, monkeypatch):
    monkeypatch.delitem(sys.modules, path.rpartition(".")[0], raising=False)
    assert unimported_modules({"members": [{"class_path": path}, {"class_path": "xgboosted.Mine"}]}) == ["xgboosted"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["simulation", "person", "format-4"])
def test_a_read_only_folder_can_be_scored_reported_and_copied(lightning, quick, persons_fit, kind):
    commands = [PREDICT, ["copy", "run", "copy"]]
    if kind == "simulation":
        lightning("fit", *quick("demo", "--active.budget", 12))
    elif kind == "person":
        lightning(*persons_fit)
    else:
        unpack_released(kind)[0].rename("run")
    if kind != "person":
        commands += [["report", "run"], ["test", "--run_dir", "run"], ["validate", "--run_dir", "run"]]
    for command in commands:
        run_read_only("run", *command)
    assert Path("copy/labels.sqlite").stat().st_mode & 0o200
