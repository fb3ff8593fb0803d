"""Draws shapes into small cameras that face them, all at once and without leaving the device."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ttacope_core.compute.batch import Batch
from ttacope_core.refinement.surfels import POSITION, SURFELS, Shapes

SIDE = 32
# Depth and surfel share one number in the z-buffer, which float32 must hold exactly.
LEVELS = 4096
EMPTY = float(LEVELS * SURFELS)
SHOWS_THROUGH = 0.08  # crop widths behind its neighbours, at which a pixel is a hole


@dataclass(frozen=True, eq=False)
class Rendered(Batch):
    surfels: Tensor  # (N, 10, SIDE**2) at each pixel, in the object's frame; 0 off the mask
    depth: Tensor  # (N, 1, SIDE**2) crop widths behind the centre; 0 off the mask
    mask: Tensor  # (N, 1, SIDE**2) 0 or 1


def render(shapes: Shapes, crop_from_object: Tensor, distance: Tensor) -> Rendered:
    """Each shape's centre is `distance` (N,) crop widths straight ahead."""
    x, y, z = (crop_from_object @ shapes.surfels[:, POSITION]).unbind(1)
    zoom = SIDE / (1 + z / distance[:, None]).clamp(min=0.1)
    # A border of one pixel takes whatever falls outside.
    column, row = ((along * zoom + (SIDE / 2 + 1)).clamp(0, SIDE + 1).floor() for along in (x, y))
    levels = ((z + 1) * (LEVELS / 2)).clamp(0, LEVELS - 1).floor()
    keys = levels * SURFELS + torch.arange(SURFELS, device=z.device)
    buffer = keys.new_full((len(keys), (SIDE + 2) ** 2), EMPTY)
    buffer.scatter_reduce_(1, (row * (SIDE + 2) + column).long(), keys, "amin")
    keys = _without_holes(buffer.view(-1, SIDE + 2, SIDE + 2)[:, 1:-1, 1:-1]).flatten(1)
    mask, levels = (keys < EMPTY).float()[:, None], (keys / SURFELS).floor()
    surfels = shapes.take((keys - levels * SURFELS).long())
    return Rendered(surfels * mask, (levels[:, None] * (2 / LEVELS) - 1) * mask, mask)


def _without_holes(keys: Tensor) -> Tensor:
    """A closing by 2x2 pixels, which fills the gaps between surfels and leaves the outline."""
    wide = F.pad(keys, (1, 1, 1, 1), value=EMPTY)
    for pick in (torch.minimum, torch.maximum):
        wide = pick(wide[:, 1:], wide[:, :-1])
        wide = pick(wide[..., 1:], wide[..., :-1])
    return torch.where(keys > wide + SHOWS_THROUGH * EMPTY / 2, wide, keys)
