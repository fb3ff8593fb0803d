"""Estimates a keyframe on a thread of its own, so that the frames after it need not wait."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace

import numpy as np

from ttacope_core.estimation.estimator import Estimates
from ttacope_core.frame import Frame
from ttacope_core.tracking.snapshot import Snapshot

OFFLINE_SECONDS = 0.095  # that a keyframe is taken to need, where no clock may decide
SPARE = 1.5  # times a keyframe's time: with frames so far apart, each can be one
PATIENCE, MIN_PATIENCE = 4, 0.5  # times a keyframe's time, and seconds, after which frames wait


@dataclass(frozen=True, eq=False)
class Keyframe:
    """A frame whose whole image is segmented."""

    snapshot: Snapshot
    camera_from_scene: np.ndarray
    ids: np.ndarray  # of the tracks whose turn it is


class BackgroundKeyframes:
    """Live, estimates arrive when they are ready. Offline they arrive a fixed time late."""

    def __init__(self, is_live: bool) -> None:
        self._is_live, self.seconds = is_live, OFFLINE_SECONDS
        self._thread = ThreadPoolExecutor(1, "ttacope-keyframes")
        self._pending: tuple[Keyframe, Future[Estimates]] | None = None

    @property
    def is_busy(self) -> bool:
        return self._pending is not None

    def fits_in(self, gap: float) -> bool:
        """Whether there is time to estimate everything in frames that are `gap` seconds apart."""
        return gap > SPARE * self.seconds

    def timed(self, started: float) -> None:
        """Notes that everything was just estimated, from `started` by `time.monotonic`."""
        if self._is_live:
            self.seconds = time.monotonic() - started

    def start(self, keyframe: Keyframe, estimate: Callable[[Frame], Estimates]) -> None:
        frame = keyframe.snapshot.frame
        own = replace(frame, color=frame.color.copy())
        self._pending = keyframe, self._thread.submit(estimate, own)

    def take(self, stamp: int) -> tuple[Keyframe, Estimates] | None:
        """The estimates that arrive at the frame with this stamp."""
        if self._pending is None:
            return None
        keyframe, future = self._pending
        age = (stamp - (keyframe.snapshot.frame.stamp or 0)) / 1e9
        if self._is_live:
            is_due = future.done() or age > max(PATIENCE * self.seconds, MIN_PATIENCE)
        else:
            is_due = age >= self.seconds
        if not is_due:
            return None
        self._pending = None
        return keyframe, future.result()

    def discard(self) -> None:
        """Returns once the networks are no longer in use."""
        if self._pending is not None:
            wait([self._pending[1]])
            self._pending = None

    def close(self) -> None:
        self._thread.shutdown()
