"""``lightning label --llm.url``, with a server on the loopback address."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from rumorsift.app.messages import Status
from rumorsift.cli import label
from rumorsift.cli.main import main
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.storage import LEDGER
from tests.llm_server import TOKENS, LLMServer, err, stall
from tests.pages import label_next, needs_chromium, poll, press, status, status_when, window
from tests.rumorsift.app.test_advice import download
from tests.support import contents, eventually, fork_the_learner, serving, table_rows

LABEL = ["label", "posts.jsonl", "--run_dir", "run", "--model.encoder", "null", "--data.classes", "fake,real"]
KEY = "sk-a-key-for-this-test"
ROWS = table_rows(50)
TRUTH = {row["text"]: row["label"] for row in ROWS}


def add_posts(rows):
    with Path("posts.jsonl").open("a") as file:
        for row in rows:
            post = {"id": row["id"], "text": row["text"], "time": "", "author": "", "url": ""}
            print(json.dumps(post | {"edited": row.get("edited", "")}), file=file)


def asking(server):
    return ["--llm.url", server.url, "--llm.model", "mock", "--llm.question", "Is it false?"]


def page(*options, prepare=()):
    cache = str(Path("cache").resolve())
    return serving(
        [*LABEL, *options], prepare=[fork_the_learner, *prepare], RUMORSIFT_LLM_KEY=KEY, RUMORSIFT_CACHE=cache
    )


def log_what_is_said():
    say = label.say

    def logged(words):
        with Path("said.txt").open("a") as file:
            print(words, file=file)
        say(words)

    label.say = logged


def replied(client, count):
    return status_when(client, lambda status: f"replied on {count} of {count} posts" in status["llm"])


@pytest.fixture
def server():
    with LLMServer(lambda text: TRUTH.get(text, "real")) as server:
        yield server


@pytest.mark.slow
def test_every_post_is_asked_about_once_and_the_folder_cannot_send(server):
    add_posts(ROWS[:45])
    with page(*asking(server), prepare=[log_what_is_said]) as (client, _):
        said = Path("said.txt").read_text()
        assert said.index("Up to 45 posts will go to 127.0.0.1") < said.index("Open http")
        replied(client, 45)
        add_posts(ROWS[45:49])
        progress = replied(client, 49)
        assert f"49. Tokens: {49 * TOKENS}." in progress["llm"]
        [[name, _]] = progress["advisers"]
        rows = download(client)
        assert all(row[name] == TRUTH[row["text"]] for row in rows)
        assert {row["status"] for row in rows} == {"unchecked"}
        label_next(client, "fake")
        sent = [client.get(path).content for path in ("/api/status", "/api/history", "/scores.csv", "/briefing.html")]
    assert sorted(server.texts) == sorted(row["text"] for row in ROWS[:49])
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    for content in (*sent, *contents("run").values()):
        assert KEY.encode() not in content
        assert f"127.0.0.1:{server.port}".encode() not in content

    add_posts(ROWS[49:])
    with page() as (client, _):
        assert sum(bool(row[name]) for row in download(client)) == 49
        assert status(client)["llm"] == ""
    assert len(server.texts) == 49


def test_a_budget_is_spent_as_labels_come(server):
    add_posts(ROWS)
    with page(*asking(server), "--llm.budget", "20") as (client, _):
        status_when(client, lambda status: "replied on 10 of 20 posts" in status["llm"])
        for name in ["fake", "real"] * 5:
            label_next(client, name)
        status_when(client, lambda status: "replied on 11 of 20 posts" in status["llm"])
    assert len(server.texts) == 11


@needs_chromium
def test_labelling_goes_on_while_the_server_is_down_and_the_asking_once_it_is_back(browser, server):
    add_posts(ROWS)
    server.fault = err(503)
    with page(*asking(server)) as (client, _), window(browser) as open_tab:
        tab = open_tab(client)
        press(tab, "1")
        status_when(client, lambda status: status["llm_trouble"])
        poll(tab)
        expect(tab.locator("#llm-trouble")).to_contain_text("server is down")
        press(tab, "2")
        server.fault = None
        replied(client, 50)
        poll(tab)
        expect(tab.locator("#llm-trouble")).to_be_hidden()
        expect(tab.locator("#asking-llm")).to_contain_text("replied on 50 of 50 posts. Calls to mock: ")
        expect(tab.locator("#last-advice")).to_contain_text(" from llm_mock_")


def test_a_reply_for_a_text_that_was_edited_meanwhile_is_not_kept(server):
    [row, *_] = [row for row in ROWS if row["label"] == "fake"]
    edit = row | {"text": "Sorry, I have taken this back", "edited": "2026-01-01T00:00:00Z"}
    add_posts([row])
    server.faults.append(stall())
    with page(*asking(server)) as (client, _):
        eventually(lambda: server.texts)
        add_posts([edit])
        eventually(lambda: client.get("/api/text", params={"id": row["id"]}).json()["text"] == edit["text"])
        server.release()
        [[name, _]] = replied(client, 1)["advisers"]
    assert server.texts == [row["text"], edit["text"]]
    assert Ledger(Path("run", LEDGER)).advice.of([row["id"]]) == {row["id"]: {name: {"real": 1}}}


def test_classes_that_are_not_the_runs_are_refused_before_there_is_a_folder(server, capsys):
    add_posts(ROWS)
    assert main([*LABEL, *asking(server), "--llm.classes", "hoax=a lie; real=the rest"]) != 0
    assert "has hoax, but the classes are fake, real" in capsys.readouterr().err
    assert not Path("run").exists()
    assert not server.requests


def test_a_server_that_hangs_is_told_before_it_gives_an_error():
    waiting = Status(llm_awaited_since=1000)
    assert waiting.trouble_of_llm(now=1030) == ""
    assert "has not replied" in waiting.trouble_of_llm(now=1100)
    assert Status().trouble_of_llm(now=1100) == ""
