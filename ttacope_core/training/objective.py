"""A network with its losses, in the form that the training loop and DDP take."""

from typing import Generic, TypeVar

import torch
from torch import Tensor, nn

from ttacope_core.compute.batch import Batch
from ttacope_core.compute.devices import training_autocast
from ttacope_core.networks.weights import Network

N = TypeVar("N", bound=Network)
B = TypeVar("B", bound=Batch)


class Objective(nn.Module, Generic[N, B]):
    def __init__(self, network: N) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: B) -> dict[str, Tensor]:
        """Named terms, already weighted."""
        raise NotImplementedError

    def mixed_precision(self) -> torch.autocast:
        return training_autocast("auto", next(self.parameters()).device)


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)
