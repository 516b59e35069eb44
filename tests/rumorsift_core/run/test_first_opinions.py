"""Agreement counts only what people said before they could see each other's answers."""

from pathlib import Path

import pytest

from tests.support import serving, start_no_learner, table_rows, write_rows

LABEL = ["label", "posts.csv", "--run_dir", "run", "--model.encoder", "null", "--data.classes", "fake,real"]


def send(client, path, **body):
    run = client.get("/api/status").json()["run"]
    return client.post(f"/api/{path}", json={"tab": "one", "run": run} | body).raise_for_status().json()


def answer_the_next_post(client, answer):
    id_ = send(client, "next")["post"]["id"]
    return id_, send(client, "answer", before={id_: []}, after=answer)["standings"][0][1]


@pytest.mark.parametrize(
    ("second", "who_undoes", "again", "agreement"),
    [
        (["label", "real"], "bo", ["label", "fake"], "People agreed on 0 of the 1"),
        (["label", "real"], "ann", ["label", "real"], "People agreed on 0 of the 1"),
        (["skip"], "bo", ["label", "fake"], "No post"),
    ],
)
def test_an_answer_after_an_undo_is_no_new_first_opinion(second, who_undoes, again, agreement):
    write_rows(Path("posts.csv"), table_rows(20, labelled=False))
    with serving([*LABEL, "--team", "ann,bo", "--overlap", 1], prepare=[start_no_learner]) as (client, _):
        team = client.teammates
        id_, _ = answer_the_next_post(team["ann"], ["label", "fake"])
        assert answer_the_next_post(team["bo"], second)[0] == id_
        for _ in range(2):
            send(team[who_undoes], "undo")
            assert answer_the_next_post(team[who_undoes], again) == (id_, again)
            assert team["ann"].get("/api/status").json()["agreement"].startswith(agreement)
