"""The lists, the keys and the layout, with one server whose model has learnt a table's own labels."""

import pytest
from playwright.sync_api import expect

from tests.pages import (
    answer,
    button,
    expect_answer,
    needs_chromium,
    open_story,
    poll,
    press,
    search,
    serving_ranked_stories,
    texts,
    window,
)
from tests.support import asked, table_rows

pytestmark = needs_chromium
LONG = "A thread on zebras. " + "It goes on and on. " * 6000 + "That is all."
KNOWN = table_rows(40) + [row | {"label": ""} for row in table_rows(300)[40:]]
RUMOUR = next(row["text"] for row in KNOWN if row["label"] == "fake")
ROWS = [
    *KNOWN,
    *({"id": f"copy-{n}", "text": f"{RUMOUR} {RUMOUR} {n}", "label": ""} for n in range(5)),
    *({"id": f"quay-{n}", "text": f"Quayside kiosk number {n} is shut", "label": ""} for n in range(60)),
    {"id": "long", "text": LONG, "label": "real"},
]
IDS = {row["text"]: row["id"] for row in ROWS}
LISTS = ["#found > li", "#stories details li", "#history > li"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lists")


@pytest.fixture(scope="module")
def client(folder):
    with serving_ranked_stories(folder, ROWS) as client:
        yield client


@pytest.fixture
def open_tab(browser):
    with window(browser, height=1400) as open_tab:
        yield open_tab


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def other_answer(row):
    if button(row, "skip").get_attribute("aria-pressed") == "true":
        return "fake"
    return "skip"


def shown_rows(tab, selector):
    if "#found" in selector:
        search(tab, "quayside")
    rows = tab.locator(selector)
    if "details" in selector:
        open_story(tab.locator("#stories > li").first)
    return rows


@pytest.mark.parametrize("selector", LISTS)
def test_clicks_down_a_list_land_on_the_rows_that_were_there(client, folder, open_tab, selector):
    tab = open_tab(client)
    rows = shown_rows(tab, selector)
    rows.nth(2).hover()
    before = texts(rows)[:3]
    entries = len(asked(folder / "run"))
    names = [other_answer(rows.nth(n)) for n in range(3)]
    for place in [centre(button(rows.nth(n), name)) for n, name in enumerate(names)]:
        with tab.expect_response("**/api/answer"):
            tab.mouse.click(*place)
        poll(tab)
    assert texts(rows)[:3] == before
    assert asked(folder / "run")["id"].tolist()[entries:] == [IDS.get(text, "long") for text in before]
    for n, name in enumerate(names):
        expect_answer(rows.nth(n), name)


@pytest.mark.parametrize("selector", LISTS)
def test_another_tabs_answer_shows_in_place_under_a_resting_pointer(client, open_tab, selector):
    tab = open_tab(client)
    other = open_tab(client)
    rows = shown_rows(tab, selector)
    rows.nth(1).hover()
    before = texts(rows)
    place = centre(rows.nth(1))
    name = other_answer(rows.nth(1))
    search(other, before[1][:150])
    answer(other.locator("#found > li").filter(has=other.get_by_text(before[1], exact=True)), name)
    poll(tab)
    assert (texts(rows), centre(rows.nth(1))) == (before, place)
    expect_answer(rows.nth(1), name)


def test_a_list_catches_up_when_asked_or_left(client, open_tab):
    tab = open_tab(client)
    other = open_tab(client)
    rows = tab.locator("#history > li")
    for catch_up in (tab.locator("#update-history").click, lambda: tab.mouse.move(0, 0)):
        rows.first.hover()
        before = texts(rows)
        text = other.inner_text("#post")
        press(other, "s")
        poll(tab)
        assert texts(rows) == before
        catch_up()
        poll(tab)
        expect(rows.first).to_contain_text(text)


@pytest.mark.parametrize("way", ["touch", "keyboard"])
def test_a_list_holds_still_with_no_pointer_over_it(client, browser, way):
    with window(browser, has_touch=way == "touch", is_mobile=way == "touch") as open_tab:
        tab = open_tab(client)
        other = open_tab(client)
        rows = tab.locator("#history > li")
        if way == "keyboard":
            button(rows.first, "fake").focus()
            tab.keyboard.press("Tab")
        before = texts(rows)
        press(other, "s")
        poll(tab)
        assert texts(rows) == before

        text = tab.inner_text("#post")
        if way == "touch":
            tab.locator("#keys button", has_text="skip").tap()
        else:
            tab.keyboard.press("Escape")
            tab.keyboard.press("s")
        expect(rows.first).to_contain_text(text)


@pytest.mark.parametrize(
    ("width", "selector"), [(1280, "#history > li"), (1280, "#stories > li"), (500, "#history > li")]
)
def test_news_elsewhere_on_the_page_moves_no_row(client, browser, width, selector):
    with window(browser, width) as open_tab:
        tab = open_tab(client)
        other = open_tab(client)
        row = tab.locator(selector).nth(10)
        row.hover()
        place = centre(row)
        status = client.get("/api/status").json()
        news = {
            "agreement": "Some words. " * 30,
            "settled": True,
            "trouble": "A warning.",
            "title": "a long name " * 20,
        }
        fewer = client.get("/api/stories", params={"count": 1}).json()
        tab.route("**/api/stories*", lambda route: route.fulfill(json=fewer))
        tab.route("**/api/status*", lambda route: route.fulfill(json=status | news))
        press(other, "s")
        poll(tab)
        expect(tab.get_by_text("A warning.")).to_be_visible()
        assert centre(row) == place


def test_clicks_wait_their_turn_but_a_double_click_labels_one_post(client, folder, open_tab):
    tab = open_tab(client)
    held = []
    search(tab, "quayside")
    tab.route("**/api/answer", lambda route: held.append(route), times=1)
    rows = tab.locator("#found > li")
    for n in range(2):
        button(rows.nth(n), "real").click()
    poll(tab)
    held[0].continue_()
    for n in range(2):
        expect_answer(rows.nth(n), "real")

    entries = len(asked(folder / "run"))
    id_ = tab.inner_text("#post-id")
    tab.locator("#keys button", has_text="skip").click()
    expect(tab.locator("#post-id")).not_to_have_text(id_)
    tab.mouse.down(click_count=2)
    tab.mouse.up(click_count=2)
    poll(tab)
    assert len(asked(folder / "run")) == entries + 1


def test_keys_do_not_label_a_post_that_is_out_of_view(client, folder, open_tab):
    tab = open_tab(client)
    entries = len(asked(folder / "run"))
    tab.locator("#keys button").first.focus()
    tab.evaluate("scrollTo(0, 600)")
    tab.keyboard.type("1s \n")
    poll(tab)
    assert len(asked(folder / "run")) == entries
    expect(tab.locator("#alert")).to_contain_text("out of view")
    tab.evaluate("scrollTo(0, 0)")
    expect(tab.locator("#alert")).to_be_hidden()
    assert press(tab, "s") == asked(folder / "run")["id"].iloc[-1]


def test_escape_leaves_the_search_box_and_keeps_the_search(client, open_tab):
    tab = open_tab(client)
    tab.keyboard.type("/quayside kiosk shut")
    expect(tab.locator("#found > li")).to_have_count(30)
    tab.keyboard.press("Escape")
    assert tab.input_value("#search") == "quayside kiosk shut"
    expect(tab.locator("#search")).not_to_be_focused()
    tab.get_by_role("button", name="Show more", exact=True).click()
    expect(tab.locator("#found > li")).to_have_count(60)


@pytest.mark.parametrize(
    "layout",
    [
        {"Digit2": "2", "KeyS": "і", "KeyU": "г", "Slash": "."},  # Ukrainian
        {"Digit2": "۲", "KeyS": "س", "KeyU": "ع", "Slash": "/"},  # Persian
        {"Digit2": "é", "KeyS": "s", "KeyU": "u", "Slash": "!"},  # French
    ],
    ids=["uk", "fa", "fr"],
)
def test_the_keys_work_in_other_layouts(client, folder, open_tab, layout):
    tab = open_tab(client)
    keyboard = tab.context.new_cdp_session(tab)
    id_ = tab.inner_text("#post-id")

    def strike(code):
        keyboard.send(
            "Input.dispatchKeyEvent", {"type": "keyDown", "code": code, "key": layout[code], "text": layout[code]}
        )

    for code, label in (("Digit2", "real"), ("KeyS", "none")):
        strike(code)
        expect(tab.locator("#post-id")).not_to_have_text(id_)
        assert asked(folder / "run").fillna("none").iloc[-1][["id", "label"]].tolist() == [id_, label]
        strike("KeyU")
        expect(tab.locator("#post-id")).to_have_text(id_)
    strike("Slash")
    assert tab.evaluate("[document.activeElement.id, document.activeElement.value]") == ["search", ""]


def test_any_cut_post_can_be_read_in_full(client, open_tab):
    tab = open_tab(client)
    search(tab, "zebras")
    button(tab.locator("#found > li"), "Read all").click()
    expect(tab.locator("#found > li > p:first-child")).to_have_text(LONG)

    post = client.get("/api/search?words=zebras").json()["posts"][0] | {"text": LONG[:100_000], "answer": []}
    tab.route("**/api/next", lambda route: route.fulfill(json={"post": post}))
    tab.reload()
    button(tab.locator("#post"), "Read all").click()
    expect(tab.locator("#post")).to_have_text(LONG)


@pytest.mark.parametrize("width", [800, 500, 320])
def test_the_search_is_on_the_first_screen_of_a_narrow_window(client, browser, width):
    with window(browser, width, 640) as open_tab:
        tab = open_tab(client)
        expect(tab.locator("#history > li")).to_have_count(30)
        assert tab.locator("#search").bounding_box()["y"] < 600
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
