"""``TextClassifier`` among scikit-learn's tools."""

import pickle
import random

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

from rumorsift import ActiveLearner, KernelDetector, Table, TextClassifier
from tests.support import table_rows
from tests.traces import is_cached

POSTS = pd.DataFrame(table_rows(160)).sample(frac=1, random_state=0, ignore_index=True)
TEXTS = POSTS["text"][:120].tolist()
LABELS = POSTS["label"][:120].tolist()
NEW = POSTS[120:]


@pytest.mark.quick
def test_it_scores_as_the_kernel_detector_does_with_the_same_pool_and_labels(encoder):
    labels = [*LABELS[:60], *[None] * 60]
    classifier = TextClassifier(encoder).fit(TEXTS, labels)
    learner = ActiveLearner(KernelDetector(encoder), Table(pd.DataFrame({"text": TEXTS, "label": labels})))
    expected = learner.predict(NEW["text"])[["p_fake", "p_real"]]
    assert classifier.classes_.tolist() == ["fake", "real"]
    np.testing.assert_allclose(classifier.predict_proba(NEW["text"]), expected, atol=2e-3)
    assert classifier.embed(NEW["text"]).shape == (40, 64)


def test_it_works_in_a_pipeline_a_grid_search_and_a_calibration(encoder):
    # The demo's posts share too few words for 60 labels to teach much, so each gets a cue.
    cues = POSTS["label"].map({"fake": "Unconfirmed reports say: ", "real": "I have seen it myself: "})
    posts = POSTS.assign(text=cues + POSTS["text"])
    known, new = posts[:120], posts[120:]

    column = FunctionTransformer(lambda posts: posts[["text"]])
    pipeline = make_pipeline(column, TextClassifier(encoder))
    grid = {"textclassifier__ridge": np.array([1e4, 0.1]), "textclassifier__neighbours": np.array([4])}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss", error_score="raise").fit(known, LABELS)
    assert search.best_params_["textclassifier__ridge"] == 0.1
    assert search.score(new, new["label"]) > np.log(0.75)

    calibrated = CalibratedClassifierCV(TextClassifier(encoder), cv=2).fit(known["text"], LABELS)
    assert calibrated.score(new["text"], new["label"]) > 0.9
    assert cross_val_score(TextClassifier(None), known["text"], LABELS, cv=2, scoring="roc_auc").min() > 0.9


@pytest.mark.parametrize(
    "check",
    ["check_no_attributes_set_in_init", "check_get_params_invariance", "check_set_params", "check_valid_tag_types"],
)
def test_it_passes_scikit_learns_checks_that_need_no_numbers(check):
    getattr(estimator_checks, check)("TextClassifier", TextClassifier(None))


def test_a_clone_starts_afresh_and_a_pickle_scores_the_same(encoder):
    classifier = TextClassifier(encoder, settings={"depths": [1.0]}).fit(TEXTS, LABELS)
    expected = classifier.predict_proba(NEW["text"])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(classifier)).predict_proba(NEW["text"]), expected)
    twin = clone(classifier)
    with pytest.raises(NotFittedError):
        twin.predict(TEXTS)
    np.testing.assert_array_equal(twin.fit(TEXTS, LABELS).predict_proba(NEW["text"]), expected)


@pytest.mark.parametrize("names", [(-1, 1), (False, True), (10, 2, 7), ("Fake", "fake"), (0.0, 1.0)])
def test_labels_come_back_as_they_were_given(names):
    texts = [f"{['apples', 'bridge', 'canyon'][n % len(names)]} {n}" for n in range(30)]
    labels = [names[n % len(names)] for n in range(30)]
    classifier = TextClassifier(None).fit(iter([*texts, "unlabelled"]), [*labels, np.nan])
    assert classifier.classes_.tolist() == sorted(names)
    assert classifier.predict(texts).tolist() == labels
    assert classifier.predict(texts).dtype == np.array(labels).dtype
    assert classifier.predict_proba(["", " "]).sum(axis=1) == pytest.approx([1, 1], abs=1e-12)
    assert classifier.predict_proba([]).shape == (0, len(names))


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        ("one text", ["a"], "list of texts"),
        ({"text": ["a", "b"]}, [0], "list of texts"),
        (["a", "b", "c"], ["x", "y", ""], "give None"),
        (["a", "b"], [1, "x"], "mix strings and numbers"),
        (["a", None], [0, 1], "Text 1 is None"),
        (np.zeros((2, 3)), [0, 1], "one column"),
        (["a", "b"], [0], "2 texts and 1 labels"),
        (["a", "b"], [0, 0], "two classes"),
        (["a", "b"], [None, None], "two classes"),
        (["a", "b"], [0.5, 0.7], "continuous"),
    ],
)
def test_bad_input_is_a_value_error_that_says_why(texts, labels, message):
    with pytest.raises(ValueError, match=message):
        TextClassifier(None).fit(texts, labels)


def test_it_leaves_the_global_generators_alone_and_the_cache_too_if_asked(encoder):
    texts = [f"{text} and so on" for text in TEXTS[:20]]
    before = (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist())
    TextClassifier(encoder, cache=False).fit(texts, [0, 1] * 10).predict(texts)
    assert (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()) == before
    assert not is_cached(texts[0])
    TextClassifier(encoder).fit(texts, [0, 1] * 10)
    assert is_cached(texts[0])
