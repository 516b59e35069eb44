"""A process loads each encoder once, and keeps it only while it is in use."""

import copy
import gc
import pickle
import shutil
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pandas as pd
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from datamodules.features.encoder import Encoding, FrozenEncoder
from datamodules.features.pretrained import describe
from rumorsift import ActiveLearner, Demo, Detector, KernelDetector, Table, find_stories
from tests.support import demo_rows, table_rows

TEXTS = [row["text"] for row in demo_rows()[:80]]
CPU = torch.device("cpu")


@pytest.fixture
def folder(encoder, monkeypatch, tmp_path):
    """The encoder under a name that no other test can still be holding, with a cold cache."""
    monkeypatch.setenv("RUMORSIFT_CACHE", str(tmp_path / "cache"))
    return str(shutil.copytree(encoder, tmp_path / "encoder"))


@pytest.fixture
def frozen(folder):
    version, depth, _ = describe(folder, None)
    return FrozenEncoder(folder, version, None, (1, depth), precision="float32")


@pytest.fixture
def loads(monkeypatch):
    """For the weights and for the tokenizer, a weak reference to the words' table or the tokenizer of each load."""
    references = {"weights": [], "tokenizer": []}
    load_model = AutoModel.from_pretrained
    load_tokenizer = AutoTokenizer.from_pretrained

    def note_model(*arguments, **options):
        model, report = load_model(*arguments, **options)
        references["weights"].append(weakref.ref(model.get_input_embeddings()))
        return model, report

    def note_tokenizer(*arguments, **options):
        tokenizer = load_tokenizer(*arguments, **options)
        references["tokenizer"].append(weakref.ref(tokenizer))
        return tokenizer

    monkeypatch.setattr(AutoModel, "from_pretrained", note_model)
    monkeypatch.setattr(AutoTokenizer, "from_pretrained", note_tokenizer)
    return references


@pytest.fixture
def no_garbage_collector():
    gc.disable()
    yield
    gc.enable()


def pooled(encoding, texts):
    return encoding(texts).columns["pooled"][torch.arange(len(texts))]


def variants(frozen):
    """Encodings that read other layers or lengths with the same weights."""
    changes = [{}, {"pooled_layers": (1,)}, {"pooled_layers": (2,)}, {"max_length": 8, "pieces": 3}, {"max_length": 12}]
    return [Encoding(replace(frozen, **change), CPU, store=False) for change in changes]


def test_encodings_of_any_depth_and_length_share_one_load(frozen, loads):
    encodings = variants(frozen)
    for encoding in encodings:
        encoding(TEXTS)
    assert len(loads["weights"]) == 1
    assert len(loads["tokenizer"]) == 1


def test_another_arithmetic_has_other_weights(frozen, loads):
    exact = Encoding(frozen, CPU)
    rough = Encoding(replace(frozen, precision="bfloat16"), CPU)
    assert not pooled(exact, TEXTS).equal(pooled(rough, TEXTS))
    assert len(loads["weights"]) == 2


def test_texts_in_the_cache_need_no_load(frozen, loads):
    for _ in range(2):
        frozen(TEXTS, CPU)
    assert len(loads["weights"]) == 1


@pytest.mark.usefixtures("no_garbage_collector")
def test_the_weights_go_with_the_last_encoding_and_its_features_do_not_hold_them(frozen, loads):
    kept = Encoding(frozen, CPU)
    features = replace(frozen, max_length=8, pieces=3)(TEXTS, CPU)
    [weights] = loads["weights"]
    assert weights() is not None
    del kept
    assert weights() is None
    assert features.columns["pooled"][torch.arange(2)].any()


@pytest.mark.usefixtures("no_garbage_collector")
def test_a_simulation_frees_the_weights_before_it_fits(folder, loads):
    learner = ActiveLearner(KernelDetector(folder), Demo())
    learner.prepare()
    [weights] = loads["weights"]
    assert weights() is None


def test_a_learner_its_detectors_and_its_stories_share_the_weights(folder, loads):
    learner = ActiveLearner(KernelDetector(folder), Table(pd.DataFrame(table_rows(40))), run_dir="run")
    learner.refit()
    learner.predict(TEXTS[40:50])
    Detector.load("run").predict(TEXTS[50:])
    find_stories(learner)
    assert len(loads["weights"]) == 1


def test_a_copy_of_an_encoding_shares_the_weights(frozen, loads):
    encoding = Encoding(frozen, CPU, store=False)
    expected = pooled(encoding, TEXTS)
    assert pooled(copy.deepcopy(encoding), TEXTS).equal(expected)
    assert pooled(pickle.loads(pickle.dumps(encoding)), TEXTS).equal(expected)
    assert len(loads["weights"]) == 1


def test_threads_share_one_load_and_get_what_they_would_alone(frozen, loads):
    def encode_often(encoding):
        return [pooled(encoding, TEXTS) for _ in range(3)]

    expected = [pooled(encoding, TEXTS) for encoding in variants(frozen)]
    loads["weights"].clear()
    encodings = variants(frozen)
    with ThreadPoolExecutor(len(encodings)) as threads:
        results = list(threads.map(encode_often, encodings))
    for repeats, right in zip(results, expected, strict=True):
        assert all(vectors.equal(right) for vectors in repeats)
    assert len(loads["weights"]) == 1
