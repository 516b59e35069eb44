"""How ``lightning label`` reads its options, without Lightning, and what it hands to its worker."""

import io
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import httpx2
import pytest
import yaml

from rumorsift import ActiveLearner, KernelDetector, LookAhead, Table
from rumorsift.cli.fit_options import TABLE_TYPES, is_setting
from rumorsift.cli.own_settings import settings_of
from rumorsift.cli.own_table import OwnTableParser
from rumorsift_core.arguments import defaults_of
from rumorsift_core.database import Database
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.identity import flattened
from rumorsift_core.run.opening import look_up
from rumorsift_core.run.scores import SAVED, read_saved_scores
from tests.pages import label_next, status
from tests.support import (
    contents,
    eventually,
    fork_the_learner,
    needs_posix,
    run_child,
    serving,
    start_no_learner,
    table_rows,
    unpack_released,
    write_posts,
    write_rows,
)

LABEL = ["label", "posts.csv", "--run_dir", "run", "--model.encoder", "null"]


@pytest.fixture(autouse=True)
def _posts(_isolated):
    write_posts(40)


def parsed(*arguments):
    parser = OwnTableParser("label", None)
    parser.add_argument("--run_dir")
    return parser.parse(["posts.csv", *arguments])


def test_the_server_imports_no_model():
    libraries = {"torch", "pytorch_lightning", "transformers", "sklearn"}
    script = f"import sys, rumorsift.cli.label; print(sorted(sys.modules.keys() & {libraries}))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_it_knows_every_setting_of_fit():
    assert TABLE_TYPES.keys() == defaults_of(Table).keys()
    config, _ = settings_of(parsed()).description()
    assert [name for name in flattened(config) if not is_setting(name)] == []


@pytest.mark.parametrize(
    "arguments",
    [
        ["--data.classes", "fake,real", "--data.text", "3", "--data.label", "", "--data.sheet", "2020"],
        ["--data.classes", "[1, no, spam]", "--data.positive", "1", "--data.language", "no", "--data.time=null"],
        [
            "--model.encoder=a b",
            "--data.classes+",
            "a",
            "--data.classes+",
            "b",
            "--data.text=a b",
        ],
        ["--data.init_args.source", "[a.csv, b.csv]", "--seed", "3", "--active.settle", "null", "--data.test", "1e-1"],
        ["--data.text", "first", "--config", "configs/desk.yaml", "--active.audit", "1", "--model.use_source", "true"],
        ["--model.encoder", "first", "-c", "configs/desk.yaml", "--data", "Table", "--data.encoding", "cp1251"],
        ["--data", "configs/part.yaml", "--active", '{"audit": 0.5}', "--config", "seed_everything: 7"],
    ],
)
def test_it_reads_each_value_as_fit_does(arguments):
    Path("configs").mkdir()
    Path("configs/part.yaml").write_text("init_args: {text: тело, target: 2024-01-01}", encoding="utf-8")
    model = {"init_args": {"encoder": None, "use_source": False}}
    config = {"data": "part.yaml", "model": model, "active.audit": 0.4, "run_dir": "desk"}
    Path("configs/desk.yaml").write_text(yaml.safe_dump(config), encoding="utf-16")
    own_table = parsed(*arguments)
    settings = settings_of(own_table)
    of_fit = flattened(settings.description().config) | {"run_dir": settings.config.run_dir}
    assert own_table.fit.values == {name: of_fit[name] for name in own_table.fit.values}
    assert {name for name in settings.explicit if name.startswith("data.")} <= own_table.fit.values.keys()


def test_a_config_from_standard_input_reaches_the_worker(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"model: {width: 7}\nrun_dir: desk\n")))
    own_table = parsed("--config", "-")
    assert own_table.options.run_dir == "desk"
    assert settings_of(own_table).config.model.init_args.width == 7


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--prot", "80"], "--prot"),
        (["--modle.encoder", "null"], "--modle.encoder"),
        (["--data.clases", "a,b"], "data.clases"),
        (["--data", "PHEME"], "reads a table"),
        (["--data", "mymod.Table"], "reads a table"),
        (["--data.test", "2"], "data.test"),
        (["--data.validation", "0.9"], "data.validation"),
        (["--seed_everything", "-1"], "seed_everything"),
        (["--data.classes"], "--data.classes"),
        (["--active.budgte", "5"], "--active.budgte"),
        (["--active.audit", "half"], "active.audit"),
        (["--active.audit", "2"], "active.audit"),
        (["--seed_everything", "false"], "seed_everything"),
        (["--config", "missing.yaml"], "missing.yaml"),
        (["--config", "wandb: {projetc: a}"], "wandb.projetc"),
    ],
)
def test_a_slip_in_the_servers_options_is_refused_before_there_is_a_folder(lightning, options, named):
    [line] = lightning(*LABEL, *options, status=2).err.splitlines()
    assert named in line
    assert not Path("run").exists()


def keep_errors():
    sys.stderr = Path("errors.txt").open("w", buffering=1)  # noqa: SIM115


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--model.widht", "8"], "widht"),
        (["--model.width", "0"], "model.width must be above 0"),
        (["--model", "Stack"], "model"),
        (["--model.encoder", "auto", "--model.depths", "[5]"], "model.depths"),
        (["--active.strategy", "CoreSet"], "needs embeddings"),
        (["--active.strategy", "Entorpy"], "choose from"),
        (["--trainer.acelerator", "cpu"], "acelerator"),
        (["--trainer.accelerator", "tpu"], "trainer.accelerator cannot be tpu"),
    ],
)
def test_a_slip_in_the_workers_options_ends_the_command_with_one_line(options, named):
    assert run_child([*LABEL, "--port", 0, *options], prepare=[fork_the_learner, keep_errors]) == 2
    [line] = Path("errors.txt").read_text().splitlines()
    assert line.startswith("error: ")
    assert named in line
    assert not Path("run").exists()


def test_a_command_that_the_worker_refuses_leaves_an_older_folder_as_it_was():
    run, *_ = unpack_released("format-7-team")
    before = contents(run)
    command = ["label", run, "--port", 0, "--team", "zed,yan", "--model.encodr", "X"]
    assert run_child(command, prepare=[fork_the_learner], CHILD_OUTPUT="output.txt") == 2
    assert contents(run) == before
    assert "http" not in Path("output.txt").read_text()


@pytest.mark.parametrize(
    ("column", "options"),
    [
        ("Q1: text", ["--data.text", "Q1: text", "--config", "active: {audit: null}"]),
        ("#text", ["--data.dict_kwargs.text", "#text", "--config", "empty.yaml"]),
    ],
)
def test_the_worker_gets_the_values_that_the_server_read(column, options):
    Path("empty.yaml").touch()
    write_rows(Path("posts.csv"), [{column: row["text"], "label": row["label"]} for row in table_rows(20)])
    with serving([*LABEL, *options], prepare=[fork_the_learner]) as (client, _):
        client.get("/scores.csv").raise_for_status()
    assert look_up(RunFolder("run"), lambda ledger: ledger.identity).settings["data.text"] == column


def test_fit_takes_a_hashtag_as_a_text(lightning, quick, capsys):
    with pytest.raises(SystemExit):
        lightning("fit", *quick("table", "--data.text", "#text", "--data.positive", "#fake"), "--print_config")
    data = yaml.safe_load(capsys.readouterr().out)["data"]["init_args"]
    assert (data["text"], data["positive"]) == ("#text", "#fake")


def test_a_worker_that_is_started_again_keeps_the_settings_of_a_config_that_has_changed():
    Path("desk.yaml").write_text("model: model.yaml")
    Path("model.yaml").write_text("width: 8")
    with serving([*LABEL, "--config", "desk.yaml"], prepare=[fork_the_learner]) as (client, server):
        client.get("/scores.csv").raise_for_status()
        Path("desk.yaml").unlink()
        Path("model.yaml").write_text("width: 9")
        [worker] = server.children()
        worker.kill()
        eventually(lambda: "has stopped" in status(client)["model"])
        label_next(client, "fake")
        client.get("/scores.csv").raise_for_status()
        assert status(client)["learnt"] == 21
    assert look_up(RunFolder("run"), lambda ledger: ledger.identity).settings["model.width"] == 8


def test_the_worker_leaves_out_the_folders_copies_of_test_posts():
    with serving(LABEL, prepare=[start_no_learner]):
        pass
    rows = table_rows(40)
    write_rows(Path("test.csv"), rows[16:24])
    with serving([*LABEL, "--data.test_path", "test.csv"], prepare=[fork_the_learner]) as (client, _):
        client.get("/scores.csv").raise_for_status()
        assert status(client)["learnt"] == status(client)["labelled"] == 16
    scored = read_saved_scores(Path("run", SAVED)).index
    assert set(scored) == {row["id"] for row in rows[:16] + rows[24:]}


@pytest.mark.slow
@needs_posix
def test_ctrl_c_during_the_workers_start_does_not_reach_it():
    with serving(LABEL) as (client, server):
        for child in server.children():
            child.send_signal(signal.SIGINT)
        eventually(lambda: status(client)["learnt"] == 20 or "has stopped" in status(client)["model"])
        assert status(client)["learnt"] == 20


def wait_for_no_database():
    connect = sqlite3.connect
    sqlite3.connect = lambda *arguments, **options: connect(*arguments, **options | {"timeout": 0.1})


def test_a_busy_ledger_is_not_called_a_full_disk():
    page = serving(LABEL, prepare=[start_no_learner, wait_for_no_database])
    with page as (client, _), closing(Database(Path("run/labels.sqlite"))) as reader:
        with reader.holding_still(), pytest.raises(httpx2.HTTPStatusError) as failure:
            label_next(client, "fake")
        assert failure.value.response.text.startswith("That answer was not saved: another program is holding")
        assert failure.value.response.status_code == 423  # the page shows no words that come with 502 to 504
        label_next(client, "fake")


def test_the_help_of_a_class_opens_no_page(lightning, capsys):
    with pytest.raises(SystemExit):
        lightning(*LABEL, "--model.help", "KernelDetector")
    assert "--model.neighbours" in capsys.readouterr().out
    assert not Path("run").exists()


def test_the_run_records_what_the_worker_used_and_what_was_chosen():
    def recorded(*options):
        with serving([*LABEL, *options], prepare=[fork_the_learner]) as (client, _):
            client.get("/scores.csv").raise_for_status()
        return look_up(RunFolder("run"), lambda ledger: ledger.identity)

    identity = recorded("--model.width", 8, "--seed_everything", 3)
    assert (identity.settings["model.width"], identity.settings["seed_everything"]) == (8, 3)
    assert identity.settings["active.strategy"] == "LookAhead"
    assert "model.width" in identity.changed
    assert not {"model.pieces", "active.strategy"} & set(identity.changed)

    identity = recorded("--active.strategy", "Entropy")
    assert identity.settings["active.strategy"] == "Entropy"
    assert "active.strategy" in identity.changed


def test_the_server_knows_by_itself_that_a_source_which_is_not_used_gives_no_scores():
    write_rows(Path("old.csv"), table_rows(60)[40:])
    write_rows(Path("posts.csv"), table_rows(40, labelled=False))
    command = [*LABEL, "--data.source", "old.csv", "--model.use_source", "false"]
    with serving(command, prepare=[start_no_learner]) as (client, _):
        assert "There are no scores until" in client.get("/scores.csv").text
        assert "learns nothing from that source" in " ".join(status(client)["notes"])


def settings_after(*command):
    with serving(["label", *command], prepare=[fork_the_learner]) as (client, _):
        client.get("/scores.csv").raise_for_status()
    return look_up(RunFolder("run"), lambda ledger: ledger.identity).settings


@pytest.mark.slow
def test_a_run_keeps_its_choices_until_others_are_given(lightning):
    chosen = {"model.encoder": None, "model.width": 8, "active.strategy": "Entropy", "data.language": "no"}
    options = ["--model.width", 8, "--active.strategy", "Entropy", "--data.language", "no"]
    assert chosen.items() <= settings_after(*LABEL[1:], *options).items()
    assert chosen.items() <= settings_after("run").items()

    assert "model.width=8" in lightning("stories", "posts.csv", "--run_dir", "run").out
    assert chosen.items() <= look_up(RunFolder("run"), lambda ledger: ledger.identity).settings.items()

    chosen |= {"model.width": 256, "active.strategy": "Margin"}
    assert chosen.items() <= settings_after("run", "--model.width", 256, "--active.strategy", "Margin").items()
    assert chosen.items() <= settings_after("posts.csv", "--run_dir", "run").items()


def test_a_page_keeps_the_encoder_and_the_strategys_settings_of_a_script(encoder):
    learner = ActiveLearner(KernelDetector(encoder, depths=[1.0]), Table("posts.csv"), LookAhead(7), run_dir="run")
    learner.refit()
    settings = settings_after("run", "--model.width", 8)
    assert (settings["model.encoder"], settings["model.depths"], settings["model.width"]) == (encoder, [1.0], 8)
    assert settings["active.strategy.candidates"] == 7


@pytest.mark.parametrize("wanted", ["auto", "no/such-encoder"])
def test_a_stand_ins_encoder_is_not_taken_for_a_choice(wanted):
    assert settings_after("posts.csv", "--run_dir", "run", "--model.encoder", wanted)["model.encoder"] is None
    with serving(["label", "run"], prepare=[start_no_learner]):
        assert look_up(RunFolder("run"), lambda ledger: ledger.wanted_encoder) == wanted


def choices():
    return look_up(RunFolder("run"), lambda ledger: ledger.choices)


def test_choices_are_kept_though_no_round_has_used_them():
    settings_after(*LABEL[1:])
    with serving(["label", "run", "--model.encoder", "no/such-encoder"], prepare=[start_no_learner]):
        assert choices() == {"model.encoder": "no/such-encoder"}

    chosen = {"model.encoder": "no/such-encoder", "model.width": 8, "active.strategy": "Margin"}
    with serving(["label", "run", "--model.width", 8, "--active.strategy", "Margin"], prepare=[fork_the_learner]):
        eventually(lambda: choices() == chosen)
    with serving(["label", "run"], prepare=[fork_the_learner]) as (client, _):
        label_next(client, "fake")
        client.get("/scores.csv").raise_for_status()
    assert choices() == chosen
    assert look_up(RunFolder("run"), lambda ledger: ledger.rounds.last())["labels"] == 21
    with closing(Database(Path("run/labels.sqlite"))) as ledger:
        assert ledger.value("SELECT count(*) FROM picks WHERE strategy = 'Margin'")


def test_a_fit_that_has_only_asked_for_labels_leaves_its_choice_of_encoder(lightning, quick, encoder):
    write_rows(Path("posts.csv"), table_rows(40, labelled=False))
    lightning("fit", *quick("table", "--data.path", "posts.csv", "--data.classes", "fake,real"))
    assert choices()["model.encoder"] == encoder
    assert "model.revision" not in choices()


def test_an_older_folder_keeps_only_what_was_not_a_default():
    run, *_ = unpack_released("format-7-team")
    assert look_up(RunFolder(run), lambda ledger: ledger.choices) == {"model.encoder": "tests/tiny-bert"}
