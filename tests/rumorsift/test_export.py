"""``lightning export``."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
import yaml
from pytorch_lightning import Trainer

from datamodules.batches import Ragged
from datamodules.features.ngrams import NgramKeys
from lightning_modules.exported.base import imitate
from lightning_modules.layers.vocabulary import UNUSED, Vocabulary
from rumorsift import (
    DDT,
    ActiveLearner,
    BertBaseline,
    Detector,
    InputError,
    KernelDetector,
    StackingEnsemble,
    Table,
    export_model,
)
from rumorsift.exporting.fidelity import Fidelity
from tests.read_only import run_read_only
from tests.support import DEMO_POSTS, contents, cut_short, table, table_rows, unpack_released
from tests.traces import files_with, hashes_of

pytestmark = pytest.mark.usefixtures("no_run_reports")

POSTS = pd.DataFrame(table_rows(360))
NEW_TEXTS = POSTS["text"][300:].tolist()


def fitted(model, posts=POSTS[:300], labels=100, run_dir="run", epochs=3, **options):
    posts = posts.assign(label=posts["label"].where(np.arange(len(posts)) < labels, ""))
    learner = ActiveLearner(model, Table(posts, **options), run_dir=run_dir, trainer={"max_epochs": epochs})
    learner.refit()
    return learner


def correlation(run="run", export="small", texts=NEW_TEXTS, **options):
    theirs = Detector.load(run).predict(texts, **options)
    ours = Detector.load(export).predict(texts, **options)
    assert list(ours) == list(theirs)
    return ours.iloc[:, 1].corr(theirs.iloc[:, 1])


def weights(folder="small"):
    return safetensors.torch.load_file(Path(folder, "model.safetensors"))


def keys_of(word):
    return set(NgramKeys()([word], torch.device("cpu")).columns["ngram_keys"][torch.arange(1)].values.tolist())


@pytest.mark.quick
def test_a_fit_to_logits_has_the_worked_weights_and_leaves_each_post_out():
    features = torch.tensor([[-1.0], [0.0], [1.0]])
    logits = torch.tensor([[-2.0, 2.0], [0.0, 0.0], [2.0, -2.0]])
    fit = imitate(features @ features.T, logits.softmax(dim=1))
    # The least ridge, 0.004, wins: the slope is 4 / (2 + 0.004).
    assert (features.T @ fit.shares)[0].tolist() == pytest.approx([1.996, -1.996], abs=1e-3)
    assert fit.intercepts.tolist() == pytest.approx([0, 0], abs=1e-5)
    # Without the last post, (X'X + 0.004 I) w = X'y for the other two gives a slope of 1.9843 and a bias of -0.0078.
    assert float(fit.held_out[2, 0].logit()) / 2 == pytest.approx(1.9765, abs=1e-3)


@pytest.mark.quick
def test_a_vocabulary_keeps_the_commonest_keys_that_enough_posts_have():
    posts = Ragged.of([torch.tensor(keys, dtype=torch.long) for keys in ([-5, 3, 9], [-5, 3, 7], [3, 7, 8], [], [7])])
    roomy = Vocabulary(4)
    roomy.fit(posts, min_posts=2)
    assert roomy.common_keys.tolist() == [-5, 3, 7, UNUSED]
    assert [places.tolist() for places in roomy(posts).split()] == [[0, 1], [0, 1, 2], [1, 2], [], [2]]
    small = Vocabulary(2)
    small.fit(posts, min_posts=2)
    assert small.common_keys.tolist() == [3, 7]
    assert small(posts).lengths.tolist() == [1, 2, 2, 0, 1]


@pytest.mark.quick
def test_the_command_writes_a_model_that_predict_and_test_take_once_the_run_is_gone(lightning, quick):
    lightning("fit", *quick("kernel", "--data", "Demo", "--energy.track", "true"))
    accuracy = table("run")["accuracy"].iloc[-1]
    before = contents("run")
    out = lightning("export", "run", "--output", "small").out
    assert "agrees with the run's model on" in out
    assert contents("run") == before
    test_ids = table("run", "predictions")["id"].unique()
    assert correlation(texts=pd.read_csv(DEMO_POSTS, dtype=str, index_col="id")["text"][test_ids]) > 0.85
    assert Detector.load("small").model.threshold == Detector.load("run").model.threshold

    shutil.rmtree("run")
    Path("small").rename("moved")
    assert sorted(path.name for path in Path("moved").iterdir()) == ["README.md", "model.json", "model.safetensors"]
    lightning("predict", "--run_dir", "moved", "--input", DEMO_POSTS, "--output", "scored.csv")
    scored = pd.read_csv("scored.csv")
    assert scored["p_rumour"].tolist() == pytest.approx(
        Detector.load("moved").predict(scored["text"])["p_rumour"].tolist(), abs=1e-3
    )
    assert "test_accuracy" in lightning("test", "--run_dir", "moved", "--data", "Table", "--data.path", DEMO_POSTS).out

    _, metadata, card = Path("moved/README.md").read_text(encoding="utf-8").split("---\n", 2)
    assert yaml.safe_load(metadata)["pipeline_tag"] == "text-classification"
    for fact in (f"accuracy is {accuracy:.3f}", "24 have labels", "| rumour |", "kWh", "other events", "## Limits"):
        assert fact in card


@pytest.mark.parametrize("name", ["wording", "DDT", "DDT fine-tuned", "baseline", "stack"])
def test_any_model_is_exported(encoder, name):
    models = {
        "wording": lambda: KernelDetector(None),
        "DDT": lambda: DDT(encoder, affect=["hyperbole"]),
        "DDT fine-tuned": lambda: DDT(encoder, affect=[], trainable_layers=1),
        "baseline": lambda: BertBaseline(encoder, learning_rate=0.01, keep_links=True),
        "stack": lambda: StackingEnsemble(encoder=encoder, folds=2),
    }
    fitted(models[name]())
    assert export_model("run", "small").agreement > 0.75
    assert correlation() > 0.75


def test_it_has_no_trace_of_a_post_and_no_word_that_fewer_than_five_distinct_posts_have(encoder):
    posts = POSTS[:200].copy()
    for rows, word in ((slice(0, 0), "αβγδε"), (slice(10, 13), "жзикл"), (slice(20, 24), "щыэюя")):
        posts.loc[rows, "text"] += f" {word}"
    secret = "Zyxqq Wvvutz lives behind the old mill on the north road and keeps bees"
    retweets = [{"id": f"rt{n}", "text": f"RT @user{n}: {secret}", "label": "fake"} for n in range(8)]
    posts = pd.concat([pd.DataFrame(retweets), posts], ignore_index=True)
    learner = fitted(KernelDetector(encoder), posts, source=POSTS[300:])
    learner.teach({posts["id"][150]: "fake"}, who="Amina Okoro")
    learner.advise({posts["id"][151]: "fake"}, who="a private rule")
    learner.refit()
    export_model("run", "small")

    known = set(weights()["vocabulary.common_keys"].tolist())
    assert keys_of("щыэюя") <= known
    for word in ("αβγδε", "жзикл", "zyxqq", "wvvutz"):
        ordinary = {key for text in POSTS["text"] for key in keys_of(text)}
        assert not (keys_of(word) - ordinary) & known
    traces = [*posts["text"], *POSTS["id"], *hashes_of(secret), "Amina", "private rule"]
    assert not files_with(traces, "small")


@pytest.mark.parametrize(
    ("pattern", "secret"),
    [
        ("RT @user{n}: Zyxqq Wvvutz stole", "zyxqq wvvutz"),
        ("{comment} RT @bob: Qhorvik Blazzunt lives behind the old mill", "qhorvik blazzunt"),
        ("{start}张伟明住在幸福路八十八号他是骗子{end}", "张伟明住在幸福路八十八号他是骗子"),
        ("{comment} 07700900123 {n}", "07700900123"),
        ("{comment} (555) 867-5309 {n}", "(555) 867-5309"),
        ("{comment} @qhorvik {n} zyxqq@wvvutz.example", "@qhorvik zyxqq@wvvutz.example"),
    ],
)
def test_a_passage_that_many_posts_quote_counts_once_and_contact_details_never(pattern, secret):
    texts = [
        pattern.format(n=n, comment=POSTS["text"][300 + n], start="看" * n, end="啊吧呀哦嘛呢哈啦"[n]) for n in range(8)
    ]
    quotes = pd.DataFrame({"id": list("abcdefgh"), "text": texts, "label": "fake"})
    fitted(KernelDetector(None), pd.concat([quotes, POSTS[:100]], ignore_index=True))
    export_model("run", "small")
    ordinary = {key for text in [*POSTS["text"], "看"] for key in keys_of(text)}
    known = set(weights()["vocabulary.common_keys"].tolist())
    assert known & ordinary
    assert not known & (keys_of(secret) - ordinary)


@pytest.mark.quick
def test_the_agreement_is_told_beside_what_is_flagged_and_a_constant_answers():
    teachers = torch.tensor([1, 1, 0, 0, 0, 0, 0, 0, 0, 0])
    fidelity = Fidelity.of(teachers, torch.tensor([1, 0, 1, 1, 0, 0, 0, 0, 0, 0]), positive=1)
    assert fidelity == (0.7, 10, 0.8, 2, 1, 2)
    assert fidelity.in_words().endswith(
        "a constant answer. It flags 1 of the 2 that the run's model flags, and 2 more."
    )
    assert Fidelity.of(teachers, teachers, positive=None).in_words().endswith("in turn.")


def test_its_size_does_not_grow_with_the_pool(encoder):
    shapes = []
    for size in (40, 360):
        fitted(KernelDetector(encoder), POSTS[:size], run_dir=f"run{size}")
        export_model(f"run{size}", f"small{size}")
        shapes.append({name: tensor.shape for name, tensor in weights(f"small{size}").items()})
    assert shapes[0] == shapes[1]


def test_a_pool_of_few_distinct_posts_is_refused_and_leaves_nothing():
    copies = POSTS[:60].assign(text=[f"{POSTS['text'][n % 6]} {n}" for n in range(60)])
    fitted(KernelDetector(None), copies.assign(label=["fake", "real"] * 30))
    with pytest.raises(InputError, match=r"needs 20 distinct posts.* has 6"):
        export_model("run", "small")
    assert [path.name for path in Path().iterdir()] == ["run"]


def test_no_file_is_replaced(lightning):
    fitted(KernelDetector(None))
    Path("mine").mkdir()
    assert "agrees" in lightning("export", "run/model", "--output", "mine").out
    before = contents()
    assert "not an empty folder" in lightning("export", "run", "--output", "mine", status=2).err
    assert "belongs to its run" in lightning("export", "run", "--output", "run/model/small", status=2).err
    assert "no run in mine" in lightning("export", "mine", "--output", "other", status=2).err
    assert contents() == before


def test_a_users_own_vectors_are_read_but_for_those_numbers_that_few_posts_have(lightning, quick):
    vectors = np.random.default_rng(0).normal(size=(360, 6)) + POSTS["label"].eq("fake").to_numpy()[:, None]
    vectors[:, 5] = np.arange(360) < 4
    fitted(KernelDetector("auto"), vectors=vectors[:300])
    export_model("run", "small")
    assert correlation(vectors=vectors[300:]) > 0.9
    assert not any(weights()[name][5].any() for name in ("vector_weights", "standardise.mean", "standardise.scale"))

    POSTS.to_csv("posts.csv", index=False)
    np.save("vectors.npy", vectors)
    data = ["--data.path", "posts.csv", "--data.vectors", "vectors.npy", "--active.budget", 12]
    lightning("fit", *quick("table", *data, run_dir="study"))
    lightning("export", "study", "--output", "studied")
    assert correlation("study", "studied", vectors=vectors[300:]) > 0.9


def test_a_model_that_read_times_is_exported_as_one_that_needs_none():
    times = pd.date_range("2024-03-01", periods=300, freq="min").astype(str)
    fitted(KernelDetector(None, use_time=True), POSTS[:300].assign(time=times).sample(frac=1, random_state=0))
    export_model("run", "small")
    assert len(Detector.load("small").predict(NEW_TEXTS)) == 60
    assert "also read the posts' times" in Path("small/README.md").read_text(encoding="utf-8")


def test_class_names_stay_text_in_the_card():
    names = np.array(["<b>fake</b>", "a|b", "[x](y)"])
    fitted(KernelDetector(None), POSTS[:90].assign(label=names[np.arange(90) % 3]), labels=30)
    export_model("run", "small")
    card = Path("small/README.md").read_text(encoding="utf-8")
    for row in (r"| \<b\>fake\</b\> | 10 |", r"| a\|b | 10 |", r"| \[x\](y) | 10 |"):
        assert row in card
    assert set(Detector.load("small").predict(NEW_TEXTS)["predicted"]) <= set(names)


@pytest.mark.parametrize("training", [{"trainable_layers": 1}, {"trainable_layers": "all"}, {"lora_rank": 2}])
def test_a_fine_tuned_baseline_is_a_model_for_transformers_pipeline(encoder, training):
    from transformers import AutoModel, pipeline

    rates = {"learning_rate": 0.01, "encoder_learning_rate": 0.001, "lora_learning_rate": 0.01}
    model = BertBaseline(
        encoder,
        depths=[1.0],
        pooling="cls",
        prompt="fire ",
        encoder_precision="float32",
        batch_size=16,
        **rates,
        **training,
    )
    fitted(model, epochs=6)
    assert export_model("run", "small").agreement > 0.8
    texts = [*NEW_TEXTS, "the fire HTTPS://t.co/a1 is out", "fire " * 500]
    assert correlation(texts=texts) > 0.85

    assert len({path.stat().st_mode for path in Path("small").iterdir()}) == 1
    classify = pipeline("text-classification", model="small")
    scores = Detector.load("small").predict(texts)
    for result, (_, row) in zip(classify(texts, truncation=True), scores.iterrows(), strict=True):
        assert result == {"label": row["predicted"], "score": pytest.approx(row[f"p_{result['label']}"], abs=1e-4)}
    assert classify.tokenizer.tokenize("out https://t.co/a1") == classify.tokenizer.tokenize("out http")
    assert classify.tokenizer.tokenize("out")[0] == "fire"

    pretrained = AutoModel.from_pretrained(encoder).state_dict()
    changed = {name for name, weight in pretrained.items() if not weight.equal(weights()[f"bert.{name}"])}
    assert "encoder.layer.2.output.dense.weight" in changed
    assert ("encoder.layer.0.output.dense.weight" in changed) == (training != {"trainable_layers": 1})
    assert "embeddings.word_embeddings.weight" not in changed


def test_a_lost_model_is_made_again_first(lightning, quick):
    lightning("fit", *quick("kernel", "--data", "Demo", "--active.budget", 12))
    export_model("run", "before")
    cut_short(Path("run/model/model.safetensors"))
    lightning("export", "run", "--output", "small")
    assert contents("small")[Path("small/model.safetensors")] == Path("before/model.safetensors").read_bytes()


@pytest.mark.parametrize("archive", ["format-3", "format-11-ddt", "format-11-kernel"])
def test_a_read_only_run_of_an_earlier_release_is_exported(archive):
    run = unpack_released(archive)[0]
    assert "agrees with the run's model" in run_read_only(run, "export", run, "--output", "out/small")


def test_a_stream_is_refused_and_so_is_an_early_run_until_it_has_stored_its_texts(lightning):
    [stream] = unpack_released("journal-3")
    assert "is a stream" in lightning("export", stream, "--output", "small", status=2).err
    shutil.rmtree("runs")
    run = unpack_released("format-2")[0]
    assert "holds no texts" in lightning("export", run, "--output", "small", status=2).err
    lightning("fit", "--config", run / "config.yaml", "--run_dir", run)
    assert "agrees" in lightning("export", run, "--output", "small").out


def test_an_export_cannot_be_trained():
    fitted(KernelDetector(None))
    export_model("run", "small")
    with pytest.raises(InputError, match="only scores"):
        Trainer(logger=False, max_epochs=1).fit(Detector.load("small").model, datamodule=Table(POSTS))
