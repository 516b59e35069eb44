"""What a command imports, in a process of its own."""

import subprocess
import sys

SCRIPT = """
import sys
from rumorsift.cli.main import main

assert not main(sys.argv[1:])
print("imported:", sorted({"transformers", "wandb", "datasets", "xgboost", "river", "fastapi"} & sys.modules.keys()))

# A user's own model may still use any of torchmetrics, in either way of importing it.
from torchmetrics.classification import BinaryAUROC
from torchmetrics import Accuracy, Metric
import torch

assert issubclass(BinaryAUROC, Metric) and Accuracy("binary")(torch.tensor([1, 0]), torch.tensor([1, 1])) == 0.5
"""


def test_a_run_with_a_warm_cache_imports_no_library_that_it_does_not_use(lightning, quick, no_run_reports):
    settings = ["--data", "Demo", "--model.use_source", "false", "--active.budget", 12]
    lightning("fit", *quick("kernel", *settings, run_dir="first"))
    arguments = map(str, quick("kernel", *settings))
    run = subprocess.run([sys.executable, "-c", SCRIPT, "fit", *arguments], capture_output=True, text=True)
    assert not run.returncode, run.stderr
    assert "imported: []" in run.stdout
