"""How far a pose is from the true one, as far as the object's symmetry lets that be told."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ttacope_core.geometry.symmetry import FREE_SPIN, SYMMETRIES
from ttacope_core.refinement.actions import SHIFT, TURN, Poses, rotation_by


def nearest_equal(truth: Poses, symmetry: Tensor, poses: Poses) -> Poses:
    """Of the poses that `symmetry` (N,) makes equal to `truth`, the nearest to `poses`."""
    turn = truth.rotation.mT @ poses.rotation
    spin = torch.atan2(turn[:, 1, 0] - turn[:, 0, 1], turn[:, 0, 0] + turn[:, 1, 1])
    halves = (spin / torch.pi).round() * torch.pi * (symmetry == SYMMETRIES.index("half_turn"))
    spin = torch.where(spins_freely(symmetry), spin, halves)
    return Poses(truth.rotation @ rotation_by(F.pad(spin[:, None], (2, 0))), truth.centre)


def spins_freely(symmetry: Tensor) -> Tensor:
    return torch.stack([symmetry == SYMMETRIES.index(name) for name in FREE_SPIN]).any(0)


def steps_between(poses: Poses, goal: Poses) -> Tensor:
    """(N, 6), such that `poses.moved(steps)` is `goal`."""
    turn = poses.rotation.mT @ goal.rotation
    skew = turn - turn.mT
    axis = torch.stack([skew[:, 2, 1], skew[:, 0, 2], skew[:, 1, 0]], 1)
    angle = torch.atan2(axis.norm(dim=1), turn.diagonal(dim1=1, dim2=2).sum(1) - 1)
    shift = ((goal.centre - poses.centre)[:, None] @ poses.camera_from_crop)[:, 0]
    return torch.cat([F.normalize(axis) * angle[:, None] / TURN, shift / SHIFT], 1)


def errors(poses: Poses, truth: Poses, symmetry: Tensor) -> tuple[Tensor, Tensor]:
    """Degrees and metres."""
    steps = steps_between(poses, nearest_equal(truth, symmetry, poses))
    return (steps[:, :3].norm(dim=1) * TURN).rad2deg(), steps[:, 3:].norm(dim=1) * SHIFT


def displaced(poses: Poses, degrees: Tensor, metres: Tensor, spins: Tensor) -> Poses:
    """Turned and shifted this far, at random. Where it `spins` (N,), the whole turn is a tilt."""
    turn, shift = torch.randn(2, len(poses), 3, device=degrees.device)
    turn[:, 2] *= ~spins
    turn = F.normalize(turn) * degrees.deg2rad()[:, None] / TURN
    return poses.moved(torch.cat([turn, F.normalize(shift) * metres[:, None] / SHIFT], 1))
