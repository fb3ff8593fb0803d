"""Levels a label on the surface that its object rests on.

A network is often wrong about one object in the same way from every side, which neither the
ensemble nor fusion can see. The table under it is evidence that does not come from the network.
"""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ttacope_core.batch import Batch
from ttacope_core.geometry.crops import GAIN, Crops
from ttacope_core.geometry.shuffle import fixed_shuffle
from ttacope_core.geometry.solver import Similarity

STRIDE = 2  # of the crop's pixels
HYPOTHESES, JUDGES, REFITS = 96, 512, 4
THICKNESS, THICKNESS_PER_WIDTH = 0.002, 0.012  # metres either side of a plane
CONTACT = 0.08  # of the crop's width, between the plane and the object's lowest points
MIN_AREA = 0.08  # of the crop
MIN_SPREAD = 0.12  # of the crop's width: the plane's points must extend so far in both directions
MIN_TURN = math.radians(3.0)  # real depth cameras bend a table by about this much
TURN_PER_DOUBT, MAX_TURN = math.radians(80.0), math.radians(35.0)


@dataclass(frozen=True, eq=False)
class Support(Batch):
    normal: Tensor  # (N, 3) in the crop's camera, out of the surface
    found: Tensor  # (N,)


def find_support(crops: Crops, pose: Similarity, extents: Tensor) -> Support:
    """The largest plane in each crop that the object touches from above."""
    points, usable = _surroundings(crops)
    width = crops.width[:, None, None].double()
    thickness = THICKNESS + THICKNESS_PER_WIDTH * width
    # Noise is along the ray, so a plane m . p = 1 is fitted as the inverse depth m . ray.
    rays = F.pad(points, (0, 1), value=1.0) / points[..., 2:].clamp(min=1e-3)
    moments = (rays[..., :3, None] * rays[..., None, :]).flatten(-2)

    order = fixed_shuffle(points.shape[1], points.device)
    rank = usable.index_select(1, order).cumsum(1)
    wanted = torch.arange(JUDGES, device=points.device) % rank[:, -1:].clamp(min=1) + 1
    drawn = order[torch.searchsorted(rank, wanted).clamp(max=len(order) - 1)][..., None]
    triples = moments.take_along_dim(drawn[:, : HYPOTHESES * 3], 1).unflatten(1, (-1, 3))
    planes = _plane(triples.sum(2))
    votes = (_heights(planes, points.take_along_dim(drawn, 1)).abs() < thickness).sum(2)
    best = (votes * _touches(planes, crops, pose, extents)).argmax(1)
    plane = planes.take_along_dim(best[:, None, None], 1)
    for _ in range(REFITS):
        weights = (
            usable[:, None] * (1 - (_heights(plane, points) / (2 * thickness)) ** 2).relu() ** 2
        )
        plane = _plane(weights @ moments)

    area = weights[:, 0].mean(1)
    found = _touches(plane, crops, pose, extents)[:, 0] & (area > MIN_AREA)
    found &= _narrowest_spread(points / width, weights[:, 0]) > MIN_SPREAD
    return Support(-F.normalize(plane[:, 0], dim=1).float().nan_to_num(), found)


def levelled(
    pose: Similarity, crops: Crops, extents: Tensor, doubt: Tensor
) -> tuple[Similarity, Tensor]:
    """Stands or lays each pose on its support, and says which (N,) then rest on it.

    Some objects do lean, so a pose is turned only as far as `doubt` (N,), the share of its points
    that the source model cannot fit, makes an error of that size likely.
    """
    support = find_support(crops, pose, extents)
    axis, normal = pose.rotation[..., 2], support.normal
    upright = (axis * normal).sum(1, keepdim=True)
    standing, lying = normal * upright.sign(), F.normalize(axis - normal * upright, dim=1)
    target = torch.where(upright.abs() > 0.5**0.5, standing, lying)
    cosine = (axis * target).sum(1)
    rests = support.found & (cosine > (doubt * TURN_PER_DOUBT).clamp(max=MAX_TURN).cos())
    # The least turn from the axis to the target, about the points that the pose was fitted to.
    skew = target[:, :, None] * axis[:, None] - axis[:, :, None] * target[:, None]
    turn = skew + skew @ skew / (1 + cosine[:, None, None])
    arm = pose.translation - crops.cloud.median(1).values
    turned = Similarity(
        pose.rotation + turn @ pose.rotation,
        pose.translation + (turn @ arm[..., None])[..., 0],
        pose.scale,
    )
    return turned.where(rests & (cosine < math.cos(MIN_TURN)), pose), rests


def _surroundings(crops: Crops) -> tuple[Tensor, Tensor]:
    """Points (N, Q, 3) in metres, and which (N, Q) have depth and are clear of the mask."""
    image = crops.image[..., ::STRIDE, ::STRIDE]
    local = image[:, 3:6].flatten(2).mT * (crops.width / GAIN)[:, None, None]
    near_mask = F.max_pool2d(image[:, -1:], 5, 1, 2)[:, 0]
    usable = (image[:, -2] > 0.5) & (near_mask < 0.5)
    return (local + crops.cloud.median(1, keepdim=True).values).double(), usable.flatten(1)


def _plane(sums: Tensor) -> Tensor:
    """Solves the normal equations (..., 12) by Cramer's rule, which needs no synchronisation."""
    a, b, c, right = sums.unflatten(-1, (3, 4)).unbind(-1)
    adjugate = torch.stack([torch.linalg.cross(*pair) for pair in ((b, c), (c, a), (a, b))], -2)
    determinant = (adjugate[..., 0, :] * a).sum(-1, keepdim=True)
    return (adjugate * right[..., None, :]).sum(-1) / determinant.clamp(min=1e-30)


def _heights(planes: Tensor, points: Tensor) -> Tensor:
    """(N, K, Q) metres toward the camera."""
    return (1 - planes @ points.mT) / planes.norm(dim=-1, keepdim=True).clamp(min=1e-9)


def _touches(planes: Tensor, crops: Crops, pose: Similarity, extents: Tensor) -> Tensor:
    """(N, K): whether the object's box ends at the plane."""
    upright = (F.normalize(planes, dim=-1) * pose.rotation[:, None, :, 2]).sum(-1).abs()
    size = (extents * pose.scale[:, None])[:, None]
    flat = (1 - upright**2).relu().sqrt()
    least = (upright * size[..., 2] + flat * size[..., :2].amin(-1)) / 2
    most = (upright * size[..., 2] + flat * size[..., :2].amax(-1)) / 2
    centre = _heights(planes, pose.translation[:, None].double())[..., 0]
    slack = CONTACT * crops.width[:, None]
    return (centre > least - 2 * slack) & (centre < most + slack) & (centre > 0)


def _narrowest_spread(points: Tensor, weights: Tensor) -> Tensor:
    """About the smaller standard deviation of points in a plane."""
    weights = (weights / weights.sum(1, keepdim=True).clamp(min=1e-9))[..., None]
    centred = points - (points * weights).sum(1, keepdim=True)
    covariance = (centred * weights).mT @ centred
    trace = covariance.diagonal(dim1=1, dim2=2).sum(1)
    return (
        ((trace**2 - covariance.square().sum((1, 2))) / (2 * trace).clamp(min=1e-12)).relu().sqrt()
    )
