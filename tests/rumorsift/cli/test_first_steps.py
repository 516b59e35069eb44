"""What a newcomer meets first."""

import re
import warnings
from pathlib import Path

import pytest
from pytorch_lightning import Trainer

from rumorsift import Demo, KernelDetector
from rumorsift.cli.own_table import OPTIONS_OF_FIT
from tests.support import CONFIGS, table_rows, write_rows


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.name[0] != "."}


def test_init_writes_every_config_and_example(lightning):
    lightning("init")
    assert files_in(Path("configs")) == files_in(CONFIGS)
    assert {path.name for path in files_in(Path("examples"))} == {
        "posts.csv",
        "more.csv",
        "checks.csv",
        "parts.py",
        "sweep.yaml",
        "python.ipynb",
    }


def test_the_readmes_python_needs_only_a_column_of_texts():
    write_rows(Path("posts.csv"), [{"text": row["text"]} for row in table_rows(30)])
    example = re.search("```python\n(.*?)```", (CONFIGS.parent / "README.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    names = {}
    exec(example.replace('"auto"', "None"), names)
    assert names["learner"].scores()["status"].value_counts().to_dict() == {"scored": 28, "labelled": 2}


def test_read_takes_the_positive_class_and_the_column_of_events(lightning):
    rows = [{"text": row["text"], "label": "ab"[n % 2], "place": "coast"} for n, row in enumerate(table_rows(6))]
    write_rows(Path("posts.csv"), [*rows[:5], rows[5] | {"label": ""}])
    out = lightning("read", "posts.csv", "--data.positive", "B", "--data.domain", "place").out
    assert "place as domain" in out
    assert "Posts with no label: 1. 'b' is taken to be misinformation." in out
    assert "the classes are a, b" in lightning("read", "posts.csv", "--data.positive", "c", status=2).err


def test_the_options_of_fit_that_the_help_lists_are_taken(lightning, encoder):
    rows = [{"words": row["text"], "kind": "ab"[n % 2]} for n, row in enumerate(table_rows(24))]
    write_rows(Path("posts.csv"), rows[:12])
    write_rows(Path("earlier.csv"), rows[12:])
    data = {"classes": "a,b", "positive": "b", "text": "words", "label": "kind", "source": "earlier.csv"}
    options = {f"--data.{name}": value for name, value in data.items()}
    options |= {"--data.language": "en", "--data.vectors": "none", "--model.encoder": encoder}
    assert set(re.findall(r"^  (--\S+)", OPTIONS_OF_FIT, re.MULTILINE)) == options.keys()
    assert "12 posts are in" in lightning("stories", "posts.csv", *(f"{k}={v}" for k, v in options.items())).out


@pytest.mark.parametrize("command", ["fit", "stream", "test"])
def test_a_command_with_no_options_gives_an_example(lightning, command):
    assert f"as in: lightning {command} --" in lightning(command, status=2).err


def test_a_closed_form_fit_gives_no_warning_of_a_missing_optimiser():
    trainer = Trainer(logger=False, enable_checkpointing=False, enable_progress_bar=False, enable_model_summary=False)
    with warnings.catch_warnings(record=True, action="always") as caught:
        trainer.fit(KernelDetector(None), datamodule=Demo())
    assert trainer.global_step == 1
    assert not [warning for warning in caught if re.search("optimizer|Total length", str(warning.message))]


def test_a_file_that_a_package_hides_is_named(lightning, quick):
    Path("strategies.py").write_text("from rumorsift import Random\nclass Mine(Random):\n    pass\n")
    error = lightning("fit", *quick("kernel", "--active.strategy", "strategies.Mine"), status=2).err
    assert "hides your strategies.py" in error
