"""What a command imports, in a process of its own."""

import subprocess
import sys

import pytest

from datamodules.features.pretrained import describe

UNUSED = {
    "wandb",
    "datasets",
    "xgboost",
    "river",
    "codecarbon",
    "skops",
    "networkx",
    "fastapi",
    "uvicorn",
    "submitit",
    "py3langid",
}
SCRIPT = """
import sys
from rumorsift.cli.main import main

assert not main(sys.argv[1:])
print(*sys.modules)
"""


@pytest.mark.slow
def test_a_run_with_a_warm_cache_imports_no_library_that_it_does_not_use(lightning, quick, no_run_reports):
    arguments = quick("demo", "--active.budget", 12)
    lightning("fit", *arguments, "--run_dir", "warm")
    run = subprocess.run([sys.executable, "-c", SCRIPT, "fit", *map(str, arguments)], capture_output=True, text=True)
    assert not run.returncode, run.stderr
    modules = set(run.stdout.split())
    assert "pytorch_lightning" in modules
    assert modules & UNUSED == set()


@pytest.mark.parametrize("damage", ["", "null", '"abc"', '["bert", null, 32]'])
def test_a_damaged_note_of_an_encoders_architecture_is_written_again(encoder, monkeypatch, tmp_path, damage):
    monkeypatch.setenv("RUMORSIFT_CACHE", str(tmp_path))
    describe(encoder, None)
    [note] = tmp_path.glob("encoder-*.json")
    note.write_text(damage)
    assert describe(encoder, None)[1:] == (3, 32) and note.read_text() == '["bert", 3, 32]'


def test_an_encoder_is_described_where_the_cache_cannot_be_written(encoder, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("RUMORSIFT_CACHE", str(tmp_path / "file/cache"))
    assert describe(encoder, None)[1:] == (3, 32)
