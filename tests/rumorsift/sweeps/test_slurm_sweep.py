"""A sweep's jobs, under stand-ins for SLURM's commands."""

import os
import pickle
from pathlib import Path

from rumorsift.sweeps.cells import Cell, Done
from rumorsift.sweeps.slurm import run_on_slurm
from tests.support import needs_posix


@needs_posix
def test_a_result_that_shows_late_is_waited_for_and_a_lost_one_is_named(monkeypatch):
    Path("bin").mkdir()
    for name, output in {"sbatch": "Submitted batch job 7", "squeue": "", "srun": ""}.items():
        Path("bin", name).write_text(f"#!/bin/sh\necho {output}\n")
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}{os.pathsep}{os.environ['PATH']}")
    late = Done("late", "late: 0.9 at 10 labels")
    waited = []

    def sleep(seconds):
        waited.append(seconds)
        if sum(waited) >= 15:
            Path("slurm/7_0_0_result.pkl").write_bytes(pickle.dumps(("success", [late])))

    monkeypatch.setattr("time.sleep", sleep)
    groups = [[Cell(name, ())] for name in ("late", "lost", "lost too")]
    first, *others = run_on_slurm(groups, print, Path(), {}, lambda _: None)
    assert first == late
    assert ["its job ended early" in done.summary for done in others] == [True, True]
    assert sum(waited) < 60  # the lost ones share one wait
