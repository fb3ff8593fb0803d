"""The three box IoUs in use, for many pairs at once."""

import itertools
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from ttacope_core.evaluation.boxes import Boxes
from ttacope_core.geometry.pinhole import CORNERS

IouKind = Literal["corrected", "original", "oriented"]
TURNS = 20
BATCH = 2048

# Breaks ties between faces that lie in one plane, and moves no IoU by more than a few millionths.
NUDGE = Rotation.from_rotvec([3e-7, 5e-7, 7e-7]).as_matrix()
# Of two boxes' twelve faces, the pairs that can meet in an edge: all but a box's opposite faces.
EDGES = np.array([(a, b) for a, b in itertools.combinations(range(12), 2) if a // 2 != b // 2])


def iou(labels: Boxes, found: Boxes, spins_freely: np.ndarray, kind: IouKind) -> np.ndarray:
    """Row by row. Where `spins_freely`, the detection may first turn about its z axis."""
    result = np.empty(len(labels))
    for start in range(0, len(labels), BATCH):
        rows = slice(start, start + BATCH)
        batch = labels[rows], found[rows], spins_freely[rows]
        result[rows] = _oriented(*batch) if kind == "oriented" else _best_hull(*batch, kind)
    return result


def _about_z(angles: np.ndarray) -> np.ndarray:
    return Rotation.from_rotvec(np.outer(angles, [0, 0, 1])).as_matrix()


def _best_hull(labels: Boxes, found: Boxes, spins_freely: np.ndarray, kind: IouKind) -> np.ndarray:
    """The benchmark's IoU: of hulls along the camera's axes, the best of 20 turns."""
    low, high = _hull(labels.position, labels.rotation, labels.size, kind)
    best = np.zeros(len(labels))
    for step, turn in enumerate(_about_z(np.arange(TURNS) * 2 * np.pi / TURNS)):
        rows = spins_freely | (step == 0)
        other = _hull(found.position[rows], found.rotation[rows] @ turn, found.size[rows], kind)
        sides = np.minimum(high[rows], other[1]) - np.maximum(low[rows], other[0])
        shared = sides.clip(min=0).prod(1)
        union = (high - low)[rows].prod(1) + (other[1] - other[0]).prod(1) - shared
        best[rows] = np.maximum(best[rows], shared / np.maximum(union, 1e-300))
    return best


def _hull(
    position: np.ndarray, rotation: np.ndarray, size: np.ndarray, kind: IouKind
) -> tuple[np.ndarray, np.ndarray]:
    if kind == "corrected":
        half = (np.abs(rotation) * size[:, None]).sum(2) / 2
        return position - half, position + half
    # The original NOCS code takes each corner's least and greatest coordinate instead.
    corners = (rotation * size[:, None]) @ CORNERS.T + position[..., None]
    return corners.min(1), corners.max(1)


def _oriented(labels: Boxes, found: Boxes, spins_freely: np.ndarray) -> np.ndarray:
    """The exact IoU of the boxes, a freely spinning one being turned to face as its label does."""
    to_label = labels.rotation.transpose(0, 2, 1)
    turn = to_label @ found.rotation
    spin = np.arctan2(turn[:, 0, 1] - turn[:, 1, 0], turn[:, 0, 0] + turn[:, 1, 1])
    turn = turn @ _about_z(np.where(spins_freely, spin, 0)) @ NUDGE
    offset = (to_label @ (found.position - labels.position)[..., None])[..., 0]

    # Faces as normal . x <= height in the label's frame, opposite ones next to each other.
    axes = np.concatenate([np.broadcast_to(np.eye(3), turn.shape), turn.transpose(0, 2, 1)], 1)
    normals = axes.repeat(2, 1) * np.tile([1, -1], 6)[:, None]
    heights = np.concatenate([labels.size, found.size], 1).repeat(2, 1) / 2
    heights[:, 6:] += (normals[:, 6:] @ offset[..., None])[..., 0]
    shared = _volume(normals, heights)
    return (shared / (labels.size.prod(1) + found.size.prod(1) - shared)).clip(0, 1)


def _volume(normals: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Of the space under twelve faces: the sum, over its edges, of tetrahedra to the origin."""
    a, b = EDGES.T
    direction = np.cross(normals[:, a], normals[:, b])
    sine = np.maximum(np.linalg.norm(direction, axis=2), 1e-30)
    direction /= sine[..., None]
    cosine = (normals[:, a] * normals[:, b]).sum(2)
    # Within each of its two faces, the edge's distance from the origin's foot on that face.
    across_a = (heights[:, b] - cosine * heights[:, a]) / sine
    across_b = (heights[:, a] - cosine * heights[:, b]) / sine
    inward = np.cross(direction, normals[:, a])
    point = heights[:, a, None] * normals[:, a] + across_a[..., None] * inward

    start, end = np.full(sine.shape, -np.inf), np.full(sine.shape, np.inf)
    rates, levels = normals @ direction.transpose(0, 2, 1), normals @ point.transpose(0, 2, 1)
    for face in range(12):
        rate, slack = rates[:, face], heights[:, face, None] - levels[:, face]
        is_parallel = np.abs(rate) < 1e-14
        limit = slack / np.where(is_parallel, 1e-14, rate)
        cuts = (a != face) & (b != face)
        end = np.where(cuts & (is_parallel | (rate > 0)), np.minimum(end, limit), end)
        start = np.where(cuts & ~is_parallel & (rate < 0), np.maximum(start, limit), start)
    length = (end - start).clip(min=0)
    return (length * (heights[:, a] * across_a + heights[:, b] * across_b)).sum(1) / 6
