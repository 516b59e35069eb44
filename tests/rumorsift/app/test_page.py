import signal
import socket
from pathlib import Path

import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from rumorsift import ActiveLearner, Detector, InputError, KernelDetector, Table
from tests.pages import from_menu, needs_chromium, press, status_when, window
from tests.support import (
    ROOT,
    asked,
    break_the_learners_start,
    eventually,
    fork_the_learner,
    free_port,
    has_ended,
    open_browser,
    read_rows,
    serving,
    start_no_learner,
    table_rows,
    write_rows,
)

HOSTILE = "<img src=x onerror=\"document.title='run'\"> =cmd()"
ROWS = [*table_rows(200), {"id": "<b>1</b>", "text": HOSTILE, "label": "fake"}]
LABEL = ["label", "posts.csv", "--run_dir", "run", "--model.encoder"]
KEYS = {"fake": "1", "real": "2"}
TRUTH = {row["id"]: row["label"] for row in ROWS}


@pytest.mark.slow
@needs_chromium
def test_sixty_labels_by_keyboard_outlive_a_kill(encoder):
    write_rows(Path("posts.csv"), [{"id": row["id"], "text": row["text"]} for row in ROWS])
    port = free_port()
    labels = {}
    expect.set_options(timeout=90_000)
    with sync_playwright() as driver:
        page = open_browser(driver).new_page()
        requests = []
        errors = []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))

        def press(key):
            id_ = page.inner_text("#post-id")
            page.keyboard.press(key)
            expect(page.locator("#post-id")).not_to_have_text(id_)
            return id_

        with serving([*LABEL, encoder, "--data.classes", "fake,real"], port) as (client, server):
            page.goto(str(client.base_url))
            expect(page.locator("#post-id")).not_to_be_empty()
            skipped = press("s")
            press("u")
            assert page.inner_text("#post-id") == skipped
            for count in range(1, 61):
                label = TRUTH[page.inner_text("#post-id")]
                labels[press(KEYS[label])] = label
                if count == 20:
                    expect(page.locator("#model")).to_have_text("The model has learnt from 20 labels.")
            expect(page.locator("#stories > li").first).to_contain_text("% fake")

            last = list(labels)[-1]
            other = {"fake": "real", "real": "fake"}[list(labels.values())[-1]]
            expect(page.locator("#progress")).to_contain_text("60 of 201")
            page.click("#answers-fold > summary")
            expect(page.locator("#history > li").first).to_contain_text(
                next(r["text"] for r in ROWS if r["id"] == last)
            )
            page.locator("#history > li").first.get_by_role("button", name=other).click()
            expect(page.locator("#history > li").first.locator("[aria-pressed=true]")).to_have_text(other)
            labels[last] = other
            helpers = server.children()
            server.kill()
            eventually(lambda: all(map(has_ended, helpers)))

        on_screen = page.inner_text("#post-id")
        page.keyboard.press("1")
        expect(page.locator("#alert")).to_contain_text("not running")
        assert page.inner_text("#post-id") == on_screen

        with serving([*LABEL, encoder], port, prepare=[fork_the_learner]):
            page.reload()
            expect(page.locator("#progress")).to_contain_text("60 of 201")
            expect(page.locator("#post-id")).not_to_be_empty()
            assert page.inner_text("#post-id") not in labels
            page.keyboard.press("/")
            page.keyboard.type("ONERROR cmd")
            expect(page.locator("#found > li > p:first-child")).to_have_text(HOSTILE)
            with page.expect_download(timeout=120_000) as download:
                from_menu(page, "download")
            scores = read_rows(download.value.path())
            with page.expect_download(timeout=120_000) as download:
                from_menu(page, "download-excel")
            workbook = pd.read_excel(download.value.path(), dtype=str)
        assert page.title() == "posts.csv · rumorsift"

    assert not errors
    assert all(url.removeprefix("blob:").startswith(f"http://127.0.0.1:{port}/") for url in requests)
    assert sorted(row["id"] for row in scores) == sorted(TRUTH)
    assert {row["id"]: row["predicted"] for row in scores if row["status"] == "labelled"} == labels
    assert workbook.dropna(subset="label").set_index("id")["label"].to_dict() == labels
    assert {row["status"] for row in scores} == {"labelled", "scored"}
    assert {"first", "query", "audit"} == set(asked("run")["origin"])
    assert Detector.load("run").model.encoder


def test_other_sites_tabs_new_rows_and_a_missing_encoder(lightning):
    rows = [row | {"label": int(row["label"] == "fake")} for row in ROWS[:20]]
    rows += [row | {"label": ""} for row in ROWS[20:]]
    write_rows(Path("posts.csv"), rows[:100])
    port = free_port()
    with serving([*LABEL, "no/such-encoder"], port, prepare=[fork_the_learner]) as (client, server):

        def status():
            return client.get("/api/status").json()

        def post(path, **body):
            return client.post(f"/api/{path}", json={"tab": "a", "run": status()["run"]} | body)

        listening = [link.laddr.ip for link in server.net_connections() if link.status == psutil.CONN_LISTEN]
        assert listening == ["127.0.0.1"]
        for headers in ({"Host": f"evil.test:{port}"}, {"Origin": "http://evil.test"}, {"Sec-Fetch-Site": "same-site"}):
            assert client.get("/scores.csv", headers=headers).status_code == 403
            assert client.post("/api/next", json={"tab": "a"}, headers=headers).status_code == 403
        assert (
            client.post("/api/next", content='{"tab": "a"}', headers={"Content-Type": "text/plain"}).status_code == 403
        )
        assert "in use" in lightning("label", "posts.csv", "--port", 0, "--run_dir", "run", status=2).err

        first, second = (post("next", tab=tab).json()["post"]["id"] for tab in "ab")
        assert first != second
        answers = [
            post("answer", tab=tab, before={first: []}, after=["label", name]) for tab, name in ("a1", "a1", "b0")
        ]
        assert [answer.status_code for answer in answers] == [200, 200, 409]
        assert answers[0].json()["post"]["id"] not in (first, second)
        assert post("answer", tab="a", before={second: []}, after=["label", "2"]).status_code == 400
        assert post("answer", tab="a", before={second: []}, after=["skip"], run="another").status_code == 400
        assert len(asked("run")) == 21

        assert status()["positive"] is None
        processes = server.children()
        post("choose/positive", name="1")
        write_rows(Path("posts.csv"), rows[100:120] + rows[:100])
        eventually(lambda: status()["posts"] == 120)
        assert (status()["positive"], status()["labelled"]) == ("1", 21)
        assert "4 more labels among the new posts" in status()["waiting"]
        assert client.get("/scores.csv").text.count("new, not vouched for") == 20
        assert server.children() == processes  # new rows restart nothing
        eventually(lambda: "wording alone, as the encoder failed" in status()["model"])
        for _ in range(4):
            id_ = post("next", tab="a").json()["post"]["id"]
            assert id_ in [row["id"] for row in rows[100:120]]
            post("answer", tab="a", before={id_: []}, after=["label", "0"])
        next(child for child in server.children() if child.cmdline() == server.cmdline()).kill()
        eventually(lambda: "has stopped" in status()["model"])
        assert "not vouched" not in client.get("/scores.csv").text


def test_a_notebooks_folder_opens_and_a_model_that_dies_as_it_starts_is_reported():
    learner = ActiveLearner(
        KernelDetector(None), Table(pd.DataFrame(ROWS * 50)[["text"]], classes="fake,real"), run_dir="run"
    )
    learner.teach({0: "fake", 1: "real"})
    with serving(["label", "run"], prepare=[break_the_learners_start]) as (client, server):
        status = status_when(client, lambda now: "stopped" in now["model"])
        assert (status["posts"], status["labelled"]) == (201, 2)
        assert "starting" not in status["model"]
        with pytest.raises(InputError, match="in use"):
            learner.teach({2: "real"})
        server.send_signal(signal.SIGINT)
        eventually(lambda: has_ended(server))


@needs_chromium
def test_a_posts_details_are_shown_as_text_and_search_ignores_spelling(browser):
    texts = [row["text"] for row in read_rows(ROOT / "tests/faults/search-unicode.csv")]
    about = {"User": HOSTILE, "created_utc": 1697431020, "Shares": 12}
    links = ["https://a.example/1", "javascript:document.title='run'"]
    for number in (0, 1):
        rows = [{"Message": text, "link": links[number]} | about for text in texts[number::2]]
        write_rows(Path(f"{number}.csv"), rows)
    command = ["label", "0.csv", "1.csv", "--model.encoder", "null"]
    with serving(command, prepare=[start_no_learner]) as (client, _), window(browser) as open_tab:
        tab = open_tab(client)
        for _ in texts:
            expect(tab.locator("#post-about")).to_contain_text(f"{HOSTILE} · 16 Oct 2023, 04:37 UTC · 12 shares")
            addresses = [link.get_attribute("href") for link in tab.locator("#post-about a").all()]
            assert addresses == [link for link in links[:1] if tab.inner_text("#post") in texts[::2]]
            press(tab, "s")
        words = {"izmir": 0, "cédé": 2, "cede": 2, "won't": 3, "السد": 4, "straße": 6, "COVIDの": 7}
        for word, place in words.items():
            posts = client.get("/api/search", params={"words": word}).json()["posts"]
            assert [post["text"] for post in posts] == [texts[place]]
        assert client.get("/api/search", params={"words": "yıkıldı"}).json()["count"] == 2


def test_a_port_that_is_taken_is_named(lightning):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot be used" in lightning("label", "posts.csv", "--port", taken.getsockname()[1], status=2).err
