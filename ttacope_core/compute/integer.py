"""Convolutions in 8-bit integers, which a CPU with VNNI runs faster than bfloat16 ones.

Each input is scaled by its own range, so there is nothing to calibrate, whatever the weights.
"""

import math
from functools import cache

import torch
from torch import Tensor, nn

MIN_CHANNELS = 32  # the stems, below it, see depth, which needs more than 256 levels


class IntegerConv(nn.Module):
    """Stands in for `conv`, and keeps its parameters. Call `pack` whenever they have changed."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.weight, self.bias = conv.weight, conv.bias
        self._geometry = (conv.stride, conv.padding, conv.dilation, conv.groups)

    def pack(self) -> None:
        weight = self.weight.float()
        steps = weight.abs().amax((1, 2, 3)).clamp(min=1e-12) / 127
        levels = (weight / steps.view(-1, 1, 1, 1)).round_().char()
        packed = torch.ops.onednn.qconv_prepack(levels, steps, 1.0, 0, *self._geometry, None)
        bias = None if self.bias is None else self.bias.float()
        self._packed = (packed, steps, torch.zeros(len(steps), dtype=torch.int64), bias)

    def forward(self, features: Tensor) -> Tensor:
        cells = features.permute(0, 2, 3, 1).contiguous()
        low, high = map(float, cells.aminmax())
        step = max(max(high, 0) - min(low, 0), 1e-12) / 255  # and the output too, if not finite
        zero = int(-low / step + 0.5) if -math.inf < low < 0 else 0
        scaled = torch.add(torch.tensor(zero + 0.5), cells.float(), alpha=1 / step).clamp_(max=255)
        # By way of int16, as the direct conversion is not vectorised.
        levels = scaled.short().byte().permute(0, 3, 1, 2)
        return torch.ops.onednn.qconv2d_pointwise(
            levels,
            step,
            zero,
            *self._packed,
            *self._geometry,
            1.0,
            0,
            features.dtype,
            "none",
            [],
            "",
        )


@cache
def has_integer_convolutions() -> bool:
    """Without VNNI the sums saturate in 16 bits, and the results are wrong."""
    return torch.backends.mkldnn.is_available() and torch.cpu._is_vnni_supported()


def use_integers(network: nn.Module) -> dict[str, IntegerConv]:
    """Replaces the convolutions in which the time goes, and returns their stand-ins by name."""
    for module in list(network.modules()):
        for name, conv in list(module.named_children()):
            if (
                isinstance(conv, nn.Conv2d)
                and conv.in_channels >= MIN_CHANNELS
                and conv.kernel_size != (1, 1)
            ):
                setattr(module, name, IntegerConv(conv))
    return {name: one for name, one in network.named_modules() if isinstance(one, IntegerConv)}
