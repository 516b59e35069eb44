"""Every model and corpus under a plain Trainer, and the callback between plain fits."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from pytorch_lightning import LightningModule, Trainer, seed_everything
from pytorch_lightning.loggers import CSVLogger
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.utils.data import DataLoader

import rumorsift
from lightning_modules.pretraining import pretrain
from rumorsift import (
    DDT,
    PHEME,
    ActiveLearner,
    ActiveLearning,
    BertBaseline,
    Demo,
    Detector,
    InputError,
    KernelDetector,
    StackingEnsemble,
    Table,
)
from rumorsift.reports.wandb_names import names_of
from tests.support import asked, needs_linux, table, table_rows, write_rows

pytestmark = pytest.mark.usefixtures("no_charts")

MODELS = ["DDT", "BertBaseline", "KernelDetector", "StackingEnsemble", "EANN", "EDDFN", "MDFEND", "FinDCL"]
SMALL = {"initial": 12, "step": 6, "budget": 24}


def trainer(*callbacks, **options):
    quiet = {
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    return Trainer(**{"max_epochs": 1} | quiet | options, callbacks=list(callbacks))


def loop(model, data, active, **options):
    while not active.done:
        trainer(active, **options).fit(model, datamodule=data)
    return active


@pytest.mark.parametrize("name", [pytest.param(MODELS[0], marks=pytest.mark.quick), *MODELS[1:]])
def test_every_model_keeps_lightnings_contract(encoder, monkeypatch, name):
    monkeypatch.setattr("lightning_modules.settings.encoder_for", lambda *_: encoder)
    kind, data, plain = getattr(rumorsift, name), Demo(validation=0.1), trainer(enable_checkpointing=True)
    model = kind(encoder="auto")
    plain.fit(model, datamodule=data)
    assert set(plain.validate(model, datamodule=data)[0]) >= {"val_accuracy", "val_loss"}
    [scores] = plain.test(model, datamodule=data)
    probabilities = torch.cat(plain.predict(model, datamodule=data))
    right = model.decide(probabilities) == data.class_indices([data.labels[id_] for id_ in data.predict_ids])
    assert scores["test_accuracy"] == pytest.approx(right.float().mean())

    saved = plain.checkpoint_callback.best_model_path
    assert torch.cat(trainer().predict(kind.load_from_checkpoint(saved), datamodule=Demo())).allclose(
        probabilities, atol=1e-5
    )
    assert trainer().test(kind(encoder=encoder), datamodule=Demo(), ckpt_path=saved) == [
        pytest.approx(scores, abs=1e-5)
    ]


@pytest.mark.parametrize("name", ["PHEME", "FakeNewsNet", "Telegram", "Demo", "Table"])
def test_every_corpus_has_ordinary_dataloaders_for_any_module(encoder, name):
    def make():
        return Table(pd.DataFrame(table_rows())) if name == "Table" else getattr(rumorsift, name)()

    data = make()
    data.prepare_data()
    data.setup("fit")
    assert all(isinstance(getattr(data, f"{stage}_dataloader")(), DataLoader) for stage in ("train", "test", "predict"))
    assert sum(len(batch["text"]) for batch in data.train_dataloader()) == len(data.split.pool)

    class Foreign(LightningModule):
        def test_step(self, batch):
            self.log("posts", float(len(batch["label"])), batch_size=1)

    assert trainer().test(Foreign(), datamodule=make()) == [{"posts": len(data.split.test)}]
    model, plain = KernelDetector(encoder), trainer()
    plain.fit(model, datamodule=data)
    assert "test_f1" in plain.test(model, datamodule=data)[0]


def test_ddt_pre_trains_once_and_outside_max_epochs(encoder, monkeypatch):
    calls = []
    monkeypatch.setattr("lightning_modules.base.pretrain", lambda *arguments: calls.append(pretrain(*arguments)))
    model, data = DDT(encoder), Demo()
    for plain in (trainer(max_epochs=2), trainer(max_epochs=2)):
        plain.fit(model, datamodule=data)
        assert plain.global_step == 2 * 3  # 96 posts in batches of 32
    assert len(calls) == 1


@pytest.mark.parametrize("kind", [KernelDetector, StackingEnsemble])
def test_a_closed_form_fits_once_whatever_the_epochs(encoder, monkeypatch, kind):
    calls, learn = [], kind.learn
    monkeypatch.setattr(kind, "learn", lambda *arguments: calls.append(learn(*arguments)))
    trainer(max_epochs=50, min_epochs=2).fit(kind(encoder=encoder), datamodule=Demo())
    assert len(calls) == 1


@pytest.mark.parametrize(("config", "seed"), [("ddt", 3), ("kernel", 0)])
def test_the_same_seed_gives_the_same_run_from_python_and_the_command_line(lightning, quick, encoder, config, seed):
    lightning("fit", *quick(config, "--seed_everything", seed, "--active.strategy", "Entropy"))
    del os.environ["PL_GLOBAL_SEED"]
    if seed:
        seed_everything(seed)
    model = DDT(encoder) if config == "ddt" else KernelDetector(encoder)
    active = loop(model, data := PHEME(), ActiveLearning(**SMALL, run_dir="python"), max_epochs=2)
    assert asked("python").equals(asked("run"))
    assert table("python", "predictions").equals(table("run", "predictions"))
    pd.testing.assert_frame_equal(active.rounds, table("python"), check_dtype=False, atol=1e-5)
    assert trainer().test(model, datamodule=data)[0]["test_accuracy"] == pytest.approx(
        active.rounds["accuracy"].iloc[-1]
    )
    assert "Report" in lightning("report", "python").out
    assert "test_f1" in lightning("test", "--run_dir", "python").out


def test_the_callback_keeps_nothing_without_a_folder_and_resumes_with_one(encoder):
    whole = loop(BertBaseline(encoder), Demo(), ActiveLearning(**SMALL)).rounds
    assert not list(Path().iterdir())
    trainer(ActiveLearning(**SMALL, run_dir="run")).fit(BertBaseline(encoder), datamodule=Demo())
    for _ in range(2):  # the second time nothing is left to do, and the model is given its weights
        active = loop(model := BertBaseline(encoder), data := Demo(), ActiveLearning(**SMALL, run_dir="run"))
        assert active.rounds.drop(columns="seconds").equals(whole.drop(columns="seconds"))
        assert trainer().test(model, datamodule=data)[0]["test_f1"] == pytest.approx(whole["f1"].iloc[-1])
    with pytest.raises(InputError, match=r"model.dropout is 0.3 there and 0.1 here"):
        loop(BertBaseline(encoder, dropout=0.1), Demo(), ActiveLearning(**SMALL, run_dir="run"))


@pytest.mark.parametrize("kind", [BertBaseline, KernelDetector])
def test_objects_that_were_used_before_give_a_new_runs_result(encoder, kind):
    def figures(model, data):
        return loop(model, data, ActiveLearning(**SMALL)).rounds.drop(columns="seconds")

    seed_everything(1)
    expected = figures(kind(encoder), Demo())
    seed_everything(0)
    trainer().fit(model := kind(encoder), datamodule=(data := Demo()))
    tested = data.split.test
    seed_everything(1)
    trainer().test(model, datamodule=data)
    assert data.split.test == tested
    for _ in range(2):
        assert figures(model, data).equals(expected)
        trainer().fit(model, datamodule=data)


def test_a_learner_keeps_its_split_and_a_table_can_go_on_to_a_simulation():
    seed_everything(0)
    learner = ActiveLearner(KernelDetector(None), data := Demo())
    learner.teach({id_: data.labels[id_] for id_ in learner.query(20).index})
    scored = learner.scores().index
    seed_everything(1)
    loop(KernelDetector(None), data, ActiveLearning(**SMALL))
    learner.teach({id_: data.labels[id_] for id_ in learner.query(5).index})
    assert learner.scores().index.equals(scored)

    ActiveLearner(KernelDetector(None), posts := Table(pd.DataFrame(table_rows()))).scores()
    assert loop(KernelDetector(None), posts, ActiveLearning(**SMALL)).rounds["labels"].tolist() == [12, 18, 24]


def test_a_learner_starts_from_a_loaded_checkpoint(encoder):
    (fitted := trainer()).fit(model := BertBaseline(encoder), datamodule=Demo())
    fitted.save_checkpoint("model.ckpt")
    learner = ActiveLearner(BertBaseline.load_from_checkpoint("model.ckpt"), Demo())
    assert learner.embed(["a fire"]) == pytest.approx(Detector(model).embed(["a fire"]))


def test_a_trainer_that_has_finished_is_refused_a_second_round(encoder):
    model, data, plain = BertBaseline(encoder), Demo(), trainer(ActiveLearning(**SMALL))
    plain.fit(model, datamodule=data)
    with pytest.raises(InputError, match="a new Trainer"):
        plain.fit(model, datamodule=data)


@pytest.mark.parametrize("kind", [DDT, StackingEnsemble])
def test_no_hidden_label_is_handed_to_the_model_or_left_in_its_data(encoder, monkeypatch, kind):
    data, active, seen, signals = Demo(), ActiveLearning(**SMALL), [], kind.signals

    def watched(model, batch, needs):
        seen.append(
            (batch["label"].max().item(), {*data.labels} - {*data.split.source, *active.learner.run.questions.labels})
        )
        return signals(model, batch, needs)

    monkeypatch.setattr(kind, "signals", watched)
    loop(kind(encoder=encoder), data, active)
    assert seen
    assert all(label == -1 and not hidden for label, hidden in seen)


def test_losses_reach_the_logger_with_steps_that_go_on(lightning, quick, encoder):
    loop(
        BertBaseline(encoder),
        Demo(),
        ActiveLearning(**SMALL),
        max_epochs=2,
        logger=CSVLogger("python"),
        log_every_n_steps=1,
    )
    lightning("fit", *quick("bert", "--trainer.logger", "CSVLogger", "--trainer.logger.save_dir", "command"))
    for folder in ("python", "command"):
        [logged] = map(pd.read_csv, Path(folder).rglob("metrics.csv"))
        assert logged.dropna(subset="train_loss")["step"].tolist() == list(range(6))
        assert logged.dropna(subset="labels")[["step", "labels"]].to_numpy().tolist() == [[2, 12], [4, 18], [6, 24]]


def test_an_optimizer_and_a_scheduler_come_from_the_command_line(lightning, quick):
    rates = []
    options = ["--optimizer", "SGD", "--optimizer.lr", 0.5, "--lr_scheduler", "StepLR", "--lr_scheduler.step_size", 1]
    with register_optimizer_step_pre_hook(
        lambda own, *_: rates.append((type(own).__name__, own.param_groups[0]["lr"]))
    ):
        lightning("fit", *quick("demo", *options))
    assert rates[0][0] == "AdamW"  # pre-training keeps its own
    assert rates[-6:] == [("SGD", 0.5), ("SGD", 0.05)] * 3
    assert "holds another run" in lightning("fit", *quick("demo"), status=2).err
    assert "takes no --optimizer" in lightning("fit", *quick("kernel", *options), status=2).err
    assert "needs an --optimizer" in lightning("fit", *quick("demo", *options[4:]), status=2).err


def test_a_fast_dev_run_leaves_no_run_behind_and_no_mark_on_the_model(lightning, quick, encoder):
    assert "nothing was kept" in lightning("fit", *quick("demo", "--trainer.fast_dev_run", "true")).out
    model, data = DDT(encoder), Demo()
    assert len(loop(model, data, ActiveLearning(**SMALL, run_dir="run"), fast_dev_run=True).rounds) == 1
    assert not list(Path().iterdir())
    assert not model.is_pretrained


@pytest.mark.parametrize("strategy", ["TypiClust", "ProbCover", "UncertaintyHerding", "LookAhead", "Entropy"])
def test_a_cold_start_draws_no_label_at_random_if_the_strategy_can_pick(lightning, quick, strategy):
    cold = ["--active.initial", 0, "--active.strategy", strategy, "--model.use_source", "false"]
    lightning("fit", *quick("kernel", *cold, "--active.budget", 12))
    lightning("fit", *quick("kernel", "--active.initial", 6, "--active.budget", 6, run_dir="random"))
    first = asked("run")[:6]
    assert table("run")["labels"].tolist() == [6, 12]
    assert (set(first["id"]) == set(asked("random")["id"])) == (strategy == "Entropy")
    assert set(first["strategy"].fillna("")) == {"" if strategy == "Entropy" else strategy}


class Earliest(rumorsift.Strategy):
    needs = frozenset({"texts", "times", "labelled_texts", "labelled_times"})

    def query(self, pool, count, generator):
        assert len(pool.texts) == pool.size
        assert len(pool.labelled_texts) == len(pool.labelled_times)
        return pool.times.argsort()[:count]


@pytest.mark.quick
def test_a_strategy_can_ask_for_texts_and_times():
    data = Demo()
    active = loop(KernelDetector(None), data, ActiveLearning(Earliest(), initial=0, step=5, budget=10))
    assert set(active.learner.run.questions.labels) == set(data.times()[data.split.pool].nsmallest(10).index)


@pytest.mark.parametrize("way", ["column", "file"])
def test_a_table_can_fix_its_test_posts(lightning, quick, way):
    rows = table_rows()
    test, train = rows[:30], [*rows[30:], rows[0] | {"id": "copy"}]
    if way == "column":
        posts = [row | {"Split": "Test"} for row in test] + [row | {"Split": "train"} for row in train]
    else:
        posts, test = train, [row | {"id": train[n]["id"]} for n, row in enumerate(test)]  # both count from 1
    options = ["--data.path", write_rows(Path("posts.csv"), posts)]
    options += ["--data.test_path", write_rows(Path("test.csv"), test)] if way == "file" else []
    for seed in (0, 1):
        out = lightning("fit", *quick("table", *options, "--seed_everything", seed, run_dir=f"run{seed}")).out
        assert "fixed split: 90 pool, 30 test" in out
    first, second = (table(run, "predictions").query("round == 0") for run in ("run0", "run1"))
    assert first["id"].equals(second["id"])
    assert sorted(first["label"]) == sorted(row["label"] for row in test)

    write_rows(Path("posts.csv"), [row | {"label": ""} if row in posts[-50:-1] else row for row in posts])
    assert "Waiting for" in lightning("fit", *quick("table", *options, run_dir="person")).out
    assert table("person")["accuracy"].notna().all()


def test_a_split_that_is_misspelt_is_named():
    posts = pd.DataFrame(table_rows(4)).assign(split=["train", "test", "tset", "train"])
    with pytest.raises(InputError, match="line 3: the split 'tset'"):
        Table(posts).setup()


SCRIPT = """
import json, sys
from pytorch_lightning import Trainer
import rumorsift as r

def trainer(*callbacks):
    plain = {"logger": False, "enable_checkpointing": False}
    return Trainer(accelerator="cpu", devices=2, max_epochs=1, callbacks=list(callbacks), **plain)

found = {}
for name in sys.argv[2:]:
    model, data, plain = getattr(r, name)(encoder=sys.argv[1]), r.Demo(validation=0.1), trainer()
    plain.fit(model, datamodule=data)
    weights = sum(own.double().sum().item() for own in model.state_dict().values())
    [scores], [probabilities] = plain.test(model, datamodule=data), plain.predict(model, datamodule=data)
    found[name] = [plain.global_step, weights, scores["test_loss"], len(probabilities)]
for name in sys.argv[2:4]:
    model, data = getattr(r, name)(encoder=sys.argv[1]), r.Demo()
    active = r.ActiveLearning(initial=12, step=6, budget=18, run_dir=name)
    while not active.done:
        trainer(active).fit(model, datamodule=data)
    found[name].append(active.rounds["labels"].tolist())
active = r.ActiveLearning(initial=12, step=6, budget=18, run_dir="advised")
model, data = r.KernelDetector(None), r.Demo(advice="keywords")
while not active.done:
    trainer(active).fit(model, datamodule=data)
found["KernelDetector"].append(model.advice.mix.tolist())
json.dump(found, open(f"rank-{plain.global_rank}.json", "w"))
"""


@needs_linux
@pytest.mark.slow
def test_every_model_works_under_plain_ddp(encoder):
    names = ["KernelDetector", *(name for name in MODELS if name != "KernelDetector")]
    Path("script.py").write_text(SCRIPT)
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1"}
    done = subprocess.run(
        [sys.executable, "script.py", encoder, *names], env=environment, capture_output=True, timeout=400
    )
    assert done.returncode == 0, done.stderr.decode()[-3000:]
    first, second = (json.loads(Path(f"rank-{rank}.json").read_text()) for rank in range(2))
    assert first == second
    assert (first["DDT"][0], first["BertBaseline"][0]) == (3, 2)  # 84 posts in batches of 32 and 64, as on one device
    assert {own[3] for own in first.values()} == {24}
    assert first["DDT"][4] == first["KernelDetector"][4] == [12, 18]
    assert len(first["KernelDetector"][5]) == 1


@pytest.mark.parametrize(
    ("kind", "runs", "arms"),
    [
        (BertBaseline, [(40, {}), (40, {"max_epochs": 2})], ["trainer.max_epochs=1", "trainer.max_epochs=2"]),
        (BertBaseline, [(40, {}), (40, {"gradient_clip_val": 0.01})], ["Entropy", "trainer.gradient_clip_val=0.01"]),
        (BertBaseline, [(60, {}), (80, {})], ["Entropy"]),  # one step, and two
        (KernelDetector, [(40, {}), (40, {"max_epochs": 2})], ["Entropy"]),
    ],
)
def test_runs_from_python_are_told_apart_by_the_limits_that_count(lightning, encoder, kind, runs, arms):
    groups = set()
    for seed, (budget, limits) in enumerate(runs):
        seed_everything(seed)
        model, data = kind(encoder), Demo()
        active = ActiveLearning(initial=40, step=20, budget=budget, run_dir=f"runs/{seed}")
        while not active.done:
            trainer(active, **({"max_epochs": 1} | limits)).fit(model, datamodule=data)
        groups.add(names_of(active.learner.run.ledger)["group"])
    lightning("report", "runs")
    assert sorted(pd.read_csv("report.csv")["strategy"]) == arms
    assert len(groups) == len(arms)
    assert not any("min_epochs" in group for group in groups)
