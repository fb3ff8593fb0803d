"""PFRL's three rewards, which compare the rendered mask with the observed one."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ttacope_core.compute.batch import Batch
from ttacope_core.refinement.observation import Observation, mask_at
from ttacope_core.refinement.rendering import SIDE
from ttacope_core.training.refiner.footage import Cutouts

# f(x) = x below the threshold and ALPHA x**2 - BETA x above it, where the two meet.
THRESHOLD, ALPHA = 0.5, 4.0
BETA = ALPHA * THRESHOLD - 1
GOAL_IOU = 0.7
IOU_WEIGHT, GOAL_WEIGHT, CENTRING_WEIGHT = 5.0, 0.1, 0.1
SAME_DEPTH = 0.06  # crop widths


@dataclass(frozen=True, eq=False)
class Overlap(Batch):
    iou: Tensor  # (N,)
    apart: Tensor  # (N,) pixels between the two masks' centres


def overlap(seen: Observation, cutouts: Cutouts) -> Overlap:
    """Where there is depth, a pixel is shared only as far as the two depths agree.

    PFRL has colour alone. Outlines hardly change with a step in depth or a tilt toward the camera.
    """
    rendered, pixels = seen.rendered_mask, seen.pixels
    observed = mask_at(cutouts.masks, pixels)[:, 0]
    agreement = (1 / (1 + (seen.behind / SAME_DEPTH) ** 2)).nan_to_num(1.0)
    # The observed mask may reach beyond the crop, so its area is taken from the image.
    (a, b), (c, d) = ((end - pixels[:, 0, 0]).T for end in (pixels[:, 0, -1], pixels[:, -1, 0]))
    area = cutouts.area * (SIDE - 1) ** 2 / (a * d - b * c).abs().clamp(min=1e-6)
    drawn, shared = rendered.sum(1), rendered * observed
    union = (drawn + area - shared.sum(1)).maximum(drawn).clamp(min=1)
    middle = (rendered[:, None] @ pixels.flatten(1, 2))[:, 0] / drawn.clamp(min=1)[:, None]
    return Overlap((shared * agreement).sum(1) / union, (middle - cutouts.middle).norm(dim=1))


def shaped(iou: Tensor) -> Tensor:
    return torch.where(iou < THRESHOLD, iou, ALPHA * iou**2 - BETA * iou)


def reward(before: Overlap, after: Overlap) -> Tensor:
    gain = shaped(after.iou) - shaped(before.iou)
    goal = (after.iou >= GOAL_IOU).float()
    centring = after.apart.clamp(min=1).rsqrt()
    return IOU_WEIGHT * gain + GOAL_WEIGHT * goal + CENTRING_WEIGHT * centring
