"""What each value of `adaptation.method` does."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from ttacope_core.adaptation import objectives
from ttacope_core.adaptation.objectives import AdaptationBatch, FusedBatch, Networks
from ttacope_core.config import Config
from ttacope_core.networks.nocs import Prediction


@dataclass(frozen=True)
class Method:
    loss: Callable[[AdaptationBatch, Prediction, Networks, Config], Tensor]
    has_ensemble: bool = False  # poses come from student and teacher, not from the student alone
    trains_only_norms: bool = False
    # What is added to the paper: fused labels, the choice of views, a held encoder, a damped
    # optimiser and the guard.
    is_anchored: bool = False


METHODS = {
    "anchored": Method(objectives.anchored, has_ensemble=True, is_anchored=True),
    "tta-cope": Method(objectives.tta_cope, has_ensemble=True),
    "pl-f": Method(objectives.filtered_pseudo_labels),
    "pl": Method(objectives.pseudo_labels),
    "tent": Method(objectives.tent, trains_only_norms=True),
}


def loss_of(batch: AdaptationBatch, networks: Networks, config: Config) -> Tensor:
    student = networks.student()
    if isinstance(batch, FusedBatch):
        return objectives.fused(batch, student, networks, config)
    return METHODS[config.adaptation.method].loss(batch, student, networks, config)
