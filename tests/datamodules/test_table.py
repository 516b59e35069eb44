import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datamodules.corpora import Table
from rumorsift_core.errors import InputError
from rumorsift_core.tables import limits, text
from rumorsift_core.tables.escaping import escaped, unescaped
from tests.support import table_rows, write_rows

pytestmark = pytest.mark.quick

ROWS = [*table_rows(30), {"id": "007", "text": 'Café; "closed",\nsay – staff', "label": "fake"}]


def posts(path, **options):
    return Table(str(path), **options).table.contents.corpus.posts[["text", "label"]]


def excel(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["An export"]}).to_excel(book, sheet_name="Notes", index=False)
        pd.DataFrame(ROWS).to_excel(book, sheet_name="Posts", index=False, startrow=3, startcol=1)


def data_set(path):
    import datasets

    rows = datasets.Dataset.from_list(ROWS).class_encode_column("label")
    datasets.DatasetDict(train=rows).save_to_disk(path)


def edited(change=lambda text: text, encoding="utf-8", **dialect):
    def save(path):
        written = write_rows(path, ROWS, lineterminator="\n", **dialect).read_text(encoding="utf-8")
        path.write_bytes(change(written).encode(encoding))

    return save


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.csv", edited(delimiter=";", encoding="utf-8-sig")),
        ("a.txt", edited(delimiter="\t", encoding="utf-16")),
        ("a.csv", edited(lambda text: "Our posts\n,,\n" + text.replace("id,text,label", " ID,Text ,LABEL") + ",,\n")),
        ("a.csv", edited(lambda text: text.replace(",fake\n", ",Fake\n", 2).replace(",real\n", ",real \n", 3))),
        ("a.jsonl", lambda path: path.write_text("\n\n".join(map(json.dumps, ROWS)))),
        ("a.json", lambda path: path.write_text(json.dumps(ROWS, indent=1))),
        ("a.parquet", lambda path: pd.DataFrame(ROWS[::-1]).to_parquet(path)),
        ("a.xlsx", excel),
        ("folder", data_set),
    ],
)
def test_every_form_gives_the_clean_files_posts(name, save):
    save(Path(name))
    assert posts(name).equals(posts(write_rows(Path("clean.csv"), ROWS)))
    assert posts(name).loc["007", "text"] == ROWS[-1]["text"]
    assert "552783238415265793" in posts(name).index


def test_an_unquoted_tsv_loses_no_row_to_a_quotation_mark():
    Path("a.tsv").write_text('id\ttext\n1\t"They said\n2\tand left"\n3\t"Quoted ""well"""\n')
    assert posts("a.tsv")["text"].tolist() == ['"They said', 'and left"', 'Quoted "well"']


def test_a_single_column_keeps_its_commas():
    Path("a.csv").write_text("Text\nFire, they say; run\ntext\n")
    assert set(posts("a.csv")["text"]) == {"Fire, they say; run", "text"}
    Path("a.csv").write_text('text\n"We are safe" says the mayor\n"Run, now"\n')
    assert set(posts("a.csv")["text"]) == {'"We are safe" says the mayor', "Run, now"}


@pytest.mark.parametrize(
    ("post", "copies", "encoding"),
    [
        *((post, 0, "cp1252") for post in ("It cost £5m", "El niño", "Très bien à Paris", "Über", "“Safe” – café")),
        ("Очевидці кажуть, що пожежу в порту вже загасили", 40, "cp1251"),
        ("війна\t-2 перемога\t2", 1, "utf-8"),
    ],
)
def test_a_files_code_page_is_found(post, copies, encoding):
    others = [f"{post} {n}" for n in range(1, copies)] if copies else [row["text"] for row in table_rows(100)]
    written = write_rows(Path("a.csv"), [{"id": n, "text": text} for n, text in enumerate([post, *others])])
    written.write_bytes(written.read_text(encoding="utf-8").encode(encoding, errors="ignore"))
    corpus = Table("a.csv").table.contents.corpus
    assert corpus.posts.loc["0", "text"] == post
    assert any("not Unicode" in note for note in corpus.notes) == (encoding != "utf-8")


@pytest.mark.parametrize(("late", "encoding"), [("Пожежа у порту", "utf-8"), ("Très bien à Paris", "cp1252")])
def test_an_encoding_shows_in_a_late_row(monkeypatch, late, encoding):
    monkeypatch.setattr(text, "BLOCK", 1024)
    rows = [{"text": row["text"].encode("ascii", "ignore").decode()} for row in table_rows(200)] + [{"text": late}]
    path = write_rows(Path("a.csv"), rows)
    path.write_bytes(path.read_text(encoding="utf-8").encode(encoding))
    assert late in posts(path)["text"].tolist()


@pytest.mark.parametrize(
    ("labels", "options", "classes", "positive"),
    [
        (["real", "Rumour", "Rumour"], {}, ("real", "Rumour"), "Rumour"),
        (["0", "1.0", "1", ""], {}, ("0", "1"), None),
        (["True", "False"], {}, ("False", "True"), None),
        (["0", "1"], {"positive": 0}, ("0", "1"), "0"),
        (["yes", "no"], {"classes": [True, False], "positive": True}, ("yes", "no"), "yes"),
        (["fake", "hoax", "true"], {}, ("fake", "hoax", "true"), None),
        (["", "n/a"], {}, ("misinformation", "other"), "misinformation"),
        (["", "B"], {"classes": "c, b,a", "positive": "A"}, ("c", "b", "a"), "a"),
    ],
)
def test_which_class_is_misinformation_is_never_guessed(labels, options, classes, positive):
    path = write_rows(Path("a.csv"), [{"text": f"post {n}", "label": label} for n, label in enumerate(labels)])
    found = Table(str(path), **options)
    assert (found.classes, found.positive) == (classes, positive)


def test_duplicates_are_one_post_and_every_row_left_out_is_reported():
    again = [row | {"id": f"b{n}", "text": f" {row['text'].upper()} https://t.co/{n}"} for n, row in enumerate(ROWS)]
    again[0]["label"] = {"fake": "real", "real": "fake"}[again[0]["label"]]
    data = Table(str(write_rows(Path("a.csv"), [*again, *ROWS, {"id": "x", "text": " ", "label": "fake"}])))
    corpus = data.read(True)
    assert list(corpus.posts.index) == sorted(row["id"] for row in ROWS[1:])
    assert [note.partition(":")[0] for note in corpus.notes[:3]] == [
        "Left out 1 row with no text",
        "Left out 2 rows with copies of one text under different labels",
        "30 rows repeat another's text",
    ]


def test_posts_that_are_only_links_are_not_duplicates():
    assert len(posts(write_rows(Path("a.csv"), [{"text": f"Look https://t.co/{end}"} for end in "aAb"]))) == 3


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("Title\nid,words\n1,Fire\n", {}, r"no column called text \(it has id, words\).*`text`"),
        ("text\nFire\n", {"label": "verdict"}, "no column called verdict"),
        ("text,Text\na,b\n", {}, "two columns called text"),
        ('text,label\na,"[""fake"", ""satire""]"\n', {}, "line 2: .* is several"),
        ("id,text,label\n1,It is down, they say,\n2,Fire,fake\n", {}, "line 2: 4 fields"),
        ("text,label\na,maybe\n", {"classes": "fake,real"}, "line 2: the label 'maybe' is not one of fake, real"),
        ("text,label\na,1\nb,\n", {}, "name all the classes"),
        ("text,label\na,0\nb,1\n", {"positive": "fake"}, "the classes are 0, 1"),
        ("text\na\n", {"target": "fire"}, "no column called domain"),
    ],
)
def test_an_unclear_table_is_refused_with_its_cause(content, options, message):
    Path("a.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        posts("a.csv", **options)


@pytest.mark.parametrize("name", ["a.xlsx", "a.xls", "a.parquet", "a.jsonl"])
def test_a_damaged_file_is_named(name):
    Path(name).write_text("id,text\n1,a\n")
    with pytest.raises(InputError, match=name):
        posts(name)


def test_a_workbook_is_asked_which_sheet_and_rounded_ids_are_not_passed_off_as_exact():
    with pd.ExcelWriter("a.xlsx") as book:
        pd.DataFrame({"id": [552783238415265792], "text": ["a"]}).to_excel(book, sheet_name="May", index=False)
        pd.DataFrame({"id": [12], "text": ["b"]}).to_excel(book, sheet_name="June", index=False)
    with pytest.raises(InputError, match="May, June: name one"):
        posts("a.xlsx")
    may = Table("a.xlsx", sheet="may").table.contents.corpus
    assert "rounded 1 id (line 2)" in may.notes[0]
    assert may.posts.index.tolist() == may.posts["wording"].tolist()
    assert posts("a.xlsx", sheet="June").index.tolist() == ["12"]


@pytest.mark.parametrize(
    "limit", ["MAX_BYTES", "MAX_ROW_CHARACTERS", "MAX_ROWS", "MAX_LINES", "MAX_CELLS", "MAX_TEXT_CHARACTERS"]
)
def test_each_limit_holds(monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 20)
    with pytest.raises(InputError, match=" over "):
        posts(write_rows(Path("a.csv"), ROWS))


@pytest.mark.parametrize(
    ("other", "language"),
    [
        ("", "en"),
        ("Очевидці кажуть, що міст через річку зруйновано вночі", "uk"),
        ("Die Brücke ist eingestürzt", "mixed"),
    ],
)
def test_the_language_is_found(other, language):
    rows = [{"text": f"{other} {n}"} for n in range(2000 if language == "uk" else 200) if other]
    assert Table(str(write_rows(Path("a.csv"), rows + [{"text": row["text"]} for row in ROWS]))).language == language


@settings(derandomize=True, database=None)
@given(st.text("'=+-@ \t1a", max_size=5))
def test_escaping_can_be_undone_and_leaves_no_formula(cell):
    assert unescaped(escaped(cell)) == cell
    assert not escaped(cell).lstrip().startswith(("=", "+", "@", "-a"))
