import re
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml
from sklearn import metrics
from torch.optim.optimizer import register_optimizer_step_pre_hook

import strategies
from lightning_modules import BertBaseline
from rumorsift import Detector, Strategy
from rumorsift.cli.settings import Settings
from rumorsift.oracles.schedule import Schedule
from rumorsift_core.run.ledger import Ledger
from tests.support import CONFIGS, DEMO_POSTS, asked, demo_rows, table, write_rows

MODELS = ["ddt", "bert", "kernel"]
STRATEGIES = [name for name in strategies.__all__ if name not in ("Pool", "Strategy")]


def test_a_run_prints_a_row_a_round_and_leaves_its_folder(lightning, quick):
    _, out, err = lightning("fit", *quick("demo", "--energy.track", "true", "--energy.carbon_intensity", 200))
    assert len(re.findall(r"^ +\d +\d+ +[01]\.\d{3} ", out, re.MULTILINE)) == 3
    assert re.search(r"CPU power was (measured|estimated).* 200 g/kWh", out)
    assert out.endswith(f"Report: {Path('run/report.html')}\n")
    assert err == ""

    rounds = table("run")
    predictions = table("run", "predictions")
    assert ",".join(rounds) == (
        "round,labels,accuracy,precision,recall,f1,macro_f1,seconds,kwh,kg_co2,"
        "val_accuracy,val_precision,val_recall,val_f1,val_macro_f1,val_average_precision,val_loss,"
        "words,labelling_seconds,money"
    )
    assert ",".join(predictions) == "round,id,label,predicted,p_non-rumour,p_rumour"
    assert rounds["labels"].tolist() == [12, 18, 24]
    assert (rounds["kg_co2"] / rounds["kwh"]).tolist() == pytest.approx([0.2] * 3)
    for row, (_, scored) in zip(rounds.itertuples(), predictions.groupby("round"), strict=True):
        pair = scored["label"], scored["predicted"]
        of_rumours = metrics.precision_recall_fscore_support(
            *pair, pos_label="rumour", average="binary", zero_division=0
        )
        expected = [metrics.accuracy_score(*pair), *of_rumours[:3], metrics.f1_score(*pair, average="macro")]
        assert [row.accuracy, row.precision, row.recall, row.f1, row.macro_f1] == pytest.approx(expected, abs=1e-5)

    labels = asked("run")
    assert labels["id"].is_unique
    assert set(labels["id"]).isdisjoint(predictions["id"])
    assert labels.groupby(["round", "origin"]).size().to_dict() == {(0, "first"): 12, (1, "query"): 6, (2, "query"): 6}
    with closing(sqlite3.connect("run/labels.sqlite")) as ledger, pytest.raises(sqlite3.IntegrityError):
        ledger.execute("DELETE FROM labels")


@pytest.mark.slow
@pytest.mark.parametrize(
    "config",
    sorted({*CONFIGS.glob("*.yaml"), *CONFIGS.glob("paper/*.yaml")} - {CONFIGS / "stream.yaml"}),
    ids=lambda p: str(p.relative_to(CONFIGS)),
)
@pytest.mark.usefixtures("no_charts")
def test_every_shipped_config_runs_and_its_model_folder_works_alone(lightning, quick, config):
    name = str(config.relative_to(CONFIGS).with_suffix(""))
    more = {"table": ["--data.path", DEMO_POSTS], "paper/oltw_tec": ["--model.folds", 2]}.get(name, [])
    lightning("fit", *quick(name, *more, "--active.step", 12))
    assert table("run")["kwh"].isna().all()  # unknown, not zero

    shutil.copytree("run/model", "elsewhere")
    last = table("run", "predictions").query("round == 1")
    data = Settings(["--config", "run/config.yaml"]).build("data")
    texts = data.read(True).posts.loc[last["id"], "text"]
    advice = {who: said.loc[texts.index].idxmax(axis=1) for who, said in data.read_advice().by_adviser.items()}
    predicted = Detector.load("elsewhere").predict(texts, advice=advice or None)
    pd.testing.assert_frame_equal(predicted, last.set_index("id").iloc[:, 2:], check_dtype=False, atol=1e-4)


@pytest.mark.parametrize("config", ["demo", "bert"])
@pytest.mark.usefixtures("no_charts")
def test_every_round_trains_from_fresh_weights_with_dropout_on(lightning, quick, monkeypatch, config):
    fits = []

    def watch(optimizer, *_):
        parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        if not optimizer.state:
            fits.append([])
        fits[-1].append((torch.cat([p.detach().flatten() for p in parameters]), optimizer.param_groups[0]["lr"]))

    modes = []
    step = BertBaseline.training_step

    def noting_the_mode(model, *arguments):
        modes.append(model.encoder.top.training)
        return step(model, *arguments)

    monkeypatch.setattr(BertBaseline, "training_step", noting_the_mode)
    with register_optimizer_step_pre_hook(watch):
        lightning("fit", *quick(config, "--model.trainable_layers", "all", "--model.batch_size", 8))
    rounds = fits[-3:]
    assert [len(steps) for steps in rounds] == [4, 6, 6]  # two epochs over 12, 18 and 24 labels
    for steps in rounds:
        assert torch.equal(steps[0][0], rounds[0][0][0])
        assert steps[0][1] == rounds[0][0][1]
        assert not torch.equal(steps[0][0], steps[-1][0])
    assert modes == {"bert": [True] * 16, "demo": []}[config]


@pytest.mark.parametrize("config", ["ddt", "paper/ddt", "kernel", "paper/findcl"])
@pytest.mark.usefixtures("no_charts")
def test_hidden_labels_change_no_pick_and_no_prediction(lightning, quick, tmp_path, config):
    def run(name, rows):
        path = write_rows(tmp_path / f"{name}.csv", rows)
        lightning("fit", *quick(config, "--data.path", path, "--data.target", "dam-warning", run_dir=name))
        return asked(name), table(name, "predictions")

    labels, predictions = run("true", demo_rows())
    other = {"rumour": "non-rumour", "non-rumour": "rumour"}
    hidden = {row["id"] for row in demo_rows() if row["event"] == "dam-warning"} - set(labels["id"])
    flipped = run(
        "flipped", [row | {"label": other[row["label"]]} if row["id"] in hidden else row for row in demo_rows()]
    )
    assert flipped[0].equals(labels)
    assert flipped[1].drop(columns="label").equals(predictions.drop(columns="label"))
    assert flipped[1]["label"].ne(predictions["label"]).all()


@pytest.mark.parametrize("config", ["ddt", "kernel", "paper/eddfn"])
@pytest.mark.usefixtures("no_charts")
def test_test_texts_have_no_part_in_any_fit(lightning, quick, tmp_path, config):
    def run(name, rows):
        path = write_rows(tmp_path / f"{name}.csv", rows)
        exact = ["--model.encoder_precision", "float32"]
        lightning("fit", *quick(config, "--data.path", path, "--data.target", "dam-warning", *exact, run_dir=name))
        return Path(name, "model/model.safetensors").read_bytes()

    weights = run("true", demo_rows())
    test = set(table("true", "predictions")["id"])
    changed = run(
        "changed", [row | {"text": "smoke " + row["id"]} if row["id"] in test else row for row in demo_rows()]
    )
    assert changed == weights


@pytest.mark.slow
@pytest.mark.parametrize("config", MODELS)
@pytest.mark.usefixtures("no_run_reports", "no_charts")
def test_every_strategy_works_with_every_model_that_can_supply_it(lightning, quick, config):
    Path("all.yaml").write_text(
        yaml.safe_dump({"config": str(CONFIGS / f"{config}.yaml"), "grid": {"active.strategy": STRATEGIES}})
    )
    unsupplied, status = {"ddt": (set(), 0)}.get(config, ({"DualAspect"}, 2))
    outcome = lightning("sweep", "--config", "all.yaml", *quick(config, "--active.budget", 18)[2:], status=status)
    ran = {asked(run.parent)["strategy"].iloc[-1] for run in Path("run").glob("*/labels.sqlite")}
    assert set(STRATEGIES) - ran == unsupplied
    assert ("DualAspect needs sampler_scores" in outcome.err) == (config != "ddt")


class Repeats(Strategy):
    def query(self, pool, count, generator):
        return torch.zeros(count, dtype=torch.long)


def test_a_strategy_that_repeats_itself_spends_no_label(lightning, quick):
    outcome = lightning("fit", *quick("bert", "--active.strategy", f"{__name__}.Repeats"), status=2)
    assert "6 distinct positions" in outcome.err
    assert len(asked("run")) == 12


@pytest.mark.usefixtures("no_charts")
def test_picks_are_random_until_two_classes_are_seen(lightning, quick):
    entropy = ["--active.strategy", "Entropy", "--model.use_source", "false"]
    lightning("fit", *quick("kernel", "--active.initial", 1, "--active.budget", 13, *entropy))
    assert asked("run").groupby("round")["strategy"].first().tolist()[1:] == ["Random", "Entropy"]


@pytest.mark.usefixtures("no_charts")
def test_the_oracle_errs_on_the_same_posts_whatever_the_strategy(lightning, quick):
    truth = {row["id"]: "fake" if row["label"] == "rumour" else "real" for row in demo_rows()}
    wrong = []
    for name in ("Entropy", "Random"):
        everything = ["--active.step", 1.0, "--active.budget", 1.0, "--active.strategy", name]
        lightning("fit", *quick("bert", "--active.oracle.error_rate", 0.25, *everything, run_dir=name))
        wrong.append({row.id for row in asked(name).itertuples() if row.label != truth[row.id]})
        assert all(row.label == truth[row.id] for row in table(name, "predictions").itertuples())
    assert wrong[0] == wrong[1]
    assert 25 < len(wrong[0]) < 56  # of 162


@pytest.mark.usefixtures("no_charts")
def test_the_near_duplicate_check_counts_only_repeats_of_labelled_posts(lightning, quick, tmp_path):
    def run(name, rows):
        lightning(
            "fit",
            *quick(
                "kernel",
                "--data.path",
                write_rows(tmp_path / f"{name}.csv", rows),
                "--data.target",
                "dam",
                run_dir=name,
            ),
        )
        with closing(Ledger(Path(name, "labels.sqlite"))) as ledger:
            return ledger.rounds.figures()[0], table(name, "predictions").query("round == 0").set_index("id")

    figures, test = run("plain", demo_rows())
    assert figures["near_duplicates"] == 0
    texts = {row["id"]: row["text"] for row in demo_rows()}
    labels = asked("plain")["id"]
    copies = {id_: f"RT {texts[labels[n]]}" for id_, n in zip(test.index, (0, 1, 2, 20), strict=False)}
    figures, test = run("copied", [row | {"text": copies.get(row["id"], row["text"])} for row in demo_rows()])
    assert figures["near_duplicates"] == 3 / 24
    assert figures["accuracy_without_duplicates"] == pytest.approx(test["label"].eq(test["predicted"]).iloc[3:].mean())
    assert figures["majority_accuracy"] == test["label"].value_counts(normalize=True).max()


@pytest.mark.quick
def test_shares_of_the_event_do_not_drift():
    schedule = Schedule.of(0.1, 0.05, 0.5, event=469, pool=375)
    counts = [0]
    while counts[-1] < schedule.budget:
        counts.append(schedule.after(counts[-1]))
    assert counts[1:] == [47, 70, 94, 117, 141, 164, 188, 211, 234]
    assert [Schedule.of(1, 1, budget, 469, 375).budget for budget in (1, 1.0, 200, 0.2)] == [1, 375, 200, 94]


@pytest.mark.parametrize("config", ["demo", pytest.param("kernel", marks=pytest.mark.quick)])
@pytest.mark.usefixtures("no_charts")
def test_test_and_validate_score_the_latest_model(lightning, quick, config):
    assert "fit with the same settings first" in lightning("test", *quick(config), status=2).err
    lightning("fit", *quick(config))
    for naming in (quick(config), ["--run_dir", "run"], ["--config", "run/config.yaml"]):
        printed = re.search(r"test_accuracy\D+([\d.]+)", lightning("test", *naming).out)[1]
        assert float(printed) == pytest.approx(table("run")["accuracy"].iloc[-1])
    assert "test_f1" in lightning("test", "--data.test", 0.2, "--run_dir", "run").out  # in any order
    assert re.search("never labelled.*val_macro_f1", lightning("validate", *quick(config)).out, re.DOTALL)


@pytest.mark.parametrize("config", ["demo", "kernel"])
@pytest.mark.usefixtures("no_charts")
def test_the_trainers_callbacks_are_new_each_round_and_its_logger_is_not(lightning, quick, config):
    trainer = {
        "max_epochs": 9,
        "num_sanity_val_steps": 1,
        "precision": "bf16-mixed",
        "callbacks": [
            {"class_path": "EarlyStopping", "init_args": {"monitor": "val_loss", "min_delta": 9, "patience": 2}},
            {"class_path": "ModelCheckpoint"},
        ],
        "logger": {"class_path": "CSVLogger", "init_args": {"save_dir": "logs"}},
    }
    Path("more.yaml").write_text(yaml.safe_dump({"trainer": trainer}))
    arguments = quick(config, "--config", "more.yaml", "--data.validation", 0.1)
    lightning("fit", *arguments)
    with closing(Ledger(Path("run/labels.sqlite"))) as ledger:
        assert [row["steps"] for row in ledger.rounds.figures()] == {"kernel": [1, 1, 1], "demo": [3, 3, 3]}[config]
    [logged] = Path("logs").rglob("metrics.csv")
    assert pd.read_csv(logged)["labels"].dropna().tolist() == [12, 18, 24]
    checkpoint = next(Path("run/round-2").rglob("*.ckpt"))
    assert lightning("test", *arguments, "--ckpt_path", checkpoint).out == lightning("test", *arguments).out


def test_the_report_maps_the_queried_posts(lightning, quick):
    lightning("fit", *quick("demo", "--tsne", "true"))
    with closing(Ledger(Path("run/labels.sqlite"))) as ledger:
        parts = Counter(part for _, _, part, _ in ledger.map.points)
    assert parts == {"source": 240, "target": 84, "queried": 12}
    assert Path("run/report.html").read_text(encoding="utf-8").count("by t-SNE") == 2


@pytest.mark.usefixtures("no_charts")
def test_a_costly_strategy_picks_from_a_shortlist_of_a_large_pool(lightning, quick, monkeypatch):
    sizes = []
    query = strategies.CoreSet.query

    def noting_the_size(strategy, pool, *arguments):
        sizes.append(pool.size)
        return query(strategy, pool, *arguments)

    monkeypatch.setattr("rumorsift.learner.scoring.MAX_COSTLY_CANDIDATES", 30)
    monkeypatch.setattr(strategies.CoreSet, "query", noting_the_size)
    lightning("fit", *quick("bert", "--active.strategy", "CoreSet"))
    assert sizes == [30, 30, 30]
    assert asked("run")["id"].nunique() == 24
