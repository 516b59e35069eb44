"""Undo, restarts, the address's secret, and faults of the table and the disk."""

import mimetypes
import os
import stat
from contextlib import closing
from functools import partial
from pathlib import Path

import httpx2
import psutil
import pytest
from playwright.sync_api import expect

from rumorsift_core.run.ledger import Ledger
from rumorsift_core.storage import LEDGER
from tests.pages import answer, button, expect_answer, from_menu, needs_chromium, poll, press, ready, search, window
from tests.support import (
    asked,
    eventually,
    fork_the_learner,
    free_port,
    read_rows,
    serving,
    start_no_learner,
    table_rows,
    write_rows,
)

pytestmark = needs_chromium
ROWS = table_rows(80, labelled=False)
LABEL = ["label", "posts.csv", "--run_dir", "run", "--model.encoder", "null"]
FAKE_OR_REAL = [*LABEL, "--data.classes", "fake,real"]


@pytest.fixture
def open_tab(browser):
    write_rows(Path("posts.csv"), ROWS)
    with window(browser) as open_tab:
        yield open_tab


def modelless(command, port=0, *prepare):
    return serving(command, port, prepare=[start_no_learner, *prepare])


def standing():
    with closing(Ledger(Path("run") / LEDGER)) as ledger:
        return ledger.answers.labels()


def reload(tab):
    tab.reload()
    ready(tab)


def undo(tab):
    tab.keyboard.press("u")
    poll(tab)


def find(tab, id_):
    text = next(row["text"] for row in ROWS if row["id"] == id_)
    search(tab, text[:150])
    return tab.locator("#found > li").filter(has=tab.get_by_text(text, exact=True))  # not the last search's row


def test_undo_takes_back_this_tabs_changes_after_a_reload_and_a_restart(open_tab):
    port = free_port()
    with modelless(FAKE_OR_REAL, port) as (client, _):
        tab = open_tab(client)
        other = open_tab(client)
        first_tabs_post = press(tab, "1")
        answer(find(tab, first_tabs_post), "real")
        others = press(other, "2")
        reload(tab)
        undo(tab)
        assert eventually(lambda: len(asked("run")) == 4)
        assert standing() == {first_tabs_post: "fake", others: "real"}
        expect(tab.locator("#alert")).to_contain_text("back to fake")
    with modelless(FAKE_OR_REAL, port):
        reload(tab)
        tab.keyboard.press("u")
        expect(tab.locator("#post-id")).to_have_text(first_tabs_post)
        tab.keyboard.press("u")
        expect(tab.locator("#alert")).to_contain_text("nothing to undo")
    assert standing() == {others: "real"}


def test_undo_never_takes_back_another_tabs_answer(open_tab):
    with modelless(FAKE_OR_REAL) as (client, _):
        tab = open_tab(client)
        first = press(tab, "1")
        with tab.expect_popup() as popup:  # which copies sessionStorage, as duplicating a tab does
            tab.evaluate("open(location)")
        copy = ready(popup.value)
        assert copy.inner_text("#post-id") != tab.inner_text("#post-id")
        undo(copy)
        assert standing() == {first: "fake"}
        expect(copy.locator("#alert")).to_contain_text("nothing to undo")

        row = find(copy, first)
        answer(row, "real")
        answer(row, "fake")
        tab.keyboard.press("u")
        expect(tab.locator("#alert")).to_contain_text("changed elsewhere")


def test_a_sought_post_is_still_sought_after_an_undo(open_tab):
    with modelless(FAKE_OR_REAL) as (client, _):
        tab = open_tab(client)
        id_ = next(row["id"] for row in ROWS if row["id"] != tab.inner_text("#post-id"))
        row = find(tab, id_)
        answer(row, "real")
        press(tab, "u")
        assert press(tab, "1") == id_
        assert asked("run")["strategy"].iloc[-1] == "Search"
        expect_answer(row, "fake")


def test_open_tabs_go_on_with_different_posts_after_a_restart(open_tab):
    port = free_port()
    with modelless(FAKE_OR_REAL, port) as (client, _):
        tab = open_tab(client)
        asleep = open_tab(client)
        asleep.route("**/api/**", lambda route: route.abort())
    with modelless(FAKE_OR_REAL, port):
        skipped = [press(tab, "s") for _ in range(3)]
        assert asleep.inner_text("#post-id") not in [*skipped, tab.inner_text("#post-id")]
    Path("run/.tabs.json").unlink()  # as if the sleeping tab's time had run out
    with modelless(FAKE_OR_REAL, None):
        press(tab, "s")
        taken = asleep.inner_text("#post-id")
        expect(tab.locator("#post-id")).to_have_text(taken)
        asleep.unroute("**/api/**")
        poll(asleep)
        expect(asleep.locator("#post-id")).not_to_have_text(taken)
        assert press(ready(asleep), "s") != tab.inner_text("#post-id")


def test_nothing_is_served_without_the_secret_or_left_for_other_accounts_to_read(open_tab):
    with modelless(FAKE_OR_REAL, 0, partial(os.umask, 0o022)) as (client, _):
        tab = open_tab(client)
        secret = client.base_url.path.strip("/")
        new = {"tab": "a", "run": client.get("/api/status").json()["run"], "after": ["skip"]}
        for guess in ("", f"/{secret[:-1]}", f"/{secret}0", "/і"):
            with httpx2.Client(base_url=client.base_url.copy_with(path=guess), trust_env=False) as stranger:
                replies = [stranger.get(path) for path in ("/", "/page.js", "/api/search?words=a", "/scores.csv")]
                replies.append(stranger.post("/api/answer", json=new | {"before": {ROWS[0]["id"]: []}}))
            assert {reply.status_code for reply in replies} == {403}
            assert all(reply.text.startswith("Open the whole address") for reply in replies)
        assert asked("run").empty
        assert client.get("/").headers["Referrer-Policy"] == "strict-origin"
        assert not tab.context.cookies()
        assert stat.S_IMODE(Path("run").stat().st_mode) == 0o700
        holders = [path for path in Path("run").iterdir() if secret.encode() in path.read_bytes()]
        assert [stat.S_IMODE(path.stat().st_mode) for path in holders] == [0o600]
    with modelless([*FAKE_OR_REAL, "--run_dir", "another"], client.base_url.port) as (another, _):
        assert another.base_url != client.base_url
        tab.keyboard.press("1")
        expect(tab.locator("#alert")).to_contain_text("Open the whole address")
    assert asked("another").empty


def test_scripts_are_served_as_scripts_whatever_the_system_calls_them(open_tab):
    with modelless(FAKE_OR_REAL, 0, partial(mimetypes.add_type, "text/plain", ".js")) as (client, _):
        assert client.get("/page.js").headers["Content-Type"].startswith("text/javascript")
        assert press(open_tab(client), "s") == asked("run")["id"][0]


def test_the_misinformation_class_can_be_changed(open_tab):
    with modelless([*LABEL, "--data.classes", "red,blue"]) as (client, _):
        tab = open_tab(client)
        for name in ("blue", "red"):
            assert tab.locator("#question").is_visible()
            with tab.expect_response("**/api/choose/positive"):
                button(tab.locator("#question"), name).click()
            reload(tab)
            assert client.get("/api/status").json()["positive"] == name
        expect(tab.locator("#question [aria-pressed=true]")).to_have_text("red")


def test_the_warning_about_a_changed_table_goes_with_its_repair(open_tab):
    with modelless(FAKE_OR_REAL) as (client, _):
        tab = open_tab(client)
        warning = tab.get_by_text("The table has changed")
        Path("posts.csv").write_text("no,posts\n")
        expect(warning).to_be_visible()
        write_rows(Path("posts.csv"), [{"id": "new", "text": "One more post"}])
        expect(tab.locator("#progress")).to_contain_text("of 81 posts")
        poll(tab)
        assert not warning.is_visible()


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs another process's limits")
def test_a_full_disk_is_named_and_all_goes_on_once_there_is_room(open_tab):
    def allow(size, *processes):
        for process in processes:
            process.rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))

    with serving(FAKE_OR_REAL, prepare=[fork_the_learner]) as (client, server):
        tab = open_tab(client)
        answers = {press(tab, "1"): "fake", press(tab, "2"): "real"}
        expect(tab.locator("#model")).to_have_text("The model has learnt from 2 labels.")
        allow(0, *server.children())
        answers[press(tab, "1")] = "fake"
        allow(0, server)
        id_ = tab.inner_text("#post-id")
        with tab.expect_response("**/api/answer") as reply:
            tab.keyboard.press("2")
        assert reply.value.status == 507
        expect(tab.locator("#alert")).to_contain_text("That answer was not saved: run/labels.sqlite")
        assert tab.inner_text("#post-id") == id_
        expect(tab.locator("#model")).to_contain_text("cannot save its work")
        assert "cannot save its work" in client.get("/scores.csv").text

        allow(psutil.RLIM_INFINITY, server, *server.children())
        answers[press(tab, "2")] = "real"
        expect(tab.locator("#model")).to_have_text("The model has learnt from 4 labels.")
        expect(tab.locator("#alert")).to_be_hidden()
        with tab.expect_download() as download:
            from_menu(tab, "download")
        assert {
            row["id"]: row["predicted"] for row in read_rows(download.value.path()) if row["status"] == "labelled"
        } == answers


def test_the_download_cannot_replace_the_table(lightning, monkeypatch):
    table = write_rows(Path("run/scores.csv"), ROWS)
    with modelless(["label", table.rename("posts.csv"), *FAKE_OR_REAL[2:]]):
        Path("posts.csv").rename(table)
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)
    assert "would replace its own input" in lightning("label", table, *LABEL[2:], "--port", 0, status=2).err
    assert read_rows(table) == ROWS
