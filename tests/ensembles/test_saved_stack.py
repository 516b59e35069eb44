"""A saved stack, under other versions of the libraries."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import sklearn
import skops.io
import torch
import xgboost
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from ensembles import archive
from ensembles.classifiers import DenseSVM, LinearSVM, Logistic
from rumorsift import Detector, InputError
from tests.support import demo_rows, table, unpack_released, write_rows

TEXTS = {row["id"]: row["text"] for row in demo_rows()}
ONE_ROUND = ["--active.initial", 40, "--active.budget", 40, "--model.folds", 2]


def assert_scores_as_it_did(run, tolerance):
    saved = table(run, "predictions").query("round == round.max()")
    scores = Detector.load(run).predict(TEXTS[id_] for id_ in saved["id"])
    assert scores.filter(like="p_").to_numpy() == pytest.approx(saved.filter(like="p_").to_numpy(), abs=tolerance)
    assert scores["predicted"].tolist() == saved["predicted"].tolist()


@pytest.fixture
def change_libraries(monkeypatch):
    """Leave no skops, and a scikit-learn whose fitted estimators cannot be used."""

    def change():
        monkeypatch.setattr(sklearn, "__version__", "9.9.0")
        for module in ("skops", "skops.io"):
            monkeypatch.setitem(sys.modules, module, None)
        for kind in (TfidfTransformer, StandardScaler):
            monkeypatch.setattr(kind, "transform", None)
        for kind in (LinearSVC, SVC, LogisticRegression):
            monkeypatch.setattr(kind, "decision_function", None)

    return change


@pytest.mark.parametrize(("classes", "meta"), [(2, "logistic"), (3, "logistic"), (3, "weights")])
def test_the_default_stack_is_plain_arrays(lightning, quick, change_libraries, classes, meta):
    names = ["fake", "real", "other"][:classes]
    rows = [{"id": id_, "text": text, "label": names[len(text) % classes]} for id_, text in list(TEXTS.items())[:90]]
    data = ["--data", "Table", "--data.path", write_rows(Path("posts.csv"), rows), "--data.positive", "fake"]
    lightning("fit", *quick("ensemble", *data, *ONE_ROUND, "--model.meta", meta))
    change_libraries()
    assert_scores_as_it_did("run", 1e-5)


def test_a_released_default_stack_opens_under_any_version_and_another_names_both(change_libraries):
    other, default = unpack_released("format-2-stack")
    change_libraries()
    assert_scores_as_it_did(default, 2e-3)
    with pytest.raises(InputError, match=r"fitted with scikit-learn 1\.9\.1, and this is 9\.9\.0"):
        Detector.load(other)


@pytest.mark.parametrize(
    ("option", "value", "library"),
    [
        ("members", "[linear_svm, decision_tree]", sklearn),
        ("views", "{ngrams: [{class_path: sklearn.feature_extraction.text.TfidfVectorizer}]}", sklearn),
        ("meta", "xgboost", xgboost),
    ],
    ids=["member", "view", "meta"],
)
def test_any_other_part_is_refitted_from_its_folder_or_names_both_versions(
    lightning, quick, monkeypatch, option, value, library
):
    lightning("fit", *quick("ensemble", "--data", "Demo", *ONE_ROUND, f"--model.{option}", value))
    assert_scores_as_it_did("run", 1e-5)
    then = library.__version__
    posts = write_rows(Path("new.csv"), [{"text": "A fire."}])
    monkeypatch.setattr(library, "__version__", "9.9.0")
    for command in (["predict", "--input", posts, "--output", "out.csv"], ["test"]):
        assert f"{then}, and this is 9.9.0" in lightning(*command, "--run_dir", "run").err
    assert_scores_as_it_did("run", 1e-5)
    shutil.copytree("run/model", "copy")
    [line] = lightning("predict", "--run_dir", "copy", "--input", posts, "--output", "a.csv", status=2).err.splitlines()
    assert f"{then}, and this is 9.9.0" in line


def test_another_skops_is_named_only_if_it_cannot_read_the_file(monkeypatch):
    saved = archive.to_bytes(StandardScaler().fit([[1.0], [3.0]]))
    versions = archive.versions(saved) | {"skops": "0.1.0"}
    assert archive.from_bytes(saved, versions).mean_ == [2]
    monkeypatch.setattr(skops.io, "loads", None)
    with pytest.raises(ValueError, match=f"skops 0.1.0, and this is {skops.__version__}"):
        archive.from_bytes(saved, versions)


@pytest.mark.parametrize("weights", [{"_extra_state": torch.zeros(9, dtype=torch.uint8)}, {"fitted.x": torch.ones(1)}])
def test_a_damaged_stack_is_refused_as_it_loads(weights):
    _, run = unpack_released("format-2-stack")
    safetensors.torch.save_file(weights, run / "model/model.safetensors")
    with pytest.raises(InputError, match="damaged"):
        Detector.load(run)


@pytest.mark.parametrize("classes", [2, 3, 5])
def test_the_arrays_answer_as_scikit_learns_estimators_do(classes):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(90, 8)) / 3
    labels = np.arange(90) % classes
    new = random.normal(size=(40, 8)) / 3
    for estimator, reference, method in [
        (Logistic(), LogisticRegression(max_iter=1000), "predict_proba"),
        (LinearSVM(0), LinearSVC(C=0.5, tol=0.01, random_state=0), "decision_function"),
        (DenseSVM(), SVC(C=3, gamma=0.5), "decision_function"),
    ]:
        answers = getattr(estimator.fit(vectors, labels), method)(new)
        expected = getattr(reference.fit(vectors, labels), method)(new)
        assert answers == pytest.approx(expected, abs=1e-3)
