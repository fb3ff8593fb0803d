"""Muon (Jordan et al., 2024) for the hidden layers. torch's own takes no convolutions."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ttacope_core.compute.devices import inference_dtype
from ttacope_core.training.steps import Budget

MOMENTUM, MIN_ROWS = 0.95, 32
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
ADAM_SIZE = 0.2  # the root mean square of a typical Adam step, so that both take one learning rate


@dataclass(frozen=True)
class MuonBudget(Budget):
    def optimizer(self, groups: list[dict[str, Any]]) -> torch.optim.Optimizer:
        return _Muon(groups, betas=self.BETAS, fused=True)


class _Muon(torch.optim.AdamW):
    """Leaves biases and output layers to Adam."""

    def __init__(self, groups: Iterable[dict[str, Any]], **settings: Any) -> None:
        super().__init__(groups, **settings)
        self._momenta: dict[Tensor, Tensor] = {}

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.ndim < 2 or len(weight) < MIN_ROWS or weight.grad is None:
                    continue
                gradient, weight.grad = weight.grad.nan_to_num(0, 0, 0), None
                momentum = self._momenta.setdefault(weight, torch.zeros_like(weight))
                momentum.lerp_(gradient, 1 - MOMENTUM)
                update = _orthogonal(gradient.lerp(momentum, MOMENTUM).flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                size = ADAM_SIZE * max(update.shape) ** 0.5
                weight.sub_(update.view(weight.shape), alpha=group["lr"] * size)
        super().step()


def _orthogonal(matrix: Tensor) -> Tensor:
    a, b, c = NEWTON_SCHULZ
    x = (matrix / matrix.norm().clamp(min=1e-12)).to(inference_dtype("auto", matrix.device))
    for _ in range(5):
        square = x @ x.T
        x = a * x + (b * square + c * square @ square) @ x
    return x.float()
