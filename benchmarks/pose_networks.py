"""Compare pose weights, however briefly trained, on the same unseen synthetic objects.

    python benchmarks/pose_networks.py WEIGHTS [WEIGHTS ...] [--objects N]

The masks are exact. NOCS error is in box diagonals; inliers are points within 0.05 of their label.
"""

import argparse
import itertools
import time

import torch

from ttacope_core.evaluation.tables import table
from ttacope_core.geometry.crops import crop_objects
from ttacope_core.geometry.images import Masks
from ttacope_core.networks.nocs import NocsNet, decode
from ttacope_core.networks.pose import PoseNet
from ttacope_core.synthesis.library import ShapeLibrary
from ttacope_core.synthesis.renderer import Renderer
from ttacope_core.synthesis.shapes.catalogue import TARGETS
from ttacope_core.training.examples import NOT_A_TARGET, Closeups
from ttacope_core.training.pose_labels import pose_labels
from ttacope_core.training.synthetic import REUSES, Synthetic

SEED, BATCH, MIN_PIXELS, RHO = "held out", 8, 500, 0.05


def unseen(count: int) -> Closeups:
    library = ShapeLibrary(SEED, 50, TARGETS)
    batches = Synthetic(library, Renderer(library, torch.device("cpu"), SEED, 150), 0).closeups(
        BATCH, SEED
    )
    kept: list[Closeups] = []
    for batch in itertools.islice(batches, 3, None, REUSES):  # each trace once
        has_depth = batch.measured & batch.visible & (batch.images.depth[:, 0] > 0)
        kept.append(
            batch[(batch.truth.label != NOT_A_TARGET) & (has_depth.sum((1, 2)) > MIN_PIXELS)]
        )
        if sum(map(len, kept)) >= count:
            break
    return Closeups.concatenate(kept)[:count]


@torch.no_grad()
def scores(network: NocsNet, objects: Closeups) -> list[str]:
    errors, seconds = [], 0.0
    for start in range(0, len(objects), BATCH):
        batch = objects[start : start + BATCH]
        height, width = batch.visible.shape[1:]
        boxes = torch.tensor([[0.0, 0.0, width, height]]).expand(len(batch), 4)
        masks = Masks(boxes, batch.visible.float())
        crops = crop_objects(batch.images, masks, batch.truth.label - 1, network.CROP_SIDE)
        labels, before = pose_labels(batch.truth, crops), time.process_time()
        logits = network(crops).logits
        seconds += time.process_time() - before
        errors.append((decode(logits) - labels.nocs).norm(dim=-1)[labels.in_box])
    error = torch.cat(errors)
    return [
        f"{sum(map(torch.numel, network.parameters())) / 1e6:.1f}",
        f"{1e3 * seconds / len(objects):.0f}",
        f"{error.median():.3f}",
        f"{100 * (error <= RHO).float().mean():.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("weights", nargs="+")
    parser.add_argument("--objects", type=int, default=120)
    options = parser.parse_args()
    objects = unseen(options.objects)
    rows = [(path, *scores(PoseNet.load(path), objects)) for path in options.weights]
    print(table([("", "M weights", "CPU ms an object", "median NOCS error", "inliers %"), *rows]))


if __name__ == "__main__":
    main()
