"""A learner makes its derived files again, and learners that share their objects do not disturb each other."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from pytorch_lightning import Callback, Trainer

from rumorsift import DDT, ActiveLearner, ActiveLearning, BertBaseline, Demo, Detector, KernelDetector, Table
from rumorsift.learner.fitter import TRAINER
from tests.support import table_rows, zero_a_part

POSTS = pd.DataFrame(table_rows(70)).set_index("id", drop=False)
BLANK = POSTS.drop(columns="label")


def taught(model=None, table=None, run_dir="run"):
    table = table or Table(BLANK[:60], classes=["fake", "real"])
    learner = ActiveLearner(model or KernelDetector(None), table, run_dir=run_dir, trainer={"max_epochs": 1})
    learner.teach(POSTS["label"][:20])
    return learner


def cut(path):
    path.write_bytes(path.read_bytes()[:300])


@pytest.mark.parametrize("damage", [Path.unlink, cut, zero_a_part])
@pytest.mark.parametrize("name", [".scores.parquet", "model/model.safetensors", "model/model.json"])
def test_a_lost_file_is_made_again_with_no_further_round(name, damage):
    learner = taught()
    scores = learner.scores()
    predictions = Detector.load("run").predict(BLANK["text"])
    damage(Path("run", name))
    assert learner.scores().equals(scores)
    assert Detector.load("run").predict(BLANK["text"]).equals(predictions)
    assert learner.run.ledger.rounds.count() == 1


def test_loading_a_folder_that_has_lost_its_model_fits_it_again():
    taught().scores()
    predictions = Detector.load("run").predict(BLANK["text"])
    settings = Path("run/config.yaml").read_text()
    shutil.rmtree("run/model")
    assert Detector.load("run").predict(BLANK["text"]).equals(predictions)
    assert Path("run/config.yaml").read_text() == settings


def test_a_learner_leaves_its_table_as_it_was_given():
    table = Table(BLANK[:60], classes=["fake", "real"])
    first = taught(table=table, run_dir="first")
    second = taught(table=table, run_dir="second")
    first.add(BLANK[60:])
    first.run.classes.add("satire")
    assert first.scores().shape == (70, 5)
    assert second.scores().shape == (60, 4)
    table.load(with_source=False)
    assert (len(table.posts), table.classes) == (60, ("fake", "real"))


def test_a_warm_start_scores_as_its_saved_model_after_the_pool_has_grown(encoder):
    learner = taught(DDT(encoder, warm_start=True))
    learner.scores()
    learner.add(BLANK[60:66])
    unlabelled = learner.scores().query("status != 'labelled'")
    saved = Detector.load("run").predict(BLANK["text"][unlabelled.index])
    assert saved["p_fake"].tolist() == pytest.approx(unlabelled["p_fake"].tolist(), abs=2e-3)


def test_a_network_is_fitted_again_for_as_many_epochs_as_it_had(encoder):
    taught(BertBaseline(encoder)).scores()
    predictions = Detector.load("run").predict(BLANK["text"])
    shutil.rmtree("run/model")
    assert Detector.load("run").predict(BLANK["text"]).equals(predictions)


def test_a_warm_start_that_has_lost_only_its_scores_trains_no_further(encoder):
    learner = taught(DDT(encoder, warm_start=True))
    learner.scores()
    learner.teach(POSTS["label"][20:30])
    scores = learner.scores()
    Path("run/.scores.parquet").unlink()
    assert learner.scores().equals(scores)


def simulate(model, *callbacks):
    data = Demo()
    active = ActiveLearning(initial=12, step=6, budget=18, run_dir="run")
    while not active.done:
        Trainer(callbacks=[active, *callbacks], **TRAINER | {"max_epochs": 2}).fit(model, datamodule=data)


def test_a_simulations_model_is_never_replaced_by_one_that_was_trained_otherwise(encoder, lightning):
    simulate(BertBaseline(encoder))
    weights = Path("run/model/model.safetensors").read_bytes()
    shutil.rmtree("run/model")
    assert "fit with the one that made the run" in lightning("test", "--run_dir", "run", status=2).err
    simulate(BertBaseline(encoder))
    assert Path("run/model/model.safetensors").read_bytes() == weights


def test_a_fit_can_reach_no_hidden_label():
    counts = []

    class Spy(Callback):
        def on_train_start(self, trainer, model):
            data = trainer.datamodule
            counts.append((len(data.labels), len(data.snapshot.labels), len(data.view.labels)))

    simulate(KernelDetector(None, use_source=False), Spy())
    assert counts == [(12, 0, 0), (18, 0, 0)]
