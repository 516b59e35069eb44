"""What 0.5.0 and later wrote: run folders, exports, journals and a collector's record. Never make them again."""

import json
import re
import tarfile
import time
from pathlib import Path

import pandas as pd
import pytest

from rumorsift import ActiveLearner, Detector, KernelDetector, Table, find_stories
from tests.events import story_posts
from tests.feeds import feed_server, item, numbered, paged, rss, whole_lines
from tests.support import ROOT, asked, serving, start_no_learner, table, unpack_released

pytestmark = pytest.mark.usefixtures("no_charts")


@pytest.fixture(autouse=True)
def _as_they_were_written(monkeypatch):
    """With the tiny encoder among those that a new run has in 8 bits."""
    monkeypatch.setattr("datamodules.features.arithmetic.ACCURATE_IN_EIGHT_BITS", ("tests/tiny-bert",))


@pytest.fixture(params=["format-5-team", "format-6-team"])
def team(request):
    return request.param


@pytest.mark.parametrize(
    "name",
    [
        "format-5-ddt",
        "format-5-kernel",
        "format-6-ddt",
        pytest.param("format-6-kernel", marks=pytest.mark.quick),
        "format-7-ddt",
        "format-7-kernel",
        "format-8-ddt",
        "format-8-kernel",
        "format-9-ddt",
        "format-9-kernel",
        "format-10-ddt",
        "format-10-kernel",
        "format-11-ddt",
        "format-11-kernel",
    ],
)
def test_a_simulation_reports_predicts_and_goes_on_as_its_release_did(lightning, name):
    [run] = unpack_released(name)
    labels, predictions = asked(run), table(run, "predictions")
    lightning("report", "runs")
    assert pd.read_csv("report.csv")["labels"].tolist() == [18]
    last, texts = predictions.query("round == 1"), table(".", "posts").set_index("id")["text"]
    scores = (detector := Detector.load(run)).predict(texts[last["id"]])
    is_eight_bits = name.endswith("kernel") and name != "format-5-kernel"
    assert detector.model.arithmetic == ("int8" if is_eight_bits else "float32")
    assert scores["p_fake"].tolist() == pytest.approx(last["p_fake"].tolist(), abs=2e-3)

    Path("run.yaml").write_bytes((run / "config.yaml").read_bytes())
    lightning("fit", "--config", "run.yaml", "--data.path", "posts.csv", "--active.budget", 30)
    assert list(Path("runs").iterdir()) == [run]
    assert asked(run)[:18].equals(labels)
    expected = pd.read_csv("at-30.csv")["p_fake"].tolist()
    assert table(run, "predictions").query("round == 3")["p_fake"].tolist() == pytest.approx(expected, abs=5e-3)


def teams_learner(team, path=None):
    [run] = unpack_released(team)
    return ActiveLearner(KernelDetector("tests/tiny-bert"), Table(path, classes=["fake", "real"]), run_dir=run)


@pytest.mark.parametrize("path", ["posts.csv", None])
def test_a_teams_folder_keeps_its_answers_disputes_picks_and_scores(team, path):
    learner, expected = teams_learner(team, path), table(".", "scores").set_index("id")
    assert learner.answers.to_csv(lineterminator="\n") == Path("answers.csv").read_text()
    assert learner.disagreements.reset_index().to_numpy().tolist() == [
        ["tap-1", "ann", "fake"],
        ["tap-1", "bo", "real"],
    ]
    assert tuple(learner.agreement()) == (4, 2, pytest.approx(1 - 7 * 4 / (2 * 4 * 4)))
    assert learner.query(6).to_csv(lineterminator="\n") == Path("next.csv").read_text()
    for _ in range(2):  # as they were saved, and from a new fit, in which the times must still count
        assert learner.scores()["status"].to_dict() == expected["status"].to_dict()
        assert learner.scores()["p_fake"].tolist() == pytest.approx(expected["p_fake"].tolist(), abs=2e-3)
        learner.fitter.fit()
    assert Detector.load("runs/desk").model.takes_times

    learner.teach({"tap-1": "real"}, who="cy")
    assert learner.disagreements.empty
    assert learner.scores().loc["tap-1", ["predicted", "status"]].tolist() == ["real", "labelled"]


def test_a_teams_stories_and_known_claims_stay_and_take_in_new_posts(team):
    learner, expected = teams_learner(team), table(".", "stories").set_index("id")[["story", "claim"]].fillna("")
    assert learner.run.ledger.stories.by_post() == expected["story"].to_dict()
    assert learner.run.ledger.stories.matches() == expected.query("claim != ''")["claim"].to_dict()
    assert [(own.id, own.verdict, own.url) for own in learner.run.ledger.stories.fact_checks()] == [
        (name, "False", f"https://checks.example/{name}") for name in ("dam", "zoo")
    ]
    learner.add(pd.DataFrame(story_posts("zoo", 9, 232, 1)[8:]))
    found = find_stories(learner, encoder=None).posts[["story", "claim"]].fillna("")
    assert found.to_numpy().tolist() == expected.loc[[*expected.index, "zoo-0"]].to_numpy().tolist()


def test_a_teams_page_keeps_its_links_its_note_and_the_label_that_waits_for_a_second(team):
    [run] = unpack_released(team)
    command = ["label", run, "--model.encoder", "tests/tiny-bert", "--team", "ann,bo,cy", "--overlap", 1]
    with serving(command, prepare=[start_no_learner]) as (client, _):
        people = client.teammates
        assert {who: own.base_url.path for who, own in people.items()} == json.loads(Path("links.json").read_text())
        [dispute] = people["cy"].get("/api/disputes").json()["posts"]
        assert (dispute["id"], dispute["notes"]) == ("tap-1", [["ann", "The hospital denies it"]])
        seen = {
            who: people[who].post("/api/answers", json={"tab": "a", "ids": ["zoo-0"]}).json()[0][1]
            for who in ("ann", "bo")
        }
        assert seen == {"ann": ["label", "fake"], "bo": []}


def test_a_teams_record_of_changes_is_kept_and_can_still_be_undone():
    learner = teams_learner("format-7-team")
    assert learner.answers.to_csv(lineterminator="\n") == Path("answers.csv").read_text()
    assert learner.scores()["p_fake"].tolist() == pytest.approx(table(".", "scores")["p_fake"].tolist(), abs=2e-3)
    command = ["label", "runs/desk", "--model.encoder", "tests/tiny-bert", "--team", "ann,bo,cy"]
    with serving(command, prepare=[start_no_learner]) as (client, _):
        cy = client.teammates["cy"]
        tab = {"tab": "left", "run": cy.get("/api/status").json()["run"]}
        said = [cy.post("/api/undo", json=tab).json()["words"] for _ in range(3)]
    assert "saving your note" in said[0]
    assert "removing the class satire" in said[1]
    assert "It is back to satire" in said[2]


def test_a_learner_of_format_8_keeps_its_answers_when_its_posts_gain_their_warnings():
    learner = teams_learner("format-8-person", "posts.jsonl")
    assert learner.answers.to_csv(lineterminator="\n") == Path("answers.csv").read_text()
    statuses = [json.loads(line) for line in Path("posts.jsonl").read_text().splitlines()]
    warnings = {status["uri"]: status["spoiler_text"] for status in statuses if status.get("spoiler_text")}
    assert warnings
    assert all(learner.data.posts["text"][id_].startswith(f"{words}\n\n") for id_, words in warnings.items())


def test_a_learner_of_format_8_keeps_its_answers_picks_and_scores():
    learner = teams_learner("format-8-person", None)
    assert learner.answers.to_csv(lineterminator="\n") == Path("answers.csv").read_text()
    assert learner.query(6).to_csv(lineterminator="\n") == Path("next.csv").read_text()
    assert learner.scores()["p_fake"].tolist() == pytest.approx(table(".", "scores")["p_fake"].tolist(), abs=2e-3)
    assert list(learner.run.ledger.post_notes.all().values()) == [{"bo": "The council denies it"}]


@pytest.mark.parametrize("path", ["posts.csv", None])
def test_a_learner_of_format_9_keeps_its_advice_answers_picks_and_scores(path):
    learner = teams_learner("format-9-advice", path)
    assert learner.answers.to_csv(lineterminator="\n") == Path("answers.csv").read_text()
    assert learner.advisers().to_csv(lineterminator="\n") == Path("advisers.csv").read_text()
    assert learner.query(6).index.tolist() == table(".", "next")["id"].tolist()
    assert learner.scores()["p_fake"].tolist() == pytest.approx(table(".", "scores")["p_fake"].tolist(), abs=2e-3)
    assert Detector.load("runs/desk").model.task.rules == ["rule"]


def test_a_learner_of_format_10_keeps_its_own_vectors_answers_picks_and_scores():
    [run] = unpack_released("format-10-vectors")
    learner = ActiveLearner(KernelDetector("auto"), Table(None), run_dir=run)
    assert learner.answers.to_csv(lineterminator="\n") == Path("answers.csv").read_text()
    assert learner.query(6).to_csv(lineterminator="\n") == Path("next.csv").read_text()
    learner.fitter.fit()
    expected = pd.read_csv("scores.csv", index_col="id")["p_fake"]
    assert learner.scores()["p_fake"][expected.index].tolist() == pytest.approx(expected.tolist(), abs=2e-3)


def test_a_learner_of_format_11_keeps_its_claims_their_history_and_what_it_has_forgotten():
    [run] = unpack_released("format-11-claims")
    learner = ActiveLearner(KernelDetector("tests/tiny-bert"), Table("posts.csv"), run_dir=run)
    assert learner.answers.to_csv(lineterminator="\n") == Path("answers.csv").read_text()
    assert learner.claims.history().to_csv(lineterminator="\n") == Path("history.csv").read_text()
    written = ["claim", "verdict", "url", "date", "notes", "done", "answers"]
    expected = pd.read_csv("claims.csv", index_col="id", keep_default_na=False)[written]
    assert learner.claims.table()[written].to_dict() == expected.to_dict()
    assert "aid-1" not in learner.scores().index

    learner.claims.undo()
    assert learner.claims[5].wording == "Gone"


def test_a_desks_folder_keeps_its_order_of_classes_its_source_and_its_tip():
    [run] = unpack_released("format-11-desk")
    learner = ActiveLearner(KernelDetector("tests/tiny-bert"), Table("posts.csv"), run_dir=run)
    assert learner.answers.to_csv(lineterminator="\n") == Path("answers.csv").read_text()
    learner.fitter.fit()
    scores, expected = learner.scores(), table(".", "scores").set_index("id")
    assert list(scores) == ["predicted", "p_rumour", "p_other", "status"]
    assert scores["p_rumour"][expected.index].tolist() == pytest.approx(expected["p_rumour"].tolist(), abs=2e-3)


@pytest.mark.parametrize("release", ["0.13.0", "0.13.1"])
def test_a_simulation_is_tested_and_goes_on_in_its_own_order_of_classes(lightning, release):
    unpack_released("format-11-source")
    run = Path("runs", release)
    settings = ["--config", "run.yaml", "--run_dir", run]
    [accuracy] = re.findall(r"test_accuracy\D+([\d.]+)", lightning("test", *settings).out)
    assert float(accuracy) == pytest.approx(table(run)["accuracy"].iloc[-1])
    lightning("fit", *settings, "--active.budget", 30)
    last = table(run, "predictions").query("round == 3").reset_index(drop=True)
    pd.testing.assert_frame_equal(last, table(".", f"at-30-{release}"), atol=2e-3)


def test_a_study_keeps_its_terms_and_costs_and_goes_on_to_a_larger_budget(lightning):
    def assert_curves(expected):
        lightning("report", study)
        columns = ["strategy", "metric", "baseline", "cost_unit", "cost", "labels", "macro_f1", "val_macro_f1"]
        pd.testing.assert_frame_equal(table(".", "report-curves")[columns], table(".", expected)[columns])

    [study] = unpack_released("format-11-study")
    runs = sorted(study.glob("kernel-*"))
    assert_curves("at-450-words")
    assert list(Detector.load(runs[0]).predict(["A tip"])) == ["predicted", "p_fake or hoax", "p_real"]
    lightning("sweep", "--config", "sweep.yaml", "--run_dir", study, "--active.budget", "700 words")
    assert sorted(study.glob("kernel-*")) == runs
    assert_curves("at-700-words")


@pytest.mark.parametrize("name", ["distilled", "fine-tuned"])
def test_an_export_scores_as_its_release_did(lightning, name):
    unpack_released("export-1")
    lightning("predict", "--run_dir", f"runs/{name}", "--input", "posts.csv", "--output", "scored.csv")
    expected = table(".", name)
    pd.testing.assert_frame_equal(table(".", "scored")[expected.columns], expected, atol=2e-3)


@pytest.mark.parametrize("name", ["journal-2", "journal-3"])
def test_a_stream_goes_on_as_its_release_did(lightning, name):
    [run] = unpack_released(name)
    assert len(Detector.load(run).predict(["The dam has burst"])) == 1
    lightning("stream", "--config", "stream.yaml")
    assert list(Path("runs").iterdir()) == [run]
    pd.testing.assert_frame_equal(table(run, "predictions"), table(".", "at-60"), atol=2e-3)


def test_a_collector_goes_on_where_it_was_and_repeats_no_post(lightning, monkeypatch):
    def collect(now, status=0):
        monkeypatch.setattr(time, "time", lambda: now)
        feeds = [server.url + path for path in ("/paged", "/tagged", "/busy")]
        lightning("collect", *feeds, "--keywords", "post", "--output", "posts", "--once", status=status)
        return sorted(json.loads(line)["text"] for line in whole_lines("posts"))

    with tarfile.open(ROOT / "tests/released/collector-1.tar.xz") as files:
        files.extractall(filter="data")
    assert "10 posts" in lightning("read", "posts").out
    [file], asked_to_wait_at = Path("posts").glob("*.jsonl"), 1_800_000_000
    file.rename("earlier.jsonl")  # so that only the record can know those posts again
    monkeypatch.setenv("no_proxy", "*")
    with feed_server(28765) as server:  # the record knows a source by its address
        server.routes = {"/paged": lambda own: paged(own, 15), "/tagged": (304, {}, ""), "/busy": rss(*numbered([99]))}
        new = sorted(f"Post {number}" for number in (4, 5, 6, 7, 8, 14))  # the gap, and the latest
        assert collect(asked_to_wait_at + 3000, status=2) == new
        tags = {own.path: own.headers["If-None-Match"] for own in server.requests}
        assert tags["/tagged"] == '"first"' and "/busy" not in tags

        server.routes["/tagged"] = rss(item(guid="a", title="Post of the dam, edited"))
        assert collect(asked_to_wait_at + 4000) == [*new, "Post 99"]
