"""The thread that takes the newest capture, so that lag cannot build up behind a slow frame."""

import threading
import time
import traceback
from collections.abc import Callable

from ttacope_core.errors import InputError
from ttacope_ros.health import Health
from ttacope_ros.intake import Capture

MAX_FAILURES_IN_A_ROW = 10


class Worker:
    """Bad input is refused for as long as it comes. Other errors end the worker if they persist."""

    def __init__(
        self, handle: Callable[[Capture], None], health: Health, log: Callable[[str], object]
    ) -> None:
        self.fatal_error = ""
        self._handle, self._health, self._log = handle, health, log
        self._changed = threading.Condition()
        self._waiting: Capture | None = None
        self._closing = False
        self._failures = 0
        self._thread = threading.Thread(target=self._run, name="ttacope-frames", daemon=True)
        self._thread.start()

    def submit(self, capture: Capture) -> None:
        with self._changed:
            if self._waiting is not None:
                self._health.count("dropped")
            self._waiting = capture
            self._changed.notify()

    def close(self) -> None:
        """Return once the frame in hand is finished."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while not self.fatal_error and (capture := self._next()):
            try:
                self._handle(capture)
            except InputError as error:
                self._health.count("refused")
                self._health.warn(f"frame refused: {error}")
            except Exception as error:
                self._failed(f"{type(error).__name__}: {error}")
            else:
                self._failures = 0
                self._health.count("processed")
                self._health.measure("latency_ms", (time.monotonic() - capture.paired_at) * 1e3)

    def _next(self) -> Capture | None:
        with self._changed:
            self._changed.wait_for(lambda: self._closing or self._waiting is not None)
            capture, self._waiting = self._waiting, None
            return None if self._closing else capture

    def _failed(self, reason: str) -> None:
        self._failures += 1
        self._health.count("failed")
        self._health.warn(f"frame failed: {reason}")
        if self._failures == 1:
            self._log(traceback.format_exc())
        if self._failures == MAX_FAILURES_IN_A_ROW:
            self.fatal_error = f"{self._failures} frames in a row failed, the last with {reason}"
