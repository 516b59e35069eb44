"""Tiny encoders of many architectures, in folders and on a faked hub."""

import json
import pickle
import random
import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import constants
from tokenizers import Tokenizer, models, pre_tokenizers
from torch.utils.flop_counter import FlopCounterMode
from transformers import AutoConfig, AutoModel, AutoTokenizer

from datamodules.features.encoder import Encoding
from rumorsift import Detector, InputError, TextEncoder
from tests.support import table, table_rows, write_rows

WORDS = ["fire", "bridge", "safe"]
SIZES = {"vocab_size": 40, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 8}
RELATIVE = {"position_biased_input": False, "relative_attention": True}
MODERN = {"pad_token_id": 0, "bos_token_id": 2, "cls_token_id": 2, "eos_token_id": 3, "sep_token_id": 3}


@pytest.fixture(autouse=True)
def _cold_cache(monkeypatch):
    monkeypatch.setenv("RUMORSIFT_CACHE", "cache")


def save_model(kind, folder="tiny", **settings):
    torch.manual_seed(0)
    AutoModel.from_config(AutoConfig.for_model(kind, **SIZES | settings)).save_pretrained(folder)
    return Path(folder)


def save_words(folder):
    """Save a tokenizer that states no limit, and that any architecture can use."""
    vocabulary = {word: id_ for id_, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS])}
    words = Tokenizer(models.WordLevel(vocabulary, "[UNK]"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    transformers.TokenizersBackend(tokenizer_object=words, unk_token="[UNK]").save_pretrained(folder)
    return folder


def save_deberta():
    pieces = ["[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]", *(f"▁{word}" for word in WORDS)]
    transformers.DebertaV2Tokenizer([(piece, 0.0) for piece in pieces]).save_pretrained("tiny")
    return save_model("deberta-v2")


def save_bertweet():
    folder = save_model("roberta", max_position_embeddings=10, tokenizer_class="BertweetTokenizer")
    (folder / "vocab.txt").write_text("fire 9\nsafe 8\n")
    (folder / "bpe.codes").write_text("f i 1\nfi r 1\nfir e</w> 1\ns a 1\nsa f 1\nsaf e</w> 1\n")
    return folder


def encode(name, texts, **settings):
    return TextEncoder(str(name), None, [1.0], precision="float32", **settings).frozen(texts, torch.device("cpu"))


@pytest.fixture
def on_hub(monkeypatch, tmp_path):
    """Publish a folder as tests/tiny, with only its config on this machine yet. Return a list of the downloads."""
    snapshot = tmp_path / "hub/models--tests--tiny/snapshots" / ("1" * 40)
    downloads = []

    def publish(folder):
        snapshot.mkdir(parents=True)
        shutil.copy(folder / "config.json", snapshot)
        (snapshot.parents[1] / "refs").mkdir()
        (snapshot.parents[1] / "refs/main").write_text(snapshot.name)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        for kind in (AutoTokenizer, AutoModel):

            def load(name, *, local_files_only=False, _load=kind.from_pretrained, **options):
                if not local_files_only:
                    downloads.append(name)
                    shutil.copytree(folder, snapshot, dirs_exist_ok=True)
                return _load(name, local_files_only=True, **options)

            monkeypatch.setattr(kind, "from_pretrained", load)
        return downloads

    return publish


@pytest.mark.parametrize(
    "save",
    [save_deberta, save_bertweet, lambda: save_words(save_model("modernbert", **MODERN))],
    ids=["deberta", "bertweet", "modernbert"],
)
def test_an_encoder_on_the_hub_is_downloaded_once_and_reads_words(on_hub, save):
    folder = save()
    rows = torch.arange(2)
    expected = encode(folder, ["fire", "safe"], max_length=8).columns["pooled"][rows]
    downloads = on_hub(folder)
    assert encode("tests/tiny", ["fire", "safe"], max_length=8).columns["pooled"][rows].equal(expected)
    assert not expected[0].equal(expected[1])
    encode("tests/tiny", ["fire fire"], max_length=8)
    assert downloads == ["tests/tiny"]


@pytest.mark.parametrize("place", ["folder", "hub"])
@pytest.mark.parametrize(
    ("kind", "files"),
    [
        ("bert", {}),
        ("deberta-v2", {}),
        ("bert", {"added_tokens.json": {"covid": 5}}),
        ("bert", {"tokenizer_config.json": {"tokenizer_class": "T5Tokenizer"}}),
    ],
    ids=["bert", "deberta", "added-tokens", "a-mark-alone"],
)
def test_a_tokenizer_without_its_vocabulary_is_refused(on_hub, place, kind, files):
    folder = save_model(kind)
    for file_name, content in files.items():
        (folder / file_name).write_text(json.dumps(content))
    name = folder
    if place == "hub":
        on_hub(folder)
        name = "tests/tiny"
    with pytest.raises(InputError, match="its tokenizer lacks its vocabulary"):
        encode(name, ["fire"])


def test_an_encoder_of_characters_needs_no_vocabulary():
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "火", "橋"]
    (save_model("bert") / "vocab.txt").write_text("\n".join(vocabulary), encoding="utf-8")
    tokens = encode("tiny", ["橋火"], trainable_layers="all").columns["tokens"][torch.arange(1)]
    assert tokens.values.tolist() == [2, 6, 5, 3]


@pytest.mark.parametrize("trainable", [0, "all"])
def test_bertweet_says_which_texts_were_cut(trainable):
    texts = ["fire " * 6, "fire " * 7, "fire", "safe"]  # <s> and </s> count
    features = encode(save_bertweet(), texts, max_length=8, tokens=True, trainable_layers=trainable)
    assert "25.0% of the texts were cut" in features.notes[0]
    assert features.columns["tokens"][torch.arange(4)].lengths.tolist() == [8, 8, 3, 3]


@pytest.mark.parametrize(
    ("package", "save", "files"),
    [
        ("sentencepiece", partial(save_model, "deberta-v2"), {"spm.model": "?"}),
        (
            "sacremoses",
            partial(save_model, "bert"),
            {"tokenizer_config.json": '{"tokenizer_class": "FlaubertTokenizer"}'},
        ),
        ("emoji", save_bertweet, {"tokenizer_config.json": '{"normalization": true}'}),
    ],
)
def test_a_package_that_a_tokenizer_needs_is_named(lightning, quick, monkeypatch, package, save, files):
    folder = save()
    for name, content in files.items():
        (folder / name).write_text(content)
    for lacking in (package, "tiktoken"):
        monkeypatch.setitem(sys.modules, lacking, None)
    [line] = lightning("fit", *quick("demo", "--model.encoder", folder), status=2).err.splitlines()
    assert "needs a package" in line
    assert package in line


@pytest.mark.parametrize("trainable", [0, 1, "all"])
@pytest.mark.parametrize(("kind", "limit"), [("bert", 20), ("roberta", 18), ("mpnet", 18), ("deberta-v2", 20)])
def test_max_length_ends_at_the_last_position(kind, limit, trainable):
    folder = save_words(save_model(kind, max_position_embeddings=20))
    long = ["fire " * 30]
    with pytest.raises(InputError, match=f"max_length is {limit + 1}, but .* reads {limit} tokens"):
        encode(folder, long, max_length=limit + 1, trainable_layers=trainable)
    assert f"reads {limit} tokens: 100.0%" in encode(folder, long, max_length=limit).notes[0]


@pytest.mark.parametrize(("kind", "settings"), [("deberta-v2", RELATIVE), ("modernbert", MODERN)])
def test_relative_and_rotary_positions_have_no_last(kind, settings):
    folder = save_words(save_model(kind, max_position_embeddings=20, **settings))
    features = encode(folder, ["fire " * 50], max_length=40, tokens=True)
    assert features.columns["tokens"][torch.arange(1)].lengths.tolist() == [40]


def test_an_encoder_with_code_of_its_own_is_refused_without_a_question(lightning, quick):
    config = {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config"}}
    Path("custom").mkdir()
    Path("custom/config.json").write_text(json.dumps(config))
    _, out, err = lightning("fit", *quick("demo", "--model.encoder", "custom"), status=2)
    assert out == ""
    assert "comes with code of its own" in err


ENDING_IN_A_NORM = {"modernbert": MODERN, "roberta-prelayernorm": {}}
NEVER_CUT = {"albert": {"embedding_size": 16}, "xlm": {}}


@pytest.mark.parametrize("kind", ENDING_IN_A_NORM | NEVER_CUT)
def test_a_lower_layer_alone_gives_what_it_does_in_the_whole_encoder(kind):
    folder = save_words(save_model(kind, num_hidden_layers=3, **(ENDING_IN_A_NORM | NEVER_CUT)[kind]))
    whole = AutoModel.from_pretrained(folder)
    expected = whole(torch.tensor([[5, 6, 7]]), output_hidden_states=True).hidden_states[1].mean(dim=1)
    encoding = Encoding(TextEncoder(str(folder), None, [0.33], precision="float32").frozen, torch.device("cpu"))
    pooled = encoding(["fire bridge safe"]).columns["pooled"][torch.arange(1)]
    torch.testing.assert_close(pooled[:, 0], expected.half())
    with FlopCounterMode(display=False) as lower_work:
        encoding(["safe bridge fire"])
    with FlopCounterMode(display=False) as whole_work:
        whole(torch.tensor([[7, 6, 5]]))
    assert (lower_work.get_total_flops() < whole_work.get_total_flops() / 2) == (kind in ENDING_IN_A_NORM)


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "int8"])
@pytest.mark.parametrize("kind", ["bert", "mpnet", "deberta-v2", *ENDING_IN_A_NORM, *NEVER_CUT])
def test_reading_a_lower_layer_leaves_the_whole_encoder_as_it_was(kind, precision):
    settings = (ENDING_IN_A_NORM | NEVER_CUT).get(kind, {})
    folder = save_words(save_model(kind, num_hidden_layers=3, **settings))

    def encoding(*depths):
        frozen = TextEncoder(str(folder), None, depths, precision=precision).frozen
        return Encoding(frozen, torch.device("cpu"), store=False)

    def vectors(encoding):
        return encoding(["fire bridge safe"]).columns["pooled"][torch.arange(1)]

    expected = vectors(encoding(0.33, 1.0))
    lower = encoding(0.33)
    assert vectors(lower).equal(expected[:, :1])
    assert vectors(encoding(0.33, 1.0)).equal(expected)
    assert vectors(lower).equal(expected[:, :1])


@pytest.mark.parametrize("kind", ["bert", "mpnet", "deberta-v2", "albert", "xlm"])
def test_a_frozen_encoder_leaves_the_global_generators_alone(kind, monkeypatch):
    model = AutoModel.from_config(AutoConfig.for_model(kind, **SIZES))
    model.pooler = None  # transformers will make one up
    model.save_pretrained("tiny")
    save_words("tiny")
    python_state = random.getstate()
    numpy_state = pickle.dumps(np.random.get_state())
    torch_state = torch.get_rng_state()
    # To draw and then to put the state back would rewind a fit in another thread.
    for name in ("manual_seed", "set_rng_state"):
        monkeypatch.delattr(torch, name)

    frozen = TextEncoder("tiny", None, [0.5, 1.0], max_length=8).frozen
    replace(frozen, pieces=2)(["fire " * 20], torch.device("cpu"))

    assert random.getstate() == python_state
    assert pickle.dumps(np.random.get_state()) == numpy_state
    assert torch.get_rng_state().equal(torch_state)


@pytest.mark.parametrize("trainable", [1, 3])
@pytest.mark.parametrize(
    ("kind", "settings"),
    [("modernbert", MODERN), ("distilbert", {"hidden_dim": 8}), ("electra", {"embedding_size": 8})],
)
def test_the_top_layers_go_on_from_the_frozen_ones(trainable, kind, settings):
    folder = save_words(save_model(kind, num_hidden_layers=3, **settings))
    expected = AutoModel.from_pretrained(folder)(torch.tensor([[5, 6, 7]])).last_hidden_state.mean(dim=1)
    encoder = TextEncoder(str(folder), None, [1.0], trainable_layers=trainable, precision="float32")
    encoder.build()
    tokens = encoder.frozen(["fire bridge safe"], torch.device("cpu")).columns["tokens"][torch.arange(1)]
    pooled = encoder({"tokens": tokens, "label": torch.zeros(1)}).pooled
    torch.testing.assert_close(pooled[:, 0], expected, atol=2e-3, rtol=0)


@pytest.mark.parametrize("embedding_size", [8, 16])
def test_the_top_of_an_encoder_that_cannot_be_cut_is_not_trained(embedding_size):
    folder = save_words(save_model("albert", **NEVER_CUT["albert"] | {"embedding_size": embedding_size}))
    with pytest.raises(InputError, match="cannot be cut between its layers"):
        TextEncoder(str(folder), None, [1.0], trainable_layers=1).build()


@pytest.mark.usefixtures("no_run_reports")
def test_a_model_on_modernbert_scores_a_long_post_by_its_later_pieces_too(lightning, quick):
    folder = save_words(save_model("modernbert", num_hidden_layers=3, **MODERN))
    write_rows(Path("posts.csv"), table_rows(40))
    lightning("fit", *quick("table", "--data.path", "posts.csv", "--model.encoder", folder, "--active.budget", 12))
    write_rows(Path("long.csv"), [{"text": "fire " * 300}])
    lightning("predict", "--run_dir", "run", "--input", "long.csv", "--output", "scored.csv")
    assert 0 < table(".", "scored")["p_fake"].item() < 1
    same_openings = Detector.load("run").embed(["fire " * 300, "fire " * 200 + "safe " * 100])
    assert abs(same_openings[0] - same_openings[1]).max() > 0.01
