"""Box arithmetic over whole batches, in fixed shapes. Boxes are left, top, right, bottom."""

import torch
from torch import Tensor

MAX_LOG_GROWTH = 4.0
SUPPRESSION_ROUNDS = 3


def sides(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def area(boxes: Tensor) -> Tensor:
    width, height = sides(boxes).unbind(-1)
    return width * height


def box_iou(a: Tensor, b: Tensor) -> Tensor:
    """IoU (B, M, N) of boxes (B, M, 4) and (B, N, 4)."""
    a, b = a[:, :, None], b[:, None]
    shared = torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])
    width, height = shared.clamp(min=0).unbind(-1)
    return width * height / (area(a) + area(b) - width * height).clamp(min=1e-6)


def moved(boxes: Tensor, deltas: Tensor) -> Tensor:
    """Applies R-CNN's offsets: a shift in sides, and the logarithm of a growth."""
    middle = boxes[..., :2] + sides(boxes) * (deltas[..., :2] + 0.5)
    half = sides(boxes) * deltas[..., 2:].clamp(max=MAX_LOG_GROWTH).exp() / 2
    return torch.cat([middle - half, middle + half], -1)


def offsets(boxes: Tensor, targets: Tensor) -> Tensor:
    """The deltas for which `moved(boxes, deltas)` is `targets`."""
    shift = (targets[..., :2] + sides(targets) / 2 - boxes[..., :2]) / sides(boxes) - 0.5
    return torch.cat([shift, (sides(targets) / sides(boxes)).log()], -1)


def clipped(boxes: Tensor, height: int, width: int) -> Tensor:
    """Boxes inside the image, each at least a pixel wide and high."""
    left, top, right, bottom = boxes.unbind(-1)
    left, top = left.clamp(0, width - 1), top.clamp(0, height - 1)
    right, bottom = right.clamp(max=width), bottom.clamp(max=height)
    return torch.stack([left, top, right.maximum(left + 1), bottom.maximum(top + 1)], -1)


def pick(values: Tensor, rows: Tensor) -> Tensor:
    """(B, K, D) from values (B, N, D) at rows (B, K)."""
    return values.gather(1, rows[..., None].expand(-1, -1, values.shape[-1]))


def nms(boxes: Tensor, scores: Tensor, iou: float, count: int) -> tuple[Tensor, Tensor]:
    """Non-maximum suppression: the scores (B, count), zero for losers, and rows of the best boxes.

    Each round lets only the last round's survivors suppress, which converges on greedy NMS
    without its data-dependent loop.
    """
    scores, order = scores.sort(dim=1, descending=True, stable=True)
    boxes = pick(boxes, order)
    beats = (box_iou(boxes, boxes) > iou).triu(1)
    kept = ~beats.any(1)
    for _ in range(SUPPRESSION_ROUNDS - 1):
        kept = ~(beats & kept[..., None]).any(1)
    scores, rows = (scores * kept).topk(min(count, scores.shape[1]))
    return scores, order.gather(1, rows)
