"""What the policy sees: the observed and the rendered crop, and how they differ in space."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ttacope_core.compute.batch import Batch
from ttacope_core.geometry.crops import (
    cross_channels,
    normalized_color,
    sample_masks,
    unit_channels,
)
from ttacope_core.geometry.images import Images, Masks, cell_centres, grid_of, sample
from ttacope_core.refinement.actions import Poses
from ttacope_core.refinement.rendering import SIDE, render
from ttacope_core.refinement.surfels import COLOR, MEASURED, NORMAL, POSITION, Shapes

CHANNELS, FACTS = 32, 15
REACH = 1.0  # crop widths before and behind the centre, past which depth is not the object's


@dataclass(frozen=True, eq=False)
class Observation(Batch):
    """Vectors are in the object's frame and in crop widths, for each of P = SIDE**2 pixels."""

    image: Tensor  # (N, CHANNELS, SIDE, SIDE)
    facts: Tensor  # (N, FACTS) about the shape and its pose
    points: Tensor  # (N, 3, P) observed; where there is no depth in reach, rendered
    offsets: Tensor  # (N, 3, P) from the nearest surfel; 0 without depth in reach
    normals: Tensor  # (N, 3, P) of that surfel; 0 likewise
    crop_from_object: Tensor  # (N, 3, 3)
    width: Tensor  # (N,) metres
    spins: Tensor  # (N,)
    pixels: Tensor  # (N, SIDE, SIDE, 2) where the crop lies in the image
    rendered_mask: Tensor  # (N, P) 0 or 1
    behind: Tensor  # (N, P) observed less rendered depth; NaN unless there are both


def no_masks(count: int, device: torch.device) -> Masks:
    """For objects that the segmenter missed. An empty box tells the policy so."""
    return Masks(torch.zeros(count, 4, device=device), torch.zeros(count, 1, 1, device=device))


def mask_at(masks: Masks, pixels: Tensor) -> Tensor:
    """(N, 1, P) in 0..1."""
    return sample_masks(masks, pixels).flatten(2)


def observe(images: Images, masks: Masks, shapes: Shapes, poses: Poses) -> Observation:
    """`images` holds one image for all objects, or one for each."""
    camera_from_crop = poses.camera_from_crop
    crop_from_object = camera_from_crop.mT @ poses.rotation
    distance = (poses.centre.norm(dim=1) / shapes.width).clamp(min=0.1)
    rendered = render(shapes, crop_from_object, distance)

    steps = cell_centres(SIDE, distance.device) - 0.5
    plane = grid_of(steps, steps).flatten(0, 1).T.expand(len(shapes), -1, -1)
    distance = distance.view(-1, 1, 1)
    rays = camera_from_crop @ F.pad(plane / distance, (0, 0, 0, 1), value=1.0)
    pixels = images.project(rays.mT).unflatten(1, (SIDE, SIDE))
    color = sample(images.color, pixels, "bilinear").flatten(2)
    metres = sample(images.depth, pixels, "nearest").flatten(2)
    has_depth = (metres > 0).float()
    depth = metres / (rays[:, 2:].clamp(min=1e-4) * shapes.width.view(-1, 1, 1)) - distance
    near = has_depth * (depth.abs() < REACH)
    depth = depth.clamp(-REACH, REACH) * has_depth
    has_mask = (masks.boxes[:, 2] > masks.boxes[:, 0]).view(-1, 1, 1)

    along = torch.lerp(rendered.depth, depth, near)
    local = torch.cat([plane * (1 + along / distance), along], 1)
    points = crop_from_object.mT @ local
    nearest = shapes.nearest_to(points)
    offsets, normals = (points - nearest[:, POSITION]) * near, nearest[:, NORMAL] * near
    both = rendered.mask * has_depth
    behind = (depth - rendered.depth) * both
    channels = [
        normalized_color(color),
        depth * 2,
        has_depth,
        (mask_at(masks, pixels) * 2 - 1) * has_mask,
        _normals(local) * near,
        normalized_color(rendered.surfels[:, COLOR]) * rendered.mask,
        rendered.depth * 4,
        rendered.mask,
        rendered.surfels[:, MEASURED],
        _squashed(behind, 0.03),
        _squashed(behind, 0.2),
        _squashed((color - nearest[:, COLOR]).abs().sum(1, keepdim=True), 0.4),
        points * 4,
        _squashed(offsets, 0.08),
        _squashed((offsets * normals).sum(1, keepdim=True), 0.02),
        normals,
        nearest[:, MEASURED] * near,
        plane * 3,
        near,
    ]
    facts = [crop_from_object.flatten(1), shapes.reach * 4 - 1.5, shapes.width[:, None].log() + 1.5]
    return Observation(
        image=torch.cat(channels, 1).unflatten(2, (SIDE, SIDE)),
        facts=torch.cat([*facts, shapes.spins[:, None].float(), has_mask[:, 0].float()], 1),
        points=points,
        offsets=offsets,
        normals=normals,
        crop_from_object=crop_from_object,
        width=shapes.width,
        spins=shapes.spins,
        pixels=pixels,
        rendered_mask=rendered.mask[:, 0],
        behind=torch.where(both > 0, behind, torch.nan)[:, 0],
    )


def _squashed(values: Tensor, scale: float) -> Tensor:
    return 2 * values / (values.abs() + scale)


def _normals(points: Tensor) -> Tensor:
    image = points.unflatten(2, (SIDE, SIDE))
    across, down = (image.roll(-1, axis) - image.roll(1, axis) for axis in (3, 2))
    return unit_channels(cross_channels(across.flatten(2), down.flatten(2)))
