"""A page that begins with no file, and the posts that people drop or paste on any page."""

import gzip
import io
import json
import shutil
import socket
import sqlite3
import threading
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from rumorsift.app.server import adding
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.opening import look_up
from rumorsift_core.run.run import Run
from tests.llm_server import LLMServer
from tests.pages import label_next, status, status_when
from tests.rumorsift.app.test_llm_thread import asking, log_what_is_said, replied
from tests.support import (
    contents,
    eventually,
    fork_the_learner,
    serving,
    start_no_learner,
    table_rows,
    write_rows,
)

LABEL = ["label", "--run_dir", "run", "--model.encoder", "null"]
BYTES = {"Content-Type": "application/octet-stream"}
ROWS = table_rows(40, labelled=False)


def as_csv(rows):
    return pd.DataFrame(rows).to_csv(index=False).encode()


def as_zip(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def drop(client, content, name="export.csv"):
    return client.post("/api/drop", params={"name": name, "run": status(client)["run"]}, content=content, headers=BYTES)


def paste(client, text, url=""):
    body = json.dumps({"tab": "a", "run": status(client)["run"], "text": text, "url": url})
    return client.post("/api/tip", content=body, headers={"Content-Type": "application/json"})


def stored_rows():
    return look_up(RunFolder("run"), lambda ledger: list(ledger.posts.rows()))


def classes(client):
    return dict(status(client)["classes"])


def without_a_learner(*options):
    return serving([*LABEL, *options], prepare=[start_no_learner])


def test_the_command_alone_opens_an_empty_page_and_later_goes_on_with_it():
    with serving(["label"], prepare=[start_no_learner]) as (client, _):
        assert (status(client)["posts"], list(classes(client))) == (0, ["misinformation", "other"])
        assert drop(client, as_csv(ROWS)).json() == {"words": "Added 40 posts from export.csv.", "added": 40}
    assert Path("runs/desk/labels.sqlite").exists()
    with serving(["label"], prepare=[start_no_learner]) as (client, _):
        assert status(client)["posts"] == 40
        assert drop(client, as_csv(ROWS)).json()["added"] == 0


def test_a_mistyped_file_makes_nothing(lightning):
    assert "psots.csv does not exist" in lightning("label", "psots.csv", status=2).err
    assert not Path("runs").exists()


@pytest.mark.parametrize("options", [[], ["--data.source", "old.csv"]])
def test_an_empty_page_answers_everything_and_works_once_posts_come(options):
    write_rows(Path("old.csv"), table_rows(60)[40:])
    with serving([*LABEL, *options], prepare=[fork_the_learner]) as (client, _):
        status_when(client, lambda now: not now["model"])
        assert client.post("/api/next", json={"tab": "a"}).json() == {"post": None}
        for path in ("stories", "history", "disputes", "search?words=dam", "meaning?words=dam"):
            client.get(f"/api/{path}").raise_for_status()
        for path in ("doubts", "differences"):
            assert client.get(f"/api/{path}").status_code in (200, 400)
        for path in ("scores.csv", "scores.xlsx", "briefing.html"):
            assert "no posts yet" in client.get(path).text

        paste(client, "The dam has burst")
        assert "The dam has burst" in client.get("/briefing.html").raise_for_status().text
        drop(client, as_csv(table_rows(20) + ROWS[20:]))
        assert client.get("/scores.csv").text.count(",scored") == 21
        assert not status(client)["model"]


def test_labels_bring_their_classes_only_while_the_run_has_none_of_its_own():
    with without_a_learner() as (client, _):
        drop(client, as_csv(table_rows(20)))
        assert (list(classes(client)), status(client)["labelled"]) == (["fake", "real"], 20)
        assert not any("'misinformation' is taken" in note for note in status(client)["notes"])
        refusal = drop(client, b"text,label\nThe dam has burst,spam\n")
        assert refusal.text == "export.csv, line 2: the label 'spam' is not one of fake, real"
    with without_a_learner("--run_dir", "named", "--data.classes", "misinformation,other") as (client, _):
        assert "is not one of misinformation, other" in drop(client, as_csv(table_rows(20))).text


def test_each_format_is_read_and_what_is_left_out_is_told():
    pd.DataFrame(ROWS[:5]).to_excel("book.xlsx", index=False)
    lines = "".join(json.dumps(row) + "\n" for row in ROWS[10:15])
    files = {
        "book.xlsx": Path("book.xlsx").read_bytes(),
        "../../up.parquet": pd.DataFrame(ROWS[5:10]).to_parquet(),
        "feed.jsonl.gz": gzip.compress(f"{lines}not JSON\n".encode()),
        "all.zip": as_zip(
            {
                "a/posts.csv": as_csv(ROWS[15:18]),
                "b.csv": as_csv(ROWS[18:20]),
                "dam.jpg": b"0",
                "__MACOSX/dam.jpg": b"0",
                ".git/config": b"0",
            }
        ),
    }
    with without_a_learner() as (client, _):
        replies = [drop(client, content, name).json() for name, content in files.items()]
        assert [reply["added"] for reply in replies] == [5, 5, 5, 5]
        assert replies[3]["words"] == "Added 5 posts from all.zip. Left out 1 file that is not a table: dam.jpg."
        notes = status(client)["notes"]
        assert "feed.jsonl.gz: Left out 1 row with JSON that is not valid: line 6." in notes
        assert any(note.startswith("book.xlsx: ") and "Columns used: id, text" in note for note in notes)


def test_a_bad_file_gets_one_line_with_its_name_and_changes_nothing():
    files = {"a.csv": b"", "b.zip": b"PK", "c.zip": as_zip({"dam.jpg": b"0"}), "d.xlsx": b"no", "e.csv": b"id,n\n1,2\n"}
    with without_a_learner() as (client, _):
        before = contents()
        for name, content in files.items():
            reply = drop(client, content, name)
            assert (reply.status_code, reply.text.split()[0]) == (400, name)
        assert contents() == before


def test_dropped_posts_stay_beside_a_followed_table_whose_ids_they_share():
    own, dropped = (
        [{"id": n, column: row["text"]} for n, row in enumerate(rows)]
        for column, rows in (("words", ROWS[:11]), ("text", ROWS[20:30]))
    )
    write_rows(Path("posts.csv"), own[:10])
    with without_a_learner("posts.csv", "--data.text", "words") as (client, _):
        assert [drop(client, as_csv(dropped)).json()["added"] for _ in range(2)] == [10, 0]
        write_rows(Path("posts.csv"), own)
        status_when(client, lambda now: now["posts"] == 21)
    with serving(["label", "run"], prepare=[start_no_learner]) as (client, _):
        assert drop(client, as_csv(dropped)).json()["added"] == 0
    texts = look_up(RunFolder("run"), lambda ledger: {post.text for post in ledger.posts.all()})
    assert texts == {row["text"] for row in ROWS[:11] + ROWS[20:30]}
    assert len({row.id for row in stored_rows()}) == len(stored_rows()) == 21


def read_for_ever():
    def stuck(table):
        Path("reading").touch()
        threading.Event().wait()

    adding._read = stuck


def send_headers(client, path, content_type, length):
    """Return a connection on which only the start of a request has been sent."""
    address = client.base_url
    connection = socket.create_connection((address.host, address.port), timeout=30)
    headers = f"Host: 127.0.0.1\r\nContent-Type: {content_type}\r\nContent-Length: {length}"
    connection.sendall(f"POST {address.path}{path} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
    return connection


def test_answers_are_saved_while_a_file_is_read_and_a_kill_leaves_none_of_it(tmp_path):
    content = b"text\n" + b"An unheard-of rumour\n" * 1000
    with serving(LABEL, prepare=[start_no_learner, read_for_ever]) as (client, _):
        paste(client, "The dam has burst")
        path = f"api/drop?name=a.csv&run={status(client)['run']}"
        with send_headers(client, path, BYTES["Content-Type"], len(content)) as connection:
            connection.sendall(content)
            eventually(Path("reading").exists)
            label_next(client, "other")
    assert not any(b"unheard-of" in content for content in contents(tmp_path).values())


def test_too_much_is_refused_unread_and_so_is_what_another_site_could_send():
    with without_a_learner() as (client, _):
        limits = status(client)["limits"]
        for path, kind in (("api/drop", BYTES["Content-Type"]), ("api/tip", "application/json")):
            with send_headers(client, path, kind, limits["drop"] + 1) as connection, connection.makefile() as reply:
                assert "403" in reply.readline()
        assert "at most 100,000 characters" in paste(client, "a" * (limits["tip"] + 1)).text

        query = {"name": "a.csv", "run": status(client)["run"]}
        for headers in ({"Content-Type": "text/plain"}, {}, BYTES | {"Origin": "http://evil.test"}):
            assert client.post("/api/drop", params=query, content=as_csv(ROWS), headers=headers).status_code == 403
        assert client.post("/api/next", content='{"tab": "a"}', headers=BYTES).status_code == 403
        stale = client.post("/api/drop", params=query | {"run": "old"}, content=as_csv(ROWS), headers=BYTES)
        assert "reload" in stale.text
        assert status(client)["posts"] == 0
        assert paste(client, "🌊" * limits["tip"]).json()["added"] == 1


def test_a_tip_is_one_post_with_a_time_and_no_author_and_a_second_is_a_copy():
    text = 'Forwarded:\n\n"The dam, they say,\nhas burst"'
    with without_a_learner("--who", "ann") as (client, _):
        first = paste(client, text, "https://tips.example/1").json()
        post = client.post("/api/next", json={"tab": "a"}).json()["post"]
        assert (post["id"], post["text"]) == (first["id"], text)
        assert (post["about"]["url"], post["about"]["author"]) == ("https://tips.example/1", "")
        assert "UTC" in post["about"]["time"]

        second = paste(client, text.upper()).json()
        assert (first["added"], second["added"], second["id"]) == (1, 0, first["id"])
        assert [row.post for row in stored_rows()] == [first["id"]] * 2
        assert paste(client, " \n").text == "The tip has no text"
        assert paste(client, "Half an emoji \ud83c").json()["added"] == 1


def test_the_command_says_that_added_posts_go_to_the_llm_and_they_do():
    with LLMServer(lambda text: "fake") as server:
        command = [*LABEL, *asking(server), "--llm.classes", '{"fake": "a false claim", "real": "anything else"}']
        with serving(command, prepare=[fork_the_learner, log_what_is_said]) as (client, _):
            assert "Posts that are added on the page will go to 127.0.0.1" in Path("said.txt").read_text()
            replied(client, 0)
            drop(client, as_csv(ROWS[:3]))
            replied(client, 3)


def test_the_encoder_changes_when_an_export_is_in_another_language_than_the_first_tip(encoder):
    encoders = [str(shutil.copytree(encoder, Path(name).absolute())) for name in ("english", "multilingual")]
    command = ["label", "--run_dir", "run", "--model.auto_encoders", json.dumps(encoders)]
    rows = [{"text": f"Кажуть, що дамбу номер {n} прорвало", "label": ("fake", "real")[n % 2]} for n in range(20)]

    def stories_encoder():
        return look_up(RunFolder("run"), lambda ledger: ledger.story_encoder and ledger.story_encoder.name)

    with serving(command, prepare=[fork_the_learner]) as (client, _):
        paste(client, "They say that the dam has burst, and that the town is under water")
        eventually(lambda: stories_encoder() == encoders[0], 30)
        drop(client, as_csv(rows))
        eventually(lambda: stories_encoder() == encoders[1], 30)
        client.get("/scores.csv").raise_for_status()
    assert look_up(RunFolder("run"), lambda ledger: ledger.model.init_args["encoder"]) == encoders[1]


def hold_the_ledger_for_a_moment():
    """A step after which another connection is writing whenever posts are added, as the worker's often is."""
    add = Run.add

    def contended(self, table, kind):
        other = sqlite3.connect(self.ledger.path, check_same_thread=False)
        other.execute("BEGIN IMMEDIATE")
        threading.Timer(0.5, other.close).start()
        return add(self, table, kind)

    Run.add = contended


def test_a_drop_waits_for_another_writer():
    with serving(LABEL, prepare=[start_no_learner, hold_the_ledger_for_a_moment]) as (client, _):
        assert drop(client, as_csv(ROWS)).raise_for_status().json()["added"] == 40


def test_the_labels_that_a_drop_gives_to_a_followed_tables_rows_survive_a_restart():
    write_rows(Path("posts.csv"), [row | {"label": ""} for row in ROWS])
    with without_a_learner("posts.csv") as (client, _):
        drop(client, as_csv(table_rows(20)))
    with without_a_learner("posts.csv") as (client, _):
        assert status(client)["labelled"] == 20
