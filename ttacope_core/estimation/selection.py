"""From the ensemble's tensors to the objects that can be trusted and were asked for."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import torch
from torch import Tensor

from ttacope_core.compute.batch import Batch
from ttacope_core.config import Config
from ttacope_core.estimation.ensemble import EnsembleResult
from ttacope_core.geometry.crops import Crops
from ttacope_core.geometry.poses import quaternions_of
from ttacope_core.geometry.symmetry import SYMMETRIES
from ttacope_core.networks.spec import NetworkSpec
from ttacope_core.objects import ObjectPose
from ttacope_core.segmentation.segmenter import Candidates

SAME_OBJECT = 0.2  # centres closer than this share of the smaller diagonal


@dataclass(frozen=True, eq=False)
class PoseBatch(Batch):
    """All that leaves the device. Lengths are metres, in the camera's frame."""

    rotation: Tensor  # (N, 3, 3)
    position: Tensor  # (N, 3)
    size: Tensor  # (N, 3)
    category: Tensor  # (N,)
    symmetry: Tensor  # (N, 4) logits
    oval: Tensor  # (N, 3, 3) `rotation`, spun to have x along the long side if the object is oval
    score: Tensor  # (N,)
    cloud: Tensor  # (N, P, 3)
    inliers: Tensor  # (N, P)
    depth_samples: Tensor  # (N,) distinct depth pixels that fit the pose
    student_won: Tensor  # (N,)


def measure(found: Candidates, crops: Crops, ensemble: EnsembleResult) -> PoseBatch:
    prediction, fit, turn = ensemble.prediction, ensemble.fit, crops.camera_from_crop
    check = prediction.category.softmax(1)
    category = (check[:, 1:].clamp(min=1e-6) * found.probabilities).argmax(1)
    is_object = torch.where(found.given, 1.0, 1 - check[:, 0])
    share = fit.inliers.float().mean(1)
    rotation = turn @ fit.pose.rotation
    yaw = torch.atan2(prediction.yaw[:, 1:], prediction.yaw[:, :1]) / 2
    (x, y, z), cos, sin = rotation.unbind(2), yaw.cos(), yaw.sin()
    return PoseBatch(
        rotation=rotation,
        position=(turn @ fit.pose.translation[..., None])[..., 0],
        size=prediction.extents * fit.pose.scale[:, None],
        category=category,
        symmetry=prediction.symmetry,
        oval=torch.stack([x * cos + y * sin, y * cos - x * sin, z], 2),
        score=found.scores * is_object * share,
        cloud=crops.cloud @ turn.mT,
        inliers=fit.inliers,
        depth_samples=crops.depth_samples * share,
        student_won=ensemble.student_won,
    )


def select_objects(
    measured: PoseBatch, spec: NetworkSpec, config: Config, stamp: int | None
) -> tuple[list[int], list[ObjectPose]]:
    """The rows that pass every check and filter, and their objects."""
    host = SimpleNamespace(**{name: x.cpu().numpy() for name, x in vars(measured).items()})
    rows = _best_distinct(host, spec, config)
    turns = zip(
        rows, quaternions_of(host.rotation[rows]), quaternions_of(host.oval[rows]), strict=True
    )
    return rows, [_object(host, *turn, spec, stamp) for turn in turns]


def _best_distinct(host: SimpleNamespace, spec: NetworkSpec, config: Config) -> list[int]:
    wanted, position = config.filter, host.position
    distance, diagonal = np.linalg.norm(position, axis=1), np.linalg.norm(host.size, axis=1)
    smallest, largest = np.array([kind.diagonals for kind in spec.categories])[host.category].T
    trusted = (
        (host.depth_samples >= config.solver.min_depth_samples)
        & (host.size.min(1) > 0)
        & (smallest <= diagonal)
        & (diagonal <= largest)
    )
    apart = np.linalg.norm(position[:, None] - position, axis=2)
    same = (apart < SAME_OBJECT * np.minimum.outer(diagonal, diagonal)).tolist()
    distinct: list[int] = []
    for row in np.argsort(-host.score, kind="stable").tolist():
        if trusted[row] and not any(same[row][other] for other in distinct):
            distinct.append(row)
    asked_for = [
        row
        for row in distinct
        if wanted.accepts(spec.names[host.category[row]], host.score[row], distance[row])
    ]
    return asked_for[: wanted.max_objects]


def _object(
    host: SimpleNamespace,
    row: int,
    orientation: np.ndarray,
    oval_orientation: np.ndarray,
    spec: NetworkSpec,
    stamp: int | None,
) -> ObjectPose:
    kind, logits = spec.categories[host.category[row]], host.symmetry[row].tolist()
    symmetry = max(kind.symmetries, key=lambda name: logits[SYMMETRIES.index(name)])
    x, y, z = host.size[row].tolist()
    if symmetry == "half_turn":
        orientation, x, y = oval_orientation, max(x, y), min(x, y)
    elif symmetry == "continuous":
        x = y = (x + y) / 2
    points = host.cloud[row].compress(host.inliers[row], axis=0)
    return ObjectPose(
        category=kind.name,
        position=host.position[row].astype(np.float64),
        orientation=orientation,
        size=np.array([x, y, z]),
        symmetry=symmetry,
        score=float(host.score[row]),
        inlier_share=len(points) / host.cloud.shape[1],
        model="student" if host.student_won[row] else "teacher",
        last_seen=stamp,
        has_handle=kind.has_handle,
        points=points,
    )
