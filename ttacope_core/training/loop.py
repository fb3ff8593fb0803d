"""The training loop of every network."""

import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack
from threading import Event
from typing import Any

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
from ttacope_core.training.steps import Budget, take_step

LOG_SECONDS, SAVE_SECONDS = 10.0, 120.0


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
            losses = take_step(model, optimizer, batch, budget.MAX_GRADIENT)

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
