"""Pools each pixel's pull on the object into one rigid motion, by weighted least squares."""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from ttacope_core.geometry.crops import cross_channels
from ttacope_core.refinement.observation import Observation

DAMPING = (0.002, 0.02)  # of turns and shifts, against weights of about 1 a pixel
HELD = 1e4  # the damping of a turn that changes nothing


def rigid_motion(seen: Observation, flow: Tensor, weights: Tensor) -> Tensor:
    """The turn (radians) and shift (crop widths), as (N, 6) in the object's frame, that fits best.

    `flow` (N, 3, P) is how far each point is from its place on the object. `weights` (N, 4, P) are
    for its three components, and for the point's distance from the nearest surfel's plane.
    """
    levers, damping, spin = _constants(flow.device)
    points = F.pad(seen.points, (0, 0, 0, 1), value=1.0)
    products = (points[:, :, None] * points[:, None]).flatten(1, 2)
    moments = (weights[:, :3] @ products.mT).unflatten(2, (4, 4))
    stiffness = (levers @ moments @ levers.mT).sum(1)
    pull = (levers @ ((weights[:, :3] * flow) @ points.mT)[..., None]).sum(1)

    gaps = (seen.offsets * seen.normals).sum(1, keepdim=True)
    planes = torch.cat([cross_channels(seen.points, seen.normals), seen.normals, gaps], 1)
    system = torch.cat([stiffness + damping + spin * seen.spins.view(-1, 1, 1), pull], 2)
    return _solved(system + (planes[:, :6] * weights[:, 3:]) @ planes.mT)


@cache
def _constants(device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """First, for each axis, the (6, 4) map from a homogeneous point to its row of the Jacobian."""
    eye, levers = torch.eye(3), torch.zeros(3, 6, 4)
    levers[:, :3, :3] = torch.linalg.cross(eye[None], eye[:, None]).mT
    levers[:, 3:, 3] = eye
    damping = torch.tensor(DAMPING).repeat_interleave(3).diag()
    spin = torch.tensor([0, 0, HELD, 0, 0, 0]).diag()
    return levers.to(device), damping.to(device), spin.to(device)


def _solved(system: Tensor) -> Tensor:
    """Gauss-Jordan on positive definite (N, 6, 7); torch's solvers may read back from a GPU."""
    eye = torch.eye(6, device=system.device)
    for k in range(6):
        row = system[:, k : k + 1] / system[:, k : k + 1, k : k + 1].clamp(min=DAMPING[0] / 2)
        system = system - (system[:, :, k : k + 1] - eye[:, k : k + 1]) * row
    return system[:, :, 6]
