"""A sweep's experiments as a SLURM job array, through submitit."""

import json
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError, UncompletedJobError

from datamodules.memo import Memo
from rumorsift import console
from rumorsift.sweeps.cells import Cell, Done, Runner, run_cells
from rumorsift_core.errors import InputError, require
from rumorsift_core.options import option
from rumorsift_core.storage import replacing

POLL_SECONDS = 3
REQUEUES = 20
LATE_SECONDS = 30
"""How long after its job's end a result may take to show on a network file system."""


class ArrayTask:
    """One job of the array. submitit requeues it when it is pre-empted or runs out of time, and its runs resume."""

    def __init__(self) -> None:
        self.requeued = False

    def __call__(self, cells: Sequence[Cell], run: Runner) -> list[Done]:
        console.prepare()
        cores = os.cpu_count() or 1
        allotted_cores = int(os.environ.get("SLURM_CPUS_ON_NODE", cores))
        host_share = min(1, allotted_cores / cores)
        while True:
            try:
                return list(run_cells(cells, run, Memo(), host_share))
            except KeyboardInterrupt:
                # Lightning has caught a signal. SLURM's SIGTERM is only a warning: the requeue comes by another.
                if self.requeued:
                    raise SystemExit(1) from None

    def checkpoint(self, *arguments: Any) -> submitit.helpers.DelayedSubmission:
        self.requeued = True
        return submitit.helpers.DelayedSubmission(ArrayTask(), *arguments)


def run_on_slurm(
    groups: Sequence[Sequence[Cell]], run: Runner, root: Path, resources: Any, say: Callable[[str], None]
) -> Iterator[Done]:
    """Submit a job for each group, and yield each experiment's end. The jobs go on if this process does not."""
    folder = root / "slurm"
    record = folder / "jobs.json"
    executor = _executor(folder, resources)
    _wait_for_earlier_jobs(record, say)
    try:
        jobs = executor.map_array(ArrayTask(), groups, [run] * len(groups))
    except FailedJobError as error:
        raise InputError(f"SLURM refused the jobs: {error}") from error
    with replacing(record) as draft:
        draft.write_text(json.dumps([job.job_id for job in jobs]))
    array = jobs[0].job_id.partition("_")[0]
    say(f"Submitted {len(jobs)} jobs as {array}, with logs in {folder}. They go on if you stop this.")
    for job in _as_they_end(jobs):
        yield from _results(job, groups[jobs.index(job)])


def _wait_for_earlier_jobs(record: Path, say: Callable[[str], None]) -> None:
    earlier: list[Any] = [submitit.SlurmJob(record.parent, id_) for id_ in _submitted(record)]
    queued = _queued()
    running = [job for job in earlier if job.job_id in queued]
    if running:
        say(f"Waiting for {len(running)} jobs of an earlier submission.")
        for _ in _as_they_end(running):
            pass


def _results(job: Any, cells: Sequence[Cell]) -> list[Done]:
    """Return how the experiments of a job that has ended went."""
    if job.paths.result_pickle.exists():
        with suppress(UncompletedJobError):
            return job.result()
    return [Done.failure(cell, f"its job ended early; see {job.paths.stderr}") for cell in cells]


def _submitted(record: Path) -> list[str]:
    if not record.exists():
        return []
    text = record.read_bytes()
    require(
        re.fullmatch(rb'\[("[\d_]+"(, )?)*\]', text),
        f"{record} is not a sweep's list of jobs: move it, or give another {option('run_dir')}",
    )
    return json.loads(text)


def _executor(folder: Path, resources: Any) -> submitit.SlurmExecutor:
    require(isinstance(resources, dict), f"The file of {option('slurm')} must map the names of resources to values")
    require(
        all(resources.get(name, 1) == 1 for name in ("nodes", "ntasks_per_node")),
        f"In the file of {option('slurm')}, leave nodes and ntasks_per_node out: each job is one process",
    )
    require(shutil.which("sbatch"), "There is no sbatch here: run this on the cluster's login node")
    executor = submitit.SlurmExecutor(folder, max_num_timeout=resources.pop("requeues", REQUEUES))
    parameters = {"job_name": "rumorsift", "ntasks_per_node": 1} | resources
    try:
        executor.update_parameters(**parameters)
    except ValueError as error:
        raise InputError(f"{option('slurm')}: {error}") from error
    return executor


def _queued() -> set[str]:
    """Return the ids of this user's jobs that wait or run. submitit asks sacct, which not every cluster has."""
    listing = submitit.helpers.CommandFunction(
        ["squeue", "--me", "--array", "--noheader", "--format=%i"], verbose=False
    )
    try:
        return set(listing().split())
    except FailedJobError as error:
        raise InputError(f"squeue failed, but the jobs go on: run the same command again. {error}") from error


def _as_they_end(jobs: Sequence[Any]) -> Iterator[Any]:
    pause = POLL_SECONDS
    while jobs:
        time.sleep(pause)
        pause = min(60, pause + 1)  # a scheduler is shared, so long waits ask it seldom
        queued = _queued()
        ended = [job for job in jobs if job.job_id not in queued]
        _wait_for_results(ended)
        yield from ended
        jobs = [job for job in jobs if job.job_id in queued]


def _wait_for_results(jobs: Sequence[Any]) -> None:
    """Wait for all at once, so that a cancelled array costs one wait."""
    if not jobs:
        return
    results = {job.paths.result_pickle for job in jobs}
    for _ in range(LATE_SECONDS):
        # NFS remembers that a file is missing, until its folder is opened again.
        if results <= set(jobs[0].paths.folder.iterdir()):
            return
        time.sleep(1)
