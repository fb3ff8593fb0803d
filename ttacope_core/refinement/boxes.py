"""Between the tracker's boxes and the refiner's poses."""

import numpy as np
import torch

from ttacope_core.geometry.oriented_boxes import CENTRE, rotation_of
from ttacope_core.refinement.actions import Poses


def poses_of(boxes: np.ndarray) -> Poses:
    return Poses(*(torch.tensor(x).float() for x in (rotation_of(boxes), boxes[:, CENTRE])))


def box_at(pose: Poses, size: np.ndarray) -> np.ndarray:
    """Of one pose, on the CPU."""
    left, _, right = np.linalg.svd(pose.rotation[0].double().numpy())  # steps add rounding errors
    x, _, z = (left @ right).T
    return np.array([pose.centre[0].numpy(), z, x, size])
