"""Finds an object without a starting position: seeds vote for its centre through their actions."""

import numpy as np
import torch
from torch import Tensor

from ttacope_core.geometry.images import Images, sample
from ttacope_core.refinement.actions import Poses
from ttacope_core.refinement.episodes import Refiner
from ttacope_core.refinement.observation import no_masks
from ttacope_core.refinement.surfels import Shapes

RINGS, VOTERS = 3, 8  # 49 seeds, of which those that see most of the object vote
# In crop widths.
SEED_SPACING, DEPTH_RANGE, SURFACE_TO_CENTRE = 0.6, 1.5, 0.15
STRIDE, AGREEMENT = 0.1, 0.2
ACTIONS = 8


def vote(refiner: Refiner, images: Images, shape: Shapes, last: Poses) -> Poses:
    """One object's pose, turned as it `last` was, and within two crop widths of there."""

    def walk(seeds: Poses, limit: int) -> tuple[Poses, Tensor]:
        masks, shapes = no_masks(len(seeds), refiner.device), shape[[0] * len(seeds)]
        ended = refiner.refine(images, masks, shapes, seeds, limit, STRIDE)
        return ended.poses, ended.in_view

    seeds, in_view = walk(_seeds(images, shape.width, last), 1)
    voters, in_view = walk(seeds[in_view.topk(VOTERS).indices], ACTIONS)
    apart = (voters.centre[:, None] - voters.centre).norm(dim=2) / (AGREEMENT * shape.width)
    votes = (-apart.square() / 2).exp() * (in_view + 1e-6)
    votes = votes[votes.sum(1).argmax()]
    return Poses(last.rotation, (votes @ voters.centre / votes.sum())[None])


def _seeds(images: Images, width: Tensor, last: Poses) -> Poses:
    """One at random in each cell of a grid across the line of sight, on the surface seen there."""
    grid = np.indices((2 * RINGS + 1,) * 2).reshape(2, -1).T - RINGS
    cells = grid + np.random.RandomState(0).uniform(-0.3, 0.3, grid.shape)
    across = torch.tensor(cells, dtype=torch.float32, device=width.device) * SEED_SPACING * width
    centres = last.centre + across @ last.camera_from_crop[0, :, :2].T
    depth = centres[:, 2].clamp(min=0.05)
    seen = sample(images.depth, images.project(centres[None, None]), "nearest").flatten()
    is_near = (seen > 0) & ((seen - depth).abs() < DEPTH_RANGE * width)
    scale = torch.where(is_near, (seen + SURFACE_TO_CENTRE * width) / depth, 1.0)
    return Poses(last.rotation.expand(len(cells), 3, 3), centres * scale[:, None])
