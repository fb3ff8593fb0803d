"""Run the node over DDS for a long time, with faults and service calls, and judge it.

    scripts/with-ros.sh python benchmarks/soak.py [--minutes 30] [--input FOLDER]

Each round injects every fault, calls every service, then measures in calm. The first third of the
rounds is warm-up. It fails if the node ends or stops answering, if a service misreports, or if
lag or memory in the last third exceeds that of the middle third by more than is allowed.
"""

import argparse
import copy
import os
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from node_rig import TESTS, Camera, Fault, Rig, add_arguments, encoded, load_frames, streaming
from sensor_msgs.msg import CameraInfo
from std_srvs.srv import SetBool, Trigger
from ttacope.srv import LoadCheckpoint, SaveCheckpoint

from ttacope_core.frame import Frame

FAULT_SECONDS, CALM_SECONDS = 1.5, 15.0
ALLOWED_GROWTH = {"memory_mb": 0.05, "lag_ms": 0.25}  # lag varies with what else the machine does


@dataclass(frozen=True)
class Round:
    rate_hz: float
    lag_ms: float
    memory_mb: float


def faults(frame: Frame) -> dict[str, Fault]:
    K = np.diag([0.5, 0.5, 1]) @ frame.K
    small = encoded(Frame(frame.color[::2, ::2], frame.depth[::2, ::2], K))
    no_depth = encoded(replace(frame, depth=np.zeros_like(frame.depth)))
    cut_short = encoded(frame)
    cut_short[1].data = cut_short[1].data[:1000]
    return {
        "the camera stops": lambda parts: [],
        "depth stops": lambda parts: parts[:1],
        "the resolution changes": lambda parts: small,
        "depth is empty": lambda parts: no_depth,
        "depth is cut short": lambda parts: cut_short,
        "camera_info is all zeros": lambda parts: [*parts[:2], CameraInfo()],
    }


def out_of_memory(parts: list[Any]) -> list[Any]:
    parts = copy.deepcopy(parts)
    for message in parts:
        message.header.frame_id = "out_of_memory"
    return parts


def await_answer(rig: Rig, camera: Camera) -> None:
    now = time.monotonic()
    rig.until(lambda: camera.lags[-1][0] - camera.lags[-1][1] > now)


def inject_faults(rig: Rig, camera: Camera, frame: Frame) -> None:
    for fault in faults(frame).values():
        camera.fault = fault
        time.sleep(FAULT_SECONDS)
        camera.fault = None
        await_answer(rig, camera)

    camera.behind += 100 * 10**9  # as when a bag loops
    await_answer(rig, camera)

    # Lasting errors rightly end the node, so these come a few at a time.
    failed = rig.status()["failed"]

    def burst() -> None:
        few = iter(range(5))
        camera.fault = lambda parts: [] if next(few, None) is None else out_of_memory(parts)
        time.sleep(FAULT_SECONDS)
        camera.fault = None
        await_answer(rig, camera)

    while rig.status()["failed"] == failed:
        burst()


def call_services(rig: Rig, number: int) -> None:
    calls = [
        (True, SaveCheckpoint, "save", {"name": "soak", "overwrite": True}),
        (False, SaveCheckpoint, "save", {"name": "soak"}),
        (False, SaveCheckpoint, "save", {"name": "../soak"}),
        (False, LoadCheckpoint, "load", {"name": "absent"}),
        (True, Trigger, "reset", {}),
        (True, SetBool, "set_adaptation", {"data": False}),
        (True, LoadCheckpoint, "load", {"name": "soak"}),
        (True, SetBool, "set_adaptation", {"data": True}),
    ]
    for expected, kind, name, fields in calls:
        answer = rig.call(kind, name, **fields)
        if answer.success != expected:
            sys.exit(f"FAILED: ~/{name} {fields} answered {answer.success}: {answer.message}")
    if not rig.set({"filter.max_range": 3.0 + number % 2}).successful:
        sys.exit("FAILED: a parameter could not be set")
    if not (rig.transition("deactivate") and rig.transition("activate")):
        sys.exit("FAILED: the node could not be deactivated and activated")


def measure(rig: Rig, camera: Camera) -> Round:
    await_answer(rig, camera)
    start, pages = time.monotonic(), []
    while time.monotonic() < start + CALM_SECONDS:
        pages.append(int(Path(f"/proc/{rig.process.pid}/statm").read_text().split()[1]))
        time.sleep(0.25)
    lags = camera.lags_between(start, start + CALM_SECONDS)
    if not lags:
        sys.exit(f"FAILED: no answer for {CALM_SECONDS:g} s\n{rig.log}")
    memory = np.median(pages) * os.sysconf("SC_PAGE_SIZE") / 1e6
    return Round(len(lags) / CALM_SECONDS, float(np.median(lags)) * 1e3, float(memory))


def judge(rounds: list[Round]) -> bool:
    third, passed = len(rounds) // 3, True
    for quantity, allowed in ALLOWED_GROWTH.items():
        values = [getattr(result, quantity) for result in rounds]
        early, late = np.median(values[third:-third]), np.median(values[-third:])
        passed &= bool(late <= early * (1 + allowed))
        print(
            f"{quantity}: {early:.0f} after warm-up, {late:.0f} at the end "
            f"({late / early - 1:+.1%}; {allowed:+.0%} is allowed)"
        )
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_arguments(parser)
    parser.add_argument("--minutes", type=float, default=30)
    arguments = parser.parse_args()

    frames, rounds = load_frames(arguments.input), []
    with streaming(frames, arguments, TESTS / "faulty_node.py") as (rig, camera):
        start = time.monotonic()
        while len(rounds) < 3 or time.monotonic() < start + arguments.minutes * 60:
            inject_faults(rig, camera, frames[0])
            call_services(rig, len(rounds))
            rounds.append(result := measure(rig, camera))
            print(
                f"{(time.monotonic() - start) / 60:5.1f} min: {result.rate_hz:.1f} Hz, lag "
                f"{result.lag_ms:.0f} ms, {result.memory_mb:.0f} MB, {rig.status()['steps']} steps",
                flush=True,
            )
        status = rig.status()
        totals = ("processed", "dropped", "refused", "failed", "time_jumps", "rollbacks")
        print(f"sent {camera.sent},", ", ".join(f"{name} {status[name]}" for name in totals))
    if rig.process.returncode:
        sys.exit(f"FAILED: the node left with status {rig.process.returncode} on SIGINT")
    if not judge(rounds):
        sys.exit("FAILED")
    print("PASSED")


if __name__ == "__main__":
    main()
