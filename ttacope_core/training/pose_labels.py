"""The frame that the pose network describes an object in, and the labels that follow from it."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ttacope_core.compute.batch import Batch
from ttacope_core.geometry.crops import Crops
from ttacope_core.geometry.solver import Similarity
from ttacope_core.geometry.symmetry import SYMMETRIES, handle_offset
from ttacope_core.training.examples import Truth

MARGIN = 0.06  # of the diagonal: noisy depth this far outside the box still counts as the object's


@dataclass(frozen=True, eq=False)
class PoseLabels(Batch):
    nocs: Tensor  # (B, P, 3) the observed, noisy points moved by the true pose
    in_box: Tensor  # (B, P)
    extents: Tensor  # (B, 3)
    yaw: Tensor  # (B, 2) as in Prediction


def facing_frame(axis: Tensor) -> Tensor:
    """The rotation (B, 3, 3) with this z axis that is nearest to facing the camera top first.

    Fixing the spin by the view direction would be undefined from straight above, which is common.
    This is undefined only from straight below.
    """
    x, y, z = axis.unbind(1)
    bend = x / (1 - z).clamp(min=1e-6)
    first = F.normalize(torch.stack([1 - x * bend, -y * bend, x], 1))
    return torch.stack([first, torch.linalg.cross(axis, first), axis], 2)


def pose_labels(truth: Truth, crops: Crops) -> PoseLabels:
    crop_from_camera = crops.camera_from_crop.mT
    true = crop_from_camera @ truth.rotation
    position = (crop_from_camera @ truth.position[..., None])[..., 0]
    axis, symmetry = true[..., 2], truth.symmetry[:, None, None]

    # A handle that cannot be seen is said to be behind the body, which stays where it is.
    away = F.normalize(F.pad(torch.ones_like(axis[:, :1]), (2, 0)) - axis * axis[:, 2:])
    behind = torch.stack([away, torch.linalg.cross(axis, away), axis], 2)
    hidden = symmetry == SYMMETRIES.index("unknown_yaw")
    overhang = handle_offset(truth.size)[:, None]
    moved = position + (away - true[..., 0]) * overhang * hidden[:, 0]
    rotation = torch.where(symmetry == SYMMETRIES.index("none"), true, facing_frame(axis))
    rotation = torch.where(hidden, behind, rotation)

    diagonal = truth.size.norm(dim=1)
    extents = truth.size / diagonal[:, None]
    own = Similarity(true, position, diagonal).to_nocs(crops.cloud)
    cos, sin = (rotation[..., :2] * true[..., :1]).sum(1).unbind(1)
    return PoseLabels(
        nocs=Similarity(rotation, moved, diagonal).to_nocs(crops.cloud),
        in_box=(own.abs() < extents[:, None] / 2 + MARGIN).all(2),
        extents=extents,
        yaw=torch.stack([cos * cos - sin * sin, 2 * cos * sin], 1),
    )
