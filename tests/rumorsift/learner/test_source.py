"""An earlier event's labels as the source of a new one."""

from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from rumorsift import ActiveLearner, Detector, InputError, KernelDetector, MostLikely, Table
from rumorsift_core.splits import shuffled
from tests.support import (
    asked,
    eventually,
    fork_the_learner,
    read_rows,
    serving,
    table,
    table_rows,
    unpack_released,
    write_rows,
)

pytestmark = pytest.mark.usefixtures("no_charts")

ROWS = pd.DataFrame(table_rows(200)).set_index("id")
OLD, NEW = ROWS[:130].reset_index(), ROWS[130:].reset_index()


def learner(source, posts=NEW, run_dir=None, **options):
    return ActiveLearner(KernelDetector(None), Table(posts[["id", "text"]], source=source, **options), run_dir=run_dir)


def ranking(scores, column="p_fake"):
    return roc_auc_score(ROWS["label"][scores.index].eq("fake"), scores[column].astype(float))


def test_a_source_ranks_posts_that_have_no_label_and_they_stay_unchecked_until_two_classes_have_one():
    new = learner(OLD, run_dir="run")
    scores = new.scores()
    assert list(scores.index) == list(NEW["id"])
    assert set(scores["status"]) == {"unchecked"}
    assert ranking(scores) > 0.7
    assert "unchecked" in new.estimate()
    assert Detector.load("run").predict(NEW["text"])["p_fake"].tolist() == pytest.approx(
        scores["p_fake"].tolist(), 1e-3
    )

    fake, real = (NEW["id"][NEW["label"].eq(name)].iloc[0] for name in ("fake", "real"))
    new.teach({fake: "fake"})
    assert set(new.scores()["status"]) == {"labelled", "unchecked"}
    new.teach({real: "real"})
    assert set(new.scores()["status"]) == {"labelled", "scored"}
    new.undo([fake, real])
    assert new.scores()["p_fake"].tolist() == pytest.approx(scores["p_fake"].tolist())


def test_the_first_picks_follow_the_source():

    posts = Table(NEW[["id", "text"]], source=OLD)
    first = ActiveLearner(KernelDetector(None), posts, MostLikely())
    assert list(first.query(5).index) == list(first.scores()["p_fake"].astype(float).nlargest(5).index)


def test_a_runs_folder_serves_as_its_table_does_and_passes_its_own_source_on():
    ActiveLearner(KernelDetector(None), Table(OLD), run_dir="old")
    ledger = Path("old/labels.sqlite").read_bytes()
    expected = learner(OLD).scores()
    assert learner("old", run_dir="new").scores().equals(expected)
    assert Path("old/labels.sqlite").read_bytes() == ledger
    assert ActiveLearner(KernelDetector(None), Table(), run_dir="new").scores().equals(expected)
    assert learner("new").scores().equals(expected)


def test_two_classes_may_go_by_other_names():
    renamed = OLD.assign(label=OLD["label"].map({"fake": "Rumour", "real": "calm"}))
    assert ranking(learner(renamed, classes=["real", "fake"]).scores()) == ranking(learner(OLD).scores())


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (OLD.drop(columns="label"), "no column called label"),
        (OLD[OLD["label"].eq("fake")], "two classes or more"),
        (OLD.assign(label=OLD["label"].map({"fake": "a", "real": "b"})), "give them the same names"),
        ("missing.csv", "missing.csv"),
    ],
)
def test_a_source_that_cannot_help_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        learner(source, classes=["fake", "real"])


def test_classes_of_the_same_names_are_never_swapped():
    ActiveLearner(KernelDetector(None), Table(OLD), run_dir="old")
    assert ranking(learner("old", positive="real").scores()) == pytest.approx(ranking(learner(OLD).scores()))


def test_a_folder_keeps_a_source_of_other_names_when_a_class_is_added():
    learner(OLD.assign(label=OLD["label"].map({"fake": "Rumour", "real": "calm"})), run_dir="run", classes="real,fake")
    again = learner(None, run_dir="run", classes="real,fake,satire")
    assert ranking(again.scores()) > 0.7
    assert any("130 posts" in note for note in again.cycle.notes)


def test_a_source_whose_publishers_each_have_one_class_still_ranks():
    assert ranking(learner(OLD.assign(domain=OLD["label"] + ".example")).scores()) > 0.7


def test_a_run_is_not_its_own_source():
    ActiveLearner(KernelDetector(None), Table(OLD), run_dir="run")
    with pytest.raises(InputError, match="own folder"):
        learner("run", run_dir="run")


def test_released_folders_are_sources_if_they_hold_their_posts():
    [run] = unpack_released("format-3-person")
    assert set(learner(run).scores()["status"]) == {"unchecked"}
    Path("runs").rename("later")
    [run] = unpack_released("format-2-person")
    with pytest.raises(InputError, match="run label or fit on it once"):
        learner(run)


def test_fit_writes_scores_and_a_batch_before_any_label(lightning, quick):
    OLD.to_csv("old.csv", index=False)
    NEW[["id", "text"]].to_csv("new.csv", index=False)
    arguments = quick("table", "--data.path", "new.csv", "--data.source", "old.csv", "--model.encoder", "null")
    assert "unchecked" in lightning("fit", *arguments).out
    assert ranking(pd.read_csv("run/scores.csv", dtype={"id": str}, index_col="id")) > 0.7
    [batch] = Path("run/batches").iterdir()
    assert {row["id"] for row in read_rows(batch)} == set(shuffled(NEW["id"], 0)[:12])  # active.initial is random
    write_rows(batch, [row | {"label": ROWS["label"][row["id"]]} for row in read_rows(batch)])
    lightning("fit", *arguments)
    assert table("run")["labels"].tolist() == [0, 12]


def test_a_simulation_never_learns_its_own_posts_from_the_source(lightning, quick):
    ROWS.to_csv("old.csv")
    NEW.to_csv("new.csv", index=False)
    out = lightning("fit", *quick("table", "--data.path", "new.csv", "--data.source", "old.csv")).out
    assert "130 source posts" in out
    assert set(asked("run")["id"]) <= set(NEW["id"])


def test_the_page_has_ranked_stories_and_a_download_before_any_label():
    OLD.to_csv("old.csv", index=False)
    NEW[["id", "text"]].to_csv("new.csv", index=False)
    command = ["label", "new.csv", "--data.source", "old.csv", "--model.encoder", "null"]
    with serving(command, prepare=[fork_the_learner]) as (client, _):
        eventually(lambda: any(story["words"]["share"] for story in client.get("/api/stories").json()["stories"]))
        assert "unchecked" in client.get("/api/status").json()["estimate"]
        assert client.get("/scores.csv").text.count("unchecked") == len(NEW)


def test_a_run_takes_its_sources_order_of_classes_unless_it_has_one():
    renamed = OLD[:20].replace({"label": {"fake": "rumour", "real": "other"}})
    ActiveLearner(KernelDetector(None), Table(renamed, classes=["rumour", "other"]), run_dir="earlier").scores()
    new = learner("earlier")
    assert list(new.data.classes) == ["rumour", "other"]
    assert new.run.ledger.source.order == ()
    begun = NEW.assign(label=["other", "rumour", *[""] * (len(NEW) - 2)])
    assert list(ActiveLearner(KernelDetector(None), Table(begun, source="earlier")).data.classes) == ["rumour", "other"]

    learner("earlier", run_dir="own", classes=["other", "rumour"])
    assert list(learner("earlier", run_dir="own").data.classes) == ["other", "rumour"]


def test_a_simulations_order_of_classes_does_not_depend_on_its_source():
    ActiveLearner(KernelDetector(None), Table(OLD[:20], classes=["real", "fake"]), run_dir="earlier").scores()
    assert Table(NEW, source="earlier").classes == ("fake", "real")
