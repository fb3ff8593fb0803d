"""What `ttacope train refiner --pose-free` makes of a bag that holds no masks and no labels."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from unittest.mock import patch

import torch
from refinement_sets import acting, converged, refiner_of, synthetic_cases

from ttacope_core import Config, cli
from ttacope_core.networks.pose import PoseNet
from ttacope_core.refinement.policy import Policy
from ttacope_core.sources.folder import LABELS_FILE
from ttacope_core.sources.writers import write_bag
from ttacope_core.synthesis.clips import render_clip
from ttacope_core.training.refiner import pose_free

STARTS = ((15, 0.025), (30, 0.05))


def measure(options: argparse.Namespace, config: Config) -> Iterator[list[str]]:
    bag, untrained = options.output / "unlabelled_bag", options.output / "untrained.safetensors"
    if not bag.exists():
        clip = render_clip(11, 40, scene_frames=1, held=True, size=(360, 480))
        write_bag(bag, ((replace(frame, instances=None), []) for frame, _ in clip))
        (bag / LABELS_FILE).unlink()
    torch.manual_seed(0)
    Policy(PoseNet.load().spec).save(untrained)

    def trained(name: str, init: str, reward_weight: float = pose_free.REWARD_WEIGHT) -> str:
        folder = options.output / name
        command = ["train", "refiner", "--pose-free", bag, "--init", init, "--output", folder]
        with patch.object(pose_free, "REWARD_WEIGHT", reward_weight):
            if cli.main([*map(str, command), "--steps", str(options.steps)]):
                raise SystemExit(1)
        return str(folder / "pose-free" / "refiner.safetensors")

    weights = {
        "Random weights": untrained,
        "  then the masks, without rewards": trained("no_rewards", "random", 0),
        "  then pose-free training": trained("from_random", "random"),
        "Shipped weights": config.weights.refiner,
        "  and pose-free training": trained("from_shipped", config.weights.refiner or "shipped"),
    }
    cases = synthetic_cases("test", options.cases, False)
    yield [
        "5°2cm / 10°2cm",
        *(f"from {degrees}°, {metres * 100:g} cm" for degrees, metres in STARTS),
    ]
    for name, path in weights.items():
        method = acting(refiner_of(config, path))
        rates = (converged(method, cases, True, *start) for start in STARTS)
        yield [name, *(f"{fine:.1f} / {coarse:.1f}" for fine, coarse, _ in rates)]
