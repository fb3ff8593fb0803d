"""What the segmenter sees: colour and depth cues at one focal length."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ttacope_core.frame import Frame
from ttacope_core.geometry.crops import normalized_color, unit_channels
from ttacope_core.geometry.images import Images

FOCAL = 380.0  # pixels; resizing to it makes an object's size in pixels depend on its range alone
STRIDE = 32
MIN_SIDE = 16


def working_size(frame: Frame, window: tuple[int, ...] | None = None) -> tuple[int, int]:
    """The height and width at which a frame or its window has the segmenter's focal length."""
    left, top, right, bottom = window or (0, 0, *frame.depth.shape[::-1])
    height, width = bottom - top, right - left
    return (
        max(round(height * FOCAL / frame.K[1, 1]), MIN_SIDE),
        max(round(width * FOCAL / frame.K[0, 0]), MIN_SIDE),
    )


def resized(images: Images, size: tuple[int, int]) -> Images:
    height, width = images.depth.shape[-2:]
    focal, centre = (
        torch.stack([x[:, 0] * (size[1] / width), x[:, 1] * (size[0] / height)], 1)
        for x in (images.focal, images.centre)
    )
    color = F.interpolate(images.color, size, mode="bilinear", antialias=True)
    return Images(color, F.interpolate(images.depth, size, mode="nearest-exact"), focal, centre)


def input_channels(images: Images) -> Tensor:
    """(B, 9, H, W), padded to the stride: colour, normals, relief, scale and has-depth."""
    depth = images.depth
    filled = torch.where(depth > 0, depth, _window_max(depth, 5))
    known = (filled > 0).float()
    pixels_per_metre = images.focal[:, 0, None, None, None] / filled.clamp(min=0.1)
    slopes = [(filled.roll(-1, d) - filled.roll(1, d)) * pixels_per_metre / 2 for d in (3, 2)]
    normals = unit_channels(torch.cat([*slopes, torch.ones_like(depth)], 1)) * known
    total, share = _window_mean(torch.cat([filled, known], 1)).chunk(2, 1)
    relief = ((filled - total / share.clamp(min=0.01)) * known * 25).tanh()
    scale = (pixels_per_metre / 350).log() * known
    color = normalized_color(images.color.contiguous())
    image = torch.cat([color, normals, relief, scale, depth.sign()], 1)
    return F.pad(image, (0, -image.shape[3] % STRIDE, 0, -image.shape[2] % STRIDE))


def _window_max(image: Tensor, side: int) -> Tensor:
    """Of values that are not negative. On a CPU this is several times faster than pooling."""
    return _windows(_windows(image, side, 3).amax(0), side, 2).amax(0)


def _window_mean(image: Tensor) -> Tensor:
    """Over 15 by 15 pixels, as five sums of three each way, with zeros outside the image."""
    image = F.pad(image, (7, 7, 7, 7))
    for axis in (3, 2):
        threes = image.unfold(axis, 3, 1).movedim(-1, 0).sum(0)
        image = threes.unfold(axis, 13, 1)[..., ::3].movedim(-1, 0).sum(0)
    return image / 15**2


def _windows(image: Tensor, side: int, axis: int) -> Tensor:
    """(side, ...): a view of the image at each offset along `axis`."""
    padded = F.pad(image, (0, 0) * (3 - axis) + (side // 2, side // 2))
    return padded.unfold(axis, side, 1).movedim(-1, 0)
