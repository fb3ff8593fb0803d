"""The time of one action: rendering, cropping, the policy and the move."""

import argparse
import time
from collections.abc import Iterator

import numpy as np
import torch
from refinement_sets import pose, refiner_of, synthetic_cases

from ttacope_core import Config
from ttacope_core.geometry.images import Images
from ttacope_core.refinement.actions import Poses
from ttacope_core.refinement.episodes import Episodes
from ttacope_core.refinement.observation import no_masks
from ttacope_core.synthesis.clips import render_clip

WARM_UP, REPEATS = 10, 300


def measure(options: argparse.Namespace, config: Config) -> Iterator[list[str]]:
    refiner = refiner_of(config)
    device, (frame, labels) = refiner.device, next(render_clip(3, 1))
    images, shapes = Images.from_frame(frame, device), synthetic_cases("speed", 6, False)[0].shapes
    yield [f"{device.type}, {torch.get_num_threads()} threads", "median ms", "95th"]
    for count in (1, 6):
        poses = Poses.concatenate([pose(labels[row % len(labels)]) for row in range(count)])
        inputs = (
            no_masks(count, device),
            shapes[:count].to(device),
            Episodes.start(poses.to(device)),
        )
        seconds = []
        for _ in range(WARM_UP + REPEATS):
            start = time.perf_counter()
            refiner.act(images, *inputs).going.cpu()
            seconds.append(time.perf_counter() - start)
        yield [
            f"{count} objects",
            *(f"{x * 1000:.2f}" for x in np.percentile(seconds[WARM_UP:], (50, 95))),
        ]
