import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer, BertModel

from datamodules.features import encoder as encoding
from datamodules.features.cache import KEY, Entry, FeatureCache, look_up, text_key
from datamodules.features.encoder import FrozenEncoder
from datamodules.features.pieces import later_pieces
from datamodules.features.pretrained import describe
from tests.support import demo_rows, start_child, table

TEXTS = [row["text"] for row in demo_rows()[:80]]
CPU = torch.device("cpu")


@pytest.fixture
def frozen(encoder, monkeypatch, tmp_path):
    monkeypatch.setenv("RUMORSIFT_CACHE", str(tmp_path / "cache"))
    return FrozenEncoder(encoder, describe(encoder, None)[0], 3, (1, 3), precision="float32")


@pytest.fixture
def passes(monkeypatch):
    """The batches that the encoder is given."""
    seen, forward = [], BertModel.forward

    def counting(self, input_ids=None, **options):
        seen.append(input_ids.tolist())
        return forward(self, input_ids=input_ids, **options)

    monkeypatch.setattr(BertModel, "forward", counting)
    return seen


def tokens(frozen, texts):
    return frozen(texts, CPU).columns["tokens"][torch.arange(len(texts))].values


def test_cached_vectors_are_the_encoders_own(frozen):
    columns = frozen(TEXTS, CPU).columns
    inputs = AutoTokenizer.from_pretrained(frozen.name)(TEXTS[7], return_tensors="pt")
    states = AutoModel.from_pretrained(frozen.name)(**inputs, output_hidden_states=True).hidden_states
    row = torch.tensor([7])
    assert torch.allclose(columns["tokens"][row].values.float(), states[3][0], atol=5e-3)
    assert torch.allclose(columns["pooled"][row][0].float(), torch.cat([states[1], states[3]]).mean(dim=1), atol=5e-3)


def test_each_distinct_text_is_encoded_once(frozen, passes):
    frozen(TEXTS[:50] * 2, CPU)
    frozen(TEXTS[::-1], CPU)
    replace(frozen, token_layer=None)(TEXTS, CPU)
    assert sum(map(len, passes)) == len(TEXTS)


@pytest.mark.parametrize(
    "change", [{"version": "another"}, {"max_length": 9}, {"precision": "bfloat16"}, {"pooling": "cls"}]
)
def test_other_settings_do_not_share_results(frozen, passes, change):
    frozen(TEXTS[:3], CPU)
    replace(frozen, **change)(TEXTS[:3], CPU)
    assert sum(map(len, passes)) == 6


def test_the_share_of_cut_texts_is_reported_from_a_warm_cache_too(frozen):
    texts = ["fire " * 6, "fire " * 7, "fire", "fire" + " " * 1000 + "alarm"]  # [CLS] and [SEP] count
    for _ in range(2):
        assert "50.0% of the texts were cut" in replace(frozen, max_length=8)(texts, CPU).notes[0]


def test_after_an_interruption_the_same_batches_are_formed(frozen, passes, monkeypatch):
    monkeypatch.setattr(encoding, "BATCHES_PER_FILE", 4)
    monkeypatch.setitem(encoding.TOKENS_PER_BATCH, "cpu", 60)
    frozen = replace(frozen, precision="bfloat16")
    unbroken, batches = tokens(frozen, TEXTS), passes[:]
    shutil.rmtree("cache")

    add, room = FeatureCache.add, iter(range(7))  # two rounds of three views, and a third cut short
    with monkeypatch.context() as full_disk:
        full_disk.setattr(FeatureCache, "add", lambda *arguments: (next(room), add(*arguments)))
        with pytest.raises(StopIteration):
            frozen(TEXTS, CPU)
    passes.clear()
    assert torch.equal(tokens(frozen, TEXTS), unbroken)
    assert passes == batches[8:]


def test_two_runs_share_a_cold_cache(frozen, quick):
    children = [start_child(["fit", *quick(run_dir=name)]) for name in "ab"]
    for child in children:
        child.join(120)
    assert [child.exitcode for child in children] == [0, 0]
    assert table("a", "predictions").equals(table("b", "predictions"))
    stored = [path.read_bytes() for path in Path("cache").glob("*/*.arrow")]
    assert len(stored) == len(set(stored)) > 0


def test_damaged_vectors_are_noticed_and_encoded_again(frozen, passes, caplog):
    frozen = replace(frozen, pooled_layers=())
    right = tokens(frozen, TEXTS[:3])
    [path] = Path("cache").glob("*/*.arrow")
    content = bytearray(path.read_bytes())
    content[1500:2500] = bytes(1000)
    path.write_bytes(content)
    passes.clear()
    assert tokens(frozen, TEXTS[:3]).equal(right) and tokens(frozen, TEXTS[:3]).equal(right)
    assert sum(map(len, passes)) == 3
    assert f"{path.name} is damaged" in caplog.text


def test_no_damage_to_a_file_changes_a_vector_or_raises(frozen):
    settings, keys = {"name": "any"}, np.array([text_key(text) for text in TEXTS[:4]], KEY)
    entries = {text_key(text): Entry(torch.rand(3, 8).half(), False) for text in TEXTS[:4]}
    FeatureCache(settings).add(entries)
    [path] = Path("cache").glob("*/*.arrow")
    sound = path.read_bytes()
    cuts = [sound[:size] for size in range(0, len(sound), 50)]
    flips = [sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :] for at in range(len(sound))]
    for content in cuts + flips:
        path.write_bytes(content)
        cache = FeatureCache(settings)
        if not cache.lacks(keys).any():
            column, cut = look_up(keys, cache.index)
            assert column[torch.arange(4)].values.equal(torch.cat([entry.vectors for entry in entries.values()]))
            assert not cut.any()


def test_vectors_that_an_empty_tokenizer_may_have_made_are_not_read(frozen):
    frozen, view = replace(frozen, pooled_layers=()), (3, None)
    settings = {"version": frozen.version, "max_length": 128, "precision": "float32", "name": frozen.name, "view": view}
    old = FeatureCache(settings)
    old.folder = Path("cache", hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16])
    old.add({text_key(TEXTS[0]): Entry(torch.zeros(3, 32).half(), False)})  # where 0.2.0 put them
    assert tokens(frozen, TEXTS[:1]).any()


def test_the_lowest_layer_reads_a_long_text_in_pieces_and_a_short_one_as_before(frozen, passes):
    pieces = ["fire safe fire safe fire safe ok", "the bridge is down the road too", "water", "never read"]
    pieces[2] += " " + "x" * 26
    long, short = " ".join(pieces), "fire"
    cut, rows = replace(frozen, token_layer=None, max_length=8), torch.arange(2)
    before, parts = cut([long, short], CPU).columns["pooled"][rows], cut(pieces[1:3], CPU).columns["pooled"][rows]
    passes.clear()
    after = replace(cut, pieces=3)([long, short], CPU).columns["pooled"][rows]
    assert not passes
    assert after[1].equal(before[1]) and after[0, 1].equal(before[0, 1])
    expected = (before[0, 0] + parts[0, 0] * 31 / 32 + parts[1, 0]).float() / (2 + 31 / 32)
    assert torch.allclose(after[0, 0].float(), expected, atol=2e-3)


def test_a_script_of_many_bytes_gets_shorter_pieces():
    assert [len(piece) for piece in later_pieces("水" * 480, 4, 128)] == [170, 140]
