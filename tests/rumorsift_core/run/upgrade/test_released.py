"""Run folders as released versions wrote them, with the tiny encoder in ``released/hub``. Never make them again."""

import json
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from rumorsift import ActiveLearner, Detector, KernelDetector, Table
from tests.support import asked, demo_rows, read_rows, table, unpack_released, write_rows

pytestmark = pytest.mark.usefixtures("no_charts")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["format-1", "format-2", "format-2-stack", "format-3", "format-4"])
def test_a_released_simulation_reports_predicts_and_goes_on(lightning, name):
    runs, texts = unpack_released(name), {row["id"]: row["text"] for row in demo_rows()}
    ledgers = [(run / "labels.sqlite").read_bytes() for run in runs]
    lightning("report", "runs")
    assert len(pd.read_csv("report.csv")) == len(runs) > 1
    assert [(run / "labels.sqlite").read_bytes() for run in runs] == ledgers

    for run in runs:
        labels, predictions = asked(run), table(run, "predictions")
        last = predictions.query("round == 1")
        scores = Detector.load(run).predict(texts[id_] for id_ in last["id"])
        assert scores["p_rumour"].tolist() == pytest.approx(last["p_rumour"].tolist(), abs=2e-3)
        lightning("test", "--run_dir", run)

        config = Path("run.yaml")
        config.write_bytes((run / "config.yaml").read_bytes())
        lightning("fit", "--config", config, "--active.budget", 24, "--tsne", "false")
        assert table(run)["labels"].tolist() == [12, 18, 24]
        assert asked(run)[:18].equals(labels)
        assert table(run, "predictions")[: len(predictions)].equals(predictions)
    assert sorted(Path("runs").iterdir()) == runs


@pytest.mark.parametrize("model", ["DDT", "KernelDetector"])
def test_a_released_simulation_goes_on_with_its_own_recipe(lightning, model):
    runs = unpack_released("format-3")
    [run] = [run for run in runs if f"class_path: {model}" in (run / "config.yaml").read_text()]
    for budget in (24, 30):  # the second config has the recipe spelt out
        Path("run.yaml").write_bytes((run / "config.yaml").read_bytes())
        out = lightning("fit", "--config", "run.yaml", "--active.budget", budget).out
        assert out.count("model.neighbours=0") == (budget == 24)
        lightning("test", "--run_dir", run)
    assert sorted(Path("runs").iterdir()) == runs
    expected = pd.read_csv(f"{model}-at-30.csv")["p_rumour"].tolist()
    assert table(run, "predictions").query("round == 3")["p_rumour"].tolist() == pytest.approx(expected, abs=5e-3)


@pytest.mark.parametrize("model", ["DDT", "KernelDetector"])
def test_a_simulation_of_format_4_goes_on_as_its_release_did(lightning, model):
    runs = unpack_released("format-4")
    [run] = [run for run in runs if f"class_path: {model}" in (run / "config.yaml").read_text()]
    Path("run.yaml").write_bytes((run / "config.yaml").read_bytes())
    lightning("fit", "--config", "run.yaml", "--active.budget", 30)
    assert sorted(Path("runs").iterdir()) == runs
    expected = pd.read_csv(f"{model}-at-30.csv")["p_rumour"].tolist()
    assert table(run, "predictions").query("round == 3")["p_rumour"].tolist() == pytest.approx(expected, abs=5e-3)


def assert_scores_as_released(learner, file="scores.csv"):
    scores, expected = learner.scores(), pd.read_csv(file, dtype={"id": str})
    assert scores["status"].to_dict() == expected.set_index("id")["status"].to_dict()
    assert scores["p_fake"].tolist() == pytest.approx(expected["p_fake"].tolist(), abs=2e-3)


@pytest.mark.parametrize("path", ["posts.csv", None])
def test_a_learner_of_format_4_keeps_its_answers_picks_and_columns_with_or_without_its_table(path):
    [run] = unpack_released("format-4-person")
    entries = asked(run)
    learner = ActiveLearner(KernelDetector("tests/tiny-bert"), Table(path, classes=["fake", "real"]), run_dir=run)
    assert learner.answers.to_csv() == Path("answers.csv").read_text()
    assert learner.query(8).to_csv() == Path("next.csv").read_text(encoding="utf-8")
    assert_scores_as_released(learner)
    learner.fitter.fit()
    assert_scores_as_released(learner, "refitted-scores.csv")  # a new learner scales by the added posts too
    assert asked(run).equals(entries)

    rows = pd.concat(pd.read_csv(name, dtype=str, index_col="id") for name in ("posts.csv", "added.csv"))
    unanswered = rows.drop(learner.answers.index)[["text", "time", "author", "url"]]
    learner.teach(dict.fromkeys((added := learner.query(80)).index, "real"))  # they are asked about first
    assert pd.concat([added, learner.query(80)]).sort_index().equals(unanswered)


def test_a_folder_of_format_4_keeps_its_source_and_is_one():
    [run] = unpack_released("format-4-source")
    learner = ActiveLearner(KernelDetector("tests/tiny-bert"), Table("posts.csv"), run_dir=run)
    assert learner.answers.to_csv() == Path("answers.csv").read_text()
    assert len(Table("posts.csv", source=run).table.earlier.posts) == 100 + 8
    learner.fitter.fit()
    assert_scores_as_released(learner)
    learner.undo(learner.answers.index, who="ann")
    assert_scores_as_released(learner, "unlabelled-scores.csv")


def test_the_two_recipes_are_never_pooled_and_the_changelogs_settings_restore_the_first(lightning):
    [run] = [run for run in unpack_released("format-3") if "KernelDetector" in (run / "config.yaml").read_text()]
    fit = ["fit", "--config", run / "config.yaml"]
    lightning(*fit, "--run_dir", "second", "--seed_everything", 1)
    lightning("report", run, "second")
    assert "neighbours=0" in Path("report.csv").read_text()
    first = ["--model.neighbours", 0, "--model.pieces", 1, "--model.ridge", "null", "--model.adapt_to_rarity", "false"]
    first += ["--model.wording_weight", 1]
    lightning(*fit, *first, "--model.encoder_precision", "float32", "--run_dir", "first")
    expected = table(run, "predictions")["p_rumour"].tolist()
    assert table("first", "predictions")["p_rumour"].tolist() == pytest.approx(expected, abs=2e-3)


def test_a_released_learner_keeps_its_answers_scores_and_recipe_and_leaves_its_model_as_given():
    [run], model = unpack_released("format-3-person"), KernelDetector("tests/tiny-bert")
    learner = ActiveLearner(model, Table("posts.csv", classes=["fake", "real"]), run_dir=run)
    assert learner.answers.to_csv() == Path("answers.csv").read_text()
    assert_scores_as_released(learner)
    learner.fitter.fit()
    assert Detector.load(run).model.hparams["neighbours"] == 0
    assert type(learner.cycle.strategy).__name__ == "Entropy"

    ActiveLearner(model, Table("posts.csv"), run_dir="new").scores()
    assert Detector.load("new").model.hparams["neighbours"] == 32


def test_a_checkpoint_from_before_the_second_recipe_loads():
    [run] = unpack_released("format-3-person")
    saved = json.loads((run / "model/model.json").read_text())
    checkpoint = {"state_dict": load_file(run / "model/model.safetensors"), "pytorch-lightning_version": "2.6.6"}
    torch.save(checkpoint | {"hyper_parameters": saved["init_args"], "task": saved["task"]}, "old.ckpt")
    texts = pd.read_csv("posts.csv")["text"]
    assert (
        Detector(KernelDetector.load_from_checkpoint("old.ckpt"))
        .predict(texts)
        .equals(Detector.load(run).predict(texts))
    )


SMALL = ["--config", "table.yaml", "--data.path", "posts.csv", "--model.encoder", "tests/tiny-bert", "--tsne", "false"]
SMALL += ["--active.initial", 12, "--active.step", 6, "--energy.track", "false"]


def test_a_released_simulation_on_a_table_without_ids_keeps_its_split(lightning):
    [run] = unpack_released("format-2-table")
    tested = set(table(run, "predictions")["id"])
    lightning("fit", *SMALL, "--active.budget", 24)
    assert table(run)["labels"].tolist() == [12, 18, 24]
    assert set(table(run, "predictions")["id"]) == tested


def test_a_persons_released_folder_keeps_every_label_with_the_text_that_got_it(lightning):
    def labelled():
        return {row["text"]: row["predicted"] for row in read_rows(run / "scores.csv") if row["status"] == "labelled"}

    [run] = unpack_released("format-2-person")
    entries, before = asked(run), labelled()
    [unseen] = [text for text in before if "t.example/d4" in text]  # 0.2.0 took it for the post above it
    del before[unseen]
    assert sum("t.example" in text for text in before) == 4

    out = lightning("fit", *SMALL).out
    assert "1 new posts join" in out
    assert "gone or reworded" not in out
    assert "Not taken" not in out
    assert labelled() == before
    assert asked(run).equals(entries)

    [batch] = run.glob("batches/batch-003-*")
    [waiting] = [row for row in read_rows(batch) if "t.example" in row["text"]]
    write_rows(batch, [waiting | {"label": "real"}])
    write_rows(Path("posts.csv"), read_rows("posts.csv")[::-1])
    lightning("fit", *SMALL)
    assert labelled() == before | {waiting["text"]: "real"}


def test_released_streams_go_on(lightning, monkeypatch):
    live, replay = runs = unpack_released("journal-1")
    before = table(replay, "predictions")
    lightning("stream", "--config", "stream.yaml")
    assert (len(before), len(after := table(replay, "predictions"))) == (40, 60)
    assert after[:40].equals(before)

    with Path("sent.jsonl").open() as lines:
        monkeypatch.setattr(sys, "stdin", lines)
        out = lightning("stream", "--config", live / "config.yaml", "--run_dir", live).out
    old, new = ([json.loads(line) for line in text.splitlines()] for text in (Path("replies.jsonl").read_text(), out))
    assert not [reply for reply in new if "error" in reply]
    # Two lines had no id, and the journal lacks the ends of their texts: they count as new posts.
    assert sum(reply not in old for reply in new) == 2
    assert sorted(Path("runs").iterdir()) == runs


def test_a_label_of_format_2_stays_with_its_text_though_the_table_changed_before_the_upgrade(lightning):
    [run] = unpack_released("format-2-person")
    before = {row["text"]: row["predicted"] for row in read_rows(run / "scores.csv") if row["status"] == "labelled"}
    [judged], [denial] = ([text for text in before if f"t.example/{page}" in text] for page in ("c3", "d4"))
    del before[denial]
    write_rows(Path("posts.csv"), [row for row in read_rows("posts.csv")[::-1] if row["text"] != judged])
    [batch] = run.glob("batches/batch-003-*")
    [waiting] = [row for row in read_rows(batch) if "t.example" in row["text"]]
    write_rows(batch, [waiting | {"id": "5.52783E+17", "label": "real"}])
    lightning("fit", *SMALL)
    after = {row["text"]: row["predicted"] for row in read_rows(run / "scores.csv") if row["status"] == "labelled"}
    assert after == before | {waiting["text"]: "real"}


def test_a_released_folder_that_was_opened_without_its_table_takes_it_later(lightning):
    [run] = unpack_released("format-2-person")
    labels = ActiveLearner(KernelDetector("tests/tiny-bert"), Table(), run_dir=run).run.questions.labels
    assert "1 new posts join" in lightning("fit", *SMALL).out
    assert len(read_rows(run / "scores.csv")) == len(read_rows("posts.csv"))
    assert ActiveLearner(KernelDetector("tests/tiny-bert"), Table(), run_dir=run).run.questions.labels == labels


def test_a_persons_released_folder_scores_as_it_did_and_opens_without_its_table():
    [run] = unpack_released("format-2-person")
    scores = pd.read_csv(run / "scores.csv")
    plain = scores[scores["status"].ne("labelled") & ~scores["text"].str.contains("t.example")]
    assert Detector.load(run).predict(plain["text"])["p_fake"].tolist() == pytest.approx(
        plain["p_fake"].tolist(), abs=2e-3
    )
    learner = ActiveLearner(KernelDetector("tests/tiny-bert"), Table(), run_dir=run)
    assert learner.answers["who"].value_counts().to_dict() == {"page": 16, "file": 6, "table": 4}
    assert learner.scores()["status"].eq("labelled").sum() == 25
    assert set(plain["text"]) <= set(learner.data.posts["text"])
