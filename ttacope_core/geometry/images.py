"""RGB-D images and instance masks as tensors."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ttacope_core.compute.batch import Batch
from ttacope_core.frame import Frame


@dataclass(frozen=True, eq=False)
class Images(Batch):
    color: Tensor  # (B, 3, H, W) RGB in 0..1
    depth: Tensor  # (B, 1, H, W) metres, 0 where missing
    focal: Tensor  # (B, 2) fx, fy in pixels
    centre: Tensor  # (B, 2) principal point; pixel (0, 0) covers [0, 1) x [0, 1)

    @classmethod
    def from_frame(cls, frame: Frame, device: torch.device) -> "Images":
        color = _uploaded(frame.color, torch.uint8, device).permute(2, 0, 1)[None] / 255
        depth = _uploaded(frame.depth, torch.float32, device)[None, None]
        # K counts from the first pixel's middle.
        lens = np.array([frame.K.diagonal()[:2], frame.K[:2, 2] + 0.5])
        focal, centre = _uploaded(lens, torch.float32, device)[:, None]
        return cls(color, depth, focal, centre)

    def project(self, points: Tensor) -> Tensor:
        """Pixel coordinates (N, ..., 2) of points (N, ..., 3); B is N, or 1 for a shared image."""
        shape = (-1, *[1] * (points.ndim - 2), 2)
        plane = points[..., :2] / points[..., 2:].clamp(min=1e-4)
        return plane * self.focal.view(shape) + self.centre.view(shape)


@dataclass(frozen=True, eq=False)
class Masks(Batch):
    """Each mask is a small map stretched over its box, so that none costs a whole image."""

    boxes: Tensor  # (N, 4) left, top, right, bottom, in pixels
    maps: Tensor  # (N, S, S) in 0..1; above a half is the object


def _uploaded(array: np.ndarray, dtype: torch.dtype, device: torch.device) -> Tensor:
    """A copy, through pinned memory so that the host need not wait for the transfer."""
    staged = torch.empty(array.shape, dtype=dtype, pin_memory=device.type == "cuda")
    staged.numpy()[...] = array
    return staged.to(device, non_blocking=True)


def sample(image: Tensor, pixels: Tensor, mode: str) -> Tensor:
    """Reads (N, C, h, w) from an image (N or 1, C, H, W) at (N, h, w, 2), with zeros outside."""
    height, width = image.shape[-2:]
    grid = torch.stack([pixels[..., 0] * (2 / width), pixels[..., 1] * (2 / height)], -1) - 1
    return F.grid_sample(image.expand(len(grid), -1, -1, -1), grid, mode, align_corners=False)


def cell_centres(count: int, device: torch.device) -> Tensor:
    """The middles of `count` equal cells of 0..1."""
    return torch.linspace(0.5 / count, 1 - 0.5 / count, count, device=device)


def grid_of(x: Tensor, y: Tensor) -> Tensor:
    """Every pair from (..., w) and (..., h), as (..., h, w, 2)."""
    return torch.stack(torch.broadcast_tensors(x[..., None, :], y[..., :, None]), -1)


def box_grid(boxes: Tensor, side: int) -> Tensor:
    """The (N, side, side, 2) pixel coordinates of the cells of each box."""
    steps = torch.lerp(boxes[:, :2, None], boxes[:, 2:, None], cell_centres(side, boxes.device))
    return grid_of(steps[:, 0], steps[:, 1])
