"""CUDA's mixed precision and its kernels from the hub, as far as a CPU can stand in for them."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import yaml
from pytorch_lightning.plugins import MixedPrecision
from pytorch_lightning.trainer.connectors.accelerator_connector import _AcceleratorConnector
from transformers import MraConfig
from transformers.integrations import hub_kernels

from rumorsift import BertBaseline, Detector, InputError, TextEncoder
from tests.devices.public import MODELS, PUBLIC, STRATEGIES
from tests.support import CONFIGS, asked, table

pytestmark = pytest.mark.slow

ONE_ROUND = ["--active.budget", 12, "--trainer.max_epochs", 1]
OPTIONS = {
    "kernel": ["--model.use_time", "true", "--active.strategy", "BALD", "--active.budget", 18],
    "table": ["--active.budget", 18],
    "ensemble": [],
    "ddt": ["--model.trainable_layers", 1, "--active.budget", 18],
    "bert": ["--model.trainable_layers", "all", "--trainer.gradient_clip_val", 1],
    **{f"paper/{name}": [] for name in ("eann", "eddfn", "mdfend", "findcl")},
}


@pytest.fixture
def mixed(monkeypatch):
    """Give the CPU the autocast and the loss scaler that Lightning keeps for a GPU."""

    def plugin(connector):
        return MixedPrecision(connector._precision_flag, "cpu")

    monkeypatch.setattr(_AcceleratorConnector, "_check_and_init_precision", plugin)


@pytest.mark.usefixtures("mixed", "no_run_reports")
@pytest.mark.parametrize("precision", ["16-mixed", "bf16-mixed"])
@pytest.mark.parametrize("config", OPTIONS)
def test_every_model_fits_and_scores_in_mixed_precision(lightning, quick, config, precision):
    data = ["--data", "Demo", "--trainer.limit_train_batches", 2]
    lightning("fit", *quick(config, *ONE_ROUND, *data, *OPTIONS[config], "--trainer.precision", precision))
    probabilities = table("run", "predictions").filter(like="p_")
    assert probabilities.sum(axis=1).tolist() == pytest.approx([1] * len(probabilities), abs=1e-4)
    assert probabilities.iloc[:, 0].nunique() > 1


def test_no_model_is_left_out():
    fitted = {yaml.safe_load((CONFIGS / f"{name}.yaml").read_text())["model"]["class_path"] for name in OPTIONS}
    assert fitted | {"StreamDetector", "Distilled", "FineTuned"} == set(MODELS)


@pytest.mark.usefixtures("no_charts")
def test_a_stream_which_has_no_trainer_scores_alike_with_a_gpus_encoder(lightning, encoder):
    small = ["--config", CONFIGS / "stream.yaml", "--data", "Demo", "--model.encoder", encoder]
    small += ["--stream.first", 30, "--stream.stop_after", 50, "--stream.block", 10]
    scores = []
    for precision in ("float32", "bfloat16"):
        lightning("stream", *small, "--model.encoder_precision", precision, "--run_dir", precision)
        scores.append(Detector.load(precision).predict(["The dam has burst", "Police closed the harbour"])["p_rumour"])
    assert 0 < (scores[0] - scores[1]).abs().max() < 0.05


@pytest.mark.usefixtures("mixed", "no_run_reports")
@pytest.mark.parametrize("name", STRATEGIES)
def test_every_strategy_picks_in_mixed_precision(lightning, quick, name):
    config = "demo" if "sampler_scores" in PUBLIC[name].needs else "kernel"
    options = ["--data", "Demo", "--model.use_source", "false", "--active.strategy", name, "--active.budget", 18]
    lightning("fit", *quick(config, *ONE_ROUND, *options, "--trainer.precision", "16-mixed"))
    assert asked("run")["strategy"].tolist()[12:] == [name] * 6


@pytest.mark.usefixtures("mixed")
@pytest.mark.parametrize("config", ["kernel", "ensemble"])
def test_a_fit_without_an_optimiser_counts_its_step(lightning, quick, config):
    limits = ["--trainer.max_epochs", 5, "--trainer.enable_checkpointing", "true"]
    lightning("fit", *quick(config, *ONE_ROUND, *limits, "--trainer.precision", "16-mixed"))
    [checkpoint] = Path("run").rglob("*.ckpt")
    assert checkpoint.name == "epoch=0-step=1.ckpt"
    assert "test_f1" in lightning("test", "--run_dir", "run", "--ckpt_path", checkpoint).out


@pytest.mark.parametrize("attention", [None, "kernels-community/flash-attn2"])
def test_fine_tuning_fetches_no_code(lightning, quick, encoder, monkeypatch, attention):
    kernels = pytest.importorskip("kernels", reason="older releases of transformers do not bring it")
    config = Path(shutil.copytree(encoder, "tiny"), "config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"attn_implementation": attention}))
    fetched = []

    def offline(repository, *_, **__):
        fetched.append(repository)
        raise OSError("offline")

    def move_to_gpu(model):
        monkeypatch.setattr(hub_kernels, "get_device_type", lambda *_: "cuda")

    monkeypatch.setattr(BertBaseline, "on_fit_start", move_to_gpu)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device=None: (9, 0))
    monkeypatch.setattr(kernels.LayerRepository, "load", offline)
    monkeypatch.setattr(hub_kernels, "get_kernel_hub", offline)
    lightning("fit", *quick("bert", *ONE_ROUND, "--model.encoder", "tiny", "--model.trainable_layers", "all"))
    assert fetched == []


def test_an_architecture_that_always_fetches_code_is_refused_on_a_gpu(monkeypatch):
    MraConfig().save_pretrained("mra")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with pytest.raises(InputError, match="would download code"):
        TextEncoder("mra", None, [1.0])
