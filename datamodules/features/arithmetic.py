"""The arithmetic of a frozen encoder. A run chooses it once, and can then repeat it on any machine."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from datamodules.features.eight_bits import EightBitLinear, has_integer_products
from rumorsift_core.arithmetic import Arithmetic


def has_bfloat16(device: torch.device) -> bool:
    """Return whether the hardware computes in bfloat16."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type != "cpu":
        return False
    features = torch.cpu.get_capabilities()
    return any(features.get(name) for name in ("avx512_bf16", "amx_bf16"))


def fastest_arithmetic(device: torch.device, with_eight_bits: bool = False) -> Arithmetic:
    """Return the arithmetic in which this device encodes fastest."""
    if has_bfloat16(device):
        return "bfloat16"
    if with_eight_bits and has_integer_products(device):
        return "int8"
    return "float32"


def in_arithmetic(model: nn.Module, arithmetic: Arithmetic, device: torch.device) -> nn.Module:
    """Return a float32 model on the device, and in that arithmetic."""
    if arithmetic == "int8":
        return _with_linear_layers(model.to(device), EightBitLinear)
    model = model.to(device, getattr(torch, arithmetic))
    if arithmetic == "bfloat16" and not has_bfloat16(device):
        return _with_linear_layers(model, _WidenedLinear)
    return model


def _with_linear_layers(model: nn.Module, replacement: Callable[[nn.Linear], nn.Module]) -> nn.Module:
    names = [name for name, _ in model.named_modules()]  # names alone, so that each old layer is freed at once
    for name in names:
        layer = model.get_submodule(name)
        if type(layer) is nn.Linear:
            model.set_submodule(name, replacement(layer))
    return model


class _WidenedLinear(nn.Module):
    """Multiplies bfloat16 numbers in float32, as bfloat16 hardware does. Torch's emulation is five times as slow."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.linear = linear.float()

    def forward(self, inputs: Tensor) -> Tensor:
        return self.linear(inputs.float()).bfloat16()
