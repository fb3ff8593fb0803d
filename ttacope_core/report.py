"""From the ensemble's tensors to the objects that can be trusted and were asked for."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from ttacope_core.batch import Batch
from ttacope_core.config import Config
from ttacope_core.ensemble import Verdict
from ttacope_core.geometry.crops import Crops
from ttacope_core.networks.spec import NetworkSpec
from ttacope_core.objects import SYMMETRIES, ObjectPose
from ttacope_core.segmentation.segmenter import Candidates

SAME_OBJECT = 0.2  # centres closer than this share of the smaller diagonal


@dataclass(frozen=True, eq=False)
class Measured(Batch):
    """All that leaves the device. Lengths are metres, in the camera's frame."""

    rotation: Tensor  # (N, 3, 3)
    position: Tensor  # (N, 3)
    size: Tensor  # (N, 3)
    category: Tensor  # (N,)
    symmetry: Tensor  # (N, 4) logits
    yaw: Tensor  # (N,) radians from `rotation`'s x to an oval object's long side
    score: Tensor  # (N,)
    cloud: Tensor  # (N, P, 3)
    inliers: Tensor  # (N, P)
    depth_samples: Tensor  # (N,) distinct depth pixels that fit the pose
    student_won: Tensor  # (N,)


def measure(found: Candidates, crops: Crops, verdict: Verdict) -> Measured:
    prediction, fit, turn = verdict.prediction, verdict.fit, crops.camera_from_crop
    check = prediction.category.softmax(1)
    category = (check[:, 1:].clamp(min=1e-6) * found.probabilities).argmax(1)
    is_object = torch.where(found.given, 1.0, 1 - check[:, 0])
    share = fit.inliers.float().mean(1)
    return Measured(
        rotation=turn @ fit.pose.rotation,
        position=(turn @ fit.pose.translation[..., None])[..., 0],
        size=prediction.extents * fit.pose.scale[:, None],
        category=category,
        symmetry=prediction.symmetry,
        yaw=torch.atan2(prediction.yaw[:, 1], prediction.yaw[:, 0]) / 2,
        score=found.scores * is_object * share,
        cloud=crops.cloud @ turn.mT,
        inliers=fit.inliers,
        depth_samples=crops.depth_samples * share,
        student_won=verdict.student_won,
    )


def report(
    measured: Measured, spec: NetworkSpec, config: Config, stamp: int | None
) -> tuple[list[int], list[ObjectPose]]:
    """The rows that pass every check and filter, the best first, and their objects."""
    wanted = config.filter
    score, position, size = (x.numpy() for x in (measured.score, measured.position, measured.size))
    distance, diagonal = np.linalg.norm(position, axis=1), np.linalg.norm(size, axis=1)
    smallest, largest = np.array([kind.diagonals for kind in spec.categories]).T
    category = measured.category.numpy()
    trusted = (
        (measured.depth_samples.numpy() >= config.solver.min_depth_samples)
        & (size.min(1) > 0)
        & (smallest[category] <= diagonal)
        & (diagonal <= largest[category])
    )
    asked_for = (
        (score >= wanted.min_score)
        & (wanted.min_range <= distance)
        & (distance <= wanted.max_range)
        & np.isin(spec.names, wanted.categories or spec.names)[category]
    )
    apart = np.linalg.norm(position[:, None] - position, axis=2)
    same = apart < SAME_OBJECT * np.minimum.outer(diagonal, diagonal)
    distinct: list[int] = []
    for row in np.argsort(-score, kind="stable").tolist():
        if trusted[row] and not same[row, distinct].any():
            distinct.append(row)
    rows = [row for row in distinct if asked_for[row]][: wanted.max_objects]
    return rows, [_object(measured, row, spec, stamp) for row in rows]


def _object(measured: Measured, row: int, spec: NetworkSpec, stamp: int | None) -> ObjectPose:
    kind = spec.categories[measured.category.numpy()[row]]
    logits = measured.symmetry.numpy()[row]
    symmetry = max(kind.symmetries, key=lambda name: logits[SYMMETRIES.index(name)])
    rotation = Rotation.from_matrix(measured.rotation.numpy()[row])
    size = measured.size.numpy()[row].astype(np.float64)
    if symmetry == "half_turn":
        rotation = rotation * Rotation.from_rotvec([0, 0, measured.yaw.numpy()[row]])
        size[:2] = size[:2].max(), size[:2].min()
    elif symmetry == "continuous":
        size[:2] = size[:2].mean()
    inliers = measured.inliers.numpy()[row]
    return ObjectPose(
        category=kind.name,
        position=measured.position.numpy()[row].astype(np.float64),
        orientation=rotation.as_quat(),
        size=size,
        symmetry=symmetry,
        score=float(measured.score.numpy()[row]),
        inlier_share=float(inliers.mean()),
        model="student" if measured.student_won.numpy()[row] else "teacher",
        last_seen=stamp,
        has_handle=kind.has_handle,
        points=measured.cloud.numpy()[row][inliers],
    )
