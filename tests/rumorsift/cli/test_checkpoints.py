"""What --ckpt_path names."""

import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch

from rumorsift import DDT, Detector
from tests.support import DEMO_POSTS

pytestmark = pytest.mark.usefixtures("no_charts")

PREDICT = ["predict", "--input", DEMO_POSTS, "--output", "out.csv"]


def checkpointing(*others, **arguments):
    callbacks = [{"class_path": "ModelCheckpoint", "init_args": settings} for settings in (*others, arguments)]
    return ["--trainer.callbacks", json.dumps(callbacks), "--data.validation", 0.1, "--active.budget", 18]


@pytest.fixture
def predicted(lightning):
    def chances(*options):
        lightning(*PREDICT, *options)
        return pd.read_csv("out.csv")["p_rumour"].tolist()

    return chances


@pytest.mark.slow
def test_best_and_last_are_the_last_rounds(lightning, quick, predicted):
    # The first epoch is the best by this monitor.
    best = {"monitor": "step", "mode": "min"}
    lightning("fit", *quick("demo", *checkpointing(**best, save_last=True), run_dir="stale"))
    assert "no monitor" in lightning("test", "--run_dir", "stale", "--ckpt_path", "last", status=2).err
    lightning("fit", *quick("demo", *checkpointing(best, save_last=True)))
    files = {"best": next(Path("run/round-1").glob("epoch=0*")), "last": Path("run/round-1/last.ckpt")}
    chances = {}
    for name, file in files.items():
        detector = Detector(DDT.load_from_checkpoint(file))
        chances[name] = detector.predict(pd.read_csv(DEMO_POSTS)["text"])["p_rumour"].tolist()
        assert predicted("--run_dir", "run", "--ckpt_path", name) == pytest.approx(chances[name], abs=1e-5)
        assert predicted("--ckpt_path", file) == pytest.approx(chances[name], abs=1e-5)
    assert chances["best"] != pytest.approx(chances["last"], abs=1e-5)
    for command in ("validate", "test"):
        best, last, file = (
            lightning(command, "--run_dir", "run", "--ckpt_path", name).out for name in ("best", "last", files["best"])
        )
        assert best == file != last
    new = pd.DataFrame({"text": ["I hear the fire has spread", "The road is open"], "label": ["rumour", "non-rumour"]})
    new.to_csv("new.csv")
    other = ["test", "--run_dir", "run", "--data", "Table", "--data.path", "new.csv", "--ckpt_path"]
    assert lightning(*other, files["best"]).out == lightning(*other, "best").out != lightning(*other, "last").out


def test_another_runs_checkpoint_never_passes_for_this_ones(lightning, quick, predicted):
    demo = ["--data", "Demo", "--model.use_source", "false"]
    monitored = {"monitor": "val_loss", "save_last": True, "save_top_k": -1}
    for name, arguments in {"plain": {}, "monitored": monitored}.items():
        for seed in (0, 1):
            options = [*demo, *checkpointing(dirpath=f"shared-{name}", **arguments), "--seed_everything", seed]
            lightning("fit", *quick("kernel", *options, run_dir=f"{name}-{seed}"))
    assert predicted("--run_dir", "plain-0", "--ckpt_path", "last") == predicted("--run_dir", "plain-0")
    assert "or run's" in lightning("test", "--run_dir", "monitored-0", "--ckpt_path", "last", status=2).err

    outside = next(Path("shared-plain").iterdir())
    inside = shutil.copy(outside, "plain-0")
    for command in (["validate"], ["test"], ["test", "--data.target", "dam"]):
        assert "inflates" in lightning(*command, "--run_dir", "plain-0", "--ckpt_path", outside).out
        assert "inflates" not in lightning(*command, "--run_dir", "plain-0", "--ckpt_path", inside).out

    for file in Path("shared-monitored").glob("last*"):
        file.unlink()
    assert "save_last" in lightning("test", "--run_dir", "monitored-0", "--ckpt_path", "last", status=2).err


def test_a_checkpoint_that_a_run_lacks_is_refused(lightning, quick, predicted):
    demo = ["--data", "Demo", "--model.use_source", "false"]
    lightning("fit", *quick("kernel", *demo, *checkpointing(dirpath="elsewhere")))
    assert predicted("--run_dir", "run", "--ckpt_path", "last") == predicted("--run_dir", "run")
    assert "that has a monitor" in lightning("test", "--run_dir", "run", "--ckpt_path", "best", status=2).err

    checkpoint = torch.load(next(Path("elsewhere").iterdir()))
    assert "--run_dir" in lightning(*PREDICT, "--ckpt_path", "best", status=2).err
    assert "Name a model" in lightning(*PREDICT, status=2).err

    Path("planted.py").write_text("class Model: ...")
    faulty = {
        "which class": {name: value for name, value in checkpoint.items() if name != "class_path"},
        "import that class first": checkpoint | {"class_path": "planted.Model"},
        "not a Lightning checkpoint": checkpoint | {"extra": Path()},
        "of a rumorsift model": {"state_dict": {}},
    }
    for message, content in faulty.items():
        torch.save(content, "faulty.ckpt")
        assert message in lightning(*PREDICT, "--ckpt_path", "faulty.ckpt", status=2).err
    assert "planted" not in sys.modules
    assert "not a Lightning checkpoint" in lightning(*PREDICT, "--ckpt_path", DEMO_POSTS, status=2).err
