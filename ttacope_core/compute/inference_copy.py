"""Inference copies of a network: batch norm folded into its convolutions, in low precision."""

import copy
import weakref
from itertools import pairwise
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn

from ttacope_core.compute.devices import inference_dtype
from ttacope_core.compute.graphs import CudaGraphFunction
from ttacope_core.networks.encoder import Encoder
from ttacope_core.networks.weights import Network

N = TypeVar("N", bound=Network)


class InferenceCopy(Generic[N]):
    """A fast copy of a network. It keeps its storage, so a CUDA graph sees every refresh."""

    def __init__(self, source: N, device: torch.device, precision: str) -> None:
        dtype = inference_dtype(precision, device)
        self.network = copy.deepcopy(source).eval().requires_grad_(False)
        self._folds: list[tuple[str, str, float, bool]] = []  # conv, norm, eps, takes the shift
        if source.FIXED_SHAPES:
            self._remove_norms()
            self.network.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._own = self.network.to(device).state_dict()
        self._copy_from(weakref.ref(source), ())
        self._replayed = CudaGraphFunction(self._copy_from, device, True, urgent=True)

    def refresh(self, source: N, skipped: tuple[str, ...] = ()) -> None:
        """Takes over `source`'s weights, but for those whose names begin with one of `skipped`.

        They may only ever change in place.
        """
        on_gpu = next(source.parameters()).is_cuda
        (self._replayed if on_gpu else self._copy_from)(weakref.ref(source), skipped)

    @torch.no_grad()
    def _copy_from(self, reference: "weakref.ref[N]", skipped: tuple[str, ...]) -> None:
        source = reference()
        assert source is not None
        state: dict[str, Tensor] = source.state_dict()
        for conv, norm, eps, shifts in self._folds:
            if conv.startswith(skipped):
                continue
            spread = (state[f"{norm}.running_var"] + eps).sqrt()
            gain = state[f"{norm}.weight"] / spread
            state[f"{conv}.weight"] = state[f"{conv}.weight"] * gain.view(-1, 1, 1, 1)
            if shifts:
                mean = state[f"{norm}.running_mean"]
                state[f"{conv}.bias"] = state[f"{norm}.bias"].addcmul(mean, gain, value=-1)
        for name, own in self._own.items():
            if not name.startswith(skipped):
                own.copy_(state[name])

    def _remove_norms(self) -> None:
        for path, module in list(self.network.named_modules()):
            prefix = f"{path}." if path else ""
            for (before, conv), (name, norm) in pairwise(list(module.named_children())):
                if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                    conv.bias = nn.Parameter(torch.zeros(conv.out_channels), requires_grad=False)
                    setattr(module, name, nn.Identity())
                    self._folds.append((prefix + before, prefix + name, norm.eps, True))
                    if isinstance(module, Encoder):  # its norm follows the sum of two stems
                        self._folds.append((f"{prefix}color_stem", prefix + name, norm.eps, False))
