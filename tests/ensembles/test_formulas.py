import os
import pickle

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from ensembles.archive import from_bytes, to_bytes
from ensembles.classifiers import DenseSVM
from ensembles.committee import Committee, Posts, assign_folds, built_in_views
from ensembles.members import Member, make_members
from ensembles.meta import best_threshold, fit_meta
from ensembles.text import Tfidf
from ensembles.weights import adam_weights, combine, error_products, solved_weights
from ensembles.windows import best_window, has_drifted, window_weights
from tests.support import demo_rows

TEXTS = [row["text"] for row in demo_rows()[:60]]


def two_classes(*members):
    return np.stack([np.c_[1 - np.array(member), member] for member in members], axis=1)


@pytest.mark.quick
def test_the_closed_form_against_worked_numbers():
    # Errors of 0.1 and 0.2 on different posts: the weights go as 1 / 0.01 to 1 / 0.04.
    scores = two_classes([0.9, 0.0], [1.0, 0.2])
    labels = np.array([1, 0])
    assert solved_weights(error_products(scores, labels)) == pytest.approx([0.8, 0.2], abs=1e-6)
    assert combine(scores, np.array([0.8, 0.2]))[:, 1] == pytest.approx([0.92, 0.04])


@pytest.mark.parametrize("seed", range(3))
def test_adam_finds_the_closed_form(seed):
    random = np.random.default_rng(seed)
    labels = random.integers(3, size=400)
    shared = random.normal(size=(400, 1, 3))
    logits = 2 * np.eye(3)[labels][:, None] + shared + random.normal(size=(400, 8, 3)) * random.uniform(0.2, 2, (8, 1))
    products = error_products(np.exp(logits) / np.exp(logits).sum(axis=2, keepdims=True), labels)
    weights = adam_weights(products)
    assert weights.sum() == pytest.approx(1)
    assert weights == pytest.approx(solved_weights(products), abs=1e-3)


@pytest.mark.quick
def test_a_short_window_follows_the_member_that_is_right_of_late():
    labels = np.ones(1000, int)
    scores = two_classes([1] * 900 + [0] * 100, [0] * 900 + [1] * 100)
    long, short = window_weights(scores, labels, [1000, 100])
    assert long == pytest.approx([1850 / 2100, 250 / 2100])
    assert short == pytest.approx([50 / 300, 250 / 300])
    assert (best_window(scores, labels), best_window(scores[-150:], labels[-150:])) == (0, 1)


def test_the_alarm_needs_a_change():
    steady = [n % 10 == 0 for n in range(600)]
    assert (has_drifted(steady), has_drifted(steady + [n % 3 > 0 for n in range(200)])) == (False, True)


@pytest.mark.quick
def test_the_threshold_suits_a_rare_class():
    scores = np.r_[np.full(90, 0.02), np.full(10, 0.4)]
    assert 0.1 < best_threshold(scores, scores > 0.1) < 0.35


class Memory(ClassifierMixin, BaseEstimator):
    """Says 1 for a post that it was fitted on, and 0 for any other."""

    def fit(self, features, labels):
        self.seen_ = features
        return self

    def predict(self, features):
        return ((features @ self.seen_.T).max(axis=1).toarray()[:, 0] > 0.999).astype(int)


@pytest.mark.quick
def test_the_meta_model_gets_only_out_of_fold_answers():
    labels = np.arange(60) % 2
    posts = Posts(TEXTS, np.empty((60, 0)), np.empty(0))
    committee = Committee([Member("memory", Memory(), "words")], built_in_views(True, None), 2)
    assert (committee.fit(posts, labels, assign_folds(labels, 5, 0), 0, 1)[:, 0, 1] == 0).all()
    assert (committee.ask(posts)[:, 0, 1] == 1).all()


def test_members_fit_alike_in_parallel():
    labels = np.arange(60) % 3
    posts = Posts(TEXTS, np.empty((60, 0)), np.empty(0))
    folds = assign_folds(labels, 3, 0)
    committee = Committee(make_members(["linear_svm", "decision_tree"]), built_in_views(True, None), 3)
    alone = committee.fit(posts, labels, folds, seed=0, jobs=1)
    together = committee.fit(posts, labels, folds, seed=0, jobs=2)
    assert together == pytest.approx(alone)


def test_folds_share_out_each_class():
    labels = np.r_[np.zeros(95, int), np.ones(5, int)]
    assert sorted(assign_folds(labels, 5, 1)[labels == 1]) == [0, 1, 2, 3, 4]


@pytest.mark.quick
def test_the_dense_svm_and_the_hashed_tfidf_equal_scikit_learns():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(90, 8)) / 3
    labels = random.integers(3, size=90)
    margins = DenseSVM().fit(vectors[:60], labels[:60]).decision_function(vectors[60:])
    expected = SVC(C=3, gamma=0.5).fit(vectors[:60], labels[:60]).decision_function(vectors[60:])
    assert margins == pytest.approx(expected, abs=1e-3)

    hashed = Tfidf(tokens=False).fit_transform(TEXTS)
    plain = TfidfVectorizer(sublinear_tf=True).fit_transform(TEXTS)
    assert (hashed @ hashed.T).toarray() == pytest.approx((plain @ plain.T).toarray(), abs=1e-5)


def test_ukrainian_and_english_words():
    assert Tfidf().words("п’ять об`єктів!") == ["п'ять", "об'єктів", "!"]
    assert Tfidf(lemmas="uk").words("ракети") == ["ракета"]
    assert Tfidf(lemmas="en", tokens=False).words("a bridges!") == ["bridge"]


@pytest.mark.parametrize("function", [os.system, pickle.loads])
def test_a_saved_stack_cannot_name_a_function(function):
    with pytest.raises(ValueError, match="not a known estimator"):
        from_bytes(to_bytes(FunctionTransformer(function)), {})


@pytest.mark.parametrize(("classes", "seen"), [(2, 2), (3, 3), (3, 2)])
def test_a_member_that_the_stack_goes_against_has_a_negative_weight(classes, seen):
    dice = np.random.default_rng(0)
    labels = dice.integers(classes - seen, classes, 400)
    logits = np.eye(classes)[labels][:, None] * np.array([2, -1])[:, None] + dice.normal(size=(400, 2, classes))
    weights, _ = fit_meta("logistic", np.exp(logits) / np.exp(logits).sum(axis=2, keepdims=True), labels)
    assert weights[0] > 0.5 > 0 > weights[1]
    assert abs(weights).sum() == pytest.approx(1)
