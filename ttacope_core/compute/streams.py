"""CUDA streams that are handed on when their owner goes.

Every stream that has been used keeps cuBLAS workspaces and cached blocks for good, so a new one for
each reset would take more and more of the GPU's memory.
"""

import weakref
from collections import defaultdict

import torch

_spare: defaultdict[tuple[torch.device, bool], list[torch.cuda.Stream]] = defaultdict(list)


def leased_stream(owner: object, device: torch.device, urgent: bool) -> torch.cuda.Stream:
    """A stream that is `owner`'s for life. An urgent one's kernels go before the others'."""
    spare = _spare[device, urgent]
    try:
        stream = spare.pop()
    except IndexError:
        stream = torch.cuda.Stream(device, priority=-1 if urgent else 0)
    weakref.finalize(owner, spare.append, stream)
    return stream
