"""What tuning to a depth camera gains on new scenes.

    python benchmarks/sensor_tuning.py [--seed 0] [--only FAULT ...]

A fixed camera without poses looks at one table. Recall is then frame by frame, with detected masks.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
from adaptation_faults import FAULTS

from ttacope_core import Config, Pipeline
from ttacope_core.evaluation import recall
from ttacope_core.synthesis.clips import FPS, render_clip

STARE, SCENES = 60, 40


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=FAULTS, default=FAULTS)
    options = parser.parse_args()
    ((table, _),) = render_clip(500 + options.seed, 1)
    clip = list(render_clip(600 + options.seed, SCENES, objects=8, scene_frames=1))
    alone, random = {"instances": None, "world_from_camera": None}, np.random.default_rng(0)
    for name in options.only:
        fault = FAULTS[name]
        frames = [replace(x, depth=fault(x.depth, random), stamp=None, **alone) for x, _ in clip]
        with Pipeline() as pipeline:
            start = time.monotonic()
            for step in range(STARE):
                depth, stamp = fault(table.depth, random), step * 10**9 // FPS
                pipeline.process(replace(table, depth=depth, stamp=stamp, **alone))
            print(f"{name}, {time.monotonic() - start:.0f} s: {pipeline.status().depth_camera}")
            pipeline.configure(Config().updated({"adaptation.enabled": False}))
            for model in ("tuned", "source"):
                scores = recall([labels for _, labels in clip], list(map(pipeline.process, frames)))
                print(f"  {model}:", *(f"{key} {x:.1f}" for key, x in scores.items()), flush=True)
                pipeline.reset()


if __name__ == "__main__":
    main()
