"""The page goes from the wording to a small encoder, and then to the run's own."""

import json
import shutil
import threading
import weakref
from functools import partial
from pathlib import Path

import pytest
import torch

from datamodules.features import loaded
from datamodules.features.cache import FeatureCache
from datamodules.features.encoder import Encoding
from rumorsift import Detector, KernelDetector
from rumorsift.app.worker import stages
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.opening import look_up
from tests.pages import label_next, status
from tests.support import eventually, fork_the_learner, serving, write_posts


def name_encoders(full, small):
    """A step after which these are the English encoders, and 50 posts are many."""
    stages.ENGLISH_ENCODER = full
    stages.SMALL_ENGLISH_ENCODER = small
    stages.SLOW_POSTS = 50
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
    small = str(shutil.copytree(encoder, tmp_path / "small"))

    def serve(posts, *steps, small=small, cache="cache"):
        write_posts(posts)
        command = ["label", "posts.csv", "--run_dir", "run", "--model.encoder", full]
        steps = [fork_the_learner, partial(name_encoders, full, small), hold_encoders, *steps]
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
        eventually(lambda: saved_encoder() == "wording" and Path("small.asked").exists())
        eventually(lambda: news(client).startswith("A small, quick encoder") and "wording alone" in news(client))
        scores = [client.get("/scores.csv").text]
        Detector.load("run")
        assert "reads the wording alone" in caplog.text
        assert not Path("full.asked").exists()  # it would take the small one's processor

        Path("small.go").touch()
        eventually(lambda: saved_encoder() == "small" and "come from a smaller encoder" in news(client))
        scores.append(client.get("/scores.csv").text)
        Detector.load("run")
        assert "has a smaller encoder" in caplog.text

    with page(100) as (client, _):  # which goes on from the small one
        eventually(lambda: "come from a smaller encoder" in news(client))
        assert saved_encoder() == "small"
        Path("full.go").touch()
        wait_for_the_full_encoder(client)
    assert scores[0] != scores[1]
    assert recorded_encoder() == "full"


@pytest.mark.parametrize(("posts", "options"), [(40, {}), (100, {"small": "tests/not-downloaded"})])
def test_the_small_encoder_is_left_out_for_few_posts_or_if_it_is_missing(page, posts, options):
    Path("full.go").touch()
    with page(posts, **options) as (client, _):
        wait_for_the_full_encoder(client)
    assert not Path("small.asked").exists()


def test_each_encoder_is_loaded_once_and_one_thread_fits_while_answers_are_learnt(page):
    Path("small.go").touch()
    with page(100, keep_a_log) as (client, _):
        eventually(lambda: saved_encoder() == "small" and Path("full.asked").exists())
        post = label_next(client, "fake")
        client.get("/api/why", params={"id": post}).raise_for_status()  # which may have the answer to learn first
        eventually(lambda: status(client)["learnt"] == 21)
        assert saved_encoder() == "small"
        assert saved_model()["stand_in"]

        Path("full.go").touch()
        wait_for_the_full_encoder(client)
        assert not saved_model()["stand_in"]
        eventually(lambda: client.get("/api/meaning", params={"words": "a new phrase"}).is_success)
        client.get("/api/why", params={"id": post}).raise_for_status()
        client.get("/api/doubts").raise_for_status()
        write_posts(130)
        eventually(lambda: client.get("/scores.csv").text.count("new, not vouched for") == 30)
        assert logged("loaded") == ["small", "full"]
        assert logged("freed") == ["small"]
        assert set(logged("worked in")) == {"MainThread"}


def refuse_the_small_cache(step):
    work = getattr(FeatureCache, step)
    make = FeatureCache.__init__

    def named(self, settings):
        make(self, settings)
        self.is_small = Path(settings["name"]).name == "small"

    def refused(self, *arguments):
        if self.is_small:
            raise PermissionError("its cache is another user's")
        return work(self, *arguments)

    FeatureCache.__init__ = named
    setattr(FeatureCache, step, refused)


@pytest.mark.parametrize("step", ["lacks", "add"])
def test_a_fault_of_the_small_encoders_cache_does_not_hold_up_the_runs_own(page, step):
    Path("small.go").touch()
    Path("full.go").touch()
    with page(100, partial(refuse_the_small_cache, step)) as (client, _):
        wait_for_the_full_encoder(client)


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
