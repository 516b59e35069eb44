"""The default recipe, through the command line and the Python API."""

import shutil

import pandas as pd
import pytest
import torch

from rumorsift import (
    ActiveLearner,
    BertBaseline,
    Demo,
    Detector,
    KernelDetector,
    LookAhead,
    StackingEnsemble,
    Table,
    Task,
)
from tests.support import asked, table, table_rows

pytestmark = pytest.mark.usefixtures("no_charts")

POSTS = pd.DataFrame(table_rows(200)).set_index("id")
STORIES = {
    "dam": "the dam has burst above the town",
    "water": "tap water was poisoned overnight",
    "bus": "buses run as usual",
}


def test_the_first_picks_are_one_from_each_large_story():
    posts = {f"{name}{n}": f"{text} {n}" for name, text in STORIES.items() for n in range(15)}
    posts |= POSTS["text"][:30].to_dict()
    learner = ActiveLearner(KernelDetector(None), Table(pd.DataFrame({"text": posts})))
    assert {id_.rstrip("0123456789") for id_ in learner.query(3).index} == set(STORIES)


@pytest.mark.parametrize("name", ["kernel", "network", "stack"])
def test_any_model_looks_ahead_from_no_labels_with_three_classes(encoder, name):
    model = {
        "kernel": lambda: KernelDetector(encoder),
        "network": lambda: BertBaseline(encoder),
        "stack": lambda: StackingEnsemble(["linear_svm"]),
    }[name]()
    learner = ActiveLearner(
        model, Table(POSTS[["text"]][:60], classes="a,b,c"), run_dir="run", trainer={"max_epochs": 1}
    )
    assert isinstance(learner.cycle.strategy, LookAhead)
    for _ in range(2):
        learner.teach({id_: "abc"[int(id_) % 3] for id_ in learner.query(10).index})
    assert asked("run")["strategy"].fillna("check").value_counts().to_dict() == {"LookAhead": 18, "check": 2}


def test_a_test_post_is_never_a_neighbour_and_a_copied_model_scores_alike(lightning, quick):
    POSTS[:100].to_csv("pool.csv")
    runs = {"some": POSTS[100:130], "more": POSTS[100:]}
    for name, test in runs.items():
        test.to_csv(f"{name}.csv")
        lightning("fit", *quick("table", "--data.path", "pool.csv", "--data.test_path", f"{name}.csv", run_dir=name))
    some, more = (table(name, "predictions").query("round == 2").set_index("id")["p_fake"] for name in runs)
    assert more[some.index].tolist() == pytest.approx(some.tolist(), abs=1e-3)
    shutil.move("some/model", "copy")
    assert Detector.load("copy").predict(POSTS["text"][some.index])["p_fake"].tolist() == pytest.approx(
        some.tolist(), abs=2e-3
    )


def test_a_rare_class_is_flagged_below_one_half_by_the_learner_and_by_its_saved_model():
    fake, real = (POSTS[POSTS["label"].eq(name)] for name in ("fake", "real"))
    labelled = pd.concat([fake[:7], real[:70]])
    posts = POSTS.assign(label=labelled["label"]).fillna("")
    flagged = []
    for adapts in (False, True):
        learner = ActiveLearner(KernelDetector(None, adapt_to_rarity=adapts), Table(posts), run_dir=str(adapts))
        scores = learner.scores().query("status == 'scored'")
        flagged.append(scores.query("predicted == 'fake'"))
    assert flagged[1]["p_fake"].min() < 0.3
    found = [POSTS["label"][own.index].eq("fake") for own in flagged]
    assert found[1].sum() > 2 * found[0].sum() and found[1].mean() > 0.8
    assert (
        Detector.load("True").predict(POSTS["text"][scores.index])["predicted"].tolist() == scores["predicted"].tolist()
    )


def test_a_threshold_never_flags_less_than_the_likeliest_class_would():
    model = KernelDetector(None)
    model.build(Task(list("abcde"), "a"))
    model.flagging.chosen = torch.tensor([0.3])
    probabilities = torch.tensor([[0.28, 0.18, 0.18, 0.18, 0.18], [0.35, 0.65, 0, 0, 0], [0.25, 0, 0.75, 0, 0]])
    assert model.decide(probabilities).tolist() == [0, 0, 2]


def test_a_learner_predicts_as_before_when_another_takes_its_model_to_pick():
    model = KernelDetector(None)
    first = ActiveLearner(model, Table(POSTS[:60]))
    before = first.predict(POSTS["text"][60:70])
    ActiveLearner(model, Table(POSTS[["text"]][100:])).query(5)
    assert first.predict(POSTS["text"][60:70])["p_fake"].tolist() == pytest.approx(before["p_fake"].tolist(), abs=1e-4)


class Narrow(KernelDetector):
    def __init__(self, width=64):
        super().__init__(None, width=width)


def test_a_subclass_that_does_not_name_the_recipes_settings_loads():
    expected = ActiveLearner(Narrow(), Table(POSTS[:60]), run_dir="run").predict(POSTS["text"][60:70])
    assert Detector.load("run").predict(POSTS["text"][60:70]).equals(expected)


def test_a_corpus_goes_back_to_its_source_when_every_label_is_undone():
    data = Demo()
    learner = ActiveLearner(KernelDetector(None), data)
    learner.teach({id_: data.labels[id_] for id_ in data.split.pool[:12]})
    assert "unchecked" not in set(learner.scores()["status"])
    learner.undo(data.split.pool[:12])
    assert set(learner.scores()["status"]) == {"unchecked"}


def test_first_picks_know_nothing_of_the_models_last_run():
    model, data, firsts = KernelDetector(None), Demo(), []
    for _ in range(2):
        learner = ActiveLearner(model, data)
        firsts.append(list(learner.query(8).index))
        learner.teach({id_: data.labels[id_] for id_ in firsts[-1]})
        learner.scores()
    assert firsts[0] == firsts[1]
