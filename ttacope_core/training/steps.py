"""A training step, and the learning rate over a run."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch

from ttacope_core.compute.batch import Batch
from ttacope_core.training.run_files import Progress

WARM_UP_STEPS, DECAY_SHARE = 60, 0.6


@dataclass(frozen=True)
class Budget:
    """Of the whole run, over all its resumptions; whichever ends first."""

    seconds: float
    steps: float
    learning_rate: float

    BETAS: ClassVar[tuple[float, float]] = (0.9, 0.98)
    WEIGHT_DECAY: ClassVar[float] = 0.03
    MAX_GRADIENT: ClassVar[float] = 1.5
    CATEGORY_GAIN: ClassVar[float] = 5.0  # on the rate of the layers that a new category starts in

    def spent(self, progress: Progress) -> float:
        return max(progress.seconds / self.seconds, progress.steps / self.steps)

    def rate(self, progress: Progress) -> float:
        warm_up = (progress.steps + 1) / min(WARM_UP_STEPS, self.steps / 10)
        return self.learning_rate * min(warm_up, 1, (1 - self.spent(progress)) / DECAY_SHARE)

    def optimizer(self, groups: list[dict[str, Any]]) -> torch.optim.Optimizer:
        return torch.optim.AdamW(groups, betas=self.BETAS, fused=True)


def take_step(
    model: torch.nn.Module, optimizer: torch.optim.Optimizer, batch: Batch, max_gradient: float
) -> dict[str, torch.Tensor]:
    losses: dict[str, torch.Tensor] = model(batch)
    optimizer.zero_grad()
    torch.stack(list(losses.values())).sum().backward()
    norm = torch.nn.utils.clip_grad_norm_(model.parameters(), max_gradient)
    # Fused optimisers skip the step where this is set, without the host having to look.
    optimizer.found_inf = (~norm.isfinite()).float()  # type: ignore[attr-defined]
    optimizer.step()
    return losses
