"""Makes batches in other processes, in an order that depends on the seed alone."""

import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from torch.utils.data import DataLoader, Dataset

from ttacope_core.errors import InputError
from ttacope_core.synthesis.rng import Rng

T = TypeVar("T")


class _Draws(Dataset[Any]):
    def __init__(self, make: Callable[[Rng], Any], seed: str) -> None:
        self._make, self._seed = make, seed

    def __getitem__(self, index: int) -> list[Any]:
        try:
            return [self._make(Rng(f"{self._seed} {index}"))]
        except InputError as error:  # the loader would bury its message in a traceback
            return [error]


def _detach(worker: int) -> None:
    """Ctrl-C and SIGTERM reach the whole process group; the trainer must get to save first."""
    os.setpgrp()


def endless(make: Callable[[Rng], T], seed: str, workers: int) -> Iterator[T]:
    draws = _Draws(make, seed)
    sampler = range(sys.maxsize)
    loader = DataLoader(
        draws, None, sampler=sampler, num_workers=workers, collate_fn=list, worker_init_fn=_detach
    )
    for (made,) in loader:
        if isinstance(made, InputError):
            raise made
        yield made
