"""The pose ensemble: each network's pose and inliers (Eq. 5), and the better of two (Eq. 6)."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ttacope_core.batch import Batch
from ttacope_core.geometry.crops import Crops
from ttacope_core.geometry.solver import Fit, solve
from ttacope_core.networks.nocs import Prediction, decode


@dataclass(frozen=True, eq=False)
class Verdict(Batch):
    prediction: Prediction  # the winner's
    fit: Fit  # the winner's, in the crop's camera
    student_won: Tensor  # (N,)


def pose_ensemble(
    crops: Crops, teacher: Prediction, student: Prediction | None, rho: float
) -> Verdict:
    """Eq. 6: the student's pose where it has more inliers, and otherwise the teacher's."""
    if student is None:
        (fit,) = fit_poses(crops, [teacher], rho)
        return Verdict(teacher, fit, torch.zeros_like(fit.valid))
    teacher_fit, student_fit = fit_poses(crops, [teacher, student], rho)
    won = student_fit.inliers.sum(1) > teacher_fit.inliers.sum(1)
    return Verdict(student.where(won, teacher), student_fit.where(won, teacher_fit), won)


def fit_poses(crops: Crops, predictions: Sequence[Prediction], rho: float) -> list[Fit]:
    """Eq. 5 for several networks in one call of the solver."""
    nocs = torch.cat([decode(prediction.logits) for prediction in predictions])
    usable = torch.cat([prediction.belongs for prediction in predictions]) > 0
    fits = solve(nocs, crops.cloud.repeat(len(predictions), 1, 1), rho, usable)
    return [fits[start : start + len(crops)] for start in range(0, len(fits), len(crops))]
