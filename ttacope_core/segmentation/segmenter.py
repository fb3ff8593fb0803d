"""The objects worth a pose in one frame, from the Mask R-CNN or from the frame's own masks."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from ttacope_core.compute.batch import Batch
from ttacope_core.compute.graphs import CudaGraphFunction
from ttacope_core.compute.inference_copy import InferenceCopy
from ttacope_core.config import Config, FilterConfig
from ttacope_core.frame import Frame, Instances
from ttacope_core.geometry.images import Images, Masks
from ttacope_core.segmentation.following import Segmented
from ttacope_core.segmentation.given import given_masks
from ttacope_core.segmentation.inputs import input_channels, resized, working_size
from ttacope_core.segmentation.mask_rcnn import MaskRcnn
from ttacope_core.segmentation.stock import StockMaskRcnn

MAX_CANDIDATES = 64
MIN_SCORE = 0.05  # whatever the filter asks for; below it every proposal would pass


@dataclass(frozen=True, eq=False)
class Candidates(Batch):
    masks: Masks
    scores: Tensor  # (N,)
    probabilities: Tensor  # (N, C) over the pose network's categories
    given: Tensor  # (N,) whether the caller named it, in which case the name stands


class Segmenter:
    """Finds the masks and categories of the objects in a frame."""

    def __init__(self, config: Config, names: tuple[str, ...], device: torch.device) -> None:
        self._names, self._device = names, device
        self._last: tuple[FilterConfig, Candidates, Segmented] | None = None
        weights, self._stock = config.weights.segmenter, None
        if config.segmenter.kind == "torchvision":
            self._stock = StockMaskRcnn(weights, config.segmenter.classes, names, device)
            return
        # Not in 8 bits: their rounding shakes the boxes, and with them the poses.
        self._network = InferenceCopy(MaskRcnn.load(weights), device, config.precision).network
        same = [[float(own == name) for name in names] for own in self._network.spec.names]
        self._renaming = torch.tensor(same, device=device)
        self._find = CudaGraphFunction(self._find_in, device, True, urgent=True)

    def segment(
        self, frame: Frame, images: Images, wanted: FilterConfig, follow: bool = False
    ) -> tuple[Candidates, Tensor | int]:
        """Candidates, the best first, and how many of them count. Valid until the next call.

        With `follow`, a CPU carries on an earlier frame's masks for as long as they hold.
        """
        if frame.instances is not None:
            given = self._given(frame.instances, wanted)
            return given, len(given)
        if not follow or self._device.type != "cpu":
            return self._detect(frame, images, wanted)
        if self._last is not None:
            asked, found, segmented = self._last
            if asked == wanted and (masks := segmented.followed(frame, images)) is not None:
                return replace(found, masks=masks), len(found)
        found, count = self._detect(frame, images, wanted)
        found = found[: int(count)]
        latest = Segmented.of(frame, images, found.masks)
        self._last = None if latest is None else (wanted, found, latest)
        return found, count

    def _detect(
        self, frame: Frame, images: Images, wanted: FilterConfig
    ) -> tuple[Candidates, Tensor | int]:
        if self._stock is not None:
            masks, scores, category = self._stock.find(images, wanted.min_score, MAX_CANDIDATES)
            named = F.one_hot(category, len(self._names)).float()
            guessed = torch.zeros_like(scores, dtype=torch.bool)
            return Candidates(masks, scores, named, guessed), len(scores)
        least = max(wanted.min_score, MIN_SCORE)
        # A graph outlines every candidate; without one it pays to drop the poor ones first.
        found, scores = self._find(images, working_size(frame), 0 if self._find.enabled else least)
        return found, (scores > least).sum()

    def _find_in(
        self, images: Images, size: tuple[int, int], least: float
    ) -> tuple[Candidates, Tensor]:
        """Also the network's own scores, which fall from row to row."""
        pyramid = self._network(input_channels(resized(images, size)))
        found = self._network.detect(pyramid, size, MAX_CANDIDATES, trim=least > 0)
        if least:
            found = found[: max(int((found.scores > least).sum()), 1)]
        category = found.probabilities.argmax(1)
        maps = self._network.predict_masks(
            pyramid.atlas, found.boxes[None], category[None]
        ).sigmoid()
        height, width = images.depth.shape[2:]
        x, y = found.boxes[:, 0::2] * (width / size[1]), found.boxes[:, 1::2] * (height / size[0])
        probabilities = found.probabilities @ self._renaming
        candidates = Candidates(
            Masks(torch.stack([x, y], 2).flatten(1), maps),
            found.scores * probabilities.sum(1),
            probabilities,
            torch.zeros_like(found.scores, dtype=torch.bool),
        )
        return candidates, found.scores

    def _given(self, instances: Instances, wanted: FilterConfig) -> Candidates:
        names = list(filter(wanted.wants, self._names))
        known = [key for key, name in instances.categories.items() if name in names]
        known.sort(key=lambda key: -instances.scores.get(key, 1.0))
        ids, masks = given_masks(instances, known[:MAX_CANDIDATES])
        category = [self._names.index(instances.categories[key]) for key in ids]
        return Candidates(
            masks,
            torch.tensor([float(instances.scores.get(key, 1.0)) for key in ids]),
            F.one_hot(torch.tensor(category, dtype=torch.int64), len(self._names)).float(),
            torch.ones(len(ids), dtype=torch.bool),
        ).to(self._device)
