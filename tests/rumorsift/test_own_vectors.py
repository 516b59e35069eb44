"""Vectors of a user's own. The classes are drawn at random, so only the vectors carry them. No hub can be reached."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytorch_lightning import Trainer

from rumorsift import ActiveLearner, BertBaseline, Detector, KernelDetector, Table
from rumorsift_core.errors import InputError
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.opening import reading_ledger
from tests.pages import status_when
from tests.support import CONFIGS, eventually, fork_the_learner, serving, table, table_rows

COUNT = 160
FIT = ["fit", "--config", CONFIGS / "table.yaml", "--active.budget", 40, "--energy.track", "false", "--tsne", "false"]
RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.choice(["fake", "real"], COUNT)
VECTORS = RANDOM.normal(size=(COUNT, 8)) + 3 * (TRUTH == "fake")[:, None]

pytestmark = pytest.mark.usefixtures("no_charts")


@pytest.fixture
def posts():
    """The first 30 have labels."""
    return pd.DataFrame(table_rows(COUNT)).assign(label=np.where(np.arange(COUNT) < 30, TRUTH, ""))


def learner_of(posts=None, vectors=None, run_dir="run", model=None, **settings):
    data = Table(posts, vectors=vectors, **settings)
    return ActiveLearner(model or KernelDetector("auto"), data, run_dir=run_dir, say=lambda _: None)


def accuracy(learner, posts):
    return (learner.scores()["predicted"][posts["id"]] == TRUTH[posts.index]).mean()


def test_a_simulation_learns_what_only_the_vectors_hold(lightning, posts, monkeypatch):
    monkeypatch.setattr("rumorsift.cli.scored_file.CHUNK", 70)
    monkeypatch.setattr("rumorsift.learner.detector.CHUNK", 50)
    posts.assign(label=TRUTH).to_csv("posts.csv", index=False)
    np.save("v.npy", VECTORS)
    fit = [*FIT, "--data.path", "posts.csv"]
    lightning(*fit, "--data.vectors", "v.npy")
    [run] = Path("runs").iterdir()
    assert table(run)["accuracy"].iloc[-1] > 0.9

    shutil.rmtree(run / "model")
    new = pd.concat([pd.DataFrame({"id": ["x"], "text": [""]}), posts[["id", "text"]][::-1]])
    new.to_csv("new.csv", index=False)
    np.save("new.npy", np.vstack([np.full(8, np.nan), VECTORS[::-1]]))
    predict = ["predict", "--run_dir", run, "--input", "new.csv", "--output", "scores.csv"]
    lightning(*predict, "--data.vectors", "new.npy")
    assert (pd.read_csv("scores.csv")["predicted"][1:] == TRUTH[::-1]).mean() > 0.9
    assert "give one of 8 numbers for each post, as --data.vectors" in lightning(*predict, status=2).err
    assert "160 vectors, and new.csv has 161 rows" in lightning(*predict, "--data.vectors", "v.npy", status=2).err
    lightning("test", "--run_dir", run)

    Path("v.npy").rename("moved.npy")
    lightning(*fit, "--data.vectors", "moved.npy")
    assert list(Path("runs").iterdir()) == [run]
    np.save("noise.npy", np.random.default_rng(1).normal(size=(COUNT, 8)))
    assert "vectors have changed" in lightning(*fit, "--data.vectors", "noise.npy", "--run_dir", run, status=2).err
    lightning(*fit, "--data.vectors", "noise.npy")
    [other] = set(Path("runs").iterdir()) - {run}
    assert table(other)["accuracy"].iloc[-1] < 0.8
    lightning("report", "runs")
    assert Path("report-overall.csv").read_text().count("vectors=") >= 2


@pytest.mark.parametrize("scale", [1e-20, 1e25, np.logspace(-3, 3, 8)], ids=["tiny", "huge", "mixed"])
def test_the_units_do_not_matter(posts, scale):
    with_constant = np.hstack([VECTORS, np.ones((COUNT, 1))])
    usual = learner_of(posts, with_constant, None).scores()
    scaled = learner_of(posts, np.hstack([VECTORS * scale, np.zeros((COUNT, 1))]), None)
    assert np.allclose(scaled.scores()["p_fake"], usual["p_fake"], atol=1e-3)
    assert scaled.predict(["Far away"], vectors=np.full((1, 9), 1e30))["p_fake"].notna().all()


def test_added_and_predicted_posts_need_vectors(posts):
    learner = learner_of(posts[:120], VECTORS[:120])
    new = posts[120:]
    with pytest.raises(InputError, match="40 posts would have no vector"):
        learner.add(new)
    with pytest.raises(InputError, match="the run's vectors have 8"):
        learner.add(new, vectors=VECTORS[120:, :4])
    assert len(learner.scores()) == 120
    with pytest.raises(InputError, match="as `vectors`"):
        learner.predict(new["text"])
    with pytest.raises(InputError, match="160 vectors, and there are 40 texts"):
        learner.predict(new["text"], vectors=VECTORS)
    predicted = learner.predict(new["text"], vectors=VECTORS[120:])
    assert np.allclose(Detector.load("run").predict(new["text"], vectors=VECTORS[120:])["p_fake"], predicted["p_fake"])

    learner.add(new, vectors=VECTORS[120:])
    assert accuracy(learner, new) > 0.9
    assert learner.predict(new["text"]).equals(learner.predict(new["text"], vectors=VECTORS[120:]))
    assert learner.embed(new["text"]).shape == (40, 8)
    assert len(learner.explain(new["text"][120]))


def test_a_folder_goes_on_with_its_vectors(lightning, posts):
    scores = learner_of(posts, VECTORS).predict(posts["text"])
    shutil.rmtree("run/model")
    rebuilt = Detector.load("run").predict(posts["text"], vectors=VECTORS)
    assert np.allclose(rebuilt["p_fake"], scores["p_fake"])
    lightning("stories", "run")

    reopened = learner_of()
    reopened.teach({posts["id"][40]: TRUTH[40]})
    assert accuracy(reopened, posts) > 0.9
    with pytest.raises(InputError, match="give `vectors` with its table"):
        learner_of(posts)
    assert accuracy(learner_of(posts, "none", model=KernelDetector(None)), posts) < 0.8


def test_other_vectors_replace_all_or_none(posts):
    noise = np.random.default_rng(1).normal(size=(COUNT, 8))
    model = KernelDetector("auto")
    assert accuracy(learner_of(posts, noise + 1000, model=model), posts) < 0.8
    with pytest.raises(InputError, match="10 of the run's earlier posts would have no vector"):
        learner_of(posts[:150], VECTORS[:150])
    assert accuracy(learner_of(posts, VECTORS, model=model), posts) > 0.9
    with pytest.raises(InputError, match="in different orders"):
        learner_of(posts[::-1], VECTORS)
    assert accuracy(learner_of(posts[::-1], VECTORS[::-1]), posts) > 0.9
    assert accuracy(learner_of(posts, VECTORS[:, :5]), posts) > 0.9


def test_other_events_and_test_posts_of_the_table_have_their_vectors(posts):
    posts = posts.assign(domain=["earlier"] * 30 + ["now"] * 130, split=[""] * 150 + ["test"] * 10)
    posts.loc[150:, "label"] = TRUTH[150:]
    learner = learner_of(posts, VECTORS, target="now")
    assert len(learner.data.split.test) == 10
    assert accuracy(learner, posts[30:150]) > 0.9


def test_a_model_has_its_encoder_back_for_posts_without_vectors(posts, encoder):
    model = KernelDetector(encoder)
    assert learner_of(posts, VECTORS, None, model).refit()
    assert model.encoder is None
    learner = learner_of(posts, None, None, model)
    assert learner.embed(["A post"]).shape[1] > 8
    with pytest.raises(InputError, match="did not learn from vectors"):
        learner.predict(["A post"], vectors=VECTORS[:1])
    learner_of(posts, model=model).refit()
    with pytest.raises(InputError, match="did not learn from vectors"):
        learner_of(posts, VECTORS, None, Detector.load("run").model).refit()


def test_a_plain_trainer_and_its_checkpoint_read_them(posts):
    model = KernelDetector("auto")
    trainer = Trainer(max_epochs=1, accelerator="cpu", logger=False, enable_progress_bar=False)
    trainer.fit(model, datamodule=Table(posts.assign(label=TRUTH), vectors=VECTORS))
    trainer.save_checkpoint("model.ckpt")
    scores = Detector(KernelDetector.load_from_checkpoint("model.ckpt")).predict(posts["text"], vectors=VECTORS)
    assert (scores["predicted"] == TRUTH).mean() > 0.9


def test_a_strategy_that_needs_embeddings_has_them(lightning, posts):
    posts.to_csv("posts.csv", index=False)
    np.save("v.npy", VECTORS)
    lightning(*FIT, "--data.path", "posts.csv", "--data.vectors", "v.npy", "--active.strategy", "BADGE")
    [scores] = Path("runs").glob("*/scores.csv")
    assert len(pd.read_csv(scores)) == COUNT


def test_other_models_and_streams_refuse_them(lightning, posts, encoder):
    with pytest.raises(InputError, match="BertBaseline cannot read vectors of your own"):
        learner_of(posts, VECTORS, model=BertBaseline(encoder))
    assert not Path("run").exists()
    stream = ["stream", "--data", "Table", "--data.path", "posts.csv", "--data.vectors", "v.npy"]
    assert "leave data.vectors out" in lightning(*stream, status=2).err


@pytest.mark.slow
def test_the_page_reads_them_and_waits_for_those_of_new_rows(posts):
    def has_learnt(count):
        if not Path("run/model/model.json").exists():
            return False
        with reading_ledger(RunFolder("run")) as ledger:
            return ledger.basis.mark.posts == count and ledger.model.task.vector_width == 8

    posts[:120].to_csv("posts.csv", index=False)
    np.save("v.npy", VECTORS[:120])
    command = ["label", "posts.csv", "--data.vectors", "v.npy", "--run_dir", "run"]
    with serving(command, prepare=[fork_the_learner]) as (client, _):
        eventually(lambda: has_learnt(120), 30)
        posts.to_csv("posts.csv", index=False)
        status_when(client, lambda status: "120 vectors, and posts.csv has 160 rows" in str(status))
        np.save("v.npy", VECTORS)
        eventually(lambda: has_learnt(COUNT), 30)

    Path("v.npy").unlink()
    with serving(["label", "run"], prepare=[fork_the_learner]) as (client, _):
        eventually(lambda: client.get("/api/why", params={"id": posts["id"][150]}).json().get("words"), 30)
    assert accuracy(learner_of(), posts) > 0.9
