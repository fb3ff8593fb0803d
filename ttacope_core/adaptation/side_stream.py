"""The learner's own CUDA stream, so that a frame's kernels do not queue behind a step's."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ttacope_core.compute.streams import leased_stream


class SideStream:
    """On the CPU it does nothing."""

    def __init__(self, device: torch.device) -> None:
        self._stream = leased_stream(self, device, False) if device.type == "cuda" else None
        self._queued = torch.cuda.Event() if device.type == "cuda" else None
        self.follow()

    def follow(self) -> None:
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
