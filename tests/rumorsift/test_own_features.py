"""A user's own featurizer, the ids and texts in a batch, and parts of the wrong kind."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from pytorch_lightning import LightningModule, Trainer
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import TfidfVectorizer
from torch import nn

from rumorsift import (
    ActiveLearner,
    Demo,
    Detector,
    Entropy,
    Features,
    InputError,
    KernelDetector,
    PostClassifier,
    Strategy,
    Table,
    Texts,
)
from rumorsift.describing.description import plain
from tests.support import DEMO_POSTS, ROOT, table_rows

pytestmark = pytest.mark.usefixtures("no_run_reports")

QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "enable_checkpointing": False}
SMALL = ["--data", "Demo", "--trainer.max_epochs", 1, "--energy.track", "false", "--tsne", "false"]
SMALL += ["--active.initial", 12, "--active.step", 6, "--active.budget", 18]


def lengths(texts, device=None):
    return {"x": np.array([[len(text) / 100] for text in texts])}


class Divided:
    is_divided = True

    def __call__(self, texts, device):
        return {"x": csr_matrix(lengths(texts)["x"])}


class Line(PostClassifier):
    """Reads the column x, and remembers its batches."""

    supplies = frozenset({"probabilities"})
    listed = (lengths,)

    @property
    def featurizers(self):
        return self.listed

    def build(self, task):
        super().build(task)
        self.head = nn.Linear(1, len(task.classes))
        self.seen = []

    def training_step(self, batch, batch_idx):
        self.seen.append(("pre-training" if self.pretraining else "training", batch))
        return nn.functional.cross_entropy(self.head(batch["x"]), batch["label"], ignore_index=-1)

    def configure_optimizers(self):
        return self.adam(0.1, {})

    def signals(self, batch, needs):
        self.seen.append(("scoring", batch))
        return {"probabilities": self.head(batch["x"]).softmax(dim=1)}


class Knowing(Line):
    """Fails unless each batch's ids, texts and features are of the same posts."""

    listed = (Divided(), Texts())
    uses_ids = True
    uses_source = True
    keep_links = True
    pretrain_epochs = 1
    unlabelled_per_batch = 3
    texts = pd.read_csv(DEMO_POSTS, index_col="id")["text"]

    def on_after_batch_transfer(self, batch, dataloader_idx):
        assert self.texts[batch["id"]].tolist() == batch["text"].tolist()
        assert batch["x"].cpu().numpy() == pytest.approx(lengths(batch["text"])["x"])
        return batch


def line_with(*featurizers):
    model = Line()
    model.listed = featurizers
    return model


def fit(model, data=None):
    Trainer(max_epochs=1, **QUIET).fit(model, datamodule=data or Demo())
    return model


def taught(model, strategy=None, **options):
    rows = table_rows(30)
    posts = Table(pd.DataFrame(rows).drop(columns="label"), classes=["fake", "real"])
    learner = ActiveLearner(model, posts, strategy, trainer={"max_epochs": 1}, **options)
    learner.teach({row["id"]: row["label"] for row in rows[:10]})
    return learner


def test_ids_and_texts_are_in_every_kind_of_batch():
    data = Demo(validation=0.1)
    model = fit(Knowing(), data)
    Trainer(**QUIET).test(model, datamodule=data, verbose=False)
    ids = {}
    for stage, batch in model.seen:
        ids.setdefault(stage, set()).update(batch["id"])
    assert ids["pre-training"] > set(data.split.source)
    assert ids["training"] == set(data.split.pool)
    assert ids["scoring"] == {*data.split.validation, *data.split.test}


def test_posts_that_join_have_their_ids_and_new_texts_have_none():
    model = Line()
    model.uses_ids = True
    learner = taught(model)
    learner.scores()
    learner.add(pd.DataFrame({"id": ["late"], "text": ["A post that came in after the first fit"]}))
    learner.scores()
    _, batch = model.seen[-1]
    assert dict(zip(batch["id"], batch["x"][:, 0].tolist(), strict=True)) == pytest.approx(
        {row["id"]: len(row["text"]) / 100 for row in table_rows(30)} | {"late": 0.39}
    )

    Detector(model).predict(["one", "two"])
    assert model.seen[-1][1]["id"].tolist() == [None, None]
    Detector(model).predict(["one", "two"], ids=[7, "b"])
    assert model.seen[-1][1]["id"].tolist() == ["7", "b"]
    with pytest.raises(InputError, match="one id for each text"):
        Detector(model).predict(["one", "two"], ids=["a"])


class LookingUp(Line):
    """Knows each post's class by its id."""

    uses_ids = True
    labels = pd.read_csv(DEMO_POSTS, index_col="id")["label"]

    def signals(self, batch, needs):
        classes = [self.task.classes.index(label) for label in self.labels[batch["id"]]]
        return {"probabilities": torch.eye(2)[classes]}


def test_the_posts_of_another_event_have_their_ids(lightning, monkeypatch):
    monkeypatch.setattr("rumorsift.learner.detector.CHUNK", 50)
    lightning("fit", *SMALL, "--model", f"{__name__}.LookingUp", "--run_dir", "run")
    out = lightning("test", "--run_dir", "run", "--data.target", "dam").out
    assert re.search(r"test_accuracy\W+1\.0\s", out)


def test_a_model_that_does_not_ask_gets_neither():
    assert {name for _, batch in fit(Line()).seen for name in batch} == {"x", "label", "domain"}


@pytest.mark.parametrize(
    "form",
    [
        lambda x: {"x": x.tolist()},
        lambda x: {"x": x[::-1].copy()[::-1].astype("f4")},
        lambda x: {"x": csr_matrix(x)},
        lambda x: {"x": pd.DataFrame(x)},
        lambda x: {"x": torch.tensor(x, dtype=torch.float32, requires_grad=True)},
        lambda x: Features({"x": x, "word": ["a"] * len(x), "words": np.array(["a"] * len(x))}),
    ],
    ids=["list", "view", "sparse", "frame", "tensor", "features"],
)
def test_a_column_may_take_any_usual_form(form):
    texts = ["short", "a little longer"]
    expected = Detector(fit(Line())).predict(texts)
    model = fit(line_with(lambda texts, device: form(lengths(texts)["x"])))
    pd.testing.assert_frame_equal(Detector(model).predict(texts), expected)


@pytest.mark.parametrize(
    ("featurizers", "message"),
    [
        ([Texts], r"has the class Texts: give it Texts\(\)"),
        ([lambda texts: {}], r"no Featurizer, as it cannot be called with \(texts, device\)"),
        ([object()], "object is no Featurizer"),
        ([{"class_path": "mine.Marks"}], "make its featurizers from its settings"),
        ([lambda texts, device: np.zeros(len(texts))], "must return its columns by name"),
        ([lambda texts, device: lengths(texts[1:])], r"'x' has the shape \[119, 1\], but there are 120 texts"),
        ([lambda texts, device: {"x": 1.0}], r"has the shape \[\]"),
        ([lambda texts, device: {"x": [[1] * len(text) for text in texts]}], "rows of different lengths"),
        ([lambda texts, device: {"x": [None] * len(texts)}], "numbers or of texts"),
        ([lambda texts, device: {"x": [np.nan] * len(texts)}], "NaN"),
        ([lambda texts, device: {"x": csr_matrix(np.full((len(texts), 1), np.nan))}], "NaN"),
        ([lambda texts, device: {"x": torch.ones(len(texts), 1).to_sparse()}], "SciPy's sparse matrix"),
        ([lambda texts, device: {"weight": [1] * len(texts)}], "'weight' needs another name"),
        ([lambda texts, device: {"x": TfidfVectorizer(max_features=20).fit_transform(texts)}], "with the other texts"),
        ([lambda texts, device: {"x": [len(texts)] * len(texts)}], "'x' changes with the other texts"),
        ([lengths, lengths], "lengths gives x, as an earlier one does"),
    ],
)
def test_a_faulty_featurizer_gets_one_line(featurizers, message):
    with pytest.raises(InputError, match=message):
        fit(line_with(*featurizers))


CALLS = []


@dataclass(frozen=True)
class Frozen:
    value: float

    def __call__(self, texts, device):
        CALLS.append(self)
        return {"x": np.full((len(texts), 1), self.value, float)}


class Hiding(Frozen):
    """Its instances are all equal, whatever they give."""

    def __init__(self, value):
        super().__init__(0.0)
        self.hidden = value

    def __call__(self, texts, device):
        return Frozen(self.hidden)(texts, device)


@dataclass
class Unhashable:
    values: np.ndarray

    def __call__(self, texts, device):
        return Frozen(self.values[0])(texts, device)


def changed_in_place(value, featurizer=Unhashable(np.zeros(2))):  # noqa: B008 - it is meant to be the same one
    featurizer.values[0] = value
    return featurizer


@pytest.mark.parametrize(
    ("make", "calls"),
    [
        (Frozen, 2),
        (Hiding, 3),
        (lambda value: Unhashable(np.full(2, value)), 3),
        (lambda value: Frozen(np.array([value])), 3),
        (changed_in_place, 3),
        (lambda value: lambda texts, device: Frozen(value)(texts, device), 3),
    ],
    ids=["frozen", "subclass", "unhashable", "frozen array", "changed", "closure"],
)
def test_runs_share_only_the_features_that_are_known_to_be_the_same(make, calls):
    CALLS.clear()
    data = Demo()
    for value in (1.0, 1.0, 2.0):
        model = fit(line_with(make(value)), data)
        assert {float(batch["x"][0, 0]) for _, batch in model.seen} == {value}
    assert len(CALLS) == 2 * calls  # each is checked by a second


def test_the_docs_featurizer_fits_and_predicts_and_an_edit_is_another_run(lightning, monkeypatch):
    page = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    source = re.findall("```python\n(.*?)```", page, re.DOTALL)[1]
    command = [*re.search(r"lightning (.*my_features.*)", page)[1].split(), *SMALL]
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.delitem(sys.modules, "my_features", raising=False)
    Path("my_features.py").write_text(source)
    lightning(*command)
    predict = ["predict", "--import", "my_features", "--run_dir", "marks", "--input", DEMO_POSTS, "--output", "out.csv"]
    scored = lightning(*predict)
    assert "Scored 360 posts" in scored.out
    assert "has changed" not in scored.out + scored.err

    del sys.modules["my_features"]
    Path("my_features.py").write_text(source.replace("text.count(character)", "character in text"))
    assert "code of your own classes has changed" in lightning(*command, status=2).err
    for scoring in (predict, ["test", "--run_dir", "marks"], ["test", "--run_dir", "marks", "--data.target", "dam"]):
        scored = lightning(*scoring)
        assert (scored.out + scored.err).count("code has changed since it was trained") == 1
    assert "restore the code" in lightning("export", "marks", "--output", "small", status=2).err


def test_a_function_among_the_settings_is_known_by_its_name():
    assert plain([lengths, fit]) == [{"class_path": f"{__name__}.lengths"}, {"class_path": f"{__name__}.fit"}]


class Network(LightningModule):
    pass


class Unfinished(PostClassifier):
    def signals(self, batch, needs):
        return {}


class Untrainable(Line):
    training_step = LightningModule.training_step


class Boastful(Line):
    supplies = frozenset({"probabilities", "embeddings"})


class OneColumn(Line):
    def signals(self, batch, needs):
        return {"probabilities": super().signals(batch, needs)["probabilities"][:, 1]}


class Logits(Line):
    def signals(self, batch, needs):
        return {"probabilities": self.head(batch["x"])}


class Misshapen(Line):
    supplies = frozenset({"probabilities", "embeddings", "samples"})

    def signals(self, batch, needs):
        signals = super().signals(batch, needs)
        return signals | {"embeddings": batch["x"][:, 0], "samples": torch.stack([signals["probabilities"]] * 3, dim=2)}


class DrawnLogits(Misshapen):
    def signals(self, batch, needs):
        return super().signals(batch, needs) | {"samples": torch.stack([self.head(batch["x"])] * 3, dim=1)}


class Speechless(Strategy):
    pass


MODEL = "model must be a subclass of rumorsift.PostClassifier"
STRATEGY = "strategy must be a subclass of rumorsift.Strategy"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--model Entropy", f"{MODEL}, but Entropy is a strategy"),
        ("--model torch.nn.Linear", f"{MODEL}, but Linear is not one"),
        ("--model {}.Network", f"{MODEL}, but Network is not one"),
        ("--model {}.Unfinished", f"{MODEL} that defines featurizers, which Unfinished lacks"),
        ('--model {{"class_path":"{}.Unfinished"}}', "defines featurizers, which Unfinished lacks"),
        ("--model {}.lengths", "or give module.Class for a subclass of rumorsift.PostClassifier"),
        ("--model {}.Untrainable", "rumorsift.PostClassifier must define training_step, which Untrainable lacks"),
        ("--model {}.Boastful --active.strategy CoreSet", "Boastful.signals must give embeddings"),
        ("--model {}.OneColumn", "a probability for each class, [24, 2], and not [24]"),
        ("--model {}.Logits", "Logits.signals must give probabilities that are 0 or more and sum to 1"),
        ("--model {}.Misshapen --active.strategy CAL", "embeddings as [posts, width]"),
        ("--model {}.Misshapen --active.strategy EPIG", "samples as [posts, draws, 2]"),
        ("--model {}.DrawnLogits --active.strategy BALD", "samples that are 0 or more and sum to 1"),
        ("--model {}.Line --active.strategy DDT", f"{STRATEGY}, but DDT is a model"),
        ("--model {0}.Line --active.strategy {0}.Speechless", f"{STRATEGY} that defines query, which Speechless lacks"),
        ("--model {0}.Line --data {0}.Line", "rumorsift.PostsDataModule, but Line is a model"),
        ("--model {}.Line --active.oracle Table", "rumorsift.Oracle, but Table is a corpus"),
    ],
)
def test_a_class_of_the_wrong_kind_gets_one_line(lightning, arguments, message):
    [line] = lightning("fit", *SMALL, *arguments.format(__name__).split(), status=2).err.splitlines()
    assert message in line


@pytest.mark.quick
@pytest.mark.parametrize(
    ("model", "strategy", "message"),
    [
        (Entropy(), None, f"{MODEL}, but Entropy is a strategy"),
        (Network(), None, f"{MODEL}, but Network is not one"),
        (KernelDetector, None, r"instance of rumorsift.PostClassifier, and not a class: give KernelDetector\(\)"),
        (Line(), Line(), f"{STRATEGY}, but Line is a model"),
        (Line(), Entropy, r"give Entropy\(\)"),
        (Line(), Speechless, f"{STRATEGY} that defines query"),
        (Line(), "Entropy", "instance of rumorsift.Strategy, and not the text 'Entropy'"),
    ],
)
def test_a_part_of_the_wrong_kind_gets_one_line_in_python(model, strategy, message):
    with pytest.raises(InputError, match=message):
        ActiveLearner(model, Demo(), strategy)


class Recording(Strategy):
    needs = frozenset({"labelled_probabilities", "labelled_texts"})

    def query(self, pool, count, generator):
        self.pool = pool
        return list(range(count))


def test_a_strategy_gets_the_labelled_posts_probabilities_and_only_what_it_asks_for():
    strategy = Recording()
    learner = taught(Line(), strategy)
    assert len(learner.query(3)) == 3
    expected = Detector(learner.model).predict(strategy.pool.labelled_texts)[["p_fake", "p_real"]]
    assert len(expected) == 10
    assert strategy.pool.labelled_probabilities.numpy() == pytest.approx(expected.to_numpy())
    with pytest.raises(AttributeError, match="lists in needs, and 'embeddings' is not there"):
        _ = strategy.pool.embeddings


def test_a_mistyped_need_is_not_blamed_on_the_model():
    strategy = Recording()
    strategy.needs = frozenset({"probs"})
    with pytest.raises(InputError, match="Recording needs probs, which is not one of: positive, probabilities,"):
        ActiveLearner(Line(), Demo(), strategy)
