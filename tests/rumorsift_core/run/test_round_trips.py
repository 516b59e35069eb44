"""What rumorsift writes comes back, and what it stored stays with its posts."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from rumorsift import ActiveLearner, KernelDetector, Table
from rumorsift_core.run.download import CSV, WORKBOOK, write_scores
from rumorsift_core.run.finding import folder_for_table
from tests.exports import EXPORTS, TEXT
from tests.support import ROOT, read_rows, table_rows, unpack_released, write_rows

pytestmark = pytest.mark.usefixtures("no_charts")

FAULTS = ROOT / "tests/faults"
ROWS = [*table_rows(20, labelled=False), {"id": "007", "text": '=1+1; or "so", they\nsay'}]
ROWS += [{"id": "1/2", "text": "'@who: гребля 😱"}]
ANSWERS = {row["id"]: ["fake", "real"][n % 2] for n, row in enumerate(ROWS) if n < 4 or n > 19}


def opened(posts, run_dir="run", **options):
    return ActiveLearner(KernelDetector(None), Table(posts, **{"classes": "fake,real"} | options), run_dir=run_dir)


def download(learner, name=CSV):
    learner.scores()
    return shutil.copy(write_scores(learner.run.folder.path, learner.run.ledger, name), f"download{Path(name).suffix}")


def answers_in(path):
    rows = Table(path).table.contents.rows
    return dict(zip(rows["name"], zip(rows["text"], rows["label"], strict=True), strict=True))


EXPECTED = {row["id"]: (row["text"], ANSWERS.get(row["id"], "")) for row in ROWS}


@pytest.mark.parametrize("name", [CSV, WORKBOOK])
def test_the_download_gives_back_every_id_text_and_answer(name):
    learner = opened(write_rows(Path("posts.csv"), ROWS))
    learner.teach(ANSWERS | {ROWS[9]["id"]: None})
    path = download(learner, name)
    assert answers_in(path) == EXPECTED
    assert len(Table("posts.csv", source=path).table.earlier.posts) == len(ANSWERS)
    assert opened(path).scores().equals(learner.scores())


def test_the_download_has_new_finds_first_and_marks_skipped_and_later_rows():
    learner = opened(FAULTS / "download-leaves-label-empty.csv")
    ids = learner.query(5).index
    learner.teach(dict(zip(ids, ["fake", "real", "fake", "real", None], strict=True)))
    learner.add(pd.DataFrame({"Message": ["A later post about the dam"]}))
    rows = read_rows(download(learner))
    assert list(rows[0]) == ["text", "label", "predicted", "p_fake", "p_real", "status", "arrival"]
    assert [row["label"] for row in rows] == [""] * 7 + ["fake", "fake", "real", "real"]
    scores = [float(row["p_fake"]) for row in rows[:7]]
    assert sorted(scores, reverse=True) == scores
    assert [row["text"] for row in rows if row["status"] == "skipped"] == [learner.data.posts["text"][ids[4]]]
    assert [row["text"] for row in rows if row["arrival"] == "1"] == ["A later post about the dam"]


@pytest.mark.parametrize(("mark", "number", "decimal"), [(";", "1,5", ","), (";", "1.5", "."), ("\t", "1.5", ".")])
def test_the_download_has_commas_unless_its_table_has_semicolons(mark, number, decimal):
    write_rows(
        Path("posts.csv"), [row | {"reach": number, "label": "sport"} | {"verdict": ""} for row in ROWS], delimiter=mark
    )
    learner = opened("posts.csv", label="verdict")
    learner.teach(ANSWERS)
    scores = pd.read_csv(download(learner), sep=mark.replace("\t", ","), decimal=decimal)
    assert (scores["p_fake"].dtype, set(scores["reach"]), set(scores["input_label"])) == (float, {1.5}, {"sport"})
    assert answers_in("download.csv") == EXPECTED


@pytest.mark.parametrize("name", ["Zeeschuimer retweet", "version 1.1", "Mastodon boost", "Telegram"])
def test_the_download_of_an_export_reads_as_the_export_did(name):
    lines, id_, _ = EXPORTS[name]
    Path("a.json").write_text("\n".join(map(json.dumps, lines)))
    learner = opened(["a.json", write_rows(Path("b.csv"), [{"id": "b", "Body": "Other words"}])])
    learner.teach({id_: "fake", "b": "real"})
    rows = Table(download(learner)).table.contents.rows.set_index("name")
    assert rows.loc[id_, ["text", "label", "author"]].tolist() == [TEXT, "fake", "ann"]
    assert rows.loc["b", ["text", "label"]].tolist() == ["Other words", "real"]


@pytest.mark.skipif(not os.environ.get("LIBREOFFICE"), reason="set LIBREOFFICE to its program, such as soffice")
@pytest.mark.parametrize(("locale", "code", "mark"), [("en-US", 1033, ","), ("uk-UA", 1058, ";")])
def test_a_download_that_libreoffice_saved_again_gives_back_every_id_and_answer(tmp_path, locale, code, mark):
    learner = opened(write_rows(Path("posts.csv"), ROWS, delimiter=mark))
    learner.teach(ANSWERS)
    Path("profile/user").mkdir(parents=True)
    Path("profile/user/registrymodifications.xcu").write_text(
        '<oor:items xmlns:oor="http://openoffice.org/2001/registry"><item oor:path="/org.openoffice.Setup/L10N">'
        f'<prop oor:name="ooSetupSystemLocale"><value>{locale}</value></prop></item></oor:items>'
    )
    program = [os.environ["LIBREOFFICE"], f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless"]
    as_csv = f"Text - txt - csv (StarCalc):{ord(mark)},34,76,1,,{code}"
    for name in (CSV, WORKBOOK):
        opening = [f"--infilter={as_csv},false,true"] if name == CSV else []
        for kind in (f"csv:{as_csv}", "xlsx", "ods", "xls"):
            subprocess.run(
                [*program, *opening, "--convert-to", kind, "--outdir", name + "-", download(learner, name)], check=True
            )
            assert answers_in(f"{name}-/download.{kind.partition(':')[0]}") == EXPECTED
        assert ("0," in str(pd.read_csv(f"{name}-/download.csv", sep=mark)["p_fake"][0])) == (mark == ";")


def test_a_download_with_new_answers_is_taken_from_the_batches_though_its_table_has_no_ids(lightning, quick):
    rows = [{"tweet": row["text"], "labels": row["label"] * (n < 9)} for n, row in enumerate(table_rows(20))]
    arguments = quick("table", "--data.path", write_rows(Path("posts.csv"), rows), "--model.encoder", "null")
    assert "CSV. Columns used: tweet as text, labels as label" in lightning("fit", *arguments).out
    first, *others = read_rows("run/scores.csv")
    write_rows(Path("run/batches/ann.csv"), [first | {"label": "real"}, *others])
    assert "Took 1 new answers" in lightning("fit", *arguments).out
    assert {row["tweet"]: row["label"] for row in read_rows("run/scores.csv")}[first["tweet"]] == "real"


def test_predict_keeps_the_types_of_json_and_the_apostrophes_of_a_text(lightning):
    learner = opened(pd.DataFrame(ROWS))
    learner.teach(ANSWERS)
    learner.scores()
    record = {
        "id": 552783238415265793,
        "body": "The dam",
        "n": 1.0,
        "ok": True,
        "tags": ["a"],
        "by": {"a": None},
        "x": None,
    }
    Path("a.json").write_text(json.dumps([record]))
    for options in ([], ["--sort"]):
        out = lightning("predict", "--run_dir", "run", "--input", "a.json", "--output", "b.jsonl", *options).out
        assert Path("b.jsonl").read_text().startswith(json.dumps(record)[:-1])
        assert "Read JSON. Columns used: id, body as text." in out
    files = [FAULTS / "apostrophe-stripped.csv", FAULTS / "no-header.tsv"]
    lightning("predict", "--run_dir", "run", "--input", *files, "--output", "b.xlsx")
    texts = Table("b.xlsx").table.contents.rows["text"].tolist()
    assert (len(texts), texts[:2]) == (12, ["''Safe'' water is a lie", "'@millbrook the dam has burst'"])


def test_a_run_remembers_its_encoding_for_files_that_are_not_unicode(lightning, quick):
    def save(encoding):
        Path("posts.csv").write_bytes("text,label\nТак,fake\nНі,real\nЩо,".encode(encoding))

    arguments = quick("table", "--data.path", "posts.csv", "--model.encoder", "null", run_dir=None)
    for encoding, options in (("cp1251", ["--data.encoding", "cp1251"]), ("utf-8", []), ("cp1251", [])):
        save(encoding)
        lightning("fit", *arguments, *options)
        [run] = Path("runs").iterdir()
        lightning("predict", "--run_dir", run, "--input", "posts.csv", "--output", "out.csv")
        for path in (run / "scores.csv", "out.csv"):
            assert sorted(row["text"] for row in read_rows(path)) == ["Ні", "Так", "Що"]
    assert opened("posts.csv", run).data.posts["text"].isin(["Ні", "Так", "Що"]).all()


@pytest.mark.parametrize(
    "name",
    [
        "apostrophe-stripped.csv",
        "json-text-in-pieces.json",
        "json-truncated-tweets.jsonl",
        "xlsx-x000D.xlsx",
        "retweets.jsonl",
        "verdicts.csv",
        "code-page.csv",
    ],
)
def test_released_answers_stay_with_posts_that_now_read_as_other_text(name):
    unpack_released("format-3-texts")
    texts = Table(name).table.contents.rows["text"].tolist()
    for _ in range(2):
        learner = opened(name, f"runs/{name}", classes=None)
        rows = list(learner.run.ledger.posts.rows())
        assert [learner.data.posts["text"][row.post] for row in rows] == texts
        assert [learner.run.questions.labels[row.post] for row in rows] == [
            ["fake", "real"][n % 2] for n in range(len(texts))
        ]
        assert len(learner.data.posts) == len(texts)


def test_a_column_that_is_now_recognised_does_not_turn_a_persons_run_into_a_simulation(lightning, quick):
    unpack_released("format-3-texts")
    run = Path("runs/verdicts.csv").rename(folder_for_table(["verdicts.csv"], Path("runs")))
    out = lightning("fit", *quick("table", "--data.path", "verdicts.csv", "--model.encoder", "null", run_dir=None)).out
    assert "The column verdict is not used" in out
    assert [row["label"] for row in read_rows(run / "scores.csv")] == ["fake"] * 5 + ["real"] * 5


def test_fit_takes_several_files_and_columns_by_number(lightning, quick):
    shutil.copy(FAULTS / "no-header.tsv", "a.tsv")
    Path("b.tsv").write_text("".join(f"{row['id']}\t\t{row['text']}\n" for row in ROWS[:5]), encoding="utf-8")
    columns = ["--data.text", 3, "--data.label", 2, "--model.encoder", "null"]
    assert "15 pool" in lightning("fit", *quick("table", "--data.path", "[a.tsv, b.tsv]", *columns)).out
    assert list(pd.read_csv("run/scores.csv"))[:4] == ["column 1", "label", "text", "predicted"]
    predict = ["predict", "--run_dir", "run", "--input", FAULTS / "time-zone-name.csv", "--output"]
    assert "Columns used: text, label, time" in lightning(*predict, "out.csv").out
    assert "input of the run" in lightning(*predict, "b.tsv", status=2).err


def test_a_released_folder_of_doccanos_lists_keeps_its_labels_and_loses_the_empty_ones():
    unpack_released("format-3-texts")
    learner = opened("doccano.jsonl", "runs/doccano.jsonl", classes=None)
    assert learner.answers["label"].value_counts().to_dict() == {'["fake"]': 4, '["real"]': 3}
