import gc
import os
from pathlib import Path

# Before any import reads them: tests reach no hub and no W&B server, and one thread is quickest on tiny models.
os.environ |= {"HF_HUB_OFFLINE": "1", "WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "OMP_NUM_THREADS": "1"}
os.environ["HF_HUB_CACHE"] = str(Path(__file__).parent / "released/hub")
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(Path(__file__).parent / "startup"), str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")])
)

import tests.startup.sitecustomize  # noqa: F401  # isort: skip

import re
import socket
import sys
from collections import Counter
from typing import NamedTuple

import pytest

from rumorsift import console
from rumorsift.cli.imports import import_command
from rumorsift.cli.main import main
from tests.pages import chromium
from tests.support import CONFIGS, cache_lookups, demo_rows, write_rows

console.prepare()
import_command("rumorsift.cli.fit")  # as the command line does, which is quicker

MORAL_DICTIONARY = "%\n01 HarmVirtue\n11 MoralityGeneral\n%\n" + "\n".join(
    [
        "safe*\t01",
        "harm\t02",
        "fair 03",
        "cheat* 04",
        "loyal 05",
        "betray* 06 08",
        "obey 07",
        "pure 09",
        "filth* 10",
        "good 11",
    ]
)


@pytest.hookimpl(tryfirst=True)  # before -m reads the marks
def pytest_collection_modifyitems(items):
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def _warm():
    cache_lookups()
    gc.freeze()  # the garbage collector need not walk what has been imported


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """A real three-layer BERT with random weights and the demo's vocabulary."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("encoder")
    words = Counter(word for row in demo_rows() for word in re.findall(r"\w+|[^\w\s]", row["text"].lower()))
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    BertTokenizer(vocab={word: id_ for id_, word in enumerate(vocabulary)}, model_max_length=128).save_pretrained(
        folder
    )
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
    BertModel(BertConfig(vocab_size=len(vocabulary), **sizes)).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def data_folder(tmp_path_factory):
    """Small stand-ins for every corpus and lexicon, made of the demo's posts."""
    folder = tmp_path_factory.mktemp("data")
    events = ["charliehebdo", "ferguson", "germanwings-crash", "ottawashooting", "sydneysiege"]
    write_rows(folder / "pheme/pheme.csv", [row | {"event": events[n % 5]} for n, row in enumerate(demo_rows()[:200])])
    articles = [
        {
            "id": row["id"],
            "label": "fake" if row["label"] == "rumour" else "real",
            "title": row["event"],
            "text": row["text"],
        }
        for row in demo_rows()
    ]
    write_rows(folder / "fakenewsnet/politifact.csv", articles[:180])
    write_rows(folder / "fakenewsnet/gossipcop.csv", articles[180:])
    links = {"rumour": "https://voxukraine.org/a", "non-rumour": "https://t.me/c/1/2"}
    messages = [
        {"": n, "Link": links[row["label"]], "Text": row["text"], "Label": row["label"] != "rumour"}
        for n, row in enumerate(demo_rows()[:150])
    ]
    write_rows(folder / "telegram/data_set_4.csv", messages)
    (folder / "lexicons").mkdir()
    (folder / "lexicons/tone-dict-uk.tsv").write_text("fire\t-1\nsafe\t2\n")
    (folder / "lexicons/mfd1.dic").write_text(MORAL_DICTIONARY)
    (folder / "lexicons/mrc.csv").write_text("WORD,FAM,IMAG\nthe,7,1\nfire,5,7\nidea,5,4\nbridge,5,\n")
    return folder


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path, tmp_path_factory, data_folder):
    """Work in an empty folder, and fail any test in which something tries to leave this machine."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setenv("PL_GLOBAL_SEED", "0")  # which a command, or seed_everything, would leave for the next test
    monkeypatch.setenv("RUMORSIFT_DATA", str(data_folder))
    monkeypatch.setenv("RUMORSIFT_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    for name in ("WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path_factory.getbasetemp() / "wandb"))
    outside, resolve = [], socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        if host not in ("127.0.0.1", "localhost", "::1", None):
            outside.append(host)
            raise OSError(f"tests may not reach {host}")
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    yield
    assert not outside


@pytest.fixture
def no_run_reports(monkeypatch):
    """Skip each run's own page, where a test makes dozens of runs and reads none."""
    monkeypatch.setattr("rumorsift.cli.experiment.write_run_report", lambda *_: None)


@pytest.fixture
def no_charts(monkeypatch):
    """Leave the charts of every page blank, where a test looks at none. Drawing one takes a fifth of a small run."""
    monkeypatch.setattr("rumorsift.reports.charts._files", lambda *_: (b"", b""))


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def lightning(capsys):
    def run(*arguments, status=0):
        capsys.readouterr()
        outcome = Outcome(main([str(argument) for argument in arguments]), *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return run


@pytest.fixture(scope="session")
def quick(encoder):
    """Arguments for a shipped config at a small size."""

    def arguments(config="demo", *extra, run_dir="run"):
        small = ["--model.encoder", encoder, "--trainer.max_epochs", 2]
        small += ["--active.initial", 12, "--active.step", 6, "--active.budget", 24, "--energy.track", "false"]
        small += ["--tsne", "false", *(["--trainer.max_epochs", 1] if config in ("advice", "kernel", "table") else [])]
        return ["--config", CONFIGS / f"{config}.yaml", *small, *(["--run_dir", run_dir] if run_dir else []), *extra]

    return arguments


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser
