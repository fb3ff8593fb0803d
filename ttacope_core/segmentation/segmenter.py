"""The objects worth a pose in one frame, from the Mask R-CNN or from the frame's own masks."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ttacope_core.batch import Batch
from ttacope_core.config import Config, FilterConfig
from ttacope_core.frame import Frame, Instances
from ttacope_core.geometry.images import Images, Masks
from ttacope_core.segmentation.given import given_masks
from ttacope_core.segmentation.inputs import input_channels, resized, working_size
from ttacope_core.segmentation.mask_rcnn import MaskRcnn
from ttacope_core.segmentation.stock import StockMaskRcnn

MAX_CANDIDATES = 64


@dataclass(frozen=True, eq=False)
class Candidates(Batch):
    masks: Masks
    scores: Tensor  # (N,)
    probabilities: Tensor  # (N, C) over the pose network's categories
    given: Tensor  # (N,) whether the caller named it, in which case the name stands


class Segmenter:
    def __init__(self, config: Config, names: tuple[str, ...], device: torch.device) -> None:
        self._names, self._device = names, device
        weights, self._stock = config.weights.segmenter, None
        if config.segmenter.kind == "torchvision":
            self._stock = StockMaskRcnn(weights, config.segmenter.classes, names, device)
            return
        self._network = MaskRcnn.load(weights).to(device)
        same = [[float(own == name) for name in names] for own in self._network.spec.names]
        self._renaming = torch.tensor(same, device=device)

    def segment(self, frame: Frame, images: Images, wanted: FilterConfig) -> Candidates | None:
        if frame.instances is not None:
            return self._given(frame.instances, wanted)
        if self._stock is not None:
            masks, scores, category = self._stock.find(images, wanted.min_score, MAX_CANDIDATES)
            named = F.one_hot(category, len(self._names)).float()
            guessed = torch.zeros_like(scores, dtype=torch.bool)
            return Candidates(masks, scores, named, guessed) if len(scores) else None
        size = working_size(frame)
        pyramid = self._network(input_channels(resized(images, size)))
        found = self._network.detect(pyramid, size, MAX_CANDIDATES)
        count = int((found.scores > max(wanted.min_score, 0.05)).sum())
        if not count:
            return None
        found = found[:count]
        category = found.probabilities.argmax(1)
        maps = self._network.outline(pyramid.atlas, found.boxes[None], category[None]).sigmoid()
        height, width = frame.depth.shape
        x, y = found.boxes[:, 0::2] * (width / size[1]), found.boxes[:, 1::2] * (height / size[0])
        probabilities = found.probabilities @ self._renaming
        return Candidates(
            Masks(torch.stack([x, y], 2).flatten(1), maps),
            found.scores * probabilities.sum(1),
            probabilities,
            torch.zeros_like(found.scores, dtype=torch.bool),
        )

    def _given(self, instances: Instances, wanted: FilterConfig) -> Candidates | None:
        names = wanted.categories or self._names
        known = [key for key, name in instances.categories.items() if name in names]
        known.sort(key=lambda key: -instances.scores.get(key, 1.0))
        ids, masks = given_masks(instances, known[:MAX_CANDIDATES])
        if not ids:
            return None
        category = torch.tensor([self._names.index(instances.categories[key]) for key in ids])
        return Candidates(
            masks,
            torch.tensor([float(instances.scores.get(key, 1.0)) for key in ids]),
            F.one_hot(category, len(self._names)).float(),
            torch.ones(len(ids), dtype=torch.bool),
        ).to(self._device)
