"""Each round's scores on the validation posts, and what can be monitored."""

import json
from pathlib import Path

import pytest
import torch
from sklearn.metrics import accuracy_score, f1_score, log_loss

from rumorsift import ActiveLearning, BertBaseline, Demo, Detector
from rumorsift_core.figures import VALIDATION
from tests.rumorsift.test_lightning import SMALL, loop
from tests.support import asked, table

pytestmark = pytest.mark.usefixtures("no_charts")


def callback(name, monitor, **arguments):
    return ["--trainer.callbacks+", json.dumps({"class_path": name, "init_args": {"monitor": monitor, **arguments}})]


def test_they_are_of_the_weights_that_the_round_keeps(lightning, quick):
    # The first epoch's weights are kept, so the last that Lightning validates are others.
    first_epoch = [*callback("ModelCheckpoint", "epoch"), "--model.learning_rate", 0.01, "--trainer.max_epochs", 4]
    lightning("fit", *quick("bert", "--data", "Demo", "--data.validation", 0.2, *first_epoch))
    data = Demo(validation=0.2)
    data.load(with_source=False)
    labels = [data.labels[id_] for id_ in data.split.validation]
    chances = Detector.load("run").predict(data.posts["text"][data.split.validation])["p_rumour"]
    predicted = chances.gt(0.5).map({True: "rumour", False: "non-rumour"})
    rounds = table("run")
    last = rounds.iloc[-1]
    assert rounds[list(VALIDATION)].notna().all(axis=None)
    assert last["val_accuracy"] == pytest.approx(accuracy_score(labels, predicted))
    assert last["val_macro_f1"] == pytest.approx(f1_score(labels, predicted, average="macro"))
    assert last["val_loss"] == pytest.approx(log_loss(labels, chances), abs=1e-4)
    assert f"<td>{last['val_loss']:.3f}" in Path("run/report.html").read_text().partition('id="validation"')[2]


class Noisy(BertBaseline):
    """Draws random numbers whenever it scores."""

    def signals(self, batch, needs):
        signals = super().signals(batch, needs)
        noise = torch.rand_like(signals["probabilities"])
        return signals | {"probabilities": (signals["probabilities"] + noise).softmax(dim=1)}


def test_they_change_no_pick_and_no_test_score(encoder, monkeypatch):
    scored = loop(Noisy(encoder), Demo(validation=0.1), ActiveLearning(**SMALL, run_dir="with")).rounds
    monkeypatch.setattr("rumorsift.learner.round.validation_figures", lambda _: {})
    unscored = loop(Noisy(encoder), Demo(validation=0.1), ActiveLearning(**SMALL, run_dir="without")).rounds
    assert scored["val_loss"].notna().all()
    assert unscored["val_loss"].isna().all()
    assert asked("with").equals(asked("without"))
    assert table("with", "predictions").equals(table("without", "predictions"))


@pytest.mark.parametrize(
    ("name", "validation", "logged"),
    [
        ("EarlyStopping", 0.1, ", ".join(["train_loss", *sorted(VALIDATION)])),
        ("ModelCheckpoint", 0.1, ", ".join(["train_loss", *sorted(VALIDATION)])),
        ("ModelCheckpoint", 0, "train_loss"),
    ],
)
def test_a_monitor_that_is_not_logged_gets_one_line(lightning, quick, name, validation, logged):
    outcome = lightning("fit", *quick("bert", "--data.validation", validation, *callback(name, "f1")), status=2)
    assert outcome.err == f"error: There is no f1 to monitor: this fit logs {logged}\n"
    lightning("fit", *quick("bert", "--data.validation", validation, *callback(name, "train_loss")))
    assert len(table("run")) == 3


@pytest.mark.parametrize("name", ["EarlyStopping", "ModelCheckpoint"])
def test_a_monitor_that_would_keep_the_worst_epoch_is_refused(lightning, quick, name):
    outcome = lightning("fit", *quick("bert", "--data.validation", 0.1, *callback(name, "val_macro_f1")), status=2)
    assert outcome.err == f"error: {name} would take the worst val_macro_f1 for the best: give it the mode max\n"
