"""The page's worker: its jobs, its faults, and the files that it makes again."""

import re
import shutil
import threading
from pathlib import Path

import pandas as pd
import pytest

from rumorsift import ActiveLearner, Detector, KernelDetector, Table
from rumorsift.app.team import Team
from rumorsift.app.worker import story_threads
from rumorsift.app.worker.claim_keeper import Pace
from rumorsift.app.worker.refits import Refits
from rumorsift.stories.summary import read_summary
from rumorsift_core.run.answers import Answer
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.still import StillLedger
from rumorsift_core.storage import LEDGER
from tests.events import event
from tests.pages import label_next, status
from tests.support import eventually, fork_the_learner, read_rows, serving, table_rows, write_posts, write_rows

LABEL = ["label", "posts.csv", "--run_dir", "run", "--model.encoder", "null"]
DERIVED = [".scores.parquet", "model/model.safetensors", "model/model.json", ".story-summary.parquet"]


def page(*steps, options=()):
    return serving([*LABEL, *options], prepare=[fork_the_learner, *steps])


def stories(client):
    return client.get("/api/stories").raise_for_status().json()["stories"]


def scores_shown(client):
    posts = client.get("/api/search", params={"words": "e", "count": 5}).raise_for_status().json()["posts"]
    return [post["score"] for post in posts]


def test_lost_and_damaged_files_come_back_while_the_page_runs():
    write_posts(60)
    with page() as (client, _):
        download = client.get("/scores.csv").raise_for_status().text
        client.get("/briefing.html").raise_for_status()
        first_stories = stories(client)
        first_scores = scores_shown(client)
        assert all(first_scores)

        def is_as_it_was():
            status(client)
            return stories(client) == first_stories and scores_shown(client) == first_scores

        def check():
            assert client.get("/scores.csv").text == download
            eventually(is_as_it_was)
            assert Detector.load(shutil.copytree("run/model", "copy")).predict(["The dam has burst"]).size
            shutil.rmtree("copy")

        for name in DERIVED:
            path = Path("run", name)
            path.write_bytes(path.read_bytes()[:40])
            is_as_it_was()  # which may not be so yet, but must give no error
            check()
        shutil.rmtree("run/model")
        for name in DERIVED:
            Path("run", name).unlink(missing_ok=True)
        is_as_it_was()
        check()
    assert Ledger(Path("run", LEDGER)).rounds.count() == 1


def break_explanations():
    ActiveLearner.explain = lambda *_: {}["a key"]


def test_a_job_that_fails_does_not_end_the_refits():
    write_posts(60)
    with page(break_explanations) as (client, _):
        reply = client.get("/api/why", params={"id": table_rows(1)[0]["id"]})
        assert reply.status_code == 400
        assert reply.text == "The model could not answer that: 'a key'"
        label_next(client, "fake")
        eventually(lambda: status(client)["learnt"] == 21)


def hang_in_explanations():
    def hang(*_):
        Path("asked").touch()
        threading.Event().wait()

    ActiveLearner.explain = hang


def test_a_worker_that_is_killed_in_a_job_holds_nothing_up_and_a_download_starts_another():
    write_posts(60)
    with page(hang_in_explanations) as (client, server):
        [worker] = server.children()
        threading.Thread(target=lambda: eventually(Path("asked").exists) and worker.kill()).start()
        reply = client.get("/api/why", params={"id": table_rows(1)[0]["id"]}, timeout=40)
        assert reply.text == "That needs the model, which has stopped."
        assert client.get("/api/doubts", timeout=10).text == reply.text
        label_next(client, "fake")
        eventually(lambda: "has stopped" in status(client)["model"])
        assert client.get("/scores.csv").text.count("labelled") == 21


@pytest.mark.parametrize(("owner", "moment", "learnt"), [("fitter", "new_trainer", 0), ("cycle", "record_settings", 2)])
def test_labels_that_are_undone_as_a_fit_begins_do_not_stop_the_refits(monkeypatch, owner, moment, learnt):
    table = Table(pd.DataFrame(table_rows(30, labelled=False)), classes=["fake", "real"])
    learner = ActiveLearner(KernelDetector(None), table)
    labels = dict(zip(learner.run.questions.draw(2), ["fake", "real"], strict=True))
    learner.teach(labels)
    refits = Refits(learner)
    go_on = getattr(getattr(learner, owner), moment)

    def undo_first(*arguments):
        learner.undo(list(labels))
        return go_on(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(getattr(learner, owner), moment, undo_first)
        assert refits.catch_up()
    assert learner.run.ledger.rounds.last()["labels"] == learnt

    learner.teach(labels)
    assert refits.catch_up()
    assert len(learner.scores()) == 30


def make_ann_hasty():
    """A step after which, once there is a file ``hasty``, ann answers just after it is worked out what is hidden."""
    second_posts = Team.second_posts
    save_summary = story_threads.save_summary

    def overtaken(self, ledger, who):
        owed = list(second_posts(self, ledger, who))
        if isinstance(ledger, StillLedger) and who == "bo" and Path("hasty").exists():
            Path("hasty").unlink()
            anns_ledger = Ledger(ledger.path)
            anns_ledger.answers.add({"zoo-0": Answer("fake", "query", "ann", None)})
            anns_ledger.post_notes.save("zoo-0", "ann", "Surely a hoax")
        return iter(owed)

    def counted(folder, *arguments):
        save_summary(folder, *arguments)
        table, _, _ = read_summary(folder)
        with Path("summaries.txt").open("a") as file:
            print(table["labelled"].sum(), file=file)

    Team.second_posts = overtaken
    story_threads.save_summary = counted


def labels_in_the_summary(client):
    Path("run/.story-summary.parquet").unlink()
    eventually(lambda: not Path("hasty").exists())
    client.get("/briefing.html")  # which waits for the stories
    return max(map(int, Path("summaries.txt").read_text().split()))


def labels_in_the_scores(client):
    Path("scores.csv").write_bytes(client.get("/scores.csv").content)
    rows = read_rows("scores.csv")
    assert "Surely" not in str(rows)
    return sum(row["status"] == "labelled" for row in rows)


def labels_in_the_briefing(client):
    briefing = client.get("/briefing.html").text
    assert "Surely" not in briefing
    return int(re.search(r"(\d+) posts have a label", briefing)[1])


@pytest.mark.parametrize("count", [labels_in_the_summary, labels_in_the_scores, labels_in_the_briefing])
def test_a_first_opinion_that_is_given_while_a_file_is_being_made_stays_out_of_it(count):
    table = Table(write_rows(Path("posts.csv"), event()), classes="fake,real")
    ActiveLearner(KernelDetector(None), table, run_dir="run").teach({"dam-0": "fake", "aid-0": "real"}, who="cy")
    with page(make_ann_hasty, options=["--team", "ann,bo", "--overlap", 1]) as (client, _):
        bos_client = client.teammates["bo"]
        bos_client.get("/briefing.html").raise_for_status()
        Path("hasty").touch()
        assert count(bos_client) == 2
        assert status(client)["labelled"] == 3


@pytest.mark.quick
def test_a_pass_over_the_claims_waits_longer_while_somebody_answers_but_never_over_a_minute():
    pace = Pace()
    pace.begin(100)
    pace.seconds_of_work = 2
    assert [pace.is_due(now) for now in (105, 106)] == [False, True]
    pace.asked_at = 135
    assert [pace.is_due(now) for now in (139, 140)] == [False, True]
    pace.seconds_of_work = 50
    assert [pace.is_due(now) for now in (159, 160)] == [False, True]
