"""Erasing a post or an author, by the command, from Python and on the page."""

import csv
import io
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from datamodules.features.encoder import Encoding
from rumorsift import ActiveLearner, KernelDetector, Table
from rumorsift.oracles.batches import write_sheet, write_tasks
from rumorsift.stories.passages import Passages
from rumorsift_core.database import Fact
from rumorsift_core.errors import InputError
from rumorsift_core.reply_cache import ReplyCache
from rumorsift_core.run.claim_records import FORGOTTEN, ClaimAnswer
from rumorsift_core.run.download import WORKBOOK, write_scores
from rumorsift_core.run.forgetting.tables import POST_COLUMNS
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.titles import as_title
from tests.rumorsift.app.test_team import Person
from tests.support import (
    CONFIGS,
    SIGKILL,
    eventually,
    fork_the_learner,
    read_rows,
    run_child,
    serving,
    start_no_learner,
    table_rows,
    write_rows,
)
from tests.traces import cached_keys, files_with, hashes_of, is_cached

TEXT = 'Zanzibar quokkas "poisoned" the\nводогін, my neighbour Xylander says https://t.example/wombat77'
POST = {"id": "9000000000017", "text": TEXT, "author": "@Marigold_Q", "label": "fake"}
COPY = POST | {"id": "9000000000042", "text": TEXT.replace("wombat77", "other"), "author": "copycat", "label": ""}
LATER = POST | {"id": "9000000000099", "text": "A later word on the aardvarks", "label": ""}
OWN_TRACES = [POST["id"], "Marigold", "marigold", "wombat77"]
TRACES = [*OWN_TRACES, "Zanzibar", "Xylander", "водогін", *hashes_of(TEXT)]
LABEL = ["label", "posts.csv", "--run_dir", "run", "--model.encoder", "null"]
FIT = ["fit", "--config", CONFIGS / "table.yaml", "--data.path", *LABEL[1:], "--energy.track", "false"]


def others():
    rows = table_rows(12) + [row | {"label": ""} for row in table_rows(40)[12:]]
    return [{"id": row["id"], "text": row["text"], "author": f"user{n}"} | row for n, row in enumerate(rows)]


def write_posts(*rows):
    return write_rows(Path("posts.csv"), [*others()[:5], *rows, *others()[5:]])


def open_learner(posts="posts.csv", encoder=None, said=None, **settings):
    say = (said if said is not None else []).append
    return ActiveLearner(KernelDetector(encoder), Table(posts, **settings), run_dir="run", say=say)


def fill(learner, post=POST["id"]):
    """Have every table of the ledger know of the post, and write the downloads."""
    learner.teach({post: "fake"}, who="ann")
    learner.advise({post: "fake"}, who="rule")
    ledger = learner.run.ledger
    ledger.post_notes.save(post, "ann", "I rang the water board")
    ledger.post_notes.save(others()[0]["id"], "ann", f"Compare: {TEXT}")
    ledger.stories.save({post: 1}, {1: post})
    ledger.stories.save_matches({post: "check"}, ledger.posts.count())
    ledger.write("INSERT INTO checks VALUES (?, '{}')", [[post]])
    learner.run.questions.offer_first([post], "Random")
    ledger.asked_again = [post]
    change = ledger.claims.add_change(1, "add", "ann")
    ledger.claims.add_fields(change, 1, {"wording": as_title(TEXT), "other_wordings": [f"See {TEXT}!"]})
    ledger.claims.add_answers(change, 1, {post: ClaimAnswer(True)})
    ledger.claims.save_guesses(1, 1, {post: 1.0})
    learner.scores()
    write_scores(Path("run"), ledger)
    write_scores(Path("run"), ledger, WORKBOOK)


@pytest.fixture(autouse=True)
def _own_cache(_isolated, monkeypatch, tmp_path):
    monkeypatch.setenv("RUMORSIFT_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def learner(encoder):
    write_posts(POST)
    learner = open_learner(encoder=encoder)
    fill(learner)
    return learner


def test_the_command_leaves_nothing_of_a_post_and_fits_again(lightning, learner):
    Path("run/round-0").mkdir()
    Path("run/round-0/last.ckpt").write_text(TEXT)
    Path("run/mine.txt").write_text("my own notes")
    assert files_with(TRACES) >= {"labels.sqlite", ".scores.parquet", "scores.csv", ".scores.xlsx"}
    assert is_cached(TEXT)
    keys = cached_keys()
    weights = Path("run/model/model.safetensors").read_bytes()

    out = lightning("forget", "run", "--id", POST["id"], "--yes").out

    assert "Erased 1 post" in out
    assert all(place in out for place in ("input files", "other runs", "exports", "W&B", "mine.txt"))
    assert not files_with(TRACES)
    assert not is_cached(TEXT)
    assert len(cached_keys()) == len(keys) - 1
    assert Path("run/model/model.safetensors").read_bytes() != weights
    assert Path("run/mine.txt").exists()
    assert len(read_rows("run/scores.csv")) == 40

    # This learner was open all the while, and had read the post's answers and advice.
    assert len(learner.scores()) == learner.run.ledger.posts.count() == 40
    assert POST["id"] not in learner.answers.index
    assert not learner.run.advice
    assert learner.run.ledger.post_notes.all() == {others()[0]["id"]: {"ann": f"Compare: {FORGOTTEN}"}}
    claim = learner.run.ledger.claims.records()[1]
    assert (claim.wording, claim.other_wordings) == (FORGOTTEN, ())
    assert not files_with(TRACES)
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        learner.run.ledger.write("DELETE FROM labels", [()])


def test_the_model_is_that_of_a_run_that_never_had_the_post(encoder):
    write_posts(POST)
    learner = open_learner(encoder=encoder)
    before = learner.predict([TEXT])
    learner.forget(ids=[POST["id"]])
    innocent = ActiveLearner(KernelDetector(encoder), Table(pd.DataFrame(others())), say=lambda _: None)
    expected = innocent.predict([TEXT])["p_fake"][0]
    assert learner.predict([TEXT])["p_fake"][0] == pytest.approx(expected, abs=1e-4)
    assert before["p_fake"][0] != pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    "trap",
    [
        "rumorsift_core.run.forgetting.tables.TableEraser._mend_facts",
        "rumorsift_core.run.forgetting.steps.erase_from_files",
        "rumorsift_core.run.forgetting.steps.erase_features",
        "rumorsift_core.storage.copy_permissions",  # with a draft of a cache's file on the disk
        "rumorsift_core.run.derived.DerivedFiles.publish",
        "rumorsift_core.run.run.Run.commit",
    ],
)
def test_a_killed_command_is_finished_by_its_repeat(lightning, learner, trap):
    command = ["forget", "run", "--id", POST["id"], "--yes"]
    assert run_child(command, trap) == -SIGKILL
    lightning(*command)
    assert not files_with(TRACES)
    assert not is_cached(TEXT)
    assert not list(Path("cache").rglob("*.draft"))
    assert Path("run/model/model.safetensors").exists()


def test_opening_the_run_finishes_a_killed_command(learner, encoder):
    trap = "rumorsift_core.run.forgetting.steps.erase_from_files"
    assert run_child(["forget", "run", "--author", "marigold_q", "--yes"], trap) == -SIGKILL
    assert is_cached(TEXT)
    assert len(open_learner(encoder=encoder).scores()) == 40
    assert not files_with(TRACES)
    assert not is_cached(TEXT)


def test_another_authors_copy_inherits_the_post(encoder):
    own_copy = POST | {"id": "9000000000018", "author": "marigold_q", "label": ""}
    nobodys_copy = own_copy | {"id": "9000000000019", "author": ""}
    write_posts(POST, own_copy, nobodys_copy, COPY)
    said = []
    learner = open_learner(encoder=encoder, said=said)
    fill(learner)
    learner.run.ledger.post_notes.save(others()[0]["id"], "ann", "")
    learner.run.ledger.write("DELETE FROM claim_fields WHERE field = 'other_wordings'", [()])

    learner.forget(POST["id"])

    assert any("Erased 3 posts" in line and "1 copy by another author stays" in line for line in said)
    for learner_ in (learner, open_learner(encoder=encoder)):
        assert learner_.scores().loc[COPY["id"], "status"] == "labelled"
        assert len(learner_.scores()) == 41
        assert not files_with([*OWN_TRACES, own_copy["id"], nobodys_copy["id"]])
    ledger = learner.run.ledger
    assert ledger.post_notes.all() == {COPY["id"]: {"ann": "I rang the water board"}}
    assert ledger.claims.posts(1) == {COPY["id"]}
    assert ledger.claims.records()[1].wording == as_title(TEXT)
    assert ledger.stories.typical_posts() == {1: COPY["id"]}


def test_no_later_table_brings_a_post_back(learner, encoder):
    learner.forget(ids=[POST["id"]])
    said = []
    learner = open_learner(encoder=encoder, said=said)
    assert "Left out 1 row that this run has forgotten." in said

    Path("bare.jsonl").write_text(json.dumps({"text": TEXT.upper().replace('"', "&quot;")}))
    learner.add("bare.jsonl")
    learner.add(pd.DataFrame([POST | {"text": "Zanzibar, now edited"}]))
    learner.add(pd.DataFrame([POST | {"id": "1", "author": "MARIGOLD_Q"}]))
    assert len(learner.scores()) == 40
    assert not files_with([*TRACES, "ZANZIBAR"])
    assert not is_cached(TEXT)

    learner.add(pd.DataFrame([COPY, LATER]))
    assert {COPY["id"], LATER["id"]} <= set(learner.scores().index)


def test_a_short_id_may_name_another_post_later():
    learner = open_learner(pd.DataFrame([*others(), POST | {"id": "17"}]))
    learner.forget(ids=17)
    learner.add(pd.DataFrame([LATER | {"id": "17"}]))
    assert "17" in learner.scores().index


def test_a_post_that_had_no_author_stays_out_when_an_export_names_one():
    learner = open_learner(pd.DataFrame([*others(), POST])[["text", "label"]])
    learner.forget(ids=40)
    learner.add(pd.DataFrame([POST]))
    learner.scores()
    assert not files_with(TRACES)


def test_an_authors_later_posts_stay_out_and_the_vectors_still_line_up():
    rows = [POST, *others()]
    vectors = np.random.default_rng(0).normal(size=(len(rows), 4)).astype("f4")
    learner = open_learner(pd.DataFrame(rows), vectors=vectors)
    learner.forget(author="MARIGOLD_q")
    learner = open_learner(pd.DataFrame(rows), vectors=vectors)
    learner.add(pd.DataFrame([LATER]), vectors[:1])
    assert len(learner.scores()) == 40
    assert not files_with([*TRACES, "aardvarks"])
    assert vectors[0].tobytes() not in Path("run/labels.sqlite").read_bytes()
    assert learner.run.ledger.vectors.of([rows[1]["id"]])[rows[1]["id"]].tolist() == vectors[1].tolist()


def test_a_test_post_and_a_sources_copy_go_too():
    rows = [row | {"split": "test" if n < 4 else ""} for n, row in enumerate([POST, *others()])]
    source = pd.DataFrame([POST, *table_rows(80)[60:]])[["text", "label"]]
    learner = open_learner(pd.DataFrame(rows), source=source)
    learner.advise({POST["id"]: "fake"}, who="rule")
    learner.forget(ids=[POST["id"]])
    for learner_ in (learner, open_learner(pd.DataFrame(rows), source=source)):
        learner_.scores()
        assert len(learner_.data.split.test) == 3
        assert not files_with(TRACES)


def test_the_later_pieces_of_a_long_post_leave_the_cache(encoder):
    learner = open_learner(write_posts(), encoder)
    learner.scores()
    keys = cached_keys()
    learner.add(pd.DataFrame([POST | {"text": " ".join(row["text"] for row in table_rows(90)[60:])}]))
    learner.scores()
    assert len(cached_keys()) > len(keys) + 1
    learner.forget(author=POST["author"])
    assert cached_keys() == keys


def test_the_form_that_is_matched_with_fact_checks_leaves_the_cache(learner):
    frozen = learner.model.encoder.frozen.within("float32")
    [matched] = Passages.of([TEXT], Encoding(frozen, learner.device)).texts
    assert is_cached(matched)
    learner.forget(ids=[POST["id"]])
    assert not is_cached(matched)


def test_counts_stay_right_when_the_latest_entries_go():
    learner = open_learner(write_posts())
    ids = [row["id"] for row in others()]
    learner.add(pd.DataFrame([POST]))
    learner.scores()
    ledger = learner.run.ledger
    ledger.stories.save_matches({}, 41)
    assert run_child(["forget", "run", "--id", POST["id"], "--yes"]) == 0
    learner.teach({ids[20]: "fake"})
    learner.add(pd.DataFrame([LATER]))
    assert ledger.unlearnt() == 1
    assert learner.answers.index[-1] == ids[20]
    assert (ledger.stories.matched_posts(), ledger.posts.count()) == (40, 41)


def test_the_local_copy_of_the_posts_for_wandb_goes(lightning, no_charts):
    write_posts(POST | {"label": ""})
    learner = open_learner()
    learner.teach({POST["id"]: "fake"})
    lightning(*FIT, "--active.budget", 1, "--wandb.project", "p", "--wandb.offline=true", "--wandb.log_posts=true")
    assert any(name.startswith("wandb/") for name in files_with(TRACES))
    lightning("forget", "run", "--id", POST["id"], "--yes")
    assert not files_with(TRACES)


def test_an_llms_replies_leave_their_cache(learner):
    with closing(ReplyCache()) as cache:
        cache.put("about the post", {"fake": 1.0}, TEXT)
        cache.put("about another", {"real": 1.0}, "Another post")
        learner.forget(ids=[POST["id"]])
        assert cache.get("about another")
    assert not files_with([*TRACES, "about the post"], "cache")


def test_a_batch_keeps_its_other_answers_and_a_persons_own_file_is_named(lightning, no_charts):
    write_posts(POST | {"label": ""})
    fit = [*FIT, "--active.step", 29, "--active.budget", 29, "--active.initial", 29]
    lightning(*fit)
    [batch] = Path("run/batches").glob("*.csv")
    write_rows(batch, [row | {"label": "real"} for row in read_rows(batch)], delimiter=";")
    shutil.copy(batch, "run/batches/ann.csv")
    write_tasks(Path("run/batches/batch-002-abcd.json"), {POST["id"]: TEXT, "1": "Another post"})
    assert f"batches/{batch.name}" in files_with(TRACES)

    assert "check them yourself: batches/ann.csv." in lightning("forget", "run", "--id", POST["id"], "--yes").out

    assert files_with(TRACES) == {"batches/ann.csv"}
    assert files_with(["Another post"]) == {"batches/batch-002-abcd.json"}
    Path("run/batches/ann.csv").unlink()
    assert "Took 28 new answers" in lightning(*fit).out
    assert not files_with(TRACES)


def test_a_batch_with_a_very_long_post_loses_only_the_forgotten_one():
    write_posts(POST)
    learner = open_learner()
    batch = Path("run/batches/batch-001-abcd.csv")
    write_sheet(batch, {POST["id"]: TEXT, "1": "long " * 40_000})
    csv.field_size_limit(2**17)  # as in a process that has read no CSV file
    learner.forget(ids=[POST["id"]])
    assert [row["id"] for row in read_rows(batch)] == ["1"]


@pytest.mark.parametrize("rows", [[], others()[12:], [others()[0], *others()[12:]]])
def test_a_run_may_forget_its_last_post_or_label(lightning, rows):
    write_rows(Path("posts.csv"), [*rows, POST, LATER])
    learner = open_learner(classes="fake,real")
    learner.teach({LATER["id"]: "real"})
    assert len(learner.scores())
    lightning("forget", "run", "--author", POST["author"], "--yes")
    assert open_learner(classes="fake,real").scores().empty
    assert not files_with([*TRACES, "aardvarks"])


def test_the_command_asks_first_and_refuses_in_one_line(lightning, learner, monkeypatch):
    def refusal(*arguments, answer=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        [line] = lightning("forget", *arguments, status=2).err.splitlines()
        return line

    assert "add --yes" in refusal("run", "--id", POST["id"])
    assert "Nothing was erased" in refusal("run", "--id", POST["id"], answer="no\n")
    assert "has the id '4'" in refusal("run", "--id", POST["id"], "--id", "4", "--yes")
    assert "has the author 'Mari'" in refusal("run", "--author", "Mari", "--yes")
    assert "cannot be empty" in refusal("run", "--author", "@", "--yes")
    assert "--id ID or --author NAME" in refusal("run")
    assert "no run in" in refusal("elsewhere", "--id", "1")
    Path("stream").mkdir()
    Path("stream/stream.sqlite").write_text("a journal")
    assert "holds a stream" in refusal("stream", "--id", "1")
    assert POST["id"] in learner.scores().index

    monkeypatch.setattr("sys.stdin", io.StringIO("yes\n"))
    out = lightning("forget", "run", "--id", POST["id"], "--author", "user20").out
    assert "This erases 2 posts" in out
    assert len(learner.scores()) == 39


def test_a_simulation_cannot_forget():
    learner = ActiveLearner(KernelDetector(None), Table(pd.DataFrame(table_rows(40))), hide_labels=True)
    with pytest.raises(InputError, match="simulated run"):
        learner.forget(ids=[table_rows(1)[0]["id"]])


def test_the_page_forgets_and_goes_on(lightning):
    rows = [*others(), POST | {"label": ""}]
    Path("posts.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    command = ["label", "posts.jsonl", *LABEL[2:]]
    with serving(command, prepare=[fork_the_learner]) as (client, _):
        stale = Person(client)
        other = others()[20]["id"]
        stale.send("answer", before={POST["id"]: [], other: []}, after=["label", "fake"]).raise_for_status()
        stale.send("note", id=POST["id"], text="Xylander is her neighbour").raise_for_status()
        stale.send("showing", post=POST["id"])
        assert stale.get("search", words="zanzibar")["count"] == 1
        for name in ("scores.csv", "scores.xlsx", "briefing.html"):
            client.get(f"/{name}").raise_for_status()
        assert "stop it first" in lightning("forget", "run", "--id", POST["id"], "--yes", status=2).err

        question = stale.get("forgetting", id=POST["id"])
        assert "This erases 1 post" in question["words"]
        assert "W&B" in question["out_of_reach"]
        assert stale.send("forget").status_code == 400
        assert "Erased 1 post" in stale.send("forget", id=POST["id"]).json()["words"]
        assert not files_with(TRACES)
        assert "reload" in stale.send("forget", author="user1").text

        person = Person(client)
        assert person.get("search", words="zanzibar")["count"] == 0
        assert person.get("history")["count"] == 13
        person.send("undo").raise_for_status()
        assert person.sees(other) == []
        person.send("forget", author="@User30").raise_for_status()

        with Path("posts.jsonl").open("a") as file:
            file.write(json.dumps(LATER | {"author": "user30"}) + "\n")
            file.flush()
            eventually(lambda: person.get("status")["posts"] == 39)
            file.write(json.dumps(LATER | {"id": "7", "text": "Something new", "author": "user1"}) + "\n")
        eventually(lambda: person.get("status")["posts"] == 40)
        assert not person.get("status")["trouble"]
        assert "Something new" in client.get("/scores.csv").text
        client.get("/briefing.html").raise_for_status()
        assert not files_with([*TRACES, "aardvarks", "user30"])
        name = person.get("status")["run"]

    with serving(command, prepare=[start_no_learner]) as (client, _):
        status = client.get("/api/status").json()
        assert (status["run"], status["posts"]) == (name, 40)
        assert "Left out 3 rows that this run has forgotten." in status["notes"]


def test_the_page_forgets_the_copy_that_it_shows():
    write_rows(Path("posts.csv"), [{"text": row["text"], "author": row["author"]} for row in (*others(), POST, COPY)])
    with serving([*LABEL, "--data.classes", "fake,real"], prepare=[start_no_learner]) as (client, _):
        [post] = Person(client).get("search", words="zanzibar")["posts"]
        assert post["about"]["author"] == POST["author"]
        Person(client).send("forget", id=post["id"]).raise_for_status()
        [post] = Person(client).get("search", words="zanzibar")["posts"]
        assert (post["text"], post["about"]["author"], post["copies"]) == (COPY["text"], "copycat", 0)
        assert not files_with(OWN_TRACES)


def test_neither_a_changed_table_nor_a_drop_brings_a_post_back_to_the_page():
    write_posts(POST)
    with serving(LABEL, prepare=[start_no_learner]) as (client, _):
        Person(client).send("forget", id=POST["id"]).raise_for_status()
        person = Person(client)
        write_posts(POST, LATER)
        eventually(lambda: person.get("status")["posts"] == 41)
        assert "Left out 1 row that this run has forgotten." in person.get("status")["notes"]
        query = {"name": "export.jsonl", "run": person.run}
        headers = {"content-type": "application/octet-stream"}
        reply = client.post("/api/drop", params=query, content=json.dumps({"text": TEXT}), headers=headers)
        assert "Left out 1 row" in reply.text
        assert not files_with([POST["id"], "Zanzibar"])


@pytest.mark.quick
def test_forgetting_knows_every_table_and_fact():
    """Before you add a name here, have forgetting/tables.py erase whatever it can hold of a post."""
    mended_tables = {"facts", "changes", "rounds", "stories", "claim_fields"}
    other_tables = {"headers", "advisers", "fact_checks", "claim_changes", "claim_searches", "sqlite_sequence"}
    mended_facts = "source row_arrivals learnt_entries guesses first_picks asked_again notes map"
    other_facts = """config identity choices arithmetic budget is_benchmark data task added_classes revision is_live
        vector_width vector_revision forgotten erasures leftovers roles dialect encoding columns model basis
        advice_columns seeks_stories stopped setup findings logged story_encoder claims_pool matcher"""
    with closing(Ledger(Path("labels.sqlite"), create=True)) as ledger:
        tables = {name for [name] in ledger.select("SELECT name FROM sqlite_master WHERE type = 'table'")}
    assert tables == {*POST_COLUMNS, *mended_tables, *other_tables}
    facts = {name for name, value in vars(Ledger).items() if isinstance(value, Fact)}
    assert facts == {*mended_facts.split(), *other_facts.split()}
