"""Time the pipeline by stage and end to end, through Python and the command line.

    python benchmarks/speed.py [--device cuda] [--frames 300] [--only PART...]

The node's times come from node_latency.py.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path
from typing import Any

import numpy as np
import torch
from speed_baseline import Baseline

from ttacope_core import Config, Frame, Pipeline
from ttacope_core.evaluation.tables import table
from ttacope_core.sources.writers import write_bag, write_folder
from ttacope_core.synthesis import views
from ttacope_core.synthesis.clips import FPS, Rig, render_frame
from ttacope_core.synthesis.layout import Layout
from ttacope_core.synthesis.library import ShapeLibrary
from ttacope_core.synthesis.renderer import Renderer
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shifts import SHIFTS

CASES = [((480, 640), 6), ((480, 640), 1), ((480, 640), 20), ((720, 1280), 6), ((720, 1280), 20)]
PARTS = ("python", "baseline", "command", "memory")
VIEWS = 24
# The child reports its own peak, as the one that getrusage gives includes this process's.
COMMAND = """
import sys, ttacope_core.cli
code = ttacope_core.cli.main()
print(open("/proc/self/status").read())
sys.exit(code)
"""


def scene(size: tuple[int, int], count: int, device: torch.device) -> list[Frame]:
    """Objects in rows, so that all are in sight, from a camera that swings to and fro."""
    rng, library = Rng("speed"), ShapeLibrary("speed", 6)
    kinds = itertools.cycle(kind for kind in library.targets if kind.name != "laptop")
    layout, across = Layout(library, rng, 0.5), min(count, 5 if count > 6 else 3)
    for index in range(count):
        row, column = divmod(index, across)
        spot = (0.2 * (row - (count - 1) // across / 2), 0.2 * (column - (across - 1) / 2))
        layout.add_resting(next(kinds), "upright", spot)
    layout.add_room()
    renderer, rig = Renderer(library, device, 0, 64), Rig.draw(rng, size, "stereo", SHIFTS["none"])
    distance, swing = 1.35 if count > 6 else 0.9, np.linspace(-0.3, 0.3, VIEWS)
    poses = [views.orbit(np.zeros(3), distance, azimuth, 0.95) for azimuth in swing]
    frames = [
        render_frame(renderer, layout.placed, rig, pose, 0, i)[0] for i, pose in enumerate(poses)
    ]
    return frames + frames[-2:0:-1]


def stream(frames: list[Frame]) -> Iterator[Callable[[], Frame]]:
    """Frames still to be made from their arrays, as that is part of the caller's time."""
    arrays = [(frame, (frame.depth * 1000).round().astype(np.uint16)) for frame in frames]
    for index, (frame, depth) in enumerate(itertools.cycle(arrays)):
        yield partial(replace, frame, depth=depth, instances=None, stamp=index * 10**9 // FPS)


def milliseconds(action: Callable[[], Any]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1e3


def timed(
    owner: Any, name: str, device: torch.device, times: list[float] | None = None
) -> list[float]:
    """From now on, records how long each call of the method takes, its GPU work included."""
    method, times = getattr(owner, name), [] if times is None else times

    @wraps(method)
    def wrapper(*arguments: Any) -> Any:
        start = time.perf_counter()
        result = method(*arguments)
        if device.type == "cuda":
            torch.cuda.current_stream().synchronize()
        times.append((time.perf_counter() - start) * 1e3)
        return result

    setattr(owner, name, wrapper)
    return times


def python_row(frames: list[Frame], config: Config, count: int) -> dict[str, str]:
    device, pending = torch.device(config.device), stream(frames)

    def run(pipeline: Pipeline, calls: int) -> list[float]:
        return [milliseconds(lambda: pipeline.process(next(pending)())) for _ in range(calls)]

    if device.type == "cuda":
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    with Pipeline(config.updated({"adaptation.enabled": False}), background=True) as pipeline:
        run(pipeline, 3)
        row = {"found": len(pipeline.single_views), "one model": np.median(run(pipeline, count))}
        pipeline.configure(config)
        steps = timed(pipeline._adapter, "_step", device)
        deadline = time.monotonic() + 60
        while len(steps) < 12 and time.monotonic() < deadline:
            run(pipeline, 1)
        adapting = run(pipeline, count)
        row |= {"adapting, mean": np.mean(adapting), "p99": np.percentile(adapting, 99)}
        pipeline.configure(config.updated({"adaptation.enabled": False}))
        pipeline._worker.close()
        row |= {"step": np.median(steps), "both models": np.median(run(pipeline, count))}
        stages = {
            "segment": timed(pipeline._estimator._segmenter, "segment", device),
            "poses": timed(pipeline._estimator, "_sight", device),
            "track": timed(pipeline._tracker, "update", device),
        }
        for name in ("predict", "find_roll", "associate", "publish"):
            timed(pipeline._tracker, name, device, stages["track"])
        run(pipeline, calls := count // 3 + 1)
        row |= {name: np.sum(times) / calls for name, times in stages.items()}
        if error := pipeline.status().last_error:
            raise RuntimeError(error)
    if device.type == "cuda":
        row["peak MB"] = round(torch.cuda.max_memory_reserved() / 1e6)
    return {name: f"{x:.1f}" if isinstance(x, float) else str(x) for name, x in row.items()}


def run_command(path: Path, device: str) -> int:
    """Returns the peak resident memory of `ttacope run`, in bytes."""
    arguments = ["run", str(path), "--device", device, "--output", f"{path}.jsonl"]
    command = [sys.executable, "-c", COMMAND, *arguments]
    status = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return int(status.split("VmHWM:")[1].split()[0]) * 1024


def memory_row(frames: list[Frame], device: str, count: int) -> dict[str, str]:
    row = {}
    for length in (count, 10 * count):
        with tempfile.TemporaryDirectory() as name:
            clip = ((make(), []) for make in itertools.islice(stream(frames), length))
            write_bag(bag := Path(name, "bag"), clip)
            row[f"MB for {length} frames"] = f"{run_command(bag, device) / 1e6:.0f}"
    return row


def command_row(frames: list[Frame], device: str, count: int) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as name:
        seconds = []
        for length in (1, count + 1):
            folder = Path(name, str(length))
            write_folder(
                folder, ((make(), []) for make in itertools.islice(stream(frames), length))
            )
            seconds.append(milliseconds(partial(run_command, folder, device)) / 1e3)
    return {"start s": f"{seconds[0]:.1f}", "command": f"{np.diff(seconds)[0] / count * 1e3:.1f}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--device", choices=("cpu", "cuda"), default="cpu")
    add("--frames", type=int, default=300, help="timed in each measurement")
    add("--only", nargs="+", choices=PARTS, default=PARTS)
    add("--cases", type=int, default=len(CASES), help="how many, the commonest first")
    options = parser.parse_args()
    device, rows = torch.device(options.device), []
    for size, count in CASES[: options.cases]:
        frames = scene(size, count, device)
        row = {"image": f"{size[1]}x{size[0]}", "objects": str(count)}
        if "python" in options.only:
            row |= python_row(frames, Config(device=options.device), options.frames)
        if "baseline" in options.only:
            baseline, calls = Baseline(device), 12 if device.type == "cuda" else 3
            times = [milliseconds(partial(baseline.process, frame)) for frame in frames[:calls]]
            row["baseline"] = f"{np.median(times[1:]):.1f}"
            del baseline
        if "command" in options.only and not rows:
            row |= command_row(frames, options.device, options.frames)
        if "memory" in options.only and not rows:
            row |= memory_row(frames, options.device, options.frames)
        rows.append(row)
        print(row, file=sys.stderr, flush=True)
    print("Milliseconds, and medians, unless named otherwise.")
    print(table([tuple(rows[0]), *(tuple(row.get(key, "") for key in rows[0]) for row in rows)]))


if __name__ == "__main__":
    main()
