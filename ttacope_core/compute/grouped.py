"""Runs a function over any number of objects, in groups of the sizes that suit the device."""

from collections import deque
from collections.abc import Callable, Hashable, Sequence
from itertools import product
from typing import Any, Generic, TypeVar

import torch

from ttacope_core.compute.batch import Batch
from ttacope_core.compute.graphs import CudaGraphFunction

R = TypeVar("R", bound=Batch)
# CUDA graphs are recorded for just these counts, and smaller groups are padded. A CPU goes by the
# small one, whose activations stay in its cache.
FEW, MANY = 8, 24


class GroupedFunction(Generic[R]):
    """`function(shared, rows, variant)` gives a batch with a row for each of `rows`."""

    def __init__(self, function: Callable[..., R], device: torch.device, graphs: bool) -> None:
        self.graph = CudaGraphFunction(function, device, graphs, urgent=True)
        self._recorded_for: deque[Hashable] = deque(maxlen=2)  # as many as there is room for

    def prepare(self, shared: Batch, rows: Batch, variants: Sequence[Hashable]) -> None:
        """Records ahead of need, so that neither more objects nor another variant stalls a call."""
        if not self.graph.enabled:
            return
        if (key := (shared.layout(), rows[:0].layout(), *variants)) not in self._recorded_for:
            for variant, count in product(variants, (MANY, FEW)):
                self.graph(shared, rows[:0].zero_padded(count), variant)
            self._recorded_for.append(key)

    def __call__(self, shared: Batch, rows: Batch, variant: Any) -> R:
        size = MANY if self.graph.enabled else FEW
        groups = [self._run(shared, rows[i : i + size], variant) for i in range(0, len(rows), size)]
        return groups[0].concatenate(groups)

    def _run(self, shared: Batch, group: Batch, variant: Any) -> R:
        if not self.graph.enabled:
            return self.graph(shared, group, variant)
        padded = group.zero_padded(FEW if len(group) <= FEW else MANY)
        return self.graph(shared, padded, variant)[: len(group)].map(torch.clone)
