"""Several people on one page: their links, second labels, disagreements, and a proxy in front."""

import os
import re
import shutil
import ssl
import stat
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pandas as pd
import pytest
from playwright.sync_api import expect

from rumorsift import ActiveLearner, KernelDetector, Table
from rumorsift.learner.spending import paid_labels
from rumorsift.oracles.files import FileOracle
from rumorsift_core.errors import InputError
from tests.events import event
from tests.pages import answer, button, needs_chromium, poll, press, window
from tests.support import (
    CONFIGS,
    asked,
    eventually,
    fork_the_learner,
    free_port,
    serving,
    start_no_learner,
    table_rows,
    write_rows,
)

LABEL = ["label", "posts.csv", "--run_dir", "run", "--model.encoder", "null", "--data.classes", "fake,real"]
ROWS = table_rows(60, labelled=False)


class Person:
    """Does what the page's script does."""

    def __init__(self, client):
        self.client = client
        self.run = client.get("/api/status").json()["run"]

    def get(self, path, **query):
        return self.client.get(f"/api/{path}", params=query).json()

    def send(self, path, **body):
        return self.client.post(f"/api/{path}", json={"tab": "same", "run": self.run} | body)

    def next(self):
        return self.send("next").json()["post"]

    def label(self, id_, name, before=()):
        after = ["label", name]
        if name == "skip":
            after = ["skip"]
        return self.send("answer", before={id_: list(before)}, after=after)

    def sees(self, id_):
        return self.send("answers", ids=[id_]).json()[0][1]


@contextmanager
def team(*options, names="ann,bo,cy", port=0):
    write_rows(Path("posts.csv"), ROWS)
    with serving([*LABEL, "--team", names, *options], port, prepare=[start_no_learner]) as (client, _):
        yield [Person(teammate) for teammate in client.teammates.values()]


def new_learner(rows=ROWS, classes="fake,real"):
    return ActiveLearner(KernelDetector(None), Table(pd.DataFrame(rows), classes=classes), run_dir="run")


def test_a_second_label_is_blind_and_a_dispute_is_not_learnt_until_it_is_settled():
    with team("--overlap", 1) as (ann, bo, cy):
        id_ = ann.next()["id"]
        ann.send("note", id=id_, text="surely fake")
        assert ann.label(id_, "fake").json()["post"]["id"] != id_
        second = bo.next()
        assert (second["id"], second["answer"], second["people"], second["notes"]) == (id_, [], [], [])
        assert cy.next()["id"] != id_
        [hidden] = [post for post in cy.get("search", words=second["text"][:100])["posts"] if post["id"] == id_]
        assert (hidden["answer"], hidden["score"], cy.sees(id_), cy.get("history")["count"]) == ([], None, [], 0)
        assert [dict(person.get("status")["classes"])["fake"] for person in (ann, bo, cy)] == [1, 0, 0]
        assert "stays hidden" in cy.client.get("/api/why", params={"id": id_}).text

        bo.label(id_, "real")
        [dispute] = cy.get("disputes")["posts"]
        assert (dispute["people"], dispute["notes"]) == ([["ann", "fake"], ["bo", "real"]], [["ann", "surely fake"]])
        assert [cy.get("status")[name] for name in ("labelled", "disputed", "skipped")] == [0, 1, 0]

        for settler in (cy, ann, bo):
            assert settler.label(id_, "real", ["disputed"]).is_success
            assert [ann.sees(id_), ann.get("status")["labelled"]] == [["label", "real"], 1]
            assert "agreed on 0 of the 1" in ann.get("status")["agreement"]
            assert settler.send("undo").is_success
            assert sorted(cy.get("disputes")["posts"][0]["people"]) == dispute["people"]
        assert "nothing to undo" in cy.send("undo").text  # though the others' tabs have the same name
    assert new_learner().disagreements.sort_values("who").to_numpy().tolist() == dispute["people"]


def test_a_hidden_labels_post_comes_after_the_scored_ones_of_its_story():
    write_rows(Path("posts.csv"), event())
    with serving([*LABEL, "--team", "ann,bo", "--overlap", 1], prepare=[fork_the_learner]) as (client, _):
        ann, bo = map(Person, client.teammates.values())
        ann.label("dam-0", "fake")
        ann.label("aid-0", "real")
        eventually(lambda: bo.get("status")["learnt"] == 2)
        story = eventually(lambda: [row["id"] for row in bo.get("stories")["stories"] if "dam" in row["title"]])[0]
        posts = bo.get("story", id=story, count=100)["posts"]
        assert (posts[0]["score"] > 0.5, posts[-1]["id"]) == (True, "dam-0")


def test_a_storys_totals_leave_out_a_label_that_waits_for_a_second():
    def counts():
        return "".join(story["words"]["likelihood"] for story in bo.get("stories", count=99)["stories"])

    write_rows(Path("posts.csv"), ROWS)
    with serving([*LABEL, "--team", "ann,bo", "--overlap", 1], prepare=[fork_the_learner]) as (client, _):
        ann, bo = map(Person, client.teammates.values())
        id_ = ann.next()["id"]
        ann.label(id_, "fake")
        ann.send(
            "answer",
            before={next(row["id"] for row in ROWS if row["id"] != id_): []},
            after=["label", "real"],
            sought=True,
        )
        eventually(lambda: "0 of 1 labelled" in counts())
        assert "1 of 1 labelled" not in counts()
        bo.label(id_, "fake")
        eventually(lambda: re.search("1 of [12] labelled", counts()))


def test_a_skip_or_an_undo_of_the_second_label_leaves_the_first():
    with team("--overlap", 1) as (ann, bo, cy):
        id_ = ann.next()["id"]
        ann.label(id_, "fake")
        bo.label(bo.next()["id"], "skip")
        assert (ann.sees(id_), cy.next()["id"]) == (["label", "fake"], id_)
        cy.label(id_, "real")
        cy.send("undo")
        assert (ann.sees(id_), cy.sees(id_)) == (["label", "fake"], [])
        assert ann.get("status")["agreement"].startswith("No post")
        cy.label(id_, "real")
        ann.send("undo")
        assert cy.sees(id_) == ["label", "real"]


def test_undoing_a_second_thought_leaves_the_first_opinions():
    with team("--overlap", 1) as (ann, bo, cy):
        id_ = ann.next()["id"]
        ann.label(id_, "fake")
        bo.label(bo.next()["id"], "real")
        cy.label(id_, "real", ["disputed"])
        assert ann.label(id_, "fake", ["label", "real"]).is_success
        assert ann.send("undo").is_success
        assert bo.sees(id_) == ["label", "real"]
        assert "agreed on 0 of the 1" in bo.get("status")["agreement"]


def disputed(rows=ROWS, classes="fake,real"):
    """Return a learner whose first post is disputed, and that post's id."""
    learner = new_learner(rows, classes)
    id_ = rows[0]["id"]
    if not rows[0].get("label"):
        learner.teach({id_: "fake"}, who="ann")
    learner.teach({id_: classes.split(",")[-1]}, who="bo", blind=True)
    assert list(learner.run.ledger.answers.disputes()) == [id_]
    return learner, id_


def with_first_label(label):
    return [ROWS[0] | {"label": label}, *ROWS[1:]]


def bring_back_a_download(learner):
    scores = {"predicted": "fake", "p_fake": 1, "p_real": 0, "status": "labelled"}
    Path("run/batches").mkdir()
    write_rows(Path("run/batches/scores.csv"), [with_first_label("fake")[0] | scores])
    FileOracle().begin(learner)


def test_a_dispute_costs_one_label_and_neither_the_table_nor_an_old_download_settles_it():
    learner, id_ = disputed()
    assert len(paid_labels(learner.run.questions)) == 1
    learner.add(pd.DataFrame(with_first_label("fake")[:1]))
    assert not new_learner(with_first_label("fake")).run.questions.labels
    bring_back_a_download(learner)
    assert learner.run.ledger.answers.disputes() == {id_: {"ann": "fake", "bo": "real"}}


def test_a_download_that_repeats_a_label_is_no_second_opinion():
    learner = new_learner()
    learner.teach({ROWS[0]["id"]: "fake"}, who="ann")
    bring_back_a_download(learner)
    assert learner.answers["who"].tolist() == ["ann"]


def test_the_tables_corrected_label_is_one_opinion_in_its_dispute():
    classes = "fake,unsure,real"
    _, id_ = disputed(with_first_label("fake"), classes)
    assert new_learner(with_first_label("unsure"), classes).run.ledger.answers.disputes() == {
        id_: {"bo": "real", "table": "unsure"}
    }
    assert new_learner(with_first_label("real"), classes).run.questions.labels == {id_: "real"}


def test_a_class_that_only_a_dispute_uses_cannot_be_dropped():
    disputed(classes="fake,real,satire")
    with pytest.raises(InputError, match="name them all"):
        new_learner(ROWS)


@pytest.mark.parametrize(("overlap", "least", "most"), [(0, 0, 0), (0.3, 6, 18)])
def test_the_set_share_goes_to_a_second_person(overlap, least, most):
    with team("--overlap", overlap, names="ann,bo") as (ann, bo):
        for _ in range(40):
            ann.label(ann.next()["id"], "fake")
        seconds = 0
        id_ = bo.next()["id"]
        while id_ in set(asked("run")["id"]):
            seconds += bo.label(id_, "fake").is_success
            id_ = bo.next()["id"]
        assert least <= seconds <= most


def test_krippendorffs_alpha_is_that_of_his_own_example():
    """Four observers' values for twelve units, in "Computing Krippendorff's Alpha-Reliability" (2011)."""
    values = {"a": "123321412...", "b": "1233224125.3", "c": ".3332342251.", "d": "12332441251."}
    learner = ActiveLearner(KernelDetector(None), Table(pd.DataFrame(ROWS[:12])[["text"]], classes="1,2,3,4,5"))
    for who, labels in values.items():
        learner.teach({unit: label for unit, label in enumerate(labels) if label != "."}, who=who, blind=True)
    assert tuple(learner.agreement()) == (11, 8, pytest.approx(0.743, abs=5e-4))
    assert sorted(set(learner.disagreements.index)) == ["1", "5", "7"]
    learner.teach({1: "2"}, who="c")
    assert (len(learner.run.questions.labels), learner.agreement().unanimous) == (10, 8)


def test_no_link_or_a_withdrawn_one_reads_or_changes_anything(lightning):
    port = free_port()
    with team(port=port) as (ann, bo, cy):
        id_ = bo.next()["id"]
        bo.label(id_, "fake")
        assert "no longer works" in lightning("label", "run", "--withdraw", "bo").out
        assert "has no link" in lightning("label", "run", "--withdraw", "bo", status=2).err
        before = Path("run/labels.sqlite").read_bytes()
        alone = Path("run/.address").read_text().strip()
        reads = [
            "",
            "page.js",
            "scores.csv",
            "scores.xlsx",
            "briefing.html",
            "api/status",
            "api/history",
            "api/stories",
        ]
        reads += ["api/search?words=a", f"api/text?id={id_}", "api/story?id=1", "api/disputes"]
        body = {"tab": "same", "run": bo.run, "before": {ROWS[0]["id"]: []}, "after": ["skip"], "id": id_}
        body |= {"text": "x", "name": "x"}
        for home in (bo.client.base_url, alone, f"http://127.0.0.1:{port}/", f"http://127.0.0.1:{port}/%2F/"):
            with httpx2.Client(base_url=home, trust_env=False) as stranger:
                replies = [stranger.get(path) for path in reads]
                replies += [
                    stranger.post(f"api/{name}", json=body) for name in ("answer", "undo", "note", "choose/new-class")
                ]
            assert {(reply.status_code, reply.text[:22]) for reply in replies} == {(403, "Open the whole address")}
        assert Path("run/labels.sqlite").read_bytes() == before
        assert ann.get("status")["labelled"] == 1
        assert stat.S_IMODE(Path("run/.team.json").stat().st_mode) == 0o600
        old = [person.client.base_url for person in (ann, bo, cy)]
    with team(names="ann,bo", port=port) as (ann, bo):
        assert (ann.client.base_url == old[0], bo.client.base_url == old[1]) == (True, False)
        assert httpx2.get(old[2], trust_env=False).status_code == 403


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--team", "ann,Ann"], "twice"),
        (["--team", "ann,,bo"], "is not a name"),
        (["--team", "ann,table"], "table's own labels"),
        (["--team", "ann,bo", "--overlap", 10], "a share from 0 to 1"),
        (["--public-url", "http://desk.example"], "https address"),
        (["--withdraw", "ann"], "has no team"),
    ],
)
def test_a_bad_team_is_refused(lightning, options, words):
    write_rows(Path("posts.csv"), ROWS)
    assert words in lightning(*LABEL, *options, status=2).err
    assert not Path("run").exists()


@contextmanager
def nginx(port, upstream):
    """Run the shipped lines on loopback, inside a configuration that logs everything."""
    subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "privkey.pem"]
    subprocess.run(
        ["openssl", "req", "-x509", *key, "-out", "fullchain.pem", *subject], check=True, capture_output=True
    )
    here = Path.cwd()
    shipped = (CONFIGS / "proxy/nginx.conf").read_text()
    for old, new in {"listen 443": f"listen 127.0.0.1:{port}", "/etc/ssl/desk": here, ":8765": f":{upstream}"}.items():
        shipped = shipped.replace(old, str(new))
    shipped = shipped.replace("    location / {", "    location /desk/ {")
    paths = "".join(f"{kind}_temp_path {here}/{kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    main = f"daemon off; master_process off; pid {here}/pid; error_log {here}/error.log info; events {{}}"
    Path("nginx.conf").write_text(f"{main} http {{ access_log {here}/access.log; {paths} {shipped} }}")
    with subprocess.Popen(["nginx", "-p", here, "-e", "error.log", "-c", "nginx.conf"]) as proxy:
        try:
            eventually(lambda: proxy.poll() is not None or Path("pid").exists())
            yield ssl.create_default_context(cafile="fullchain.pem")
        finally:
            proxy.terminate()


@needs_chromium
@pytest.mark.skipif(not shutil.which("nginx") and not os.environ.get("CI"), reason="needs nginx")
def test_two_browsers_settle_a_disagreement_through_nginx_and_no_secret_is_logged(browser):
    write_rows(Path("posts.csv"), ROWS)
    port = free_port()
    upstream = free_port()
    command = [*LABEL, "--team", "ann,bo", "--overlap", 1, "--public-url", f"https://127.0.0.1:{port}/desk"]
    with nginx(port, upstream) as trust, window(browser, ignore_https_errors=True) as open_tab:
        with serving(command, upstream, verify=trust, prepare=[start_no_learner]) as (client, server):
            secrets = [teammate.base_url.path.split("/")[2] for teammate in client.teammates.values()]
            assert {teammate.base_url.port for teammate in client.teammates.values()} == {port}
            assert {link.laddr.ip for link in server.net_connections()} == {"127.0.0.1"}
            assert client.get("/api/status", headers={"Origin": "https://evil.test"}).status_code == 403
            ann = open_tab(client)
            referrers = set()
            ann.on("request", lambda request: referrers.add(request.headers.get("referer", "")))
            id_ = press(ann, "1")
            bo = open_tab(client.teammates["bo"])
            assert press(bo, "2") == id_
            poll(ann)
            expect(ann.locator("#agreement")).to_contain_text("agreed on 0 of the 1 posts")
            button(ann.locator("#reviews"), "Disagreements (1)").click()
            expect(ann.locator("#history > li")).to_contain_text("ann: fake · bo: real")
            answer(ann.locator("#history > li"), "real")
            expect(ann.locator("#progress")).to_contain_text("ann · 1 of 60 posts labelled (0 fake, 1 real)")
            bo.goto(bo.url.rstrip("/"))
            expect(bo.locator("#progress")).to_contain_text("bo · 1 of 60")
        ann.keyboard.press("1")
        expect(ann.locator("#alert")).to_contain_text("not running")
    assert referrers <= {"", f"https://127.0.0.1:{port}/"}
    holders = [
        path
        for path in Path().rglob("*")
        if path.is_file() and re.search("|".join(secrets).encode(), path.read_bytes())
    ]
    assert holders == [Path("run/.team.json")]
