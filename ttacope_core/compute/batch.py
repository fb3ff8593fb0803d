"""Frozen dataclasses of tensors that share their first dimension."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from typing_extensions import Self


@dataclass(frozen=True, eq=False)
class Batch:
    """Base class: every field is a tensor, or another batch, with one row per item."""

    def values(self) -> list[Any]:
        return [getattr(self, field.name) for field in fields(self)]

    @classmethod
    def combine(cls, function: Callable[..., Tensor], *batches: Self) -> Self:
        """Calls `function` on each field's tensors, one from every batch."""
        columns = zip(*(batch.values() for batch in batches), strict=True)
        return cls(
            *(
                column[0].combine(function, *column)
                if isinstance(column[0], Batch)
                else function(*column)
                for column in columns
            )
        )

    @classmethod
    def concatenate(cls, batches: Sequence[Self]) -> Self:
        if len(batches) == 1:
            return batches[0]
        return cls.combine(lambda *tensors: torch.cat(tensors), *batches)

    def layout(self) -> tuple[Any, ...]:
        return tuple(x.layout() if isinstance(x, Batch) else x.shape for x in self.values())

    def map(self, function: Callable[[Tensor], Tensor]) -> Self:
        return self.combine(function, self)

    def where(self, chosen: Tensor, other: Self) -> Self:
        """This batch's rows where `chosen` (N,) is true, and `other`'s elsewhere."""
        return self.combine(
            lambda a, b: torch.where(chosen.view(-1, *[1] * (a.ndim - 1)), a, b), self, other
        )

    def select(self, rows: Tensor) -> Self:
        """As indexing, but ten times as fast on a CPU."""
        return self.map(lambda tensor: tensor.index_select(0, rows))

    def zero_padded(self, size: int) -> Self:
        return self.map(lambda x: F.pad(x, (0, 0) * (x.ndim - 1) + (0, size - len(x))))

    def cycled(self, size: int) -> Self:
        """The rows over and over, as padding for where zeros would be divided by."""
        return self.map(lambda x: x[torch.arange(size, device=x.device) % len(x)])

    def to(self, device: torch.device) -> Self:
        return self.map(lambda tensor: tensor.to(device))

    def on_host(self) -> Self:
        """Waits for the device once, however many tensors there are."""
        copied = self.map(lambda tensor: tensor.to("cpu", non_blocking=True))
        if self.values()[0].is_cuda:
            torch.cuda.current_stream().synchronize()
        return copied

    def __getitem__(self, rows: Tensor | slice | list[int]) -> Self:
        return self.map(lambda tensor: tensor[rows])

    def __len__(self) -> int:
        return len(self.values()[0])
