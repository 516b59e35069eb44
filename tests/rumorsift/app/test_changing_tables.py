"""Tables that gain copies of their posts, and followed files that are damaged."""

import json
from pathlib import Path

import pandas as pd
import pytest

from rumorsift import ActiveLearner, KernelDetector, Table
from rumorsift.app.server.following import Following
from rumorsift.app.server.table_notes import TableNotes
from rumorsift_core.errors import InputError
from rumorsift_core.run.download import write_scores
from rumorsift_core.run.table import PostsTable
from tests.support import read_rows, write_rows

pytestmark = pytest.mark.quick

DAM = "The dam has burst"
AID = "Blankets are at the library"


def opened(**options):
    table = Table("posts", language="en", **options)
    return ActiveLearner(KernelDetector(None), table, run_dir="run", say=lambda _: None)


def followed(name):
    return Following(PostsTable.of({"path": name})).read()


def times(learner):
    return {post.text: post.time for post in learner.run.ledger.posts.all()}


@pytest.mark.parametrize("has_ids", [True, False])
def test_a_post_keeps_its_earliest_time_and_only_the_new_copy_is_late(has_ids):
    def save(name, *rows):
        names = ("id", "text", "time", "label")
        write_rows(
            Path("posts", name), [dict(zip(names, row, strict=True)) | ({} if has_ids else {"id": ""}) for row in rows]
        )

    save("m.csv", ("5", DAM, "2024-03-01 09:00", "fake"), ("6", AID, "2024-03-01 10:00", "real"))
    revision = opened().run.ledger.revision
    save("a.csv", ("1", DAM, "2024-03-02 08:00", ""))
    learner = opened()
    assert (times(learner)[DAM], learner.run.ledger.revision) == ("2024-03-01 09:00", revision)
    learner.refit()
    rows = read_rows(write_scores(Path("run"), learner.run.ledger))
    assert {row["time"]: row["arrival"] for row in rows if row["text"] == DAM} == {
        "2024-03-01 09:00": "0",
        "2024-03-02 08:00": "1",
    }

    save("m.csv", ("5", DAM, "2024-03-01 09:00", "fake"), ("6", AID, "2024-03-01 11:30", "real"))
    assert times(opened())[AID] == "2024-03-01 11:30"  # a correction
    save("z.csv", ("9", DAM, "1 Mar 2024 07:00", ""))
    assert times(opened())[DAM] == "1 Mar 2024 07:00"


def test_the_earliest_time_outlasts_its_file():
    rows = [{"id": "1", "text": DAM, "time": "2024-03-02 08:00"}, {"id": "2", "text": DAM, "time": "2024-03-01 09:00"}]
    write_rows(Path("posts/a.csv"), rows)
    assert times(opened()) == {DAM: "2024-03-01 09:00"}
    write_rows(Path("posts/a.csv"), rows[:1])
    assert times(opened()) == {DAM: "2024-03-01 09:00"}


def test_a_run_keeps_its_positive_class_for_an_export_with_no_labels():
    write_rows(Path("posts/a.csv"), [{"text": DAM, "label": "misleading"}, {"text": AID, "label": "accurate"}])
    opened(positive="misleading")
    write_rows(Path("posts/a.csv"), [{"text": "The zoo is flooded"}])
    assert "p_misleading" in opened(positive="misleading").scores()


def record(text, **options):
    return json.dumps({"text": text, "more": [{"text": "inner"}]}, ensure_ascii=False, **options).encode() + b"\n"


FIRST = "Дамба тріснула"
LAST = "Міст закрито"


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("a.jsonl", b'xt": "a cut start"}\n' + record(FIRST) + record(LAST), "not valid: line 1."),
        ("a.jsonl", record(FIRST) + b'{"id": 1, "x":\n' + record(LAST), "not valid: line 2."),
        ("a.jsonl", record(FIRST) + b"null\n[INFO] started\n" + record(LAST), "not an object: line 2."),
        ("a.jsonl", record(FIRST) + b'[{"text": "cu\n' + record(LAST), "not valid: line 2."),
        ("a.jsonl", record(FIRST) + record(FIRST)[:11] + b"\n" + record(LAST), "not valid: line 2."),
        ("a.jsonl", record(FIRST) + bytes(40) + b"\n" + record(LAST), "not valid: line 2."),
        ("a.jsonl", record(FIRST) + b'{"text": "caf\xe9"}\n' + record(LAST), "not in utf-8: line 2."),
        ("a.json", record(FIRST) + b"{oops\n" + record(LAST), "not valid: line 2."),
        ("a.jsonl", record(FIRST) + record("x", indent=1)[:-3] + b",\n" + record(LAST), "line 2, 3, 4, 5, 6 and more."),
        ("a.tsv", f"id\ttext\n1\t{FIRST}\n2\n3\t{LAST}\n".encode(), "wrong number of fields: line 3."),
        ("a.csv", f"id,text\n1,{FIRST}\n".encode() + b"2,\xd0\n" + f"3,{LAST}\n".encode(), "not in utf-8: line 3."),
        (
            "a.csv",
            f'text,x\n{FIRST},\n"He said "no" to\nit and\nleft",\n{LAST},\n'.encode(),
            "unmatched: line 3, 4, 5.",
        ),
        ("a.csv", f'text,x\n{FIRST},\n"A\n'.encode() + b'\xd0\nB",\n' + f"{LAST},\n".encode(), "utf-8: line 3."),
        ("a.csv", f"text,x\n{FIRST},\nOne, two,\nA, b,\nC, d,\n{LAST},\n".encode(), "fields: line 3, 4, 5."),
        ("a.csv", f'text,x\n{FIRST},\n"A "b" c\nWell, odd\nd",\n{LAST},\n'.encode(), "unmatched: line 3, 4, 5."),
        ("a.csv", f'text,x\n{FIRST},\n"A "b" c\nSo, a\nNo, b\nOh, c\nAh, d\ne",\n{LAST},\n'.encode(), "line 3, 4, 5"),
        ("a.csv", f'text,x\n{FIRST},\n"A "b" c\n"{LAST}",\n'.encode(), "unmatched: line 3."),
    ],
    ids=range(17),
)
def test_a_broken_line_is_refused_unless_its_file_is_followed(name, content, named):
    Path(name).write_bytes(content)
    with pytest.raises(InputError):
        Table(name).read(with_source=False)
    contents = followed(name).contents
    assert contents.rows["text"].tolist() == [FIRST, LAST]
    assert named in " ".join(contents.corpus.notes)


@pytest.mark.parametrize("closing", ['The crack is now 12"', '", and so on"'])
@pytest.mark.parametrize("count", [1, 3, 38])
def test_a_broken_line_takes_no_rows_with_it_though_a_later_one_could_close_its_text(closing, count):
    rows = "".join(f"{n},Good post {n}\n" for n in range(2, 2 + count))
    Path("a.csv").write_text(f'id,text\n0,First post\n1,"A "b" c\n{rows}40,{closing}\n41,Last post\n')
    assert len(followed("a.csv").contents.rows) == count + 3


def test_a_followed_table_whose_commas_are_never_quoted_is_refused():
    Path("a.csv").write_text("id,text\n" + "".join(f"{n},Post {n}{', or so' * (n % 2)}\n" for n in range(30)))
    with pytest.raises(InputError, match="line 3: 3 fields"):
        followed("a.csv")


def test_a_side_file_does_not_stand_in_for_a_followed_file_that_is_broken():
    Path("posts").mkdir()
    Path("posts/README.txt").write_text("These are the storm's posts.\nAsk the desk.\n")
    Path("posts/export.json").write_text('{"messages": [\n {"text": "The dam"},\n {"te')
    with pytest.raises(InputError, match=r"export\.json, line 3"):
        followed("posts")


def test_following_leaves_the_table_that_it_is_given_as_it_is():
    Path("a.jsonl").write_bytes(record(FIRST) + b"{oops\n" + record(LAST))
    table = PostsTable.of({"path": "a.jsonl"})
    assert len(Following(table).read().contents.rows) == 2
    with pytest.raises(InputError):
        assert table.contents


def test_the_notes_count_the_copies_in_appended_lines():
    def contents(*texts):
        return PostsTable.of({"path": pd.DataFrame({"text": texts})}).contents

    notes = TableNotes(contents(DAM, AID))
    notes.extend(contents(DAM, FIRST, FIRST), "a.jsonl", lines_before=2)
    notes.extend(contents(FIRST, LAST), "a.jsonl", lines_before=5)
    assert "There are 4 posts." in notes.sentences
    assert notes.sentences[-1].startswith("3 rows repeat")


def test_read_names_the_files_that_are_not_tables(lightning):
    write_rows(Path("posts/a.csv"), [{"text": DAM}])
    Path("posts/photos").mkdir()
    Path("posts/photos/dam.jpg").touch()
    Path("posts/.DS_Store").touch()
    assert f"Left out 1 file that is not a table: {Path('posts/photos/dam.jpg')}." in lightning("read", "posts").out
