"""The losses of Eqs. 2, 3 and 7 to 9, and the anchor that holds the rest of the network still."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ttacope_core.networks.nocs import Prediction, cross_entropy, encode

LAMBDA_D, LAMBDA_PL = 1.0, 1.0
EXTENTS_WEIGHT = 100.0  # extents 0.03 off then cost about as much as NOCS a bin off


def entropy_loss(student: Prediction, weights: Tensor) -> Tensor:
    """Eq. 2. Here and below, `weights` (N, P) picks the points that count."""
    return cross_entropy(student.logits, student.logits.softmax(-1), weights)


def pseudo_label_loss(student: Prediction, teacher: Prediction, weights: Tensor) -> Tensor:
    """Eq. 3 over all points, and Eq. 9 over the inliers."""
    return cross_entropy(student.logits, teacher.logits.detach().softmax(-1), weights)


def self_training_loss(student: Prediction, transformed_depth: Tensor, weights: Tensor) -> Tensor:
    """Eq. 8."""
    return cross_entropy(student.logits, encode(transformed_depth), weights)


def tta_loss(self_training: Tensor, pseudo_label: Tensor) -> Tensor:
    """Eq. 7."""
    return LAMBDA_D * self_training + LAMBDA_PL * pseudo_label


def description_loss(student: Prediction, source: Prediction, weights: Tensor) -> Tensor:
    """Keeps the outputs that no label covers at the source model's. `weights` is (N,).

    They share the trunk with the NOCS head, and would otherwise drift with it.
    """
    belongs = F.binary_cross_entropy_with_logits(
        student.belongs, source.belongs.sigmoid(), reduction="none"
    )
    per_object = (
        belongs.mean(1)
        + EXTENTS_WEIGHT * (student.extents - source.extents).square().sum(1)
        + F.cross_entropy(student.category, source.category.softmax(1), reduction="none")
        + F.cross_entropy(student.symmetry, source.symmetry.softmax(1), reduction="none")
        + (student.yaw - source.yaw).square().sum(1)
    )
    return (per_object * weights).sum() / torch.clamp(weights.sum(), min=1e-6)
