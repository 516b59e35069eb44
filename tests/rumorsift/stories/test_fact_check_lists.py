"""Which columns of a list of fact-checks are used, the options that name them, and what the user is told."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from rumorsift import FactChecks, InputError, find_stories
from rumorsift.cli.fact_checks import add_fact_check_options, show_fact_checks
from rumorsift.cli.parser import Parser
from rumorsift.stories.fact_checks.reading import read_fact_checks
from rumorsift_core.options import in_a_command
from rumorsift_core.run.fact_checks import FactCheck
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.opening import reading_ledger
from rumorsift_core.run.run import Run
from tests.support import ROOT, eventually, fork_the_learner, read_rows, serving

FAULTS = ROOT / "tests/faults"
POSTS = FAULTS / "claims-posts.csv"
WORDING = ["--model.encoder", "null"]
DAM = "The dam above the town has burst, leave now"
TAP = "The tap water is poisoned, share this message"
BRIDGE = "Soldiers will close the old bridge tonight"
FUEL = "Free fuel is handed out at the depot, go early"
HEADLINE = "No, the dam has not given way"
ARTICLE = "We asked the water board, and it says that all is well"
LINK = "https://checks.example/0"

FLAT = "claims-verdict-lost-flat-claimreview.tsv"
RIVER_CHECKS = {"1": (DAM, "False", "River Checks"), "3": (TAP, "False", "River Checks")}
# Each file's columns, and the claim, verdict and publisher that each post is matched with.
RIGHT_RESULTS = {
    "claims-title-taken-for-claim.tsv": ("fact as claim, title", {"1": (DAM, "", ""), "3": (TAP, "", "")}),
    "claims-title-taken-nested.json": (
        "result.claim_text as claim, title",
        {"4": (BRIDGE, "", ""), "6": (FUEL, "", "")},
    ),
    FLAT: ("claimReviewed as claim, alternativeName as verdict, URL as url, title, Author as publisher", RIVER_CHECKS),
    "claims-refused-claimskg.csv": (
        "claimReview_claimReviewed as claim, rating_alternateName as verdict, claimReview_url as url, "
        "extra_title as title, claimReview_author_name as publisher",
        RIVER_CHECKS,
    ),
    "claims-refused-no-header.csv": (
        "column 2 as claim, column 5 as verdict, column 4 as url",
        {"4": (BRIDGE, "False", ""), "6": (FUEL, "False", "")},
    ),
}
ENCODINGS = {"BOM": "utf-8-sig", "CRLF": "utf-8", "UTF-16": "utf-16"}
SAVED_AGAIN = [(name, way) for name in RIGHT_RESULTS for way in ("as it is", *ENCODINGS)]
SAVED_AGAIN += [(name, way) for name in RIGHT_RESULTS if name.endswith("sv") for way in ("semicolons", "xlsx")]


def write_table(name, rows, separator=",", encoding="utf-8"):
    with Path(name).open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    return name


def write_json(name, value):
    Path(name).write_text(json.dumps(value), encoding="utf-8")
    return name


def saved_again(path, way):
    if way == "as it is":
        return path
    text = path.read_text(encoding="utf-8")
    if way in ENCODINGS:
        Path(path.name).write_text(text, encoding=ENCODINGS[way], newline="\r\n")
        return path.name
    separator = {".csv": ",", ".tsv": "\t"}[path.suffix]
    rows = list(csv.reader(text.splitlines(), delimiter=separator))
    if way == "semicolons":
        return write_table("checks.csv", rows, ";", "utf-8-sig")
    pd.DataFrame(rows).replace({"False": False, "0": 0, "1": 1}).to_excel("checks.xlsx", header=False, index=False)
    return "checks.xlsx"


def matches_in(folder):
    """Return the claim, verdict and publisher of each matched post, by the briefing's table and the run's claims."""
    with reading_ledger(RunFolder(folder)) as ledger:
        claims = {claim.id: (claim.text, claim.verdict, claim.publisher) for claim in ledger.stories.fact_checks()}
    return {row["id"]: claims[row["claim"]] for row in read_rows("briefing/stories.csv") if row["claim"]}


def parts(source, **columns):
    """Return the first fact-check's parts that are not empty, but for its id."""
    claim = read_fact_checks(FactChecks(source, **columns))[0]
    return {part: value for part, value in claim._asdict().items() if value and part != "id"}


@pytest.fixture
def show(capsys):
    def lines(*arguments):
        parser = Parser()
        add_fact_check_options(parser)
        with in_a_command():
            show_fact_checks(parser.parse_args([str(argument) for argument in arguments]))
        return capsys.readouterr().out.splitlines()

    return lines


@pytest.mark.slow
@pytest.mark.parametrize(("name", "way"), SAVED_AGAIN)
def test_a_list_gives_its_matches_and_says_its_columns_however_it_is_saved(lightning, name, way):
    columns, matches = RIGHT_RESULTS[name]
    checks = saved_again(FAULTS / name, way)
    out = lightning("stories", POSTS, "--claims", checks, "--run_dir", "run", *WORDING).out
    assert f". Columns used: {columns}.\nThe list has 2 fact-checks.\n" in out
    assert "Left out" not in out
    assert ("name it as --claims.verdict" in out) == ("verdict" not in columns)
    assert matches_in("run") == matches


# The claim, verdict, link, publisher and date of each, and then columns that must not be taken for those.
LAYOUTS = {
    "Data Commons": ("claim_text,review_rating,review_url,reviewer_name,review_date", "claim_author_name,claim_date"),
    "PolitiFact": ("statement,verdict,factcheck_analysis_link,factchecker,factcheck_date", "author,statement_date"),
    "ClaimsKG": (
        "claimReview_claimReviewed,rating_alternateName,claimReview_url,claimReview_author_name,"
        "claimReview_datePublished",
        "creativeWork_author_name,creativeWork_datePublished,claimReview_author_url,rating_ratingValue",
    ),
    "Poynter": (
        "What did you fact-check?,Final rating,URL to fact-checked article (in your language),Organization,date",
        "Who said/posted it?,Link to the original piece,Explanation",
    ),
    "Google, flat": ("text,textualRating,url,publisherName,reviewDate", "claimant,claimDate"),
    "Google, with paths": (
        "text,claimReview/0/textualRating,claimReview.0.url,claimReview.0.publisher.name,claimReview.0.reviewDate",
        "claimant,claimDate",
    ),
    "ClaimReview, with paths": (
        "claimReviewed,reviewRating.alternateName,url,author.name,datePublished",
        "author.url,itemReviewed.author.name,itemReviewed.datePublished",
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.quick
def test_a_public_lists_columns_are_recognised(layout):
    wanted = LAYOUTS[layout][0].split(",")
    others = LAYOUTS[layout][1].split(",")
    row = ["Something else"] * len(others) + [DAM, "False", LINK, "River Checks", "2024-03-01"]
    write_table("checks.csv", [others + wanted, row])
    write_json("checks.json", [dict(zip(others + wanted, row, strict=True))])
    expected = {"text": DAM, "verdict": "False", "url": LINK, "publisher": "River Checks", "date": "2024-03-01"}
    assert parts("checks.csv") == parts("checks.json") == expected


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"myth": DAM, "fact": ARTICLE}, {"text": DAM}),
        ({"claim": "c17", "text": DAM}, {"text": DAM}),
        ({"claim": DAM, "rating": "", "label": "False"}, {"text": DAM, "verdict": "False"}),
        ({"text": ARTICLE, "check": {"claim": DAM, "url": LINK}}, {"text": DAM, "url": LINK}),
        ({"claim": DAM, "author": {"name": "A. Liar", "url": LINK}}, {"text": DAM}),
        ({"claim": {"text": DAM}, "review": {"verdict": "False"}}, {"text": DAM, "verdict": "False"}),
        (
            {"claim": DAM, "ratings": ["False"], "publisher": {"name": "Desk"}},
            {"text": DAM, "verdict": "False", "publisher": "Desk"},
        ),
        (
            {"title": HEADLINE, "explanation": ARTICLE, "topic": "Public safety"},
            {"text": HEADLINE, "is_headline": True},
        ),
    ],
)
def test_a_usual_name_counts_only_where_it_means_that_part(record, expected):
    assert parts(write_json("checks.json", [record])) == expected


@pytest.mark.parametrize(
    ("record", "choices"),
    [
        ({"title": HEADLINE, "allegation": DAM}, "title or allegation"),
        ({"title": HEADLINE, "source": {"text": DAM}}, "title or source.text"),
        ({"title": HEADLINE, "checked": [{"claim": DAM}, {"claim": TAP}]}, "title or checked.0.claim"),
        ({"fact": ARTICLE, "fiction": DAM}, "fact or fiction"),
        ({"rumour": 1, "content": DAM}, "rumour or content"),
    ],
)
def test_a_doubt_about_the_claims_is_refused_and_the_option_settles_it(lightning, record, choices):
    write_json("checks.json", [record])
    error = lightning("stories", POSTS, "--claims", "checks.json", status=2).err
    assert error == f"error: checks.json may have its claims in {choices}. Name one as --claims.text\n"
    assert parts("checks.json", text=choices.split()[-1])["text"] == DAM


def test_headlines_stay_headlines_unless_the_user_says_that_there_are_none(show):
    write_table("checks.csv", [["title", "claim"], [HEADLINE, DAM]])
    write_json("checks.json", {"@type": "ClaimReview", "name": HEADLINE, "claimReviewed": DAM})
    for name, heading in (("checks.csv", "title"), ("checks.json", "name")):
        assert parts(name, text=heading) == parts(name, text="none") == {"text": HEADLINE, "is_headline": True}
        assert parts(name, text=heading, title="none") == {"text": HEADLINE}
    lines = show("--claims", write_table("headlines.csv", [["title", "verdict"], [HEADLINE, "False"]]))
    assert lines[0] == "headlines.csv: CSV. Columns used: title as headline, verdict."
    assert lines[-1].endswith("matched with the headlines. If there is one, name it as --claims.text.")


def test_every_column_can_be_named_on_the_command_line_and_in_python(lightning):
    header = ["Nr", "Behauptung", "Urteil", "Quelle", "Schlagzeile", "Redaktion", "Tag", "text"]
    expected = FactCheck("k1", DAM, "Falsch", LINK, HEADLINE, "River Checks", "1.3.2024")
    write_table("checks.csv", [header, [*expected[:7], ARTICLE]])
    columns = dict(zip(FactCheck._fields, ["nr", "Behauptung", 3, "Quelle", 5, "Redaktion", "Tag"], strict=False))
    options = [f"--claims.{part}={name}" for part, name in columns.items()]
    out = lightning("stories", POSTS, "--claims", "checks.csv", *options, "--run_dir", "run", *WORDING).out
    said = []
    stories = find_stories(POSTS, FactChecks("checks.csv", **columns), encoder=None, say=said.append)
    assert stories.claims == find_stories("run").claims == {"k1": expected}
    assert said[:2] == out.splitlines()[:2]
    assert said[0].startswith("checks.csv: CSV. Columns used: Behauptung as claim, Nr as id, Urteil as verdict, ")
    assert said[1] == "The list has 1 fact-check."


def test_a_named_column_has_only_that_use_and_none_does_without(show):
    frame = pd.DataFrame({"claim": [DAM], "label": ["River Checks"], "url": [LINK]})
    assert parts(frame, publisher="label", url="none") == {"text": DAM, "publisher": "River Checks"}
    write_table("checks.csv", [["id", "claim", "label"], [1, DAM, 7], [1, TAP, 7]])
    with pytest.raises(InputError, match=r"line 3: another claim has the id 1\. .* give --claims\.id none$"):
        show("--claims", "checks.csv")
    lines = show("--claims", "checks.csv", "--claims.id", "none", "--claims.verdict", "none")
    assert lines[:2] == ["checks.csv: CSV. Columns used: claim.", "2 fact-checks."]
    assert "verdict" not in "".join(lines)


def test_a_path_may_lead_to_a_value_that_only_a_late_record_has():
    records = [{"claim": f"{DAM} {number}", "desk": {}} for number in range(150)]
    records[-1]["desk"] = {"calls": ["Unproven", "False"]}
    claims = read_fact_checks(FactChecks(write_json("checks.json", records), verdict="desk.calls.1"))
    assert [claim.verdict for claim in claims[-2:]] == ["", "False"]


def test_a_reviews_values_are_told_and_can_be_named(show):
    rating = {"alternateName": "False", "ratingExplanation": ARTICLE}
    review = {
        "@type": "ClaimReview",
        "claimReviewed": DAM,
        "reviewRating": rating,
        "author": [{"name": "A"}, {"name": "B"}],
    }
    write_json("checks.json", {"@graph": [review]})
    columns = "claimReviewed as claim, reviewRating.alternateName as verdict, author.name as publisher"
    assert show("--claims", "checks.json")[0] == f"checks.json: ClaimReview JSON. Columns used: {columns}."
    named = parts("checks.json", verdict="reviewRating.ratingExplanation", publisher="author.1.name")
    assert named == {"text": DAM, "verdict": ARTICLE, "publisher": "B"}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        (
            "a.csv",
            "--claims.text said",
            "a.csv has no column called said (it has claim, rating). Name the claims' column as --claims.text",
        ),
        (
            "a.csv",
            "--claims.url 3",
            "a.csv has no column called 3 (it has claim, rating). Name the links' column as --claims.url",
        ),
        (
            "a.csv",
            "--claims.text none",
            "a.csv has no column called title (it has claim, rating). Name the headlines' column as --claims.title",
        ),
        ("a.csv", "--claims.sheet One", "a.csv has no sheets: leave claims.sheet out"),
        ("a.csv", "--claims.encoding cp9", "claims.encoding is cp9, which is not an encoding such as cp1251"),
        (
            "b.json",
            "--claims.text a.c",
            "b.json has no column called a.c (it has a.claim). Name the claims' column as --claims.text",
        ),
        (
            "c.json",
            "--claims.date when",
            "c.json has no review with a value called when. Give its path within each review as --claims.date",
        ),
        ("c.json", "--claims.sheet One", "c.json has no sheets: leave claims.sheet out"),
    ],
)
def test_a_wrong_option_gets_one_line_and_leaves_no_folder(lightning, name, options, message):
    write_table("a.csv", [["claim", "rating"], [DAM, "False"]])
    write_json("b.json", [{"a": {"claim": DAM}}])
    write_json("c.json", [{"@type": "ClaimReview", "claimReviewed": DAM}])
    for command in ("stories", "label"):
        outcome = lightning(command, POSTS, "--claims", name, *options.split(), "--run_dir", "run", status=2)
        assert outcome.err == f"error: {message}\n"
    assert not Path("run").exists()


def test_an_option_is_refused_without_its_list(lightning, show):
    message = "--claims.verdict says how to read a list of fact-checks: give that list as --claims"
    for command in ("stories", "label"):
        assert lightning(command, POSTS, "--claims.verdict", "rating", status=2).err == f"error: {message}\n"
    with pytest.raises(InputError, match=message):
        show("--claims.verdict", "rating")
    assert show() == []


def test_a_refusal_names_the_lists_own_sheet_and_encoding(show):
    with pd.ExcelWriter("checks.xlsx") as book:
        pd.DataFrame({"claim": [DAM]}).to_excel(book, sheet_name="March", index=False)
        pd.DataFrame({"claim": [TAP]}).to_excel(book, sheet_name="April", index=False)
    with pytest.raises(InputError, match=r"has fact-checks in March, April: name one as --claims\.sheet$"):
        show("--claims", "checks.xlsx")
    assert f"  line 2: {TAP}" in show("--claims", "checks.xlsx", "--claims.sheet", "April")

    claim = "Воду з-під крана у місті отруїли, і пити її не можна"
    write_table("checks.csv", [["claim"], [claim]], encoding="cp1251")
    assert show("--claims", "checks.csv")[-1].endswith("name its encoding as --claims.encoding.")
    with pytest.raises(InputError, match=r"is not in utf-8: .* as --claims\.encoding$"):
        show("--claims", "checks.csv", "--claims.encoding", "utf-8")
    assert f"  line 2: {claim}" in show("--claims", "checks.csv", "--claims.encoding", "cp1251")


def test_a_list_with_no_header_and_two_columns_of_sentences_needs_the_number(show):
    write_table("checks.tsv", [["a-1", DAM, "mostly-false", ARTICLE], ["a-2", TAP, "pants-fire", f"{ARTICLE}."]], "\t")
    with pytest.raises(
        InputError, match=r"has no header\. Give the claims' column by its number, from 1 to 4, as --claims\.text$"
    ):
        show("--claims", "checks.tsv")
    assert show("--claims", "checks.tsv", "--claims.text", 2, "--claims.id", 1)[:2] == [
        "checks.tsv: TSV with no header. Columns used: column 2 as claim, column 1 as id, column 3 as verdict.",
        "2 fact-checks.",
    ]


def test_a_table_among_other_lines_does_not_pass_for_a_plain_list(show):
    rows = (FAULTS / "claims-refused-no-header.csv").read_text(encoding="utf-8")
    Path("checks.csv").write_text(f"```csv\n{rows}```\n", encoding="utf-8")
    with pytest.raises(InputError, match=r"seems to be a table among other lines.* --claims\.text 1 if each"):
        show("--claims", "checks.csv")
    assert show("--claims", "checks.csv", "--claims.text", 1)[1] == "4 fact-checks."
    Path("checks.txt").write_text(
        f"The dam holds 1,200,000 litres, they say, and has burst\n{BRIDGE}\n", encoding="utf-8"
    )
    assert show("--claims", "checks.txt")[0] == "checks.txt: a list with no header. Columns used: column 1 as claim."


def test_another_kind_of_file_is_named_in_the_words_of_fact_checks(show):
    Path("checks.txt").write_text(f"<p>{BRIDGE}</p>\n<p>{BRIDGE} again</p>\n", encoding="utf-8")
    with pytest.raises(InputError, match=r"a web page or XML, and not like fact-checks\. .* as --claims\.text$"):
        show("--claims", "checks.txt")
    assert show("--claims", "checks.txt", "--claims.text", 1)[1] == "2 fact-checks."


@pytest.mark.parametrize("heading", ["claim", "vclaim", "Claim text"])
def test_the_name_above_a_single_column_is_no_claim(heading):
    Path("checks.txt").write_text(f"{heading}\n{DAM}\n{TAP}\n", encoding="utf-8")
    assert [claim.text for claim in read_fact_checks("checks.txt")] == [DAM, TAP]


def test_of_several_files_each_is_told_and_one_may_lack_a_named_column(show):
    Path("checks").mkdir()
    write_table("checks/a.csv", [["claim", "call"], [DAM, "False"], ["", "True"]])
    write_table("checks/b.csv", [["Checks"], [], ["claim", "url"], [TAP, LINK]])
    Path("checks/more.pdf").write_bytes(b"%PDF")
    Path("checks/page.html").write_text("<html></html>")
    lines = show("--claims", "checks", "--claims.verdict", "call")
    assert [line for line in lines if not line.startswith(" ")] == [
        "a.csv: CSV. Columns used: claim, call as verdict.",
        "b.csv: CSV. Columns used: claim, url.",
        "2 fact-checks.",
        "Verdicts: False (1). Fact-checks with no verdict: 1.",
        "b.csv: No column of verdicts was found. If there is one, name it as --claims.verdict.",
        "checks: Left out 1 row with no claim: line 3 of a.csv.",
        "checks: Left out 1 row with text from above the table: line 1 of b.csv.",
        "checks: Left out 2 files that are not tables: checks/more.pdf, page.html.",
    ]


def test_read_shows_the_verdicts_the_first_few_and_every_row_that_is_left_out(show):
    rows = [["id", "claim", "rating"], [1, f"{DAM}\n\x1b[2J", "True"], [2, TAP, "False"], [3, "dam " * 40, "False"]]
    rows += [[4, FUEL, ""], *([number, "", "False"] for number in range(5, 12))]
    assert show("--claims", write_table("checks.csv", rows)) == [
        "checks.csv: CSV. Columns used: claim, id, rating as verdict.",
        "4 fact-checks.",
        "Verdicts: False (2), True (1). Fact-checks with no verdict: 1.",
        f"  line 2: {DAM} [2J",
        "    id 1, verdict True",
        f"  line 4: {TAP}",
        "    id 2, verdict False",
        f"  line 5: {'dam ' * 25}…",
        "    id 3, verdict False",
        "checks.csv: Left out 7 rows with no claim: line 7, 8, 9, 10, 11, 12, 13.",
    ]


def test_showing_a_list_loads_no_model():
    code = "import sys, rumorsift.cli.fact_checks; print(sorted({'torch', 'sklearn'} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_a_run_takes_up_a_list_that_now_reads_differently(lightning):
    checks = ["--claims", FAULTS / FLAT, *WORDING]
    lightning("stories", POSTS, *checks, "--claims.text", "title", "--run_dir", "run")
    assert matches_in("run") == {}
    lightning("stories", "run", *checks, "--claims.verdict", "none", "--claims.publisher", "none")
    assert matches_in("run") == {"1": (DAM, "", ""), "3": (TAP, "", "")}
    lightning("stories", "run", *checks)
    assert matches_in("run") == RIVER_CHECKS
    assert "False</b>, by <bdi>River Checks" in Path("briefing/briefing.html").read_text(encoding="utf-8")
    lightning("stories", "run", *WORDING)
    assert matches_in("run") == RIVER_CHECKS


def test_the_page_takes_up_a_list_that_now_reads_differently():
    command = ["label", POSTS, "--claims", FAULTS / FLAT, "--run_dir", "run", "--data.classes", "fake,real", *WORDING]

    def verdicts(client):
        stories = client.get("/api/stories").json()["stories"]
        return [story["claim"]["checks"][0]["verdict"] for story in stories if story["claim"]]

    with serving([*command, "--claims.verdict", "none"], prepare=[fork_the_learner]) as (client, _):
        assert eventually(lambda: verdicts(client) == ["", ""])
    with serving(command, prepare=[fork_the_learner]) as (client, _):
        assert eventually(lambda: verdicts(client) == ["False", "False"])


def test_a_list_that_is_given_again_after_another_keeps_its_earlier_checks(lightning):
    checks = pd.DataFrame({"id": ["old", "new"], "claim": DAM, "verdict": ["Unverified", "False"]})
    lightning("stories", POSTS, "--run_dir", "run", *WORDING)
    find_stories("run", checks, encoder=None)
    run = Run(RunFolder("run"))
    # As a page does that is stopped before it has matched.
    run.ledger.stories.replace_fact_checks([FactCheck("other", TAP)])
    run.close()
    assert [check.id for check in find_stories("run", checks, encoder=None).checks["new"]] == ["new", "old"]
