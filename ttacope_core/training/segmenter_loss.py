"""Mask R-CNN's five losses, with targets assigned for the whole batch at once."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ttacope_core.geometry.images import box_grid, sample
from ttacope_core.segmentation import boxes as bx
from ttacope_core.segmentation.inputs import STRIDE, input_channels
from ttacope_core.segmentation.mask_rcnn import MASK_SIDE, MaskRcnn, Pyramid
from ttacope_core.training.augment import per_image, without_some_color
from ttacope_core.training.examples import NOT_A_TARGET, UNSURE, Scenes, boxes_and_areas
from ttacope_core.training.objective import Objective, weighted_mean

# In each image:
TARGETS, CLUTTER, PROPOSALS, MASKS, HARD_ANCHORS = 11, 8, 36, 5, 96


class SegmenterObjective(Objective[MaskRcnn, Scenes]):
    def forward(self, batch: Scenes) -> dict[str, Tensor]:
        inside = _unpadded(batch.ids)
        image = without_some_color(input_channels(batch.images), 0.1) * inside
        ids = batch.ids * inside[:, 0]
        boxes, areas = boxes_and_areas(ids, batch.labels.shape[1])
        shown, is_target = areas >= batch.min_pixels, batch.labels != NOT_A_TARGET
        columns = _some(is_target & (areas > 0), TARGETS)
        targets = bx.pick(boxes, columns)
        labels = (torch.where(shown, batch.labels, UNSURE) * (is_target & (areas > 0))).gather(
            1, columns
        )
        with self.mixed_precision():
            pyramid = self.network(image)

        size = (ids.shape[1], ids.shape[2])
        with torch.no_grad():
            clutter = bx.pick(boxes, _some(shown & ~is_target, CLUTTER))
            known = torch.cat([targets, clutter], 1)
            known = bx.moved(known, torch.randn_like(known) * per_image(known, 0.02, 0.14)[:, 0])
            regions = torch.cat(
                [bx.clipped(known, *size), self.network.propose(pyramid, size, PROPOSALS)[0]], 1
            )
            overlap, match = (
                bx.box_iou(targets, regions) * (labels != NOT_A_TARGET)[..., None]
            ).max(1)
            label = labels.gather(1, match) * (overlap > 0.4)
            label = torch.where((label > 0) & (overlap < 0.5), UNSURE, label)
            outlined = _some(label > 0, MASKS)
            mask_boxes, mask_label = bx.pick(regions, outlined), label.gather(1, outlined)
            masks = _true_masks(ids, mask_boxes, columns.gather(1, match.gather(1, outlined)))
        with self.mixed_precision():
            logits, deltas = self.network.classify(pyramid.atlas, regions)
            outlines = self.network.predict_masks(
                pyramid.atlas, mask_boxes, (mask_label - 1).clamp(min=0)
            )

        deltas = deltas.take_along_dim((label - 1).clamp(min=0)[..., None, None], 2)[:, :, 0]
        misplaced = (deltas - bx.offsets(regions, bx.pick(targets, match))).abs().sum(2)
        named = F.cross_entropy(logits.mT, label.clamp(min=0), reduction="none")
        outline = F.binary_cross_entropy_with_logits(outlines, masks, reduction="none").mean((1, 2))
        return {
            **self._anchor_losses(pyramid, targets, labels),
            "category": 3 * weighted_mean(named, label != UNSURE),
            "box": 1.5 * weighted_mean(misplaced, label > 0),
            "mask": 2 * weighted_mean(outline, mask_label.flatten() > 0),
        }

    def _anchor_losses(
        self, pyramid: Pyramid, targets: Tensor, labels: Tensor
    ) -> dict[str, Tensor]:
        anchors = self.network.anchors_of(pyramid)[None]
        overlaps = bx.box_iou(targets, anchors) * (labels != NOT_A_TARGET)[..., None]
        overlap, match = overlaps.max(1)
        # However thin or small a target is, the anchors that suit it best are its own.
        needed = (overlaps.amax(2) * 0.9).clamp(0.1, 0.5).gather(1, match)
        positive = (overlap >= needed) & (labels.gather(1, match) > 0)
        negative = (overlap < 0.3) & ~positive
        missed = (F.softplus(-pyramid.objectness) * positive).sum()
        imagined = (F.softplus(pyramid.objectness) * negative).topk(HARD_ANCHORS).values.sum()
        misplaced = (pyramid.deltas - bx.offsets(anchors, bx.pick(targets, match))).abs().sum(2)
        return {
            "objectness": (missed + imagined) / (positive.sum() + HARD_ANCHORS / 4 * len(targets)),
            "proposal": 0.7 * weighted_mean(misplaced, positive),
        }


def _some(wanted: Tensor, count: int) -> Tensor:
    """`count` random columns of each row, the wanted ones first."""
    return (wanted + torch.rand(wanted.shape, device=wanted.device)).topk(count).indices


def _unpadded(ids: Tensor) -> Tensor:
    """(B, 1, H, W), false on a random strip at the right and bottom, as real frames are padded."""
    rows, columns = (torch.arange(side, 0, -1, device=ids.device) for side in ids.shape[1:])
    return (rows[:, None] > per_image(ids, -8, STRIDE)) & (columns > per_image(ids, -8, STRIDE))


def _true_masks(ids: Tensor, boxes: Tensor, wanted: Tensor) -> Tensor:
    side = 2 * MASK_SIDE
    pixels = box_grid(boxes.flatten(0, 1), side).view(len(ids), -1, side, 2)
    seen = sample(ids[:, None].float(), pixels, "nearest").view(-1, side, side)
    return F.avg_pool2d((seen == wanted.view(-1, 1, 1)).float(), 2)
