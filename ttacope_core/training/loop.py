"""The training loop of every network."""

import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from threading import Event
from typing import Any, ClassVar

import torch
from torch.nn.parallel import DistributedDataParallel
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from ttacope_core.compute.batch import Batch
from ttacope_core.errors import InputError
from ttacope_core.training.objective import Objective
from ttacope_core.training.ranks import Ranks
from ttacope_core.training.run_files import Progress, RunFiles
from ttacope_core.training.start import PER_CATEGORY

WARM_UP_STEPS, DECAY_SHARE = 60, 0.6
LOG_SECONDS, SAVE_SECONDS = 10.0, 120.0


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


def train(
    objective: Objective[Any, Any],
    batches: Iterator[Batch],
    budget: Budget,
    files: RunFiles,
    progress: Progress,
    ranks: Ranks,
) -> None:
    """Trains until the budget is spent, or until SIGINT or SIGTERM, and saves either way."""
    model: torch.nn.Module = objective
    if ranks.count > 1:
        model = DistributedDataParallel(objective)
    groups: dict[tuple[bool, bool], list[torch.Tensor]] = {}
    for name, parameter in objective.network.named_parameters():
        if parameter.requires_grad:
            key = (parameter.ndim > 1, name.split(".")[0] in PER_CATEGORY)
            groups.setdefault(key, []).append(parameter)
    optimizer = budget.optimizer(
        [
            {
                "params": parameters,
                "weight_decay": budget.WEIGHT_DECAY * decays,
                "gain": budget.CATEGORY_GAIN if per_category else 1,
            }
            for (decays, per_category), parameters in groups.items()
        ]
    )
    files.restore(objective.network, optimizer, progress.steps)

    with ExitStack() as stack:
        stop, first = _stop_on_signals(stack), ranks.rank == 0
        shape = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        bar = stack.enter_context(
            tqdm(
                None,
                files.kind,
                1.0,
                initial=min(budget.spent(progress), 1),
                bar_format=shape,
                disable=not first,
                mininterval=1,
            )
        )
        board = (
            stack.enter_context(SummaryWriter(str(files.folder / "tensorboard" / files.kind)))
            if first
            else None
        )
        stepped = logged = saved = 0.0
        while budget.spent(progress) < 1 and not ranks.agreed(stop.is_set()):
            batch = next(batches)
            for group in optimizer.param_groups:
                group["lr"] = budget.rate(progress) * group["gain"]
            losses = _step(model, optimizer, batch, budget.MAX_GRADIENT)

            # The first step compiles kernels, which is not charged to the budget.
            now = time.monotonic()
            progress.seconds += ranks.agreed(now - stepped if stepped else 0)
            progress.steps += 1
            progress.examples += len(batch) * ranks.count
            stepped, saved = now, saved or now
            if board and (now - logged > LOG_SECONDS or budget.spent(progress) >= 1):
                logged, values = now, {name: loss.item() for name, loss in losses.items()}
                for name, value in values.items():
                    board.add_scalar(f"loss/{name}", value, progress.steps)
                board.add_scalar("learning_rate", budget.rate(progress), progress.steps)
                bar.set_postfix({"examples": progress.examples, **values}, refresh=False)
                bar.update(min(budget.spent(progress), 1) - bar.n)
            if first and now - saved > SAVE_SECONDS:
                saved = now
                _save(objective, optimizer, files, progress)
        if first:
            _save(objective, optimizer, files, progress)
    if budget.spent(progress) < 1:
        raise KeyboardInterrupt


def _step(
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


def _save(
    objective: Objective[Any, Any],
    optimizer: torch.optim.Optimizer,
    files: RunFiles,
    progress: Progress,
) -> None:
    if not all(
        tensor.half().isfinite().all()
        for tensor in objective.state_dict().values()
        if tensor.is_floating_point()
    ):
        raise InputError(
            "training diverged, and the last good save was kept; lower --learning-rate"
        )
    files.save(objective.network, optimizer, progress)


def _stop_on_signals(stack: ExitStack) -> Event:
    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        stack.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
    return stop
