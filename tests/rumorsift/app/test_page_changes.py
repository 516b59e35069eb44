"""Each change is checked against what its author saw, is for what is selected, and has an undo that names it."""

from contextlib import closing
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.image import imread
from playwright.sync_api import expect

from rumorsift import ActiveLearner, KernelDetector, Table
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.storage import LEDGER
from tests.pages import (
    answer,
    button,
    expect_answer,
    from_menu,
    needs_chromium,
    open_story,
    poll,
    press,
    search,
    serving_ranked_stories,
    texts,
    window,
)
from tests.support import eventually, fork_the_learner, read_rows, serving, start_no_learner, table_rows, write_rows

pytestmark = needs_chromium
KNOWN = table_rows(40) + [row | {"label": ""} for row in table_rows(120)[40:]]
KIOSKS = [{"id": f"quay-{n}", "text": f"Quayside kiosk number {n} is shut", "label": ""} for n in range(70)]
ROWS = [*KNOWN, *KIOSKS]
IDS = {row["text"]: row["id"] for row in ROWS}
LABEL = ["label", "posts.csv", "--run_dir", "run", "--model.encoder", "null"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("changes")


@pytest.fixture(scope="module")
def client(folder):
    with serving_ranked_stories(folder, ROWS) as client:
        yield client


@pytest.fixture
def open_tab(browser):
    with window(browser, height=1400) as open_tab:
        yield open_tab


def labels(folder=Path()):
    with closing(Ledger(folder / "run" / LEDGER)) as ledger:
        return ledger.answers.labels()


def strike(tab, key, path):
    with tab.expect_response(f"**/api/{path}"):
        tab.keyboard.press(key)


def find(tab, text):
    search(tab, text[:150])
    return tab.locator("#found > li").filter(has=tab.get_by_text(text, exact=True))


def expect_said(tab, words):
    expect(tab.locator("#alert")).to_contain_text(words)


def open_the_kiosks(tab):
    earlier_row = tab.wait_for_selector("#stories > li")
    button(tab.locator("#orders"), "Largest").click()
    earlier_row.wait_for_element_state("hidden")  # the kiosks may lead in both orders, and each row is drawn again
    expect(tab.locator("#stories .title").first).to_contain_text("Quayside")
    story = tab.locator("#stories > li").first
    return story, open_story(story)


def test_no_note_is_replaced_unseen_and_u_undoes_a_note(client, folder, open_tab):
    tab = open_tab(client)
    other = open_tab(client)
    earlier = press(tab, "1")
    row = find(other, tab.inner_text("#post"))
    tab.keyboard.press("n")
    button(row, "Note").click()
    other.keyboard.type("Rang the port\n")
    expect(row.locator(".note")).to_have_text("Your note: Rang the port")

    tab.keyboard.type("No idea\n")
    expect(tab.locator("#note-dialog .fault")).to_contain_text("Rang the port")
    expect(tab.locator("#note")).to_have_value("No idea")
    tab.keyboard.press("Enter")
    expect(tab.locator("#asking .note")).to_have_text("Your note: No idea")

    tab.keyboard.press("u")
    expect_said(tab, "Undone: saving your note")
    expect(tab.locator("#asking .note")).to_have_text("Your note: Rang the port")
    other.keyboard.press("u")
    expect_said(other, "Undone: saving your note")
    poll(tab)
    expect(tab.locator("#asking .note")).to_have_count(0)
    assert labels(folder)[earlier] == "fake"


def test_u_undoes_a_confirmation(client, folder, open_tab):
    tab = open_tab(client)
    press(tab, "1")
    before = labels(folder)
    button(tab.locator("#reviews"), "Second thoughts").click()
    expect(tab.locator("#history > li").first).to_contain_text("Without this label")
    row = tab.locator("#history > li").first
    button(row, "Confirm mine").click()
    expect(button(row, "Confirmed")).to_be_visible()
    strike(tab, "u", "undo")
    assert labels(folder) == before
    expect_said(tab, "Undone: confirming")
    expect(button(row, "Confirm mine")).to_be_visible()
    assert IDS[texts(row)[0]] in [post["id"] for post in client.get("/api/doubts").json()["posts"]]


def test_a_tab_moves_on_from_a_post_that_another_has_labelled(client, folder, open_tab):
    tab = open_tab(client)
    other = open_tab(client)
    earlier = press(tab, "1")
    tab.route("**/api/showing", lambda route: route.fulfill(json={"keeps": True}))  # the key comes before the news
    answer(find(other, tab.inner_text("#post")), "real")
    shared = press(tab, "2")
    strike(tab, "u", "undo")
    assert (labels(folder).get(earlier), labels(folder).get(shared)) == ("fake", "real")
    expect_said(tab, "It is still real")

    tab.unroute("**/api/showing")
    asked = tab.inner_text("#post-id")
    answer(find(other, tab.inner_text("#post")), "real")
    poll(tab)
    expect(tab.locator("#post-id")).not_to_have_text(asked)


def test_a_key_labels_the_row_that_the_arrows_went_to(client, folder, open_tab):
    tab = open_tab(client)
    before = labels(folder)
    asked = tab.inner_text("#post")
    tab.keyboard.type("/quayside")
    rows = tab.locator("#found > li")
    expect(rows).to_have_count(30)
    place = 2 if texts(rows)[1] == asked else 1
    for _ in range(place + 1):
        tab.keyboard.press("ArrowDown")
    strike(tab, "1", "answer")
    assert labels(folder) == before | {IDS[texts(rows)[place]]: "fake"}
    expect(rows.nth(place)).to_have_css("outline-style", "solid")
    expect(tab.locator("#asking")).to_have_css("outline-style", "none")
    tab.keyboard.press("n")
    expect(tab.locator("#note-post")).to_have_text(texts(rows)[place])
    for _ in range(2):
        tab.keyboard.press("Escape")
    expect(tab.locator("#asking")).to_have_css("outline-style", "solid")
    assert press(tab, "2") == IDS[asked]
    for _ in range(2):
        strike(tab, "u", "undo")


def test_a_key_labels_the_ticked_posts_after_a_click_on_a_text(client, folder, open_tab):
    tab = open_tab(client)
    before = labels(folder)
    _, rows = open_the_kiosks(tab)
    for place in (0, 1):
        rows.nth(place).locator("input").check()
    rows.nth(2).locator("p").first.click()
    strike(tab, "1", "answer")
    assert labels(folder) == before | {IDS[text]: "fake" for text in texts(rows)[:2]}
    expect_said(tab, "2 posts: fake")

    rows.nth(3).locator("p").first.click()
    strike(tab, "2", "answer")
    expect_answer(rows.nth(3), "real")
    for _ in range(2):
        strike(tab, "u", "undo")
    assert labels(folder) == before


def test_all_of_a_storys_unlabelled_posts_are_ticked(client, folder, open_tab):
    tab = open_tab(client)
    before = labels(folder)
    story, rows = open_the_kiosks(tab)
    story.locator(".ticking input").check()
    strike(tab, "1", "answer")
    assert labels(folder) == {row["id"]: "fake" for row in KIOSKS} | before
    expect(rows).to_have_count(30)
    strike(tab, "u", "undo")
    assert labels(folder) == before


def test_an_open_story_shows_its_new_share_and_moves_no_row(client, open_tab):
    def shows_the_new_share():
        poll(tab)
        words = client.get("/api/stories?order=size").json()["stories"][0]["words"]
        is_new = words["likelihood"] not in before
        is_shown = words["likelihood"] in story.inner_text()
        return is_new and is_shown and story.locator(".figures").inner_text() == words["share"]

    tab = open_tab(client)
    story, rows = open_the_kiosks(tab)
    story.locator(".ticking input").check()
    place = rows.nth(2).bounding_box()
    before = story.locator("details > p").first.inner_text()
    strike(tab, "2", "answer")
    eventually(shows_the_new_share)
    assert rows.nth(2).bounding_box() == place
    strike(tab, "u", "undo")


@pytest.mark.parametrize(
    ("listed", "more"), [("#found", "#more"), ("#history", "#older"), ("#stories", "#more-stories")]
)
def test_show_more_adds_rows_below(client, open_tab, listed, more):
    tab = open_tab(client)
    rows = tab.locator(f"{listed} > li")
    shown = rows.locator(".title" if listed == "#stories" else "> p:first-of-type")
    if listed == "#found":
        search(tab, "quayside")
    expect(rows).to_have_count(30)
    rows.nth(2).hover()
    if listed == "#stories":
        stories = client.get("/api/stories?count=90").json()
        stories["stories"].reverse()
        tab.route("**/api/stories*count=90*", lambda route: route.fulfill(json=stories))
    else:
        answer(rows.nth(2), "skip")
    before = shown.all_inner_texts()
    tab.click(more)
    expect(rows).not_to_have_count(30)
    poll(tab)
    after = shown.all_inner_texts()
    assert after[:30] == before
    assert len(set(after)) == len(after)
    strike(tab, "u", "undo")


def test_the_card_shows_an_ordinary_post_whole(client, browser):
    post = client.get("/api/search?words=quayside").json()["posts"][0]
    post["text"] = " ".join(row["text"] for row in KNOWN)[:280]
    with window(browser) as open_tab:
        tab = open_tab(client)
        tab.route("**/api/next", lambda route: route.fulfill(json={"post": post}))
        tab.route("**/api/showing", lambda route: route.fulfill(json={"keeps": True}))
        tab.reload()
        expect(tab.locator("#post")).to_have_text(post["text"])
        for width in (1280, 800, 360):
            tab.set_viewport_size({"width": width, "height": 740})
            tab.wait_for_function("() => reading.scrollHeight <= reading.clientHeight")


def test_the_history_is_within_two_screens_on_a_phone(client, browser):
    with window(browser, 360, 740) as open_tab:
        tab = open_tab(client)
        expect(tab.locator("#stories > li")).to_have_count(30)
        assert tab.locator("#history").bounding_box()["y"] < 1200
        assert tab.locator("#stories").bounding_box()["y"] < 1700


def test_an_empty_bar_is_dark_in_dark_mode(client, browser):
    def brightness(nearness):
        status = client.get("/api/status").json() | {"nearness": nearness}
        tab.route("**/api/status*", lambda route: route.fulfill(json=status))
        poll(tab)
        picture = imread(BytesIO(tab.locator("#nearness").screenshot()))
        return picture[picture.shape[0] // 2, picture.shape[1] // 2, :3].mean()

    with window(browser, color_scheme="dark") as open_tab:
        tab = open_tab(client)
        assert brightness(0) < 0.2 < 0.6 < brightness(1)


def test_undo_brings_back_a_removed_class(open_tab):
    colours = {"fake": "red", "real": "blue", "": ""}
    write_rows(Path("posts.csv"), [row | {"label": colours[row["label"]]} for row in KNOWN[30:60]])
    with serving(LABEL, prepare=[fork_the_learner]) as (client, _):
        tab = open_tab(client)
        other = open_tab(client)
        from_menu(tab, "add-class")
        tab.keyboard.type("satire\n")
        expect(tab.locator("#keys")).to_contain_text("satire")
        text = tab.inner_text("#post")
        id_ = press(tab, "3")
        answer(tab.locator("#history > li", has_text=text), "red")
        for remover in (tab, other):
            poll(remover)
            from_menu(remover, "add-class")
            remover.get_by_role("button", name="Remove satire").click()
            expect(tab.locator("#keys")).not_to_contain_text("satire")
            strike(tab, "u", "undo")
            expect(tab.locator("#keys")).to_contain_text("satire")
            expect_said(tab, "The class satire is back")
            assert labels()[id_] == ("red" if remover is tab else "satire")

        with tab.expect_download() as download:
            from_menu(tab, "download")
        assert [row["id"] for row in read_rows(download.value.path()) if row["label"] == "satire"] == [id_]


def test_a_download_with_no_misinformation_class_says_that_it_is_unsorted(client, open_tab):
    tab = open_tab(client)
    status = client.get("/api/status").json() | {"positive": None}
    tab.route("**/api/status*", lambda route: route.fulfill(json=status))
    poll(tab)
    with tab.expect_download():
        from_menu(tab, "download")
    expect_said(tab, "no class is named as misinformation")


def test_a_folder_whose_label_has_lost_its_class_opens_with_it(open_tab):
    rows = table_rows(20, labelled=False)
    write_rows(Path("posts.csv"), rows)
    learner = ActiveLearner(KernelDetector(None), Table(pd.DataFrame(rows), classes="fake,real,satire"), run_dir="run")
    learner.teach({rows[0]["id"]: "satire", rows[1]["id"]: "fake"}, who="page")
    learner.run.ledger.task = replace(learner.run.ledger.task, classes=["fake", "real"])
    with serving([*LABEL, "--data.classes", "fake,real"], prepare=[start_no_learner]) as (client, _):
        expect(open_tab(client).locator("#progress")).to_contain_text("(1 fake, 0 real, 1 satire)")


def test_a_skip_leaves_a_disagreement_open(open_tab):
    write_rows(Path("posts.csv"), table_rows(20, labelled=False))
    command = [*LABEL, "--data.classes", "fake,real", "--team", "ann,bo", "--overlap", 1]
    with serving(command, prepare=[start_no_learner]) as (client, _):
        ann = open_tab(client)
        id_ = press(ann, "1")
        assert press(open_tab(client.teammates["bo"]), "2") == id_
        poll(ann)
        button(ann.locator("#reviews"), "Disagreements (1)").click()
        row = ann.locator("#history > li", has_text="ann: fake · bo: real")
        with ann.expect_response("**/api/answer"):
            button(row, "skip").click()
        assert client.get("/api/status").json()["disputed"] == 1
        expect_said(ann, "stays open")
        strike(ann, "u", "undo")
        expect_said(ann, "Undone: skipping")
        assert client.get("/api/status").json()["disputed"] == 1
