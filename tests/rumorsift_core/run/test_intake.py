"""A run knows its rows again when a better reader gives them other texts, and only then."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from rumorsift_core.reading import layout, platforms
from rumorsift_core.reading.platforms import Platform
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.run import Run
from rumorsift_core.run.table import PostsTable
from rumorsift_core.storage import LEDGER
from tests.support import unpack_released

pytestmark = pytest.mark.quick

DAM = {"title": "News of the dam", "body": "It has burst, they say", "forum": "flood"}
ROAD = {"title": "News of the road", "body": "The council has opened it", "forum": "flood"}
JOINED = {"News of the dam: It has burst, they say": "fake", "News of the road: The council has opened it": "real"}
FIRST_ID = 552783238415265793


def save(*records):
    Path("posts.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))


def take(path="posts.jsonl", folder="run", answers=None, **settings):
    """Open a run with a table, and return each post's label or None by its text, and how many rows there are."""
    with closing(Run(RunFolder(Path(folder)))) as run:
        run.hold_table(PostsTable.of({"path": path, "classes": "fake,real"} | settings), seed=0, with_source=False)
        if answers:
            ids = [row.id for row in run.ledger.posts.rows()]
            run.teach(dict(zip(ids, answers, strict=False)), "ann", blind=False)
        labels = run.ledger.answers.labels()
        return {post.text: labels.get(post.id) for post in run.ledger.posts.all()}, run.ledger.posts.row_count()


def title_and_body(post):
    return ": ".join(post[name] for name in ("title", "body") if post.get(name))


@pytest.fixture
def learn_platform(monkeypatch):
    def learn(sign="title forum", **columns):
        platform = Platform("A forum", [sign], {"text": title_and_body} | columns, replaces=("id", "text"))
        monkeypatch.setattr(platforms, "PLATFORMS", (platform, *platforms.PLATFORMS))

    return learn


@pytest.mark.parametrize("ids", [(None, None), (1, 2), ("t3_a", "t3_b")])
@pytest.mark.parametrize("new_id", [lambda post: post["id"], lambda post: f"forum/{post['id']}/{len(post['body'])}"])
def test_a_plain_table_that_becomes_a_platforms_keeps_its_answers(learn_platform, ids, new_id):
    save(DAM | {"id": ids[0]}, ROAD | {"id": ids[1]})
    take(answers=["fake", "real"])
    learn_platform(id=new_id, author=lambda post: "A new column")
    for _ in range(2):
        assert take() == (JOINED, 2)


def test_rows_are_known_though_they_were_also_sorted_renumbered_and_given_other_columns(learn_platform):
    save(DAM | {"id": 1, "likes": 5}, ROAD | {"id": 2, "likes": 0})
    take(answers=["fake", "real"])
    learn_platform()
    save(ROAD | {"id": 1, "likes": 7, "thread": "The great flood"}, DAM | {"id": 2, "thread": "The great flood"})
    assert take() == (JOINED, 2)


def test_nested_replies_become_rows_beside_their_post():
    save(DAM | {"replies": [{"body": "No, it has not"}]}, ROAD)
    labels, _ = take(answers=["fake", "real"], replies="none")
    assert take() == (labels | {"No, it has not": None}, 3)


def test_a_post_keeps_its_answer_when_it_gains_its_title_and_when_it_loses_it():
    save(DAM, ROAD)
    bodies = take(answers=["fake", "real"], text="body")
    assert take() == ({text.replace(": ", "\n\n"): label for text, label in JOINED.items()}, 2)
    assert take(text="body") == bodies


def test_copies_that_now_read_as_several_texts_become_several_posts(learn_platform):
    save(DAM | {"body": "It was removed"}, ROAD | {"body": "It was removed"}, DAM | {"body": ""})
    take(answers=["fake"])
    learn_platform()
    expected = {
        "News of the dam: It was removed": "fake",
        "News of the road: It was removed": None,
        "News of the dam": None,
    }
    for _ in range(2):
        assert take() == (expected, 3)


def test_a_text_takes_its_new_spacing(learn_platform):
    save(DAM, ROAD)
    take(answers=["fake", "real"])
    learn_platform(text=lambda post: post["body"].replace(", ", ",\n"))
    assert take() == ({"It has burst,\nthey say": "fake", ROAD["body"]: "real"}, 2)


def test_a_post_within_an_object_is_known_by_its_platforms_id(learn_platform):
    save({"uri": "at://ann/1", "record": {"text": "It has burst", "warning": "Floods"}})
    take(answers=["fake"])
    learn_platform("uri record.text", id=lambda post: post["uri"], text=lambda post: " ".join(post["record"].values()))
    assert take() == ({"It has burst Floods": "fake"}, 1)


def test_a_post_within_an_object_that_is_rewritten_is_a_new_post(learn_platform):
    learn_platform("uri record.text", id=lambda post: post["uri"], text=lambda post: post["record"]["text"])
    save({"uri": "at://ann/1", "record": {"text": "The dam has burst, run now"}})
    take(answers=["fake"])
    save({"uri": "at://ann/1", "record": {"text": "Correction: everything is safe"}})
    assert take() == ({"The dam has burst, run now": "fake", "Correction: everything is safe": None}, 2)


@pytest.mark.parametrize("column", ["name", "place"])
def test_naming_the_wrong_column_once_changes_no_text_and_no_label(column):
    save(
        {"id": "a", "text": "A fire in New York", "name": "Ann Lee", "place": "New York"},
        {"id": "b", "text": "New York is calm", "name": "Bob Ray", "place": "New York", "label": "real"},
    )
    posts, _ = take()
    take(text=column)
    later_posts, _ = take()
    assert later_posts.items() >= posts.items()


def test_a_text_comes_back_when_its_reading_does(learn_platform):
    learn_platform()
    save(DAM | {"text": "It has"}, ROAD | {"text": "The council"})
    take(answers=["fake", "real"])
    assert take(text="text") == ({"It has": "fake", "The council": "real"}, 2)
    assert take() == (JOINED, 2)


@pytest.mark.parametrize("id_", [None, 1, FIRST_ID])
@pytest.mark.parametrize("edit", [{"title": "This is all a hoax, so do not believe it"}, {"body": "All is well"}])
def test_a_rewritten_row_is_a_new_post(learn_platform, id_, edit):
    learn_platform()
    save(DAM | {"id": id_})
    take(answers=["fake"])
    save(DAM | {"id": id_} | edit)
    assert take() == ({title_and_body(DAM): "fake", title_and_body(DAM | edit): None}, 2)


@pytest.mark.parametrize(("ids", "cut_text"), [((1, 1), ""), ((FIRST_ID, FIRST_ID + 1), "RT @ann: They say…")])
def test_the_next_exports_retweet_is_another_post_though_it_looks_alike(ids, cut_text):
    def retweet(id_, text):
        return {"id": id_, "text": cut_text, "search": "the flood", "retweeted_status": {"id": 5, "text": text}}

    save(retweet(ids[0], "They say that it has burst"))
    take(answers=["fake"])
    save(retweet(ids[1], "They say nothing of any road"))
    assert take() == ({"They say that it has burst": "fake", "They say nothing of any road": None}, 2)


@pytest.mark.parametrize("name", ["format-3-person", "format-4-person"])
def test_an_upgraded_folders_rows_are_known_to_a_better_reader(monkeypatch, name):
    [folder] = unpack_released(name)
    with closing(Run(RunFolder(folder))) as run:
        labels = run.ledger.answers.labels()
        before = {post.text: labels.get(post.id) for post in run.ledger.posts.all()}
        row_count = run.ledger.posts.row_count()
    monkeypatch.setattr(layout, "joined", lambda text: f"A warning: {text}")
    after, new_row_count = take("posts.csv", folder)
    assert any(text.startswith("A warning") and label for text, label in after.items())
    assert {text.removeprefix("A warning: "): label for text, label in after.items()} == before
    assert new_row_count == row_count


def test_an_upgraded_folders_mapped_row_is_known_by_its_platforms_id(learn_platform):
    [folder] = unpack_released("format-4-person")
    with closing(sqlite3.connect(folder / LEDGER)) as ledger, ledger:
        [post] = ledger.execute("SELECT id FROM labels WHERE action = 'label' ORDER BY entry DESC").fetchone()
        ledger.execute("UPDATE rows SET given = 't3_a' WHERE id = ?", [post])
        [text] = ledger.execute("SELECT text FROM posts WHERE id = ?", [post]).fetchone()
    learn_platform()
    record = DAM | {"id": "t3_a", "body": text}
    save(record)
    labels, _ = take(folder=folder)
    assert labels[title_and_body(record)]
