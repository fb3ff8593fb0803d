"""Every object of a run in flat arrays, and the pairs of a label and a detection that may match."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from ttacope_core.geometry.poses import rotations_of
from ttacope_core.objects import ObjectPose

Frames = Sequence[Sequence[ObjectPose]]  # the objects of each frame


@dataclass(frozen=True)
class Boxes:
    frame: np.ndarray  # (N,) the frame's place in the run
    category: np.ndarray  # (N,) strings
    symmetry: np.ndarray  # (N,) strings
    score: np.ndarray  # (N,)
    position: np.ndarray  # (N, 3) metres
    rotation: np.ndarray  # (N, 3, 3) camera_from_object
    size: np.ndarray  # (N, 3) metres
    seen: np.ndarray  # (N,)

    @classmethod
    def of(cls, frames: Frames) -> "Boxes":
        items = [item for objects in frames for item in objects]
        turns = [item.orientation for item in items]
        return cls(
            np.repeat(np.arange(len(frames)), [len(objects) for objects in frames]),
            np.array([item.category for item in items], object),
            np.array([item.symmetry for item in items], object),
            np.array([item.score for item in items], float),
            np.array([item.position for item in items], float).reshape(-1, 3),
            rotations_of(np.reshape(turns, (-1, 4))),
            np.array([item.size for item in items], float).reshape(-1, 3),
            np.array([item.seen for item in items], bool),
        )

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: np.ndarray | slice) -> "Boxes":
        return Boxes(*(getattr(self, field.name)[rows] for field in fields(self)))


def candidate_pairs(labels: Boxes, found: Boxes) -> tuple[np.ndarray, np.ndarray]:
    """Rows of `labels` and of `found` for all pairs of the same frame and category."""
    rows = defaultdict(list)
    for row, key in enumerate(zip(found.frame.tolist(), found.category, strict=True)):
        rows[key].append(row)
    keys = zip(labels.frame.tolist(), labels.category, strict=True)
    partners = [rows.get(key, ()) for key in keys]
    label_rows = np.repeat(np.arange(len(labels)), [len(some) for some in partners])
    return label_rows, np.array([row for some in partners for row in some], int)


def degrees_between(first: np.ndarray, second: np.ndarray, axis_only: np.ndarray) -> np.ndarray:
    """The angle between rotations (N, 3, 3), or where `axis_only` between their z axes."""
    axes = (first[:, :, 2] * second[:, :, 2]).sum(1)
    whole = ((first * second).sum((1, 2)) - 1) / 2
    return np.degrees(np.arccos(np.where(axis_only, axes, whole).clip(-1, 1)))
