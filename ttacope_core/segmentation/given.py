"""Masks that the caller supplies."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
import torch
from scipy import ndimage

from ttacope_core.errors import InputError
from ttacope_core.frame import Instances
from ttacope_core.geometry.images import Masks

MAP_SIDE = 96
MAX_NAME = 100  # characters
SYNONYMS = {"cup": "mug"}


def category_for(name: str, known: Sequence[str]) -> str:
    """The `known` category that a caller's name means, in any letter case, or else the name."""
    name = name.strip()
    if not 0 < len(name) <= MAX_NAME or "\0" in name:
        raise InputError(f"a category must be 1 to {MAX_NAME} characters, not {name[:MAX_NAME]!r}")
    folded, spellings = name.casefold(), {own.casefold(): own for own in known}
    return spellings.get(folded) or spellings.get(SYNONYMS.get(folded, ""), name)


def named_masks(
    instances: Instances, known: Sequence[str], wants: Callable[[str], bool], limit: int
) -> tuple[list[str], list[float], Masks]:
    """The categories, scores and masks of the best instances whose category is wanted."""
    names = {key: category_for(name, known) for key, name in instances.categories.items()}
    scores = {key: float(instances.scores.get(key, 1.0)) for key in names if wants(names[key])}
    ids, masks = given_masks(instances, sorted(scores, key=lambda key: -scores[key])[:limit])
    return [names[key] for key in ids], [scores[key] for key in ids], masks


def given_masks(instances: Instances, wanted: list[int]) -> tuple[list[int], Masks]:
    """Those of the `wanted` ids that have any pixel, and their masks."""
    values = np.array(sorted(wanted), dtype=np.int64)
    windows = []
    if wanted:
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
