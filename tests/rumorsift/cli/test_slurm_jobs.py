"""Commands within a SLURM job, given the variables that sbatch and srun set."""

import pytest

from tests.support import DEMO_POSTS, table

pytestmark = pytest.mark.usefixtures("no_charts")

SBATCH = {"SLURM_JOB_ID": "7", "SLURM_JOB_NAME": "job", "SLURM_NNODES": "1", "SLURM_NTASKS": "4"}
SBATCH |= {"SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_NODEID": "0"}
SRUN = {"SLURM_STEP_ID": "0"}
PER_NODE = {"SLURM_NTASKS_PER_NODE": "4"}
CPUS = ["--trainer.accelerator", "cpu", "--trainer.devices"]


@pytest.fixture
def in_job(monkeypatch):
    def enter(variables):
        for name, value in (SBATCH | variables).items():
            monkeypatch.setenv(name, value)

    return enter


@pytest.mark.parametrize("variables", [{}, PER_NODE, SRUN | {"SLURM_NTASKS": "1"}], ids=["ntasks", "per-node", "srun"])
def test_one_process_runs_whatever_the_job_reserved(lightning, quick, in_job, variables):
    in_job(variables)
    lightning("fit", *quick("kernel", "--active.budget", 12))
    assert table("run")["labels"].tolist() == [12]
    assert "test_f1" in lightning("test", "--run_dir", "run").out
    assert "Scored 360" in lightning("predict", "--run_dir", "run", "--input", DEMO_POSTS, "--output", "out.csv").out


@pytest.mark.parametrize(
    ("variables", "options", "message"),
    [
        (SRUN, [*CPUS, 4], "--ntasks-per-node, not --ntasks"),
        (SRUN | PER_NODE, [*CPUS, 2], "make 2 processes, but srun started 4"),
        (SRUN | PER_NODE, [*CPUS, 2, "--trainer.num_nodes", 2], "--ntasks-per-node=4` does not match"),
        (PER_NODE, ["--trainer.num_nodes", 2], "put srun before the command"),
    ],
)
def test_tasks_that_do_not_match_the_trainer_get_one_line(lightning, quick, in_job, variables, options, message):
    in_job(variables)
    [line] = lightning("fit", *quick("demo", *options), status=2).err.splitlines()
    assert message in line
