"""Weights that earlier releases saved, in the current layout."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
import xgboost
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from ensembles import archive, saving
from ensembles.text import Tfidf
from lightning_modules import KernelDetector, Task
from rumorsift_core.run.upgrade.weights import upgrade_weights
from tests.support import demo_rows, unpack_released

TEXTS = [row["text"] for row in demo_rows()[:20]]


def assert_equal(weights, expected):
    assert weights.keys() == expected.keys()
    for name, array in weights.items():
        np.testing.assert_array_equal(array, expected[name], strict=True)


@pytest.mark.parametrize("name", ["format-1", "format-2-stack", "format-3", "format-4-source", "format-7-kernel"])
def test_upgraded_weights_can_be_saved_and_need_no_second_upgrade(name):
    for run in unpack_released(name):
        settings = json.loads(Path(run, "model/model.json").read_text())["init_args"]
        upgraded = upgrade_weights(safetensors.numpy.load_file(run / "model/model.safetensors"), settings)
        saved = safetensors.numpy.load(safetensors.numpy.save(upgraded))
        assert_equal(upgrade_weights(saved, settings), upgraded)


@pytest.mark.parametrize("settings", [{}, {"use_time": None}, {"use_time": False}])
def test_a_kernel_detector_gains_what_a_new_one_starts_with(settings):
    model = KernelDetector(None, **settings)
    model.build(Task(["a", "b", "c"], "a"))
    expected = {name: tensor.numpy() for name, tensor in model.state_dict().items()}
    earlier = {}
    for name, array in expected.items():
        if not name.startswith("time") and not name.endswith(("context", "centre", "stretch")):
            earlier[name] = array
    assert_equal(upgrade_weights(earlier, settings), expected)


@pytest.mark.quick
def test_a_users_model_keeps_its_extra_state():
    weights = {"_extra_state": torch.arange(9, dtype=torch.uint8).numpy(), "head.vectors": np.ones(2)}
    assert_equal(upgrade_weights(weights, {"width": 2}), weights)


def upgraded_stack(view, member):
    """Return the arrays of a stack that was saved as format 2 did."""
    saved = archive.to_bytes([{"mine": view}, [(np.arange(2), member)], (np.ones(1), None), 0.4])
    weights = upgrade_weights({"_extra_state": np.frombuffer(saved, np.uint8)}, {})
    return {name.removeprefix("fitted."): array for name, array in weights.items()}


def test_a_stack_with_a_users_view_and_xgboost(monkeypatch):
    tfidf = Tfidf()
    inputs = tfidf.fit_transform(TEXTS)
    tfidf.weigh_ = TfidfTransformer(sublinear_tf=True)
    tfidf.weigh_.idf_ = vars(tfidf).pop("idf_")  # as 0.2.0 kept it
    member = xgboost.XGBClassifier(n_estimators=2).fit(inputs, np.arange(20) % 2)
    arrays = upgraded_stack(make_pipeline(tfidf), member)

    parts = saving.from_arrays(arrays, {})
    assert (parts["view.mine"].transform(TEXTS) != inputs).nnz == 0
    assert (parts["member.0"].predict_proba(inputs) == member.predict_proba(inputs)).all()
    assert parts["threshold"] == 0.4

    version = xgboost.__version__
    monkeypatch.setattr(xgboost, "__version__", "9.9.0")
    with pytest.raises(ValueError, match=f"xgboost {version}, and this is 9.9.0"):
        saving.from_arrays(arrays, {})


def test_an_upgraded_stack_still_cannot_name_a_function():
    arrays = upgraded_stack(make_pipeline(FunctionTransformer(os.getcwd)), None)
    with pytest.raises(ValueError, match="not a known estimator"):
        saving.from_arrays(arrays, {})
