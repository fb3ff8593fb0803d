"""The 13 actions: a fixed step along or about each axis in either direction, or stop."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ttacope_core.compute.batch import Batch
from ttacope_core.geometry.crops import facing

TURN, SHIFT = math.radians(2.5), 0.004  # one step, in radians and metres
# Actions 0 to 5 go forward and 6 to 11 back: three turns, then three shifts.
ACTIONS, STOP = 13, 12


@dataclass(frozen=True, eq=False)
class Poses(Batch):
    rotation: Tensor  # (N, 3, 3) camera_from_object
    centre: Tensor  # (N, 3) metres in the camera's frame; the body's, where there is a handle

    @property
    def camera_from_crop(self) -> Tensor:
        """(N, 3, 3) of a camera turned to face each object."""
        return facing(self.centre)

    def moved(self, steps: Tensor) -> "Poses":
        """After (N, 6) steps: turns about the object's own axes, then shifts along the crop's.

        So a round object never needs one pair of turns, and depth is one pair of shifts.
        """
        shift = (self.camera_from_crop @ steps[:, 3:, None])[..., 0] * SHIFT
        return Poses(self.rotation @ rotation_by(steps[:, :3] * TURN), self.centre + shift)


def steps_of(actions: Tensor) -> Tensor:
    """(N, 6) for `Poses.moved`, from (N,) actions."""
    chosen = (actions[:, None] == torch.arange(STOP, device=actions.device)).float()
    return chosen[:, :6] - chosen[:, 6:]


def gains(steps: Tensor) -> Tensor:
    """(N, 13): how much nearer each action comes to a pose that is (N, 6) steps away.

    It is the fall in squared distance, scaled so that the best action gains about 1 from afar.
    """
    fall = F.pad(torch.cat([steps, -steps], 1) - 0.5, (0, 1))
    return fall / (1 + steps.abs().amax(1, keepdim=True))


def rotation_by(vectors: Tensor) -> Tensor:
    """(N, 3, 3) from rotation vectors (N, 3)."""
    angle = vectors.norm(dim=1).clamp(min=1e-8)[:, None, None]
    eye = torch.eye(3, device=vectors.device)
    cross = torch.linalg.cross(eye[None], vectors[:, None] / angle)
    return eye + angle.sin() * cross + (1 - angle.cos()) * (cross @ cross)
