"""A user's own oracle, strategy, model, corpus and checkpoint callback."""

import importlib
import os
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint

from rumorsift import (
    ActiveLearner,
    ActiveLearning,
    BertBaseline,
    Demo,
    Detector,
    Entropy,
    InputError,
    KernelDetector,
    Oracle,
    Random,
    SimulatedOracle,
    Table,
)
from rumorsift.describing.code import code_checksums
from tests.support import DEMO_POSTS, asked, start_process, table, table_rows, write_rows

pytestmark = pytest.mark.usefixtures("no_run_reports")

QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "num_sanity_val_steps": 0}
STRATEGY = """
import torch
from rumorsift import Strategy
from my_helpers import START

class Mine(Strategy):
    needs = frozenset({"probabilities"})

    def query(self, pool, count, generator):
        return torch.arange(START, START + count)

if __name__ == "__main__":
    from my_plots import draw
"""
MODEL = """
from rumorsift import KernelDetector

class Mine(KernelDetector):
    def signals(self, batch, needs):
        signals = super().signals(batch, needs)
        return signals | {"probabilities": signals["probabilities"].roll(0, 1)}
"""
CORPUS = """
from rumorsift import Demo

class Mine(Demo):
    positive = "rumour"
"""
SCRIPT = """
import sys
import torch
from pytorch_lightning import Trainer
from rumorsift import ActiveLearning, Demo, InputError, KernelDetector, Strategy

PLACES = {}
PLACES["start"] = 0
BUDGET = 12

if __name__ == "__main__":
    class Mine(Strategy):
        def query(self, pool, count, generator):
            active = torch.arange(count)
            return active + PLACES["start"]

model, data = KernelDetector(None, use_source=False), Demo()
active = ActiveLearning(Mine(), initial=12, step=6, budget=BUDGET, run_dir="run")
try:
    while not active.done:
        Trainer(callbacks=[active], max_epochs=1, logger=False, enable_checkpointing=False).fit(model, datamodule=data)
except InputError as error:
    sys.exit(3 if "code of your own classes has changed" in str(error) else 1)
"""


def run(active, model, data, *callbacks, epochs=1):
    while not active.done:
        has_checkpoints = any(isinstance(callback, ModelCheckpoint) for callback in callbacks)
        trainer = Trainer(
            callbacks=[active, *callbacks], max_epochs=epochs, enable_checkpointing=has_checkpoints, **QUIET
        )
        trainer.fit(model, datamodule=data)
    return active


@pytest.fixture
def save(monkeypatch):
    """Saves a module in the working folder, and forgets what was imported, as a new process would."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(Path.cwd())

    def forget():
        for name in ("mine", "my_helpers"):
            sys.modules.pop(name, None)
        sys.path_importer_cache.clear()

    def save(name, source):
        Path(f"{name}.py").write_text(source)
        forget()

    yield save
    forget()


@pytest.fixture
def fit(lightning, quick):
    def fit(*extra, run_dir=None, status=0):
        small = ["--data", "Demo", "--model.encoder", "null", "--model.use_source", "false", "--active.budget", 18]
        return lightning("fit", *quick("kernel", *small, *extra, run_dir=run_dir), status=status)

    return fit


@pytest.mark.parametrize(
    ("option", "source", "module", "edited"),
    [
        ("--active.strategy", STRATEGY, "mine", STRATEGY.replace("(START, START + count)", "(1, 1 + count)")),
        ("--active.strategy", STRATEGY, "my_helpers", "START = 5"),
        ("--model", MODEL, "mine", MODEL.replace("roll(0", "roll(1")),
        ("--data", CORPUS, "mine", CORPUS.replace('"rumour"', '"non-rumour"')),
    ],
    ids=["strategy", "helper", "model", "corpus"],
)
def test_changed_code_is_another_run(save, fit, option, source, module, edited):
    save("my_plots", "raise SystemExit('A checksum must run nothing')")
    save("my_helpers", "START = 0")
    save("mine", source)
    assert "Nothing ran" not in fit(option, "mine.Mine").out
    [first] = Path("runs").iterdir()

    save("mine", f"# A comment changes nothing.\n\n{source}")
    assert f"Nothing ran, as the run in {first} had already ended." in fit(option, "mine.Mine").out

    save(module, edited)
    assert "code of your own classes has changed" in fit(option, "mine.Mine", run_dir=first, status=2).err
    fit(option, "mine.Mine")
    [second] = set(Path("runs").iterdir()) - {first}
    outcomes = [(table(run, "predictions").to_csv(), table(run)["f1"].tolist()) for run in (first, second)]
    assert outcomes[0] != outcomes[1]


def test_an_edited_model_is_not_credited_to_another_strategy(save, fit, lightning, no_charts):
    save("mine", MODEL)
    fit("--model", "mine.Mine", "--active.strategy", "Random")
    save("mine", MODEL.replace("roll(0", "roll(1"))
    fit("--model", "mine.Mine", "--active.strategy", "Entropy")
    lightning("report", "runs")
    report = pd.read_csv("report.csv")
    assert report["difference"].isna().all()
    assert report["strategy"].str.contains("model.code_checksum=").all()


def run_script(folder, environment):
    os.environ.update(environment)
    os.chdir(folder)
    script = sys.modules["__main__"] = type(sys)("__main__")
    script.__file__ = "study.py"
    exec(Path("study.py").read_text(), vars(script))


def test_a_scripts_budget_is_not_its_classes_code():
    def status(source):
        Path("study.py").write_text(source)
        process = start_process(run_script, Path.cwd(), dict(os.environ))
        process.join(120)
        return process.exitcode

    assert status(SCRIPT) == status(SCRIPT.replace("BUDGET = 12", "BUDGET = 18")) == 0
    assert table("run")["labels"].tolist() == [12, 18]
    assert status(SCRIPT.replace('"start"] = 0', '"start"] = 5')) == 3


@pytest.mark.quick
@pytest.mark.parametrize(
    "settings",
    [
        "W = []\nW.append({})",
        "W = dict()\nfor word in [{}]:\n    W[word] = 0",
        "F = {}\nif F:\n    W = 5\nelse:\n    W = 6",
        "with open('{}') as file:\n    W = file.read()",
        "def helper():\n    return {}\nW = helper()",
    ],
)
def test_whatever_a_notebooks_class_depends_on_is_its_code(monkeypatch, settings):
    def checksums(*cells):
        notebook = type(sys)("__main__")
        notebook.In = ["class Mine:\n    def query(self):\n        scores = W\n        return scores", *cells]
        monkeypatch.setitem(sys.modules, "__main__", notebook)
        return code_checksums({"model": {"class_path": "__main__.Mine"}})

    first = checksums(settings.format(0))
    assert first != checksums(settings.format(1))
    assert first == checksums(settings.format(0), "not Python at all", "scores = 3")


def test_a_helper_is_new_code_once_it_is_reloaded(save):
    save("my_helpers", "START = 0")
    save("mine", STRATEGY)
    __import__("mine")
    config = {"model": {"class_path": "mine.Mine"}}
    first = code_checksums(config)
    Path("my_helpers.py").write_text("START = 50")
    assert code_checksums(config) == first
    importlib.reload(sys.modules["my_helpers"])
    assert code_checksums(config) != first


def test_changed_code_keeps_a_persons_labels_and_fits_them_again(save):
    rows = table_rows(40)

    def learner(source):
        save("mine", source)
        posts = Table(pd.DataFrame(rows).drop(columns="label"), classes=["fake", "real"])
        return ActiveLearner(__import__("mine").Mine(None), posts, run_dir="run")

    before = learner(MODEL)
    before.teach({row["id"]: row["label"] for row in rows[:20]})
    scores = before.scores()[20:]
    after = learner(MODEL.replace("roll(0", "roll(1"))
    assert len(after.answers) == 20
    assert after.scores()["p_fake"][20:].tolist() == pytest.approx(scores["p_real"].tolist())


def test_changed_code_keeps_the_folder_of_a_corpus_that_people_label(save, fit):
    save("my_helpers", "START = 0")
    save("mine", STRATEGY)
    people = ["--active.strategy", "mine.Mine", "--active.oracle", "FileOracle"]
    fit(*people)
    save("my_helpers", "START = 5")
    fit(*people)
    assert len(list(Path("runs").iterdir())) == 1


class Lookup(Oracle):
    who = "lookup"

    def answer(self, ids):
        truth = {row["id"]: row["label"] for row in table_rows(60)}
        return {id_: truth[id_] for id_ in ids}


def test_an_own_oracle_labels_an_unlabelled_table():
    posts = Table(write_rows(Path("posts.csv"), table_rows(60, labelled=False)), classes=["fake", "real"])
    active = ActiveLearning(oracle=Lookup(), initial=12, step=6, budget=24, run_dir="run")
    run(active, KernelDetector(None), posts)
    assert active.rounds["labels"].tolist() == [12, 18, 24]
    assert set(active.learner.answers["who"]) == {"lookup"}
    assert not Path("run/batches").exists()


def test_a_noisy_simulation_is_not_replaced_by_people():
    posts = Table(pd.DataFrame(table_rows(30, labelled=False)), classes=["fake", "real"])
    with pytest.raises(InputError, match="needs a label for every post"):
        run(ActiveLearning(oracle=SimulatedOracle(0.1), run_dir="run"), KernelDetector(None), posts)


class Abstaining(SimulatedOracle):
    def __init__(self, leaves_out=False, silent_batches=0):
        super().__init__()
        self.leaves_out = leaves_out
        self.silent_batches = silent_batches
        self.batches = []
        self.left_out = set()

    def answer(self, ids):
        if self.left_out.issuperset(ids):
            return {}
        self.left_out.update(ids[1::2])
        self.batches.append(len(ids))
        if len(self.batches) <= self.silent_batches:
            return dict.fromkeys(ids)
        answers = super().answer(ids[::2])
        return answers if self.leaves_out else dict.fromkeys(ids) | answers


@pytest.mark.parametrize(
    ("oracle", "labels"),
    [({}, [6, 9, 12, 15]), ({"leaves_out": True}, [6, 9, 12, 15]), ({"silent_batches": 2}, [3, 6])],
)
def test_an_oracle_that_abstains_keeps_the_schedule_and_costs_budget(oracle, labels):
    for strategy in (Entropy(), Random()):
        name = type(strategy).__name__
        active = ActiveLearning(strategy, Abstaining(**oracle), initial=12, step=6, budget=30, run_dir=name)
        run(active, KernelDetector(None, use_source=False), Demo())
        assert active.oracle.batches == [12, 6, 6, 6]
        assert active.rounds["labels"].tolist() == labels
        assert active.learner.run.ledger.rounds.last()["questions"] == 30
        assert f"no label for {30 - labels[-1]} of its 30 questions" in active.conclusion()[0]
    assert table("Entropy")["accuracy"][0] == table("Random")["accuracy"][0]
    assert asked("Entropy")[:12].equals(asked("Random")[:12])


class TwoAtATime(SimulatedOracle):
    def answer(self, ids):
        return super().answer(ids[:2])


def test_an_oracle_that_answers_a_few_at_a_time_loses_no_question():
    active = ActiveLearning(oracle=TwoAtATime(), initial=12, step=5, budget=22)
    run(active, KernelDetector(None, use_source=False), Demo())
    assert active.rounds["labels"].tolist() == [12, 17, 22]


class BestAt(Callback):
    """Logs a figure that is worse in each round than in the one before, and keeps each epoch's weights."""

    def __init__(self, epoch):
        self.epoch = epoch
        self.rounds = []

    def on_train_start(self, trainer, model):
        self.rounds.append([])

    def on_validation_epoch_end(self, trainer, model):
        self.rounds[-1].append({name: value.clone() for name, value in model.state_dict().items()})
        model.log("val_figure", 10.0 * len(self.rounds) + abs(trainer.current_epoch - self.epoch))


@pytest.mark.parametrize("best", [0, 1])
def test_the_best_checkpoint_scores_and_is_kept_even_if_its_callbacks_are_reused(encoder, best):
    epochs, data = BestAt(best), Demo(validation=0.1)
    callbacks = [epochs, EarlyStopping("val_figure", patience=2), ModelCheckpoint("checkpoints", monitor="val_figure")]
    active = ActiveLearning(initial=12, step=6, budget=18, run_dir="run")
    run(active, BertBaseline(encoder), data, *callbacks, epochs=9)
    assert list(map(len, epochs.rounds)) == [best + 3] * 2

    detector = Detector.load("run")
    torch.testing.assert_close(dict(detector.model.state_dict()), epochs.rounds[-1][best], atol=0, rtol=0)
    scored = table("run", "predictions").query("round == 1")
    texts = pd.read_csv(DEMO_POSTS, dtype=str).set_index("id")["text"][scored["id"]]
    assert detector.predict(texts)["p_rumour"].tolist() == pytest.approx(scored["p_rumour"].tolist(), abs=1e-3)


def test_a_checkpoint_that_monitors_validation_needs_validation_posts(fit):
    checkpoint = ["--trainer.callbacks+", "ModelCheckpoint", "--trainer.callbacks.monitor", "val_loss"]
    assert "data.validation" in fit(*checkpoint, status=2).err


class Weighted(Callback):
    def __init__(self, weights: dict[str, int] | None = None):
        self.weights = weights


@pytest.mark.parametrize("other", ["{b: 2}", "null"])
def test_a_callbacks_mapping_with_other_keys_is_another_run(fit, other):
    callback = ["--trainer.callbacks+", f"{__name__}.Weighted", "--trainer.callbacks.weights"]
    fit(*callback, "{a: 8}", run_dir="run")
    assert "Weighted.weights.a is 8 there and null here" in fit(*callback, other, run_dir="run", status=2).err


def test_a_run_goes_on_after_a_release_gives_its_callback_another_argument(fit, monkeypatch):
    def later_init(self, weights: dict[str, int] | None = None, verbose: bool = False):
        self.weights = weights

    callback = ["--trainer.callbacks+", f"{__name__}.Weighted"]
    fit(*callback, run_dir="run")
    monkeypatch.setattr(Weighted, "__init__", later_init)
    assert "Stopped at 24 labels" in fit(*callback, "--active.budget", 24, run_dir="run").out


def test_a_mistyped_monitor_is_one_line_and_can_be_mended_and_arms_are_named_by_theirs(fit, lightning, no_charts):
    def stopping(monitor):
        callback = ["--trainer.callbacks+", "EarlyStopping", "--trainer.callbacks.monitor", monitor]
        return [*callback, "--trainer.callbacks.mode", "max", "--data.validation", 0.1]

    assert "val_macro_f1" in fit(*stopping("val/acc"), run_dir="runs/a", status=2).err
    fit(*stopping("val_accuracy"), run_dir="runs/a")
    refusal = fit(*stopping("val_f1"), run_dir="runs/a", status=2).err
    assert 'run: trainer.callbacks.EarlyStopping.monitor is "val_accuracy" there and "val_f1" here. Give' in refusal
    fit(*stopping("val_f1"), run_dir="runs/b")
    lightning("report", "runs")
    assert sorted(pd.read_csv("report.csv")["strategy"]) == [
        f"EarlyStopping.monitor=val_{name}" for name in ("accuracy", "f1")
    ]
