"""Between the tracker's boxes and the refiner's poses."""

from collections.abc import Sequence

import numpy as np
import torch

from ttacope_core.refinement.actions import Poses
from ttacope_core.tracking.box import CENTRE, pose_of


def poses_of(boxes: Sequence[np.ndarray]) -> Poses:
    rotations = np.array([pose_of(box, False)[0] for box in boxes])
    return Poses(torch.tensor(rotations).float(), torch.tensor(np.array(boxes)[:, CENTRE]).float())


def box_at(pose: Poses, size: np.ndarray) -> np.ndarray:
    """Of one pose, on the CPU."""
    left, _, right = np.linalg.svd(pose.rotation[0].double().numpy())  # steps add rounding errors
    x, _, z = (left @ right).T
    return np.array([pose.centre[0].numpy(), z, x, size])
