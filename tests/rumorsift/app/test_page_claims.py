"""Claims on the page, in Chromium and through its server."""

import json
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.events import CLAIMS, event, story_posts
from tests.pages import (
    ALL_SENT,
    button,
    from_menu,
    needs_chromium,
    poll,
    press,
    reply_when,
    search,
    serving_ranked_stories,
    status,
    window,
)
from tests.rumorsift.app.test_adding import as_csv, drop, paste
from tests.rumorsift.app.test_team import Person
from tests.support import eventually, fork_the_learner, read_rows, serving, start_no_learner, write_rows
from tests.traces import files_with

LABEL = ["label", "--model.encoder", "null"]
HOSTILE = "<img src=x onerror=\"document.title='run'\">"
DROP = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""
PASTE = """(text) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", text);
    document.body.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
}"""
NOTIFICATIONS = """window.told = [];
window.Notification = class {
    static permission = "default";
    static requestPermission = async () => (Notification.permission = "granted");
    constructor(heading, { body }) { told.push([heading, body]); }
};
null"""


def labelled_event():
    labels = {"dam-0": "fake", "dam-1": "fake", "aid-0": "real"}
    return [row | {"label": labels.get(row["id"], "")} for row in event()]


def until(tab, locator, text):
    """Let the tab hear from its server until an element has that text."""
    eventually(lambda: poll(tab) or text in " ".join(tab.locator(locator).all_inner_texts()))


def downloaded(tab, keys):
    with tab.expect_download() as download:
        for key in keys:
            tab.keyboard.press(key)
    return download.value.path()


@needs_chromium
def test_from_an_empty_page_to_claim_review_by_keyboard(browser, lightning):
    with serving(LABEL, prepare=[fork_the_learner]) as (client, _), window(browser, folded=True) as open_tab:
        tab = open_tab(client, is_empty=True)
        expect(tab.locator("#empty")).to_be_visible()
        tab.evaluate(DROP, ["export.csv", as_csv(event()).decode()])
        expect(tab.locator("#alert")).to_have_text("Added 71 posts from export.csv.")
        until(tab, "#stories", "Varnholt")
        expect(tab.locator("#history")).to_be_hidden()

        tab.locator("#stories summary", has_text="Varnholt").focus()
        tab.keyboard.press("a")
        expect(tab.locator("#claim-attach")).to_be_checked()
        tab.keyboard.press("Control+a")
        tab.keyboard.type("The Varnholt dam will burst")
        tab.keyboard.press("Enter")
        expect(button(tab, "Answer questions")).to_be_focused()
        until(tab, "#claims", "answer 5 questions")

        press(tab, "q")
        expect(tab.locator("#asked-claim")).to_have_text("The Varnholt dam will burst")
        tab.keyboard.press("1")  # which is no answer here
        first = press(tab, "y")
        press(tab, "u")
        assert tab.inner_text("#post-id") == first
        for _ in range(8):
            press(tab, "ny"[tab.inner_text("#post-id").startswith("dam")])
        until(tab, "#claim-progress", "posts are about it")
        tab.keyboard.press("Escape")
        expect(tab.locator("#keys")).to_be_visible()
        assert status(client)["labelled"] == 0

        for key in ("c", "Tab", "Tab", "Enter", "Tab"):
            tab.keyboard.press(key)
        tab.keyboard.type("False")
        tab.keyboard.press("Tab")
        tab.keyboard.type("https://desk.example/dam\n")
        expect(tab.locator("#claims .verdict")).to_have_text("False")
        path = downloaded(tab, ["x", "ArrowDown", "ArrowDown", "Enter"])
        [review] = json.loads(Path(path).read_text(encoding="utf-8"))
        assert (review["@context"], review["@type"]) == ("https://schema.org", "ClaimReview")
        assert (review["claimReviewed"], review["url"]) == ("The Varnholt dam will burst", "https://desk.example/dam")
        assert review["reviewRating"] == {"@type": "Rating", "alternateName": "False"}

        [row] = read_rows(downloaded(tab, ["x", "ArrowDown", "Enter"]))
        assert (row["posts"], row["needs"]) == ("30", "labels")
        assert "posts are about it" in lightning("claims", "runs/desk").out
        assert client.get("/api/stories").json()["count"] == 3


@needs_chromium
def test_claims_are_made_merged_finished_and_deleted_and_each_change_is_undone(browser, tmp_path):
    with serving_ranked_stories(tmp_path, labelled_event()) as client, window(browser) as open_tab:
        tab = open_tab(client)
        claims = tab.locator("#claims > li")
        tab.click("#new-claim")
        tab.fill("#claim-wording", HOSTILE)
        tab.fill("#claim-url", "javascript:alert(1)")
        button(tab, "Save").click()
        expect(tab.locator("#claim-dialog .fault")).to_contain_text("starts with https")
        tab.fill("#claim-url", "")
        tab.fill("#claim-notes", HOSTILE)
        button(tab, "Save").click()
        expect(claims.locator(".note")).to_have_text(HOSTILE)

        search(tab, "lions")
        tab.click("#claim-from-search")
        tab.check("#claim-attach")
        button(tab, "Save").click()
        until(tab, "#claims", "9 posts seem to be about it")
        lions = claims.filter(has_text="9 posts")
        expect(lions.locator("figure title").first).to_contain_text("1 Mar 2024")
        button(lions.locator("li").first, "Not about it").click()
        until(tab, "#claims", "8 posts seem")

        button(tab, "Merge").click()
        button(tab.locator("#pick-dialog"), "Merge").click()
        expect(claims.locator(".title")).to_have_text([HOSTILE])
        claims.locator("summary").click()
        button(tab, "Done").click()
        expect(tab.locator("#done-about")).to_have_text("1 claim is done")
        expect(claims).to_have_count(0)
        for count in (1, 2):
            tab.keyboard.press("u")
            expect(claims).to_have_count(count)

        claims.locator("summary", has_text="lions").click()
        button(claims.filter(has_text="lions"), "Delete").click()
        expect(claims).to_have_count(1)
        tab.keyboard.press("u")
        expect(tab.locator("#alert")).to_contain_text("Undone: deleting the claim")
        assert "run" not in tab.title()


@needs_chromium
def test_a_click_before_a_claims_details_arrive_is_not_lost(browser, tmp_path):
    with serving_ranked_stories(tmp_path, labelled_event()) as client, window(browser) as open_tab:
        Person(client).send("claim/add", fields={"wording": CLAIMS["zoo"]}).raise_for_status()
        tab = open_tab(client)
        held = []
        tab.route("**/api/claim?*", lambda route: held.append(route))
        tab.click("#claims summary")
        button(tab.locator("#claims"), "Delete").click()
        tab.unroute_all()  # which lets the held requests go on
        expect(tab.locator("#claims > li")).to_have_count(0)
        assert held


@needs_chromium
def test_a_pasted_tip_makes_a_claim_rise_and_the_browser_says_so(browser, tmp_path):
    rows = [row for row in labelled_event() if not row["id"].startswith("zoo")]
    with serving_ranked_stories(tmp_path, rows) as client, window(browser) as open_tab:
        Person(client).send("claim/add", fields={"wording": CLAIMS["zoo"]}).raise_for_status()
        tab = open_tab(client)
        tab.evaluate(NOTIFICATIONS)
        from_menu(tab, "notify")
        expect(tab.locator("#notify")).to_have_text("Stop notifying me of rises")
        drop(client, as_csv(story_posts("zoo", 9, 232, 1))).raise_for_status()
        until(tab, "#claims", "Rising.")
        poll(tab)
        assert tab.evaluate("told").count(["A claim is rising", CLAIMS["zoo"]]) == 1

        tab.evaluate(PASTE, f"My neighbour says: {CLAIMS['zoo']}")
        tab.keyboard.press("Enter")
        expect(tab.locator("#alert")).to_have_text("Added the tip.")
        expect(tab.locator("#found > li")).to_have_count(1)
        until(tab, "#claims", "10 posts")


@needs_chromium
def test_the_page_asks_before_it_forgets_and_keeps_nothing_of_the_post(browser, tmp_path):
    secret = {"id": "secret-0001", "text": "The mayor hides at 14 Quillfeather Lane", "author": "tipster", "label": ""}
    with serving_ranked_stories(tmp_path, [*labelled_event(), secret]) as client, window(browser) as open_tab:
        tab = open_tab(client)
        colleague = open_tab(client)
        colleague.click("#new-claim")
        colleague.keyboard.type("A draft")
        search(tab, "Quillfeather")
        tab.locator("#found > li").focus()
        tab.keyboard.press("a")
        tab.keyboard.press("Enter")
        until(tab, "#claims", "1 post seems")
        for name in ("claims.csv", "briefing.html", "scores.xlsx"):
            client.get(name).raise_for_status()

        search(tab, "Quillfeather")
        tab.locator("#found > li").focus()
        tab.keyboard.press("f")
        expect(tab.locator("#forget-about")).to_contain_text("erases 1 post")
        tab.keyboard.press("Enter")  # on Cancel
        tab.evaluate(ALL_SENT)
        assert status(client)["posts"] == 72
        tab.keyboard.press("f")
        with tab.expect_event("load"):
            tab.click("#erase")
        expect(tab.locator("#alert")).to_contain_text("cannot reach")
        expect(tab.locator("#claims .title")).to_have_text("[a forgotten post]")
        poll(colleague)
        with colleague.expect_event("load"):
            colleague.keyboard.press("Enter")
        expect(colleague.locator("#claims")).to_contain_text("A draft")
        assert "has been forgotten" in paste(client, secret["text"]).text
        client.get("briefing.html").raise_for_status()
    assert not files_with(["Quillfeather", "tipster", "secret-0001"], tmp_path / "run")


@needs_chromium
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_an_open_claim_and_its_questions_fit_a_phone(browser, tmp_path, scheme):
    phone = {"width": 340, "height": 700, "has_touch": True, "is_mobile": True, "color_scheme": scheme}
    with serving_ranked_stories(tmp_path, labelled_event()) as client, window(browser, **phone) as open_tab:
        Person(client).send("claim/add", fields={"wording": CLAIMS["dam"], "verdict": "x" * 200}).raise_for_status()
        reply_when(client, "/api/claims", lambda reply: reply["claims"][0]["timeline"])
        tab = open_tab(client)
        tab.tap("#claims summary")
        expect(tab.locator("#claims figure")).to_be_visible()
        button(tab, "Answer questions").tap()
        expect(tab.locator("#claim-keys [value=y]")).to_be_in_viewport()
        tab.tap("#export > summary")
        expect(tab.locator("#download-reviews")).to_be_in_viewport(ratio=1)
        assert tab.evaluate("document.documentElement.scrollWidth") <= 340


def test_a_known_fact_check_offers_itself_until_it_is_followed():
    write_rows(Path("posts.csv"), event())
    checks = {"id": ["k1", "k2"], "claim": [CLAIMS["tap"], "The moon landing was staged"], "verdict": "False"}
    pd.DataFrame(checks).to_csv("checks.csv", index=False)
    with serving([*LABEL, "posts.csv", "--claims", "checks.csv"], prepare=[fork_the_learner]) as (client, _):
        [offer] = reply_when(client, "/api/claims", lambda reply: reply["offers"])["offers"]
        assert (offer["id"], offer["posts"], offer["verdict"]) == ("k1", 20, "False")
        Person(client).send("claim/add", fields={}, fact_check="k1").raise_for_status()
        queue = reply_when(client, "/api/claims", lambda reply: reply["claims"][0]["timeline"])
        assert (queue["offers"], queue["claims"][0]["verdict"]) == ([], "False")

        [summary] = Path("runs").glob("*/.claim-summary.json")
        summary.write_text("{")
        eventually(lambda: summary.read_text() != "{")


def test_colleagues_edit_other_fields_freely_and_the_same_one_only_knowingly():
    write_rows(Path("posts.csv"), event())
    with serving([*LABEL, "posts.csv", "--team", "ann,bo"], prepare=[start_no_learner]) as (client, _):
        ann, bo = map(Person, client.teammates.values())
        ann.send("claim/add", fields={"wording": "The dam has burst"})
        assert ann.send("claim/edit", claim=1, fields={"verdict": "False"}, before={"verdict": ""}).is_success
        assert bo.send("claim/edit", claim=1, fields={"verdict": "True"}, before={"verdict": ""}).status_code == 409
        assert bo.send("claim/edit", claim=1, fields={"notes": "Rang them"}, before={"notes": ""}).is_success
        assert (
            bo.send("claim/edit", claim=1, fields={"is_deleted": True}, before={"is_deleted": False}).status_code == 400
        )
        assert bo.send("claim/answer", claim=1, post="nobody", is_about=True).status_code == 400
        assert ann.send("undo").is_success
        assert "changed again" in ann.send("undo").text
        claim = bo.get("claim", id=1)
        assert (claim["verdict"], claim["notes"]) == ("", "Rang them")
        assert [who for _, who, _ in claim["changes"]] == ["ann", "bo"]


@needs_chromium
def test_a_no_that_comes_before_its_question_opens_no_note(browser, tmp_path):
    with serving_ranked_stories(tmp_path, labelled_event()) as client, window(browser) as open_tab:
        Person(client).send("claim/add", fields={"wording": CLAIMS["dam"]}).raise_for_status()
        tab = open_tab(client)
        expect(tab.locator("#claims summary")).to_be_visible()
        held = []
        tab.route("**/api/claim/question", lambda route: held.append(route), times=1)
        with tab.expect_request("**/api/claim/question"):
            tab.keyboard.press("q")
        tab.keyboard.press("n")
        expect(tab.locator("dialog[open]")).to_have_count(0)
        held[0].continue_()
        expect(tab.locator("#claim-question")).to_be_visible()
        with tab.expect_request("**/api/claim/answer"):
            tab.keyboard.press("n")


@needs_chromium
def test_two_tabs_get_different_questions_and_an_edit_says_what_it_would_replace(browser, tmp_path):
    with serving_ranked_stories(tmp_path, labelled_event()) as client, window(browser) as open_tab:
        colleague = Person(client)
        colleague.send("claim/add", fields={"wording": CLAIMS["dam"]}).raise_for_status()
        tab = open_tab(client)
        tab.click("#claims summary")
        expect(tab.locator("#claims .facts")).to_contain_text("Claim 1")
        button(tab, "Edit, or give a verdict").click()
        tab.fill("#claim-verdict", "False")
        colleague.send("claim/edit", claim=1, fields={"verdict": "Unproven"}, before={"verdict": ""})
        button(tab, "Save").click()
        expect(tab.locator("#claim-dialog .fault")).to_contain_text("“Unproven”")
        button(tab, "Save").click()
        expect(tab.locator("#claims .verdict")).to_have_text("False")

        theirs = colleague.send("claim/question", claim=1).json()["post"]["id"]
        tab.keyboard.press("q")
        expect(tab.locator("#claim-question")).to_be_visible()
        assert tab.inner_text("#post-id") != theirs
        colleague.send("claim/delete", claim=1)
        until(tab, "#keys:visible", "fake")
