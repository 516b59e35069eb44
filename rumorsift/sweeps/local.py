"""A sweep's experiments side by side on one machine: one for each GPU, or for each group of cores."""

import multiprocessing
import os
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from datamodules.memo import Memo
from rumorsift import console
from rumorsift.energy import visible_gpus
from rumorsift.processes import end_with_parent
from rumorsift.sweeps.cells import Cell, Done, Runner, run_cells

CORES_PER_WORKER = 4

_memo = Memo()  # a worker's, which outlives each of its tasks


def default_workers() -> int:
    """Return the number of GPUs, or else of groups of cores."""
    return torch.cuda.device_count() or max(1, torch.get_num_threads() // CORES_PER_WORKER)


def run_locally(groups: Sequence[Sequence[Cell]], run: Runner, workers: int) -> Iterator[Done]:
    """Yield each experiment's end. A group stays on one worker, since its experiments share their pre-training."""
    if workers == 1:
        yield from run_cells([cell for group in groups for cell in group], run, Memo())
        return
    context, gpus = multiprocessing.get_context("spawn"), visible_gpus(torch.cuda.device_count())
    resources = context.SimpleQueue()
    for number in range(workers):
        resources.put((gpus[number % len(gpus)] if gpus else None, max(1, torch.get_num_threads() // workers)))
    with ProcessPoolExecutor(workers, context, _start_worker, (resources,)) as pool:
        tasks = {pool.submit(_run_group, group, run, 1 / workers): group for group in groups}
        try:
            for task in as_completed(tasks):
                if isinstance(task.exception(), BrokenProcessPool):
                    yield from (Done.failure(cell, "a worker was killed, perhaps for memory") for cell in tasks[task])
                else:
                    yield from task.result()
        except BaseException:  # leaving the pool would wait for every task, and each resumes after a kill
            for worker in multiprocessing.active_children():
                worker.kill()
            raise


def _start_worker(resources: Any) -> None:
    gpu, threads = resources.get()
    if gpu is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    os.environ["OMP_NUM_THREADS"] = str(threads)
    torch.set_num_threads(threads)
    threadpool_limits(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops us
    end_with_parent()
    console.prepare()


def _run_group(cells: Sequence[Cell], run: Runner, host_share: float) -> list[Done]:
    return list(run_cells(cells, run, _memo, host_share))
