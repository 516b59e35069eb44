"""Every model and strategy gives the CPU's results on a faked GPU, with MPS's rules and with CUDA's."""

import json
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from pytorch_lightning import Trainer

from rumorsift import ActiveLearner, Detector, FinDCL, Table, TextClassifier, export_model, find_stories
from rumorsift.cli import experiment
from rumorsift.cli.main import main
from rumorsift.learner.scoring import Scorer
from rumorsift.reports import charts
from tests.devices.faked import NAME, install
from tests.devices.public import MODELS, PUBLIC, STRATEGIES
from tests.support import (
    CONFIGS,
    demo_rows,
    eventually,
    fork_the_learner,
    serving,
    table,
    write_posts,
    write_rows,
)

pytestmark = pytest.mark.slow

AFFECT = ["sentiment", "hyperbole"]
CASES = {
    "kernel": ("KernelDetector", {"use_source": False}),
    "kernel with source and times": ("KernelDetector", {"use_time": True}),
    "kernel in low rank": ("KernelDetector", {"max_support": 8, "ridge": None, "neighbours": 0}),
    "kernel on wording": ("KernelDetector", {"encoder": None}),
    "DDT": ("DDT", {"affect": AFFECT, "pretrain_epochs": 1}),
    "DDT fine-tuned": ("DDT", {"affect": [], "trainable_layers": 1, "use_source": False, "warm_start": True}),
    "baseline": ("BertBaseline", {"learning_rate": 0.01}),
    "baseline fine-tuned": ("BertBaseline", {"learning_rate": 0.01, "trainable_layers": "all"}),
    "stack": ("StackingEnsemble", {"folds": 2}),
    **{name: (name, {}) for name in ("EANN", "EDDFN", "MDFEND", "FinDCL")},
}

POSTS = pd.DataFrame(demo_rows()).rename(columns={"event": "domain", "created_at": "time"})
TARGET = POSTS[POSTS["domain"] == "harbour-fire"]
POOL = TARGET[:36]
LATER = TARGET[36:40]
OTHERS = TARGET[40:43]
SOURCE = POSTS[POSTS["domain"] == "dam-warning"][:16]
TRUTH = POSTS.set_index("id")["label"]


def new_learner(encoder, name, precision="float32"):
    kind, settings = CASES[name]
    model = PUBLIC[kind](**{"encoder": encoder, "encoder_precision": precision} | settings)
    data = Table(POOL.drop(columns=["label", "domain"]), classes="non-rumour,rumour", source=SOURCE[["text", "label"]])
    return ActiveLearner(model, data, run_dir="run", trainer={"max_epochs": 2}, audit=0, say=lambda _: None)


def assert_alike(results, expected, tolerance=2e-3):
    """Picks and labels must be equal. Numbers may differ by what one rounding of a float16 feature costs."""
    assert results.keys() == expected.keys()
    for name, result in results.items():
        found = pd.DataFrame(result)
        pd.testing.assert_frame_equal(found, pd.DataFrame(expected[name]), rtol=0, atol=tolerance, obj=name)


def in_folder(folder, work, *arguments):
    Path(folder).mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(charts, "_files", lambda *_: (b"", b""))
        patch.setattr(experiment, "write_run_report", lambda *_: None)
        return work(*arguments)


@cache
def on_cpu(work, *arguments):
    return in_folder("cpu", work, *arguments)


def compare(machine, work, *arguments):
    assert_alike(machine.run(in_folder, machine.gpu, work, *arguments), on_cpu(work, *arguments))


def use_a_learner(encoder, name):
    learner = new_learner(encoder, name)
    texts = OTHERS["text"].tolist()
    times = OTHERS["time"].tolist()
    results = {"first query": learner.query(4)}
    learner.teach(TRUTH[POOL["id"][:14]])
    results["query"] = learner.query(4)
    learner.teach(TRUTH[results["query"].index])
    learner.add(LATER.drop(columns=["label", "domain"]))
    results["scores"] = learner.scores()
    results["predict"] = learner.predict(texts, times)
    results["explain"] = learner.explain(texts[0], times[0])
    if "embeddings" in learner.model.supplies:
        vectors = learner.embed(texts, times)
        results["embed"] = np.corrcoef(vectors @ vectors.T)  # a principal axis may point either way
    results["doubts"] = learner.doubts()
    results["estimate"] = [learner.estimate(), str(learner.settled())]
    results["stories"] = find_stories(learner).posts[["story", "chance"]]
    results["saved model"] = Detector.load("run", learner.device).predict(texts, times)
    assert results["scores"]["p_rumour"].std() > 1e-3, "the scores are too alike to show a fault"
    return results


@pytest.mark.parametrize("name", CASES)
def test_a_learner(machine, encoder, name):
    compare(machine, use_a_learner, encoder, name)


def use_advice(encoder):
    learner = new_learner(encoder, "kernel with source and times")
    learner.advise(TRUTH[POOL["id"][::2]], who="half")
    learner.advise(dict.fromkeys(POOL["id"][:6], "rumour"), who="rule")
    results = {"advice alone": learner.scores()}
    learner.teach(TRUTH[POOL["id"][:14]])
    results["query"] = learner.query(4)
    results["scores"] = learner.scores()
    results["doubts"] = learner.doubts()
    saved = Detector.load("run", learner.device)
    results["saved model"] = saved.predict(OTHERS["text"], OTHERS["time"], advice={"half": ["rumour", None, 0.2]})
    return results


def test_a_learner_with_advice(machine, encoder):
    compare(machine, use_advice, encoder)


def use_an_export(encoder, name):
    learner = new_learner(encoder, name)
    learner.teach(TRUTH[POOL["id"][:14]])
    learner.refit()
    export_model("run", "small", learner.device)
    return {"scores": Detector.load("small", learner.device).predict(OTHERS["text"])}


@pytest.mark.parametrize("name", ["kernel", "baseline fine-tuned"])
def test_an_export(machine, encoder, name):
    compare(machine, use_an_export, encoder, name)


def use_an_estimator(encoder):
    device = Trainer(logger=False).strategy.root_device
    classifier = TextClassifier(encoder, settings={"encoder_precision": "float32"}, device=str(device))
    return {"scores": classifier.fit(POOL["text"], POOL["label"]).predict_proba(OTHERS["text"])}


def test_the_estimator(machine, encoder):
    compare(machine, use_an_estimator, encoder)


def test_no_model_is_left_out():
    assert {kind for kind, _ in CASES.values()} | {"Distilled", "FineTuned", "StreamDetector"} == set(MODELS)


def learn_misinformation_alone(encoder):
    posts = POOL[["id", "text"]].assign(label=POOL["label"].where(POOL["label"] == "rumour"))
    learner = ActiveLearner(FinDCL(encoder), Table(posts, classes="non-rumour,rumour"), trainer={"max_epochs": 1})
    learner.fitter.fit()
    return learner.model.truths.abs().max().item()


def test_findcl_starts_with_no_true_post(machine, encoder):
    assert machine.run(learn_misinformation_alone, encoder) < 0.01  # one step from zero


def pick_with_every_strategy(encoder, name):
    learner = new_learner(encoder, name)
    labels = TRUTH[POOL["id"][:14]].to_dict()
    learner.teach(labels)
    learner.refit()
    scorer = Scorer(learner.model, learner.data.view, learner.fitter.new_trainer())
    picks = {}
    for kind in STRATEGIES:
        strategy = PUBLIC[kind]()
        if "sampler_scores" in strategy.needs - learner.model.supplies:  # only DDT has those
            continue
        for known in ({}, labels):
            torch.manual_seed(0)  # for dropout's draws
            candidates = POOL["id"][14:].tolist()
            generator = torch.Generator().manual_seed(0)
            picks[f"{kind} after {len(known)}"] = scorer.pick(strategy, candidates, known, 5, generator)
    return picks


@pytest.mark.parametrize("name", ["kernel", "DDT"])
def test_every_strategy(machine, encoder, name):
    compare(machine, pick_with_every_strategy, encoder, name)


def lightning(*arguments):
    assert main([str(argument) for argument in arguments]) == 0


def predict_with_the_run():
    write_rows(Path("others.csv"), OTHERS[["text"]].to_dict("records"))
    lightning("predict", "--run_dir", "run", "--input", "others.csv", "--output", "scored.csv")
    return table(".", "scored")


def run_a_study(*arguments):
    write_rows(Path("posts.csv"), pd.concat([TARGET[:50], SOURCE]).to_dict("records"))
    data = ["--data", "Table", "--data.path", "posts.csv", "--data.target", "harbour-fire", "--data.validation", 0.1]
    lightning("fit", *arguments, *data, "--model.encoder_precision", "float32", "--active.budget", 18)
    lightning("test", "--run_dir", "run")
    return {"test posts": table("run", "predictions"), "predict": predict_with_the_run()}


@pytest.mark.parametrize("config", ["demo", "kernel"])
def test_a_study_from_the_command_line(machine, quick, config):
    compare(machine, run_a_study, *quick(config))


def run_a_stream(encoder):
    write_rows(Path("posts.csv"), TARGET[:70].to_dict("records"))
    model = ["--model.encoder", encoder, "--model.encoder_precision", "float32", "--model.members", "[linear_svm]"]
    pace = ["--stream.first", 50, "--stream.block", 10]
    data = ["--data", "Table", "--data.path", "posts.csv"]
    lightning("stream", "--config", CONFIGS / "stream.yaml", *data, *model, *pace, "--run_dir", "run")
    return {"stream": table("run", "predictions"), "predict": predict_with_the_run()}


def test_a_stream_and_its_model(machine, encoder):
    compare(machine, run_a_stream, encoder)


def fit_and_predict(encoder, precision):
    learner = new_learner(encoder, "kernel", precision=precision)
    learner.teach(TRUTH[POOL["id"][:14]])
    predictions = learner.predict(OTHERS["text"])
    return predictions, learner.model.arithmetic, learner.data.view.columns["vectors"].device.type


def load_and_predict(device):
    return Detector.load("run", device).predict(OTHERS["text"])


def test_a_run_in_the_gpus_own_arithmetic_predicts_alike_on_the_cpu(machine, encoder):
    on_gpu, arithmetic, features_device = machine.run(fit_and_predict, encoder, "auto")
    assert arithmetic == {"mps": "float32", "cuda": "bfloat16"}[machine.gpu]
    assert features_device == {"mps": "cpu", "cuda": NAME}[machine.gpu]
    assert_alike({"predict": on_gpu}, {"predict": load_and_predict("cpu")}, tolerance=0.02)


@pytest.mark.parametrize("precision", ["int8", "bfloat16"])
def test_a_run_in_a_cpus_arithmetic_predicts_alike_on_the_gpu(machine, encoder, precision):
    expected, *_ = fit_and_predict(encoder, precision)
    assert_alike({"predict": machine.run(load_and_predict, NAME)}, {"predict": expected}, tolerance=0.02)


@pytest.mark.parametrize("gpu", ["mps", "cuda"])
def test_the_page_fits_while_its_threads_encode(encoder, gpu):
    def has_encoded():
        saved = Path("run/model/model.json")
        return saved.exists() and json.loads(saved.read_text())["init_args"]["encoder"]

    write_posts(40)
    command = ["label", "posts.csv", "--run_dir", "run", "--model.encoder", encoder]
    with serving(command, prepare=[fork_the_learner, partial(install, gpu)], RUMORSIFT_CACHE="cache"):
        eventually(has_encoded)
