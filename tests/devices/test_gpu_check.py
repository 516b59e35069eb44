"""The script that checks a GPU, tried on the CPU."""

import os
import subprocess
import sys
from functools import partial
from importlib import import_module

import numpy as np
import pytest
import torch

from rumorsift import InputError
from tests.support import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return import_module


def test_it_runs_with_no_network_no_encoder_and_no_corpus(tmp_path):
    empty = {name: str(tmp_path / name) for name in ("HF_HOME", "HF_HUB_CACHE", "RUMORSIFT_DATA")}
    options = ["--device", "cpu", "--posts", "200", "--only", "vectors|Entropy in a large pool|config ddt"]
    command = [sys.executable, ROOT / "benchmarks/gpu.py", *options]

    outcome = subprocess.run(command, env=os.environ | empty, capture_output=True, text=True)

    assert outcome.returncode == 0, outcome.stderr
    assert "3 of 3 checks passed." in outcome.stdout


def test_vectors_fail_if_they_are_those_of_other_texts_however_alike(script):
    compare_vectors = script("gpu_parts").compare_vectors
    vectors = 100 + torch.randn(20, 8, generator=torch.Generator().manual_seed(0))

    compare_vectors(vectors + 0.01, vectors)
    with pytest.raises(AssertionError, match="centred cosine"):
        compare_vectors(vectors.roll(1, dims=0), vectors)


def test_probabilities_fail_if_they_ignore_the_posts_however_near_one_half(script):
    compare_probabilities = script("gpu_runs").compare_probabilities
    positive = np.linspace(0.49, 0.51, 20)
    on_cpu = np.stack([1 - positive, positive], axis=1)

    compare_probabilities(on_cpu + 0.001, on_cpu)
    for wrong in (np.full_like(on_cpu, 0.5), on_cpu[::-1], np.full_like(on_cpu, np.nan)):
        with pytest.raises(AssertionError, match="spread"):
            compare_probabilities(np.stack([on_cpu, wrong]), on_cpu)


def test_only_a_library_that_is_not_installed_skips_a_check(script):
    gpu = script("gpu")

    def explained():
        try:
            import_module("absent_library")
        except ImportError as error:
            raise InputError("The model could not be made") from error

    assert gpu.attempt(partial(import_module, "absent_library.part")) == gpu.Skipped("absent_library")
    assert gpu.attempt(explained) == gpu.Skipped("absent_library")
    with pytest.raises(ModuleNotFoundError):
        gpu.attempt(partial(import_module, "torch.absent_part"))


def test_a_missing_peer_leaves_our_own_time(script):
    words = script("gpu_parts").beside("absent-peer", 2, pytest.fail)

    assert words == "2.00 s (absent-peer is not installed, so it is skipped)"


def test_it_fails_if_a_check_did_or_if_all_were_skipped(script):
    gpu = script("gpu")
    outcomes = {"passed": gpu.Result("fine"), "skipped": gpu.Skipped("absent_library")}

    gpu.conclude(["passed", "skipped"], outcomes, is_every_check=True)
    with pytest.raises(SystemExit, match="did not pass: broken"):
        gpu.conclude(["passed", "skipped", "broken"], outcomes, is_every_check=True)
    with pytest.raises(SystemExit, match="Nothing was checked"):
        gpu.conclude(["skipped"], {"skipped": outcomes["skipped"]}, is_every_check=True)
