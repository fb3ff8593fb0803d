"""Runs adaptation's work, at once or on a background thread, and keeps its failures in sight."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

_log = logging.getLogger(__name__)


class Worker:
    def __init__(self, background: bool) -> None:
        self.error = ""  # of the last step that was tried
        self._thread = ThreadPoolExecutor(1, "ttacope-adaptation") if background else None
        self._running: Future[None] | None = None
        self._rested_at = 0.0

    @property
    def idle(self) -> bool:
        """Whether work would start now. Nothing queues, so a slow step never builds a backlog."""
        return (not self._running or self._running.done()) and time.monotonic() >= self._rested_at

    def start(self, work: Callable[[], bool], max_duty: float) -> None:
        """`work` says whether it took a step. Run at once, its failure is also raised."""
        if self._thread is None:
            self._run(work)
        else:
            self._running = self._thread.submit(self._run_and_rest, work, max_duty)

    def close(self) -> None:
        if self._thread is not None:
            self._thread.shutdown()

    def _run(self, work: Callable[[], bool]) -> None:
        try:
            if work():
                self.error = ""
        except Exception as error:
            cause = " ".join(str(error).split())[:300]
            self.error = f"adaptation failed: {type(error).__name__}: {cause}"
            raise

    def _run_and_rest(self, work: Callable[[], bool], max_duty: float) -> None:
        was_failing, started = bool(self.error), time.monotonic()
        try:
            self._run(work)
        except Exception:
            if not was_failing:
                _log.exception("adaptation failed, and will be tried again")
        self._rested_at = started + (time.monotonic() - started) / max_duty
