"""The page goes from the wording to a small encoder, and then to the run's own."""

import json
import shutil
import threading
import weakref
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from datamodules.features.encoder import Encoding
from rumorsift import ActiveLearner, Detector, KernelDetector, Table
from rumorsift.app import stages, worker
from rumorsift.app.shared_status import SharedStatus
from rumorsift.cli import label
from rumorsift_core.run.folder import RunFolder
from tests.support import eventually, fork_the_learner, serving, table_rows, write_rows


def hold_encoders(full, small):
    """A step after which each encoder notes that it has been asked, and then waits until a file lets it go on."""
    label.ENGLISH_ENCODER, label.SMALL_ENGLISH_ENCODER, stages.SLOW_POSTS = full, small, 50
    files = Encoding._files

    def held(self, texts):
        if texts:
            Path(f"{Path(self.encoder.name).name}.asked").touch()
            eventually(Path(f"{Path(self.encoder.name).name}.go").exists)
        return files(self, texts)

    Encoding._files = held


@pytest.fixture
def page(encoder, tmp_path):
    full, small = (str(shutil.copytree(encoder, tmp_path / name)) for name in ("full", "small"))

    def serve(posts, small=small):
        write_rows(Path("posts.csv"), table_rows(posts)[:20] + table_rows(posts, labelled=False)[20:])
        command = ["label", "posts.csv", "--run_dir", "run", "--model.encoder", full]
        steps = [fork_the_learner, partial(hold_encoders, full, small)]
        return serving(command, prepare=steps, RUMORSIFT_CACHE=str(tmp_path / "cache"))

    return serve


def news(client):
    return client.get("/api/status").json()["model"]


def saved_encoder():
    path = Path("run/model/model.json")
    return path.exists() and Path(json.loads(path.read_text())["init_args"]["encoder"] or "wording").name


def test_the_scores_come_from_each_in_turn(page, caplog):
    with page(100) as (client, _):
        eventually(lambda: saved_encoder() == "wording" and Path("small.asked").exists())
        eventually(lambda: news(client).startswith("A small, quick encoder") and "wording alone" in news(client))
        scores = [client.get("/scores.csv").text]
        assert not Path("full.asked").exists()  # it would take the small one's processor

        Path("small.go").touch()
        eventually(lambda: saved_encoder() == "small" and "come from a smaller encoder" in news(client))
        scores.append(client.get("/scores.csv").text)
        Detector.load("run")
        assert "has a smaller encoder" in caplog.text

    with page(100) as (client, _):  # which goes on from the small one
        eventually(lambda: "come from a smaller encoder" in news(client))
        assert saved_encoder() == "small"
        Path("full.go").touch()
        eventually(lambda: saved_encoder() == "full" and not news(client))
    assert scores[0] != scores[1]


@pytest.mark.parametrize(("posts", "options"), [(40, {}), (100, {"small": "tests/not-downloaded"})])
def test_the_small_encoder_is_left_out_for_few_posts_or_if_it_is_missing(page, posts, options):
    Path("full.go").touch()
    with page(posts, **options) as (client, _):
        eventually(lambda: saved_encoder() == "full" and not news(client))
    assert not Path("small.asked").exists()


@pytest.fixture
def learners(encoder, tmp_path, monkeypatch):
    """The page's learners in this process, on a folder in which 20 of 60 posts have labels."""
    monkeypatch.setenv("RUMORSIFT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(stages, "SLOW_POSTS", 10)
    monkeypatch.setattr(worker, "StoryThreads", lambda *_: None)
    table = Table(pd.DataFrame(table_rows(20) + table_rows(60, labelled=False)[20:]))
    ActiveLearner(KernelDetector(None), table, run_dir="run")

    def make(name):
        return ActiveLearner(KernelDetector(name), table.with_posts(None), run_dir=RunFolder("run", is_locked=True))

    small, full = (str(shutil.copytree(encoder, tmp_path / name)) for name in ("small", "full"))
    return stages.Learners(*(partial(make, name) for name in (None, small, full)))


def with_encoder(page_stages, name):
    """Return the best learner once it has that encoder."""
    eventually(lambda: (own := page_stages.best().model.encoder) and Path(own.name).name == name, seconds=20)
    return page_stages.best()


def test_the_small_encoder_stays_a_stand_in_whatever_refits_it_and_is_freed_afterwards(learners):
    may_go_on = threading.Event()

    def held_full():
        prepare = (learner := learners.full()).prepare
        learner.prepare = lambda: may_go_on.wait() and prepare()
        return learner

    page_stages = stages.Stages(learners._replace(full=held_full), status := SharedStatus())
    refits = worker.Worker(page_stages.wording, None, status)
    refits._turn_to(with_encoder(page_stages, "small"))
    refits.explain(refits.learner.run.questions.draw(1)[0])  # which has answers to learn first
    assert saved_encoder() == "small" and page_stages.wording.ledger.model.stand_in

    small = weakref.ref(refits.learner)
    may_go_on.set()
    refits._turn_to(with_encoder(page_stages, "full"))
    assert small() is None


@pytest.mark.parametrize("step", ["count_lacking", "_files"])
def test_a_fault_of_the_small_encoders_cache_does_not_hold_up_the_runs_own(learners, monkeypatch, step):
    work = getattr(Encoding, step)

    def refused(self, texts):
        if Path(self.encoder.name).name == "small":
            raise PermissionError("its cache is another user's")
        return work(self, texts)

    monkeypatch.setattr(Encoding, step, refused)
    assert not with_encoder(stages.Stages(learners, SharedStatus()), "full").is_stand_in


@pytest.mark.parametrize(("moment", "learnt"), [("new_trainer", 0), ("register", 2)])
def test_labels_that_are_undone_as_a_fit_begins_do_not_stop_the_refits(monkeypatch, moment, learnt):
    monkeypatch.setattr(worker, "StoryThreads", lambda *_: None)
    table = Table(pd.DataFrame(table_rows(30, labelled=False)), classes=["fake", "real"])
    learner = ActiveLearner(KernelDetector(None), table)
    learner.teach(labels := dict(zip(learner.run.questions.draw(2), ["fake", "real"], strict=True)))
    go_on, refits = getattr(learner, moment), worker.Worker(learner, None, SharedStatus())
    setattr(learner, moment, lambda *more, **named: learner.undo(list(labels)) or go_on(*more, **named))
    assert refits._refit() and learner.run.ledger.rounds.last()["labels"] == learnt

    setattr(learner, moment, go_on)
    learner.teach(labels)
    assert refits._refit() and len(learner.scores()) == 30
