"""A desk's claims from Python and the command line."""

import json
import random
from pathlib import Path

import pandas as pd
import pytest

from rumorsift import ActiveLearner, InputError, KernelDetector, Stories, Table, find_stories, write_briefing
from rumorsift.stories.copies import Copies
from rumorsift.stories.fact_checks.reading import read_fact_checks
from rumorsift_core.run import claims as claim_changes
from rumorsift_core.run.download import write_scores
from tests.events import CLAIMS, event, story_posts
from tests.support import contents, read_rows, table_rows
from tests.traces import files_with

DENIALS = [
    {"id": f"denial-{n}", "text": f"{opening} that the Varnholt dam has cracked and will burst", "author": "council"}
    for n, opening in enumerate(["It is false", "Fact check: no evidence", "Debunked: the hoax", "Not true"])
]
CHECKS = pd.DataFrame(
    {
        "id": ["k1", "k2"],
        "claim": [CLAIMS["tap"], "The moon landing was staged"],
        "verdict": ["False", "False"],
        "url": ["https://checks.example/tap", "javascript:alert(1)"],
        "publisher": ["Checks Ltd", ""],
        "date": ["13 March 2024", ""],
    }
)


def new_learner(rows=None, classes="fake,real", encoder=None):
    table = Table(pd.DataFrame(rows or event()), classes=classes)
    return ActiveLearner(KernelDetector(encoder), table, run_dir="run", say=lambda _: None)


def names_of(posts):
    return posts.index.str.split("-").str[0].value_counts().to_dict()


def answer(claim, names, count=5):
    for _ in range(count):
        [id_] = claim.query(1).index
        claim.teach({id_: id_.startswith(names)})


def story_of(learner, id_):
    return int(find_stories(learner).posts.loc[id_, "story"])


@pytest.fixture
def learner():
    return new_learner()


def test_a_claims_posts_have_times_like_those_of_the_stories():
    rows = [row | {"time": "2024-03-01 09:30"} for row in event()]
    rows[0]["time"] += "+00:00"
    learner = new_learner(rows)
    claim = learner.claims.add("Nothing like any post")
    claim.teach({rows[0]["id"]: True})
    assert claim.posts()["time"].dt.tz is find_stories(learner).posts["time"].dt.tz is None


def test_a_claim_finds_its_posts_now_and_as_they_arrive(learner):
    claim = learner.claims.add("The Varnholt dam will burst", verdict="False", url="https://checks.example/dam")
    assert names_of(claim.posts()) == {"dam": 30}
    assert learner.claims.add("The moon landing was staged").posts().empty

    copy = story_posts("dam", 1)[0] | {"id": "dam-copy", "author": "another"}
    learner.add(pd.DataFrame([*story_posts("dam", 36)[30:], *story_posts("tap", 25)[20:], copy]))
    assert names_of(claim.posts()) == {"dam": 37}

    [again, _] = new_learner().claims
    assert (again.id, again.verdict, again.url) == (1, "False", "https://checks.example/dam")
    assert again.posts().index.tolist() == claim.posts().index.tolist()


def test_a_claim_with_one_post_takes_in_no_strangers_and_one_no_takes_no_others_away():
    text = "The mayor hides at 14 Quillfeather Lane"
    learner = new_learner([*event(), {"id": "tip", "text": text}])
    assert learner.claims.add(text).posts().index.tolist() == ["tip"]
    claim = learner.claims.add(CLAIMS["dam"])
    claim.teach({"dam-3": False})
    assert names_of(claim.posts()) == {"dam": 29}


def test_it_works_with_an_encoder_too(encoder):
    claim = new_learner(encoder=encoder).claims.add(CLAIMS["tap"])
    answer(claim, "tap")
    assert names_of(claim.posts()) == {"tap": 20}


def test_answers_teach_a_claim_that_its_wording_misses_and_are_not_labels(learner):
    claim = learner.claims.add("Big cats are loose")
    assert claim.posts().empty
    claim.teach({"zoo-0": True, "zoo-1": True, "dam-0": False, "aid-0": None})
    posts = claim.posts()
    assert names_of(posts) == {"zoo": 9}
    assert posts.index[posts["confirmed"]].tolist() == ["zoo-0", "zoo-1"]
    questions = claim.query(1000).index
    assert len(questions) == len(set(questions) - {"zoo-0", "zoo-1", "dam-0", "aid-0"}) == 71 - 4
    assert learner.answers.empty

    claim.teach({"zoo-5": False})
    assert "zoo-5" not in claim.posts().index


def test_a_story_is_attached_as_it_is_and_regrouping_changes_no_claim(learner, encoder):
    claim = learner.claims.add(story=story_of(learner, "aid-0"))
    assert CLAIMS["aid"] in claim.wording
    claim.teach({"tap-3": False})
    claim.attach(story_of(learner, "tap-0"))
    assert names_of(claim.posts()) == {"tap": 19, "aid": 12}
    answers = learner.run.ledger.claims.answers(claim.id)
    find_stories(learner, encoder=encoder)
    assert learner.run.ledger.claims.answers(claim.id) == answers

    assert names_of(claim.posts()) == {"tap": 19, "aid": 12}
    claim.detach(story_of(learner, "aid-0"))
    assert names_of(claim.posts()) == {"tap": 19}


def test_a_merge_loses_nothing_and_can_be_undone(learner):
    dam = learner.claims.add(CLAIMS["dam"], verdict="False", notes="Ann rang the engineers")
    tap = learner.claims.add(CLAIMS["tap"], verdict="Misleading", url="https://checks.example/tap", notes="See the lab")
    dam.teach({"tap-0": False, "tap-7": False, "dam-1": False, "dam-9": True, "dam-10": True})
    tap.teach({"tap-0": True, "tap-2": False, "dam-20": False})
    dam.merge(tap, who="bo")

    assert list(learner.claims) == [dam]
    assert (dam.wording, dam.verdict, dam.url) == (CLAIMS["dam"], "False", "")
    for words in ("Ann rang", "See the lab", "Misleading", "https://checks.example/tap"):
        assert words in dam.notes
    found = set(dam.posts().index)
    assert {"tap-0", "tap-7", "dam-20"} <= found
    assert not {"dam-1", "tap-2"} & found
    with pytest.raises(InputError, match="merged into another"):
        tap.posts()

    learner.claims.undo(who="bo")
    assert (list(learner.claims), dam.notes, tap.verdict) == ([dam, tap], "Ann rang the engineers", "Misleading")
    assert "tap-0" not in dam.posts().index


def test_each_change_belongs_to_a_person_and_no_undo_loses_anothers_work(learner):
    claims = learner.claims
    claim = claims.add("The dam has burst", who="ann")
    claim.update(verdict="False", who="ann")
    claim.update(notes="Rang the council", who="bo")
    claims.undo(who="ann")
    assert (claim.verdict, claim.notes) == ("", "Rang the council")
    with pytest.raises(InputError, match="changed again"):
        claims.undo(who="ann")

    claim.update(verdict="True", who="ann")
    claim.update(verdict="Unproven", who="bo")
    with pytest.raises(InputError, match="changed again"):
        claims.undo(who="ann")
    history = claims.history()
    assert history["who"].tolist() == ["ann", "ann", "bo", "ann", "bo"]
    assert history["is_undone"].tolist() == [False, True, False, False, False]

    claim.delete(who="cy")
    assert (len(claims), claims.add("Another").id) == (0, 2)
    claims.undo(claims.history().index[-2])
    assert claims[1].verdict == "Unproven"


@pytest.mark.parametrize("seed", range(3))
def test_undoing_random_changes_passes_back_through_every_state(learner, seed):
    chance = random.Random(seed)
    stored = learner.run.ledger.claims
    ids = [row["id"] for row in event()]

    def state():
        return {id_: (record, stored.answers(id_)) for id_, record in stored.records().items()}

    states = []
    for step in range(40):
        states.append(state())
        claims = list(learner.claims)
        if len(claims) < 2 or chance.random() < 0.1:
            learner.claims.add(f"Claim {step}", notes=f"note {step}")
            continue
        claim, other = chance.sample(claims, 2)
        changes = [
            (claim.update, {"verdict": f"verdict {step}", "done": chance.random() < 0.5}),
            (claim.teach, {"answers": {chance.choice(ids): chance.choice([True, False, None])}}),
            (claim.attach, {"story": chance.randint(1, 4)}),
            (claim.detach, {"story": chance.randint(1, 4)}),
            (claim.merge, {"other": other}),
            (claim.delete, {}),
        ]
        change, arguments = chance.choice(changes)
        change(**arguments)
    for earlier in reversed(states):
        learner.claims.undo()
        assert state() == earlier


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda claims: claims.add(" \n"), "needs a wording"),
        (lambda claims: claims.add("x" * 2001), "at most 2,000"),
        (lambda claims: claims.add("x", url="javascript:alert(1)"), "starts with https"),
        (lambda claims: claims.add("x", url="https://[oops"), "starts with https"),
        (lambda claims: claims.undo("x"), "no change"),
        (lambda claims: claims[1].attach(2**70), "no story"),
        (lambda claims: claims.add("x", verdict=False), "is a text"),
        (lambda claims: claims.add("x", who=""), "must name a person"),
        (lambda claims: claims.add(story=99), "no story 99"),
        (lambda claims: claims.add(fact_check="k9"), "No known fact-check"),
        (lambda claims: claims[1].update(""), "needs a wording"),
        (lambda claims: claims[1].update(done="yes"), "True or False"),
        (lambda claims: claims[1].teach({"dam-0": True, "dam-1": "no"}), "give True, False"),
        (lambda claims: claims[1].teach({"dam-0": True, "nobody": True}), "No post in the pool"),
        (lambda claims: claims[1].merge(claims[1]), "with itself"),
        (lambda claims: claims[1].query(0), "1 post or more"),
        (lambda claims: claims[2], "no claim 2"),
        (lambda claims: claims.undo(who="bo"), "no change"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(learner, change, words):
    learner.claims.add("The dam has burst")
    with pytest.raises(InputError, match=words):
        change(learner.claims)
    assert len(learner.claims.history()) == 1


def test_a_run_has_a_limit_of_claims(learner, monkeypatch):
    monkeypatch.setattr(claim_changes, "MAX_CLAIMS", 1)
    learner.claims.add("One")
    with pytest.raises(InputError, match="at most 1 claims"):
        learner.claims.add("Two")


def test_a_reach_says_what_it_lacks_until_it_can_count_the_spreaders():
    learner = new_learner([*event(), *DENIALS])
    claim = learner.claims.add(CLAIMS["dam"])
    reach = claim.reach()
    assert (reach.posts, reach.about, reach.spreading, reach.needs) == (34, None, None, "answers")
    assert "answer 5 questions" in str(reach)

    claim.teach({f"dam-{n}": True for n in range(5)})
    assert (claim.reach().about, claim.reach().needs) == (None, "a no")
    answer(claim, ("dam", "denial"))
    learner.teach({"tap-0": "fake", "aid-0": "real"})
    reach = claim.reach()
    assert reach.about.low <= 34 <= reach.about.high
    assert (reach.spreading, reach.needs) == (None, "labels")

    learner.teach({"dam-9": "fake", "dam-20": "fake", "denial-0": "real", "denial-1": "real"})
    reach = claim.reach()
    assert reach.spreading.low <= 30 <= reach.spreading.high
    assert reach.spreading.estimate < reach.about.estimate
    assert f"90% range: {reach.spreading.low} to {reach.spreading.high}" in str(reach)


def test_nobody_is_named_on_a_guess_and_a_count_is_exact_once_all_is_known():
    rows = [*event(), *DENIALS, story_posts("dam", 1)[0] | {"id": "dam-copy", "author": "copier"}]
    learner = new_learner(rows)
    claim = learner.claims.add(CLAIMS["dam"])
    learner.teach({"dam-2": "fake", "denial-0": "real"})
    claim.teach({"dam-1": True, "denial-0": True})
    assert claim.reach().spreaders == []  # one is only guessed to be about it, and one to be misinformation
    learner.teach({"dam-1": "fake"})
    assert claim.reach().spreaders == ["damfan1"]

    claim.teach({row["id"]: row["id"].startswith(("dam", "denial")) for row in rows})
    learner.teach({row["id"]: {"dam": "fake"}.get(row["id"][:3], "real") for row in rows})
    reach = claim.reach()
    assert (reach.about, reach.spreading, reach.accounts, reach.untimed) == ((35, 35, 35), (31, 31, 31), 4, 4)
    assert str(reach).startswith("31 posts spread it, from about 4 accounts. About 4 more seem to deny or only discuss")
    assert (reach.timeline["posts"].sum(), reach.peak) == (31, pd.Timestamp("2024-03-01 08:00", tz="UTC"))


def test_with_no_class_named_as_misinformation_nothing_is_said_to_spread():
    claim = new_learner(classes="red,blue").claims.add(CLAIMS["dam"])
    answer(claim, "dam", 8)
    assert (claim.reach().spreading, claim.reach().needs) == (None, "a class")


def test_the_queue_and_the_briefing_lead_with_what_is_unchecked_and_spreading(learner):
    learner.claims.add(CLAIMS["aid"]).update(done=True)
    learner.claims.add(CLAIMS["dam"], verdict="<b>False</b>", notes="<script>x</script>")
    learner.claims.add(CLAIMS["tap"])
    zoo = learner.claims.add(CLAIMS["zoo"])
    table = learner.claims.table()
    assert (table.index.tolist(), table["rising"].tolist()) == ([4, 3, 2, 1], [True, False, False, False])
    assert table["posts"].tolist() == [9, 20, 30, 12]

    zoo.delete()
    page = write_briefing(find_stories("run"), "out").read_text(encoding="utf-8")
    places = [page.index(part) for part in ('id="claim-3"', 'id="claim-2"', "that are done", "no claim covers")]
    assert places == sorted(places)
    assert page.count('id="story-') == 1
    assert "<script>" not in page
    assert "<b>False" not in page


@pytest.mark.parametrize(("spreader", "mark"), [("dam-7", "fake"), (None, "real")])
def test_a_briefing_quotes_a_post_that_spreads_the_claim_and_says_how_it_is_labelled(learner, spreader, mark):
    claim = learner.claims.add(CLAIMS["dam"], verdict="False", notes="Nobody said so")
    labels = dict.fromkeys(claim.posts().index, "real") | {"tap-0": "fake"}
    if spreader:
        labels[spreader] = "fake"
    learner.teach(labels)
    page = write_briefing(find_stories(learner), "out").read_text(encoding="utf-8")
    card = page.split('id="claim-1"')[1].split("</article>")[0]
    note, quote = card.split("<blockquote>")
    assert "Note on the claim: <bdi>Nobody said so" in note
    assert f"Labelled <bdi>{mark}</bdi>" in quote


def test_a_briefing_quotes_a_confirmed_post_under_its_own_author_and_not_an_earlier_copys():
    rumour = {"id": "own", "text": f"Share now! {CLAIMS['dam']}", "author": "teller", "time": "2024-03-01T09:00:00Z"}
    check = {"id": "reply", "text": f"{rumour['text']} https://checks.example/dam", "author": "checker"}
    learner = new_learner([rumour, check | {"time": "2024-03-01T08:00:00Z"}, *event()])
    learner.teach({"own": "fake", "dam-1": "fake", "aid-0": "real"})
    learner.claims.add(CLAIMS["dam"]).teach({"own": True})
    page = write_briefing(find_stories(learner), "out").read_text(encoding="utf-8")
    quote = page.split("<blockquote>")[1].split("</blockquote>")[0]
    assert "<bdi>teller</bdi>" in quote
    assert "<bdi>checker</bdi>" not in page


def test_a_debunk_does_not_name_a_story_that_has_the_claim():
    endings = ["", " tonight", ", says the council", ". Stop sharing it", " at all"]
    denial = "Fact check: it is not true that the Varnholt dam has cracked and will burst"
    rows = [{"id": f"denial-{n}", "text": denial + ending} for n, ending in enumerate(endings)]
    rows += [{"id": "dam-0", "text": "Run! The Varnholt dam has cracked and will burst"}, *story_posts("aid", 12)]
    learner = new_learner(rows)
    learner.teach({"dam-0": "fake", "denial-0": "real", "aid-0": "real"})
    stories = find_stories(learner)
    story = stories.posts.loc["denial-1", "story"]
    assert stories.table.loc[story, "title"].startswith("Run!")


def test_verdicts_go_out_as_claim_review_and_are_read_back(learner, lightning):
    assert "no claims yet" in lightning("claims", "run", status=2).err
    find_stories(learner, CHECKS)
    hostile = '=1+1 </script> "ünï" & the dam'
    own = learner.claims.add(hostile)
    assert "No claim has a verdict" in lightning("claims", "run", "--output", "out.jsonld", status=2).err
    own.update(verdict="Mostly false", url="https://desk.example/1")
    learner.claims.add(fact_check="k1")
    learner.claims.add(fact_check="k2")
    learner.claims.add("Not checked yet")

    said = lightning("claims", "run", "--output", "out.jsonld", "--publisher", "The Desk").out
    assert ("left out: 4." in said, "lack: 3." in said) == (True, True)
    text = Path("out.jsonld").read_text(encoding="utf-8")
    assert "</script>" not in text
    ours, theirs, unsigned = json.loads(text)
    assert (ours["@type"], ours["author"]["name"]) == ("ClaimReview", "The Desk")
    assert (theirs["author"]["name"], theirs["datePublished"]) == ("Checks Ltd", "2024-03-13")
    assert not {"author", "url", "datePublished"} & unsigned.keys()
    checks = [(check.text, check.verdict, check.url) for check in read_fact_checks("out.jsonld")]
    assert checks == [(claim.wording, claim.verdict, claim.url) for claim in learner.claims if claim.verdict]

    lightning("claims", "run", "--output", "out.csv")
    rows = {row["id"]: row for row in read_rows("out.csv")}
    assert (rows["1"]["claim"], rows["2"]["posts"], rows["2"]["spreading"]) == (f"'{hostile}", "20", "")
    assert {check.text for check in read_fact_checks("out.csv")} == {claim.wording for claim in learner.claims}
    for name in ("out.xlsx", "out.jsonl"):
        lightning("claims", "run", "--output", name)
    assert "20 posts seem to be about it" in lightning("claims", "run").out
    assert "belongs to its run" in lightning("claims", "run", "--output", "run/scores.csv", status=2).err
    assert "must end in" in lightning("claims", "run", "--output", "out.txt", status=2).err


def test_a_verdict_of_ones_own_is_not_credited_to_the_fact_check_and_a_headline_gets_none(learner):
    find_stories(learner, CHECKS)
    claim = learner.claims.add(fact_check="k1", verdict="Unproven")
    assert (claim.wording, learner.run.claims.record(claim.id).checked_by) == (CLAIMS["tap"], None)

    find_stories(learner, pd.DataFrame({"id": ["h"], "title": ["No, the dam has not cracked"], "verdict": ["False"]}))
    claim = learner.claims.add(fact_check="h")
    assert (claim.verdict, claim.notes.endswith("False")) == ("", True)


@pytest.mark.parametrize(
    ("text_column", "claim_column"), [("text", "claim"), ("tweet", "claim"), ("claim", "desk_claim")]
)
def test_the_download_has_each_posts_story_and_claim_and_is_read_back_as_it_was(text_column, claim_column):
    frame = pd.DataFrame(event()).rename(columns={"text": text_column})
    learner = ActiveLearner(KernelDetector(None), Table(frame, classes="fake,real", text=text_column), run_dir="run")
    learner.teach({"dam-0": "fake", "aid-0": "real"})
    learner.claims.add("The Varnholt dam has cracked and will burst").teach({"dam-3": False})
    stories = find_stories(learner).posts["story"]
    download = pd.read_csv(write_scores(Path("run"), learner.run.ledger), index_col="id")
    assert download["story"].to_dict() == stories.to_dict()
    assert names_of(download.dropna(subset=claim_column)) == {"dam": 29}

    read_back = Table("run/scores.csv").table.contents.corpus.posts["text"]
    assert sorted(read_back) == sorted(frame[text_column])


def test_a_claim_outlives_a_forgotten_post_that_it_was_made_from():
    rows = event()
    learner = new_learner(rows)
    claim = learner.claims.add(find_stories(learner).table["title"].iloc[-1], verdict="False")
    assert names_of(claim.posts()) == {"zoo": 9}
    [quoted] = [row for row in rows if row["text"] == claim.wording]
    learner.forget(ids=[quoted["id"]])
    assert (claim.wording, claim.verdict) == ("[a forgotten post]", "False")
    assert names_of(claim.posts()) == {"zoo": 8}
    assert not files_with([quoted["url"], f'"{quoted["id"]}"'])
    assert quoted["id"] not in claim.query(100).index


def test_a_pool_of_one_post_and_a_wording_of_no_words_do_no_harm():
    claim = new_learner(event()[:1]).claims.add("🌊")
    assert claim.reach().posts == 0
    claim.teach(dict.fromkeys(claim.query(5).index, True))
    assert (claim.reach().about, claim.query(1).empty) == ((1, 1, 1), True)


def test_forgetting_takes_a_post_out_of_a_claims_history_and_leaves_its_verdict(lightning):
    tip = "My neighbour Zelda Quibble of 14 Marmot Lane says that the dam has cracked"
    rows = [
        {"id": "tip", "text": tip},
        {"id": "short", "text": "False"},
        {"id": "link", "text": "https://desk.example/1"},
    ]
    learner = new_learner([*event(), *rows])
    reworded = learner.claims.add(
        "Quibble (Zelda), Marmot Lane: it has cracked", verdict="False", url="https://desk.example/1"
    )
    reworded.update("The Varnholt dam has cracked")
    trimmed = learner.claims.add(tip.removeprefix("My neighbour "), verdict="False")
    learner.claims.add("Lions are loose", notes="Ask Zelda Quibble")

    said = lightning("forget", "run", "--id", "tip", "--id", "short", "--id", "link", "--yes").out
    assert "Claim 2 quoted" in said and "claim 3 still have" in said
    assert "claim 1" not in said.lower()
    assert not files_with(["Marmot"])
    assert (reworded.verdict, reworded.url, trimmed.wording) == (
        "False",
        "https://desk.example/1",
        "[a forgotten post]",
    )
    assert "left out: 2, 3." in lightning("claims", "run", "--output", "out.jsonld").out


def test_a_download_that_comes_back_keeps_no_claims_wording_for_forgetting_to_miss():
    tip = {"id": "tip", "text": f"Zelda Quibble says: {CLAIMS['dam']}"}
    learner = new_learner([*event(), tip])
    learner.teach({"dam-0": "fake", "aid-0": "real"})
    assert len(learner.claims.add(tip["text"]).posts()) == 31
    Path("back.csv").write_bytes(write_scores(Path("run"), learner.run.ledger).read_bytes())
    again = ActiveLearner(KernelDetector(None), Table("back.csv"), run_dir="run")
    again.forget("tip")
    assert not files_with(["Quibble"])


def test_neither_an_attached_post_nor_a_copy_with_another_link_names_a_spreader():
    debunk = {"id": "debunk", "text": f"{CLAIMS['dam']} https://checks.example/dam", "author": "checker"}
    learner = new_learner([*event(), debunk])
    claim = learner.claims.add(story=story_of(learner, "dam-0"))
    learner.teach({"dam-0": "fake", "aid-0": "real"})
    assert (claim.reach().spreaders, claim.posts()["confirmed"].any()) == ([], False)
    claim.teach({"dam-0": True})
    assert claim.reach().spreaders == ["damfan0"]


def test_a_skip_leaves_an_answer_and_a_merge_puts_it_beyond_undo(learner):
    claim = learner.claims.add("Big cats are loose")
    claim.teach({"aid-3": True}, who="ann")
    claim.teach({"aid-3": None}, who="bo")
    assert claim.posts().loc["aid-3", "confirmed"]
    learner.claims.add(CLAIMS["zoo"]).merge(claim)
    with pytest.raises(InputError, match="changed again"):
        learner.claims.undo(who="bo")


def test_a_rewritten_post_loses_its_answers(learner):
    claim = learner.claims.add(CLAIMS["dam"])
    claim.teach({"dam-3": True})
    edit = event()[3] | {"text": "Vaccines carry microchips, my doctor admits", "edited": "2024-03-02T08:00:00Z"}
    Path("posts.jsonl").write_text(json.dumps(edit) + "\n")
    learner.add("posts.jsonl")
    assert names_of(claim.posts()) == {"dam": 29}


def test_no_figure_rests_on_an_earlier_wording_or_on_labels_that_were_corrected(learner, lightning):
    claim = learner.claims.add(CLAIMS["tap"])
    learner.teach({"dam-0": "fake", "dam-9": "fake", "dam-18": "fake", "aid-0": "real", "tap-0": "fake"})
    assert claim.reach().posts == 20
    claim.update(CLAIMS["dam"])
    ledger = learner.run.ledger
    assert "claim" not in read_rows(write_scores(Path("run"), ledger))[0]
    assert str(Stories(ledger, Copies(ledger), "").reaches[claim.id]) == "Its posts are being sought."

    answer(claim, "dam", 8)
    assert claim.reach().spreading.estimate > 20
    learner.teach({"dam-0": "real", "dam-9": "real", "dam-18": "real"})
    before = contents("run")
    lightning("claims", "run", "--output", "out.csv")
    assert contents("run") == before
    assert int(read_rows("out.csv")[0]["spreading"]) == claim.reach().spreading.estimate < 10


def test_another_publishers_name_and_link_go_only_with_its_own_words_and_verdict(learner, lightning):
    find_stories(learner, CHECKS)
    claim = learner.claims.add(fact_check="k1")
    claim.update("The tap water is safe to drink")
    assert "lack: 1." in lightning("claims", "run", "--output", "out.jsonld").out
    [review] = json.loads(Path("out.jsonld").read_text(encoding="utf-8"))
    assert (review["citation"], {"author", "url"} & review.keys()) == ("https://checks.example/tap", set())

    claim.update(url="https://desk.example/checks/1")
    lightning("claims", "run", "--output", "out.jsonld")
    [review] = json.loads(Path("out.jsonld").read_text(encoding="utf-8"))
    assert (review["url"], review["author"]["url"]) == ("https://desk.example/checks/1", "https://desk.example/")


def test_a_few_stray_yeses_take_no_crowd_with_them():
    learner = new_learner([*event(), *table_rows(100, labelled=False)])
    claim = learner.claims.add(CLAIMS["dam"])
    answer(claim, "dam", 8)
    claim.teach({row["id"]: True for row in table_rows(3)})
    assert 33 <= len(claim.posts()) <= 36


def test_words_and_links_that_only_a_forgotten_post_had_go_when_the_claim_is_edited(lightning):
    link = "https://x.example/whistler/status/7770001112223334445"
    tip = {"id": "7770001112223334445", "text": "Zoë Quenneville of Pemberwick hides a tank", "author": "whistler"}
    learner = new_learner([*event(), tip | {"url": link}])
    named = learner.claims.add(CLAIMS["dam"], notes=f"First seen at {link}?s=20. Ask ZOË QUENNEVILLE", url=link)
    named.merge(learner.claims.add("PEMBERWICK's Quenneville has a tank"))
    learner.claims.add(CLAIMS["tap"], notes="From @Whistler")

    for _ in range(2):  # as after a kill that came before the command had spoken
        said = lightning("forget", "run", "--author", "whistler", "--yes").out
        assert ("claim 1 still have" in said, "claim 3 still have" in said) == (True, True)
    assert (named.url, named.notes) == ("", "First seen at [a forgotten post] Ask ZOË QUENNEVILLE")
    with pytest.raises(InputError, match="First edit"):
        learner.claims[3].merge(named)
    named.update(notes="")
    learner.claims[3].delete()
    assert not files_with(["QUENNEVILLE", "Quenneville", "histler", tip["id"]])
    assert "Claim" not in lightning("forget", "run", "--author", "whistler", "--yes").out


def test_a_reach_says_how_many_labels_await_a_second_opinion(learner):
    claim = learner.claims.add(CLAIMS["dam"])
    answer(claim, "dam", 8)
    learner.teach({"dam-0": "fake", "dam-1": "fake", "aid-0": "real"})
    assert claim.reach().spreading
    ledger = learner.run.ledger
    reach = Stories(ledger, Copies(ledger), "", hidden={"dam-0", "dam-1", "aid-0"}).reaches[claim.id]
    assert (reach.spreading, "leaves out 2 labels until a second opinion" in str(reach)) == (None, True)
