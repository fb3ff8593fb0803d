"""One status on /diagnostics that says whether the node is working, and if not, why."""

import time
from collections import Counter, deque
from collections.abc import Mapping

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from ttacope_ros.health import Health

RATES = ("color", "depth", "paired", "processed")
TOTALS = ("processed", "dropped", "refused", "failed", "time_jumps")
RATE_WINDOW = 5  # reports


class Diagnostics:
    def __init__(self, node: Node, health: Health) -> None:
        self._node, self._health = node, health
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._history = deque([(time.monotonic(), Counter[str]())], maxlen=RATE_WINDOW)

    def publish(self, state: str, silence_timeout: float, model: Mapping[str, object]) -> None:
        level, message = self._verdict(state, silence_timeout)
        values = {"state": state, **self._flow(), **model}
        status = DiagnosticStatus(
            level=level,
            name=self._node.get_fully_qualified_name(),
            message=message,
            hardware_id=str(model.get("device", "")),
            values=[KeyValue(key=key, value=_text(value)) for key, value in values.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)

    def _verdict(self, state: str, silence_timeout: float) -> tuple[bytes, str]:
        problems = self._health.problems()
        if state != "active":
            return DiagnosticStatus.WARN, "; ".join([f"the node is {state}", *problems])
        idle = self._health.seconds_since("processed", "activated")
        if idle > silence_timeout:
            return DiagnosticStatus.ERROR, "; ".join([f"no output for {idle:.0f} s", *problems])
        if problems:
            return DiagnosticStatus.WARN, "; ".join(problems)
        if self._health.seconds_since("processed") > self._health.seconds_since("activated"):
            return DiagnosticStatus.WARN, "waiting for the first frame"
        return DiagnosticStatus.OK, "running"

    def _flow(self) -> dict[str, object]:
        now, counts = time.monotonic(), self._health.counts()
        then, before = self._history[0]
        self._history.append((now, counts))
        return {
            **{f"{name}_hz": (counts[name] - before[name]) / (now - then) for name in RATES},
            **{name: counts[name] for name in TOTALS},
            **{f"unpaired_{name}": counts[name] - counts["paired"] for name in ("color", "depth")},
            **self._health.medians(),
        }


def _text(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
