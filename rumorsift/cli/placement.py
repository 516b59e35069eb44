"""A Trainer that knows who starts its processes: SLURM's srun, or Lightning itself."""

import os
import sys
from typing import Any

from pytorch_lightning import Trainer
from pytorch_lightning.plugins.environments import ClusterEnvironment, LightningEnvironment, SLURMEnvironment
from pytorch_lightning.strategies import ParallelStrategy
from pytorch_lightning.utilities.exceptions import MisconfigurationException
from torch import distributed

from datamodules.ranks import Ranks
from rumorsift.processes import STARTER, end_with_parent
from rumorsift_core.arguments import as_list
from rumorsift_core.errors import InputError, require


def placed_trainer(plugins: Any = None, **arguments: Any) -> Trainer:
    """Return a Trainer with these arguments, or refuse them in one line."""
    plugins = as_list(plugins)
    in_job = SLURMEnvironment.detect() and not any(isinstance(plugin, ClusterEnvironment) for plugin in plugins)
    try:
        if not in_job:
            return Trainer(plugins=plugins, **arguments)
        # Lightning takes any job for srun's, though a batch script is one process whatever --ntasks says.
        if "SLURM_STEP_ID" in os.environ:
            return _under_srun(plugins, arguments)
        return _in_script(plugins, arguments)
    except (ValueError, TypeError, RuntimeError, MisconfigurationException) as error:
        raise InputError(f"trainer: {error}") from error


def join(trainer: Trainer) -> Ranks:
    """Start the Trainer's other processes, which run the same command, and wait for them.

    Lightning would do this in the first fit, but a run that has ended needs none.
    """
    strategy = trainer.strategy
    if isinstance(strategy, ParallelStrategy) and strategy.launcher and not distributed.is_initialized():
        os.environ.setdefault(STARTER, str(os.getpid()))
        strategy.launcher.launch(strategy.setup_environment)
        if trainer.global_rank:
            sys.stdout = open(os.devnull, "w", encoding="utf-8")  # noqa: PTH123, SIM115 - for the life of the process
        if strategy.local_rank:
            end_with_parent()
    return Ranks.of(trainer)


def _in_script(plugins: list[Any], arguments: dict[str, Any]) -> Trainer:
    trainer = Trainer(plugins=[*plugins, LightningEnvironment()], **arguments)
    require(
        trainer.num_nodes == 1 or "NODE_RANK" in os.environ,
        f"num_nodes is {trainer.num_nodes}, but a batch script runs on one node: put srun before the command",
    )
    return trainer


def _under_srun(plugins: list[Any], arguments: dict[str, Any]) -> Trainer:
    tasks = int(os.environ["SLURM_NTASKS"])
    per_node = os.environ.get("SLURM_NTASKS_PER_NODE")
    require(tasks == 1 or per_node, f"srun started {tasks} tasks: ask for them with --ntasks-per-node, not --ntasks")
    # Lightning's own requeue would restart from the middle of a round. A run resumes from its ledger.
    environment = SLURMEnvironment(auto_requeue=False)
    trainer = Trainer(plugins=[*plugins, environment], **arguments)
    devices = trainer.num_devices
    nodes = trainer.num_nodes
    if devices * nodes > 1:  # or else each task is a run of its own
        require(
            devices * nodes == tasks,
            f"devices and num_nodes make {devices * nodes} processes, but srun started {tasks}: "
            f"give SLURM --nodes={nodes} --ntasks-per-node={devices}",
        )
        environment.validate_settings(devices, nodes)
    return trainer
