"""Every command and example of the manual, page by page."""

import json
import re
import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest

from rumorsift import Detector
from rumorsift.console import say_once
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.opening import look_up
from tests.manual import PAGES, Reader, blocks, hub_of_tiny_encoders, write_stand_ins
from tests.support import ROOT, asked, read_rows

pytestmark = pytest.mark.usefixtures("no_charts", "tiny_hub")


@pytest.fixture(scope="session")
def hub(encoder, tmp_path_factory):
    return hub_of_tiny_encoders(tmp_path_factory.mktemp("hub"), encoder)


@pytest.fixture
def tiny_hub(hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(hub))
    monkeypatch.setenv("HF_HUB_CACHE", str(hub))


@pytest.fixture
def follow(lightning):
    """Do all that a page says, and return its reader."""
    modules = set(sys.modules)

    def run(page):
        with Reader(lightning) as reader:
            reader.follow(ROOT / page)
        return reader

    yield run
    for name in set(sys.modules) - modules:
        if name.startswith("my_"):
            del sys.modules[name]


TESTED_APART = ["README.md", *(f"docs/{name}.md" for name in ("desk", "study", "python", "extending", "ensembles"))]


@pytest.mark.parametrize("page", [page for page in PAGES if page not in TESTED_APART and blocks(ROOT / page)])
@pytest.mark.slow
def test_a_page_runs_as_written(follow, page):
    write_stand_ins(ROOT / page)
    follow(page)


@pytest.mark.quick
def test_the_readme(follow):
    write_stand_ins(ROOT / "README.md")
    assert len(follow("README.md").names["learner"].answers) >= 2
    assert Path("scored.csv").exists()
    assert len(list(Path("runs").glob("*/report.html"))) == 5


@pytest.mark.slow
def test_the_desks_tutorial_needs_nothing_else(follow):
    follow("docs/desk.md")
    assert len(read_rows("briefing/stories.csv")) == 100
    assert [row["claim"] for row in read_rows("claims.csv")] == ["A claim"]
    scores = [float(row["p_fake"]) for row in read_rows("scored.csv")]
    assert len(scores) == 20
    assert scores == sorted(scores, reverse=True)


@pytest.mark.usefixtures("no_run_reports")
@pytest.mark.slow
def test_the_researchers_tutorial_needs_nothing_else(follow):
    say_once.cache_clear()
    assert follow("docs/study.md").printed.count("W&B is offline") == 1
    overall = pd.read_csv("runs/mine/report-overall.csv", index_col="picks")
    assert overall.loc["my_strategy.NoisyDoubt", "pairs"] == 6
    strategies = {name for run in Path("runs/mine").glob("kernel-*") for name in asked(run)["strategy"].dropna()}
    assert "NoisyDoubt" in strategies
    assert Detector.load("ottawa-model").columns == ["predicted", "p_non-rumour", "p_rumour"]


@pytest.mark.slow
def test_the_page_on_python(follow):
    write_stand_ins(ROOT / "docs/python.md")
    names = follow("docs/python.md").names
    assert len(names["scores"]) == 80
    assert names["active"].rounds["labels"].tolist() == [4, 6, 8]


@pytest.mark.slow
def test_the_page_on_ones_own_parts(follow):
    write_stand_ins(ROOT / "docs/extending.md")
    reader = follow("docs/extending.md")
    assert len(read_rows("scored.csv")) == 60
    assert "48 pool, 12 test and 60 source" in reader.printed
    folders = map(RunFolder, Path("runs").iterdir())
    assert "keywords" in [look_up(folder, lambda ledger: ledger.value("SELECT who FROM labels")) for folder in folders]


@pytest.mark.slow
def test_the_page_on_ensembles(follow):
    write_stand_ins(ROOT / "docs/ensembles.md")
    follow("docs/ensembles.md")
    stacks = [Detector.load(run).model for run in Path("runs").glob("*") if (run / "labels.sqlite").exists()]
    assert ["linear_svm", "ComplementNB", "topics"] in [[member.name for member in stack.members] for stack in stacks]


@pytest.mark.usefixtures("no_run_reports")
@pytest.mark.slow
def test_make_reproduce_gives_the_tables_claims_and_figures(encoder, monkeypatch, capsys):
    small = ["--model.encoder", encoder, "--trainer.max_epochs", "1", "--energy.track", "false", "--workers", "1"]
    small += ["--data.target", "ottawashooting", "--seed_everything", "0", "--active.budget", "0.2"]
    small += ["--trainer.limit_train_batches", "1"]
    monkeypatch.setattr(sys, "argv", ["reproduce.py", *small])
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    runpy.run_path(str(ROOT / "benchmarks/reproduce.py"), run_name="__main__")
    tables = Path("runs/reproduce/tables.md").read_text(encoding="utf-8")
    for row in ("FinDCL", "Kernel detector", "n = 2 beats n = 1 | literal", "Adversarial training helps | `ddt.yaml`"):
        assert f"| {row} |" in tables
    assert "**held**" not in tables  # one seed shows nothing
    assert "nan" not in tables
    figures = Path("runs/reproduce/figures.html").read_text(encoding="utf-8")
    assert set(re.findall(r"<h2>Figure (\d)", figures)) == set("45678")


def test_the_notebook_runs():
    names, cells = {}, json.loads((ROOT / "examples/python.ipynb").read_text(encoding="utf-8"))["cells"]
    for cell in cells:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["curves"]["Entropy"].index.tolist() == [12, 24, 36, 48]
    assert len(names["learner"].scores()) == 360
