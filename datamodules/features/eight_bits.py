"""An encoder's linear layers in 8-bit arithmetic.

One scale for a whole batch, as dynamic quantisation has it, ruins the vectors, because a few tokens have very large
values. Here each token has a scale and a zero of its own, and each output channel has a scale.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rumorsift_core.language import ENGLISH_ENCODER

ACCURATE_IN_EIGHT_BITS = (ENGLISH_ENCODER,)
"""The encoders that the benchmarks have shown to be both faster in 8 bits and, in the kernel detector, as accurate.

A run in 8 bits has the other encoders in float32, so a longer list would change stored runs, and needs a migration.
"""
MAX_WEIGHT = 63
"""A processor without VNNI adds two products in 16 bits, so 2 * 255 * 63 is the most that cannot overflow."""


def has_integer_products(device: torch.device) -> bool:
    """Return whether oneDNN multiplies 8-bit matrices there."""
    has_avx2 = device.type == "cpu" and torch.cpu.get_capabilities().get("avx2", False)
    return has_avx2 and torch.backends.mkldnn.is_available()


class EightBitLinear(nn.Module):
    """A linear layer from ``[..., I]`` to ``[..., O]``. Other devices multiply the same integers as floats."""

    @torch.no_grad()
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.scales = linear.weight.abs().amax(dim=1).clamp_min(1e-12) / MAX_WEIGHT
        integers = (linear.weight / self.scales[:, None]).round_()
        self.sums = integers.sum(dim=1) * self.scales
        self.bias: Tensor | int = 0
        if linear.bias is not None:
            self.bias = linear.bias.detach()
        self.is_packed = has_integer_products(integers.device)
        if self.is_packed:
            integers = torch.ops.onednn.qlinear_prepack(integers.to(torch.int8), None)
        self.integers = integers
        self.zeros = torch.zeros(linear.out_features, dtype=torch.long)

    def forward(self, inputs: Tensor) -> Tensor:
        tokens = inputs.flatten(end_dim=-2)
        lowest = tokens.amin(dim=1, keepdim=True)
        highest = tokens.amax(dim=1, keepdim=True)
        step = (highest - lowest).clamp_min_(1e-6) / 254
        zero = (lowest / step).floor_()  # a whole number of steps, so that the many inputs near 0 round evenly
        steps = (tokens * (1 / step)).add_(0.5 - zero)
        integers = steps.short().byte()  # torch is slow to go straight to bytes
        outputs = self._product(integers)
        outputs.addcmul_(zero, self.sums)
        outputs.mul_(step)
        outputs.add_(self.bias)
        return outputs.unflatten(0, inputs.shape[:-1])

    def _product(self, integers: Tensor) -> Tensor:
        if not self.is_packed:
            return F.linear(integers.float(), self.integers) * self.scales
        return torch.ops.onednn.qlinear_pointwise(
            integers,
            x_scale=1.0,
            x_zero_point=0,
            qw=self.integers,
            w_scale=self.scales,
            w_zero_point=self.zeros,
            bias=None,
            output_scale=1.0,
            output_zero_point=0,
            output_dtype=torch.float32,
            post_op_name="none",
            post_op_args=[],
            post_op_algorithm="",
        )
