"""What the briefing says of notes, disagreements and fact-checks, and what it keeps from whom."""

import html
import json
import re
from pathlib import Path

import pandas as pd
import pytest

from rumorsift import ActiveLearner, KernelDetector, Table, find_stories, write_briefing
from tests.events import CLAIMS, event
from tests.pages import needs_chromium, window
from tests.support import fork_the_learner, read_rows, serving, write_rows


def words_of(posts, claims=None):
    """Return the briefing's text."""
    page = write_briefing(find_stories(posts, claims, encoder=None), "out").read_text(encoding="utf-8")
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", page.replace("<br>", " "))).split())


def new_learner():
    return ActiveLearner(KernelDetector(None), Table(pd.DataFrame(event()), classes="fake,real"))


def test_every_note_appears():
    learner = new_learner()
    for n in range(10):
        learner.ledger.save_post_note(f"dam-{n}", "ann", f"Rang source {n}.")
    assert set(re.findall(r"Note by ann: Rang source (\d)\.", words_of(learner))) == set("0123456789")


def test_a_disputed_post_is_not_shown_as_a_guess():
    learner = new_learner()
    learner.teach({"dam-0": "fake", "dam-17": "fake", "aid-0": "real"}, who="ann")
    learner.teach({"dam-17": "real"}, who="bo", blind=True)
    assert "Disputed: ann says fake, bo says real" in words_of(learner)
    assert pd.isna(find_stories(learner).posts.loc["dam-17", "guess"])


def test_a_claims_example_is_the_closest_post_and_is_hedged_where_it_stands():
    vague = "Hostages are being held inside the Lindt chocolate cafe in Sydney"
    exact = "40 to 50 hostages are being held inside the Lindt chocolate cafe"
    posts = pd.DataFrame({"text": [vague, f"{vague} now", f"Police: {vague}", f"{exact}, says radio"]})
    words = words_of(posts, pd.DataFrame({"claim": [exact], "verdict": "False"}))
    assert f"4 posts may repeat it, deny it, or only be related. The closest: {exact}, says radio" in words
    assert f"May be related. A checked claim: {exact} Verdict: False." in words


@pytest.mark.parametrize(
    ("verdicts", "dates", "expected"),
    [
        (["Unverified", "True"], ["", ""], "Verdict: True. Earlier check. Verdict: Unverified."),
        (["True", "Unverified"], ["2.3.2024", "28.2.2024"], "True (2.3.2024). Earlier check. Verdict: Unverified (28."),
    ],
)
def test_a_claim_that_was_checked_twice_has_both_verdicts_with_the_latest_first(verdicts, dates, expected):
    claims = pd.DataFrame({"id": verdicts, "claim": CLAIMS["dam"], "verdict": verdicts, "date": dates})
    assert expected in words_of(pd.DataFrame(event()), claims)
    assert set(find_stories(pd.DataFrame(event()), claims, encoder=None).posts["claim"].dropna()) == {"True"}


def test_reviews_are_ordered_by_their_dates():
    reviews = [
        {"claimReviewed": CLAIMS["dam"], "reviewRating": {"name": "True"}, "datePublished": "2024-03-02"},
        {"text": CLAIMS["dam"], "claimReview": {"textualRating": "Unverified", "reviewDate": "2024-03-01"}},
    ]
    Path("checks.json").write_text(json.dumps(reviews))
    words = words_of(pd.DataFrame(event()), "checks.json")
    assert "True (2024-03-02). Earlier check. Verdict: Unverified (2024-03-01)." in words


def test_a_headline_is_not_shown_as_the_claim():
    headline = "No, lions have not escaped from the flooded zoo and are not roaming Kestrel Park"
    words = words_of(pd.DataFrame(event()), pd.DataFrame({"headline": [headline], "verdict": "False"}))
    assert f"A fact-check headlined {headline} Its verdict on the claim that it examines: False." in words
    assert "Verdict: False" not in words


def downloaded(tab, button, path):
    with tab.expect_download() as download:
        tab.click(button)
    download.value.save_as(path)
    return Path(path).read_text(encoding="utf-8")


@needs_chromium
def test_no_download_reveals_an_answer_to_someone_who_owes_a_second_opinion(browser):
    table = Table(write_rows(Path("posts.csv"), event()), classes="fake,real")
    learner = ActiveLearner(KernelDetector(None), table, run_dir="run")
    asked = learner.query(4).index
    learner.teach(dict(zip(asked, ["fake", "fake", "fake", "real"], strict=True)), who="ann")
    learner.ledger.save_post_note(asked[0], "ann", "Surely a hoax")
    command = ["label", "posts.csv", "--run_dir", "run", "--model.encoder", "null", "--team", "ann,bo", "--overlap", 1]
    with serving(command, prepare=[fork_the_learner]) as (client, _), window(browser) as open_tab:
        ann, bo = client.teammates.values()
        tab = open_tab(bo)
        before = downloaded(tab, "#download-briefing", "before.html")
        assert "Surely a hoax" in ann.get("/briefing.html").text
        assert not re.search("Surely|Labelled|Model’s guess|fake|real", before.split("<body>")[1])
        assert "Your second opinion is awaited on 4 posts" in before

        # Whatever ann answers, he gets the same bytes.
        run = ann.get("/api/status").json()["run"]
        change = {"tab": "a", "run": run, "before": {asked[0]: ["label", "fake"]}, "after": ["label", "real"]}
        ann.post("/api/answer", json=change).raise_for_status()
        assert downloaded(tab, "#download-briefing", "after.html") == before

        Path("his.csv").write_bytes(bo.get("/scores.csv").content)
        owed = [row for row in read_rows("his.csv") if row["id"] in asked]
        assert {(row["label"], row["predicted"], row["p_fake"]) for row in owed} == {("", "", "")}
        assert "Surely a hoax" not in bo.get("/scores.csv").text
        assert "Surely a hoax" in ann.get("/scores.csv").text
