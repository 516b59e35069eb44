"""A run goes on by the settings that it recorded, whatever a later release has as its defaults."""

from pathlib import Path

import pandas as pd
import pytest
from pytorch_lightning import Trainer

from rumorsift import ActiveLearner, ActiveLearning, Demo, Detector, InputError, KernelDetector, Margin, Table
from rumorsift.learner.fitter import TRAINER
from tests.support import change_default, table_rows

POSTS = pd.DataFrame(table_rows(60)).set_index("id", drop=False)


def simulate(model, budget, run_dir):
    data = Demo()
    active = ActiveLearning(initial=12, step=6, budget=budget, run_dir=run_dir)
    while not active.done:
        Trainer(callbacks=[active], **TRAINER).fit(model, datamodule=data)
    return pd.read_csv(f"{run_dir}/predictions.csv")


def learner_in(run_dir, model):
    return ActiveLearner(model, Table(POSTS.drop(columns="label"), classes=["fake", "real"]), run_dir=run_dir)


def test_a_simulation_goes_on_with_the_defaults_that_it_began_with(monkeypatch, encoder, capsys):
    unbroken = simulate(KernelDetector(encoder), 24, "unbroken")
    simulate(KernelDetector(encoder), 12, "run")
    change_default(monkeypatch, KernelDetector, "ridge", 5.0)
    change_default(monkeypatch, KernelDetector, "max_length", 8)

    model = KernelDetector(encoder)
    assert simulate(model, 24, "run").equals(unbroken)
    assert "model.max_length=128" in capsys.readouterr().out

    assert not simulate(model, 24, "new").equals(unbroken)
    assert Detector.load("new").model.hparams["ridge"] == 5.0


def test_a_simulation_whose_setting_was_chosen_is_not_one_that_has_the_default():
    simulate(KernelDetector(None, ridge=5.0), 12, "run")
    with pytest.raises(InputError, match=r"model\.ridge is 5\.0 there"):
        simulate(KernelDetector(None), 18, "run")


def test_a_persons_run_keeps_its_defaults_and_its_scores_until_a_setting_is_chosen(monkeypatch, capsys):
    first = learner_in("run", KernelDetector(None))
    first.teach(POSTS["label"][:20])
    scores = first.scores()
    change_default(monkeypatch, KernelDetector, "ridge", 5.0)
    monkeypatch.setattr("rumorsift.learner.settings.DEFAULT_STRATEGY", Margin)

    later = learner_in("run", KernelDetector(None))
    assert later.scores().equals(scores)
    assert later.run.ledger.rounds.count() == 1
    assert type(later.cycle.strategy).__name__ == "LookAhead"
    assert isinstance(learner_in("new", KernelDetector(None)).cycle.strategy, Margin)

    assert not learner_in("run", KernelDetector(None, ridge=2.0)).scores().equals(scores)
    assert Detector.load("run").model.hparams["ridge"] == 2.0
    assert "model.ridge was 0.2 and is now 2.0" in capsys.readouterr().out


def test_an_argument_that_is_given_counts_though_it_equals_the_new_default(monkeypatch):
    first = learner_in("run", KernelDetector(None))
    first.teach(POSTS["label"][:20])
    first.scores()
    change_default(monkeypatch, KernelDetector, "ridge", 5.0)
    learner_in("run", KernelDetector(None, ridge=5.0)).scores()
    assert Detector.load("run").model.hparams["ridge"] == 5.0


def test_an_edited_default_of_a_users_own_class_counts(monkeypatch):
    class Mine(KernelDetector):
        def __init__(self, ridge=1.0):
            super().__init__(None, ridge=ridge)

    first = learner_in("run", Mine())
    first.teach(POSTS["label"][:20])
    first.scores()
    change_default(monkeypatch, Mine, "ridge", 5.0)
    assert learner_in("run", Mine()).model.hparams["ridge"] == 5.0


def test_an_error_names_a_setting_as_the_user_would_give_it(lightning, quick):
    Path("taken").write_text("a file")
    with pytest.raises(InputError, match="give a folder as `run_dir`"):
        learner_in("taken", KernelDetector(None))
    assert "give a folder as --run_dir" in lightning("fit", *quick("demo"), "--run_dir", "taken", status=2).err
