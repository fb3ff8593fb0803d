"""Leaves out of a checkpoint what learning has not changed, and loses nothing."""

from collections.abc import Mapping

import torch
from torch import Tensor

COPIES, MOMENTS = ("student", "teacher"), ("adam_mean", "adam_square")


def compacted(tensors: Mapping[str, Tensor]) -> tuple[dict[str, Tensor], list[str]]:
    """Those to store, and the names of the others, which are as before the first step."""
    kept, unchanged = {}, []
    for name, tensor in tensors.items():
        if (initial := _initial(name, tensors)) is not None and initial.equal(tensor):
            unchanged.append(name)
        else:  # weights files hold halves, so the source usually fits in them exactly
            fits = name.startswith("source.") and tensor.dtype == torch.float32
            kept[name] = tensor.half() if fits and tensor.half().float().equal(tensor) else tensor
    return kept, unchanged


def restored(tensors: Mapping[str, Tensor], left_out: object) -> dict[str, Tensor]:
    """With the unchanged ones put back. `left_out` is what a file says, so it may be anything."""
    names = map(str, left_out) if isinstance(left_out, list) else ()
    initial = {name: _initial(name, tensors) for name in names}
    return {name: was for name, was in initial.items() if was is not None} | dict(tensors)


def _initial(name: str, tensors: Mapping[str, Tensor]) -> Tensor | None:
    role, _, rest = name.partition(".")
    source = tensors.get(f"source.{rest}")
    if source is None or role not in COPIES + MOMENTS:
        return None
    return source if role in COPIES else torch.zeros(()).expand(source.shape)
