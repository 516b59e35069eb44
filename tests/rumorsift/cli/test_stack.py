import re
from pathlib import Path

import pandas as pd
import pytest
import torch

from datamodules.corpora import Telegram
from datamodules.features.affect import Affect
from rumorsift import Detector
from tests.support import table, write_rows

pytestmark = pytest.mark.usefixtures("no_charts")

ALL_LABELS = ["--active.initial", 1.0, "--active.budget", 1.0]


def test_only_fact_checked_fakes_count_unless_the_published_labels_are_asked_for():
    rows = [
        ("https://t.me/c/1/1", "Новина", "True"),
        ("https://t.me/c/1/2", "новина ", "True"),
        ("https://voxukraine.org/a", ": Перевірений фейк", "False"),
        ("https://t.me/warfakes/voxukraine.org", ":Правда, названа фейком", "FALSE"),
        ("https://t.me/nrpublic/3", "Спірне", "False"),
        ("https://t.me/nrpublic/4", "Спірне", "True"),
    ]
    path = str(write_rows(Path("a.csv"), [dict(zip(("Link", "Text", "Label"), row, strict=True)) for row in rows]))
    checked = Telegram("checked", path).read(False)
    published = Telegram("published", path).read(False)
    common = {"Новина": "real", "Перевірений фейк": "fake"}
    assert dict(checked.posts[["text", "label"]].values) == common | {"Спірне": "real"}
    assert dict(published.posts[["text", "label"]].values) == common | {"Правда, названа фейком": "fake"}
    assert "never to flag posts" in published.notes[0]
    assert "t.me" not in published.posts.to_csv()


@pytest.mark.parametrize("data", ["PHEME", "FakeNewsNet", "Telegram"])
@pytest.mark.parametrize("config", ["ddt", "bert", "ensemble"])
def test_each_model_runs_on_each_corpus(lightning, quick, config, data):
    out = lightning("fit", *quick(config, "--data", data, "--active.budget", 18)).out
    assert table("run")["labels"].tolist() == [12, 18]
    if config == "ddt":
        assert ("no domain loss" in out) == (" 0 source posts" in out) == (data == "Telegram")
        assert ("no lexicon for emotion, morality, imageability, hyperbole" in out) == (data == "Telegram")
        assert Detector.load("run").model.affect.families[0] == ("sentiment" if data == "Telegram" else "emotion")


def test_ukrainian_lexicons_match_lemmas(monkeypatch, tmp_path):
    monkeypatch.setenv("RUMORSIFT_DATA", str(tmp_path))
    flags = dict.fromkeys(("anger", "anticipation", "disgust", "fear", "joy", "sadness", "surprise", "trust"), 0)
    rows = [{"English Word": "war"} | flags | {"fear": 1, "Ukrainian Word": "війна"}]
    write_rows(Path("lexicons/Ukrainian-NRC-EmoLex.txt"), rows, delimiter="\t")
    Path("lexicons/tone-dict-uk.tsv").write_text("війна\t-2\nперемога\t2\n", encoding="utf-8")
    found = Affect(("emotion", "sentiment"), language="uk")(["Кінець війни", "war"], torch.device("cpu"))
    assert found.columns["affect"][:, 0].tolist() == [[0, 1, 0, 0, 0, 0, 0, 0, 0, 1], [0] * 10]


@pytest.mark.parametrize("meta", ["logistic", "weights", "xgboost"])
def test_one_stratified_fit_reports_its_members_and_predicts(lightning, quick, meta):
    options = ["--model.meta", meta, "--model.folds", 2, "--model.lemmas", "true", "--model.affect", "[sentiment]"]
    lightning("fit", *quick("ensemble", *ALL_LABELS, *options))
    test = table("run", "predictions")
    posts = Telegram().read(False).posts
    assert test["label"].eq("fake").sum() == round(0.2 * posts["label"].eq("fake").sum())
    assert table("run")["accuracy"].item() == pytest.approx(test["label"].eq(test["predicted"]).mean())
    page = Path("run/report.html").read_text(encoding="utf-8")
    weights = re.findall(r"<th>(?:linear|nb|encoder)_svm<td>(-?[\d.]+)", page)
    assert sum(map(float, weights)) == pytest.approx(1, abs=0.002)
    assert len(weights) == 3
    assert "the stack" in page

    posts.loc[test["id"], ["text"]].to_csv("new.csv")
    lightning("predict", "--run_dir", "run", "--input", "new.csv", "--output", "out.csv")
    scored = pd.read_csv("out.csv")
    threshold = Detector.load("run").model.threshold
    assert scored["predicted"].equals(test["predicted"])
    assert scored["predicted"].eq("fake").equals(scored["p_fake"] >= threshold)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ("[svn]", "not one of logistic_regression"),
        ("[svm, svm]", "one name"),
        ("[{class_path: subprocess.Popen}]", "not a scikit-learn estimator"),
        ("[{class_path: sklearn.svm.SVC, reads: minds}]", "reads minds"),
        ("[{class_path: sklearn.svm.SVC, init_args: {C: -1}}]", "the member SVC failed"),
    ],
)
def test_a_bad_member_gets_one_line(lightning, quick, members, message):
    [line] = lightning("fit", *quick("ensemble", "--model.members", members), status=2).err.splitlines()
    assert message in line
