"""Masks that the caller supplies."""

import cv2
import numpy as np
import torch
from scipy import ndimage

from ttacope_core.frame import Instances
from ttacope_core.geometry.images import Masks

MAP_SIDE = 96


def given_masks(instances: Instances, wanted: list[int]) -> tuple[list[int], Masks]:
    """Those of the `wanted` ids that have any pixel, and their masks."""
    values = np.array(sorted(wanted), dtype=np.int64)
    dense = np.zeros(instances.ids.shape, np.uint8)
    listed = np.isin(instances.ids, values)
    dense[listed] = np.searchsorted(values, instances.ids[listed]) + 1
    windows = ndimage.find_objects(dense, len(values))
    ids, boxes, maps = [], [], []
    for label, (value, window) in enumerate(zip(values.tolist(), windows, strict=True), 1):
        if window is None:
            continue
        rows, columns = window
        inside = (dense[window] == label).astype(np.float32)
        ids.append(value)
        boxes.append([columns.start, rows.start, columns.stop, rows.stop])
        maps.append(cv2.resize(inside, (MAP_SIDE, MAP_SIDE), interpolation=cv2.INTER_LINEAR))
    return ids, Masks(
        torch.tensor(boxes, dtype=torch.float32).view(-1, 4),
        torch.from_numpy(np.array(maps, np.float32).reshape(-1, MAP_SIDE, MAP_SIDE)),
    )
