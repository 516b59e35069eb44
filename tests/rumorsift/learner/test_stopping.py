import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rumorsift.learner.stopping import agreement, find_rate
from tests.support import asked, eventually, fork_the_learner, free_port, read_rows, serving, table_rows, write_rows

pytestmark = pytest.mark.usefixtures("no_charts")

CLASSES = ["fake", "real", "off-topic"]
ANY_AGREEMENT = ["--active.settle", 0.01, "--active.step", 60, "--active.budget", 1.0, "--model.encoder", "null"]


@pytest.fixture
def fit(lightning, quick):
    def run(rows, *extra):
        return lightning("fit", *quick("table", "--data.path", write_rows(Path("posts.csv"), rows), *extra)).out

    return run


@pytest.mark.quick
def test_the_rate_of_finds_against_worked_numbers():
    find, foreseen, nothing = ("real", "fake"), ("fake", "fake"), ("real", "real")
    assert find_rate([find] * 30 + [foreseen] * 40, "fake") == 10 / 50
    assert find_rate([find] * 9 + [nothing] * 196, "fake") == 4 / 200
    assert find_rate([nothing] * 400, "fake") == 4 / 400


def agreements(*rounds):
    """Return each round's agreement, given its number of questions and the classes that it predicts."""
    snapshots, found = [], []
    for count, codes in rounds:
        predicted = pd.Series(pd.Categorical.from_codes(codes, CLASSES))
        value, snapshots = agreement(snapshots, predicted, range(count), count, ["fake"])
        found.append(value)
    return found


@pytest.mark.quick
def test_agreement_looks_fifty_questions_back():
    one, other = [0, 1] * 100, [1, 0] * 100
    assert agreements((0, one), (30, other), (50, one), (80, one)) == [None, None, 1, -1]


def test_a_constant_answer_has_no_agreement():
    assert agreements((0, [1] * 200), (50, [1] * 200)) == [None, 0]


def test_two_steady_classes_do_not_hide_a_rare_one_that_moves():
    common = [1, 2] * 500
    assert agreements((0, [*common, 0, 1, 1, 1]), (60, [*common, 0, 0, 0, 0]))[1] == pytest.approx(0.4, abs=0.01)


def test_the_stopping_rule_ends_a_run_and_says_so(fit, lightning):
    rows = table_rows(240)
    assert re.search("Stopped at (72|132) labels: the predictions have settled", fit(rows, *ANY_AGREEMENT))
    lightning("report", "run")
    assert "Stopped at 192 labels: the whole pool" in fit(rows, *ANY_AGREEMENT, "--active.settle", "null")


def test_nothing_settles_without_an_estimate(fit):
    out = fit(table_rows(240), *ANY_AGREEMENT, "--active.audit", 0)
    assert "active.settle has no effect" in out
    assert "the whole pool is labelled" in out


def test_a_run_goes_on_while_its_rare_misinformation_is_unfound(fit):
    random = np.random.default_rng(0)
    labels = ["fake"] * 12 + ["real"] * 360 + ["off-topic"] * 228
    words = {"fake": "bridge river police", "real": "bridge river police", "off-topic": "goal match striker"}
    rows = [{"text": f"{words[label]} {random.integers(10**6)}", "label": label} for label in labels]
    out = fit(rows, *ANY_AGREEMENT, "--active.settle", 0.93, "--active.budget", 192)
    assert "the budget is spent" in out
    assert "Too little is known" in out
    assert "the whole pool" in fit(rows, *ANY_AGREEMENT, "--active.audit", 0.05, "--run_dir", "lax")


def test_answers_that_nobody_asked_for_settle_nothing(fit):
    rows = table_rows(300)
    table = [row | {"label": row["label"] if n < 20 else ""} for n, row in enumerate(rows)]
    options = [*ANY_AGREEMENT, "--active.step", 20, "--active.audit", 1.0]
    fit(table, *options)
    [batch], truth = Path("run/batches").glob("batch-*"), {row["id"]: row["label"] for row in rows}
    write_rows(batch, [row | {"label": truth[row["id"]]} for row in read_rows(batch)])
    assert "From 20 random checks" in fit(table, *options)
    write_rows(batch.with_name("mine.csv"), [{"id": row["id"], "label": row["label"]} for row in rows[20:100]])
    assert "settled" not in fit(table, *options)
    assert len(asked("run")) > 100


def test_labels_that_were_sought_on_the_page_settle_nothing():
    rows = table_rows(300)
    write_rows(Path("posts.csv"), [row | {"label": row["label"] if n < 20 else ""} for n, row in enumerate(rows)])
    command = ["label", "posts.csv", "--run_dir", "run", *ANY_AGREEMENT[:2], *ANY_AGREEMENT[-2:], "--active.audit", 1]
    truth = {row["id"]: row["label"] for row in rows}
    with serving(command, free_port(), prepare=[fork_the_learner]) as (client, _):

        def status():
            return eventually(lambda: (now := client.get("/api/status").json())["learnt"] == now["labelled"] and now)

        def answer(id_, sought):
            change = {"tab": "a", "run": run, "before": {id_: []}, "after": ["label", truth.pop(id_)]}
            client.post("/api/answer", json=change | {"sought": sought}).raise_for_status()

        def answer_questions(count):
            for _ in range(count):
                answer(client.post("/api/next", json={"tab": "a"}).json()["post"]["id"], False)
            return status()

        run = status()["run"]
        assert "From 20 random checks" in answer_questions(20)["estimate"]
        for id_ in list(truth)[20:80]:
            answer(id_, True)
        assert not status()["settled"]
        assert answer_questions(45)["settled"]
