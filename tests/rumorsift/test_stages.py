"""The page goes from the wording to a small encoder, and then to the run's own."""

import json
import shutil
from functools import partial
from pathlib import Path

import pytest

from datamodules.features.encoder import Encoding
from rumorsift import Detector
from rumorsift.app import stages
from rumorsift.cli import label
from tests.support import eventually, fork_the_learner, serving, table_rows, write_rows


def hold_encoders(full, small):
    """A step after which each encoder notes that it has been asked, and then waits until a file lets it go on."""
    label.ENGLISH_ENCODER, label.SMALL_ENGLISH_ENCODER, stages.SLOW_POSTS = full, small, 50
    files = Encoding._files

    def held(self, texts):
        if texts:
            Path(f"{Path(self.encoder.name).name}.asked").touch()
            eventually(Path(f"{Path(self.encoder.name).name}.go").exists)
        return files(self, texts)

    Encoding._files = held


@pytest.fixture
def page(encoder, tmp_path):
    full, small = (str(shutil.copytree(encoder, tmp_path / name)) for name in ("full", "small"))

    def serve(posts, small=small):
        write_rows(Path("posts.csv"), table_rows(posts)[:20] + table_rows(posts, labelled=False)[20:])
        command = ["label", "posts.csv", "--run_dir", "run", "--model.encoder", full]
        steps = [fork_the_learner, partial(hold_encoders, full, small)]
        return serving(command, prepare=steps, RUMORSIFT_CACHE=str(tmp_path / "cache"))

    return serve


def news(client):
    return client.get("/api/status").json()["model"]


def saved_encoder():
    path = Path("run/model/model.json")
    return path.exists() and Path(json.loads(path.read_text())["init_args"]["encoder"] or "wording").name


def test_the_scores_come_from_each_in_turn(page, caplog):
    with page(100) as (client, _):
        eventually(lambda: saved_encoder() == "wording" and Path("small.asked").exists())
        eventually(lambda: news(client).startswith("A small, quick encoder") and "wording alone" in news(client))
        scores = [client.get("/scores.csv").text]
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
        eventually(lambda: saved_encoder() == "full" and not news(client))
    assert scores[0] != scores[1]


@pytest.mark.parametrize(("posts", "options"), [(40, {}), (100, {"small": "tests/not-downloaded"})])
def test_the_small_encoder_is_left_out_for_few_posts_or_if_it_is_missing(page, posts, options):
    Path("full.go").touch()
    with page(posts, **options) as (client, _):
        eventually(lambda: saved_encoder() == "full" and not news(client))
    assert not Path("small.asked").exists()
