"""Each method's loss for one batch. Shapes are fixed and nothing reads a value back."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from typing_extensions import Self

from ttacope_core.adaptation import losses
from ttacope_core.compute.batch import Batch
from ttacope_core.config import Config
from ttacope_core.estimation.ensemble import EnsembleResult, fit_poses, pose_ensemble
from ttacope_core.geometry.crops import Crops
from ttacope_core.geometry.solver import Fit, Similarity
from ttacope_core.networks.nocs import Prediction, decode

FULL_RATE_ERROR = math.radians(5.0)
ANCHOR_SHARE = 0.4  # of inliers, from which the source model's scale is worth keeping to
ANCHOR_PULL = 0.5  # how far a label's scale is moved to the source model's
BOX_MARGIN = 0.05  # in NOCS, round the box, outside which a point is not the object's


@dataclass(frozen=True)
class Networks:
    """Each predicts for the same crops. Only the student's predictions carry gradients."""

    student: Callable[[], Prediction]
    teacher: Callable[[], Prediction]
    source: Callable[[], Prediction]


@dataclass(frozen=True, eq=False)
class AdaptationBatch(Batch):
    """Objects that the ensemble labels from this view alone."""

    crops: Crops
    weight: Tensor  # (N,); 0 for padding

    def padded(self, size: int) -> Self:
        rows, longer = torch.arange(size, device=self.weight.device), self.cycled(size)
        return replace(longer, weight=longer.weight * (rows < len(self)))


@dataclass(frozen=True, eq=False)
class FusedBatch(AdaptationBatch):
    """Objects that were labelled by their other views."""

    pose: Similarity  # in the crop's camera
    free_spin: Tensor  # (N,) true where the NOCS frame faces the camera, so `pose` gives only z
    error: Tensor  # (N,) about the radians by which the view's own estimate missed `pose`

    @property
    def need(self) -> Tensor:
        """In 0..1, to scale the rate: Adam's steps are as large with nothing to learn."""
        return (self.error / FULL_RATE_ERROR).clamp(max=1).square().mean()


def tent(batch: AdaptationBatch, student: Prediction, networks: Networks, config: Config) -> Tensor:
    return losses.entropy_loss(student, batch.weight[:, None].expand_as(student.belongs))


def pseudo_labels(
    batch: AdaptationBatch, student: Prediction, networks: Networks, config: Config
) -> Tensor:
    weights = batch.weight[:, None].expand_as(student.belongs)
    return losses.pseudo_label_loss(student, networks.teacher(), weights)


def filtered_pseudo_labels(
    batch: AdaptationBatch, student: Prediction, networks: Networks, config: Config
) -> Tensor:
    teacher = networks.teacher()
    (fit,) = fit_poses(batch.crops, [teacher], config.solver.rho)
    return losses.pseudo_label_loss(student, teacher, fit.inliers * batch.weight[:, None])


def tta_cope(
    batch: AdaptationBatch, student: Prediction, networks: Networks, config: Config
) -> Tensor:
    teacher = networks.teacher()
    fit = _ensemble(batch, student, teacher, config).fit
    inliers = fit.inliers * batch.weight[:, None]
    return losses.tta_loss(
        losses.self_training_loss(student, fit.pose.to_nocs(batch.crops.cloud), inliers)
        * config.adaptation.self_training,
        losses.pseudo_label_loss(student, teacher, inliers),
    )


def anchored(
    batch: AdaptationBatch, student: Prediction, networks: Networks, config: Config
) -> Tensor:
    """Eq. 7, tied to the source model wherever that agrees with the ensemble.

    A pose fitted to the network's own output cannot tell that the whole NOCS frame has slid, turned
    or shrunk, so Eq. 7 alone lets it wander.
    """
    crops, rho = batch.crops, config.solver.rho
    teacher, source = networks.teacher(), networks.source()
    fit = _ensemble(batch, student, teacher, config).fit
    (source_fit,) = fit_poses(crops, [source], rho)
    depth = fit.pose.to_nocs(crops.cloud)
    trust = (batch.weight * _share(fit).square())[:, None]

    def agreeing(prediction: Prediction) -> Tensor:
        return trust * ((decode(prediction.logits) - depth).norm(dim=-1) <= rho)

    rescaled = depth * _rescaling(fit.pose, source_fit)
    self_training = losses.self_training_loss(student, rescaled, trust * _on_object(depth, source))
    pseudo_label = (
        losses.pseudo_label_loss(student, teacher, agreeing(teacher))
        + losses.pseudo_label_loss(student, source, agreeing(source))
    ) / 2
    return losses.tta_loss(
        self_training * config.adaptation.self_training, pseudo_label
    ) + losses.description_loss(student, source, batch.weight)


def fused(batch: FusedBatch, student: Prediction, networks: Networks, config: Config) -> Tensor:
    """Eq. 8 with the fused pose, on all of the object: the outliers are what there is to learn."""
    crops = batch.crops
    source = networks.source()
    (source_fit,) = fit_poses(crops, [source], config.solver.rho)
    depth = batch.pose.to_nocs(crops.cloud)
    spun = _spun_onto(depth, decode(source.logits), source.belongs.sigmoid())
    depth = torch.where(batch.free_spin[:, None, None], spun, depth)
    weights = batch.weight[:, None] * _on_object(depth, source)
    return losses.self_training_loss(
        student, depth * _rescaling(batch.pose, source_fit), weights
    ) + losses.description_loss(student, source, batch.weight)


def _ensemble(
    batch: AdaptationBatch, student: Prediction, teacher: Prediction, config: Config
) -> EnsembleResult:
    rival = None if config.adaptation.ensemble_for == "inference" else student.map(torch.detach)
    return pose_ensemble(batch.crops, teacher, rival, config.solver.rho, config.adaptation.ensemble)


def _share(fit: Fit) -> Tensor:
    return fit.inliers.float().mean(1)


def _rescaling(label: Similarity, source: Fit) -> Tensor:
    """(N, 1, 1) for NOCS under `label`. Without it, each label inherits the last one's error."""
    ratio = (label.scale / source.pose.scale).clamp(0.8, 1.25) ** ANCHOR_PULL
    return torch.where(_share(source) > ANCHOR_SHARE, ratio, 1.0)[:, None, None]


def _on_object(depth: Tensor, source: Prediction) -> Tensor:
    # An oval object's sides are not along the axes of the NOCS frame, so the test is a cylinder.
    radius, height = source.extents[:, :2].norm(dim=1) / 2, source.extents[:, 2] / 2
    return (
        (source.belongs > 0)
        & (depth[..., :2].norm(dim=-1) <= radius[:, None] + BOX_MARGIN)
        & (depth[..., 2].abs() <= height[:, None] + BOX_MARGIN)
    )


def _spun_onto(points: Tensor, target: Tensor, weights: Tensor) -> Tensor:
    """`points` (N, P, 3), turned about z to lie nearest to `target`."""
    x, y, z = points.unbind(-1)
    sine = (weights * (x * target[..., 1] - y * target[..., 0])).sum(1, keepdim=True)
    cosine = (weights * (x * target[..., 0] + y * target[..., 1])).sum(1, keepdim=True)
    angle = torch.atan2(sine, cosine)
    return torch.stack(
        [x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos(), z], -1
    )
