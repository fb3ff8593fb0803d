"""Loads and saves a network's weights."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import torch
from pydantic import ValidationError
from torch import Tensor, nn
from typing_extensions import Self

from ttacope_core.errors import InputError
from ttacope_core.io import tensor_file
from ttacope_core.io.atomic import write_atomically
from ttacope_core.networks.spec import NetworkSpec

SHIPPED = Path(__file__).parents[1] / "weights"


class Network(nn.Module):
    """A module that a weights file describes whole."""

    KIND: ClassVar[str]
    FIXED_SHAPES: ClassVar[bool] = True  # the input's shape decides all others: it can be a graph

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.spec = spec

    @classmethod
    def build(cls, spec: NetworkSpec) -> Self:
        """An untrained network of this kind."""
        return cls(spec)

    @classmethod
    def load(cls, path: str | Path = "") -> Self:
        """The network in `path`, or the shipped one, in float32 on the CPU and in eval mode."""
        path = Path(path).expanduser() if path else SHIPPED / f"{cls.KIND}.safetensors"
        tensors, details = tensor_file.read(path, f"{cls.KIND} weights")
        return cls.restore(details.get("spec"), tensors, path)

    @classmethod
    def restore(cls, spec: Any, tensors: Mapping[str, Tensor], origin: Path) -> Self:
        """A network from a dumped spec and a state dict that were read from `origin`."""
        try:
            with torch.random.fork_rng([]):  # the caller's random stream is not ours to advance
                network = cls.build(NetworkSpec.model_validate(spec))
            network.load_state_dict(tensors)
        except (ValidationError, RuntimeError) as error:
            cause = " ".join(str(error).split())[:200]
            raise InputError(
                f"{origin} does not hold a whole {cls.KIND} network: {cause}"
            ) from None
        return network.eval()

    def save(self, path: Path, **details: Any) -> None:
        """Writes the weights in half precision."""
        tensors = {
            name: tensor.half() if tensor.is_floating_point() else tensor
            for name, tensor in self.state_dict().items()
        }
        details = {"spec": self.spec.model_dump(), **details}
        content = tensor_file.encode(f"{self.KIND} weights", tensors, details)
        write_atomically(path, content)
