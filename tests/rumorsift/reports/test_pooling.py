"""Which runs a report averages, and what it calls them."""

from contextlib import chdir, closing
from itertools import product
from pathlib import Path

import pandas as pd
import pytest
import yaml

from rumorsift_core.run.facts import Sizes
from rumorsift_core.run.identity import Identity
from rumorsift_core.run.ledger import Ledger
from tests.read_only import run_read_only
from tests.reports import CORPUS, save, write_run
from tests.support import CONFIGS, contents, demo_rows, unpack_released, write_rows

pytestmark = pytest.mark.usefixtures("no_charts", "no_run_reports")


def overall(lightning, folder="runs"):
    lightning("report", folder)
    return pd.read_csv("report-overall.csv")


def text_of(path):
    return " ".join(Path(path).read_text(encoding="utf-8").replace("\\", "").split())


def save_event(target, scores, corpus="PHEME", size=200, **more):
    """Write a run on a schedule of 10% and then 5% a round, with these accuracies by label count."""
    settings = {"model": "DDT", "active.strategy": "Entropy", "seed_everything": 0, "data": corpus}
    settings |= {"data.target": target, "data.test": 0.2, "active.initial": 0.1, "active.step": 0.05} | more
    data = Sizes(f"{corpus}, {target}, random split", size, size * 4 // 5, size // 5)
    write_run(f"runs/{target}", Identity(settings, list(settings), {"target": target}), data, scores)


@pytest.fixture
def sweep(lightning, encoder):
    def run(config, grid, *options):
        Path("grid.yaml").write_text(yaml.safe_dump({"config": str(CONFIGS / f"{config}.yaml"), "grid": grid}))
        lightning("sweep", "--config", "grid.yaml", "--model.encoder", encoder, "--energy.track", "false", *options)
        return pd.read_csv("runs/grid/report-overall.csv")

    return run


ONE_ROUND = ["--active.initial", 12, "--active.budget", 12]
SMALL_STACK = ["--model.folds", 2, "--model.members", "[linear_svm]"]


def test_telegrams_two_sets_of_labels_get_a_section_each(sweep):
    rows = sweep("ensemble", {"data.labels": ["checked", "published"]}, *SMALL_STACK)
    assert rows[["data", "events"]].values.tolist() == [
        ["Telegram, checked labels, stratified split", 1],
        ["Telegram, published labels, stratified split", 1],
    ]
    assert rows["encoder"].isna().all()  # one was named, but no member reads it


def test_phemes_events_are_pooled_and_a_setting_that_all_runs_have_is_named(sweep):
    rows = sweep("kernel", {"data.target": ["ferguson", "sydneysiege"]}, *ONE_ROUND, "--model.use_source", "false")
    assert rows["data"].tolist() == ["PHEME, 2 events, random split"]
    for name in ("report.html", "report.tex"):
        assert "model.use_source=False" in text_of(f"runs/grid/{name}")


def test_a_table_and_its_copy_are_one_event_and_an_edited_copy_is_not_pooled(lightning, quick):
    rows = demo_rows()
    tables = {"a": rows[:60], "copy": rows[:60], "b": rows[120:180], "c": rows[240:300], "c-edited": rows[240:299]}
    for name, posts in tables.items():
        data = ["--data", "Table", "--data.path", write_rows(Path(f"{name}.csv"), posts)]
        lightning("fit", *quick("kernel", *data, *ONE_ROUND, run_dir=f"runs/{name}"))
    names = overall(lightning)["data"]
    assert names.str.partition(",")[0].tolist() == ["a.csv and b.csv", "c-edited.csv", "c.csv"]
    assert "a.csv and copy.csv hold the same posts, so they count as one event" in text_of("report.tex")


@pytest.mark.quick
def test_events_are_pooled_at_their_common_budget(lightning):
    save_event("long", {20: 0.5, 30: 0.6, 40: 0.7, 50: 0.8, 60: 0.9})
    save_event("short", {10: 0.5, 15: 0.7, 17: 0.75}, size=100)  # its budget of 0.17 is between two steps
    [row] = overall(lightning).to_dict("records")
    assert (row["events"], row["labels"], row["labels_at_stop"]) == (2, 22.5, 22.5)
    assert (row["accuracy"], row["accuracy_at_stop"]) == pytest.approx((0.65, 0.65))
    assert pd.read_csv("report.csv")["accuracy"].tolist() == [0.9, 0.75]  # each event's own curve is whole
    assert "The mean over: long; short. An arm is taken up to" in text_of("report.tex")
    assert "all of them: 15% labelled." in text_of("report.tex")


@pytest.mark.quick
@pytest.mark.parametrize(
    ("unlike", "named"),
    [
        ({"data.test": 0.6}, "data.test=0.6"),
        ({"corpus": "Demo"}, "Demo"),
        ({"active.step": 0.1}, "active.step=0.1"),
    ],
)
def test_unlike_events_are_not_pooled(lightning, unlike, named):
    save_event("a", {20: 0.5, 30: 0.6})
    save_event("b", {20: 0.5, 30: 0.7})
    save_event("unlike", {20: 0.5, 40: 0.99}, **unlike)
    rows = overall(lightning)
    assert rows["events"].tolist() == [2, 1]
    assert rows["accuracy"].tolist() == pytest.approx([0.65, 0.99])
    assert named in rows["data"][1] + rows["strategy"][1]


def test_stacks_are_named_by_what_was_varied_and_only_those_that_read_an_encoder_are_on_it(lightning, encoder):
    fit = ["fit", "--config", CONFIGS / "ensemble.yaml", "--model.folds", 2]
    fit += ["--energy.track", "false", "--tsne", "false"]
    lightning(*fit, "--model.members", "[encoder_svm]", "--model.encoder", encoder)
    for meta in ("logistic", "weights"):
        lightning(*fit, "--model.members", "[linear_svm, nb_svm]", "--model.meta", meta)
    assert overall(lightning)["strategy"].tolist() == [
        "model.members=[encoder_svm], model.meta=logistic",
        "model.members=[linear_svm, nb_svm], model.meta=logistic",
        "model.members=[linear_svm, nb_svm], model.meta=weights",
    ]
    assert f"StackingEnsemble on {Path(encoder).name}; StackingEnsemble with no encoder." in text_of("report.tex")


def save_with_code(strategy, seed, accuracy, code, model="DDT"):
    settings = {"model": model, "active.strategy": strategy, "seed_everything": seed}
    if model != "DDT":
        settings["model.code_checksum"] = code
    elif code:
        settings["active.strategy.code_checksum"] = code
    identity = Identity(settings, list(settings), {"target": "aaaa"})
    write_run(f"runs/{strategy}-{seed}-{code}", identity, CORPUS, {10: 0.5, 20: accuracy + seed / 100})


@pytest.mark.quick
def test_each_version_of_a_users_strategy_is_an_arm_that_is_compared_with_random(lightning):
    arms = [("Random", 0.6, None), ("mine.Picks", 0.55, "1111"), ("mine.Picks", 0.7, "2222")]
    for (strategy, accuracy, code), seed in product(arms, range(2)):
        save_with_code(strategy, seed, accuracy, code)
    differences = overall(lightning).set_index("strategy")["difference"].dropna().to_dict()
    assert differences == pytest.approx(
        {"mine.Picks, code_checksum=1111": -0.05, "mine.Picks, code_checksum=2222": 0.1}
    )


@pytest.mark.quick
def test_a_users_model_is_compared_with_random_picks_on_the_same_code(lightning):
    for code, base in {"1111": 0.6, "2222": 0.8}.items():
        save_with_code("Random", 0, base, code, "mine.Model")
        save_with_code("Entropy", 0, base + 0.05, code, "mine.Model")
    differences = overall(lightning).set_index("strategy")["difference"].dropna().to_dict()
    assert differences == pytest.approx(
        {"Entropy, model.code_checksum=1111": 0.05, "Entropy, model.code_checksum=2222": 0.05}
    )


@pytest.mark.quick
def test_arms_whose_oracle_declines_are_compared_at_equal_questions(lightning):
    for strategy, (accuracy, labels) in {"Random": (0.6, 17), "Entropy": (0.7, 14)}.items():
        save(strategy, strategy, 0, [0.5, accuracy])
        with closing(Ledger(Path("runs", strategy, "labels.sqlite"))) as ledger:
            ledger.budget = 20
            declined = "UPDATE rounds SET figures = json_set(figures, '$.labels', ?, '$.questions', 20) WHERE round = 1"
            ledger.write(declined, [(labels,)])
    entropy = overall(lightning).iloc[0]
    assert [entropy["labels"], entropy["difference"]] == pytest.approx([20, 0.1])
    assert "Questions that the oracle declined" in text_of("report.tex")
    assert "those were 15% and 30% of the questions" in text_of("report.html")


def save_with_defaults(seed, chosen=None, strategy="Random", **defaults):
    """Write a run that has some of the model's settings by default, and some by choice."""
    choices = {"model": "DDT", "active.strategy": strategy, "seed_everything": seed} | (chosen or {})
    settings = choices | {f"model.{name}": value for name, value in defaults.items()}
    identity = Identity(settings, list(choices), {"target": "aaaa"})
    write_run(f"runs/{strategy}-{seed}", identity, CORPUS, {10: 0.5, 20: 0.6 + seed / 100})


def seeds_by_arm(lightning):
    return overall(lightning).set_index("strategy")["seeds"].to_dict()


@pytest.mark.quick
def test_runs_under_different_defaults_are_different_arms(lightning):
    save_with_defaults(0, neighbours=0)
    save_with_defaults(1, neighbours=10)
    save_with_defaults(2, {"model.neighbours": 0})
    assert seeds_by_arm(lightning) == {"model.neighbours=0": 2, "model.neighbours=10": 1}


@pytest.mark.quick
def test_a_setting_that_a_run_lacks_sets_it_apart_only_from_one_that_chose_it(lightning):
    save_with_defaults(0, use_time=False)
    save_with_defaults(1, use_time=None, ridge=0.2)
    assert seeds_by_arm(lightning) == {"Random": 2}
    save_with_defaults(2, {"model.pieces": 3}, use_time=None, ridge=0.2)
    assert seeds_by_arm(lightning) == {"Random": 2, "model.pieces=3": 1}


@pytest.mark.quick
def test_a_run_that_lacks_a_setting_joins_neither_of_two_defaults(lightning):
    save_with_defaults(0)
    save_with_defaults(1, ridge=0.1)
    save_with_defaults(2, ridge=0.2)
    assert seeds_by_arm(lightning) == {"Random": 1, "model.ridge=0.1": 1, "model.ridge=0.2": 1}


@pytest.mark.quick
def test_random_picks_that_lack_a_setting_are_still_the_control(lightning):
    save_with_defaults(0)
    save_with_defaults(0, strategy="Entropy", ridge=0.2)
    assert overall(lightning).set_index("strategy").loc["Entropy", "difference"] == 0


def test_released_runs_are_pooled_by_what_they_recorded_and_stay_as_they_were(lightning):
    for archive in ("format-3", "format-5-kernel", "format-7-kernel"):
        Path("runs", archive).mkdir(parents=True)
        with chdir(Path("runs", archive)):
            unpack_released(archive)
    before = contents("runs")
    rows = overall(lightning).query("model == 'KernelDetector'")
    assert contents("runs") == before
    [early] = rows[rows["folders"].str.contains("format-3")]["strategy"]
    assert "model.neighbours=0" in early
    assert len(rows) == 2
    assert "does not count again" in text_of("report.html")  # the two later releases made the same run
    run_read_only("runs", "report", "runs", "--output", "again.html")
    assert pd.read_csv("again-overall.csv").equals(pd.read_csv("report-overall.csv"))


def test_runs_that_encoded_in_another_arithmetic_are_named_whatever_their_order(lightning):
    config = {"model": {"revision": "abc", "encoder_precision": "auto"}}
    for name, arithmetic, accuracy in (("a", "float32", 0.6), ("b", "bfloat16", 0.7)):
        save(name, "Random", 0, [0.5, accuracy], config=config)
        with closing(Ledger(Path("runs", name, "labels.sqlite"))) as ledger:
            ledger.arithmetic = arithmetic
    for folders in (["runs/a", "runs/b"], ["runs/b", "runs/a"]):
        lightning("report", *folders)
        assert pd.read_csv("report.csv")["accuracy"].tolist() == [0.6]
        assert "encoded in bfloat16 and float32" in Path("report.html").read_text(encoding="utf-8")
