from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from rumorsift.assessment.estimates import Audited, estimate
from rumorsift.assessment.outlook import agreement, kappa
from rumorsift.labelling.experiment import Experiment
from rumorsift.labelling.schedule import Schedule
from rumorsift.store.ledger import Ledger, Round
from rumorsift.tracking.energy import Cost


@pytest.mark.parametrize(("slope", "shift"), [(1, 0), (0, 0), (0.4, 1)], ids=["honest", "useless", "overconfident"])
def test_the_intervals_hold_the_truth_whatever_the_models_confidence_is_worth(slope, shift):
    held = []
    for seed in range(30):
        random = np.random.default_rng(seed)
        logits = random.normal(-1, 2, 260)
        truth = random.random(260) < expit(slope * logits + shift)
        scores = np.c_[expit(-logits), expit(logits)]
        found = estimate([Audited(scores[60:], scores[:60], truth[:60].astype(int))], positive=1)
        flagged, truth = logits[60:] > 0, truth[60:]
        actual = {"accuracy": (flagged == truth).mean(), "recall": flagged[truth].mean(), "unfound": truth.sum()}
        held += [found[name][1] <= value <= found[name][2] for name, value in actual.items()]
        assert found["accuracy"][2] - found["accuracy"][1] < 0.3
    assert np.mean(held) > 0.78


def test_there_is_no_estimate_from_a_handful_of_checks():
    assert estimate([Audited(np.full((50, 2), 0.5), np.full((9, 2), 0.5), np.zeros(9, int))], 1) == {}


def test_kappa_against_worked_numbers():
    assert kappa(np.array([1, 1, 0, 0]), np.array([1, 0, 0, 0])) == pytest.approx((0.75 - 0.5) / 0.5)
    assert kappa(np.zeros(4, int), np.zeros(4, int)) == 0


def test_agreement_looks_fifty_labels_back_and_starts_again_with_new_posts():
    history, found = None, []
    for labels, classes in ((10, [0, 1]), (40, [1, 0]), (60, [0, 1]), (90, [0, 1])):
        value, history = agreement(history, "", range(-labels, 0), pd.DataFrame(np.eye(2)[classes * 10]))
        found.append(value)
    assert found == [None, None, 1, -1]
    assert agreement(history, "more posts", range(-200, 0), pd.DataFrame(np.eye(2)[[0, 1] * 10]))[0] is None


def test_a_model_that_only_remembers_its_rare_examples_has_not_settled():
    scores = pd.DataFrame(np.eye(2)[[1] * 12 + [0] * 500])
    _, history = agreement(None, "", range(20), scores)
    assert agreement(history, "", range(80), scores)[0] is None


def test_a_check_keeps_the_score_from_before_its_label():
    with closing(Ledger(Path("labels.sqlite"), create=True)) as ledger:
        experiment = Experiment(ledger, list("abcdefgh"), ["x", "y"], Schedule.of(2, 2, 8, 8, 8), audit=0.5)

        def commit(score):
            plan = experiment.plan()
            checks = {id_: {"x": score} for id_ in plan.slots if id_}
            experiment.commit(plan, Round({}, 1, Cost(0, 0, 0, ""), [], list(checks), "Entropy", checks))
            return list(checks)

        experiment.record({"a": "x", "b": "y"}, "me")
        assert commit(0.1) == ["c"]
        experiment.record({"c": "x"}, "me")
        ledger.undo(["c"], "me")
        assert commit(0.9) == ["c"]
        experiment.record({"c": "y"}, "me")
        assert (ledger.checks("c"), ledger.answers()["c"].origin) == ({"c": {"x": 0.1}}, "audit")
