"""The paper's pipeline written the ordinary way, to be timed beside ours.

A stock ResNet-50 Mask R-CNN, two PSPNet-ResNet34 models, and RANSAC in NumPy for each object and
model. Weights are random, which does not change the time: the segmenter is made to outline as many
objects as the frame has, and the frame's true masks are the ones cropped. The paper's sparse 3D
branch is left out, in the baseline's favour.
"""

import cv2
import numpy as np
import torch
from torch import nn
from torchvision.models.detection import maskrcnn_resnet50_fpn

from ttacope_core import Frame
from ttacope_core.geometry.crops import POINTS
from ttacope_core.geometry.solver import HYPOTHESES, SAMPLE
from ttacope_core.networks.nocs import BINS
from ttacope_core.networks.paper import COLOR_FEATURES, PaperNet, PyramidDecoder, dilated_resnet34

SIDE, RHO = PaperNet.CROP_SIDE, 0.05


def umeyama(nocs: np.ndarray, cloud: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
    a, b = nocs - nocs.mean(0), cloud - cloud.mean(0)
    u, spread, vt = np.linalg.svd(b.T @ a)
    signs = np.array([1, 1, np.linalg.det(u @ vt)])
    rotation, scale = u * signs @ vt, max(spread @ signs / max((a**2).sum(), 1e-9), 1e-6)
    return rotation, scale, cloud.mean(0) - scale * rotation @ nocs.mean(0)


def ransac(nocs: np.ndarray, cloud: np.ndarray, rng: np.random.Generator) -> int:
    best = np.arange(len(nocs)) < SAMPLE
    for _ in range(HYPOTHESES):
        drawn = rng.integers(len(nocs), size=SAMPLE)
        rotation, scale, shift = umeyama(nocs[drawn], cloud[drawn])
        inliers = np.linalg.norm((cloud - shift) @ rotation / scale - nocs, axis=1) < RHO
        best = max(best, inliers, key=np.sum)
    umeyama(nocs[best], cloud[best])
    return int(best.sum())


class Baseline:
    def __init__(self, device: torch.device) -> None:
        self._device, self._rng = device, np.random.default_rng(0)
        segmenter = maskrcnn_resnet50_fpn(weights_backbone=None, num_classes=7, box_score_thresh=0)
        self._segmenter = segmenter.to(device).eval()
        self._models = [
            nn.Sequential(dilated_resnet34(), PyramidDecoder()).to(device).eval() for _ in range(2)
        ]
        self._head = nn.Linear(COLOR_FEATURES, 3 * BINS).to(device)

    @torch.no_grad()
    def process(self, frame: Frame) -> list[int]:
        ids = list(frame.instances.categories)
        self._segmenter.roi_heads.detections_per_img = len(ids)
        color = torch.tensor(frame.color).to(self._device).permute(2, 0, 1) / 255
        (self._segmenter([color])[0]["masks"] > 0.5).cpu()
        crops, pixels, clouds = zip(*(self._crop(frame, key) for key in ids), strict=True)
        batch = torch.tensor(np.stack(crops)).to(self._device).permute(0, 3, 1, 2) / 255
        places = torch.tensor(np.stack(pixels)).to(self._device)[..., None]
        counts = []
        for model in self._models:
            features = model(batch).flatten(2).mT.take_along_dim(places, 1)
            bins = self._head(features).unflatten(2, (3, BINS)).argmax(3).cpu().numpy()
            nocs = (bins + 0.5) / BINS - 0.5
            counts += [ransac(*pair, self._rng) for pair in zip(nocs, clouds, strict=True)]
        return counts

    def _crop(self, frame: Frame, key: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows, columns = np.nonzero(frame.instances.ids == key)
        top, left, height, width = rows.min(), columns.min(), np.ptp(rows) + 1, np.ptp(columns) + 1
        crop = cv2.resize(frame.color[top : top + height, left : left + width], (SIDE, SIDE))
        drawn = self._rng.integers(len(rows), size=POINTS)
        v, u = rows[drawn], columns[drawn]
        rays = np.stack([u, v, np.ones_like(u)], 1) @ np.linalg.inv(frame.K).T
        pixels = (v - top) * SIDE // height * SIDE + (u - left) * SIDE // width
        return crop, pixels, rays * frame.depth[v, u, None]
