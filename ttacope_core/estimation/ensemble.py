"""The pose ensemble: each network's pose and inliers (Eq. 5), and the better of two (Eq. 6)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from ttacope_core.compute.batch import Batch
from ttacope_core.config import Ensemble
from ttacope_core.geometry.crops import Crops
from ttacope_core.geometry.solver import Fit, solve
from ttacope_core.networks.nocs import Prediction, decode


@dataclass(frozen=True, eq=False)
class EnsembleResult(Batch):
    prediction: Prediction  # the winner's
    fit: Fit  # the winner's, in the crop's camera
    student_won: Tensor  # (N,)


def pose_ensemble(
    crops: Crops,
    teacher: Prediction,
    student: Prediction | None,
    rho: float,
    rule: Ensemble = "inliers-max",
) -> EnsembleResult:
    """Eq. 6: the student's pose where it has more inliers, and otherwise the teacher's.

    The other rules are those that the paper's Table 4 compares it with.
    """
    if student is None or rule in _INPUT_LEVEL:
        only = teacher if student is None else _INPUT_LEVEL[rule](teacher, student)
        (fit,) = fit_poses(crops, [only], rho)
        return EnsembleResult(only, fit, torch.zeros_like(fit.valid))
    teacher_fit, student_fit = fit_poses(crops, [teacher, student], rho)
    if rule == "softmax-max-output":
        won = _confidence(student).mean(1) > _confidence(teacher).mean(1)
    else:
        won = student_fit.inliers.sum(1) > teacher_fit.inliers.sum(1)
    return EnsembleResult(student.where(won, teacher), student_fit.where(won, teacher_fit), won)


def fit_poses(crops: Crops, predictions: Sequence[Prediction], rho: float) -> list[Fit]:
    """Eq. 5 for several networks in one call of the solver."""
    nocs = torch.cat([decode(prediction.logits) for prediction in predictions])
    usable = torch.cat([prediction.belongs for prediction in predictions]) > 0
    fits = solve(nocs, crops.cloud.repeat(len(predictions), 1, 1), rho, usable)
    return [fits[start : start + len(crops)] for start in range(0, len(fits), len(crops))]


def _confidence(prediction: Prediction) -> Tensor:
    """(N, P): the likeliest bin's probability, averaged over the axes."""
    return prediction.logits.softmax(-1).amax(-1).mean(-1)


def _softmax_average(teacher: Prediction, student: Prediction) -> Prediction:
    """The mean of the bins' probabilities, and of each other output."""
    mean = Prediction.combine(lambda a, b: (a + b) / 2, teacher, student)
    logits = torch.logaddexp(teacher.logits.log_softmax(-1), student.logits.log_softmax(-1))
    return replace(mean, logits=logits, extents=F.normalize(mean.extents))


def _softmax_max(teacher: Prediction, student: Prediction) -> Prediction:
    """Each point from the network that is surer of it."""
    surer = (_confidence(student) > _confidence(teacher))[..., None, None]
    logits = torch.where(surer, student.logits, teacher.logits)
    return replace(_softmax_average(teacher, student), logits=logits)


def _argmax_match(teacher: Prediction, student: Prediction) -> Prediction:
    """Only the points that both networks put in the same bin on every axis."""
    mean = _softmax_average(teacher, student)
    match = (teacher.logits.argmax(-1) == student.logits.argmax(-1)).all(-1)
    return replace(mean, belongs=torch.where(match, mean.belongs, -torch.inf))


# These make one NOCS map of the two, and a single pose is fitted to that.
_INPUT_LEVEL = {
    "softmax-average": _softmax_average,
    "softmax-max-input": _softmax_max,
    "argmax-match": _argmax_match,
}
