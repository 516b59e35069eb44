"""Several labels that count as misinformation together."""

import random
from pathlib import Path

import pandas as pd
import pytest
import yaml

from rumorsift import ActiveLearner, InputError, KernelDetector, Table
from rumorsift.cli.own_table import OwnTableParser
from rumorsift.oracles.llm.meanings import meanings_for
from rumorsift_core.labels import find_class
from tests.support import asked, read_rows, table, table_rows, write_rows

pytestmark = pytest.mark.usefixtures("no_charts")

GROUP = "false or pants-fire"
GRADES = {"fake": ["false", "pants-fire", "barely-true"], "real": ["true", "mostly-true", "half-true"]}
OTHERS = {"barely-true", *GRADES["real"]}
ROWS = [row | {"label": GRADES[row["label"]][n % 3]} for n, row in enumerate(table_rows(120))]
POSTS = pd.DataFrame(ROWS)
PARTLY = POSTS.assign(label=POSTS["label"].where(POSTS.index < 40, ""))


def learner(posts=PARTLY, **options):
    return ActiveLearner(KernelDetector(None), Table(posts, **options), run_dir="run")


@pytest.fixture
def fit(lightning, quick):
    """Fit on a file in LIAR's layout, which has tabs and no header."""
    Path("liar.tsv").write_text("".join(f"{n}.json\t{row['label']}\t{row['text']}\n" for n, row in enumerate(ROWS)))
    columns = ["--data.path", "liar.tsv", "--data.label", 2, "--data.text", 3, "--active.budget", 12]
    return lambda *extra, run_dir="run", status=0: lightning(
        "fit", *quick("table", *columns, *extra, run_dir=run_dir), status=status
    )


@pytest.mark.quick
@pytest.mark.parametrize(
    "positive",
    [
        "false,pants-fire",
        "Pants Fire, FALSE",
        [False, "pants-fire"],
        ("pants-fire", "false"),
        "[false, pants-fire]",
        GROUP,
    ],
)
def test_a_group_is_one_class_however_it_is_written(positive):
    data = Table(POSTS, positive=positive)
    assert (data.positive, set(data.classes)) == (GROUP, {GROUP, *OTHERS})
    labels = data.read(with_source=False).posts["label"]
    assert labels.eq(GROUP).sum() == POSTS["label"].isin(["false", "pants-fire"]).sum()


def test_liar_can_be_binary_and_a_guess_at_its_texts_names_the_column(fit, lightning):
    others = " or ".join(OTHERS)
    fit("--data.positive", "false,pants-fire", "--data.classes", f"{GROUP},{others}")
    assert set(table("run", "predictions")["label"]) == {GROUP, others}
    assert "TSV with no header, and its texts in column 3." in lightning("read", "liar.tsv").out


@pytest.mark.quick
def test_a_label_joins_a_group_just_if_it_is_named():
    generator = random.Random(0)
    grades = sorted(set(POSTS["label"]))
    for _ in range(10):
        named = generator.sample(grades, generator.randint(1, 5))
        data = Table(POSTS, positive=named)
        assert len(data.classes) == 7 - len(named)
        assert {grade for grade in grades if find_class(grade, data.classes) == data.positive} == set(named)


@pytest.mark.quick
def test_a_class_may_have_a_comma_or_an_or_in_its_own_name():
    names = ["false, mostly", "fake", "fake or satire", "real"]
    posts = POSTS.assign(label=names * 30)
    for name in names:
        data = Table(posts, positive=name)
        assert (data.positive, set(data.classes)) == (name, set(names))
    assert Table(posts, positive=["real", "false, mostly"]).positive == "false, mostly or real"


@pytest.mark.quick
@pytest.mark.parametrize("classes", ["false,pants-fire,true", "false,true", f"{GROUP},true"])
def test_the_classes_may_name_the_group_or_its_labels(classes):
    posts = POSTS[POSTS["label"].isin(["false", "pants-fire", "true"])]
    assert Table(posts, classes=classes, positive="false,pants-fire").classes == (GROUP, "true")


@pytest.mark.quick
@pytest.mark.parametrize(
    ("positive", "message"),
    [("false,pants", "but the classes are"), (sorted(set(POSTS["label"])), "every class"), ([], "names no class")],
)
def test_a_faulty_group_is_refused(positive, message):
    with pytest.raises(InputError, match=message):
        Table(POSTS, positive=positive).read(with_source=False)


def test_a_simulation_is_of_its_group(fit, lightning):
    assert f"{GROUP!r} is taken to be misinformation" in fit("--data.positive", "false,pants-fire", run_dir=None).out
    [run] = Path("runs").iterdir()
    predictions = table(run, "predictions")
    is_found = predictions["predicted"].eq(GROUP)[predictions["label"].eq(GROUP)]
    assert table(run)["recall"].iloc[-1] == pytest.approx(is_found.mean())

    Path("group.yaml").write_text("data: {init_args: {positive: [pants-fire, false]}}")
    fit("--config", "group.yaml", run_dir=None)
    lightning("fit", "--config", run / "config.yaml", "--run_dir", run)
    assert list(Path("runs").iterdir()) == [run]
    assert "holds another run" in fit("--data.positive", "false,pants-fire,barely-true", run_dir=run, status=2).err
    assert "only a part" in fit("--data.positive", "false", run_dir=run, status=2).err

    fit("--data.positive", "false", run_dir=None)
    [apart] = set(Path("runs").iterdir()) - {run}
    assert "p_pants-fire" in table(apart, "predictions")
    assert yaml.safe_load((run / "config.yaml").read_text())["data"]["init_args"]["positive"] == ["false", "pants-fire"]


def test_predict_sorts_by_the_sum_of_several_classes(fit, lightning):
    fit("--active.budget", 40, "--active.step", 28)
    posts = write_rows(Path("new.csv"), [*table_rows(150, labelled=False)[120:], {"id": "1", "text": ""}])
    predict = ["predict", "--run_dir", "run", "--input", posts, "--output", "out.csv", "--sort", "--data.positive"]
    lightning(*predict, "false,pants-fire")
    scores = pd.read_csv("out.csv")[:-1]
    assert (scores["p_false"] + scores["p_pants-fire"]).diff().max() < 1e-6
    assert not scores["p_false"].is_monotonic_decreasing
    assert "Say which of" in lightning(*predict, "false,pants", status=2).err


def test_a_persons_run_takes_either_name_and_remembers_the_group():
    hints = POSTS["label"].mask(POSTS.index == 0, '{"false": 0.25, "pants-fire": 0.5, "true": 0.25}')
    first = learner(PARTLY.assign(hint=hints), positive="false,pants-fire", advice="hint", source=POSTS[100:])
    advice = first.run.advice.by_adviser["hint"]
    assert len(advice) == 120
    assert advice.loc[POSTS["id"][0], GROUP] == pytest.approx(0.75)
    assert {label for _, label, _ in first.run.ledger.source.posts} == {GROUP, *OTHERS}
    first.teach(dict(zip(POSTS["id"][40:43], ["pants-fire", False, GROUP], strict=True)))
    assert asked("run")["label"].tolist()[-3:] == [GROUP] * 3

    later = learner(POSTS.assign(label=POSTS["label"].where(POSTS.index < 60, "")))
    later.add(pd.DataFrame({"text": ["The moon has been sold"], "label": ["Pants-Fire"]}))
    assert (later.run.ledger.positive, set(later.run.questions.classes)) == (GROUP, {GROUP, *OTHERS})
    assert asked("run")["label"].iloc[-1] == GROUP


def test_the_download_keeps_the_tables_own_labels(lightning, quick):
    posts = write_rows(Path("posts.csv"), PARTLY.to_dict("records"))
    lightning("fit", *quick("table", "--data.path", posts, "--data.positive", "false,pants-fire"))
    rows = {row["id"]: row for row in read_rows("run/scores.csv")}
    assert [rows[id_]["label"] for id_ in PARTLY["id"]] == PARTLY["label"].tolist()
    assert {row["predicted"] for row in rows.values() if row["label"] == "pants-fire"} == {GROUP}
    wider = lightning("read", "run/scores.csv", "--data.positive", "false,pants-fire,barely-true").out
    assert f"'barely-true or {GROUP}' is taken" in wider


@pytest.mark.parametrize(
    ("before", "after"), [(None, "false,pants-fire"), (GROUP, "false"), (GROUP, "false,pants-fire,barely-true")]
)
def test_a_folder_with_labels_refuses_another_group(before, after):
    task = learner(positive=before).run.ledger.task
    answers = asked("run")
    for posts in (PARTLY, None):
        with pytest.raises(InputError, match="another `run_dir`"):
            learner(posts, positive=after)
    assert learner().run.ledger.task == task
    assert asked("run").equals(answers)


def test_a_batch_file_may_give_either_name(lightning, quick):
    posts = write_rows(Path("posts.csv"), PARTLY.to_dict("records"))
    fit = ["fit", *quick("table", "--data.path", posts, "--data.positive", "false,pants-fire", "--active.budget", 60)]
    lightning(*fit)
    [batch] = Path("run/batches").glob("batch-*.csv")
    write_rows(
        batch, [row | {"label": name} for row, name in zip(read_rows(batch), ["Pants Fire", GROUP], strict=False)]
    )
    lightning(*fit)
    assert asked("run")["label"].tolist()[40:] == [GROUP] * 2


@pytest.mark.quick
def test_an_llm_is_given_the_meaning_of_each_label_of_a_group():
    meanings = {"false": "it is wrong", "pants-fire": "it is absurd"}
    assert meanings_for([GROUP, "true"], meanings) == {GROUP: "it is wrong; or it is absurd", "true": ""}


@pytest.mark.quick
def test_label_takes_a_group_as_a_list():
    parser = OwnTableParser("label", None)
    parser.add_argument("--run_dir")
    own_table = parser.parse(["posts.csv", "--data", "{init_args: {positive: [false, pants-fire]}}"])
    assert Table(POSTS, positive=own_table.fit.values["data.positive"]).positive == GROUP


def test_a_folder_without_labels_takes_a_group():
    learner(POSTS[["text"]], classes="false,pants-fire,true")
    assert learner(POSTS[["text"]], positive="false,pants-fire").run.questions.classes == [GROUP, "true"]
