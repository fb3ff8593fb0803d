"""Similarity transforms from NOCS to depth points: Umeyama inside RANSAC, and Eq. 5's filter.

Shapes are fixed and nothing reads a value back, so the whole solver replays as a CUDA graph.
"""

from dataclasses import dataclass
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from ttacope_core.compute.batch import Batch
from ttacope_core.geometry.poses import BASIS
from ttacope_core.geometry.shuffle import fixed_shuffle

HYPOTHESES, SAMPLE = 64, 4  # with 40% outliers, one run in 7,000 draws no clean sample
REFITS, REFIT_SLACK = 3, 1.4
MIN_INLIERS = 8
MIN_SPREAD = 0.06  # RMS radius of the inliers, in NOCS; a whole object has about 0.3
MIN_FLATNESS = 0.003  # about the second variance over the first; zero on a line
MAX_SCALE_PER_RADIUS = 8.0  # a whole object's scale is about four of its cloud's median radii


@dataclass(frozen=True, eq=False)
class Similarity(Batch):
    """point = scale * rotation @ nocs + translation."""

    rotation: Tensor  # (..., 3, 3)
    translation: Tensor  # (..., 3) metres
    scale: Tensor  # (...) metres: the diagonal of the object's box

    def to_nocs(self, points: Tensor) -> Tensor:
        """Eq. 5's transformed depth, for points (..., P, 3)."""
        inverse = self.rotation / self.scale[..., None, None]
        return (points - self.translation[..., None, :]) @ inverse


@dataclass(frozen=True, eq=False)
class Fit(Batch):
    pose: Similarity
    inliers: Tensor  # (N, P) bool; all false where not valid
    residual: Tensor  # (N,) metres, RMS over the inliers
    valid: Tensor  # (N,) false for degenerate input, whose pose means nothing


def solve(nocs: Tensor, cloud: Tensor, rho: float = 0.05, usable: Tensor | None = None) -> Fit:
    """Fits `nocs` (N, P, 3) to `cloud` (N, P, 3), leaving out points that are not `usable` (N, P).

    Eq. 5 alone rewards a collapsed prediction, whose fitted scale grows until every point is within
    `rho`. So the scale that turns `rho` into metres is capped by the cloud's own size, and a fit
    whose inliers barely spread in NOCS is refused.
    """
    finite = (nocs + cloud).isfinite().all(-1)
    usable = finite if usable is None else usable & finite
    nocs, cloud = (torch.where(finite[..., None], points, 0.0) for points in (nocs, cloud))
    origin = cloud.median(1).values
    cloud = cloud - origin[:, None]
    max_scale = cloud.norm(dim=-1).median(1).values[:, None] * MAX_SCALE_PER_RADIUS
    moments = _moments(nocs, cloud)

    def distances(pose: Similarity, points: Tensor | slice = slice(None)) -> Tensor:
        """(N, K, P) for K poses per object."""
        apart = (pose.to_nocs(cloud[:, None, points]) - nocs[:, None, points]).norm(dim=-1)
        apart = apart * (pose.scale / max_scale.clamp(min=1e-9)).clamp(min=1)[..., None]
        return torch.where(usable[:, None, points], apart, 1e3)

    count = nocs.shape[1]
    drawn = fixed_shuffle(max(count, HYPOTHESES * SAMPLE), nocs.device)[: HYPOTHESES * SAMPLE]
    drawn = drawn % count
    guesses = _umeyama(moments[:, drawn].unflatten(1, (HYPOTHESES, SAMPLE)).sum(2))
    best = distances(guesses, drawn).clamp(max=rho).sum(2).argmin(1, keepdim=True)
    pose = guesses.map(lambda x: x.take_along_dim(best.view(-1, *[1] * (x.ndim - 1)), 1))
    for _ in range(REFITS):
        pose = _umeyama((distances(pose) <= rho * REFIT_SLACK).double() @ moments)

    inliers = distances(pose)[:, 0] <= rho
    valid = _well_spread((inliers[:, None].double() @ moments)[:, 0])
    inliers = inliers & valid[:, None]
    pose = pose.map(lambda x: x[:, 0])
    squared = (pose.to_nocs(cloud) - nocs).square().sum(-1)
    residual = ((squared * inliers).sum(1) / inliers.sum(1).clamp(min=1)).sqrt() * pose.scale
    pose = Similarity(pose.rotation, pose.translation + origin, pose.scale)
    return Fit(pose, inliers, residual, valid)


def _moments(nocs: Tensor, cloud: Tensor) -> Tensor:
    """(N, P, 28): [nocs, 1] x [nocs, cloud, 1]. Any subset's fit needs only their sum."""
    left, right = (
        F.pad(x.double(), (0, 1), value=1.0) for x in (nocs, torch.cat([nocs, cloud], 2))
    )
    return (left[..., :, None] * right[..., None, :]).flatten(-2)


def _statistics(sums: Tensor) -> tuple[Tensor, Tensor]:
    """The mean (..., 6) of [nocs, cloud], and the covariance (..., 3, 6) of nocs with both."""
    means = (sums / sums[..., -1:].clamp(min=1)).unflatten(-1, (4, 7))
    mean = means[..., 3, :6]
    return mean, means[..., :3, :6] - mean[..., :3, None] * mean[..., None, :]


def _trace(matrix: Tensor) -> Tensor:
    return matrix.diagonal(dim1=-2, dim2=-1).sum(-1)


def _umeyama(sums: Tensor) -> Similarity:
    mean, covariance = _statistics(sums)
    cross = covariance[..., 3:].mT
    rotation = nearest_rotation(cross)
    variance = _trace(covariance[..., :3]).clamp(min=1e-9)
    scale = ((rotation * cross).sum((-1, -2)) / variance).clamp(min=1e-4)
    translation = mean[..., 3:] - scale[..., None] * (rotation * mean[..., None, :3]).sum(-1)
    return Similarity(rotation.float(), translation.float(), scale.float())


def _well_spread(sums: Tensor) -> Tensor:
    covariance = _statistics(sums)[1][..., :3]
    variance = _trace(covariance)
    minors = (variance**2 - covariance.square().sum((-1, -2))) / 2
    enough = sums[..., -1] >= MIN_INLIERS
    return enough & (variance > MIN_SPREAD**2) & (minors > MIN_FLATNESS * variance**2)


def nearest_rotation(matrix: Tensor) -> Tensor:
    """The rotation R that maximises <R, matrix>, for float64 (..., 3, 3).

    This is Horn's quaternion form, solved by repeated squaring: torch's SVD synchronises with the
    host. The projector q q^T that the squaring converges to is linear in R, so q is never formed.
    """
    basis, identity = _quaternion_basis(matrix.device)
    # Scaled to norm 1/2, the form's eigenvalues lie within +-0.87: adding I makes them positive.
    form = F.normalize(matrix.flatten(-2), dim=-1, eps=1e-30) / 2 @ basis + identity
    power = form.unflatten(-1, (4, 4))
    for _ in range(2):
        power = torch.linalg.matrix_power(power, 128)
        power = power / _trace(power)[..., None, None]
    return (power.flatten(-2) @ basis.T).unflatten(-1, (3, 3))


@cache
def _quaternion_basis(device: torch.device) -> tuple[Tensor, Tensor]:
    return torch.from_numpy(BASIS).to(device), torch.eye(4, device=device).double().flatten()
