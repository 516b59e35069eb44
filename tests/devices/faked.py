"""A second device for torch, which computes on the CPU but follows a GPU's rules.

It takes torch's one slot for a third party's device, and cannot give that back. So call ``install`` only in a process
of its own.
"""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import torch
from pytorch_lightning.accelerators import CUDAAccelerator, MPSAccelerator
from pytorch_lightning.trainer.connectors.accelerator_connector import _AcceleratorConnector
from torch import Tensor
from torch.utils import backend_registration
from torch.utils._mode_utils import no_dispatch

from datamodules.features import arithmetic
from lightning_modules import base
from rumorsift.streaming.stream import Stream
from tests.devices.rules import Call, aten, check_cuda, check_mps
from tests.support import start_process

NAME = "faked"
COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
FACTORIES = ["empty.memory_format", "empty_strided", "arange", "arange.start", "arange.start_step", "eye", "eye.m"]
# Torch builds these from other operators, and chooses those by the device.
LAYERS = ["convolution", "gru.input", "scaled_dot_product_attention"]


class FakedTensor(Tensor):
    """A tensor that torch takes to be on the device. Its values are in ``on_cpu``."""

    __torch_function__ = torch._C._disabled_torch_function_impl
    check = None
    calls = 0

    def __new__(cls, on_cpu):
        layout = {"strides": on_cpu.stride(), "storage_offset": on_cpu.storage_offset(), "dtype": on_cpu.dtype}
        with torch._C._InferenceMode(on_cpu.is_inference()):
            tensor = Tensor._make_wrapper_subclass(cls, on_cpu.shape, device=f"{NAME}:0", **layout)
        tensor.on_cpu = on_cpu
        return tensor

    def __repr__(self):
        return f"FakedTensor({self.on_cpu})"

    def tolist(self):
        return self.on_cpu.tolist()

    @property
    def data(self):
        return self.detach()

    @data.setter
    def data(self, other):
        """A module that changes its type gives its weights their new values in this way."""
        with no_dispatch():
            Tensor.data.__set__(self, other)
        self.on_cpu = other.on_cpu

    @classmethod
    def __torch_dispatch__(cls, operator, types, arguments=(), options=None):
        options = options or {}
        if _is_composite(operator):  # it comes whole only in inference mode, since otherwise autograd takes it apart
            return operator._op_dk(COMPOSITE, *arguments, **options)
        return _run(operator, *arguments, **options)


@cache
def _is_composite(operator):
    return operator.has_kernel_for_dispatch_key(COMPOSITE) and operator not in map(_operator, LAYERS)


def _run(operator, *arguments, **options):
    """Run an operator on the CPU, and then hold it to the device's rules."""
    inputs = _tensors_in([*arguments, *options.values()])
    plain_options = {name: _converted(value, _values_of) for name, value in options.items()}
    destination = options.get("device")
    if destination is not None:
        plain_options["device"] = torch.device("cpu")
    result = operator(*_converted(arguments, _values_of), **plain_options)

    if operator._schema.is_mutable:
        result = _converted(result, partial(_changed_input, inputs))
    elif destination is None or destination.type == NAME:
        result = _converted(result, FakedTensor)

    FakedTensor.check(Call(operator, arguments, options, inputs, _tensors_in([result])))
    FakedTensor.calls += 1
    return result


def _run_layer(operator, *arguments, **options):
    """Run a whole layer on the CPU. Its gradients come back through the copies."""
    FakedTensor.check(Call(operator, arguments, options, _tensors_in([*arguments, *options.values()]), []))
    plain_options = {name: _converted(value, Tensor.cpu) for name, value in options.items()}
    result = operator(*_converted(arguments, Tensor.cpu), **plain_options)
    return _converted(result, lambda output: output.to(NAME))


def _copy_from(source, target, non_blocking=False):
    """``torch.tensor`` copies to a device in this way, which does not ask the tensor's class."""
    return _run(aten.copy_.default, target, source)


def _values_of(tensor):
    return getattr(tensor, "on_cpu", tensor)


def _changed_input(inputs, result):
    """Return the input that an operator wrote its result into, in the shape that it now has."""
    for tensor in inputs:
        if _values_of(tensor) is result:
            if tensor.shape != result.shape or tensor.stride() != result.stride():
                tensor.data = FakedTensor(result)
            return tensor
    return FakedTensor(result)


# Torch's pytree would do for these two, but it is slow.
def _converted(value, convert):
    if isinstance(value, Tensor):
        return convert(value)
    if isinstance(value, list | tuple):
        return type(value)([_converted(part, convert) for part in value])
    return value


def _tensors_in(values):
    tensors = []
    _converted(values, tensors.append)
    return tensors


def _operator(name):
    packet, _, overload = name.partition(".")
    return getattr(getattr(aten, packet), overload or "default")


class _Backend(backend_registration._DummyBackendModule):
    """What ``torch.faked`` has. Its random numbers are the CPU's, so that results can be compared."""

    library = torch.library.Library("aten", "IMPL")

    def get_amp_supported_dtype(self):
        return [torch.float16, torch.bfloat16]


def install(gpu):
    """Give this process a "cuda" or an "mps" GPU, which Lightning then chooses as it would a real one."""
    backend_registration._setup_privateuseone_for_python_backend(NAME, _Backend())
    torch.autograd.set_multithreading_enabled(False)
    for name in FACTORIES:
        _Backend.library.impl(name, partial(_run, _operator(name)), "PrivateUse1")
    for name in LAYERS:
        for key in ("AutogradPrivateUse1", "PrivateUse1"):
            _Backend.library.impl(name, partial(_run_layer, _operator(name)), key)
    _Backend.library.impl("_copy_from", _copy_from, "PrivateUse1")

    accelerator = {"cuda": CUDAAccelerator, "mps": MPSAccelerator}[gpu]
    accelerator.is_available = staticmethod(lambda: True)
    accelerator.parse_devices = staticmethod(lambda devices: [0])
    accelerator.get_parallel_devices = staticmethod(lambda devices: [torch.device(NAME, 0)])
    accelerator.setup_device = lambda self, device: None
    _AcceleratorConnector._choose_auto_accelerator = staticmethod(lambda: gpu)
    if gpu == "cuda":
        _pass_for_cuda()
    else:
        FakedTensor.check = check_mps
        FakedTensor.is_mps = True


def _pass_for_cuda():
    """Answer where the product asks for CUDA by name, since torch lets no other device take that name."""
    FakedTensor.check = check_cuda
    has_bfloat16 = arithmetic.has_bfloat16
    arithmetic.has_bfloat16 = lambda device: device.type == NAME or has_bfloat16(device)
    base.room_for_features = lambda device: 2**30 if device.type == NAME else 0
    make_stream = Stream.__init__

    def make_stream_on_gpu(stream, *arguments, **options):
        make_stream(stream, *arguments, **options)
        stream.device = torch.device(NAME, 0)

    Stream.__init__ = make_stream_on_gpu


class Machine(ProcessPoolExecutor):
    """A process that has a faked GPU, and a feature cache of its own so that it encodes for itself."""

    def __init__(self, gpu, cache):
        start_process(os.getpid).join()  # which starts the fork server with its imports done
        super().__init__(1, multiprocessing.get_context("forkserver"), install, (gpu,))
        self.gpu = gpu
        self.cache = cache

    def run(self, work, *arguments):
        """Return what a function gives there, in the working folder. It must use the GPU."""
        environment = os.environ | {"RUMORSIFT_CACHE": str(self.cache)}
        return self.submit(_work_on_gpu, Path.cwd(), environment, work, arguments).result()


def _work_on_gpu(folder, environment, work, arguments):
    os.chdir(folder)
    os.environ.update(environment)
    FakedTensor.calls = 0
    result = work(*arguments)
    assert FakedTensor.calls, "nothing ran on the GPU"
    return result
