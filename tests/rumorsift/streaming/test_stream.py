import importlib
import io
import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from rumorsift.reports.stream import SECOND_LEVEL, StreamResult
from rumorsift.streaming.learner import Pace
from rumorsift.streaming.model import StreamEnsemble
from tests.pages import needs_chromium
from tests.reports import inspect_page
from tests.support import CONFIGS, change_default, run_child, table, table_rows, unpack_released, write_rows

ROWS = [row | {"time": 1_700_000_000 + 60 * n} for n, row in enumerate(table_rows(160))]
OTHER = {"fake": "real", "real": "fake"}


@pytest.fixture
def arguments(encoder, no_charts):
    def make(rows, *extra, run_dir="run"):
        source = ["--data", "Table", "--data.path", rows if rows == "-" else write_rows(Path(f"{run_dir}.csv"), rows)]
        small = ["--stream.first", 20, "--stream.block", 10, "--stream.refit_every", 20, "--model.windows", "[10, 40]"]
        model = ["--model.encoder", encoder, "--model.memory", 60]
        return ["stream", "--config", CONFIGS / "stream.yaml", *source, *small, *model, "--run_dir", run_dir, *extra]

    return make


@pytest.mark.usefixtures("no_charts")
def test_the_shipped_config_replays_pheme_and_its_score_is_that_of_its_predictions(lightning, encoder):
    small = ["--model.encoder", encoder, "--stream.first", 50, "--stream.block", 30, "--run_dir", "run"]
    out = lightning("stream", "--config", CONFIGS / "stream.yaml", *small, "--model.members", "[linear_svm]").out
    rows = table("run", "predictions")
    assert ",".join(rows) == "id,label,predicted,p_non-rumour,p_rumour,window,asked"
    assert f"macro F1 {f1_score(rows['label'], rows['predicted'], average='macro'):.3f} on 150 posts\nReport" in out
    page = Path("run/report.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("frozen", "window of 300", "Weight in", "Chosen window", "Drift alarms"))
    assert "The first 50 came before there was a model" in page
    assert "learnt 150 of the other 150" in page


@pytest.mark.parametrize("members", ["[]", "[linear_svm, nearest_neighbours]"])
def test_the_saved_model_scores_as_the_stream_would_have_next(lightning, arguments, encoder, members):
    command = arguments(ROWS[:80], "--model.members", members, "--model.second_encoder", encoder)
    lightning(*command, "--stream.stop_after", 70)
    shutil.copytree("run/model", "copy")
    lightning(
        "predict", "--run_dir", "copy", "--input", write_rows(Path("next.csv"), ROWS[70:80]), "--output", "out.csv"
    )
    lightning(*command)
    scored, expected = pd.read_csv("out.csv"), table("run", "predictions")[-10:]
    assert scored["p_fake"].tolist() == pytest.approx(expected["p_fake"].tolist(), abs=1e-5)
    assert scored["predicted"].tolist() == expected["predicted"].tolist()
    lightning("predict", "--run_dir", "run", "--input", "next.csv", "--output", "later.csv", "--sort")
    assert pd.read_csv("later.csv")["p_fake"].max() != scored["p_fake"].max()


@needs_chromium
def test_report_takes_streams_old_and_new_and_names_what_was_varied(lightning, browser):
    unpack_released("journal-1")
    for budget in (1.0, 0.5):
        lightning("stream", "--config", "stream.yaml", "--stream.budget", budget, "--run_dir", f"new/{budget}")
    journals = {path: path.read_bytes() for path in Path("runs").rglob("stream.sqlite")}
    Path("runs/broken").mkdir()
    Path("runs/broken/stream.sqlite").write_text("not a journal")
    assert "Left out: 1" in lightning("report", "runs").out
    assert len(pd.read_csv("report-streams.csv")) == 2
    assert {path: path.read_bytes() for path in journals} == journals

    lightning("report", "new")
    rows = pd.read_csv("report-streams.csv")
    assert rows["stream"].str.partition(", ")[2].tolist() == ["stream.budget=0.5", "stream.budget=1.0"]
    assert rows["accuracy"][0] == pytest.approx(table("new/0.5", "predictions").eval("label == predicted").mean())
    faults, charts = inspect_page(browser, "report.html")
    assert not faults
    assert set(rows["stream"].str.replace(" ", "")) <= set(charts[0])


@pytest.mark.parametrize(("delay", "budget", "unmoved"), [(0, 1.0, 90), (25, 1.0, 110), (0, 0.5, 90)])
def test_no_prediction_depends_on_its_own_label_or_a_later_one(lightning, arguments, delay, budget, unmoved):
    def scores(rows, name):
        lightning(*arguments(rows[::-1], "--stream.delay", delay, "--stream.budget", budget, run_dir=name))
        return table(name, "predictions").drop(columns="label")

    true = scores(ROWS, "true")
    flipped = scores(ROWS[:80] + [row | {"label": OTHER[row["label"]]} for row in ROWS[80:]], "flipped")
    assert true["id"].tolist() == [row["id"] for row in ROWS[20:]]
    assert flipped[: unmoved - 20].equals(true[: unmoved - 20])
    assert not flipped[: unmoved - 10].equals(true[: unmoved - 10])


def test_a_budget_is_kept_at_every_point_and_unasked_labels_are_not_learnt(lightning, arguments):
    lightning(*arguments(ROWS, "--stream.budget", 0.2))
    rows = table("run", "predictions")
    assert (rows["asked"].cumsum()[9::10] <= 0.2 * (rows.index[9::10] + 1)).all()
    assert rows["asked"].sum() >= 20
    doubt = rows[["p_fake", "p_real"]].min(axis=1)
    assert doubt[rows["asked"] == 1].mean() > doubt.mean()
    unasked = set(rows["id"][rows["asked"] == 0])
    blanked = [row | {"label": ""} if row["id"] in unasked else row for row in ROWS]
    lightning(*arguments(blanked, "--stream.budget", 0.2, run_dir="blank"))
    assert table("blank", "predictions")["p_fake"].equals(rows["p_fake"])


def test_a_killed_replay_resumes_to_the_same_result(lightning, arguments):
    lightning(*arguments(ROWS, "--stream.delay", 15, run_dir="whole"))
    resumed = arguments(ROWS, "--stream.delay", 15)
    assert run_child(resumed, "rumorsift.streaming.learner.StreamLearner.learn", 7) == -9
    lightning(*resumed)
    assert table("run", "predictions").equals(table("whole", "predictions"))
    assert "stream.delay is 15 there" in lightning(*arguments(ROWS), status=2).err


def test_the_alarm_has_the_members_refit_with_no_schedule(lightning, arguments):
    def post(n):
        return {
            "text": f"{['fire', 'calm'][n % 2]} {n}",
            "label": ["fake", "real"][(n + (n >= 220)) % 2],
            "time": 10**9 + n,
        }

    more = ["--stream.refit_every", "null", "--model.windows", "[400]", "--model.half_lives", "[10]"]
    lightning(*arguments([post(n) for n in range(400)], *more))
    right = table("run", "predictions").eval("label == predicted")
    assert (right[:200].mean(), right[200:210].mean(), right[-50:].mean()) == (1, 0, 1)

    stream = StreamResult.read(Path("run"))
    rolling = pd.Series(stream.rolling[SECOND_LEVEL]["accuracy"], stream.places)
    assert (stream.span, stream.places[0]) == (38, 20 + 38)  # a tenth of the scored posts, and no point rests on fewer
    assert np.allclose(rolling, right.rolling(38).mean().dropna())
    assert (rolling[220], rolling[400]) == (1, 1)
    assert rolling.min() < 0.75


def test_standard_input_is_answered_line_by_line_and_resumes(lightning, arguments, monkeypatch):
    def send(*lines):
        content = b"\n".join(line if isinstance(line, bytes) else json.dumps(line).encode() for line in lines)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        return [
            json.loads(line)
            for line in lightning(
                *arguments("-", "--data.classes", "fake,real", "--model.members", "[nearest_neighbours]")
            ).out.splitlines()
        ]

    late = {"ID": 552783238415265792 * 2, "Text": ROWS[30]["text"]}
    *early, answer, broken, unknown = send(*ROWS[:12], late, b"{", {"id": "who", "label": "fake"})
    assert (early[0]["predicted"], early[0]["learnt"]) == (None, True)
    assert answer["id"] == "1105566476830531584"
    assert answer["p_fake"] + answer["p_real"] == pytest.approx(1)
    assert (broken["line"], "has not been seen" in unknown["error"]) == (14, True)

    assert Path("run/model/model.json").exists()

    label = {"id": answer["id"], "label": "Fake"}
    taken, again, repeated, conflict = send(label, label, late, label | {"label": "real"})
    assert taken == again == {"id": answer["id"], "learnt": True}
    assert repeated == answer
    assert "another label" in conflict["error"]
    assert pd.read_csv("run/predictions.csv", dtype=str).set_index("id").loc[answer["id"], "label"] == "fake"

    edit = {"id": answer["id"], "text": ROWS[31]["text"], "edited": "2024-03-13T10:00:00+00:00"}
    edited, edited_again = send(edit, edit)
    assert edited == edited_again
    assert edited["id"].startswith(f"{answer['id']}~") and edited["p_fake"] != answer["p_fake"]


def test_each_stream_says_what_made_it(lightning, arguments):
    rows = ROWS[:60]
    options = {"a": ["--stream.stop_after", 40], "b": [], "c": ["--stream.budget", 0.5], "d": ["--stream.delay", 10]}
    for name, more in options.items():
        lightning(*arguments(rows, *more), "--run_dir", f"runs/{name}")

    def files(*pages):
        text = "".join(Path(page).read_text(encoding="utf-8") for page in pages)
        return re.findall(r'download="(chosen-window.*?)\.svg"', text)

    lightning("report", "runs")
    assert len(set(files("report.html"))) == len(set(files(*Path("runs").glob("*/report.html")))) == 4
    assert pd.read_csv("report-streams.csv")["stream"].tolist() == [
        "run.csv, stopped after 40 of 60 posts",
        "run.csv",
        "run.csv, stream.budget=0.5",
        "run.csv, stream.delay=10",
    ]
    assert "stream.delay=10" in StreamResult.read(Path("runs/d")).made_by  # which is above each chart


@pytest.mark.parametrize("target", ["ferguson", "germanwings-crash"])  # the second is the default
def test_a_target_is_refused_since_a_stream_replays_every_event(lightning, arguments, target):
    command = [*arguments(ROWS)[:3], *arguments(ROWS)[7:], "--data.target", target]
    assert "leave data.target out" in lightning(*command, status=2).err


def test_a_live_streams_report_has_true_counts_and_says_that_alarms_are_off(lightning, arguments, monkeypatch):
    fake, real = ([row for row in ROWS if row["label"] == label] for label in OTHER)
    # The model begins at the second label, which is the fifth post's.
    lines = [fake[0], *({"text": row["text"]} for row in fake[1:4]), real[0], real[1], {"text": real[2]["text"]}]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("\n".join(map(json.dumps, lines)).encode())))
    lightning(*arguments("-", "--data.classes", "fake,real", "--stream.drift", "false"))
    page = Path("run/report.html").read_text(encoding="utf-8")
    assert "The first 5 came before there was a model" in page
    assert "learnt 1 of the other 2" in page
    assert "Drift alarms: off." in page


def test_a_replay_is_another_once_a_members_code_has_changed(lightning, arguments):
    member = ["--model.members", "[{class_path: edited_member.Mine, reads: words}]"]
    command = arguments(ROWS[:30], *member)[: -2 - len(member)] + member  # with no --run_dir
    for body in ("pass", "is_edited = True"):
        source = f"from sklearn.naive_bayes import ComplementNB\nclass Mine(ComplementNB): {body}"
        Path("edited_member.py").write_text(source)
        sys.modules.pop("edited_member", None)
        importlib.invalidate_caches()
        lightning(*command)
    lightning("report", "runs")
    names = pd.read_csv("report-streams.csv")["stream"]
    assert names.str.contains("model.code_checksum=").tolist() == [True, True]
    assert names.is_unique


def test_a_corpus_without_times_is_refused(lightning, encoder):
    assert "no times" in lightning("stream", "--data", "Telegram", "--model.encoder", encoder, status=2).err


def test_a_later_copy_lends_no_label_and_equal_times_keep_the_files_order(lightning, arguments):
    def scores(label):
        rows = [
            row | {"id": n, "time": "2024-01-01", "label": "" if n == 25 else row["label"]}
            for n, row in enumerate(ROWS[:60])
        ]
        lightning(*arguments([*rows, rows[25] | {"id": "copy", "time": "2024-06-01", "label": label}], run_dir=label))
        return table(label, "predictions").drop(columns="label")

    assert scores("fake").equals(scores("real"))
    assert table("fake", "predictions")["id"].tolist() == [*map(str, range(20, 60)), "copy"]


def test_a_replay_that_would_predict_nothing_is_refused(lightning, arguments):
    assert "lower --stream.first" in lightning(*arguments(ROWS[:20]), status=2).err


@pytest.mark.slow
def test_a_stream_is_found_and_goes_on_as_it_began_when_defaults_have_changed(lightning, encoder, monkeypatch):
    data = ["--data", "Table", "--data.path", write_rows(Path("posts.csv"), ROWS[:60])]
    command = ["stream", *data, "--model.encoder", encoder, "--stream.first", 20, "--stream.block", 10]
    lightning(*command, "--run_dir", "whole")
    lightning(*command, "--stream.stop_after", 40)
    [run] = Path("runs").iterdir()

    change_default(monkeypatch, Pace, "delay", 10)
    change_default(monkeypatch, StreamEnsemble, "memory", 30)
    for more in ([], ["--run_dir", run]):
        assert "recorded: model.memory=2500, stream.delay=0" in lightning(*command, *more).out
    assert list(Path("runs").iterdir()) == [run]
    assert table(run, "predictions").equals(table("whole", "predictions"))

    Path("delay.yaml").write_text("stream: {delay: 10}")
    for given in (["--stream.delay", 10], ["--config", "delay.yaml"]):
        assert "stream.delay is 0 there and 10 here" in lightning(*command, *given, "--run_dir", run, status=2).err
    for _ in range(2):
        assert run.name not in lightning(*command, "--stream.delay", 10).out
        assert run.name in lightning(*command).out
    assert len(list(Path("runs").iterdir())) == 2


def test_a_replay_of_other_posts_gets_another_folder(lightning, arguments):
    for count in (30, 40, 30):
        lightning(*arguments(ROWS[:count])[:-2])
    assert len(list(Path("runs").iterdir())) == 2


def test_a_line_that_is_too_long_is_refused_and_the_next_is_answered(lightning, arguments, monkeypatch):
    monkeypatch.setattr("rumorsift.streaming.sources.MAX_ROW_CHARACTERS", 50)
    lines = [b"x" * 120, b"x" * 49, b"", b'{"id": "a", "text": "The dam has burst"}']
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"\n".join(lines))))
    out = lightning(*arguments("-", "--data.classes", "fake,real")).out
    first, second, answer = map(json.loads, out.splitlines())
    assert [first, second] == [{"line": number, "error": "The line is over 50 bytes"} for number in (1, 2)]
    assert answer["id"] == "a"
