"""What the node's threads count, time and complain of, for the log and /diagnostics."""

import re
import statistics
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable

SHOWN_SECONDS = 3.0
REPEAT_SECONDS = 30.0
SAMPLES = 30


class Health:
    def __init__(self, log: Callable[[str], object]) -> None:
        self._log = log
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter()
        self._counted_at: dict[str, float] = {}
        self._samples: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=SAMPLES))
        self._problems: dict[str, tuple[str, float]] = {}
        self._logged_at: dict[str, float] = {}

    def count(self, event: str) -> None:
        with self._lock:
            self._counts[event] += 1
            self._counted_at[event] = time.monotonic()

    def counts(self) -> Counter[str]:
        with self._lock:
            return self._counts.copy()

    def seconds_since(self, *events: str) -> float:
        """Since the latest of these events; infinite if none has happened."""
        with self._lock:
            return time.monotonic() - max(self._counted_at.get(e, -float("inf")) for e in events)

    def measure(self, quantity: str, value: float) -> None:
        with self._lock:
            self._samples[quantity].append(value)

    def medians(self) -> dict[str, float]:
        with self._lock:
            return {name: statistics.median(values) for name, values in self._samples.items()}

    def warn(self, problem: str) -> None:
        """Show a problem while it recurs. Each kind, whatever its numbers, is logged sparingly."""
        kind, now = re.sub(r"[-+.\d]+", "", problem), time.monotonic()
        with self._lock:
            self._problems[kind] = problem, now
            if now - self._logged_at.get(kind, -float("inf")) < REPEAT_SECONDS:
                return
            self._logged_at[kind] = now
        self._log(problem)

    def problems(self) -> list[str]:
        """Those of the last few seconds. Older ones are forgotten."""
        now = time.monotonic()
        with self._lock:
            self._problems = {k: p for k, p in self._problems.items() if now - p[1] < SHOWN_SECONDS}
            self._logged_at = {k: t for k, t in self._logged_at.items() if now - t < REPEAT_SECONDS}
            return [text for text, _ in self._problems.values()]
