"""Carries the segmenter's masks into the next few frames by optical flow, on the CPU.

The flow only proposes. Depth must confirm that each mask still lies on the same surface, and that
nothing has come into the scene; otherwise the frame goes to the segmenter.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from ttacope_core.frame import Frame
from ttacope_core.geometry.images import Images, Masks, box_grid, sample

FOLLOW_NANOSECONDS = 200_000_000
FLOW_SIZE = (320, 240)
SAME_SURFACE, MIN_AGREEMENT = 0.025, 0.9  # of the depth; of a mask's cells
SCENE_CELLS, SCENE_SLACK = 64, 5  # along each side; cells across which parallax is allowed
NEARER, MAX_NEW_CELLS = 0.04, 4  # of the depth


@dataclass(frozen=True, eq=False)
class Segmented:
    """A frame that the segmenter saw. It shares no memory with the caller's arrays."""

    stamp: int
    camera: tuple[object, ...]
    grey: np.ndarray
    depth: Tensor  # (1, 1, H, W)
    masks: Masks

    @classmethod
    def of(cls, frame: Frame, images: Images, masks: Masks) -> "Segmented | None":
        if frame.stamp is None:
            return None
        return cls(frame.stamp, _camera(frame), _grey(frame), images.depth, masks)

    def followed(self, frame: Frame, images: Images) -> Masks | None:
        """The masks in a later frame, or None if they cannot be trusted there."""
        elapsed = -1 if frame.stamp is None else frame.stamp - self.stamp
        if not 0 < elapsed < FOLLOW_NANOSECONDS or _camera(frame) != self.camera:
            return None
        flow = _Flow(self.grey, frame)
        if _has_newcomer(self.depth, images.depth, flow):
            return None
        if not len(self.masks):
            return self.masks
        boxes, side = self.masks.boxes, self.masks.maps.shape[-1]
        cells, inside = box_grid(boxes, side), self.masks.maps[:, None] > 0.5
        before = _known(self.depth, cells).where(inside, torch.nan)

        shift = _median(flow.at(cells).where(inside, torch.nan))
        growth = _median(before / _known(images.depth, cells + shift[:, None, None]))
        middle = ((boxes[:, :2] + boxes[:, 2:]) / 2).repeat(1, 2)
        boxes = (boxes - middle) * growth + middle + shift.repeat(1, 2)
        if not boxes.isfinite().all():
            return None

        ratio = before / _known(images.depth, box_grid(boxes, side)) / growth[..., None, None]
        agreeing, compared = ((ratio - 1).abs() < SAME_SURFACE), ratio.isfinite()
        needed = torch.maximum(_count(compared) * MIN_AGREEMENT, _count(before.isfinite()) / 2)
        return Masks(boxes, self.masks.maps) if (_count(agreeing) >= needed).all() else None


class _Flow:
    """From an earlier image to a frame."""

    def __init__(self, earlier: np.ndarray, frame: Frame) -> None:
        method = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        method.setFinestScale(1)
        field = method.calc(earlier, _grey(frame), None)  # type: ignore[call-overload]
        self._field = torch.from_numpy(field).permute(2, 0, 1)[None]
        self._shrink = torch.tensor(FLOW_SIZE) / torch.tensor(frame.depth.shape[::-1])

    def at(self, pixels: Tensor) -> Tensor:
        """(N, 2, h, w) for (N, h, w, 2), both in the frame's pixels."""
        return sample(self._field, pixels * self._shrink, "nearest") / self._shrink.view(2, 1, 1)


def _has_newcomer(before: Tensor, now: Tensor, flow: _Flow) -> bool:
    """Whether something stands in front of what was there."""
    height, width = before.shape[2:]
    cells = box_grid(torch.tensor([[0.0, 0.0, width, height]]), SCENE_CELLS)
    # One shift for the whole image, as the flow on a bare table or a new object means nothing.
    before, now = _known(before, cells), _known(now, cells + _median(flow.at(cells)))
    now = now * _median(before / now).nan_to_num(1.0)
    around = np.ones((SCENE_SLACK, SCENE_SLACK), np.uint8)
    nearest = cv2.erode(before[0, 0].nan_to_num(1e6).numpy(), around)
    return int((now[0, 0].numpy() < nearest * (1 - NEARER)).sum()) > MAX_NEW_CELLS


def _camera(frame: Frame) -> tuple[object, ...]:
    return frame.frame_id, frame.depth.shape, frame.K.tolist()


def _grey(frame: Frame) -> np.ndarray:
    grey = cv2.cvtColor(frame.color, cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, FLOW_SIZE, interpolation=cv2.INTER_AREA)


def _known(depth: Tensor, pixels: Tensor) -> Tensor:
    """(N, 1, h, w), and NaN where there is no depth."""
    values = sample(depth, pixels, "nearest")
    return values.where(values > 0, torch.nan)


def _median(maps: Tensor) -> Tensor:
    return maps.flatten(2).nanmedian(2).values


def _count(cells: Tensor) -> Tensor:
    return cells.flatten(1).sum(1)
