"""A Trainer that knows who starts its processes: SLURM's srun, or Lightning itself."""

import os
from typing import Any

from pytorch_lightning import Trainer
from pytorch_lightning.plugins.environments import ClusterEnvironment, LightningEnvironment, SLURMEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from datamodules.errors import InputError, require


def placed_trainer(plugins: Any = None, **arguments: Any) -> Trainer:
    """Return a Trainer with these arguments, or refuse them in one line."""
    plugins = plugins if isinstance(plugins, list) else [plugins] if plugins else []
    in_job = SLURMEnvironment.detect() and not any(isinstance(plugin, ClusterEnvironment) for plugin in plugins)
    try:
        if not in_job:
            return Trainer(plugins=plugins, **arguments)
        # Lightning takes any job for srun's, though a batch script is one process whatever --ntasks says.
        return _under_srun(plugins, arguments) if "SLURM_STEP_ID" in os.environ else _in_script(plugins, arguments)
    except (ValueError, TypeError, RuntimeError, MisconfigurationException) as error:
        raise InputError(f"trainer: {error}") from error


def _in_script(plugins: list[Any], arguments: dict[str, Any]) -> Trainer:
    trainer = Trainer(plugins=[*plugins, LightningEnvironment()], **arguments)
    require(
        trainer.num_nodes == 1 or "NODE_RANK" in os.environ,
        f"num_nodes is {trainer.num_nodes}, but a batch script runs on one node: put srun before the command",
    )
    return trainer


def _under_srun(plugins: list[Any], arguments: dict[str, Any]) -> Trainer:
    tasks, per_node = int(os.environ["SLURM_NTASKS"]), os.environ.get("SLURM_NTASKS_PER_NODE")
    require(tasks == 1 or per_node, f"srun started {tasks} tasks: ask for them with --ntasks-per-node, not --ntasks")
    # Lightning's own requeue would restart from the middle of a round. A run resumes from its ledger.
    trainer = Trainer(plugins=[*plugins, environment := SLURMEnvironment(auto_requeue=False)], **arguments)
    devices, nodes = trainer.num_devices, trainer.num_nodes
    if devices * nodes > 1:  # or else each task is a run of its own
        require(
            devices * nodes == tasks,
            f"devices and num_nodes make {devices * nodes} processes, but srun started {tasks}: "
            f"give SLURM --nodes={nodes} --ntasks-per-node={devices}",
        )
        environment.validate_settings(devices, nodes)
    return trainer
