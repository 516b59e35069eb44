"""The page goes from the wording to the run's own encoder."""

import json
import shutil
import threading
import weakref
from pathlib import Path

import pytest
import torch

from datamodules.features import loaded
from datamodules.features.encoder import Encoding
from rumorsift import Detector, KernelDetector
from rumorsift.app.worker import stages
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.opening import look_up
from tests.pages import label_next, status
from tests.support import eventually, fork_the_learner, serving, write_posts


def encode_in_the_background():
    stages.MANY_POSTS = 10


def hold_encoders():
    """A step after which an encoder with new texts notes that it has been asked, and waits for a file to let it go."""
    encode = Encoding.__call__

    def held(self, texts):
        if self.store and self.count_lacking(texts):
            name = Path(self.encoder.name).name
            Path(f"{name}.asked").touch()
            eventually(Path(f"{name}.go").exists)
        return encode(self, texts)

    Encoding.__call__ = held


def keep_a_log():
    """A step after which a log has each loading and freeing of weights, and the thread that seeds or fits."""
    load_model = loaded.load_model
    manual_seed = torch.manual_seed
    setup = KernelDetector.setup

    def log(line):
        with Path("log.txt").open("a") as file:
            print(line, file=file)

    def logged_load(name, version):
        log(f"loaded {Path(name).name}")
        model = load_model(name, version)
        weakref.finalize(model, log, f"freed {Path(name).name}")
        return model

    def logged_seed(seed):
        log(f"worked in {threading.current_thread().name}")
        return manual_seed(seed)

    def logged_setup(self, stage):
        log(f"worked in {threading.current_thread().name}")
        setup(self, stage)

    loaded.load_model = logged_load
    torch.manual_seed = logged_seed
    KernelDetector.setup = logged_setup


def logged(verb):
    return [line.removeprefix(f"{verb} ") for line in Path("log.txt").read_text().splitlines() if line.startswith(verb)]


@pytest.fixture
def page(encoder, tmp_path):
    full = str(shutil.copytree(encoder, tmp_path / "full"))

    def serve(posts, *steps, cache="cache"):
        write_posts(posts)
        command = ["label", "posts.csv", "--run_dir", "run", "--model.encoder", full]
        steps = [fork_the_learner, encode_in_the_background, hold_encoders, *steps]
        return serving(command, prepare=steps, RUMORSIFT_CACHE=str(tmp_path / cache))

    return serve


def news(client):
    return status(client)["model"]


def saved_model():
    return json.loads(Path("run/model/model.json").read_text())


def saved_encoder():
    if not Path("run/model/model.json").exists():
        return None
    return Path(saved_model()["init_args"]["encoder"] or "wording").name


def recorded_encoder():
    config = look_up(RunFolder("run"), lambda ledger: ledger.config)
    return Path(config["model"]["init_args"]["encoder"] or "wording").name


def wait_for_the_full_encoder(client):
    eventually(lambda: saved_encoder() == "full" and not news(client))


def test_the_scores_come_from_each_in_turn(page, caplog):
    with page(100) as (client, _):
        eventually(lambda: saved_encoder() == "wording" and "wording alone" in news(client))
        first_scores = client.get("/scores.csv").text
        Detector.load("run")
        assert "reads the wording alone" in caplog.text

    with page(100) as (client, _):
        Path("full.go").touch()
        wait_for_the_full_encoder(client)
        assert client.get("/scores.csv").text != first_scores
    assert recorded_encoder() == "full"


@pytest.mark.slow
def test_the_encoder_is_loaded_once_and_one_thread_fits_while_answers_are_learnt(page):
    with page(100, keep_a_log) as (client, _):
        eventually(lambda: saved_encoder() == "wording" and Path("full.asked").exists())
        post = label_next(client, "fake")
        client.get("/api/why", params={"id": post}).raise_for_status()  # which may have the answer to learn first
        eventually(lambda: status(client)["learnt"] == 21)
        assert saved_encoder() == "wording"
        assert saved_model()["stand_in"]

        Path("full.go").touch()
        wait_for_the_full_encoder(client)
        assert not saved_model()["stand_in"]
        eventually(lambda: client.get("/api/meaning", params={"words": "a new phrase"}).is_success)
        client.get("/api/why", params={"id": post}).raise_for_status()
        client.get("/api/doubts").raise_for_status()
        write_posts(130)
        eventually(lambda: client.get("/scores.csv").text.count("new, not vouched for") == 30)
        assert logged("loaded") == ["full"]
        assert not logged("freed")
        assert set(logged("worked in")) == {"MainThread"}


def do_not_wait_for_the_encoder():
    stages.PATIENCE_SECONDS = 0


def test_a_stand_in_keeps_a_better_model_and_the_runs_settings_unless_the_weights_are_lost(page):
    Path("full.go").touch()
    with page(40) as (client, _):
        wait_for_the_full_encoder(client)
    weights = Path("run/model/model.safetensors")
    earlier = weights.read_bytes()

    Path("full.go").unlink()
    with page(40, do_not_wait_for_the_encoder, cache="empty") as (client, _):
        label_next(client, "fake")
        eventually(lambda: status(client)["learnt"] == 21)
        assert saved_encoder() == "full"
        assert weights.read_bytes() == earlier

        weights.unlink()
        eventually(lambda: weights.exists() and saved_encoder() == "wording")
        assert saved_model()["stand_in"]
    assert recorded_encoder() == "full"
