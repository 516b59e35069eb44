"""The study in ``examples/``."""

import ast
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.support import ROOT

STUDY = ROOT / "examples/study"


@pytest.mark.quick
def test_the_study_imports_only_the_public_names():
    modules = set()
    for node in ast.walk(ast.parse((STUDY / "parts.py").read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            modules.add(node.module)
        elif isinstance(node, ast.Import):
            modules.update(alias.name for alias in node.names)
    assert {name for name in modules - sys.stdlib_module_names if not name.startswith(("torch", "collections"))} == {
        "rumorsift"
    }


@pytest.mark.usefixtures("no_charts", "no_run_reports")
@pytest.mark.slow
def test_the_study_chooses_on_validation_and_compares_macro_f1_with_entropy_over_every_event(lightning):
    shutil.copytree(STUDY, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("runs"))
    lightning("sweep", "--config", "sweep.yaml", "--workers", 1, "--active.budget", 0.2, "--energy.track", "false")
    assert len(list(Path("runs/sweep").glob("*/rounds.csv"))) == 3 * 3 * 2 * 2
    assert pd.read_csv("runs/sweep/report.csv")["data"].nunique() == 3

    overall = pd.read_csv("runs/sweep/report-overall.csv", index_col="picks")
    assert sorted(overall.index) == ["Entropy", "parts.DoubtPerWord"]
    mine = overall.loc["parts.DoubtPerWord"]
    assert (mine["metric"], mine["baseline"], mine["pairs"]) == ("macro_f1", "Entropy", 9)
    assert mine["macro_f1_low"] > 0.45  # a constant answer gets at most 0.4
    latex = Path("runs/sweep/report.tex").read_text(encoding="utf-8")
    assert "Difference from Entropy" in latex
    assert f"parts.DoubtPerWord & 3 & 24 & {mine['macro_f1']:.3f}" in latex
