"""A sweep's experiments side by side on one machine: one for each GPU, or for each group of cores."""

import multiprocessing
import os
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from itertools import chain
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
        yield from run_cells(list(chain.from_iterable(groups)), run, Memo())
        return
    context = multiprocessing.get_context("spawn")
    resources = context.SimpleQueue()
    for share in _shares_of_the_machine(workers):
        resources.put(share)
    with ProcessPoolExecutor(workers, context, initializer=_start_worker, initargs=(resources,)) as pool:
        tasks = {pool.submit(_run_group, group, run, 1 / workers): group for group in groups}
        try:
            for task in as_completed(tasks):
                if isinstance(task.exception(), BrokenProcessPool):
                    for cell in tasks[task]:
                        yield Done.failure(cell, "a worker was killed, perhaps for memory")
                else:
                    yield from task.result()
        except BaseException:  # leaving the pool would wait for every task, and each resumes after a kill
            for worker in multiprocessing.active_children():
                worker.kill()
            raise


def _shares_of_the_machine(workers: int) -> list[tuple[str | None, int]]:
    """Return each worker's GPU, if there are any, and its number of threads."""
    gpus = visible_gpus(torch.cuda.device_count())
    threads = max(1, torch.get_num_threads() // workers)
    if not gpus:
        return [(None, threads)] * workers
    return [(gpus[worker % len(gpus)], threads) for worker in range(workers)]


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
