"""The faked device fails on what a real one would, and on nothing else."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from lightning_modules.layers.calibration import Calibration
from tests.devices.faked import NAME
from tests.devices.rules import Refused


def in_a_thread(work):
    with ThreadPoolExecutor() as threads:
        return threads.submit(work).result()


# Each is given a matrix on the GPU, and the same on the CPU.
ON_ANY_GPU = {
    "sum of two devices": (lambda gpu, cpu: gpu + cpu, "mixes devices"),
    "joining two devices": (lambda gpu, cpu: torch.stack([gpu[0, 0], cpu[0, 0]]), "mixes devices"),
    "adding to a CPU scalar": (lambda gpu, cpu: cpu[0, 0].add_(gpu[0, 0]), "mixes devices"),
    "GPU index": (lambda gpu, cpu: cpu[gpu[0].long()], "mixes devices"),
    "CPU values": (lambda gpu, cpu: gpu.index_put_([torch.arange(2)], cpu), "mixes devices"),
    "CPU layer": (lambda gpu, cpu: torch.nn.Conv1d(2, 1, 1)(gpu), "mixes devices"),
    "CPU generator": (lambda gpu, cpu: gpu.multinomial(1, generator=torch.Generator()), "generator"),
    "NumPy": (lambda gpu, cpu: gpu.numpy(), "numpy"),
}
ON_MPS = {
    "float64": (lambda gpu, cpu: gpu.double(), "no float64"),
    "float64 from the CPU": (lambda gpu, cpu: cpu.double().to(NAME), "no float64"),
    "new float64": (lambda gpu, cpu: torch.tensor([1.0], dtype=torch.float64, device=NAME), "no float64"),
    "one step to float64": (lambda gpu, cpu: gpu.to(cpu.double()), "in one step"),
    "copy into float64": (lambda gpu, cpu: cpu.double().copy_(gpu), "in one step"),
    "eigh": (lambda gpu, cpu: torch.linalg.eigh(gpu), "no kernel"),
    "least squares": (lambda gpu, cpu: torch.linalg.lstsq(gpu, gpu), "no kernel"),
    "nothing to add": (lambda gpu, cpu: gpu.index_add(0, gpu[0, :0].long(), gpu[:0]), "empty tensor"),
    "second thread": (lambda gpu, cpu: in_a_thread(gpu.sum), "two threads"),
}
ON_CUDA = {"whole numbers": (lambda gpu, cpu: gpu.long() @ gpu.long(), "whole numbers")}
ALLOWED = {
    "CPU scalar": lambda gpu, cpu: gpu * cpu[0, 0],
    "CPU index": lambda gpu, cpu: gpu[cpu[0].long()],
    "two steps to float64": lambda gpu, cpu: gpu.cpu().double(),
    "float64 narrowed on its way": lambda gpu, cpu: gpu.copy_(cpu.double()),
}
pytestmark = pytest.mark.slow

MISTAKES = ON_ANY_GPU | ON_MPS | ON_CUDA


def make_mistake(name):
    mistake, _ = MISTAKES[name]
    mistake(torch.eye(2, device=NAME), torch.eye(2))


def do_what_is_allowed():
    for work in ALLOWED.values():
        assert work(torch.eye(2, device=NAME), torch.eye(2)).tolist() == work(torch.eye(2), torch.eye(2)).tolist()


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_refused_on_the_gpus_that_it_would_fail_on(machine, name):
    if name not in ON_ANY_GPU | {"mps": ON_MPS, "cuda": ON_CUDA}[machine.gpu]:
        machine.run(make_mistake, name)
        return
    with pytest.raises((Refused, RuntimeError, TypeError), match=MISTAKES[name][1]):
        machine.run(make_mistake, name)


def test_what_a_gpu_allows_gives_the_cpus_values(machine):
    machine.run(do_what_is_allowed)


def calibrate(device):
    scores = torch.linspace(-1, 1, 20, dtype=torch.float64)[:, None] * torch.tensor([-1, 1])
    labels = (torch.arange(20) >= 17).long()
    return Calibration(2, stretches=True).to(device).fit(scores, labels).tolist()


def test_float64_scores_on_the_cpu_calibrate_a_model_on_the_gpu(machine):
    assert machine.run(calibrate, NAME) == calibrate("cpu")
