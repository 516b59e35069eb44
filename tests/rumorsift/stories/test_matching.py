"""Reading known fact-checks, and matching posts with them."""

import json
import shutil
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from datamodules.features import loaded
from rumorsift import ActiveLearner, KernelDetector, Table, find_stories
from rumorsift.stories.fact_checks import matching
from rumorsift.stories.fact_checks import reading as reader
from rumorsift.stories.fact_checks.checked import FactCheckFinder
from rumorsift.stories.fact_checks.evidence import ClaimIndex, Evidence, Rule
from rumorsift.stories.fact_checks.matching import FactCheckMatcher, Matches
from rumorsift.stories.fact_checks.reading import read_fact_checks
from rumorsift.stories.passages import Passages, words
from rumorsift.stories.run_encoder import encoder_name, model_settings
from rumorsift_core.errors import InputError
from rumorsift_core.language import AUTO_ENCODERS, ENGLISH_ENCODER, QUICK_ENGLISH_ENCODER
from rumorsift_core.run.fact_checks import FactCheck
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.run import Run
from rumorsift_core.text_forms import plain
from tests.support import demo_rows, unpack_released

DAM = FactCheck("a", "The Northfield dam has burst and the town centre is being evacuated", "False", "https://x.test/1")
WATER = FactCheck(
    "b", "Tap water in the city has been poisoned with cyanide by saboteurs", "Unproven", "https://x.test/2"
)
SHORT = FactCheck("c", "Mayor resigns")
CLAIMS = [DAM, WATER, SHORT]
TABLE = pd.DataFrame([DAM, WATER]).iloc[:, :4]
REPEAT = "BREAKING: the #NorthfieldDam has burst!! Town centre being evacuated now https://t.co/abc"


def match(matcher, texts):
    matches = Matches(matcher)
    matches.add(texts)
    return [matches.by_position().get(position) for position in range(len(texts))]


def review(claim):
    rating = {"@type": "Rating", "alternateName": claim.verdict}
    return {"@type": "ClaimReview", "claimReviewed": claim.text, "url": claim.url, "reviewRating": rating}


def read(content, name="claims.json", said=None):
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    lines = []
    claims = read_fact_checks(name, lines.append)
    losses = [line for line in lines if "Left out" in line]
    if said is None:
        assert losses == []
    else:
        said += losses
    return claims


SAVERS = {
    "a.csv": lambda name: TABLE.to_csv(name, index=False),
    "b.csv": lambda name: TABLE.to_csv(name, sep=";", encoding="utf-16"),
    "c.tsv": lambda name: TABLE.set_axis(["Claim ID", "vclaim", "Rating", "Link"], axis=1).to_csv(name, sep="\t"),
    "d.xlsx": lambda name: TABLE.rename(columns={"text": "Claim"}).assign(text="We looked into it").to_excel(name),
    "e.parquet": TABLE.to_parquet,
    "f.jsonl.gz": lambda name: TABLE.to_json(name, orient="records", lines=True),
    "g.json": lambda name: Path(name).write_text(json.dumps({"claims": TABLE.to_dict("records")})),
}


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.quick
def test_a_table_reads_the_same_in_any_form(name):
    SAVERS[name](name)
    said = []
    assert read_fact_checks(name, said.append) == read_fact_checks(TABLE) == [DAM, WATER]
    assert said[1:] == ["The list has 2 fact-checks."]


BOTH = [review(DAM), review(WATER)]
ANSWER = [
    {"text": claim.text, "claimReview": [{"url": claim.url, "textualRating": claim.verdict}]} for claim in (DAM, WATER)
]
MARKUP = {
    "a list": BOTH,
    "lines": "\n".join(map(json.dumps, BOTH)),
    "a graph": {"@context": "https://schema.org", "@graph": [{"@type": "WebPage", "name": "Checks"}, *BOTH]},
    "a feed": {"@type": "DataFeed", "dataFeedElement": [{"item": BOTH[:1]}, {"item": None}, {"item": BOTH[1]}]},
    "lists of one": [{name: [None, value] for name, value in review.items()} for review in BOTH],
    "Google's answer": {"claims": ANSWER, "nextPageToken": "x"},
}


@pytest.mark.parametrize("form", MARKUP)
@pytest.mark.quick
def test_markup_reads_the_same_in_any_form(form):
    found = read(MARKUP[form])
    assert [claim[1:] for claim in found] == [DAM[1:], WATER[1:]]
    assert found[1].id == read(review(WATER), "one.jsonld")[0].id != found[0].id


def test_a_review_gives_its_headline_its_publisher_and_a_rating_that_has_no_name():
    more = {"claimReviewed": {"@value": "Tom &amp; Jerry"}, "name": "No", "author": [{"name": "Desk"}], "identifier": 7}
    rated, unrated = ({"reviewRating": {"ratingValue": value, "bestRating": 5}} for value in (1, -1))
    assert read(more | rated) == [FactCheck("7", "Tom & Jerry", "1 out of 5", "", "No", "Desk")]
    assert read(more | unrated)[0].verdict == ""


def test_whatever_is_left_out_is_named():
    said = []
    assert len(read([BOTH[0], {"@type": "ClaimReview"}, BOTH[0], {"@type": "Person"}], said=said)) == 1
    assert read(f"id,text\n1,\n2,{DAM.text}\n", "claims.csv", said) == [FactCheck("2", DAM.text)]
    assert said == [
        "claims.json: Left out 1 row with no claim: review 2.",
        "claims.json: Left out 1 row with a fact-check that is there already: review 3.",
        "claims.json: Left out 1 row with no ClaimReview: record 4.",
        "claims.csv: Left out 1 row with no claim: line 2.",
    ]


def test_a_plain_list_is_claims_with_no_verdicts():
    assert [claim[1:3] for claim in read(f"{DAM.text}\n{WATER.text}\n", "a.txt")] == [(DAM.text, ""), (WATER.text, "")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,verdict\n1,False\n", r"a.csv has no column called claim \(it has id, verdict\)"),
        ("a.csv", "id,text\n", "a.csv holds no claims"),
        ("a.csv", "id,text\n1,One claim\n1,Another claim\n", "a.csv, line 3: another claim has the id 1"),
        ("a.csv", "id,text,url,URL\n1,One claim,x,y\n", "a.csv has two columns called url"),
        ("a.csv", "text\n" + "A claim\n" * 6, "a.csv is over the limit of 5 claims"),
        ("a.json", json.dumps(BOTH)[:-20], "a.json, line 1 is not valid JSON"),
        ("a.json", "{}", "a.json is empty"),
    ],
)
def test_a_bad_file_gets_one_line(name, content, message, monkeypatch):
    monkeypatch.setattr(reader, "MAX_CLAIMS", 5)
    with pytest.raises(InputError, match=f"^{message}"):
        read(content, name)


def test_texts_are_compared_without_links_and_with_tags_as_words():
    assert plain("#MikeBrown &amp; @BBCNews2 https://t.co/x pic.twitter.com/y") == "Mike Brown & BBC News 2"
    assert words("“Ｄam’s” नोटों!") == ["dam", "s", "नोटों"]


@pytest.mark.quick
def test_the_evidence_has_the_worked_values():
    # "abcd" has 3 4-grams, with its spaces. One that a single claim has weighs (1 + ln 1.5)^2, and one of both, 1.
    index = ClaimIndex(Passages.of(["abcd wxyz", "abcd"], None))
    post = Passages.of(["wxyz"], None)
    rare = 1.97533
    found = index.evidence(post, index.scores(post))
    share = rare / (1 + rare)
    assert np.ravel(found) == pytest.approx([0, share**0.5, 0, share, np.log(4 - 18 / 3000), 0.2], abs=1e-4)


@pytest.mark.parametrize("claims", [CLAIMS, [DAM]])
def test_a_post_gets_the_claim_that_it_repeats_and_not_one_on_the_same_subject(claims):
    others = ["Lovely walk by the Northfield dam today", "Northfield", "", "https://t.co/abc", "🔥", "The town " * 9999]
    assert match(FactCheckMatcher(claims, None), [REPEAT, *others]) == [DAM] + [None] * len(others)


def test_a_short_claim_needs_little_shared_wording_if_the_post_has_little_else():
    assert match(FactCheckMatcher(CLAIMS, None), ["Wow, mayor resigns", "The mayor is at the fair"]) == [SHORT, None]


def test_a_short_claim_is_matched_word_for_word_and_the_first_of_its_copies_is_shown():
    short = SHORT._replace(
        title="Nobody has stepped down from any office at the town hall this week, whatever you read"
    )
    matcher = FactCheckMatcher(
        [DAM, WATER, short, DAM._replace(id="d", text=f"“{DAM.text}.”"), FactCheck("e", "?")], None
    )
    assert match(matcher, ["MAYOR RESIGNS! https://t.co/x", "Mayor speaks", REPEAT, "!"]) == [short, None, DAM, None]
    [(_, scores)] = matcher.compare([REPEAT, "cyanide"])
    assert [matcher.distinct[position].id for position in scores.argmax(axis=1)] == ["a", "b"]
    assert match(matcher, []) == []


@pytest.fixture(scope="module", params=list(matching.METHODS))
def named(encoder, tmp_path_factory, request):
    """The tiny encoder, in a folder that has the name of one with a rule."""
    return str(shutil.copytree(encoder, tmp_path_factory.mktemp("models") / request.param))


def test_a_sure_match_does_not_depend_on_the_other_posts(named, monkeypatch):
    texts = [row["text"] for row in demo_rows()[:40]]
    matcher = FactCheckMatcher([FactCheck(str(n), f"Reports say {text}") for n, text in enumerate(texts[:5])], named)
    together = match(matcher, texts)
    assert matcher.index.claims.vectors.shape == (5, 32) and together[:5] == matcher.claims and None in together
    assert [match(matcher, [text])[0] for text in texts] == together
    monkeypatch.setattr(matching, "POSTS_AT_ONCE", 7)
    monkeypatch.setattr(matching, "SCORES_AT_ONCE", 15)
    assert match(matcher, texts) == together


def test_a_looser_match_is_withdrawn_once_other_posts_come_near_its_claim(monkeypatch):
    loose = "Northfield is being emptied"
    others = [f"Lovely weather, day {n}" for n in range(6)]
    matcher = FactCheckMatcher(CLAIMS, None)
    assert match(matcher, [loose, *others]) == [None] * 7  # the list is too short
    monkeypatch.setattr("rumorsift.stories.fact_checks.evidence.LONG_LIST", 2)
    assert match(matcher, [loose]) == [None]
    assert match(matcher, [loose, *others]) == [DAM, *[None] * 6]

    def matched(posts):
        learner.add(pd.DataFrame({"text": posts}))
        return find_stories(learner, TABLE).posts["claim"].notna().tolist()

    learner = ActiveLearner(KernelDetector(None), Table(pd.DataFrame({"text": [loose]})))
    assert matched(others) == [True, *[False] * 6]
    assert not any(matched([f"Our thoughts are with Northfield {word}" for word in ("now", "today", "again", "still")]))


def test_an_encoder_that_has_no_rule_is_not_trusted_and_the_user_is_told(encoder, monkeypatch):
    said = []
    monkeypatch.setattr(matching.log, "warning", said.append)
    assert FactCheckMatcher(CLAIMS, encoder).name == FactCheckMatcher(CLAIMS, None).name
    assert len(said) == 1 and "wording alone" in said[0]


def test_the_name_follows_the_claims_and_the_encoder(named):
    others = [(CLAIMS, None), (CLAIMS, named), (CLAIMS[:2], None), ([DAM._replace(title="No"), *CLAIMS[1:]], None)]
    assert len({FactCheckMatcher(*arguments).name for arguments in others * 2}) == len(others)


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", DAM.text, "e5-small"),
        ("uk", DAM.text, "multilingual-MiniLM"),
        ("en", "Воду з-під крана у місті отруїли", "multilingual-MiniLM"),
    ],
)
def test_auto_is_english_only_if_the_posts_and_the_claims_are(language, text, expected):
    with pytest.raises(InputError, match=f"{expected}.*could not be loaded"):  # tests have no hub
        FactCheckMatcher([FactCheck("a", text)], language=language)


@pytest.mark.parametrize(
    ("run_encoder", "choices", "expected"),
    [
        ("auto", {}, "e5-small"),
        (QUICK_ENGLISH_ENCODER, {}, "e5-small"),
        ("auto", {"model.auto_encoders": AUTO_ENCODERS}, "all-MiniLM"),
        (ENGLISH_ENCODER, {}, "all-MiniLM"),
    ],
)
def test_only_a_run_that_has_the_quick_encoder_matches_with_it(run_encoder, choices, expected):
    ledger = ActiveLearner(KernelDetector(None), Table(pd.DataFrame({"text": [REPEAT]}))).run.ledger
    ledger.choices = choices
    ledger.stories.replace_fact_checks(CLAIMS)
    with pytest.raises(InputError, match=f"{expected}.*could not be loaded"):
        FactCheckFinder(ledger, run_encoder, "en")


def test_an_earlier_releases_run_keeps_its_matcher():
    [run] = unpack_released("format-7-kernel")
    with closing(Run(RunFolder(run))) as opened:
        settings = {**model_settings(opened.ledger), "encoder": "auto"}
    assert encoder_name(settings, "en") == ENGLISH_ENCODER


def test_the_matcher_shares_the_encoder_that_the_stories_loaded(encoder, monkeypatch):
    folder = shutil.copytree(encoder, Path("e5-small-v2"))
    load_model = Mock(wraps=loaded.load_model)
    monkeypatch.setattr(loaded, "load_model", load_model)
    found = find_stories(pd.DataFrame({"text": [DAM.text, "Lovely weather today"]}), TABLE, encoder=str(folder))
    assert found.posts["claim"].iloc[0] == DAM.id
    assert load_model.call_count == 1


def test_meaning_alone_is_enough_only_across_languages():
    spanish = "El agua del grifo de la ciudad ha sido envenenada con cianuro"
    posts = Passages.of([spanish, spanish, "They say that the water here is not safe to drink"], None)
    evidence = Evidence(np.zeros(3, int), np.ones(3), np.array([0.9, 0.7, 0.9]), *np.zeros((3, 3)))
    accepted = Rule((1, 1, 1, 1), 5, 0, 2, translated=0.8).accepts(evidence, posts, Passages.of([WATER.text], None))
    assert accepted.tolist() == [True, False, False]
