"""The student, its momentum teacher (Eq. 4) and the step that trains them."""

import copy
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector, vector_to_parameters
from torch.optim.adam import adam

from ttacope_core import tensor_file
from ttacope_core.config import Config
from ttacope_core.ensemble import pose_ensemble
from ttacope_core.geometry.crops import Crops
from ttacope_core.networks.nocs import NocsNet, cross_entropy, encode


def _flattened(network: NocsNet) -> Tensor:
    vector = parameters_to_vector(network.parameters()).detach()
    vector_to_parameters(vector, network.parameters())
    return vector


class Learner:
    def __init__(self, source: NocsNet, config: Config, device: torch.device) -> None:
        self.config = config
        self.source, self.student, self.teacher = (
            copy.deepcopy(source).to(device) for _ in range(3)
        )
        self.state = {name: _flattened(getattr(self, name)) for name in ("student", "teacher")}
        self.state["mean"] = torch.zeros_like(self.state["student"])
        self.state["square"] = torch.zeros_like(self.state["student"])
        self.state["steps"] = torch.zeros((), device=device)

    def step(self, crops: Crops) -> None:
        state = self.state
        student = self.student(crops)
        with torch.no_grad():
            teacher = self.teacher(crops)
            fit = pose_ensemble(crops, teacher, student, self.config.solver.rho).fit
        weights = fit.inliers.float()
        loss = cross_entropy(student.logits, encode(fit.pose.to_nocs(crops.cloud)), weights)
        loss = loss + cross_entropy(student.logits, teacher.logits.softmax(-1), weights)
        parts = torch.autograd.grad(loss, list(self.student.parameters()), materialize_grads=True)
        gradient = torch.cat([part.reshape(-1) for part in parts])
        adam(
            [state["student"]],
            [gradient],
            [state["mean"]],
            [state["square"]],
            [],
            [state["steps"]],
            fused=True,
            found_inf=1 - gradient.norm().isfinite().float(),
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=1e-4,
            weight_decay=0,
            eps=1e-8,
            maximize=False,
        )
        state["teacher"].lerp_(state["student"], 0.01)

    def encoded(self) -> bytes:
        tensors = {f"source.{name}": value for name, value in self.source.state_dict().items()}
        details = {"spec": self.source.spec.model_dump()}
        return tensor_file.encode("checkpoint", {**tensors, **self.state}, details)

    @classmethod
    def read(cls, path: Path, config: Config, device: torch.device) -> "Learner":
        tensors, details = tensor_file.read(path, "checkpoint")
        source = {k[7:]: v for k, v in tensors.items() if k.startswith("source.")}
        learner = cls(NocsNet.restore(details.get("spec"), source, path), config, device)
        for name, value in learner.state.items():
            value.copy_(tensors[name])
        return learner
