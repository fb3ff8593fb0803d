"""A training run on disk: weights that the node loads as they are, and Adam's step sizes.

Each file stays near 12 MB, so that a run is cheap to move between machines. The weights alone are
enough to resume; Adam's first moments are not kept, as ten steps restore them.
"""

from dataclasses import dataclass
from pathlib import Path

import torch

from ttacope_core.errors import InputError
from ttacope_core.io import tensor_file
from ttacope_core.io.atomic import write_atomically
from ttacope_core.networks.weights import Network

OPTIMIZER = "optimizer state"


@dataclass
class Progress:
    steps: int = 0
    examples: int = 0
    seconds: float = 0.0


@dataclass(frozen=True)
class RunFiles:
    folder: Path
    kind: str

    @property
    def weights(self) -> Path:
        return self.folder / f"{self.kind}.safetensors"

    @property
    def optimizer(self) -> Path:
        return self.folder / f"{self.kind}.optimizer.safetensors"

    def progress(self) -> Progress:
        if not self.weights.exists():
            return Progress()
        details = tensor_file.read(self.weights, f"{self.kind} weights")[1]
        try:
            return Progress(**details["training"])
        except (KeyError, TypeError):
            raise InputError(
                f"{self.weights} is not a training run's; use another --output"
            ) from None

    def save(self, network: Network, optimizer: torch.optim.Optimizer, progress: Progress) -> None:
        network.save(self.weights, training=vars(progress))
        moments = {
            name: optimizer.state[parameter]["exp_avg_sq"].bfloat16()
            for name, parameter in network.named_parameters()
            if parameter in optimizer.state
        }
        write_atomically(self.optimizer, tensor_file.encode(OPTIMIZER, moments, {}))

    def restore(self, network: Network, optimizer: torch.optim.Optimizer, steps: int) -> None:
        if not steps or not self.optimizer.exists():
            return
        moments = tensor_file.read(self.optimizer, OPTIMIZER)[0]
        for name, parameter in network.named_parameters():
            if name in moments:
                optimizer.state[parameter] = {
                    "step": parameter.new_tensor(steps),
                    "exp_avg": torch.zeros_like(parameter),
                    "exp_avg_sq": torch.empty_like(parameter).copy_(moments[name]),
                }
