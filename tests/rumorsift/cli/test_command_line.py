import io
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import rumorsift
from datamodules.features import lexicons
from rumorsift import DualAspect
from rumorsift.cli.settings import Settings
from rumorsift_core.spreadsheet import write_csv
from tests.support import CONFIGS

pytestmark = pytest.mark.usefixtures("no_charts")


def test_help_imports_no_heavy_library():
    shown = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "rumorsift", "--help"], capture_output=True, text=True, check=True
    )
    assert "sweep" in shown.stdout
    assert not [name for name in ("torch", "pandas", "numpy") if name in shown.stderr]


def test_one_parse_leaves_nothing_for_the_next(capsys):
    plain = ["--model", "DDT", "--data", "Demo"]
    expected = Settings(plain).description()
    changes = ["--active.oracle.error_rate", "0.1", "--trainer.callbacks+", "ModelCheckpoint", "--optimizer", "SGD"]
    Settings([*plain, "--config", str(CONFIGS / "demo.yaml"), *changes]).pin("model", {"dropout": 0.9})
    with pytest.raises(rumorsift.InputError):
        Settings([*plain, "--print_config", "--model.dropout", "high"])
    assert Settings(plain).description() == expected
    assert not capsys.readouterr().out


def test_every_public_name_imports():
    renamed = [name for name in rumorsift.__all__ if getattr(rumorsift, name).__name__ != name]
    assert renamed == ["Batch"]  # which is a kind of dict


def test_init_writes_the_configs_and_keeps_edited_ones(lightning):
    lightning("init", "here")
    assert Path("here/configs/paper/ddt.yaml").read_bytes() == (CONFIGS / "paper/ddt.yaml").read_bytes()
    Path("here/configs/ddt.yaml").write_text("mine")
    assert f"Kept your {Path('here/configs/ddt.yaml')}" in lightning("init", "here").out
    assert Path("here/configs/ddt.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("--config missing.yaml", "missing.yaml"),
        ("--colour red", "--colour"),
        ("--data.target atlantis", "not one of the events: charliehebdo, ferguson"),
        ("--data.split sideways", "sideways"),
        ("--data.path nowhere.csv", "does not exist"),
        ("--data.test 1.5", "data.test"),
        ("--model.encoder no/such-encoder", "could not be loaded"),
        ("--model.trainable_layers 4", "from 0 to 3"),
        ("--model.affect [joy]", "joy"),
        ("--model.learning_rate -1", "model.learning_rate"),
        ("--active.strategy entropy", "cannot be entropy: choose from BADGE, BALD"),
        ("--model Guess", "choose from BertBaseline, DDT"),
        ("--data Guess", "choose from Demo"),
        ("--active.strategy.shortlist 0", "shortlist"),
        ("--active.strategy BALD --model.dropout 0", "BALD needs samples"),
        ("--active.budget 200.0", "active.budget"),
        ("--active.budget -1", "active.budget"),
        ("--active.budget 5", "includes the first labels"),
        ("--seed_everything -1", "-1"),
        ("--trainer.max_epochs 0", "no round would train"),
        ("--trainer.devices 2 --trainer.strategy ddp_spawn", "auto or ddp"),
        ("--trainer.precision 64", "precision must be 32"),
        ("--trainer.accelerator abacus", "abacus"),
        ("--trainer.callbacks+ EarlyStopping --trainer.callbacks.monitor val_loss", "data.validation"),
    ],
)
def test_a_bad_setting_gets_one_line_before_anything_is_written(lightning, quick, setting, message):
    [line] = lightning("fit", *quick("ddt", *setting.split()), status=2).err.splitlines()
    assert message in line
    assert not Path("run").exists()


def test_a_missing_lexicon_stops_the_run_and_does_not_spoil_its_folder(lightning, quick, monkeypatch):
    monkeypatch.setattr(lexicons, "MRC", replace(lexicons.MRC, name="lexicons/absent.csv", url="http://127.0.0.1:0/"))
    assert "save it as" in lightning("fit", *quick("ddt"), status=2).err
    assert "Report" in lightning("fit", *quick("ddt", "--model.affect", "[emotion]")).out


@pytest.mark.parametrize(
    ("more", "shortlist"),
    [
        ("--active.strategy DualAspect", 6),
        ("--active.strategy=TQS", 2),
        ("-c k.yaml", 10),
        ("--active.strategy TQS --active.strategy.shortlist 3", 3),
        ("--active.strategy.class_path TQS", 2),
        ('--active {"strategy":"TQS"}', 2),
        ("--active.strategy part.yaml", 10),
        ("--active.strategy.shortlist 3 -c k.yaml", 10),
        ("--active.strategy TQS --active.strategy DualAspect", DualAspect().shortlist),
    ],
)
def test_a_new_strategy_does_not_inherit_the_old_ones_settings(more, shortlist):
    Path("k.yaml").write_text("active: {strategy: {class_path: KMeans}}")
    Path("part.yaml").write_text("class_path: KMeans")
    settings = Settings(["--config", str(CONFIGS / "ddt.yaml"), *more.split()])
    assert settings.build("active").strategy.shortlist == shortlist


def test_a_config_may_name_a_file_beside_it_for_a_part():
    Path("mine").mkdir()
    Path("mine/whole.yaml").write_text("{model: DDT, data: posts.yaml}")
    Path("mine/posts.yaml").write_text("{class_path: Table, init_args: {text: текст}}", encoding="utf-16")
    settings = Settings(["--config", "mine/whole.yaml", "--model.dropout", "0.3"])
    assert settings.config.data.init_args.text == "текст"
    assert settings.explicit - {"config"} == {"model", "model.dropout", "data", "data.text"}


def test_a_config_may_come_from_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"{model: DDT, data: Demo, seed_everything: 0}")))
    assert "seed_everything" in Settings(["--config", "-"]).explicit


def test_a_config_that_includes_itself_gets_one_line(lightning):
    Path("loop.yaml").write_text("config: loop.yaml")
    [line] = lightning("fit", "--config", "loop.yaml", status=2).err.splitlines()
    assert "includes itself" in line


@pytest.mark.parametrize("command", ["fit", "test", "copy", "read"])
def test_each_command_gives_its_own_help(lightning, capsys, command):
    with pytest.raises(SystemExit):
        lightning(command, "--help")
    assert capsys.readouterr().out.startswith(f"usage: lightning {command}")


def test_text_in_a_csv_cannot_run_as_a_formula():
    write_csv(Path("out.csv"), ["id", "p"], [["=1+1", -0.5], ["@a", None], ["552783238415265792", float("nan")]])
    assert Path("out.csv").read_text() == "id,p\n'=1+1,-0.5\n'@a,\n552783238415265792,\n"
