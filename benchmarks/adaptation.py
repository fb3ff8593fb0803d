"""Measure what adaptation gains under domain shifts, and what it costs where there is none.

    python benchmarks/adaptation.py OUTPUT [--device cuda] [--jobs 16] [--only shifted real]

Every run is a process of its own and writes its own file in OUTPUT. Runs whose file exists are
skipped, so the same command continues a benchmark that was stopped, and reports on it.
"""

import argparse
import json
import multiprocessing
import os
import sys
import time
from pathlib import Path
from typing import Any

from adaptation_faults import FAULTS
from adaptation_report import report

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from ttacope_core.synthesis.shifts import SHIFTS

EXPERIMENTS = ("shifted", "long_run", "moved", "real")
IN_HAND = "ho3d_mug_in_hand"
Job = tuple[argparse.Namespace, str, tuple[Any, ...]]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("output", type=Path)
    add("--device", choices=("cpu", "cuda"), default="cpu")
    add("--jobs", type=int, default=1, help="processes, of one thread each")
    add("--budget", type=float, help="seconds after which to stop and report what is finished")
    add("--only", nargs="+", choices=EXPERIMENTS, default=EXPERIMENTS)
    add("--shifts", nargs="+", choices=[*SHIFTS, *FAULTS], default=[*SHIFTS, *FAULTS])
    add("--methods", nargs="+", default=["anchored"], help="values of adaptation.method")
    add("--seeds", nargs="+", type=int, default=[1, 2, 3])
    add("--frames", type=int, default=2700, help="in each shifted stream")
    add("--fps", type=int, default=30, help="of the shifted streams")
    add("--long-frames", type=int, default=10000, help="in each long run")
    add("--size", nargs=2, type=int, default=[480, 640], metavar=("HEIGHT", "WIDTH"))
    add("--detect", action="store_true", help="use the segmenter's masks on synthetic streams")
    add("--no-odometry", action="store_true", help="withhold camera poses on shifted streams")
    add("--data", type=Path, default=os.environ.get("TTACOPE_TEST_DATA"), help="the real test data")
    add("--set", type=lambda x: x.split("=", 1), action="append", default=[], metavar="KEY=VALUE")
    return parser.parse_args()


def jobs_of(options: argparse.Namespace) -> list[Job]:
    sequences = (
        sorted(path.name for path in options.data.glob("sequences/*")) if options.data else []
    )
    arguments: dict[str, list[tuple[Any, ...]]] = {
        "shifted": [(seed, shift) for seed in options.seeds for shift in options.shifts],
        "long_run": [(seed,) for seed in options.seeds],
        "moved": [(seed,) for seed in options.seeds],
        "real": [(name, False) for name in sequences] + [(IN_HAND, True)] * (IN_HAND in sequences),
    }
    if "real" in options.only and not sequences:
        print("no real sequences: give --data or set TTACOPE_TEST_DATA", file=sys.stderr)
    jobs = [(options, name, one) for name in options.only for one in arguments[name]]
    return [job for job in jobs if not path_of(job).exists()]


def path_of(job: Job) -> Path:
    options, experiment, arguments = job
    return options.output / f"{'-'.join(map(str, [experiment, *arguments]))}.json"


def run(job: Job) -> str:
    import adaptation_runs

    (options, experiment, arguments), started = job, time.monotonic()
    result = getattr(adaptation_runs, experiment)(options, *arguments)
    record = {"experiment": experiment, "arguments": arguments, "options": vars(options), **result}
    partial = path_of(job).with_suffix(".partial")
    partial.write_text(json.dumps(record, default=str))
    partial.replace(path_of(job))
    return f"{path_of(job).stem}: {time.monotonic() - started:.0f} s"


def main() -> None:
    options, started = parse(), time.monotonic()
    options.output.mkdir(parents=True, exist_ok=True)
    for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ[name] = "1"
    jobs = jobs_of(options)
    with multiprocessing.get_context("spawn").Pool(options.jobs, maxtasksperchild=1) as pool:
        results = pool.imap_unordered(run, jobs)
        for done in range(len(jobs)):
            left = options.budget and max(started + options.budget - time.monotonic(), 0)
            try:
                print(results.next(left), file=sys.stderr, flush=True)
            except multiprocessing.TimeoutError:
                print(f"out of time, with {len(jobs) - done} runs unfinished", file=sys.stderr)
                break
    text = report(options.output)
    (options.output / "report.md").write_text(text, encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()
