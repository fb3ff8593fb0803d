"""How often the truth lies in the published covariance's 95% region, and what fusion gains.

    python benchmarks/covariance.py [--seeds 2] [--frames 30] [--only SHIFT ...]

Each shift gets its own scenes: a camera that swings at 6 Hz, with odometry and given masks.
"""

import argparse

import torch
from adaptation_faults import FAULTS
from adaptation_runs import calibration
from adaptation_streams import Streams

from ttacope_core import Config, Pipeline
from ttacope_core.evaluation import recall
from ttacope_core.evaluation.tables import table
from ttacope_core.synthesis.shifts import SHIFTS

NAMES = [*SHIFTS, *FAULTS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--seeds", type=int, default=2)
    add("--first-seed", type=int, default=0)
    add("--frames", type=int, default=30)
    add("--only", nargs="+", choices=NAMES, default=NAMES)
    options = parser.parse_args()
    rows = [("shift", "position", "tilt", "5°5cm, own", "published", "frames that doubt odometry")]
    with Pipeline(Config().updated({"adaptation.enabled": False})) as pipeline:
        for shift in options.only:
            labels, own, published, doubts = [], [], [], 0
            for seed in range(options.first_seed, options.first_seed + options.seeds):
                pipeline.forget_tracks()
                streams = Streams(seed * 100 + NAMES.index(shift), (240, 320), torch.device("cpu"))
                for frame, truth in streams.shifted(shift, options.frames, 6):
                    published.append(pipeline.process(frame))
                    own.append(pipeline.single_views)
                    labels.append(truth)
                    doubts += bool(pipeline.status().odometry_fault)
            within = calibration(labels, published)
            figures = [within[f"{name}_within_95"] for name in ("position", "tilt")]
            figures += [recall(labels, poses)["5deg5cm"] for poses in (own, published)]
            rows.append((shift, *(f"{x:.0f}" for x in figures), str(doubts)))
    print(table(rows))


if __name__ == "__main__":
    main()
