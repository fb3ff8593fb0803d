"""Damage done to examples: a segmenter's faults to masks, and Eq. 1's 2D and 3D augmentation."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from ttacope_core.geometry.crops import Crops
from ttacope_core.geometry.images import Masks, box_grid, sample
from ttacope_core.segmentation import boxes as bx
from ttacope_core.training.examples import NOT_A_TARGET, Closeups, boxes_and_areas

SIDE = 56


def per_image(like: Tensor, low: float = 0.0, high: float = 1.0) -> Tensor:
    """A uniform draw (B, 1, 1, 1)."""
    return torch.empty(len(like), 1, 1, 1, device=like.device).uniform_(low, high)


def _blotches(like: Tensor, cells: int) -> Tensor:
    coarse = torch.randn(len(like), 1, cells, cells, device=like.device)
    return F.interpolate(coarse, SIDE, mode="bilinear")


def _softened(maps: Tensor, cells: int) -> Tensor:
    return F.interpolate(F.adaptive_avg_pool2d(maps, cells), SIDE, mode="bilinear")


def imperfect_masks(batch: Closeups) -> Masks:
    """Mostly as a segmenter gives them: coarse, a little off, with fingers in or a part missing."""
    tight = boxes_and_areas(batch.visible.long(), 2)[0][:, 1]
    is_clutter = (batch.truth.label == NOT_A_TARGET).view(-1, 1, 1, 1)
    exact = (per_image(tight) < 0.15) & ~is_clutter
    slip = torch.where(per_image(tight) < 0.12 + 0.3 * is_clutter, 0.16, 0.03) * ~exact
    boxes = bx.moved(tight, torch.randn_like(tight) * slip[:, 0, 0] * 0.7)
    layers = torch.stack([batch.visible, batch.others], 1).float()
    true, others = sample(layers, box_grid(boxes, SIDE), "bilinear").chunk(2, 1)

    greedy = per_image(true) < 0.2 + 0.4 * is_clutter
    maps = true.maximum(others * (greedy & (_blotches(true, 3) > per_image(true, -1, 0.5))))
    maps = maps * ((per_image(true) > 0.12) | (_blotches(true, 3) > -0.5))
    maps = torch.lerp(_softened(maps, 28), _softened(maps, 8), per_image(true) ** 2)
    edge = 4 * maps * (1 - maps)
    maps = maps + edge * (
        _blotches(true, 10) * per_image(true, 0, 0.25) + per_image(true, -0.2, 0.25)
    )
    return Masks(boxes, torch.where(exact, true, maps)[:, 0])


def without_some_color(image: Tensor, share: float) -> Tensor:
    """Blanks the colour of some images and greys others, so that depth alone must do."""
    color, draw = image[:, :3], per_image(image)
    color = torch.where(draw < 1.5 * share, color.mean(1, keepdim=True), color) * (draw > share)
    return torch.cat([color, image[:, 3:]], 1)


def disturbed(crops: Crops) -> Crops:
    """The same points under other colours (2D) and with jittered positions (3D)."""
    color, local, rest = crops.image.split([3, 3, 5], 1)
    gains = 1 + 0.25 * torch.randn_like(color[..., :1, :1])
    color = color * gains + per_image(color, -0.5, 0.5) + 0.1 * torch.randn_like(color)
    jitter = torch.randn_like(local) * per_image(local, 0, 0.04) * rest[:, 3:4]
    at_points = jitter.flatten(2).gather(2, crops.pixels[:, None].expand(-1, 3, -1)).mT
    image = torch.cat([color, local + jitter, rest], 1)
    return replace(crops, image=image, local=crops.local + at_points)
