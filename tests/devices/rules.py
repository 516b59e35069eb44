"""What a GPU refuses, or silently gets wrong, although the CPU accepts it."""

import threading
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
import torchgen
import yaml
from torch import Tensor

aten = torch.ops.aten

COPIES = {aten.copy_, aten._to_copy}
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
TAKES_NO_CPU_SCALAR = {aten.cat, aten.stack, aten.clamp, aten.searchsorted}
PRODUCTS = {aten.mm, aten.bmm, aten.mv, aten.dot, aten.addmm, aten.addmm_, aten.baddbmm}
FAILS_ON_EMPTY_TENSORS = {aten.baddbmm, aten.addbmm, aten.index_add, aten.index_add_}


class Refused(BaseException):
    """It is no ``Exception``, so that nothing in the product can catch it and go on."""


class Call(NamedTuple):
    """An operator that has run, with the tensors that it was given and those that it returned."""

    operator: Any
    arguments: tuple
    options: dict
    inputs: list[Tensor]
    outputs: list[Tensor]

    @property
    def kind(self):
        return self.operator.overloadpacket


def check_cuda(call):
    """Refuse what CUDA does."""
    _check_any_gpu(call, "CUDA")
    if call.kind in PRODUCTS and not call.outputs[0].is_floating_point():
        raise Refused(f"CUDA has no {call.operator} for whole numbers")


def check_mps(call):
    """Refuse what Apple's MPS does in torch 2.13."""
    _check_any_gpu(call, "MPS")
    for output in call.outputs:
        if output.dtype == torch.float64 and output.is_cpu:
            # Torch 2.13 raises, and 2.14.0 leaves zeros: https://github.com/pytorch/pytorch/issues/197715
            raise Refused("MPS cannot copy to the CPU and to float64 in one step")
        if output.dtype == torch.float64:
            raise Refused(f"MPS has no float64, which {call.operator} would give")
    if call.kind in FAILS_ON_EMPTY_TENSORS and any(tensor.numel() == 0 for tensor in call.inputs):
        # https://github.com/pytorch/pytorch/issues/186972 and 187399
        raise Refused(f"MPS fails on an empty tensor in {call.operator}")
    if threading.current_thread() is not threading.main_thread():
        # https://github.com/pytorch/pytorch/issues/197805
        raise Refused("MPS crashes when two threads use it at once, so it belongs to the main thread")


def _check_any_gpu(call, backend):
    if not _has_kernel(call.operator, backend):
        raise Refused(f"{backend} has no kernel for {call.operator}")
    if any(isinstance(value, torch.Generator) for value in (*call.arguments, *call.options.values())):
        raise Refused(f"{call.operator} was given a generator that is on the CPU")
    if _mixes_devices(call):
        raise Refused(f"{call.operator} mixes devices")


def _mixes_devices(call):
    if call.kind in COPIES:
        return False
    tensors = call.inputs
    if call.kind in INDEXING:  # a GPU's tensor may have its indices on the CPU, but not the other way round
        tensors = [call.arguments[0], *(value for value in call.arguments[2:] if isinstance(value, Tensor))]
    if any(output.is_cpu for output in call.outputs):
        return True
    on_cpu = [tensor for tensor in tensors if tensor.is_cpu]
    if call.kind in TAKES_NO_CPU_SCALAR:
        return bool(on_cpu)
    return any(tensor.dim() > 0 for tensor in on_cpu)


@cache
def _has_kernel(operator, backend):
    operators = _torchs_operators()
    name = operator.name().removeprefix("aten::")
    entry = operators.get(name, {})
    # An operator may hand its work to a form of itself that writes into a given tensor.
    delegate = operators.get(entry.get("structured_delegate", f"{name}.out"), {})
    backends = _backends(entry) | _backends(delegate)
    return backend in backends or not backends  # with none, it is built from other operators on every device


def _backends(entry):
    """Return the backends that have a kernel of their own for an operator's dense tensors."""
    keys = set(", ".join(entry.get("dispatch", [])).split(", "))
    if "ufunc_inner_loop" in entry:
        keys |= {"CPU", "CUDA"}
    if any(key.startswith("Composite") for key in keys):
        return set()
    return keys & {"CPU", "CUDA", "MPS"}


@cache
def _torchs_operators():
    """Return the table from which the installed torch was built. It names each operator's kernels on every device."""
    path = Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml"
    entries = yaml.load(path.read_bytes(), yaml.CSafeLoader)
    return {entry["func"].partition("(")[0]: entry for entry in entries}
