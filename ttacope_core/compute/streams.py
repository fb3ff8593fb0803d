"""CUDA streams, which are handed on when their owner goes. On the CPU nothing here has any effect.

Every stream that has been used keeps cuBLAS workspaces and cached blocks for good, so a new one for
each reset would take more and more of the GPU's memory.
"""

import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch

R = TypeVar("R")

_spare: defaultdict[tuple[torch.device, bool], list[torch.cuda.Stream]] = defaultdict(list)


def leased_stream(owner: object, device: torch.device, urgent: bool) -> torch.cuda.Stream:
    """A stream that is `owner`'s for life. An urgent one's kernels go before the others'."""
    spare = _spare[device, urgent]
    try:
        stream = spare.pop()
    except IndexError:
        stream = torch.cuda.Stream(device, priority=-1 if urgent else 0)
    weakref.finalize(owner, spare.append, stream)
    return stream


class SideBySide:
    """Runs two functions at once on a GPU, which one small network leaves mostly idle."""

    def __init__(self, device: torch.device) -> None:
        self._stream = leased_stream(self, device, True) if device.type == "cuda" else None

    def __call__(self, first: Callable[[], R], second: Callable[[], R]) -> tuple[R, R]:
        if self._stream is None:
            return first(), second()
        main = torch.cuda.current_stream()
        self._stream.wait_stream(main)
        with torch.cuda.stream(self._stream):
            beside = second()
        result = first()
        main.wait_stream(self._stream)
        return result, beside


class SideStream:
    """A stream for background work, so that a frame's kernels do not queue behind it."""

    def __init__(self, device: torch.device) -> None:
        self._stream = leased_stream(self, device, False) if device.type == "cuda" else None
        self._queued = torch.cuda.Event() if device.type == "cuda" else None
        self.wait_for_caller()

    def wait_for_caller(self) -> None:
        """Puts this stream's later work after all that the calling thread has queued."""
        if self._queued is not None:
            self._queued.record()

    @contextmanager
    def entered(self) -> Iterator[None]:
        """The work queued inside has finished when this exits."""
        if self._stream is None or self._queued is None:
            yield
            return
        self._stream.wait_event(self._queued)
        try:
            with torch.cuda.stream(self._stream):
                yield
        finally:
            self._stream.synchronize()
