import hashlib
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer, BertModel

from datamodules.features import encoder as encoding
from datamodules.features.cache import KEY, Entry, FeatureCache, look_up, text_key
from datamodules.features.encoder import Encoding, FrozenEncoder
from datamodules.features.extraction import Extractor
from datamodules.features.pretrained import describe
from datamodules.features.reader import Reader
from datamodules.ranks import Ranks
from rumorsift_core.text_forms import later_pieces
from tests.support import cut_short, demo_rows, needs_posix, start_child, table

TEXTS = [row["text"] for row in demo_rows()[:80]]
CPU = torch.device("cpu")


@pytest.fixture
def frozen(encoder, monkeypatch, tmp_path):
    monkeypatch.setenv("RUMORSIFT_CACHE", str(tmp_path / "cache"))
    return FrozenEncoder(encoder, describe(encoder, None)[0], 3, (1, 3), precision="float32")


@pytest.fixture
def passes(monkeypatch):
    """The batches that the encoder is given."""
    batches = []
    forward = BertModel.forward

    def counting(self, input_ids=None, **options):
        if input_ids.tolist() != [[5, 6, 7, 8]]:  # with which a model is tried as it is loaded
            batches.append(input_ids.tolist())
        return forward(self, input_ids=input_ids, **options)

    monkeypatch.setattr(BertModel, "forward", counting)
    return batches


def tokens(frozen, texts):
    return frozen(texts, CPU).columns["tokens"][torch.arange(len(texts))].values


def test_cached_vectors_are_what_the_encoder_gives(frozen):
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
    unbroken = tokens(frozen, TEXTS)
    batches = passes.copy()
    shutil.rmtree("cache")

    add = FeatureCache.add
    stored_files = []

    def add_while_there_is_room(cache, entries):
        if len(stored_files) == 7:  # two rounds of three views, and a third cut short
            raise OSError("The disk is full")
        stored_files.append(entries)
        add(cache, entries)

    with monkeypatch.context() as full_disk:
        full_disk.setattr(FeatureCache, "add", add_while_there_is_room)
        with pytest.raises(OSError, match="full"):
            frozen(TEXTS, CPU)
    passes.clear()
    assert torch.equal(tokens(frozen, TEXTS), unbroken)
    assert passes == batches[8:]


@pytest.mark.slow
def test_two_runs_share_a_cold_cache(frozen, quick):
    children = [start_child(["fit", *quick(run_dir=name)]) for name in "ab"]
    for child in children:
        child.join(120)
    assert [child.exitcode for child in children] == [0, 0]
    assert table("a", "predictions").equals(table("b", "predictions"))
    stored = [path.read_bytes() for path in Path("cache").glob("*/*.arrow")]
    assert len(stored) == len(set(stored)) > 0


def zero(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(bytes(1000))


def empty(path):
    os.truncate(path, 0)


def link_to_nothing(path):
    path.unlink()
    path.symlink_to("nowhere")


def clear_the_cache(path):
    shutil.rmtree("cache")


@pytest.fixture(params=["copied", "mapped"])
def one_view(request, frozen, monkeypatch):
    """An encoder that leaves one file, which is small enough to be copied into memory or large enough to be mapped."""
    if request.param == "mapped":
        monkeypatch.setattr("datamodules.features.cache.SMALL_BYTES", 0)
    return replace(frozen, pooled_layers=())


def the_file():
    [path] = Path("cache").glob("*/*.arrow")
    return path


@pytest.mark.parametrize("damage", [zero, cut_short, empty, pytest.param(link_to_nothing, marks=needs_posix)])
def test_a_damaged_file_is_noticed_and_its_texts_are_encoded_again_once(one_view, passes, caplog, damage):
    right = tokens(one_view, TEXTS[:20])
    path = the_file()
    damage(path)
    passes.clear()
    for _ in range(2):
        assert tokens(one_view, TEXTS[:20]).equal(right)
    assert sum(map(len, passes)) == 20
    assert caplog.text.count(f"{path.name} is damaged") == 1


@needs_posix
@pytest.mark.parametrize("damage", [zero, cut_short, empty, Path.unlink, clear_the_cache])
@pytest.mark.parametrize("holder", ["storing", "not storing", "remembering"])
def test_damage_to_a_file_that_is_open_changes_no_vector(one_view, damage, holder):
    class TokenReader(Reader):
        featurizers = (one_view,)

    def extract(texts, device):
        return extractor(TokenReader(), texts, device, Ranks(), name="the same texts")

    extractor = Extractor(keep_encoders=True)
    holders = {
        "storing": Encoding(one_view, CPU),
        "not storing": Encoding(one_view, CPU, store=False),
        "remembering": extract,
    }
    right = tokens(one_view, TEXTS[:20])
    os.utime(the_file(), (0, 0))  # a file system's clock may not tick between the writing and the damage
    assert tokens(holders[holder], TEXTS[:20]).equal(right)
    damage(the_file())
    assert tokens(holders[holder], TEXTS[:20]).equal(right)


@needs_posix
def test_columns_outlive_the_deletion_of_their_files(one_view):
    column = one_view(TEXTS, CPU).columns["tokens"]
    rows = torch.arange(len(TEXTS))
    right = column[rows].values
    shutil.rmtree("cache")
    assert column[rows].values.equal(right)


@needs_posix
@pytest.mark.parametrize("clearings", [1, 1000])
def test_the_cache_may_be_cleared_while_it_is_being_filled(one_view, monkeypatch, clearings):
    monkeypatch.setattr(encoding, "BATCHES_PER_FILE", 2)
    right = tokens(Encoding(one_view, CPU, store=False), TEXTS)
    times_cleared = 0

    def clear_at_the_end(share):
        nonlocal times_cleared
        if share == 1 and times_cleared < clearings:
            times_cleared += 1
            shutil.rmtree("cache", ignore_errors=True)

    assert tokens(Encoding(one_view, CPU, progress=clear_at_the_end), TEXTS).equal(right)
    is_stored = Encoding(one_view, CPU).count_lacking(TEXTS) == 0
    assert is_stored == (clearings == 1)


@pytest.mark.slow
def test_no_damage_to_a_file_changes_a_vector_or_raises(frozen):
    settings = {"name": "any"}
    entries = {text_key(text): Entry(torch.rand(3, 8).half(), False) for text in TEXTS[:4]}
    keys = np.array(list(entries), KEY)
    right = torch.cat([entry.vectors for entry in entries.values()])
    FeatureCache(settings).add(entries)
    path = the_file()
    sound = path.read_bytes()
    contents = [sound[:size] for size in range(0, len(sound), 50)]
    for position in range(len(sound)):
        flipped = bytearray(sound)
        flipped[position] ^= 1
        contents.append(flipped)
    for content in contents:
        path.write_bytes(content)
        cache = FeatureCache(settings)
        if not cache.lacks(keys).any():
            column, cut = look_up(keys, cache.index)
            assert column[torch.arange(4)].values.equal(right)
            assert not cut.any()


def test_vectors_that_an_empty_tokenizer_may_have_made_are_not_read(frozen):
    frozen = replace(frozen, pooled_layers=())
    view = (3, None)
    settings = {"version": frozen.version, "max_length": 128, "precision": "float32", "name": frozen.name, "view": view}
    old = FeatureCache(settings)
    old.folder = Path("cache", hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16])
    old.add({text_key(TEXTS[0]): Entry(torch.zeros(3, 32).half(), False)})  # where 0.2.0 put them
    assert tokens(frozen, TEXTS[:1]).any()


def test_the_lowest_layer_reads_a_long_text_in_pieces_and_a_short_one_as_before(frozen, passes):
    pieces = ["fire safe fire safe fire safe ok", "the bridge is down the road too", "water", "never read"]
    pieces[2] += " " + "x" * 26
    texts = [" ".join(pieces), "fire"]
    cut = replace(frozen, token_layer=None, max_length=8)
    rows = torch.arange(2)
    before = cut(texts, CPU).columns["pooled"][rows]
    parts = cut(pieces[1:3], CPU).columns["pooled"][rows]
    passes.clear()
    after = replace(cut, pieces=3)(texts, CPU).columns["pooled"][rows]
    assert not passes
    assert after[1].equal(before[1])
    assert after[0, 1].equal(before[0, 1])
    expected = (before[0, 0] + parts[0, 0] * 31 / 32 + parts[1, 0]).float() / (2 + 31 / 32)
    assert torch.allclose(after[0, 0].float(), expected, atol=2e-3)


def test_long_texts_get_the_same_means_however_many_are_mixed_at_once(frozen, monkeypatch):
    reading_on = replace(frozen, token_layer=None, max_length=8, pieces=3)
    rows = torch.arange(len(TEXTS))
    at_once = reading_on(TEXTS, CPU).columns["pooled"][rows]
    monkeypatch.setattr("datamodules.features.pieces.CHUNK", 7)
    assert reading_on(TEXTS, CPU).columns["pooled"][rows].equal(at_once)


def test_a_script_of_many_bytes_gets_shorter_pieces():
    assert [len(piece) for piece in later_pieces("水" * 480, 4, 128)] == [170, 140]
