from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from datamodules.batches import Ragged
from datamodules.columns import Packed, Pooled, Sequences, Strings, joined, with_lot
from datamodules.features.cache import MAX_SMALL_FILES, Entry, FeatureCache, look_up, text_key
from rumorsift import DDT, ActiveLearner, Detector, InputError, KernelDetector, Table
from rumorsift.learner.checks import recent_posts
from rumorsift_core.run.questions import Asking, Questions
from tests.support import table_rows

CLASSES = ["fake", "real"]
START = pd.Timestamp("2024-03-13")
POSTS = pd.DataFrame(table_rows(360)).assign(
    id=lambda posts: posts.index.astype(str),
    time=lambda posts: (START + pd.to_timedelta(posts.index, "min")).astype(str),
)
TRUTH, BLANK = POSTS.set_index("id")["label"], POSTS.drop(columns="label")


def make(posts=BLANK[:60], model=None, **options):
    return ActiveLearner(model or KernelDetector(None), Table(posts, classes=CLASSES, language="en"), **options)


def begun(**options):
    (learner := make(**options)).teach(TRUTH[:20])
    return learner


@pytest.mark.parametrize(("use_time", "follows"), [(None, True), (True, True), (False, False)])
def test_a_story_that_turns_is_followed_by_its_time(use_time, follows):
    posts = BLANK[:100].assign(text=[f"the dam is breaking, says witness {n * 7919 % 1000:03}" for n in range(100)])
    learner = make(posts[:50], KernelDetector(None, use_time=use_time))
    learner.teach(dict.fromkeys(posts["id"][:40], "real"))
    learner.add(posts[50:80])
    learner.teach(dict.fromkeys(posts["id"][50:62], "fake"))
    learner.add(posts[80:])
    scores = learner.scores()["predicted"]
    assert (scores[80:].eq("fake").mean() > 0.9) == follows


def test_times_count_only_once_posts_with_times_are_added():
    learners = [begun(model=KernelDetector(None, use_time=use_time)) for use_time in (None, False)]
    for posts, is_same in ((BLANK[:0], True), (BLANK[60:70].drop(columns="time"), True), (BLANK[70:80], False)):
        for learner in learners:
            learner.add(posts)
        assert learners[0].scores().equals(learners[1].scores()) == is_same


def test_turning_time_off_in_a_live_folder_scores_it_afresh():
    (learner := begun(run_dir="run")).add(BLANK[60:80])
    (untimed := begun()).add(BLANK[60:80].drop(columns="time"))
    assert not learner.scores().equals(untimed.scores())
    off = make(model=KernelDetector(None, use_time=False), run_dir="run")
    pd.testing.assert_frame_equal(off.scores(), untimed.scores(), atol=1e-3)


def test_times_may_be_missing_unreadable_respelt_or_absurd_and_predict_agrees(lightning):
    odd = ["", "soon", "9999-01-01"]
    (learner := begun(run_dir="run")).add(BLANK[60:63])
    learner.scores()
    learner.add(BLANK[63:80].assign(time=pd.to_datetime(BLANK["time"][63:80]).dt.strftime("%d/%m/%Y %H:%M")))
    learner.add(BLANK[80:83].assign(time=odd))
    learner.teach(TRUTH[[*map(str, range(60, 64)), "82"]])
    (plain := begun()).add(BLANK[60:83].assign(time=[*BLANK["time"][60:80], "", "", "2024-03-14"]))
    plain.teach(learner.answers["label"][20:])
    scores = learner.scores().query("status != 'labelled'")["p_fake"]
    texts = BLANK.set_index("id")["text"][scores.index]
    for other in (plain.scores(), make(run_dir="run").scores(), learner.predict(texts)):
        assert other["p_fake"][scores.index].tolist() == pytest.approx(scores.tolist(), abs=0.01)

    BLANK[:83].assign(time=[*BLANK["time"][:80], *odd]).to_csv("timed.csv", index=False)
    BLANK[:83].drop(columns="time").to_csv("untimed.csv", index=False)
    found = {}
    for name in ("timed", "untimed"):
        lightning("predict", "--run_dir", "run", "--input", f"{name}.csv", "--output", "out.csv")
        found[name] = pd.read_csv("out.csv", dtype={"id": str}, index_col="id")["p_fake"][scores.index]
    assert found["timed"].tolist() == pytest.approx(scores.tolist(), abs=2e-3)
    assert found["untimed"].tolist() == pytest.approx(Detector.load("run").predict(texts)["p_fake"].tolist(), abs=1e-4)
    assert (found["untimed"] - scores).abs().gt(2e-3).any()
    assert found["untimed"][["80", "81"]].tolist() == pytest.approx(scores[["80", "81"]].tolist(), abs=2e-3)
    assert len(learner.predict(iter(["a text that is new"]))) == 1
    with pytest.raises(InputError, match="a time for each text"):
        learner.predict(["one", "two"], ["2024-03-13"])


def test_the_questions_follow_additions_as_if_they_were_read_afresh():
    learner = begun()
    for start in range(60, 240, 30):
        learner.add(BLANK[start : start + 30])
        learner.cycle.catch_up()
        new = Questions(learner.run.ledger, learner.run.snapshot, Asking())
        kept = learner.run.questions
        assert (kept.arrivals, kept.members, kept.plan(9)) == (new.arrivals, new.members, new.plan(9))
        assert sum(kept.fresh_labels_wanted().values()) == 6
        learner.teach(TRUTH[asked := kept.draw(6)])
        assert min(map(int, asked)) >= start - 30
    assert [len(ids) for ids in kept.arrivals.values()] == [60, 60, 60, 60]


def test_the_estimate_speaks_of_the_recent_posts():
    learner = begun(audit=1)
    for start in (60, 150):
        learner.add(BLANK[start : start + 90])
        learner.teach(TRUTH[learner.query(18).index])
    learner.add(BLANK[240:250])
    words = learner.estimate()
    assert words.startswith("Of 72 recent posts with no label, ")
    assert "(18 random checks" in words and "the newest 10," in words and "From 36 random checks" in words
    assert "In the rest of the pool: From" in words and "whole pool" not in words
    assert {int(id_) for id_ in recent_posts(learner.run.questions)} <= set(range(150, 240))


def test_the_meter_is_full_exactly_when_settled_and_new_posts_withdraw_that():
    learner = make(settle=0.8)
    learner.teach(TRUTH[learner.query(20).index])
    ledger, questions = learner.run.ledger, learner.run.questions
    known = {"accuracy": [0.9] * 3, "unfound": [9] * 3}
    figures = {"labels": 20, "unlabelled": 40, "checks": 4, "estimate": {}, "agreement": None, "finds": 0.8}
    for change, nearness, wish in [
        ({}, 20 / 175, "until 10 are random checks (it has 4)"),
        ({"checks": 10, "estimate": known}, 20 / 175, "more misinformation"),
        ({"estimate": known | {"recall": [0.9] * 3}}, 20 / 175, "more answers"),
        ({"agreement": 0.2, "finds": 0.25}, (0.2 / 0.8) ** 0.5, "steadier predictions"),
        ({"agreement": 0.9}, 0.2 / 0.25, "unflagged misinformation"),
        ({"finds": 0.1}, 1, "You can stop"),
    ]:
        figures |= change
        ledger.rounds.add(figures | {"round": ledger.rounds.count()}, [], "Random")
        assert questions.nearness()[0] == pytest.approx(nearness) and wish in questions.nearness()[1]
        assert bool(questions.settled()) == (nearness == 1)
    learner.add(BLANK[60:70])
    learner.cycle.catch_up()
    assert questions.nearness() == (20 / 175, "Before you can stop, the model needs 2 more labels among the new posts.")
    learner.teach(TRUTH[60:62])
    assert "score the new posts" in questions.nearness()[1] and not questions.settled()


@pytest.mark.parametrize("kind", [KernelDetector, DDT])
def test_a_wrong_label_is_doubted_until_a_person_has_looked_again(encoder, kind):
    words = {"fake": "aliens poisoned the water", "real": "police closed the bridge"}
    posts = BLANK[:40].assign(text=[f"{words[CLASSES[n % 2]]} {n}" for n in range(40)])
    learner = make(posts, kind(encoder))
    assert learner.doubts().empty and list(learner.doubts()) == ["text", "label", "predicted", "probability"]
    learner.teach({n: CLASSES[n % 2] for n in range(2, 30)} | {0: "real"}, who="ann")
    learner.teach({1: "fake"}, who="bo")
    doubts = learner.doubts(2).sort_index()
    expected = [[posts["text"][0], "real", "fake"], [posts["text"][1], "fake", "real"]]
    assert doubts.drop(columns="probability").to_numpy().tolist() == expected
    assert doubts["probability"].gt(0.7).all()
    assert list(learner.doubts(who="bo").index) == ["1"]
    learner.undo(1, who="bo")
    learner.teach({1: "fake"}, who="bo")
    learner.teach({0: "real", 2: "real"}, who="ann")
    assert set(learner.doubts(99).index) == {"1", *map(str, range(3, 30))}


def test_doubts_leave_the_model_as_it_was():
    (learner := begun(run_dir="run")).add(BLANK[60:80])
    before, doubts = learner.predict(BLANK["text"][50:90]), learner.doubts()
    assert learner.predict(BLANK["text"][50:90]).equals(before)
    pd.testing.assert_frame_equal(make(run_dir="run").doubts(), doubts, atol=0.01)


def test_many_small_lots_merge_into_few():
    lots, random = [], np.random.default_rng(0)
    for number in range(100):
        rows = Sequences.of(np.full((1, 2), number), np.array([0, 1]))
        packed = Packed(Ragged(torch.full((number % 3,), number), torch.tensor([number % 3])))
        columns = {
            "a": torch.tensor([number]),
            "b": rows,
            "c": Pooled([rows]),
            "d": Strings([str(number)]),
            "e": packed,
        }
        lots = with_lot(lots, (1, columns))
    rows, columns = torch.from_numpy(random.permutation(100)), joined(lots)
    assert len(lots) <= 6
    for found in (columns["a"][rows], columns["b"][rows].values[:, 0], columns["c"][rows][:, 0, 0]):
        assert found.equal(rows)
    assert columns["d"][rows].astype(int).tolist() == rows.tolist()
    assert columns["e"][rows].values.equal(rows.repeat_interleave(rows % 3))


def test_small_cache_files_are_merged_and_lose_nothing(monkeypatch):
    monkeypatch.setenv("RUMORSIFT_CACHE", "cache")
    writers, keys = [FeatureCache({}), FeatureCache({})], [text_key(str(number))[:15] + b"\0" for number in range(70)]
    for number, key in enumerate(keys):
        with (writer := writers[number % 2]).writing([key]):
            writer.add({key: Entry(torch.full((1 + number % 2, 3), number).half(), number % 3 == 0)})
    assert len(list(Path("cache").glob("*/*"))) <= MAX_SMALL_FILES
    column, cut = look_up(np.array(keys, "S16"), FeatureCache({}).index)
    numbers = torch.arange(70)
    assert column[numbers].values[:, 0].tolist() == numbers.repeat_interleave(1 + numbers % 2).tolist()
    assert cut.tolist() == (numbers % 3 == 0).tolist()
