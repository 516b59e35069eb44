"""Scoring a run's model on another event or file."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, average_precision_score, f1_score

from rumorsift import DDT, ActiveLearner, Detector, KernelDetector, Table
from tests.support import DEMO_POSTS, asked, contents, demo_rows, table, table_rows

pytestmark = pytest.mark.usefixtures("no_charts")

POSTS = pd.DataFrame(table_rows(200))
OWN = POSTS[:120]
OTHER = POSTS[120:]
DEMO = pd.DataFrame(demo_rows())
DAM = DEMO[DEMO["event"].eq("dam-warning")]


def saved(posts, name="other.csv", **options):
    posts.to_csv(name, index=False, **options)
    return name


def metrics(out):
    return {name: float(value) for name, value in re.findall(r"test_(\w+)\W+([\d.]+)", out)}


def assert_scores(out, posts, run="run", positive="fake", **inputs):
    """The printed figures are scikit-learn's for what the saved model predicts."""
    scores = Detector.load(run).predict(posts["text"], **inputs)
    printed = metrics(out)
    assert f"Scoring {len(posts)} labelled posts" in out
    assert printed["accuracy"] == pytest.approx(accuracy_score(posts["label"], scores["predicted"]))
    assert printed["f1"] == pytest.approx(f1_score(posts["label"].eq(positive), scores["predicted"].eq(positive)))
    precision = average_precision_score(posts["label"].eq(positive), scores[f"p_{positive}"])
    assert printed["average_precision"] == pytest.approx(precision, abs=1e-5)


@pytest.fixture
def fit(lightning, quick):
    return lambda *options, config="table": lightning("fit", *quick(config, "--active.budget", 12, *options))


@pytest.fixture
def score(lightning):
    return lambda *options, run="run", status=0: lightning("test", "--run_dir", run, *options, status=status)


def person(posts=OWN, model=None, **options):
    """Make a person's run, in which the first 30 posts have labels."""
    labels = posts["label"].where(np.arange(len(posts)) < 30, "")
    data = Table(saved(posts.assign(label=labels), "own.csv"), **options)
    learner = ActiveLearner(model or KernelDetector(None), data, run_dir="run")
    learner.refit()
    return learner


def test_another_event_or_corpus_is_scored_whole_and_the_run_is_untouched(fit, score):
    fit(
        "--data",
        "Demo",
        "--model.use_source",
        "false",
        "--trainer.logger",
        "CSVLogger",
        "--trainer.logger.save_dir",
        "run",
        config="kernel",
    )
    own = score().out
    before = contents("run")
    out = score("--data.target", "dam").out
    assert_scores(out, DAM, positive="rumour")
    assert metrics(out).keys() == metrics(own).keys()
    assert metrics(score("--data", "Table", "--data.path", saved(DAM)).out) == pytest.approx(metrics(out))
    out = score("--data", "FakeNewsNet", "--data.site", "gossipcop").out
    assert "Its 'fake' counts as 'rumour'" in out
    assert contents("run") == before
    assert score("--data.target", "Harbour").out == own
    assert "holds another run" in score("--data.test", 0.3, status=2).err


def test_a_source_is_never_scored(fit, score):
    fit(
        "--data",
        "PHEME",
        "--data.path",
        shutil.copy(DEMO_POSTS, "pheme.csv"),
        "--data.target",
        "harbour",
        config="kernel",
    )
    shutil.copytree("run/model", "copy")
    assert "use_source false" in score("--data.target", "dam", status=2).err
    assert "use_source false" in score("--data", "Table", "--data.path", saved(DAM), status=2).err
    assert "use_source false" in score("--data", "Demo", "--data.target", "dam", run="copy", status=2).err
    out = score("--data", "Table", "--data.path", DEMO_POSTS).out
    assert "Left out 252 posts that the model has learnt" in out
    assert "inflates" not in out
    assert "add --data Table" in score("--data.path", saved(OTHER, "plain.csv"), status=2).err
    is_unlearnt = DEMO["event"].eq("harbour-fire") & ~DEMO["id"].isin(asked("run")["id"])
    assert_scores(out, DEMO[is_unlearnt], positive="rumour")

    Path("pheme.csv").rename("moved.csv")
    assert metrics(score("--data.path", "moved.csv").out)["accuracy"] == pytest.approx(table("run")["accuracy"][0])
    assert "use_source false" in score("--data.path", "moved.csv", "--data.target", "dam", status=2).err
    assert "inflates" in score("--data", "Table", "--data.path", "other.csv").out


def test_another_file_has_the_runs_columns_or_its_own_and_none_of_its_test_posts(fit, score):
    names = {"text": "said", "label": "grade"}
    files = ["--data.path", saved(OWN[:90].rename(columns=names), "own.csv")]
    files += ["--data.test_path", saved(OWN[90:].rename(columns=names), "test.csv")]
    fit(*files, "--data.text", "said", "--data.label", "grade")
    assert_scores(score("--data.path", saved(OTHER.rename(columns=names))).out, OTHER)
    respelt = OTHER.assign(label=OTHER["label"].str.upper(), split=["train", "test"] * 40)
    assert_scores(score("--data.path", saved(respelt)).out, OTHER)
    Path("own.csv").rename("moved.csv")
    assert metrics(score("--data.path", "moved.csv").out)["accuracy"] == pytest.approx(table("run")["accuracy"][0])


def test_another_event_of_the_runs_table_is_scored(fit, score):
    events = ["--data.path", DEMO_POSTS, "--data.domain", "event", "--data.target", "harbour"]
    fit(*events, "--model.use_source", "false")
    assert_scores(score("--data.target", "dam").out, DAM, positive="rumour")


def test_a_persons_run_is_scored_without_the_posts_that_it_has_learnt(score):
    learner = person(classes="real,fake", source=saved(POSTS[190:], "source.csv"))
    assert "--data.path" in score(status=2).err
    out = score("--data.path", saved(POSTS.assign(id=range(200)))).out
    assert "Left out 40 posts" in out
    assert "inflates" not in out
    assert_scores(out, POSTS[30:190])
    assert "give other posts" in score("--data.path", saved(OWN[:30]), status=2).err
    assert (
        "Near duplicates of a learnt post"
        in score("--data.path", saved(OWN[:30].assign(text=OWN["text"] + " wow"))).out
    )

    learner.teach({OWN["id"][30]: "fake"})
    learner.refit()
    learner.undo([OWN["id"][30]])
    assert "Left out 31 posts" in score("--data.path", saved(OWN), run="run/model").out


def test_a_model_that_starts_warm_still_knows_a_label_that_was_undone(score, encoder):
    learner = person(model=DDT(encoder, warm_start=True))
    learner.undo([OWN["id"][0]])
    learner.refit()
    assert "Left out 30 posts" in score("--data.path", saved(POSTS)).out


def test_a_persons_own_test_posts_are_scored_after_a_move(score):
    person(OWN.assign(split=["test"] * 10 + [""] * 110))
    own = score().out
    assert score("--data.path", Path("own.csv").rename("moved.csv")).out == own


def test_a_model_folder_is_scored_with_a_warning(score):
    person()
    shutil.copytree("run/model", "copy")
    out = score("--data.path", saved(OTHER), run="copy").out
    assert_scores(out, OTHER)
    assert "inflates" in out
    assert "--data.path" in score(run="copy", status=2).err


def test_a_file_may_lack_labels_and_classes_but_may_have_no_others(score):
    person()
    out = score("--data.path", saved(OTHER.assign(label=OTHER["label"][:50]))).out
    assert "no label, which are not scored: 30" in out
    assert_scores(out, OTHER[:50])
    out = score("--data.path", saved(OTHER[OTHER["label"].eq("real")])).out
    assert "No post has the label fake" in out
    assert "average_precision" not in metrics(out)
    satire = OTHER.replace({"label": {"real": "satire"}})
    assert "has posts of 'satire', but" in score("--data.path", saved(satire), status=2).err
    assert "no labels" in score("--data.path", saved(OTHER[["text"]]), status=2).err


def test_labels_that_may_mean_the_opposite_are_not_guessed_at(score):
    person(OWN.replace({"label": {"fake": "1", "real": "0"}}), positive="1")
    opposite = saved(OTHER.replace({"label": {"fake": "0", "real": "1"}}))
    assert "misinformation class is '1'" in score("--data.path", opposite, "--data.positive", 0, status=2).err
    renamed = saved(OTHER.replace({"label": {"fake": "bad", "real": "good"}}))
    assert "as --data.positive" in score("--data.path", renamed, status=2).err
    out = score("--data.path", renamed, "--data.positive", "bad").out
    assert_scores(out, OTHER.replace({"label": {"fake": "1", "real": "0"}}), positive="1")


def test_the_misinformation_classes_of_two_pairs_are_matched_though_the_others_share_a_name(score):
    person()
    renamed = saved(OTHER.replace({"label": {"fake": "dubious"}}))
    assert "as --data.positive" in score("--data.path", renamed, status=2).err
    assert_scores(score("--data.path", renamed, "--data.positive", "dubious").out, OTHER)
    assert score("--data.path", renamed, "--data.positive", "real", status=2).err


def test_a_group_takes_either_name(score):
    def graded(posts):
        return posts.assign(label=posts["label"].mask(posts["label"].eq("fake") & (posts.index % 2 == 0), "hoax"))

    person(graded(OWN), positive="fake,hoax")
    out = score("--data.path", saved(graded(OTHER))).out
    assert_scores(out, OTHER.replace({"label": {"fake": "fake or hoax"}}), positive="fake or hoax")


def test_advice_is_read_from_the_files_columns(score):
    posts = POSTS.assign(hint=POSTS["label"].eq("fake") * 0.7 + 0.1)
    person(posts[:120], advice="hint")
    out = score("--data.path", saved(posts[120:])).out
    assert "hint advises on 80" in out
    assert_scores(out, OTHER, advice=posts[120:])
    out = score("--data.path", saved(OTHER)).out
    assert "no advice from hint" in out
    assert_scores(out, OTHER)


def test_a_model_that_reads_times_needs_them(score):
    posts = POSTS.assign(time=pd.date_range("2024-03-01", periods=200, freq="min").astype(str)[::-1])
    posts = posts.sample(frac=1, random_state=0)
    person(posts[:120], KernelDetector(None, use_time=True))
    assert_scores(score("--data.path", saved(posts[120:])).out, posts[120:], times=posts["time"][120:])
    assert "no column of times" in score("--data.path", saved(posts[120:].drop(columns="time")), status=2).err


def test_a_model_of_own_vectors_needs_the_files(score):
    vectors = np.random.default_rng(0).normal(size=(200, 4)) + POSTS["label"].eq("fake").to_numpy()[:, None]
    np.save("own.npy", vectors[:120])
    np.save("other.npy", vectors[120:])
    person(vectors="own.npy")
    assert_scores(score("--data.path", saved(OTHER), "--data.vectors", "other.npy").out, OTHER, vectors=vectors[120:])
    assert "vectors" in score("--data.path", "other.csv", status=2).err
