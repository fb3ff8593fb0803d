"""Measure the refiner beside holding the last pose and beside point-to-plane ICP.

    pip install open3d matplotlib torchrl
    python benchmarks/refinement.py OUTPUT [--data DIR] [--only PART ...] [--set KEY=VALUE ...]

DIR holds sequences/; without it only the synthetic sets run. Clips are rendered into OUTPUT once.
"""

import argparse
import os
import sys
from importlib import import_module
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from ttacope_core import Config
from ttacope_core.evaluation.tables import table

PARTS = ("convergence", "tracking", "pose_free", "default", "speed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("output", type=Path)
    add("--data", type=Path, default=os.environ.get("TTACOPE_TEST_DATA"))
    add("--only", nargs="+", choices=PARTS, default=PARTS)
    add("--cases", type=int, default=300, help="synthetic objects, for each starting error")
    add("--clips", type=int, default=36, help="of fast motion, a second each")
    add("--steps", type=int, default=500, help="of pose-free training")
    add("--set", type=lambda x: x.split("=", 1), action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    config = Config().updated({"adaptation.enabled": False, **dict(options.set)})
    for part in options.only:
        text = table(import_module(f"refinement_{part}").measure(options, config))
        (options.output / f"{part}.txt").write_text(text + "\n")
        print(f"{part}\n{text}\n", flush=True)


if __name__ == "__main__":
    main()
