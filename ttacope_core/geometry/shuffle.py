"""Fixed shuffles, so that no estimate depends on a running random state or on the device."""

from functools import cache

import numpy as np
import torch
from torch import Tensor


@cache
def fixed_shuffle(count: int, device: torch.device) -> Tensor:
    # NumPy promises that RandomState's stream never changes; Generator's may.
    return torch.from_numpy(np.random.RandomState(0).permutation(count)).to(device)
