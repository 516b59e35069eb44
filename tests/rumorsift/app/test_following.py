"""The page on a folder that grows while it is open."""

import json
import threading
import time
from pathlib import Path

import pytest

from benchmarks.soak import Soak, advice_on
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.opening import reading_ledger
from tests.events import event, story_posts
from tests.llm_server import LLMServer
from tests.pages import reply_when, status, status_when
from tests.support import eventually, fork_the_learner, serving, start_no_learner, write_rows

LABEL = ["label", "posts", "--run_dir", "run", "--model.encoder", "null", "--data.classes", "fake,real"]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def append(text, name="posts/a.jsonl"):
    Path(name).parent.mkdir(exist_ok=True)
    with Path(name).open("a", encoding="utf-8") as file:
        file.write(text)


def test_an_empty_folder_is_waited_for_and_a_new_story_is_scored_and_flagged():
    Path("posts").mkdir()
    threading.Timer(1.5, append, [lines(event()[:-9])]).start()
    with serving(LABEL, prepare=[fork_the_learner]) as (client, _):
        run = client.get("/api/status").json()["run"]
        for name, label in (("dam-0", "fake"), ("aid-0", "real")):
            client.post("/api/answer", json={"tab": "a", "run": run, "before": {name: []}, "after": ["label", label]})
        before = eventually(lambda: client.get("/api/stories").json()["stories"])
        assert not any(story["rising"] for story in before)

        append(lines(story_posts("zoo", 9, 232, 1)))
        rising, *others = reply_when(client, "/api/stories", lambda now: now["stories"][0]["rising"])["stories"]
        assert {story["id"] for story in others} == {story["id"] for story in before}
        eventually(lambda: all(post["score"] for post in client.get(f"/api/story?id={rising['id']}").json()["posts"]))
        assert client.post("/api/next", json={"tab": "b"}).json()["post"]["id"].startswith("zoo")
        assert "among the new posts" in client.get("/api/status").json()["waiting"]


@pytest.mark.slow
def test_half_lines_bad_lines_exports_and_other_files():
    append(lines(story_posts("dam", 5)))
    with serving(LABEL, prepare=[start_no_learner]) as (client, _):
        whole = lines(story_posts("tap", 3))
        append(whole[:-30])
        assert not status_when(client, lambda now: now["posts"] == 7)["trouble"]
        append(whole[-30:-1])  # a last line needs no line break
        status_when(client, lambda now: now["posts"] == 8)

        append("\nnot JSON\n")
        status_when(client, lambda now: "Left out 1 row with JSON that is not valid: line 9." in now["notes"])
        append(lines([{"text": "The dam", "label": "maybe"}]))
        assert "line 10: the label 'maybe'" in status_when(client, lambda now: now["trouble"])["trouble"]
        append(lines(story_posts("zoo", 2)), "posts/b.jsonl")
        assert status_when(client, lambda now: now["posts"] == 10)["trouble"]

        Path("posts/README.txt").write_text("These are the storm's posts.\nAsk the desk.\n")
        write_rows(Path("posts/export.csv"), story_posts("aid", 4))
        Path("posts/a.jsonl").write_text(whole)
        assert status_when(client, lambda now: not now["trouble"])["posts"] == 14


def test_a_line_that_was_torn_within_a_letter_does_not_keep_the_page_shut():
    first, last = (json.dumps({"id": n, "text": f"Дамба {n} тріснула"}, ensure_ascii=False).encode() for n in (1, 22))
    Path("posts").mkdir()
    Path("posts/a.jsonl").write_bytes(first + b"\n" + last[:-3])
    Path("posts/b.jsonl").write_bytes(b'{"id": "x", "te')
    with serving(LABEL, prepare=[start_no_learner]) as (client, _):
        now = client.get("/api/status").json()
        assert (now["posts"], sum("half a line" in note for note in now["notes"])) == (1, 2)
        assert client.get("/api/text?id=1").json()["text"] == "Дамба 1 тріснула"
        write_rows(Path("posts/export.csv"), story_posts("aid", 4))
        assert not status_when(client, lambda now: now["posts"] == 5)["trouble"]
        Path("posts/a.jsonl").write_bytes(first + b"\n" + last + b"\n")
        assert not status_when(client, lambda now: now["posts"] == 6)["trouble"]


def test_copies_with_no_id_count_once_each_through_a_rotation_and_a_restart():
    copy, *others = ({"text": row["text"]} for row in story_posts("dam", 3) + story_posts("tap", 3))

    def rows_when(client, posts):
        status_when(client, lambda now: now["posts"] == posts)
        with reading_ledger(RunFolder("run")) as ledger:
            return len(list(ledger.posts.rows()))

    append(lines([copy]))
    with serving(LABEL, prepare=[start_no_learner]) as (client, _):
        append(lines([copy, others[0]]))
        assert rows_when(client, 2) == 3
        append(lines([copy, others[1]])[:-1])
        assert rows_when(client, 3) == 5
        Path("posts/a.jsonl").rename("posts/a.1.jsonl")
        append(lines([others[2]]))
        assert rows_when(client, 4) == 6
    with serving(LABEL, prepare=[start_no_learner]) as (client, _):
        assert rows_when(client, 4) == 6


def test_a_file_that_was_emptied_is_read_though_it_never_stands_still():
    append(lines(story_posts("dam", 5)))
    with serving(LABEL, prepare=[start_no_learner]) as (client, _):
        Path("posts/a.jsonl").write_text("")
        for row in story_posts("tap", 200):
            append(lines([row]))
            time.sleep(0.2)
            has_more = status(client)["posts"] > 5
            if has_more:
                break
        assert has_more


def test_a_text_that_the_target_and_another_event_both_get_is_the_targets_and_has_no_label():
    def post(text, domain, label=""):
        return {"id": f"{domain}-{text}", "body": f"The {text} has burst", "domain": domain, "label": label}

    append(lines([post("dam", "new"), post("pipe", "old", "fake")]))
    with serving([*LABEL, "--data.text", "body", "--data.target", "new"], prepare=[start_no_learner]) as (client, _):
        append(lines([post("dam", "old", "real"), post("wall", "new")]))
        assert status_when(client, lambda now: now["posts"] == 2)["labelled"] == 0
        append(lines([post("pipe", "new")]))
        assert status_when(client, lambda now: now["posts"] == 3)["labelled"] == 0


def test_kills_during_answers_arrivals_advice_and_changes_to_claims_lose_nothing(tmp_path):
    with LLMServer(advice_on) as llm:
        soak = Soak(tmp_path / "soak", llm)
        for life in range(4):
            soak.life(refits=life == 3)
        soak.finish()
    assert soak.tally["claim changes"] > 4
    assert soak.replies > 0
    assert len(soak.answers) > 8
